"""Machine operations that Numba does not offer. They can be called only from kernels."""

from edgeids.kernels.arrays import Array, Record
from edgeids.kernels.decorators import intrinsic


@intrinsic
def mix(left: int, right: int) -> int:
    """The two halves of a 128-bit product, XORed: the mixing step of every hash here."""


@intrinsic
def position(words: Array, value: int) -> int:
    """Which of eight 32-bit integers equals `value`; 8 if none."""


@intrinsic
def lowest_position(words: Array) -> int:
    """Which of eight 32-bit integers is the first of the lowest."""


@intrinsic
def clear(target: Record) -> None:
    """Set every field of a record to zero."""


@intrinsic
def overwrite(target: Record, source: Record) -> None:
    """Fill a record from another of its type, or of a type that is `extended` from it."""


@intrinsic
def copy_bytes(target: Array, source: Array, count: int) -> None:
    """With a constant `count`, this is a few instructions and no loop."""


@intrinsic
def prefetch(target: Record) -> None:
    """Start loading a record into the processor's cache."""


@intrinsic
def load_acquire(data: Array, at: int) -> int:
    """The aligned 32-bit word at byte `at`. What its writer wrote before it is visible after."""


@intrinsic
def store_release(data: Array, at: int, value: int) -> None:
    """Write the aligned 32-bit word at byte `at`, once all earlier reads and writes are done."""
