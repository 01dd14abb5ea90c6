"""Noticing that the system clock was set, as it is soon after boot on a box with no battery."""

import time

import numpy as np

from edgeids.kernels import Array
from edgeids.units import SECOND

SMALLEST_STEP = SECOND // 2  # the engine's clock rides out smaller ones
LONGEST_BACKLOG = 10 * SECOND


class WallClock:
    def __init__(self) -> None:
        self.steps = 0
        self.now = time.time_ns() // 1000  # microseconds since 1970, as of the last `advance`
        self._lead = self.now - time.monotonic_ns() // 1000
        self._last_step = self._stepped_at = 0

    def advance(self) -> int:
        """Read the time. Returns how far the clock was set forward since the last call."""
        before, now, after = time.monotonic_ns(), time.time_ns(), time.monotonic_ns()
        if (after - before) // 1000 > SMALLEST_STEP // 2:  # interrupted, so it says nothing
            return self.advance()
        self.now = now // 1000
        lead = self.now - after // 1000
        step, self._lead = lead - self._lead, lead
        if abs(step) < SMALLEST_STEP:
            return 0
        self.steps += 1
        self._last_step, self._stepped_at = step, self.now
        return step

    def restamp(self, frames: Array) -> None:
        """Bring frames that were captured before a recent step onto the clock as it is now."""
        if self._last_step and self.now - self._stepped_at < LONGEST_BACKLOG:
            times = frames["time"]
            is_old = np.abs(times + self._last_step - self.now) < np.abs(times - self.now)
            times[is_old] += self._last_step
