"""The daemon's log on standard error. A reader that stops reading must not stop capture."""

import contextlib
import logging
import os
import queue
import threading
from collections.abc import Iterator

from edgeids.alerts.sinks.local import write_all
from edgeids.wording import printable

STDERR = 2
MOST_WAITING = 1000
JOURNAL_PREFIXES = {logging.ERROR: "<3>", logging.WARNING: "<4>", logging.INFO: "<6>"}
PLAIN_PREFIXES = {logging.ERROR: "error: ", logging.WARNING: "warning: "}


class _Handler(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self.lines: queue.SimpleQueue[str] = queue.SimpleQueue()
        stream = os.fstat(STDERR)
        self._is_journal = os.environ.get("JOURNAL_STREAM") == f"{stream.st_dev}:{stream.st_ino}"

    def emit(self, record: logging.LogRecord) -> None:
        plain = "edgeids: " + PLAIN_PREFIXES.get(record.levelno, "")
        prefix = JOURNAL_PREFIXES.get(record.levelno, "") if self._is_journal else plain
        if self.lines.qsize() < MOST_WAITING:
            self.lines.put(f"{prefix}{printable(record.getMessage())}\n")

    def write_lines(self) -> None:
        while line := self.lines.get():
            with contextlib.suppress(OSError):
                write_all(STDERR, line.encode())


@contextlib.contextmanager
def logging_to_stderr() -> Iterator[None]:
    handler, logger = _Handler(), logging.getLogger("edgeids")
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    writer = threading.Thread(target=handler.write_lines, daemon=True)
    writer.start()
    try:
        yield
    finally:
        logger.removeHandler(handler)
        handler.lines.put("")
        writer.join(1)
