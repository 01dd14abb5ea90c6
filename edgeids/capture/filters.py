"""Capture filters: tcpdump syntax compiled by libpcap, joined into one program for the kernel."""

import ctypes
import ctypes.util
import functools
from collections.abc import Iterable

from edgeids.capture import link_types
from edgeids.capture.interfaces import Interface
from edgeids.capture.lengths import (
    IF_EQUAL,
    INSTRUCTION,
    JUMP,
    LOAD_WORD,
    RETURN,
    WHOLE,
    length_program,
)
from edgeids.errors import InputError

MOST_INSTRUCTIONS = 4096  # the kernel's limit
PACKET_TYPE, INTERFACE_INDEX = 0xFFFFF004, 0xFFFFF008  # offsets that Linux answers itself
OUTGOING = 4
DLT_RAW = 12
UNKNOWN_NETMASK = 0xFFFFFFFF

ACCEPT = INSTRUCTION.pack(RETURN, 0, 0, WHOLE)
REJECT = INSTRUCTION.pack(RETURN, 0, 0, 0)


class _Program(ctypes.Structure):
    _fields_ = (("length", ctypes.c_uint), ("instructions", ctypes.c_void_p))


@functools.cache
def _libpcap() -> ctypes.CDLL:
    name = ctypes.util.find_library("pcap")
    if name is None:
        raise InputError("a capture filter needs libpcap: apt install libpcap0.8")
    library = ctypes.CDLL(name)
    library.pcap_open_live.restype = library.pcap_open_dead.restype = ctypes.c_void_p
    library.pcap_geterr.restype = ctypes.c_char_p
    return library


def compile_filter(expression: str, interface: Interface | None = None) -> bytes:
    """The program for an interface that is up. Without one, this only checks the expression."""
    if not expression:
        return ACCEPT
    pcap = _libpcap()
    link_type = interface.link_type if interface else link_types.ETHERNET
    if interface and link_type == link_types.ETHERNET:
        # Only with a live handle does libpcap look for a VLAN tag where the kernel has put it.
        reason = ctypes.create_string_buffer(256)
        opened = pcap.pcap_open_live(interface.name.encode(), WHOLE, 0, 1, reason)
        if not opened:
            raise InputError(f"the filter cannot be compiled: {reason.value.decode()}")
    else:
        dlt = DLT_RAW if link_type == link_types.RAW else link_type
        opened = pcap.pcap_open_dead(dlt, WHOLE)
    handle, program = ctypes.c_void_p(opened), _Program()
    try:
        netmask = ctypes.c_uint32(UNKNOWN_NETMASK)
        if pcap.pcap_compile(handle, ctypes.byref(program), expression.encode(), 1, netmask):
            raise InputError(
                f"capture filter {expression[:60]!r}: "
                f"{pcap.pcap_geterr(handle).decode(errors='replace')}; "
                'write it as for tcpdump, such as "not port 873"'
            )
        return ctypes.string_at(program.instructions, program.length * INSTRUCTION.size)
    finally:
        pcap.pcap_freecode(ctypes.byref(program))
        pcap.pcap_close(handle)


def join_filters(programs: Iterable[tuple[Interface, bytes]]) -> bytes:
    """A program that runs each interface's own, and rejects the packets of any other."""
    joined = b""
    for interface, accepting in programs:
        program = _then(
            accepting, length_program(14 * (interface.link_type == link_types.ETHERNET))
        )
        if interface.is_loopback:  # every packet passes twice, going out and coming in
            program = _if_equal(PACKET_TYPE, OUTGOING, REJECT) + program
        joined += _if_equal(INTERFACE_INDEX, interface.number, program)
    if len(joined) // INSTRUCTION.size >= MOST_INSTRUCTIONS:
        raise InputError("the capture filter is too long for the kernel; shorten it")
    return joined + REJECT


def _then(program: bytes, following: bytes) -> bytes:
    """Where one program accepts a packet, go on to another."""
    steps = [*INSTRUCTION.iter_unpack(program)]
    return (
        b"".join(
            INSTRUCTION.pack(
                *((JUMP, 0, 0, len(steps) - at) if step[0] == RETURN and step[3] else step)
            )
            for at, step in enumerate(steps, 1)
        )
        + following
    )


def _if_equal(field: int, value: int, program: bytes) -> bytes:
    test = (
        (LOAD_WORD, 0, 0, field),
        (IF_EQUAL, 1, 0, value),
        (JUMP, 0, 0, len(program) // INSTRUCTION.size),
    )
    return b"".join(INSTRUCTION.pack(*instruction) for instruction in test) + program
