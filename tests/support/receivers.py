"""Servers for the sinks to deliver to, on loopback or on a test host."""

import contextlib
import http.server
import json
import socketserver
import subprocess
import threading
import time


class _Serving:
    allow_reuse_address = daemon_threads = True

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()

    @property
    def port(self):
        return self.server_address[1]

    def secure(self, context):
        self.socket = context.wrap_socket(self.socket, server_side=True)
        return self


class _HookHandler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        hook = self.server
        hook.requests.append((self.path, self.headers, self.client_address))
        hook.may_answer.wait()
        status = hook.statuses.pop(0) if hook.statuses else hook.status
        if status == 204:
            hook.taken.append((self.path, self.headers, body))
            hook.events.append(body)
        with contextlib.suppress(OSError):
            self.send_response(status)
            self.send_header("Location", "/elsewhere")
            self.send_header("Content-Length", "0")
            self.end_headers()
        self.close_connection = hook.hangs_up

    def log_message(self, *arguments):
        pass


class Webhook(_Serving, socketserver.ThreadingTCPServer):
    """Answers with each of `statuses`, and then with `status`."""

    def __init__(self, address=("127.0.0.1", 0), statuses=(), hangs_up=False):
        super().__init__(address, _HookHandler)
        self.statuses, self.hangs_up, self.events, self.requests = [*statuses], hangs_up, [], []
        self.status, self.taken = 204, []
        self.may_answer = threading.Event()
        self.may_answer.set()


class _Collector(socketserver.BaseRequestHandler):
    def handle(self):
        self.server.connections.append(self.request)
        with contextlib.suppress(OSError):
            while chunk := self.request.recv(65536):
                self.server.received += chunk


class Stream(_Serving, socketserver.ThreadingTCPServer):
    def __init__(self, address=("127.0.0.1", 0)):
        super().__init__(address, _Collector)
        self.received, self.connections = b"", []


class _Dripper(socketserver.BaseRequestHandler):
    def handle(self):
        with contextlib.suppress(OSError):
            self.request.sendall(self.server.start)
            for _ in range(600):
                self.request.sendall(b"x")
                time.sleep(0.05)


class Drip(_Serving, socketserver.ThreadingTCPServer):
    """Sends `start`, and then a byte at a time for half a minute."""

    def __init__(self, start):
        super().__init__(("127.0.0.1", 0), _Dripper)
        self.start = start


def make_certificate(folder, name):
    """A self-signed certificate for 127.0.0.1, and its key."""
    certificate, key = folder / f"{name}.pem", folder / f"{name}.key"
    command = ["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", f"/CN={name}"]
    command += ["-addext", "subjectAltName=IP:127.0.0.1", "-out", certificate, "-keyout", key]
    subprocess.run(command, check=True, capture_output=True)
    return certificate, key
