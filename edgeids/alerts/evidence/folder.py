"""The folder of evidence files, kept within its quota."""

import contextlib
import logging
import os
import re
from pathlib import Path

from edgeids.alerts.disk import on_disk
from edgeids.alerts.eve import Event
from edgeids.errors import InputError
from edgeids.units import MEGABYTE

OUR_FILES = re.compile(r"incident-[0-9a-f]{16}\.pcap")

log = logging.getLogger(__name__)


class EvidenceFolder:
    """Makes room by deleting its oldest files. It touches no file of another name."""

    def __init__(self, path: Path, max_mb: int) -> None:
        self._path, self._quota = path.absolute(), max_mb * MEGABYTE
        self._is_failing = False
        try:
            path.mkdir(0o700, parents=True, exist_ok=True)
            found = [(f.name, f.lstat()) for f in path.iterdir() if OUR_FILES.fullmatch(f.name)]
        except OSError as error:
            raise InputError(f"{path}: cannot be the evidence folder: {error.strerror}") from error
        if not os.access(path, os.W_OK | os.X_OK):
            raise InputError(f"{path}: cannot be the evidence folder: it may not be written to")
        found.sort(key=lambda entry: entry[1].st_mtime_ns)
        self._sizes = {name: on_disk(status.st_size) for name, status in found}  # oldest first
        self._used = sum(self._sizes.values())

    def holds(self, name: str) -> bool:
        file = Path(os.path.realpath(name))
        return file.name in self._sizes and file.parent == self._path.resolve()

    def attach(self, event: Event, pcap: bytes) -> None:
        """Store the pcap, if any, and name the incident's file in the event. It never raises."""
        context = event["alert"]["context"]
        name = f"incident-{context['incident_id']}.pcap"
        # After a reload or a restart, later packets must not replace those that led to the alert.
        if pcap and (name not in self._sizes or context["phase"] == "open"):
            try:
                self._write(name, pcap)
                self._is_failing = False
            except OSError as error:
                with contextlib.suppress(OSError):
                    self._delete(name)
                if not self._is_failing:
                    log.warning("no evidence is being kept: %s: %s", self._path, error.strerror)
                self._is_failing = True
        if name in self._sizes and os.access(self._path / name, os.F_OK):
            event["capture_file"] = os.fsencode(self._path / name).decode(errors="replace")

    def _write(self, name: str, pcap: bytes) -> None:
        self._delete(name)
        while self._sizes and self._used + on_disk(len(pcap)) > self._quota:
            self._delete(next(iter(self._sizes)))
        self._path.mkdir(0o700, exist_ok=True)
        descriptor = os.open(self._path / name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        with os.fdopen(descriptor, "wb") as file:
            file.write(pcap)
        self._sizes[name] = on_disk(len(pcap))
        self._used += self._sizes[name]

    def _delete(self, name: str) -> None:
        (self._path / name).unlink(missing_ok=True)
        self._used -= self._sizes.pop(name, 0)
