"""The HTTP endpoints: /metrics, /healthz and /status. They only ever read."""

import contextlib
import socket
import socketserver
import sys
import threading
from collections.abc import Callable
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from typing import Any

import msgspec
from prometheus_client.exposition import choose_encoder

from edgeids.config.values import Address
from edgeids.errors import InputError
from edgeids.service.metrics import StatusCollector
from edgeids.service.status import Status

MOST_CONNECTIONS = 16
TEXT = "text/plain; charset=utf-8"


class _Handler(BaseHTTPRequestHandler):
    server: "StatusServer"
    timeout = 5

    def do_GET(self) -> None:
        code, content_type, body = self._answer(self.path.partition("?")[0].rstrip("/"))
        self.send_response(code)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET

    def _answer(self, path: str) -> tuple[HTTPStatus, str, bytes]:
        if path == "/metrics":
            encode, content_type = choose_encoder(self.headers.get("Accept", ""))
            return HTTPStatus.OK, content_type, encode(self.server.metrics)
        if path == "/status":
            return HTTPStatus.OK, "application/json", msgspec.json.encode(self.server.status())
        if path in ("/healthz", "/health"):
            return _health(self.server.status())
        code = HTTPStatus.NOT_FOUND if path else HTTPStatus.OK
        return code, TEXT, b"edgeids serves /metrics, /healthz and /status\n"

    def log_message(self, format: str, *arguments: Any) -> None:
        """A line for each scrape would wear out an SD card."""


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
        self.status, self.metrics = status, StatusCollector(status)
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
