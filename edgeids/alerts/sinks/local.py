"""Sinks on the box itself: standard output, and a file that rotates itself."""

import contextlib
import json
import os
from pathlib import Path

from edgeids.alerts.sinks.sink import Message
from edgeids.config.sinks import FileSettings
from edgeids.units import MEGABYTE

STDOUT = 1
FILES = 5  # the current one and its predecessors, which share `max_mb`


def write_all(descriptor: int, content: bytes) -> None:
    """Unbuffered, since a thread stuck inside `sys.stdout` would keep the process from exiting."""
    while content:
        content = content[os.write(descriptor, content) :]


class StdoutSink:
    def send(self, message: Message) -> None:
        line = message.line
        if os.isatty(STDOUT) and "alert" in (event := json.loads(line)):
            from edgeids.alerts.terminal import alert_text

            line = alert_text(event, name_source=True).encode()
        write_all(STDOUT, line + b"\n")

    def close(self) -> None:
        pass


class FileSink:
    """Opens the file for every line, so logrotate may move, empty or delete it without a word."""

    def __init__(self, settings: FileSettings) -> None:
        self._path = settings.path
        self._limit = settings.max_mb * MEGABYTE // FILES

    def send(self, message: Message) -> None:
        line = message.line + b"\n"
        if self._path.is_file() and self._path.stat().st_size + len(line) > self._limit:
            self._rotate()
        self._path.parent.mkdir(0o750, parents=True, exist_ok=True)
        descriptor = os.open(self._path, os.O_RDWR | os.O_APPEND | os.O_CREAT, 0o640)
        try:
            size = os.fstat(descriptor).st_size
            is_torn = size and os.pread(descriptor, 1, size - 1) != b"\n"  # as by a power cut
            write_all(descriptor, b"\n" + line if is_torn else line)
        except OSError:
            with contextlib.suppress(OSError):  # half a line would spoil the next one too
                os.ftruncate(descriptor, size)
            raise
        finally:
            os.close(descriptor)

    def close(self) -> None:
        pass

    def _rotate(self) -> None:
        current = self._path.resolve()
        files = [current, *(Path(f"{current}.{age}") for age in range(1, FILES))]
        for age in reversed(range(1, FILES)):
            with contextlib.suppress(FileNotFoundError):
                files[age - 1].replace(files[age])
