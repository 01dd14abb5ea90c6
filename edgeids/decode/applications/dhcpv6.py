"""DHCPv6: a client's name, and who the server is."""

from edgeids.capture.octets import be16, u8
from edgeids.decode.applications import records
from edgeids.decode.applications.facts import (
    BY_DHCPV6,
    DHCP_SERVER,
    HOST,
    Facts,
    add_fact,
    set_name,
)
from edgeids.kernels import Array, Record, routine

SERVER_PORT = 547
FROM_CLIENTS, FROM_SERVERS = (1, 3, 4, 5, 6, 11), (2, 7)
FULL_NAME = 39


@routine
def read(facts: Facts, data: Array, message: int, end: int, packet: Record) -> None:
    at = message + 4
    if at <= end and u8(data, message) in FROM_SERVERS:
        add_fact(facts, HOST).role = DHCP_SERVER
    while at + 4 <= end and u8(data, message) in FROM_CLIENTS:
        option_end = at + 4 + be16(data, at + 2)
        if be16(data, at) == FULL_NAME and option_end <= end:
            records.spell_name(facts, data, message, at + 5, option_end, 1, False)
            set_name(facts, add_fact(facts, HOST), BY_DHCPV6)
        at = option_end
