"""Names and records as DNS spells them. mDNS, LLMNR, NetBIOS and DHCP's long names do the same."""

from edgeids.capture.octets import be16, u8
from edgeids.decode.applications.facts import DOT, Facts, spell, spell_byte
from edgeids.kernels import Array, inline, routine

HEADER = 12
A, PTR, AAAA, ANY = 1, 12, 28, 255
LONGEST_LABEL, MOST_LABELS = 63, 128  # pointers count too, so that a loop of them ends
POINTER = 0xC0
MOST_RECORDS = 100
CUT = 1 << 40  # in place of a position: past the end of any capture


@routine
def skip_name(data: Array, at: int, end: int) -> int:
    while at < end and 0 < u8(data, at) <= LONGEST_LABEL:
        at += u8(data, at) + 1
    if at >= end or LONGEST_LABEL < u8(data, at) < POINTER:
        return CUT
    return at + (2 if u8(data, at) else 1)


@routine
def spell_name(
    facts: Facts, data: Array, message: int, at: int, end: int, labels: int, lower_case: bool
) -> None:
    """Spell at most this many labels, or nothing if the name is not sound."""
    facts.state[0].length = 0
    for _ in range(MOST_LABELS):
        size = u8(data, at) if at < end else POINTER - 1
        if size == 0 or labels == 0:
            return
        if size >= POINTER and at + 2 <= end:
            at = message + (be16(data, at) & 0x3FFF)
            continue
        if size > LONGEST_LABEL or at + 1 + size > end:
            break
        if facts.state[0].length:
            spell_byte(facts, DOT)
        spell(facts, data, at + 1, at + 1 + size, lower_case)
        at, labels = at + 1 + size, labels - 1
    facts.state[0].length = 0


@inline
def after_questions(data: Array, message: int, end: int) -> int:
    at = message + HEADER
    for _ in range(min(be16(data, message + 4), MOST_RECORDS)):
        at = skip_name(data, at, end) + 4
    return at


@inline
def read_record(data: Array, at: int, end: int) -> tuple[int, int, int]:
    """Its type, where its content is and how long; a type of 0 if it is not all there."""
    at = skip_name(data, at, end)
    if at + 10 > end or at + 10 + be16(data, at + 8) > end:
        return 0, CUT, 0
    return be16(data, at), at + 10, be16(data, at + 8)


@inline
def is_address(record_type: int, size: int) -> bool:
    return (record_type == A and size == 4) or (record_type == AAAA and size == 16)


@inline
def is_reply(data: Array, message: int) -> bool:
    return u8(data, message + 2) & 0x80 != 0
