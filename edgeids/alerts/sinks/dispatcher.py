"""Hands each event to the sinks that want it, without waiting for any."""

import contextlib
import fcntl
import os
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from edgeids.alerts.disk import MEGABYTE
from edgeids.alerts.sinks.backlog import Backlog
from edgeids.alerts.sinks.courier import Courier, SinkCounts
from edgeids.alerts.sinks.local import FileSink, StdoutSink
from edgeids.alerts.sinks.sink import Message, Sink
from edgeids.alerts.sinks.syslog import SyslogSink
from edgeids.alerts.sinks.webhook import WebhookSink
from edgeids.config.sinks import (
    FileSettings,
    NetworkSettings,
    SinkSettings,
    SyslogSettings,
    WebhookSettings,
)
from edgeids.errors import InputError

LOCAL_BACKLOG_MB = 16  # counted as on disk; it takes about a third of that in memory
CLOSING_SECONDS = 5.0


def open_sink(settings: SinkSettings) -> Sink:
    """Connects to nothing yet. Raises InputError if a certificate cannot be read."""
    if isinstance(settings, FileSettings):
        return FileSink(settings)
    if isinstance(settings, SyslogSettings):
        return SyslogSink(settings)
    return WebhookSink(settings) if isinstance(settings, WebhookSettings) else StdoutSink()


class Route(NamedTuple):
    settings: SinkSettings
    courier: Courier


class Dispatcher:
    def __init__(self, spool: Path) -> None:
        self._spool, self._spool_lock = spool, -1
        self._routes: dict[str, Route] = {}
        self._last_heartbeats: dict[str, float] = {}

    def prepare(self, sinks: Sequence[SinkSettings]) -> dict[str, tuple[SinkSettings, Sink]]:
        """All of `configure` that can fail, so that a bad reload changes nothing."""
        if any(isinstance(settings, NetworkSettings) for settings in sinks):
            self._lock_spool()
        return {str(settings.name): (settings, open_sink(settings)) for settings in sinks}

    def configure(self, prepared: dict[str, tuple[SinkSettings, Sink]]) -> None:
        """A sink that keeps its name and type keeps its backlog and its counts."""
        routes, previous = {}, self._routes.copy()
        for name, (settings, sink) in prepared.items():
            spooled = isinstance(settings, NetworkSettings)
            size = getattr(settings, "spool_mb", LOCAL_BACKLOG_MB) * MEGABYTE
            if name in previous and spooled == bool(previous[name].courier.backlog.folder):
                courier = previous.pop(name).courier
                courier.backlog.capacity = size
                courier.redirect(sink)
            else:
                courier = Courier(
                    name, sink, Backlog(size, self._spool / name if spooled else None)
                )
            routes[name] = Route(settings, courier)
        self._routes = routes
        threading.Thread(target=_close, args=(previous,), daemon=True).start()

    def send(self, event: dict[str, Any]) -> None:
        message = Message.of(event)
        for settings, courier in self._routes.values():
            if message.rank <= settings.min_severity:
                courier.post(message)

    def send_heartbeats(self, heartbeat: Callable[[], dict[str, Any]]) -> None:
        """To each sink that is due one."""
        now = time.monotonic()
        for name, (settings, courier) in self._routes.items():
            last = self._last_heartbeats.get(name)
            if settings.heartbeat and (last is None or now - last >= settings.heartbeat):
                self._last_heartbeats[name] = now
                courier.post(Message.of(heartbeat()))

    def counts(self) -> dict[str, SinkCounts]:
        return {name: route.courier.counts() for name, route in self._routes.items()}

    def close(self) -> None:
        """Deliver what can be delivered soon. The rest stays in the spool for the next start."""
        _close(self._routes)
        if self._spool_lock >= 0:
            os.close(self._spool_lock)
            self._spool_lock = -1

    def _lock_spool(self) -> None:
        if self._spool_lock >= 0:
            return
        with contextlib.suppress(OSError):  # each backlog reports a disk that cannot be used
            self._spool.mkdir(0o700, parents=True, exist_ok=True)
            descriptor = os.open(self._spool, os.O_RDONLY)
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                os.close(descriptor)
                raise InputError(
                    f"another edgeids is using {self._spool}; give this one its own --state-dir"
                ) from None
            self._spool_lock = descriptor


def _close(routes: dict[str, Route]) -> None:
    deadline = time.monotonic() + CLOSING_SECONDS
    for route in routes.values():
        route.courier.begin_closing()
    for route in routes.values():
        route.courier.finish_closing(deadline)
