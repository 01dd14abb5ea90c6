"""The syslog sink: the local socket, or RFC 5424 or RFC 3164 over UDP, TCP or TLS."""

import contextlib
import datetime
import fcntl
import json
import os
import socket
import ssl
import struct
import termios
import time

from edgeids.alerts.sinks.connection import has_hung_up, tls_context
from edgeids.alerts.sinks.sink import DeliveryError, Message
from edgeids.config.sinks import FACILITIES, SyslogSettings

LEVELS = {1: 3, 2: 4, 3: 5, None: 6}  # error, warning, notice; a heartbeat is information
REFUSAL_WAIT = 0.05  # for a closed UDP port, or a refused client certificate, to say so
HANG_UP_WAIT = 1.0  # for a server to read the first message of a connection, and object
GOODBYE_WAIT = 0.5  # for a server to answer the end of a TLS session


class SyslogSink:
    def __init__(self, settings: SyslogSettings) -> None:
        self._settings = settings
        self._transport, self._place = settings.address
        self._tls = tls_context(settings)
        self._socket: socket.socket | None = None

    def send(self, message: Message) -> None:
        if not self._is_connected():
            self.close()
        is_first = self._socket is None
        connection = self._socket = self._socket or self._connect()
        connection.sendall(self._frame(message))
        if self._transport == "udp":
            has_hung_up(connection, REFUSAL_WAIT)
        elif self._transport != "local":
            self._await_receipt(connection, HANG_UP_WAIT if is_first else 0)

    def close(self) -> None:
        if isinstance(self._socket, ssl.SSLSocket):
            with contextlib.suppress(OSError, ValueError):  # RFC 5425, 4.4, wants a close_notify
                self._socket.settimeout(GOODBYE_WAIT)
                self._socket.unwrap()
        if self._socket:
            self._socket.close()
        self._socket = None

    def _is_connected(self) -> bool:
        """Datagram sockets are made anew, which follows a restarted logger or a changed name."""
        with contextlib.suppress(OSError):
            if self._socket and self._socket.type == socket.SOCK_STREAM:
                return not has_hung_up(self._socket)
        return False

    def _connect(self) -> socket.socket:
        place, timeout = self._place, self._settings.timeout
        if isinstance(place, str):
            return self._datagram_socket(socket.AF_UNIX, place)
        if self._transport == "udp":
            # With nothing to say which of a name's addresses listens, IPv4 is the likelier.
            family, *_, address = min(socket.getaddrinfo(*place, type=socket.SOCK_DGRAM))
            return self._datagram_socket(family, address)
        self._socket = socket.create_connection(place, timeout)
        if self._tls:
            self._socket = self._tls.wrap_socket(self._socket, server_hostname=place.host)
            if has_hung_up(self._socket, 4 * REFUSAL_WAIT):
                raise DeliveryError("the server hung up")
        return self._socket

    def _datagram_socket(self, family: int, address: str | tuple[object, ...]) -> socket.socket:
        self._socket = socket.socket(family, socket.SOCK_DGRAM)
        self._socket.settimeout(self._settings.timeout)
        self._socket.connect(address)
        return self._socket

    def _frame(self, message: Message) -> bytes:
        priority = FACILITIES[self._settings.facility] * 8 + LEVELS[message.severity]
        if self._transport == "local":
            return f"<{priority}>edgeids[{os.getpid()}]: ".encode() + message.line
        event, host, pid = json.loads(message.line), socket.gethostname(), os.getpid()
        moment = datetime.datetime.fromisoformat(event["timestamp"])
        if self._settings.format == "rfc3164":  # local time with no year, and a host with no domain
            stamp = moment.astimezone().ctime()[4:19]
            header = f"<{priority}>{stamp} {host.partition('.')[0]} edgeids[{pid}]: "
        else:
            stamp = moment.isoformat()
            header = f"<{priority}>1 {stamp} {host} edgeids {pid} {event['event_type']} - "
        text = header.encode("ascii", "replace") + message.line
        if self._transport == "tls":  # RFC 5425 counts bytes; on plain TCP, receivers expect lines
            return b"%d %b" % (len(text), text)
        return text + b"\n" if self._transport == "tcp" else text

    def _await_receipt(self, connection: socket.socket, patience: float) -> None:
        """Syslog has no reply, and writing succeeds on a dead uplink. So wait for TCP's ACK.

        TCP also acknowledges bytes that the server cannot read, so watch for a hang-up too.
        """
        deadline = time.monotonic() + self._settings.timeout
        with contextlib.suppress(ConnectionError):
            while _unacknowledged(connection):
                if code := connection.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR):
                    raise OSError(code, os.strerror(code))
                if time.monotonic() > deadline:
                    raise TimeoutError
                time.sleep(0.005)
            if not has_hung_up(connection, patience):
                return
        advice = "" if self._tls else "; if that port expects TLS, begin the address with tls://"
        raise DeliveryError(f"the server hung up on the message{advice}")


def _unacknowledged(connection: socket.socket) -> int:
    return struct.unpack("i", fcntl.ioctl(connection, termios.TIOCOUTQ, bytes(4)))[0]
