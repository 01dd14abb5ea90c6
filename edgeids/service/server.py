"""The HTTP endpoints: /metrics, /healthz and /status. They only ever read."""

import contextlib
import itertools
import socket
import socketserver
import sys
import threading
from collections.abc import Callable
from http import HTTPStatus
from typing import Any

import msgspec

from edgeids.config.values import Address
from edgeids.errors import InputError
from edgeids.service.exposition import CONTENT_TYPE
from edgeids.service.metrics import encode_metrics
from edgeids.service.status import Status

MOST_CONNECTIONS = 16
MOST_LINES, LONGEST_LINE = 100, 8192  # of a request
TEXT = "text/plain; charset=utf-8"


class _Handler(socketserver.StreamRequestHandler):
    """One request of HTTP/1.0. `http.server` would load OpenSSL and more, 7 MB in all."""

    server: "StatusServer"
    timeout = 5

    def handle(self) -> None:
        request, *_ = [*itertools.islice(iter(self._line, ""), MOST_LINES)] or [""]
        method, _, target = request.partition(" ")
        if method in ("GET", "HEAD"):
            path = target.partition(" ")[0].partition("?")[0].rstrip("/")
            code, content_type, body = self._answer(path)
        else:
            code, content_type, body = HTTPStatus.NOT_IMPLEMENTED, TEXT, b"only GET and HEAD\n"
        head = (
            f"HTTP/1.0 {code.value} {code.phrase}\r\n"
            f"Content-Type: {content_type}\r\nContent-Length: {len(body)}\r\n\r\n"
        )
        self.wfile.write(head.encode() + (b"" if method == "HEAD" else body))

    def _line(self) -> str:
        return self.rfile.readline(LONGEST_LINE).decode("latin-1").strip()

    def _answer(self, path: str) -> tuple[HTTPStatus, str, bytes]:
        if path == "/metrics":
            return HTTPStatus.OK, CONTENT_TYPE, encode_metrics(self.server.status())
        if path == "/status":
            return HTTPStatus.OK, "application/json", msgspec.json.encode(self.server.status())
        if path in ("/healthz", "/health"):
            return _health(self.server.status())
        code = HTTPStatus.NOT_FOUND if path else HTTPStatus.OK
        return code, TEXT, b"edgeids serves /metrics, /healthz and /status\n"


def _health(status: Status) -> tuple[HTTPStatus, str, bytes]:
    if status.is_stuck:
        text = f"stuck: the loop last ran {status.loop_age_seconds:.0f} s ago\n"
        return HTTPStatus.SERVICE_UNAVAILABLE, TEXT, text.encode()
    silence = min(interface.silent_seconds for interface in status.interfaces.values())
    return HTTPStatus.OK, TEXT, f"ok: the loop is running; no packet for {silence:.0f} s\n".encode()


class StatusServer(socketserver.ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True
    request_queue_size = MOST_CONNECTIONS

    def __init__(self, address: Address, status: Callable[[], Status]) -> None:
        self.status = status
        self.address_family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
        self._connections: dict[Any, None] = {}
        try:
            super().__init__(address, _Handler)
        except OSError as error:
            raise InputError(
                f"metrics cannot be served on {address} ({error.strerror}); if no other edgeids "
                "is running, choose another address with --metrics or under [metrics]"
            ) from error

    def start(self) -> None:
        # It lives as long as the process, so it need not wake up to ask whether to stop.
        threading.Thread(target=self.serve_forever, args=(None,), daemon=True).start()

    def process_request(self, request: Any, client_address: Any) -> None:
        """Past the limit the oldest connection goes, so idle ones cannot shut a scrape out."""
        for oldest in list(self._connections)[: 1 - MOST_CONNECTIONS]:
            self._connections.pop(oldest, None)
            with contextlib.suppress(OSError):
                oldest.shutdown(socket.SHUT_RDWR)
        self._connections[request] = None
        super().process_request(request, client_address)

    def close_request(self, request: Any) -> None:
        self._connections.pop(request, None)
        super().close_request(request)

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), OSError):  # a client that hangs up is no news
            super().handle_error(request, client_address)
