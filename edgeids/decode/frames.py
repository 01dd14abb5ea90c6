"""Frames to packet records: joins the decoders of each layer."""

from typing import Annotated, NamedTuple

import numpy as np

from edgeids.capture.batch import FRAME
from edgeids.capture.octets import be16, be32, be64, u8
from edgeids.decode import layers
from edgeids.decode.applications import dns
from edgeids.decode.applications.dns_question import read_question
from edgeids.decode.applications.hints import payload_hints
from edgeids.decode.ip import DATAGRAM, check_ip, decode_arp, decode_ip
from edgeids.decode.link import first_layer, skip_link_headers
from edgeids.decode.packet import (
    HINT_FRAGMENT,
    HINT_REPLY,
    HINT_TIME_EXCEEDED,
    HINT_UNREACHABLE,
    ICMPV6,
    NEIGHBOUR_LOOKUP,
    PACKET,
    TCP,
    UDP,
)
from edgeids.decode.transport import decode_transport, read_ports
from edgeids.decode.tunnels import open_tunnel
from edgeids.decode.unread import READ, UNREAD, unread_kind
from edgeids.kernels import (
    READ_ONLY,
    Array,
    Ints,
    Octets,
    Record,
    inline,
    kernel,
    lasting,
    record,
    routine,
)
from edgeids.kernels.intrinsics import clear
from edgeids.structures.hashing import HashKey, combine, flow_hash, host_hash

MAX_TUNNELS = 4
FRAGMENT_SLOTS = 8192
NEIGHBOUR_SOLICITATION, NEIGHBOUR_ADVERTISEMENT = 135, 136
PACKETS_PER_FRAME = 2  # an IP packet, and the neighbour lookup that it may carry

LINK = record(src_mac="i8", dst_mac="i8", vlan="i8", inner_vlan="i8")
FIRST_FRAGMENT = record(hash="i8", src_port="u2", dst_port="u2", is_tunnel="?")
DECODER_STATE = record(
    frames="i8",
    bytes="i8",
    ip_packets="i8",
    unread=("i8", (len(UNREAD),)),
    link=LINK,
    datagram=DATAGRAM,
    quoted_datagram=DATAGRAM,
    quoted=PACKET,
)


@lasting
class Decoder(NamedTuple):
    key: HashKey
    index_key: HashKey
    state: Annotated[Array, DECODER_STATE]
    problems: Ints  # a count for each of `layers.CAUSES`
    first_fragments: Annotated[Array, FIRST_FRAGMENT]


def new_decoder(key: HashKey, index_key: HashKey | None = None) -> Decoder:
    problems = np.zeros(len(layers.CAUSES), np.int64)
    fragments = np.zeros(FRAGMENT_SLOTS, FIRST_FRAGMENT)
    return Decoder(key, index_key or key, np.zeros(1, DECODER_STATE), problems, fragments)


@inline
def _start_packet(frame: Record, link: Record, packet: Record) -> None:
    clear(packet)
    packet.time, packet.source = frame.time, frame.source
    packet.src.mac, packet.dst.mac = link.src_mac, link.dst_mac
    packet.vlan, packet.inner_vlan = link.vlan, link.inner_vlan


@inline
def _datagram_hash(key: HashKey, packet: Record, datagram: Record) -> int:
    hosts = combine(key, host_hash(key, packet.src), host_hash(key, packet.dst))
    return combine(key, hosts, datagram.identifier << 8 | packet.protocol)


@inline
def _follow_fragments(decoder: Decoder, packet: Record, datagram: Record) -> bool:
    """Only the first fragment has ports, which the rest take. False for the rest of a tunnel's."""
    digest = _datagram_hash(decoder.key, packet, datagram)
    first = decoder.first_fragments[digest & (FRAGMENT_SLOTS - 1)]
    if datagram.fragment_offset == 0:
        first.hash, first.src_port, first.dst_port = digest, packet.src.port, packet.dst.port
        first.is_tunnel = False
    elif first.hash == digest:
        packet.src.port, packet.dst.port = first.src_port, first.dst_port
    return first.hash != digest or not first.is_tunnel


@inline
def _quoted_flow(key: HashKey, data: Array, at: int, end: int, state: Record) -> int:
    """The hash of the flow that an ICMP error is about, or 0."""
    if check_ip(data, at, end) != layers.DONE:
        return 0
    decode_ip(data, at, end, end, state.quoted, state.quoted_datagram)
    read_ports(data, state.quoted_datagram.payload_at, end, state.quoted)
    return flow_hash(key, state.quoted)


@routine
def _decode_payload(decoder: Decoder, data: Array, end: int, state: Record, packet: Record) -> int:
    """Decode what the innermost IP header carries; return DONE or what is wrong with it."""
    key, datagram = decoder.key, state.datagram
    at, length = datagram.payload_at, datagram.payload_length
    end = min(end, at + length)
    content = datagram.identifier << 32 | datagram.fragment_offset << 17 | length
    problem = datagram.problem
    if datagram.fragment_offset or problem != layers.DONE:
        packet.payload_length = length
        packet.hints = HINT_FRAGMENT if datagram.fragment_offset else 0
    else:
        problem = decode_transport(data, at, end, length, packet)
        body = at + packet.header_length
        packet.header_at, packet.captured = at, max(0, end - at)
        if packet.protocol == TCP:
            packet.hints = payload_hints(data, body, end)
        elif packet.protocol == UDP and dns.PORT in (packet.src.port, packet.dst.port):
            size = packet.payload_length
            packet.hints = read_question(key, data, body, end, size, packet.question)
        elif packet.hints & (HINT_UNREACHABLE | HINT_TIME_EXCEEDED):
            packet.quoted_hash = _quoted_flow(decoder.index_key, data, body, end, state)
    # Hop limits and MAC addresses are left out, since a copy may come from beyond a router.
    for word in range(at + 4, min(at + 20, end - 3), 4):
        content = content * 31 + be32(data, word)
    packet.signature = combine(key, content, be16(data, at + 2) if at + 4 <= end else 0)
    return problem


@inline
def _neighbour_discovery(data: Array, at: int, end: int, packet: Record, lookup: Record) -> bool:
    """Turn a solicitation or its answer into the equivalent of an ARP packet."""
    if at + 24 > end or u8(data, at) not in (NEIGHBOUR_SOLICITATION, NEIGHBOUR_ADVERTISEMENT):
        return False
    is_answer = u8(data, at) == NEIGHBOUR_ADVERTISEMENT
    lookup.src, lookup.dst = packet.src, packet.dst
    target = lookup.src if is_answer else lookup.dst
    target.high, target.low = be64(data, at + 8), be64(data, at + 16)
    lookup.src.port = lookup.dst.port = 0
    lookup.protocol, lookup.hints = NEIGHBOUR_LOOKUP, HINT_REPLY if is_answer else 0
    return packet.src.high != 0  # from :: it is a check for a duplicate address


@inline
def _count_ip_packet(state: Record, packet: Record, layer_within: int) -> None:
    state.ip_packets += 1
    if packet.protocol != TCP and layer_within != layers.ARP and unread_kind(packet) != READ:
        state.unread[unread_kind(packet)] += 1


@inline
def _decode_frame(decoder: Decoder, data: Array, frame: Record, packets: Array, count: int) -> int:
    """Append the frame's packets; return the new count."""
    state, packet = decoder.state[0], packets[count]
    link, datagram = state.link, state.datagram
    end, wire_end = frame.offset + frame.captured, frame.offset + frame.length
    clear(link)
    layer, at = first_layer(frame.link_type), frame.offset
    depth, problem = 0, layers.DONE
    # A tunnel whose content is not sound IP counts as a packet between the tunnel's ends.
    while layer != layers.DONE:
        layer, at = skip_link_headers(data, layer, at, end, link)
        if layer == layers.IP and check_ip(data, at, end) != layers.DONE:
            layer = check_ip(data, at, end)
        if layer != layers.IP:
            break
        if depth > MAX_TUNNELS:
            problem = layers.TUNNEL_TOO_DEEP
            break
        _start_packet(frame, link, packet)
        decode_ip(data, at, end, wire_end, packet, datagram)
        depth += 1
        if datagram.fragment_offset:
            break
        layer, at = open_tunnel(data, datagram.payload_at, end, packet.protocol)
        if datagram.more_fragments:  # a feed of mirrored frames splits each one of full size
            digest = _datagram_hash(decoder.key, packet, datagram)
            first = decoder.first_fragments[digest & (FRAGMENT_SLOTS - 1)]
            first.hash, first.is_tunnel = digest, True
    if depth:
        problem = min(problem, _decode_payload(decoder, data, end, state, packet))
        is_fragment = datagram.fragment_offset or datagram.more_fragments
        if is_fragment and not _follow_fragments(decoder, packet, datagram):
            problem = layers.TUNNEL_FRAGMENT
        else:
            _count_ip_packet(state, packet, layer)
            count += 1
    else:
        problem = layers.NOT_IP if layer == layers.ARP else layer
    if problem != layers.DONE:
        decoder.problems[problem - layers.FIRST_CAUSE] += 1
    if layer == layers.ARP:
        _start_packet(frame, link, packets[count])
        count += decode_arp(data, at, end, packets[count])
    elif depth and packet.protocol == ICMPV6 and not datagram.fragment_offset:
        _start_packet(frame, link, packets[count])
        count += _neighbour_discovery(data, datagram.payload_at, end, packet, packets[count])
    return count


@kernel
def decode_frames(
    decoder: Decoder,
    data: Octets,
    frames: Annotated[Array, FRAME, 1, READ_ONLY],
    packets: Annotated[Array, PACKET],
    count: int,
) -> int:
    """Append to the first `count` packets, at most PACKETS_PER_FRAME each; return the new count."""
    state, first = decoder.state[0], count
    for number in range(len(frames)):
        state.frames += 1
        state.bytes += frames[number].length
        before, count = count, _decode_frame(decoder, data, frames[number], packets, count)
        for index in range(before, count):
            packets[index].frame = number
    for index in range(first, count):
        packets[index].flow_hash = flow_hash(decoder.index_key, packets[index])
    return count
