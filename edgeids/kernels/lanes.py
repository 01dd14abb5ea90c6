"""Vectors for kernels: WIDTH float32 values that stay in registers, with +, -, * and /.

Numba vectorises long loops well, but ours are a few turns each. LLVM splits these vectors to fit
each processor. Arrays are contiguous, and `at` counts elements from their start. No index is
checked: pad arrays to whole vectors.
"""

from typing import Annotated, Any, TypeAlias

from edgeids.kernels.arrays import Array
from edgeids.kernels.decorators import intrinsic

WIDTH = 16
KEY_WIDTH = 24  # three vectors of eight
Lanes: TypeAlias = Annotated[Any, "lanes"]


@intrinsic
def load(array: Array, at: int) -> Lanes: ...
@intrinsic
def store(array: Array, at: int, values: Lanes) -> None: ...
@intrinsic
def store_doubles(array: Array, at: int, values: Lanes) -> None: ...
@intrinsic
def repeat(value: float) -> Lanes: ...
@intrinsic
def larger(left: Lanes, right: Lanes) -> Lanes: ...
@intrinsic
def zero_up_to(values: Lanes, limit: float) -> Lanes: ...
@intrinsic
def roots(values: Lanes) -> Lanes: ...
@intrinsic
def least(values: Lanes) -> float: ...
@intrinsic
def lowest_bit(bits: int) -> int: ...
@intrinsic
def at_most(values: Lanes, limit: float) -> int:
    """One bit for each lane."""


@intrinsic
def pick(array: Array, places: Array, at: int) -> Lanes:
    """The elements of `array` at `places[at:]`. It is fast if those are constants."""


@intrinsic
def sift(best: Array, entrants: Array, count: int) -> None:
    """Put `count` entrants among KEY_WIDTH sorted keys, and leave those that drop out instead."""
