"""Several capture files as one stream in time order."""

import itertools
import math
import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from edgeids.capture.batch import BATCH_FRAMES, NO_TIME, FrameBatch
from edgeids.capture.files import STANDARD_INPUT, CaptureFile
from edgeids.capture.merging import Capture, merge
from edgeids.errors import InputError
from edgeids.units import SECOND

OVERLAP_TOLERANCE = SECOND  # a capture with several threads rotates slightly out of order
_OVERLAP = (
    "{} and {} overlap in time but are read as one stream; "
    "edgeids replay --separately keeps unrelated captures apart"
)


def expand(paths: Iterable[str | Path]) -> list[str]:
    """The paths as given, with each folder replaced by the files below it.

    A folder that cannot be read stays in the list, so that it is reported.
    """
    names = []
    for path in map(str, paths):
        found: list[str] = []
        failures: list[OSError] = []
        if path != STANDARD_INPUT:
            for folder, subfolders, files in os.walk(path, onerror=failures.append):
                subfolders[:] = [name for name in subfolders if not name.startswith(".")]
                # Not pathlib, which would tidy the path that the user gave.
                found += [os.path.join(folder, name) for name in files if name[0] != "."]  # noqa: PTH118
        names += sorted(found + [failure.filename for failure in failures]) or [path]
    return names


def _raise(error: InputError) -> None:
    raise error


class CaptureStream:
    """Iterate for the batches of all files, merged in order of time. Pipes come last.

    A frame's `source` indexes `names`. An unusable file is passed to `on_error`, and unless
    that raises the other files are still read.
    """

    def __init__(
        self,
        paths: Iterable[str | Path],
        *,
        on_error: Callable[[InputError], None] = _raise,
        on_warning: Callable[[str], None] = lambda message: None,
        batch_frames: int = BATCH_FRAMES,
    ) -> None:
        self.names = expand(paths)
        self._files = [CaptureFile(name, at, batch_frames) for at, name in enumerate(self.names)]
        self._on_error = on_error
        self._on_warning = on_warning
        self._batch_frames = batch_frames
        self._spans: dict[CaptureFile, tuple[int, int]] = {}  # first and last times
        self.bytes_read = 0

    def __iter__(self) -> Iterator[FrameBatch]:
        is_alone, self._spans = len(self._files) == 1, {}
        captures = [
            Capture(math.inf if is_alone else _first_time(file), self._read(file))
            for file in self._files
        ]
        captures.sort(key=lambda capture: capture.start)
        yield from merge([each for each in captures if each.start < math.inf], self._batch_frames)
        for capture in captures:
            if capture.start == math.inf:
                yield from capture.batches
        for (file, span), (following, (start, _)) in itertools.pairwise(self._spans.items()):
            if _overlaps(*span, start):
                self._on_warning(_OVERLAP.format(file.path, following.path))
                break

    def _read(self, file: CaptureFile) -> Iterator[FrameBatch]:
        counted, began = 0, None
        try:
            for batch in file:
                times = batch.frames["time"]
                began = int(times[0]) if began is None else began
                self._spans[file] = began, int(times[-1])
                self.bytes_read += file.bytes_read - counted
                counted = file.bytes_read
                yield batch
        except InputError as error:
            self._on_error(error)
            return
        if file.warning:
            self._on_warning(file.warning)


def _overlaps(start: int, end: int, next_start: int) -> bool:
    return NO_TIME < next_start < end - min(OVERLAP_TOLERANCE, (end - start) // 2)


def _first_time(file: CaptureFile) -> float:
    """Pipes cannot be read twice, so they go last. Errors are left for the real reading."""
    if not file.rereadable:
        return math.inf
    try:
        batch = next(iter(CaptureFile(file.path, batch_frames=1)), None)
    except InputError:
        batch = None
    return int(batch.frames["time"][0]) if batch else NO_TIME
