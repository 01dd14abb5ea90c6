"""Packets being put together into a capture file."""

import ipaddress
import struct
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from edgeids.flows.packet import ICMP, ICMPV6, TCP, UDP

SNAP_LENGTH = 128
EPOCH = 1_767_225_600  # 2026-01-01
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


class Frame(NamedTuple):
    time: float
    sender: bytes
    content: bytes  # the headers and the start of the payload; the rest is zeros
    length: int


class Traffic:
    """Times are seconds from the start of the capture. Frames may be added in any order."""

    def __init__(self) -> None:
        self.frames: list[Frame] = []

    def ip(self, time: float, src: Host, dst: Host, protocol: int, head: bytes, size: int) -> bytes:
        """Add a packet with `size` bytes of payload that start with `head`; return its start."""
        if len(src.address) == 16:
            header = _IPV6.pack(0x86DD, 6 << 28, size, protocol, src.hop_limit)
        else:
            number = len(self.frames) & 0xFFFF
            header = _IPV4.pack(0x0800, 0x45, 0, 20 + size, number, 0, src.hop_limit, protocol, 0)
        content = b"".join((dst.mac, src.mac, header, src.address, dst.address, head))
        self.frames.append(Frame(time, src.address, content, len(content) - len(head) + size))
        return content[14:]

    def tcp(
        self,
        time: float,
        ends: tuple[Host, int, Host, int],
        flags: int,
        numbers: tuple[int, int],
        size: int = 0,
        head: bytes = b"",
        window: int = 64240,
    ) -> bytes:
        sequence, acknowledged = numbers[0] & 0xFFFFFFFF, numbers[1] & 0xFFFFFFFF
        filler = len(self.frames) & 0xFFFF  # stands in for the checksum, which tells packets apart
        header = _TCP.pack(ends[1], ends[3], sequence, acknowledged, 0x50, flags, window, filler, 0)
        return self.ip(time, ends[0], ends[2], TCP, header + head[:size], 20 + size)

    def udp(
        self, time: float, ends: tuple[Host, int, Host, int], size: int, head: bytes = b""
    ) -> bytes:
        header = _FOUR_SHORTS.pack(ends[1], ends[3], 8 + size, len(self.frames) & 0xFFFF)
        return self.ip(time, ends[0], ends[2], UDP, header + head[:size], 8 + size)

    def ping(self, time: float, src: Host, dst: Host, size: int = 56, reply: bool = False) -> None:
        kind = (128 + reply) if src.is_ipv6 else (0 if reply else 8)
        self._icmp(time, src, dst, kind, 0, b"", size)

    def unreachable(self, time: float, src: Host, dst: Host, quoted: bytes) -> None:
        kind, code = (1, 4) if src.is_ipv6 else (3, 3)
        self._icmp(time, src, dst, kind, code, quoted[:48], len(quoted[:48]))

    def time_exceeded(self, time: float, src: Host, dst: Host, quoted: bytes) -> None:
        self._icmp(time, src, dst, 3 if src.is_ipv6 else 11, 0, quoted[:48], len(quoted[:48]))

    def look_up(self, time: float, asker: Host, target: Host, answered: bool) -> None:
        """ARP, or neighbour discovery."""
        if asker.is_ipv6:
            group = b"\xff\x02" + bytes(9) + b"\x01\xff" + target.address[13:]
            solicited = Host(group, b"\x33\x33" + group[12:])
            self._icmp(time, asker, solicited, 135, 0, target.address, 16)
            if answered:
                self._icmp(time + 0.0005, target, asker, 136, 0, target.address, 16)
            return
        self._arp(time, asker, target._replace(mac=BROADCAST_MAC), 1)
        if answered:
            self._arp(time + 0.0005, target, asker, 2)

    def keep(self, wanted: Callable[[Frame], bool]) -> None:
        self.frames = [*filter(wanted, self.frames)]

    def duplicate(self) -> None:
        """As a mirror port does that copies packets both on their way in and out."""
        self.frames += [frame._replace(time=frame.time + 0.00002) for frame in self.frames]

    def write(self, path: str | Path, snap_length: int = SNAP_LENGTH) -> None:
        self.frames.sort(key=lambda frame: frame.time)
        with Path(path).open("wb") as file:
            file.write(struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, snap_length, 1))
            for time, _, content, length in self.frames:
                kept = min(length, snap_length)
                seconds, microseconds = divmod(int(time * 1e6), 1_000_000)
                header = _RECORD.pack(EPOCH + seconds, microseconds, kept, length)
                file.write(header + content[:kept].ljust(kept, b"\0"))

    def _icmp(
        self, time: float, src: Host, dst: Host, kind: int, code: int, body: bytes, size: int
    ) -> None:
        header = _FOUR_SHORTS.pack(kind << 8 | code, len(self.frames) & 0xFFFF, 0, 0)
        self.ip(time, src, dst, ICMPV6 if src.is_ipv6 else ICMP, header + body, 8 + size)

    def _arp(self, time: float, src: Host, dst: Host, operation: int) -> None:
        header = bytes.fromhex("0806 0001 0800 06 04 00") + bytes([operation])
        content = dst.mac + src.mac + header + src.mac + src.address + dst.mac + dst.address
        self.frames.append(Frame(time, src.address, content, len(content)))
