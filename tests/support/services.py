"""Mocks of hosted services, which refuse what their documentation says that they refuse."""

import contextlib
import html
import http.server
import json
import re
import socketserver
import ssl
import subprocess
import urllib.parse

from receivers import _Serving

HOSTED = ("hooks.slack.com", "discord.com", "api.telegram.org", "ntfy.sh", "splunk.test")
NTFY_PRIORITIES = {"min": 1, "low": 2, "default": 3, "high": 4, "max": 5}
TELEGRAM_TAGS = r"</?(b|strong|i|em|u|ins|s|strike|del|code|pre|blockquote)>"
HEC_TOKEN = "0f1e2d3c-s3cret"


class Refusal(Exception):
    pass


def require(condition, status, reply):
    if not condition:
        raise Refusal(status, reply)


def ntfy(request, body):
    error = {"code": 40009, "http": 400, "error": "invalid request: topic invalid"}
    require(re.fullmatch(r"[\w-]{1,64}", body.get("topic", "")), 400, error)
    require(len(body["message"].encode()) <= 4096 and len(body["title"].encode()) <= 1024, 413, {})
    require(body["topic"] != "reserved", 403, {"code": 40301, "http": 403, "error": "forbidden"})
    priority = NTFY_PRIORITIES[request.headers.get("X-Priority", "default")]
    return 200, {"id": "1"}, {"text": f"{body['title']}\n{body['message']}", "priority": priority}


def slack(request, body):
    require(request.path == "/services/T1/B2/s3cret", 403, "invalid_token")
    require(body.keys() & {"text", "blocks", "attachments"}, 400, "no_text")
    (part,) = body["attachments"]
    text = f"{part['title']}\n{part['text']}"
    require(len(text) <= 4000 and not re.search(r"[<>]|&(?!amp;|lt;|gt;)", text), 400, "invalid")
    return 200, "ok", {"text": html.unescape(text)}


def discord(request, body):
    empty = {"message": "Cannot send an empty message", "code": 50006}
    require(body.get("content") or body.get("embeds"), 400, empty)
    require(len(body["content"]) <= 2000, 400, {"message": "Invalid Form Body", "code": 50035})
    return 204, "", {"text": body["content"].replace("\r", "")}


def telegram(request, body):
    def error(text):
        return {"ok": False, "error_code": 400, "description": f"Bad Request: {text}"}

    require(re.fullmatch(r"/bot\d+:[\w-]+/sendMessage", request.path), 404, {"ok": False})
    require(str(body.get("chat_id")) == "4711", 400, error("chat not found"))
    text = re.sub(TELEGRAM_TAGS, "", body["text"])
    stray = re.search(r"[<>]|&(?!amp;|lt;|gt;|quot;|#\d+;|#x[\da-f]+;)", text)
    require(body["parse_mode"] == "HTML" and not stray, 400, error("can't parse entities"))
    require(0 < len(text := html.unescape(text)) <= 4096, 400, error("message is too long"))
    return (
        200,
        {"ok": True},
        {"text": text.replace("\r", ""), "silent": body["disable_notification"]},
    )


def gotify(request, body):
    return 200, {}, {"text": f"{body['title']}\n{body['message']}", "priority": body["priority"]}


def splunk(request, body):
    """Its token has indexer acknowledgement on, and may write to two indexes."""
    token = request.headers["Authorization"]
    require(token, 401, {"text": "Token is required", "code": 2})
    require(token == f"Splunk {HEC_TOKEN}", 403, {"text": "Invalid token", "code": 4})
    channel = request.headers.get("X-Splunk-Request-Channel", "")
    require(len(channel) == 36, 400, {"text": "Data channel is missing", "code": 10})
    require(body.get("event"), 400, {"text": "Event field is required", "code": 12})
    keys = {"time", "host", "source", "sourcetype", "index", "fields", "event"}
    is_sound = body.keys() <= keys and isinstance(body["time"], float)
    require(
        is_sound and "poison" not in body["event"], 400, {"text": "Invalid data format", "code": 6}
    )
    require(
        body.get("index", "main") in ("main", "ids"), 400, {"text": "Incorrect index", "code": 7}
    )
    return 200, {"text": "Success", "code": 0}, body


def loki(request, body):
    require(body.get("streams"), 422, "at least one valid stream is required for ingestion")
    (stream,) = body["streams"]
    labels, ((time, line),) = stream["stream"], stream["values"]
    are_named = all(re.fullmatch(r"[a-zA-Z_]\w{0,1023}", name) for name in labels)
    are_text = all(isinstance(value, str) and len(value) <= 2048 for value in labels.values())
    require(0 < len(labels) <= 15 and are_named and are_text, 400, "error parsing labels")
    require(isinstance(time, str) and re.fullmatch(r"\d{19}", time), 400, "Value is not a string")
    require(len(line.encode()) <= 256 * 1024, 400, "max entry size exceeded")
    return 204, "", {"labels": labels, "time": int(time), "event": json.loads(line)}


ROUTES = {
    "/services/collector/event": splunk,
    "/services/": slack,
    "/api/webhooks/": discord,
    "/bot": telegram,
    "/loki/api/v1/push": loki,
    "/message": gotify,
    "/": ntfy,
}


class _Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_CONNECT(self):
        """As a proxy, it is the far end of every tunnel too, so nothing goes any further."""
        self.server.proxied.append((self.path, self.headers["Proxy-Authorization"]))
        if self.server.replies:
            return self.answer(*self.server.replies.pop(0))
        self.send_response(200)
        self.end_headers()
        secure = self.server.context.wrap_socket
        with contextlib.suppress(OSError), secure(self.connection, server_side=True) as tunnel:
            _Handler(tunnel, self.client_address, self.server)
        self.close_connection = True
        return None

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path.startswith("http:"):
            self.server.proxied.append((self.path, self.headers["Proxy-Authorization"]))
        self.path = urllib.parse.urlsplit(self.path).path
        if self.server.replies:
            return self.answer(*self.server.replies.pop(0))
        service = next(ROUTES[start] for start in ROUTES if self.path.startswith(start))
        try:
            status, reply, taken = service(self, body)
        except Refusal as refusal:
            return self.answer(*refusal.args)
        self.server.taken.setdefault(service.__name__, []).append(taken)
        return self.answer(status, reply)

    def answer(self, status, reply, headers=()):
        content = (reply if isinstance(reply, str) else json.dumps(reply)).encode()
        self.send_response(status)
        for header in (*headers, ("Content-Length", len(content))):
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *arguments):
        pass


class Services(_Serving, socketserver.ThreadingTCPServer):
    """All of them at one port. Any `replies` are given first, whatever is asked."""

    def __init__(self, folder, replies=()):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.taken, self.proxied, self.replies = {}, [], [*replies]
        certificate, key = folder / "services.pem", folder / "services.key"
        names = "subjectAltName=" + ",".join(f"DNS:{name}" for name in HOSTED)
        command = ["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=mock"]
        command += ["-addext", names, "-out", certificate, "-keyout", key]
        subprocess.run(command, check=True, capture_output=True)
        self.context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        self.context.load_cert_chain(certificate, key)
        self.url = f"http://127.0.0.1:{self.port}"
        self.route = {"proxy": self.url, "ca_file": str(certificate)}

    def hosted(self):
        """The settings of a sink for each service."""
        urls = {
            "ntfy": "https://ntfy.sh/site-alerts",
            "slack": "https://hooks.slack.com/services/T1/B2/s3cret",
            "discord": "https://discord.com/api/webhooks/1234567890/s3cret",
            "telegram": "tgram://123456789:s3cret/4711",
        }
        sinks = [{"type": "notify", "name": name, "url": url} for name, url in urls.items()]
        token = {"Authorization": f"Splunk {HEC_TOKEN}"}
        hec = {"url": "https://splunk.test:8088", "format": "splunk", "headers": token}
        return [
            *(sink | self.route for sink in sinks),
            {"type": "webhook", "name": "splunk", **hec, **self.route},
            {"type": "webhook", "name": "loki", "url": f"{self.url}/loki/api/v1/push"},
        ]
