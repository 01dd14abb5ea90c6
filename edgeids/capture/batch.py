"""The batch of frames that every source of packets produces."""

from typing import NamedTuple

from edgeids.kernels import Array, record
from edgeids.units import SECOND

BATCH_FRAMES = 8192
LATEST_TIME = 253_370_764_800 * SECOND  # the year 9999; later dates cannot be written
NO_TIME = -1

FRAME = record(
    time="i8",  # since 1970, or NO_TIME
    offset="i8",  # of the frame's first byte in the batch's data
    captured="i4",
    length="i4",  # on the wire
    link_type="i4",  # a LINKTYPE_ number
    source="i4",  # which file or interface it came from
)


class FrameBatch(NamedTuple):
    """Frames and the bytes they point into. Both are reused once the next batch is asked for."""

    data: Array
    frames: Array
