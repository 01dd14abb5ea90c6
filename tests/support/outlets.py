"""Numbered alerts, and settings for the sinks that they go through."""

from edgeids.alerts.sinks import notices
from edgeids.config import Config


def alert(number=0, severity=1):
    return notices.trial_alert(severity) | {"flow_id": number}


def numbers(events):
    return [event["flow_id"] for event in events]


def hook_at(server, scheme="http", path="/hook", **settings):
    return {"type": "webhook", "url": f"{scheme}://127.0.0.1:{server.port}{path}"} | settings


def configure(outlet, *sinks):
    outlet.configure(outlet.prepare(Config(sinks=sinks).sinks))
