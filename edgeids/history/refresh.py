"""Asking a running daemon to write what it holds, so that an answer includes the last minutes.

The daemon locks a file while it runs. A reader puts a byte in it, and the daemon empties it when it
has written.
"""

import contextlib
import os
import time
from pathlib import Path

FILE_NAME = "history.request"
WAIT_SECONDS, POLL_SECONDS = 3.0, 0.01


class Requests:
    """The daemon's side."""

    def __init__(self, state_directory: Path) -> None:
        self._handle: int | None = None
        with contextlib.suppress(OSError):  # the history's own file fails too, and is reported
            self._handle = os.open(state_directory / FILE_NAME, os.O_RDWR | os.O_CREAT, 0o600)
            os.lockf(self._handle, os.F_TLOCK, 0)

    def is_waiting(self) -> bool:
        return self._handle is not None and os.fstat(self._handle).st_size > 0

    def answer(self) -> None:
        if self._handle is not None:
            with contextlib.suppress(OSError):
                os.ftruncate(self._handle, 0)

    def close(self) -> None:
        if self._handle is not None:
            os.close(self._handle)
            self._handle = None


def refresh(state_directory: Path) -> bool:
    """Whether a daemon is keeping this history."""
    try:
        handle = os.open(state_directory / FILE_NAME, os.O_RDWR | os.O_NOFOLLOW)
    except OSError:
        return False
    try:
        os.lockf(handle, os.F_TEST, 0)
    except OSError:
        os.ftruncate(handle, 1)  # which needs no room on the disk
        deadline = time.monotonic() + WAIT_SECONDS
        while os.fstat(handle).st_size and time.monotonic() < deadline:
            time.sleep(POLL_SECONDS)
        return True
    else:
        return False
    finally:
        os.close(handle)
