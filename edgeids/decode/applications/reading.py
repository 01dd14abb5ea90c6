"""Which decoder reads which packet."""

from edgeids.capture.lengths import NAMING_PORTS
from edgeids.capture.octets import be16
from edgeids.decode.applications import dhcp, dhcpv6, dns, http, mdns, netbios, tls
from edgeids.decode.applications.facts import (
    ADVERTISEMENT,
    GATEWAY,
    HOST,
    Facts,
    add_fact,
    begin_facts,
)
from edgeids.decode.packet import ICMPV6, TCP, UDP
from edgeids.kernels import Array, Record, inline, routine

ROUTER_ADVERTISEMENT = 134
_MDNS, _NETBIOS = (mdns.MDNS_PORT, mdns.LLMNR_PORT), (netbios.NAME_PORT, netbios.DATAGRAM_PORT)


@inline
def may_tell(packet: Record, opens_talk: bool) -> bool:
    """Whether a packet is worth reading. `opens_talk`: its payload may be a client's greeting."""
    if packet.protocol == TCP:
        return packet.captured > packet.header_length and (
            opens_talk or packet.src.port == dns.PORT
        )
    if packet.protocol == UDP:
        return packet.src.port in NAMING_PORTS or packet.dst.port in NAMING_PORTS
    return packet.protocol == ICMPV6 and packet.src.port == ROUTER_ADVERTISEMENT


@routine
def read_facts(
    facts: Facts, hellos: Array, flow: int, data: Array, header: int, packet: Record
) -> None:
    """`header` is where the packet's transport header is."""
    begin_facts(facts)
    at, end = header + packet.header_length, header + packet.captured
    src, dst = packet.src.port, packet.dst.port
    if packet.protocol == ICMPV6:
        if header + 8 <= end:
            message = facts.state[0].message
            message.type, message.number = ADVERTISEMENT, be16(data, header + 6)
            add_fact(facts, HOST).role = GATEWAY if message.number else 0  # or it offers no way out
    elif dns.PORT in (src, dst):
        dns.read(facts, data, at, end, packet)
    elif packet.protocol == TCP:
        tls.read(facts, hellos, flow, data, at, end, packet)
        http.read(facts, data, at, end)
    elif dst in dhcp.PORTS:
        dhcp.read(facts, data, at, end, packet)
    elif dhcpv6.SERVER_PORT in (src, dst):
        dhcpv6.read(facts, data, at, end, packet)
    elif src in _MDNS or dst in _MDNS:
        mdns.read(facts, data, at, end, packet)
    elif src in _NETBIOS or dst in _NETBIOS:
        netbios.read(facts, data, at, end, packet)
