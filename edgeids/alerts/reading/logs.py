"""Reading alert logs: a file sink's, a replay's output, the journal or a syslog file."""

import io
import itertools
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, Annotated, Any, cast

import click
import msgspec

from edgeids.alerts.reading.health import LONG_SILENCE, Notes, Sample
from edgeids.alerts.reading.records import Alert, Count, Moment, microseconds
from edgeids.alerts.reading.scratch import Incidents, Scratch
from edgeids.capture.files import STANDARD_INPUT
from edgeids.capture.stream import expand
from edgeids.capture.unpacking import STREAM_ERRORS, FormatError, Unpacked, describe_failure
from edgeids.errors import InputError
from edgeids.units import SECOND
from edgeids.wording import plural

LONGEST_EVENT = 1_000_000


class _Capture(msgspec.Struct):
    kernel_packets: Count
    kernel_drops: Count = 0


class _Stats(msgspec.Struct):
    capture: _Capture
    uptime: Annotated[int, msgspec.Meta(ge=0, le=2**32)] | None = None


class Heartbeat(msgspec.Struct):
    timestamp: Moment
    stats: _Stats
    host: str = ""


class AlertLog:
    """Other programs' lines and events are passed over. Ours that are damaged are counted."""

    def __init__(self, paths: Sequence[str] = ()) -> None:
        self.names = [name for path in paths for name in _logs_at(path)]
        self.incidents = Incidents()
        self._heartbeats = Scratch("CREATE TABLE beats (host, time, uptime, packets, drops)")
        self._damaged = 0
        for name in self.names:
            self._read(name)

    def add(self, text: str) -> bool:
        """Whether the text holds an EVE event. What comes before it, as in syslog, is ignored."""
        try:
            event = msgspec.json.decode(text[text.index("{") :], type=dict[str, Any])
            if event.get("event_type") == "stats":
                beat = msgspec.convert(event, Heartbeat)
                self._heartbeats.change(
                    "INSERT INTO beats VALUES (?, ?, ?, ?, ?)",
                    beat.host,
                    microseconds(beat.timestamp),
                    beat.stats.uptime,
                    beat.stats.capture.kernel_packets,
                    beat.stats.capture.kernel_drops,
                )
            elif _is_incident(event):
                self.incidents.add(msgspec.convert(event, Alert).checked())
        except (ValueError, RecursionError, msgspec.MsgspecError):
            self._damaged += '"event_type"' in text
            return False
        return "event_type" in event

    def samples(self) -> Iterator[Sample]:
        """What each sensor saw from one heartbeat to the next."""
        beats = self._heartbeats.rows("SELECT * FROM beats ORDER BY host, time, rowid")
        for host, own in itertools.groupby(beats, key=lambda beat: beat[0]):
            yield from _between_beats(host, own)

    @property
    def complaints(self) -> list[str]:
        return [f"{plural(self._damaged, 'damaged line')} skipped"] if self._damaged else []

    def _read(self, name: str) -> None:
        has_text = has_events = False
        try:
            with click.open_file(name, "rb") as file:
                content = io.BufferedReader(Unpacked(cast(io.BufferedReader, file)))
                for text in _events(io.TextIOWrapper(content, "utf-8-sig", "replace"), name):
                    has_events |= self.add(text)
                    has_text |= "edgeids" not in text.lower() and not text.startswith("-- ")
        except FormatError as error:
            raise InputError(f"{name}: {error}") from error
        except STREAM_ERRORS as error:
            cause = getattr(error, "strerror", None) or describe_failure(error)
            raise InputError(f"{name}: {cause}") from error
        if has_text and not has_events:
            raise InputError(
                f"{name}: is not UTF-8 text with an EVE event on each line; "
                "for a capture, use edgeids replay"
            )


def _between_beats(host: str, beats: Iterator[tuple[Any, ...]]) -> Iterator[Sample]:
    _, start, _, *before = next(beats)
    heard = start
    for _, end, uptime, *after in beats:
        began = start if uptime is None else end - uptime * SECOND
        if after[0] < before[0] or began > start + SECOND:  # a restart counts anew
            start, before = max(start, began), [0, 0]
        offered, drops = after[0] - before[0], max(0, after[1] - before[1])
        heard = end if offered else heard
        notes = Notes(silent=["any interface"] * (end - heard > LONG_SILENCE * SECOND))
        yield Sample(start, end, max(0, offered - drops), drops, notes, host)
        start, before = end, after


def _is_incident(event: dict[str, Any]) -> bool:
    alert = event.get("alert")
    signature = str(alert.get("signature")) if isinstance(alert, dict) else ""
    return signature.startswith("EDGEIDS ") and signature != "EDGEIDS Test alert"


def _logs_at(path: str) -> list[str]:
    """A folder stands for the files below it, but for reports and evidence."""
    if path == STANDARD_INPUT or not Path(path).is_dir():
        return [path]
    names = [name for name in expand([path]) if name != path]
    if logs := [name for name in names if not name.endswith((".html", ".pcap"))]:
        return logs
    if not os.access(path, os.R_OK | os.X_OK):
        raise InputError(f"{path}: may not be read; use sudo")
    raise InputError(
        f"{path}: has no alert logs; without a file sink, pipe in sudo journalctl -u edgeids"
    )


def _events(file: IO[str], name: str) -> Iterator[str]:
    """Each line, or each object that jq has spread over several."""
    spread = ""
    while line := file.readline(LONGEST_EVENT + 1):
        if len(spread) + len(line) > LONGEST_EVENT:
            raise InputError(f"{name}: has an entry of over 1 MB, so it is not an alert log")
        if line.rstrip() == "{" or (spread and line[0].isspace()):
            spread += line
        elif line.strip():
            yield spread + line
            spread = ""
    if spread:
        yield spread
