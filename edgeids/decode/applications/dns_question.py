"""Reading a DNS question.

Features use only the first NAME_PREFIX bytes of a name, which a 128-byte snap length keeps even
over IPv6, so they are the same on cut and whole packets.
Only `payload_domain` needs the whole name.
"""

from edgeids.capture.octets import be16, u8
from edgeids.decode.applications.records import HEADER, LONGEST_LABEL
from edgeids.decode.packet import DOMAIN_BYTES, HINT_DNS_QUERY, HINT_REPLY
from edgeids.kernels import Array, Record, inline, routine
from edgeids.structures.hashing import HashKey, combine

NAME_PREFIX = 48
LONGEST_NAME = 255
LONGEST_WORD = 20
TYPE_AND_CLASS = 4
EDNS_RECORD = 11
ORDINARY_TYPES = (1, 2, 6, 12, 28, 33, 43, 48, 64, 65)  # addresses, delegation, services
LOWER_CASE = 0x20


@inline
def _hash_text(key: HashKey, data: Array, at: int, end: int) -> int:
    """Ignores case, which resolvers scramble."""
    digest = word = 0
    for index in range(at, end):
        word = word << 8 | u8(data, index) | LOWER_CASE
        if (index - at) & 7 == 7:
            digest = combine(key, digest, word)
    return combine(key, digest, word)


@inline
def _find_domain(data: Array, name: int, end: int) -> tuple[int, int]:
    """Where the registered domain starts and the name ends; (-1, -1) if it runs past `end`."""
    third = second = last = at = name
    while at < end and 0 < u8(data, at) <= LONGEST_LABEL:
        third, second, last = second, last, at
        at += u8(data, at) + 1
    if at >= end or u8(data, at):
        return -1, -1
    is_country_suffix = u8(data, last) == 2 and u8(data, second) <= 3  # as in co.uk
    return (third if is_country_suffix else second), at


@inline
def _looks_encoded(data: Array, name: int, end: int) -> bool:
    """Whether the text is more like base 32 or hex than words: few vowels, or mixed-in digits."""
    letters = vowels = switches = 0
    label_at, was_digit = name, False
    for at in range(name, end):
        byte = u8(data, at)
        if at == label_at:
            label_at += byte + 1
            was_digit = label_at > at + 1 and at + 1 < end and 0x30 <= u8(data, at + 1) <= 0x39
            continue
        is_digit = 0x30 <= byte <= 0x39
        switches += (is_digit != was_digit and byte != 0x2D) or byte >= 0x80
        letters += byte > 0x40
        vowels += byte | LOWER_CASE in (0x61, 0x65, 0x69, 0x6F, 0x75)
        was_digit = is_digit
    return switches >= 5 or (letters >= 16 and vowels * 5 < letters)


@inline
def _spells_address(data: Array, name: int, end: int) -> bool:
    """As reverse and block-list lookups do: a run of tiny labels, and no long one after it."""
    at, labels = name, 0
    while at < end and u8(data, at):
        if u8(data, at) > (3 if labels < 4 else LONGEST_WORD):
            return False
        at, labels = at + u8(data, at) + 1, labels + 1
    return labels > 4


@routine
def read_question(
    key: HashKey, data: Array, at: int, end: int, length: int, question: Record
) -> int:
    """Describe the question of a `length`-byte message; return the packet's hints."""
    name = at + HEADER
    if name + 1 > end or be16(data, at + 4) != 1:
        return 0
    if u8(data, at + 2) & 0x80:
        return HINT_REPLY
    if u8(data, at + 2) & 0x78 or u8(data, name) > LONGEST_LABEL:  # an update, or not DNS
        return 0
    prefix_end = min(end, name + NAME_PREFIX)
    if _spells_address(data, name, prefix_end):
        return 0
    domain, name_end = _find_domain(data, name, min(end, name + LONGEST_NAME))
    for index in range(min(name_end - domain, DOMAIN_BYTES)):
        question.domain[index] = u8(data, domain + index)
    if 0 <= name_end < prefix_end - 2:
        question.name_length = max(0, name_end - name - 1)
        question.name_hash = _hash_text(key, data, name, name_end)
        question.domain_hash = _hash_text(key, data, domain, name_end)
        question.unusual_type = be16(data, name_end + 1) not in ORDINARY_TYPES
        question.encoded = _looks_encoded(data, name, domain)
    else:
        trailer = TYPE_AND_CLASS + (EDNS_RECORD if be16(data, at + 10) else 0)
        question.name_length = max(0, min(length - HEADER - trailer, LONGEST_NAME) - 2)
        question.name_hash = _hash_text(key, data, name, prefix_end)
        # The domain is out of sight, so long names are grouped by their length instead.
        question.domain_hash = 1 + min(question.name_length // 40, 3)
        question.encoded = _looks_encoded(data, name, prefix_end)
    question.payload_domain = 0
    is_whole = 0 <= name_end <= end - 3
    if question.encoded and is_whole and be16(data, name_end + 1) not in ORDINARY_TYPES:
        question.payload_domain = _hash_text(key, data, domain, name_end) | 1
    return HINT_DNS_QUERY


@inline
def same_domain(left: Array, right: Array) -> bool:
    differs = 0
    for at in range(DOMAIN_BYTES):
        differs |= (left[at] ^ right[at]) & ~LOWER_CASE
    return differs == 0
