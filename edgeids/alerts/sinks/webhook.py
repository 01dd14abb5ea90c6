"""The webhook sink: one POST of JSON for each event."""

import base64
import http.client
import ipaddress
import re
import string
import urllib.parse
import urllib.request
import uuid
from typing import NamedTuple

from edgeids import __version__
from edgeids.alerts.sinks.connection import cut_off_after, tls_context
from edgeids.alerts.sinks.refusals import Censor, json_object, refusal_text, seconds_to_wait
from edgeids.alerts.sinks.sink import DeliveryError, Message, RejectedError, describe
from edgeids.alerts.sinks.webhook_formats import body_of
from edgeids.config.sinks import NO_PROXY, WEBHOOK_PATHS, WebhookSettings, read_proxy
from edgeids.errors import InputError

# These object to the message. Any other status, such as 401, 404 or 503, can be mended.
REJECTIONS = (400, 413, 422)
# Splunk answers 400 to a wrong index or channel too. These of its codes are about the event.
SPLUNK_REJECTIONS = (5, 6, 12, 13, 15)
LOKI_BLOCKED = 260  # a tenant's ingestion is switched off, and nothing was stored
LONGEST_REPLY = 65536
BODY_SECONDS = 0.5  # the status decides, so the body is not waited for


class Reply(NamedTuple):
    status: int
    retry_after: str | None
    body: bytes


class WebhookSink:
    """Follows no redirect, which would take the secret in a header to another host."""

    def __init__(self, settings: WebhookSettings) -> None:
        self._settings = settings
        url = urllib.parse.urlsplit(settings.url)
        usual_path = WEBHOOK_PATHS.get(settings.body_format, ("/",))[0]
        path = usual_path if url.path in ("", "/") else url.path
        target = f"{path}?{url.query}" if url.query else path
        self._target = urllib.parse.quote(target, safe=string.punctuation)
        headers = {"Content-Type": "application/json", "User-Agent": f"edgeids/{__version__}"}
        if settings.body_format == "splunk":  # a token with indexer acknowledgement needs one
            headers["X-Splunk-Request-Channel"] = str(uuid.uuid4())
        login = _login("Authorization", url)
        login |= {name.title(): text for name, text in settings.headers.items()}
        self._headers = headers | login
        self._proxy = proxy = _proxy_for(settings)
        proxy_login = _login("Proxy-Authorization", proxy) if proxy else {}
        secrets = [settings.url, *login.values(), *proxy_login.values()]
        self._censor = Censor([*secrets, proxy.geturl() if proxy else ""])
        context, timeout = tls_context(settings), settings.timeout
        receiver = str(url.hostname).encode("idna").decode(), url.port or (443 if context else 80)
        first_hop = (str(proxy.hostname), proxy.port or 80) if proxy else receiver
        self._connection = (
            http.client.HTTPSConnection(*first_hop, timeout=timeout, context=context)
            if context
            else http.client.HTTPConnection(*first_hop, timeout=timeout)
        )
        if proxy and context:
            self._connection.set_tunnel(*receiver, proxy_login)
        elif proxy:
            authority = url.netloc.rpartition("@")[2].encode("idna").decode()
            self._target = f"http://{authority}{self._target}"
            self._headers |= proxy_login

    def send(self, message: Message) -> None:
        try:
            body = body_of(message, self._settings)
        except (ValueError, LookupError, TypeError):
            raise RejectedError("an event in the spool is damaged") from None
        # The connection is kept, or sending a long backlog would itself look like an attack.
        was_open = self._connection.sock is not None
        try:
            reply = self._post(body)
        except OSError as error:
            if not was_open or isinstance(error, TimeoutError):
                raise
            self.close()  # the server had dropped the idle connection
            reply = self._post(body)
        is_blocked = (self._settings.body_format, reply.status) == ("loki", LOKI_BLOCKED)
        if is_blocked or not 200 <= reply.status < 300:
            failure = RejectedError if _objects_to_event(reply) else DeliveryError
            text = refusal_text(reply.status, reply.body, self._censor)
            raise failure(text, seconds_to_wait(reply.retry_after))

    def close(self) -> None:
        self._connection.close()

    def _connect(self) -> None:
        try:
            self._connection.connect()
        except (OSError, http.client.HTTPException) as error:
            if not self._proxy:
                raise
            refusal = re.match(r"Tunnel connection failed: (\d+)", str(error))
            cause = refusal_text(int(refusal[1]), b"", self._censor) if refusal else describe(error)
            raise DeliveryError(f"through the proxy: {cause}") from None

    def _post(self, body: bytes) -> Reply:
        if self._connection.sock is None:
            self._connect()
        line = self._connection.sock
        try:
            with cut_off_after(self._settings.timeout, line):
                self._connection.request("POST", self._target, body, self._headers)
                reply = self._connection.getresponse()
        except http.client.HTTPException:
            raise DeliveryError("it gave no HTTP reply") from None
        try:
            with cut_off_after(BODY_SECONDS, line):
                content = reply.read(LONGEST_REPLY)
        except (OSError, http.client.HTTPException):
            content = b""
            self.close()
        if not reply.isclosed():
            self.close()
        return Reply(reply.status, reply.getheader("Retry-After"), content)


def _objects_to_event(reply: Reply) -> bool:
    fields = json_object(reply.body)
    if reply.status == 400 and {"text", "code"} <= fields.keys():
        return fields["code"] in SPLUNK_REJECTIONS
    return reply.status in REJECTIONS


def _login(header: str, url: urllib.parse.SplitResult) -> dict[str, str]:
    if url.username is None:
        return {}
    login = urllib.parse.unquote_to_bytes(f"{url.username}:{url.password or ''}")
    return {header: f"Basic {base64.b64encode(login).decode()}"}


def _proxy_for(settings: WebhookSettings) -> urllib.parse.SplitResult | None:
    """The sink's own, or else the environment's, which is not for this box's own servers."""
    url, proxy = urllib.parse.urlsplit(settings.url), settings.proxy
    host = url.netloc.rpartition("@")[2]
    if not proxy and not _is_loopback(str(url.hostname)) and not urllib.request.proxy_bypass(host):
        try:
            proxy = read_proxy(urllib.request.getproxies().get(url.scheme, NO_PROXY))
        except ValueError as error:
            raise InputError(f"sink {settings.name}: {url.scheme}_proxy {error}") from None
    return urllib.parse.urlsplit(proxy) if proxy and proxy != NO_PROXY else None


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
