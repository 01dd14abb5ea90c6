"""Building frames and capture files, for training and tests alike.

No checksum is worked out. `mark` goes in its place, so that two packets are not taken for copies.
"""

import ipaddress
import struct
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from edgeids.capture import link_types

BROADCAST_MAC = b"\xff" * 6
_IPV4 = struct.Struct(">HBBHHHBBH")
_IPV6 = struct.Struct(">HIHBB")
_TCP = struct.Struct(">HHIIBBHHH")
_FOUR_SHORTS = struct.Struct(">HHHH")
_RECORD = struct.Struct("<IIII")


class Host(NamedTuple):
    address: bytes
    mac: bytes
    hop_limit: int = 64

    def __str__(self) -> str:
        return str(ipaddress.ip_address(self.address))

    @property
    def is_ipv6(self) -> bool:
        return len(self.address) == 16


def ip_headers(src: Host, dst: Host, protocol: int, size: int, mark: int = 0) -> bytes:
    """Ethernet, and IPv4 or IPv6 for a payload of `size` bytes."""
    if len(src.address) == 16:
        header = _IPV6.pack(0x86DD, 6 << 28, size, protocol, src.hop_limit)
    else:
        header = _IPV4.pack(0x0800, 0x45, 0, 20 + size, mark, 0, src.hop_limit, protocol, 0)
    return b"".join((dst.mac, src.mac, header, src.address, dst.address))


def tcp_header(
    ports: tuple[int, int],
    flags: int,
    numbers: tuple[int, int],
    window: int,
    mark: int = 0,
    options: bytes = b"",
) -> bytes:
    numbers, words = (numbers[0] & 0xFFFFFFFF, numbers[1] & 0xFFFFFFFF), 5 + len(options) // 4
    return _TCP.pack(*ports, *numbers, words << 4, flags, window, mark, 0) + options


def udp_header(ports: tuple[int, int], size: int, mark: int = 0) -> bytes:
    return _FOUR_SHORTS.pack(*ports, 8 + size, mark)


def icmp_header(kind: int, code: int, mark: int = 0) -> bytes:
    return _FOUR_SHORTS.pack(kind << 8 | code, mark, 0, 0)


def arp_frame(src: Host, dst: Host, *, is_reply: bool = False) -> bytes:
    header = bytes.fromhex("0806 0001 0800 06 04 00") + bytes([1 + is_reply])
    return dst.mac + src.mac + header + src.mac + src.address + dst.mac + dst.address


def dns_name(name: str) -> bytes:
    labels = name.encode("latin-1").split(b".")
    return b"".join(bytes([len(label)]) + label for label in labels) + b"\0"


def pcap(
    frames: Iterable[tuple[int, bytes, int]], snap_length: int, link_type: int = link_types.ETHERNET
) -> Iterator[bytes]:
    """Each frame is its time, its first bytes and its length; the rest of it is zeros."""
    yield struct.pack("<IHH4I", 0xA1B2C3D4, 2, 4, 0, 0, snap_length, link_type)
    for time, content, length in frames:
        kept = min(length, snap_length)
        yield _RECORD.pack(*divmod(time, 10**6), kept, length) + content[:kept].ljust(kept, b"\0")
