"""The bodies that a webhook can send, and which webhooks can take none of them."""

import datetime
import json
import re
import urllib.parse
from typing import NamedTuple

from edgeids.alerts.reading.records import SEVERITY_NAMES, microseconds
from edgeids.alerts.sinks.sink import Message, kind_of
from edgeids.config.sinks import WebhookSettings


class ChatService(NamedTuple):
    name: str
    url_pattern: str
    notify_url: str = "the same url"
    always_refuses: bool = True


CHAT_SERVICES = (
    ChatService("Slack", r"hooks\.slack(-gov)?\.com/services/"),
    ChatService("Discord", r"(\w+\.)?discord(app)?\.com/api/(v\d+/)?webhooks/"),
    ChatService("Telegram", r"api\.telegram\.org/", 'url = "tgram://BOT_TOKEN/CHAT_ID"'),
    ChatService("Teams", r"[\w.-]*(webhook|outlook)\.office\.com/", "the URL of a Teams workflow"),
    ChatService("Google Chat", r"chat\.googleapis\.com/"),
    ChatService("Pushover", r"api\.pushover\.net/", 'url = "pover://USER_KEY@APP_TOKEN"'),
    ChatService("ntfy", r"ntfy\.sh/", always_refuses=False),
    ChatService("Teams", r"[\w.-]+\.(logic\.azure|powerplatform)\.com/", always_refuses=False),
)


def chat_service(settings: WebhookSettings) -> ChatService | None:
    url = urllib.parse.urlsplit(settings.url)
    place = f"{url.hostname}{url.path or '/'}"
    return next((chat for chat in CHAT_SERVICES if re.match(chat.url_pattern, place)), None)


def advice_for(chat: ChatService) -> str:
    return f'{chat.name} needs a message, not EVE JSON; use type = "notify" with {chat.notify_url}'


def body_of(message: Message, settings: WebhookSettings) -> bytes:
    if settings.body_format == "eve":
        return message.line
    event = json.loads(message.line)
    moment = datetime.datetime.fromisoformat(event["timestamp"])
    host = {"host": event["host"]} if "host" in event else {}
    if settings.body_format == "splunk":
        index = {"index": settings.index} if settings.index else {}
        origin = {"source": "edgeids", "sourcetype": "edgeids:eve", **host, **index}
        return json.dumps({"time": moment.timestamp(), **origin, "event": event}).encode()
    labels = {"job": "edgeids", **host, "kind": kind_of(event)}
    if message.severity:
        labels["severity"] = SEVERITY_NAMES[message.severity]
    nanoseconds = microseconds(moment) * 1000
    stream = {"stream": labels, "values": [[str(nanoseconds), message.line.decode()]]}
    return json.dumps({"streams": [stream]}).encode()
