"""Numbered alerts, and settings for the sinks that they go through."""

import contextlib
import json

from edgeids.alerts.sinks import notices
from edgeids.alerts.sinks.dispatcher import open_sink
from edgeids.alerts.sinks.sink import Message
from edgeids.config import Config


def alert(number=0, severity=1):
    return notices.trial_alert(severity) | {"flow_id": number}


def numbers(events):
    return [event["flow_id"] for event in events]


def hook_at(server, scheme="http", path="/hook", **settings):
    return {"type": "webhook", "url": f"{scheme}://127.0.0.1:{server.port}{path}"} | settings


def configure(outlet, *sinks):
    outlet.configure(outlet.prepare(Config(sinks=sinks).sinks))


def send(event, **settings):
    with contextlib.closing(open_sink(Config(sinks=settings).sinks[0])) as sink:
        sink.send(Message.of(event))


def incident(number=0, severity=1, kind="port_scan", src="10.0.0.1", **context):
    """An alert of the incident with this number. Keywords go into its context."""
    event = alert(number, severity) | {"src_ip": src, "dest_ip": "10.0.0.2", "host": "branch"}
    event["alert"] |= {"metadata": {"kind": [kind]}, "signature": "EDGEIDS Port scan"}
    event["alert"]["context"] |= {
        "incident_id": f"{number:016x}",
        "reason": "tried 1,000 ports on 10.0.0.2 in 2 s; 22 and 80 answered",
        "direction": "internal",
        "advice": "Isolate it.",
        "scope": {"source": [src]},
        **context,
    }
    return event


def new_device(number=0, **device):
    known = {"mac": f"02:00:00:00:00:{number:02x}", "addresses": ["10.0.0.7"], "vendor": "Acme"}
    device = known | {"name": "printer", "reason": "printer (10.0.0.7, Acme) is new"} | device
    event = {"timestamp": alert()["timestamp"], "event_type": "device", "flow_id": number}
    return event | {"device": device}


def as_toml(*sinks):
    def value(item):
        if isinstance(item, dict):
            return "{" + ", ".join(f"{key} = {value(each)}" for key, each in item.items()) + "}"
        return json.dumps(item)

    tables = ("".join(f"{key} = {value(item)}\n" for key, item in sink.items()) for sink in sinks)
    return "".join(f"[[sink]]\n{table}" for table in tables)
