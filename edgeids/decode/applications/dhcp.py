"""DHCP: a client's name, its lease, and who the server and the gateway are."""

from edgeids.capture.octets import be16, be32, be48, u8
from edgeids.decode.applications import records
from edgeids.decode.applications.facts import (
    BY_DHCP,
    BY_DNS,
    DHCP_OFFER,
    DHCP_REQUEST,
    DHCP_SERVER,
    DOT,
    GATEWAY,
    HOST,
    Facts,
    add_fact,
    set_address,
    set_name,
    spell,
)
from edgeids.kernels import Array, Record, inline, routine

SERVER_PORT = 67
PORTS = (SERVER_PORT, 68)
ETHERNET, COOKIE = 0x0106, 0x63825363
LEASED_AT, RELAY_AT, MAC_AT, OPTIONS_AT = 16, 24, 28, 240
PADDING, ROUTER, HOST_NAME, MESSAGE_TYPE, SERVER, FULL_NAME, END = 0, 3, 12, 53, 54, 81, 255
REQUEST, OFFER, ACK = 1, 2, 5
IS_ENCODED = 4  # a flag of FULL_NAME: the name is in labels, as in DNS


@routine
def _option(data: Array, at: int, end: int, code: int) -> tuple[int, int]:
    """Where its content is and how long, which is 0 if it is missing or cut."""
    while at + 2 <= end and u8(data, at) not in (code, END):
        at += 1 if u8(data, at) == PADDING else 2 + u8(data, at + 1)
    is_there = at + 2 <= end and u8(data, at) == code and at + 2 + u8(data, at + 1) <= end
    return at + 2, u8(data, at + 1) if is_there else 0


@inline
def _spell_name(facts: Facts, data: Array, options: int, end: int) -> None:
    at, size = _option(data, options, end, HOST_NAME)
    last = 0  # some clients end the name with a zero
    if not size:
        at, size = _option(data, options, end, FULL_NAME)
        if size > 3 and u8(data, at) & IS_ENCODED:
            records.spell_name(facts, data, at, at + 3, at + size, 1, False)
            return
        at, size, last = at + 3, size - 3, DOT
    length = 0
    while length < size and u8(data, at + length) not in (0, last):
        length += 1
    spell(facts, data, at, at + length, False)


@inline
def _add_role(facts: Facts, data: Array, options: int, end: int, code: int, role: int) -> None:
    at, size = _option(data, options, end, code)
    if size >= 4 and be32(data, at):
        fact = add_fact(facts, HOST)
        set_address(fact, data, at, 4)
        fact.role = role
        if role == GATEWAY:
            facts.state[0].message.gateway.low = fact.low


@routine
def read(facts: Facts, data: Array, message: int, end: int, packet: Record) -> None:
    options = message + OPTIONS_AT
    if options > end or be16(data, message + 1) != ETHERNET or be32(data, options - 4) != COOKIE:
        return
    at, size = _option(data, options, end, MESSAGE_TYPE)
    is_request, message_type = u8(data, message) == REQUEST, u8(data, at) if size else 0
    mac = be48(data, message + MAC_AT)
    about = facts.state[0].message
    about.client, about.number = mac, be32(data, message + 4)
    about.leased = be32(data, message + LEASED_AT)
    about.is_relayed = be32(data, message + RELAY_AT) != 0
    about.type = DHCP_REQUEST if is_request else DHCP_OFFER if message_type in (OFFER, ACK) else 0
    if mac and (is_request or message_type == ACK):
        client = add_fact(facts, HOST)
        client.mac = mac
        if not is_request and about.leased:
            set_address(client, data, message + LEASED_AT, 4)
        _spell_name(facts, data, options, end)
        # A message about another host must not replace the name that the host gave itself.
        is_own = packet.src.mac in (0, mac) or about.is_relayed
        set_name(facts, client, BY_DHCP if is_request and is_own else BY_DNS)
    if about.type == DHCP_OFFER:
        _add_role(facts, data, options, end, SERVER, DHCP_SERVER)
        _add_role(facts, data, options, end, ROUTER, GATEWAY)
