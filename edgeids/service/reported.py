"""What the daemon has reported, kept on disk so that a restart or a kill does not forget it.

The folder holds the latest alert of each incident that is open, or was when the daemon stopped.
"""

import contextlib
import datetime
import json
import logging
import time
from collections.abc import Iterator
from pathlib import Path

import msgspec

from edgeids.alerts.allow_rule import ScopedRule
from edgeids.alerts.eve import Event, timestamp
from edgeids.alerts.reading.records import Alert
from edgeids.detect.detector import Allowances, Detector
from edgeids.kinds import kind_named
from edgeids.units import SECOND

ALLOWANCES = "outsiders.v1.json"
INCIDENT = ".incident.v1.json"

log = logging.getLogger(__name__)


class Reported:
    def __init__(self, folder: Path, detector: Detector) -> None:
        self._folder, self._detector = folder, detector
        self._interrupted: list[Alert] = []
        self._started = datetime.datetime.now(datetime.UTC)
        self._has_failed = False
        with contextlib.suppress(OSError, msgspec.DecodeError):
            stored = (folder / ALLOWANCES).read_bytes()
            detector.resume(msgspec.json.decode(stored, type=Allowances))

    def close_interrupted(self) -> Iterator[Event]:
        """A closing alert for each incident that the last run could not close."""
        for path in sorted(self._folder.glob(f"*{INCIDENT}")):
            try:
                event = json.loads(path.read_bytes())
                self._interrupted.append(msgspec.convert(event, Alert).checked())
            except (OSError, ValueError):
                log.warning("%s is damaged, so its incident gets no closing alert", path)
            else:
                if (context := event["alert"]["context"])["phase"] != "close":
                    context["phase"] = "close"
                    context["reason"] += "; edgeids was interrupted, so it may have gone on"
                    yield event | {"timestamp": timestamp(int(time.time() * SECOND))}
            with contextlib.suppress(OSError):
                path.unlink()

    def note(self, event: Event, *, is_stopping: bool) -> None:
        """Call before an alert is sent. One that continues an interrupted incident is marked so."""
        context = event["alert"]["context"]
        if earlier := self._interrupted and self._earlier_part(msgspec.convert(event, Alert)):
            context["continues"] = earlier
        name = context["incident_id"] + INCIDENT
        if context["phase"] != "close" or is_stopping:
            self._write(name, event)
        else:
            with contextlib.suppress(OSError):
                (self._folder / name).unlink()
        if context["phase"] == "open":
            self._write(ALLOWANCES, self._detector.allowances())

    def _earlier_part(self, alert: Alert) -> str | None:
        quiet = datetime.timedelta(minutes=kind_named(alert.kind).quiet_minutes)
        is_resumed = alert.context.first_seen < self._started + quiet
        for earlier in self._interrupted if is_resumed else ():
            is_recent = self._started - earlier.timestamp < datetime.timedelta(days=1)
            if is_recent and ScopedRule(earlier.kind, earlier.context.scope).effect_on(alert):
                return earlier.context.incident_id
        return None

    def _write(self, name: str, content: object) -> None:
        """Not synced: that would stall capture, and a kill needs none."""
        try:
            self._folder.mkdir(0o700, exist_ok=True)
            (self._folder / "draft").write_text(json.dumps(content), "ascii")
            (self._folder / "draft").replace(self._folder / name)
        except OSError as error:
            if not self._has_failed:
                log.warning("cannot note open incidents in %s: %s", self._folder, error.strerror)
            self._has_failed = True
