"""Traffic meant to exhaust a detector: millions of packets, so made as arrays. IPv4 only."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from edgeids.decode.packet import SYN, TCP, UDP
from edgeids.kernels import Array
from edgeids.scenarios.packets import pcap
from edgeids.scenarios.traffic import EPOCH

RATE = 100_000
VICTIM = bytes([192, 0, 2, 1])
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


def _syns(count: int, victim: bytes = VICTIM) -> Array:
    packets = np.zeros(count, RECORD)
    seconds, packets["microseconds"] = np.divmod(np.arange(count) * 10**6 // RATE, 10**6)
    packets["seconds"] = EPOCH + seconds
    packets["captured"] = packets["length"] = packets["ip_length"] = 40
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


ABUSES: tuple[Callable[[int], Array], ...] = (
    *(forged_sources, forged_both_ends, colliding_keys, would_be_incidents, endless_fragments),
)


def write(path: Path, packets: Array) -> None:
    with path.open("wb") as file:
        file.writelines(pcap((), 128, RAW_IP))
        file.write(packets.data)
