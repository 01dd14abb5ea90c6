"""DNS replies: which addresses a name has, through any aliases, and which name an address has."""

from edgeids.capture.octets import be16, u8
from edgeids.decode.applications import records
from edgeids.decode.applications.facts import (
    ANSWER,
    BY_DNS,
    BY_REVERSE_DNS,
    DNS_QUESTION,
    HOST,
    MISSING,
    RESOLVER,
    Facts,
    add_fact,
    set_address,
    set_name,
)
from edgeids.decode.applications.records import HEADER, MOST_LABELS, MOST_RECORDS
from edgeids.decode.packet import IPV4_PREFIX, TCP
from edgeids.kernels import Array, Record, inline, routine

PORT = 53
TRUNCATED, NO_SUCH_NAME = 2, 3
ADDRESS_TYPES = (records.A, records.AAAA)
IPV4_LABELS, IPV6_LABELS = 4, 32


@inline
def _read_reversed(fact: Record, data: Array, at: int, end: int) -> None:
    """The address in a name under in-addr.arpa or ip6.arpa, if the whole of one is there."""
    octets = high = low = labels = 0
    while at + 5 <= end and 0 < u8(data, at) <= 3 and u8(data, at + 1) != ord("i"):
        number, first = 0, u8(data, at + 1)
        for digit in range(at + 1, at + 1 + u8(data, at)):
            number = 10 * number + u8(data, digit) - 0x30
        octets |= (number & 0xFF) << 8 * (labels & 3)
        nibble = ((first & 15) + (9 if first > 0x39 else 0) & 15) << 4 * (labels & 15)
        high, low = (high, low | nibble) if labels < 16 else (high | nibble, low)
        at, labels = at + 1 + u8(data, at), labels + 1
    if labels == IPV4_LABELS:
        fact.low = IPV4_PREFIX | octets
    elif labels == IPV6_LABELS:
        fact.high, fact.low = high, low


@routine
def read(facts: Facts, data: Array, at: int, end: int, packet: Record) -> None:
    message, state = at + 2 * (packet.protocol == TCP), facts.state[0]
    if message + HEADER > end:
        return
    state.message.number = be16(data, message)
    if packet.src.port != PORT or not records.is_reply(data, message):
        state.message.type = 0 if records.is_reply(data, message) else DNS_QUESTION
        return
    if be16(data, message + 4) != 1 or u8(data, message + 2) & 0x78:  # an update, or not DNS
        return
    state.is_dns_reply, question = True, message + HEADER
    add_fact(facts, HOST).role = RESOLVER
    at = records.after_questions(data, message, end)
    is_missing = u8(data, message + 3) & 15 == NO_SUCH_NAME and be16(data, message + 6) == 0
    if is_missing and question + 4 < at <= end and be16(data, at - 4) in ADDRESS_TYPES:
        records.spell_name(facts, data, message, question, end, MOST_LABELS, True)
        set_name(facts, add_fact(facts, MISSING), BY_DNS)
    for _ in range(min(be16(data, message + 6), MOST_RECORDS)):
        record_type, content, size = records.read_record(data, at, end)
        if records.is_address(record_type, size):
            fact = add_fact(facts, ANSWER)
            set_address(fact, data, content, size)
            records.spell_name(facts, data, message, question, end, MOST_LABELS, True)
            set_name(facts, fact, BY_DNS)
        elif record_type == records.PTR:
            fact = add_fact(facts, HOST)
            _read_reversed(fact, data, question, end)
            if fact.low or fact.high:
                records.spell_name(facts, data, message, content, end, MOST_LABELS, True)
                set_name(facts, fact, BY_REVERSE_DNS)
        at = content + size
    state.is_cut |= at > end or u8(data, message + 2) & TRUNCATED != 0
