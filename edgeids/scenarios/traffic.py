"""Packets being put together into a capture file."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from edgeids.decode.packet import ICMP, ICMPV6, TCP, UDP
from edgeids.scenarios import packets
from edgeids.scenarios.packets import BROADCAST_MAC, Host

SNAP_LENGTH = 128
EPOCH = 1_767_225_600  # 2026-01-01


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
        content = packets.ip_headers(src, dst, protocol, size, self._mark) + head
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
        header = packets.tcp_header((ends[1], ends[3]), flags, numbers, window, self._mark)
        return self.ip(time, ends[0], ends[2], TCP, header + head[:size], 20 + size)

    def udp(
        self, time: float, ends: tuple[Host, int, Host, int], size: int, head: bytes = b""
    ) -> bytes:
        header = packets.udp_header((ends[1], ends[3]), size, self._mark)
        return self.ip(time, ends[0], ends[2], UDP, header + head[:size], 8 + size)

    def ping(self, time: float, src: Host, dst: Host, size: int = 56, reply: bool = False) -> None:
        kind = (128 + reply) if src.is_ipv6 else (0 if reply else 8)
        self._icmp(time, src, dst, kind, 0, b"", size)

    def echo(
        self, time: float, src: Host, dst: Host, number: int, data: bytes, *, is_reply: bool = False
    ) -> None:
        """A ping or its reply, with a sequence number and a payload of its own."""
        kind = (128 + is_reply) if src.is_ipv6 else (0 if is_reply else 8)
        header = packets.icmp_header(kind, 0, self._mark)[:4] + number.to_bytes(4)
        self.ip(time, src, dst, ICMPV6 if src.is_ipv6 else ICMP, header + data, 8 + len(data))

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
        self._arp(time, asker, target._replace(mac=BROADCAST_MAC), is_reply=False)
        if answered:
            self._arp(time + 0.0005, target, asker, is_reply=True)

    def keep(self, wanted: Callable[[Frame], bool]) -> None:
        self.frames = [*filter(wanted, self.frames)]

    def duplicate(self) -> None:
        """As a mirror port does that copies packets both on their way in and out."""
        self.frames += [frame._replace(time=frame.time + 0.00002) for frame in self.frames]

    def write(self, path: str | Path, snap_length: int = SNAP_LENGTH) -> None:
        self.frames.sort(key=lambda frame: frame.time)
        stamped = ((EPOCH * 10**6 + int(f.time * 1e6), f.content, f.length) for f in self.frames)
        with Path(path).open("wb") as file:
            file.writelines(packets.pcap(stamped, snap_length))

    @property
    def _mark(self) -> int:
        return len(self.frames) & 0xFFFF

    def _icmp(
        self, time: float, src: Host, dst: Host, kind: int, code: int, body: bytes, size: int
    ) -> None:
        header = packets.icmp_header(kind, code, self._mark)
        self.ip(time, src, dst, ICMPV6 if src.is_ipv6 else ICMP, header + body, 8 + size)

    def _arp(self, time: float, src: Host, dst: Host, *, is_reply: bool) -> None:
        content = packets.arp_frame(src, dst, is_reply=is_reply)
        self.frames.append(Frame(time, src.address, content, len(content)))
