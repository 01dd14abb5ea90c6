"""Telling systemd how the service is doing. Without systemd, nothing is sent."""

import contextlib
import os
import socket
import time


def notify(**fields: object) -> None:
    """As sd_notify(3), with each name in lower case."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        lines = [f"{name.upper()}={' '.join(str(text).split())}" for name, text in fields.items()]
        with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as line:
            line.settimeout(1)
            target = "\0" + address[1:] if address.startswith("@") else address
            line.sendto("\n".join(lines).encode(errors="replace"), target)


def notify_reloading() -> None:
    notify(reloading=1, monotonic_usec=time.monotonic_ns() // 1000)


def watchdog_period() -> float | None:
    """Seconds between pings: a third of systemd's limit, as the loop is slow on a quiet link."""
    microseconds = os.environ.get("WATCHDOG_USEC", "")
    return int(microseconds) / 3e6 if microseconds.isdigit() else None
