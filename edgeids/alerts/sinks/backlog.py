"""The alerts that wait for one sink, within a size cap, in memory or in a folder."""

import contextlib
import itertools
import json
import os
import re
import sys
import threading
from collections import deque
from pathlib import Path
from typing import NamedTuple

from edgeids.alerts.disk import on_disk
from edgeids.alerts.sinks.sink import Message
from edgeids.config.values import SEVERITIES

# Its place in the order, its severity, and the version of this format.
FILE_NAME = re.compile(r"(\d{12})-([123])\.v1\.json")
LABEL = "receiver.v1"
TOLD = "told.v1"


class Entry(NamedTuple):
    number: int
    severity: int
    size: int
    content: bytes | Path


class Backlog:
    """First in, first out. When it is full, the oldest of the lowest severity is dropped.

    One thread may add while another takes. An entry stays until `remove`, so a crash during
    delivery repeats an alert rather than losing it.
    """

    def __init__(self, capacity: int = sys.maxsize, folder: Path | None = None) -> None:
        self.capacity, self.folder = capacity, folder
        self.overflowed = self.damaged = 0
        self.disk_error: OSError | None = None
        self._queues: dict[int, deque[Entry]] = {rank: deque() for rank in SEVERITIES.values()}
        self._lock, self._writing = threading.Lock(), threading.Lock()
        self._label: bytes | None = None
        self._size = 0
        found = self._find_files(folder) if folder else []
        self._numbers = itertools.count(found[-1].number + 1 if found else 0)
        for entry in found:
            self._append(entry)

    def __len__(self) -> int:
        return sum(map(len, self._queues.values()))

    def in_memory(self) -> int:
        """How many would not outlive the process."""
        with self._lock:
            entries = itertools.chain(*self._queues.values())
            return sum(isinstance(entry.content, bytes) for entry in entries)

    def label(self, content: bytes) -> None:
        """Say whom the folder is for. No alert is written there until this has been."""
        self._label = content
        with self._writing, contextlib.suppress(OSError):
            self._save_label()

    def add(self, message: Message) -> None:
        with self._writing:
            entry = Entry(next(self._numbers), message.rank, len(message.line), message.line)
            if self.folder:
                try:
                    self._save_label()
                    path = self.folder / f"{entry.number:012}-{entry.severity}.v1.json"
                    _save(path, message.line)
                    entry, self.disk_error = entry._replace(content=path), None
                except OSError as error:  # a full disk is no reason not to deliver
                    self.disk_error = error
            self._append(entry)

    def take_over(self, other: "Backlog") -> None:
        """Move its alerts here. What does not fit stays there."""
        for _ in range(len(other)):  # one that is rejected anew goes back there
            waiting = other.oldest()
            if not waiting or self._size + on_disk(waiting[0].size) > self.capacity:
                return
            self.add(waiting[1])
            other.remove(waiting[0])

    def oldest(self) -> tuple[Entry, Message] | None:
        while True:
            with self._lock:
                entry = min((queue[0] for queue in self._queues.values() if queue), default=None)
            if entry is None:
                return None
            if message := self.read(entry):
                return entry, message

    def entries(self) -> list[Entry]:
        with self._lock:
            return sorted(itertools.chain(*self._queues.values()))

    def read(self, entry: Entry) -> Message | None:
        """None for a damaged one, which is removed and counted."""
        if isinstance(entry.content, bytes):
            return Message(entry.content, entry.severity)
        with contextlib.suppress(OSError, ValueError, AttributeError):
            event = json.loads(line := entry.content.read_bytes())
            if {"timestamp", "event_type"} <= event.keys():
                return Message(line, entry.severity)
        self.damaged += self.remove(entry)
        return None

    def remove(self, entry: Entry) -> bool:
        """False if it was already dropped to make room."""
        with self._lock:
            if entry not in self._queues[entry.severity]:
                return False
            self._queues[entry.severity].remove(entry)
            self._size -= on_disk(entry.size)
        if isinstance(entry.content, Path):
            with contextlib.suppress(OSError):
                entry.content.unlink()
        return True

    def load_told(self) -> bytes:
        """The record of what a notify sink has said, or nothing."""
        with contextlib.suppress(OSError):
            return (self.folder / TOLD).read_bytes() if self.folder else b""
        return b""

    def save_told(self, content: bytes) -> None:
        """If this fails, a restart may repeat a message."""
        with self._writing, contextlib.suppress(OSError):
            if self.folder:
                _save(self.folder / TOLD, content)

    def _save_label(self) -> None:
        if self.folder and self._label:
            path = self.folder / LABEL
            if not path.exists() or path.read_bytes() != self._label:
                _save(path, self._label)

    def _append(self, entry: Entry) -> None:
        with self._lock:
            self._queues[entry.severity].append(entry)
            self._size += on_disk(entry.size)
        while victim := self._excess():
            self.overflowed += self.remove(victim)

    def _excess(self) -> Entry | None:
        with self._lock:
            if self._size <= self.capacity:
                return None
            return self._queues[max(rank for rank, queue in self._queues.items() if queue)][0]

    def _find_files(self, folder: Path) -> list[Entry]:
        try:
            names = [FILE_NAME.fullmatch(path.name) for path in sorted(folder.glob("*"))]
            return [
                Entry(int(name[1]), int(name[2]), (path := folder / name[0]).stat().st_size, path)
                for name in names
                if name
            ]
        except OSError as error:
            self.disk_error = error
            return []


def count_files(folder: Path) -> int | None:
    """The alerts in a backlog's folder, or None if it cannot be read."""
    try:
        return sum(bool(FILE_NAME.fullmatch(path.name)) for path in folder.iterdir())
    except OSError:
        return None


def _save(path: Path, content: bytes) -> None:
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    draft = path.with_name("draft")
    with draft.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
