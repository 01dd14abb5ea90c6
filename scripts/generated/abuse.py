"""Traffic meant to exhaust a detector: millions of packets, so made as arrays. IPv4 only."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from edgeids.capture.link_types import ETHERNET
from edgeids.decode.packet import SYN, TCP, UDP
from edgeids.kernels import Array
from edgeids.scenarios.packets import BROADCAST_MAC, Host, dns_name, ip_headers, pcap, udp_header
from edgeids.scenarios.traffic import EPOCH

RATE = 100_000
VICTIM = bytes([192, 0, 2, 1])
INSIDER = Host(bytes([10, 9, 0, 2]), bytes.fromhex("02aa00000002"))
RESOLVER = Host(bytes([10, 9, 0, 1]), bytes.fromhex("02aa00000001"))
SOURCE_MAC, SOURCE_ADDRESS, BODY = 6, 26, 42  # places in a frame
LABEL = b"xxxxxxxx"
RAW_IP = 101
RECORD = np.dtype(
    [
        *((name, "<u4") for name in ("seconds", "microseconds", "captured", "length")),
        *((name, ">u2") for name in ("version", "ip_length", "identifier", "fragment")),
        *(("hop_limit", "u1"), ("protocol", "u1"), ("checksum", "u2")),
        *(("src", ">u4"), ("dst", ">u4"), ("src_port", ">u2"), ("dst_port", ">u2")),
        *(("sequence", ">u4"), ("acknowledged", ">u4"), ("flags", ">u2"), ("rest", "V6")),
    ]
)


def _stamp(packets: Array, size: int) -> None:
    seconds, packets["microseconds"] = np.divmod(np.arange(len(packets)) * 10**6 // RATE, 10**6)
    packets["seconds"] = EPOCH + seconds
    packets["captured"] = packets["length"] = size


def _syns(count: int, victim: bytes = VICTIM) -> Array:
    packets = np.zeros(count, RECORD)
    _stamp(packets, 40)
    packets["ip_length"] = 40
    packets["version"], packets["hop_limit"], packets["protocol"] = 0x4500, 52, TCP
    packets["dst"], packets["dst_port"] = int.from_bytes(victim), 443
    packets["flags"] = 0x5000 | SYN
    packets["src_port"] = np.random.default_rng(0).integers(1024, 65536, count)
    return packets


def _strangers(count: int, seed: int = 1) -> Array:
    """Distinct public addresses."""
    return (11 << 24) + np.random.default_rng(seed).choice(89 << 24, count, replace=False)


def forged_sources(count: int, victim: bytes = VICTIM) -> Array:
    packets = _syns(count, victim)
    packets["src"] = _strangers(count)
    return packets


def forged_both_ends(count: int) -> Array:
    packets = forged_sources(count)
    packets["dst"] = _strangers(count, seed=2)
    return packets


def colliding_keys(count: int) -> Array:
    """Flows that an unkeyed hash of sums or of XORs would put in one bucket."""
    packets, number = _syns(count), np.arange(count)
    packets["src"] = (11 << 24) + number
    packets["dst"] = np.where(number % 2, packets["src"] ^ 1 << 24, (99 << 24) - number)
    packets["src_port"] = packets["dst_port"]
    return packets


def would_be_incidents(count: int) -> Array:
    """Every sixteen packets are a port scan by another host."""
    packets, number = _syns(count), np.arange(count)
    packets["src"] = _strangers(count // 16 + 1)[number // 16]
    packets["dst"] += (number // 16 % 250).astype(np.uint32)
    packets["dst_port"] = 1 + number % 16
    return packets


def endless_fragments(count: int) -> Array:
    """Half begin a datagram that never ends, and half continue one that never began."""
    packets, number = forged_sources(count), np.arange(count)
    packets["protocol"], packets["identifier"] = UDP, number & 0xFFFF
    packets["fragment"] = 0x2000 | np.where(number % 2, 1 + number % 8000, 0)
    return packets


def _frames(count: int, *datagrams: tuple[Host, Host, tuple[int, int], bytes]) -> Array:
    """Ethernet frames of these UDP datagrams in turn, padded to one size."""
    frames = [
        ip_headers(src, dst, UDP, 8 + len(body)) + udp_header(ports, len(body)) + body
        for src, dst, ports, body in datagrams
    ]
    size = max(map(len, frames))
    packets = np.zeros(count, [*RECORD.descr[:4], ("frame", "u1", (size,))])
    _stamp(packets, size)
    for turn, frame in enumerate(frames):
        packets["frame"][turn :: len(frames), : len(frame)] = [*frame]
    return packets


def _forge(frames: Array, places: list[int], size: int, seed: int, *, text: bool = False) -> None:
    """Write random bytes, or letters, at each place: the same ones within a frame."""
    low, high = (ord("a"), ord("z")) if text else (0, 255)
    forged = np.random.default_rng(seed).integers(low, high, (len(frames), size), np.uint8, True)
    for place in places:
        frames[:, place : place + size] = forged


def forged_macs(count: int) -> Array:
    """As macof sends them, but each from an address of the site, so that it may be a device."""
    packets = _frames(count, (INSIDER, RESOLVER, (40000, 9), b""))
    _forge(packets["frame"], [SOURCE_MAC + 1], 5, seed=3)
    _forge(packets["frame"], [SOURCE_ADDRESS + 2], 2, seed=4)
    return packets


def forged_dhcp_requests(count: int) -> Array:
    """Each from a new MAC address, with a new host name."""
    request = b"\1\1\6" + bytes(25) + INSIDER.mac + bytes(202) + b"\x63\x82\x53\x63"
    request += b"\x35\1\3\x0c\x08" + LABEL + b"\xff"
    ends = Host(bytes(4), INSIDER.mac), Host(b"\xff" * 4, BROADCAST_MAC)
    packets = _frames(count, (*ends, (68, 67), request))
    _forge(packets["frame"], [SOURCE_MAC + 1, BODY + request.index(INSIDER.mac) + 1], 5, seed=5)
    _forge(packets["frame"], [BODY + request.index(LABEL)], len(LABEL), seed=6, text=True)
    return packets


def forged_names(count: int) -> Array:
    """A look-up of a new domain, its answer, and an mDNS claim to a new name, over and over."""
    domain, local = (dns_name(f"{LABEL.decode()}.{top}") for top in ("com", "local"))
    kind, address = b"\0\1\0\1", b"\0\0\0\x3c\0\4"
    question = bytes.fromhex("0001 0100 0001 0000 0000 0000") + domain + kind
    answer = bytes.fromhex("0001 8180 0001 0001 0000 0000") + domain + kind
    answer += b"\xc0\x0c" + kind + address + VICTIM
    claim = bytes.fromhex("0000 8400 0000 0001 0000 0000") + local + kind + address
    group = Host(bytes([224, 0, 0, 251]), bytes.fromhex("01005e0000fb"))
    packets = _frames(
        count,
        (INSIDER, RESOLVER, (40000, 53), question),
        (RESOLVER, INSIDER, (53, 40000), answer),
        (INSIDER, group, (5353, 5353), claim + INSIDER.address),
    )
    for turn in range(3):
        _forge(packets["frame"][turn::3], [BODY + 13], len(LABEL), seed=7, text=True)
    _forge(packets["frame"][1::3], [BODY + len(answer) - 3], 3, seed=8)
    return packets


ABUSES: tuple[Callable[[int], Array], ...] = (
    *(forged_sources, forged_both_ends, colliding_keys, would_be_incidents, endless_fragments),
    *(forged_macs, forged_names, forged_dhcp_requests),
)


def write(path: Path, packets: Array) -> None:
    with path.open("wb") as file:
        file.writelines(pcap((), 1024, RAW_IP if packets.dtype == RECORD else ETHERNET))
        file.write(packets.data)
