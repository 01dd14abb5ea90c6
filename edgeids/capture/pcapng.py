"""The pcapng format. A kernel reads the packet blocks; Python reads the rare ones between."""

import struct
from collections.abc import Iterator
from typing import Annotated

import numpy as np

from edgeids.capture.batch import FRAME, LATEST_TIME, NO_TIME
from edgeids.capture.octets import u16, u32
from edgeids.capture.unpacking import FormatError
from edgeids.capture.window import MAX_RECORD, Window
from edgeids.kernels import Array, Octets, Record, inline, kernel, record
from edgeids.units import SECOND

MAGIC = b"\x0a\x0d\x0d\x0a"
SECTION, INTERFACE, OLD_PACKET, SIMPLE_PACKET, ENHANCED_PACKET = 0x0A0D0D0A, 1, 2, 3, 6
BYTE_ORDERS = {b"\x4d\x3c\x2b\x1a": "<", b"\x1a\x2b\x3c\x4d": ">"}
OPTION_RESOLUTION, OPTION_OFFSET = 9, 14
SMALLEST_BLOCK = 12
MAX_INTERFACES = 4096

INTERFACE_INFO = record(link_type="i8", snap_length="i8", ticks_per_second="i8", time_offset="i8")


@inline
def _microseconds(high: int, low: int, interface: Record) -> int:
    ticks, rate = (high & 0x7FFFFFFF) << 32 | low, interface.ticks_per_second
    seconds = min(ticks // rate, LATEST_TIME // SECOND) + interface.time_offset
    fraction = int((ticks % rate) / (rate / SECOND))
    return max(0, min(seconds * SECOND + fraction, LATEST_TIME))


@inline
def _describe_packet(
    data: Array, at: int, size: int, big_endian: bool, interfaces: Array, frame: Record
) -> bool:
    """Fill `frame` from a packet block; False if the block contradicts itself."""
    kind = u32(data, at, big_endian)
    header = 12 if kind == SIMPLE_PACKET else 28
    room = size - header - 4
    if room < 0:
        return False
    number = u32(data, at + 8, big_endian) if kind == ENHANCED_PACKET else 0
    if kind == OLD_PACKET:
        number = u16(data, at + 8, big_endian)
    if number >= len(interfaces):
        return False
    interface = interfaces[number]
    length = u32(data, at + header - 4, big_endian)
    if kind == SIMPLE_PACKET:
        captured = min(length, room, interface.snap_length)
        frame.time = NO_TIME
    else:
        captured = u32(data, at + 20, big_endian)
        high, low = u32(data, at + 12, big_endian), u32(data, at + 16, big_endian)
        frame.time = _microseconds(high, low, interface)
    frame.offset = at + header
    frame.captured = captured
    frame.length = max(captured, min(length, MAX_RECORD))
    frame.link_type = interface.link_type
    return captured <= room


@kernel
def _index(
    data: Octets,
    at: int,
    end: int,
    big_endian: bool,
    interfaces: Annotated[Array, INTERFACE_INFO],
    frames: Annotated[Array, FRAME],
) -> tuple[int, int]:
    """Describe packets up to the first block that needs Python; return their count and end."""
    count = 0
    while count < len(frames) and at + SMALLEST_BLOCK <= end:
        kind, size = u32(data, at, big_endian), u32(data, at + 4, big_endian)
        whole = SMALLEST_BLOCK <= size <= min(end - at, MAX_RECORD) and size % 4 == 0
        if not whole or kind in (SECTION, INTERFACE):
            break
        if kind in (OLD_PACKET, SIMPLE_PACKET, ENHANCED_PACKET):
            if not _describe_packet(data, at, size, big_endian, interfaces, frames[count]):
                break
            count += 1
        at += size
    return count, at


def _options(block: bytes, at: int, order: str) -> dict[int, bytes]:
    options = {}
    while at + 8 <= len(block):
        code, size = struct.unpack_from(order + "HH", block, at)
        if code == 0:
            break
        options[code] = block[at + 4 : at + 4 + size]
        at += 4 + size + -size % 4
    return options


def _describe_interface(block: bytes, order: str, interface: Record) -> None:
    if len(block) < 20:
        raise FormatError("is damaged (an interface block is too short)")
    link_type, _, snap_length = struct.unpack_from(order + "HHI", block, 8)
    options = _options(block, 16, order)
    resolution = (options.get(OPTION_RESOLUTION) or b"\x06")[0]
    rate = 2 ** (resolution & 0x7F) if resolution & 0x80 else 10**resolution
    stored = options.get(OPTION_OFFSET, b"")
    offset = int.from_bytes(stored, "big" if order == ">" else "little", signed=True)
    if rate >= 2**63 or abs(offset) > LATEST_TIME // SECOND:
        raise FormatError("is damaged (an interface has an impossible clock)")
    interface["link_type"] = link_type
    interface["snap_length"] = snap_length or MAX_RECORD
    interface["ticks_per_second"] = rate
    interface["time_offset"] = offset


def read_pcapng(window: Window, frames: Array) -> Iterator[int]:
    """Fill `frames` again and again, yielding how many are valid each time."""
    interfaces = np.zeros(MAX_INTERFACES, INTERFACE_INFO)
    known, order = 0, "<"
    while window.has(1):
        head = window.peek(SMALLEST_BLOCK)
        if head[:4] == MAGIC:
            if head[8:] not in BYTE_ORDERS:
                raise FormatError("is damaged (a section has no byte-order mark)")
            known, order = 0, BYTE_ORDERS[head[8:]]
        kind, size = struct.unpack_from(order + "II", head)
        is_read = kind in (INTERFACE, OLD_PACKET, SIMPLE_PACKET, ENHANCED_PACKET)
        if size < SMALLEST_BLOCK or size % 4 or (is_read and size > MAX_RECORD):
            raise FormatError(f"is damaged (a block claims {size:,} bytes)")
        if kind == SECTION or size > MAX_RECORD:
            window.skip(size)
        elif kind == INTERFACE:
            if known == MAX_INTERFACES:
                raise FormatError(f"has more than {MAX_INTERFACES:,} interfaces in a section")
            _describe_interface(window.peek(size), order, interfaces[known])
            known += 1
            window.skip(size)
        else:
            window.peek(size)
            before = window.start
            count, window.start = _index(
                window.data, before, window.end, order == ">", interfaces[:known], frames
            )
            if window.start == before:
                raise FormatError("is damaged (a packet block has a wrong length or interface)")
            if count:
                yield count
