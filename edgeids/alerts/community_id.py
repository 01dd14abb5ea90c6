"""Community ID version 1: a flow hash that Zeek, Suricata and Wireshark compute alike."""

import base64
import hashlib
import struct

from edgeids.decode.packet import ICMP, ICMPV6, SCTP, TCP, UDP
from edgeids.decode.transport import ICMP_PAIRS

SEED = 0


def community_id(protocol: int, src: bytes, dst: bytes, src_port: int, dst_port: int) -> str:
    """Addresses are as on the wire. For ICMP the ports are the type and the code."""
    two_way = True
    if pairs := ICMP_PAIRS.get(protocol):
        counterparts = pairs | {reply: request for request, reply in pairs.items()}
        two_way = src_port in counterparts
        dst_port = counterparts.get(src_port, dst_port)
    if two_way and (src, src_port) > (dst, dst_port):
        src, dst, src_port, dst_port = dst, src, dst_port, src_port
    message = struct.pack(">H", SEED) + src + dst + bytes([protocol, 0])
    if protocol in (TCP, UDP, SCTP, ICMP, ICMPV6):
        message += struct.pack(">HH", src_port, dst_port)
    return "1:" + base64.b64encode(hashlib.sha1(message, usedforsecurity=False).digest()).decode()
