"""The heaviest of very many keys, in bounded memory."""

import numpy as np

from edgeids.kernels import Array

KEPT = 50_000


class TopTotals:
    """Sums rows of amounts by a key of two integers, and ranks them by the first amount.

    Past KEPT keys the lightest are forgotten, which makes the sums lower bounds.
    """

    def __init__(self, amounts: int) -> None:
        self.is_exact = True
        self._parts = [np.zeros((0, 2 + amounts), np.int64)]
        self._waiting = 0

    def add(self, *columns: Array) -> None:
        """The two columns of the key, then the amounts."""
        self._parts.append(np.column_stack([column.astype(np.int64) for column in columns]))
        self._waiting += len(columns[0])
        if self._waiting > KEPT or len(self._parts) > 1000:
            self._sum()

    def merge(self, other: "TopTotals") -> None:
        self.add(*np.concatenate(other._parts).T)
        self.is_exact &= other.is_exact

    def top(self, count: int) -> list[list[int]]:
        self._sum()
        return self._parts[0][:count].tolist()

    def _sum(self) -> None:
        rows = np.concatenate(self._parts)
        if len(rows):
            rows = rows[np.lexsort((rows[:, 1], rows[:, 0]))]
            starts = np.flatnonzero(np.r_[True, (rows[1:, :2] != rows[:-1, :2]).any(axis=1)])
            rows = np.hstack([rows[starts, :2], np.add.reduceat(rows[:, 2:], starts)])
        self.is_exact &= len(rows) <= KEPT
        self._parts, self._waiting = [rows[np.argsort(-rows[:, 2], kind="stable")[:KEPT]]], 0
