"""What every sink is, and how its failures are put into words."""

import json
import ssl
from typing import Any, NamedTuple, Protocol

from edgeids.config.values import SEVERITIES


class Message(NamedTuple):
    line: bytes  # one EVE event, without a newline
    severity: int | None  # None for a heartbeat

    @classmethod
    def of(cls, event: dict[str, Any]) -> "Message":
        return cls(json.dumps(event).encode(), event.get("alert", {}).get("severity"))

    @property
    def rank(self) -> int:
        return self.severity or max(SEVERITIES.values())


class DeliveryError(OSError):
    """Its text is our own, and holds no secret."""


class RejectedError(DeliveryError):
    """The receiver will never take this message, so trying again would only hold up the rest."""


class Sink(Protocol):
    def send(self, message: Message) -> None:
        """Return once the message has arrived, as far as can be told. Raises OSError otherwise."""

    def close(self) -> None:
        """Let go of any connection. The next `send` makes a new one."""


def describe(error: Exception) -> str:
    """The cause alone. The full text of an error can quote a URL, a header or a server's reply."""
    if isinstance(error, DeliveryError):
        return str(error)
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"its certificate is not trusted ({error.verify_message.partition(', cert')[0]})"
    if isinstance(error, ssl.SSLError):
        return f"TLS failed ({(error.reason or 'closed').lower().replace('_', ' ')})"
    if isinstance(error, TimeoutError):
        return "timed out"
    return getattr(error, "strerror", None) or type(error).__name__
