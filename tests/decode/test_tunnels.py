"""Feeds that arrive inside a tunnel or behind a vendor's tag."""

import struct
import subprocess

import pytest
from tiny_model import alerts, contexts
from traffic import CLIENT, SERVER, batch, ip, metered, port_scan, spaced, tcp, udp, write_pcap

ENDS = {"src": "192.168.88.1", "dst": "192.168.88.2"}
TZSP = b"\1\0\0\1" + b"\0" + b"\x29\x02\x05\xea" + b"\1"  # padding, a tag, the end


def tagged(ethertype, size):
    return lambda frame: frame[:12] + ethertype.to_bytes(2) + bytes(size) + frame[12:]


WRAPPERS = {
    "tzsp": lambda frame: udp(TZSP + frame, dport=37008, **ENDS),
    "geneve": lambda frame: udp(b"\0\0\x65\x58\0\0\1\0" + frame, dport=6081, **ENDS),
    "geneve with options and no Ethernet": lambda frame: udp(
        b"\2\0\x08\0\0\0\1\0" + b"\1\x08\1\1abcd" + frame[14:], dport=6081, **ENDS
    ),
    "time tag": tagged(0x8988, 6),
    "security group tag": tagged(0x8909, 6),
    "VN-Tag": tagged(0x8926, 4),
    "802.1BR": tagged(0x893F, 6),
    "802.1ah": lambda frame: frame[:12] + b"\x88\xe7\0\0\0\1" + frame,
}


@pytest.mark.parsing
@pytest.mark.parametrize("wrap", WRAPPERS.values(), ids=WRAPPERS)
def test_a_scan_is_found_within(wrap, need, tmp_path):
    capture = [(time, wrap(frame)) for time, frame in port_scan(50)]
    (closed,) = contexts(alerts(capture), "close")
    assert (closed["src_ip"], closed["dest_ip"], closed["ports"]) == (CLIENT, SERVER, 50)
    cut = [(0, capture[0][1][:size]) for size in range(len(capture[0][1]))]
    assert metered([batch(cut)])[1].frames == len(cut)
    need("tshark")
    command = ["tshark", "-r", write_pcap(tmp_path / "a.pcap", capture), "-Y", "tcp.flags == 2"]
    assert subprocess.run(command, capture_output=True).stdout.count(b"\n") == 50


def fragments(frame, identifier):
    payload = frame[34:]
    for offset, more in ((0, 0x2000), (1480, 0)):
        piece = ip(17, payload[offset : offset + 1480], **ENDS)
        yield piece[:18] + struct.pack(">HH", identifier, more | offset // 8) + piece[22:]


@pytest.mark.parsing
def test_full_frames_that_the_tunnel_had_to_split_count_once():
    mirrored = [WRAPPERS["tzsp"](tcp("A", bytes(1460), seq=1460 * n)) for n in range(30)]
    pieces = [piece for n, frame in enumerate(mirrored) for piece in fragments(frame, n)]
    (row,), counts = metered([batch(spaced(pieces))])
    assert (row["src_ip"], row["fwd_packets"], row["fwd_bytes"]) == (CLIENT, 30, 30 * 1460)
    assert counts.problems["tunnel_fragment"] == 30


@pytest.mark.parametrize(
    ("frame", "name"),
    [
        (udp(bytes(99), dport=6343), "sFlow"),
        (udp(bytes(99), dport=2055), "NetFlow or IPFIX"),
        (udp(bytes(99), sport=5247), "CAPWAP"),
        (ip(47, b"\0\0\x83\x00" + bytes(99)), "an unknown kind of GRE"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_input_that_cannot_be_seen_into_is_pointed_out(edgeids, tmp_path, frame, name):
    for count, is_said in ((60, True), (30, False)):
        path = write_pcap(tmp_path / "a.pcap", port_scan(20) + spaced([frame] * count, 1))
        assert (f"most packets are {name}," in edgeids("replay", path).stderr) == is_said
