"""What the network sinks share: certificates, and noticing that a peer has hung up."""

import select
import socket
import ssl

from edgeids.alerts.sinks.sink import describe
from edgeids.config.sinks import NetworkSettings
from edgeids.errors import InputError


def tls_context(settings: NetworkSettings) -> ssl.SSLContext | None:
    if not settings.uses_tls:
        return None
    files = settings.ca_file
    try:
        context = ssl.create_default_context(cafile=settings.ca_file)
        if files := settings.cert_file:
            context.load_cert_chain(files, settings.key_file, password="")  # or it would prompt
    except OSError as error:
        is_content = isinstance(error, ssl.SSLError)
        cause = "needs PEM files, and a key with no password" if is_content else describe(error)
        also = f" or {settings.key_file}" if settings.key_file and files != settings.ca_file else ""
        raise InputError(f"sink {settings.name}: {files}{also}: {cause}") from error
    return context


def has_hung_up(connection: socket.socket, wait: float = 0) -> bool:
    """Whether a peer that has nothing to tell us has closed. Raises OSError if it has failed."""
    if not select.select([connection], [], [], wait)[0]:
        return False
    timeout = connection.gettimeout()
    connection.settimeout(wait)
    try:
        return connection.recv(4096) == b""
    except (ssl.SSLWantReadError, BlockingIOError, TimeoutError):  # it was only TLS housekeeping
        return False
    finally:
        connection.settimeout(timeout)
