"""Joining the batches of several captures in order of time, as for the two halves of a tap."""

import itertools
import math
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from edgeids.capture.batch import FrameBatch
from edgeids.kernels import Array
from edgeids.units import SECOND

MOST_OPEN = 16  # each takes a buffer, and perhaps a decompressor
STRAY_LEAP = 30 * SECOND


class Capture(NamedTuple):
    start: float  # the time of its first frame
    batches: Iterable[FrameBatch]


def merge(captures: Sequence[Capture], batch_frames: int) -> Iterator[FrameBatch]:
    """They must be in order of start. Each is opened when its turn comes, and keeps its order."""
    waiting = deque(captures)
    readers: list[_Reader] = []
    while (readers := [reader for reader in readers if reader.has_more()]) or waiting:
        next_start = waiting[0].start if waiting and len(readers) < MOST_OPEN else math.inf
        if all(reader.turns[0] > next_start for reader in readers):
            readers.append(_Reader(waiting.popleft().batches))
            continue
        until = min(next_start, *(reader.turns[-1] for reader in readers))
        parts = [reader.take(until) for reader in readers if reader.turns[0] <= until]
        data, frames = parts[0][0] if len(parts) == 1 else _interleave(parts)
        for at in range(0, len(frames), batch_frames):
            yield FrameBatch(data, frames[at : at + batch_frames])


class _Reader:
    """`turns` has a time for each frame not yet taken from its batch, and never falls."""

    def __init__(self, batches: Iterable[FrameBatch]) -> None:
        self._batches = _with_turns(batches)
        self.turns = np.zeros(0, np.int64)

    def has_more(self) -> bool:
        if not len(self.turns) and (following := next(self._batches, None)):
            (self._data, self._frames), self.turns = following
        return len(self.turns) > 0

    def take(self, until: float) -> tuple[FrameBatch, Array]:
        count = np.searchsorted(self.turns, until, "right")
        taken = FrameBatch(self._data, self._frames[:count]), self.turns[:count]
        self._frames, self.turns = self._frames[count:], self.turns[count:]
        return taken


def _with_turns(batches: Iterable[FrameBatch]) -> Iterator[tuple[FrameBatch, Array]]:
    """A frame's turn is its time or, if earlier, the next frame's: one wrong date delays none."""
    held, previous = None, None
    for data, frames in batches:
        times = frames["time"]
        if held:
            yield held, np.minimum(held.frames["time"], times[0])
        turns = np.maximum.accumulate(np.minimum(times, np.append(times[1:], times[-1])))
        before = times[-2] if len(times) > 1 else times[0] if previous is None else previous
        held, previous = None, times[-1]
        if times[-1] - before > STRAY_LEAP:  # only the next batch can tell
            held = _copy(FrameBatch(data, frames[-1:]))
            frames, turns = frames[:-1], turns[:-1]
        if len(frames):
            yield FrameBatch(data, frames), turns
    if held:
        yield held, held.frames["time"]


def _copy(batch: FrameBatch) -> FrameBatch:
    frames = batch.frames.copy()
    start, end = frames["offset"][0], frames["offset"][-1] + frames["captured"][-1]
    frames["offset"] -= start
    return FrameBatch(batch.data[start:end].copy(), frames)


def _interleave(parts: Sequence[tuple[FrameBatch, Array]]) -> FrameBatch:
    batches = [_copy(batch) for batch, _ in parts]
    ends = itertools.accumulate(len(batch.data) for batch in batches)
    for batch, start in zip(batches[1:], ends, strict=False):
        batch.frames["offset"] += start
    order = np.argsort(np.concatenate([turns for _, turns in parts]), kind="stable")
    data, frames = map(np.concatenate, zip(*batches, strict=True))
    return FrameBatch(data, frames[order])
