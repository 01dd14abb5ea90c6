"""The webhook sink: one POST of JSON for each event."""

import base64
import http.client
import string
import urllib.parse

from edgeids import __version__
from edgeids.alerts.sinks.connection import cut_off_after, tls_context
from edgeids.alerts.sinks.sink import DeliveryError, Message, RejectedError
from edgeids.config.sinks import WebhookSettings

# These object to the message. Any other status, such as 401, 404 or 503, can be mended.
REJECTIONS = (400, 413, 422)
LONGEST_REPLY = 65536
BODY_SECONDS = 0.5  # the body is read only so that the connection can be used again


class WebhookSink:
    """Follows no redirect, which would take the secret in a header to another host."""

    def __init__(self, settings: WebhookSettings) -> None:
        url = urllib.parse.urlsplit(settings.url)
        target = (url.path or "/") + (f"?{url.query}" if url.query else "")
        self._target = urllib.parse.quote(target, safe=string.punctuation)
        headers = {"Content-Type": "application/json", "User-Agent": f"edgeids/{__version__}"}
        if url.username is not None:
            login = urllib.parse.unquote_to_bytes(f"{url.username}:{url.password or ''}")
            headers["Authorization"] = f"Basic {base64.b64encode(login).decode()}"
        self._headers = headers | {name.title(): text for name, text in settings.headers.items()}
        host, context, timeout = str(url.hostname), tls_context(settings), settings.timeout
        self._timeout = timeout
        self._connection = (
            http.client.HTTPSConnection(host, url.port or 443, timeout=timeout, context=context)
            if context
            else http.client.HTTPConnection(host, url.port or 80, timeout=timeout)
        )

    def send(self, message: Message) -> None:
        # The connection is kept, or sending a long backlog would itself look like an attack.
        was_open = self._connection.sock is not None
        try:
            status = self._post(message.line)
        except OSError as error:
            if not was_open or isinstance(error, TimeoutError):
                raise
            self.close()  # the server had dropped the idle connection
            status = self._post(message.line)
        if not 200 <= status < 300:
            failure = RejectedError if status in REJECTIONS else DeliveryError
            raise failure(f"it answered {status} {http.client.responses.get(status, '')}".strip())

    def close(self) -> None:
        self._connection.close()

    def _post(self, body: bytes) -> int:
        if self._connection.sock is None:
            self._connection.connect()
        line = self._connection.sock
        try:
            with cut_off_after(self._timeout, line):
                self._connection.request("POST", self._target, body, self._headers)
                reply = self._connection.getresponse()
        except http.client.HTTPException:
            raise DeliveryError("it gave no HTTP reply") from None
        try:
            with cut_off_after(BODY_SECONDS, line):
                reply.read(LONGEST_REPLY)
        except (OSError, http.client.HTTPException):  # the status has said all that matters
            self.close()
        if not reply.isclosed():
            self.close()
        return reply.status
