"""Real captures, against their manifest and against tshark."""

import ipaddress
import os
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
from traffic import metered, packets_in

from edgeids.capture.stream import CaptureStream
from edgeids.config import Config

# Set EDGEIDS_ALL_CAPTURES to compare every benign capture, which takes some minutes.
EVERY_NTH = 1 if os.environ.get("EDGEIDS_ALL_CAPTURES") else 8
FIELDS = (
    *("frame.protocols", "ip.src", "ip.dst", "ipv6.src", "ipv6.dst", "ip.flags.mf"),
    *("ipv6.fraghdr.more", "ip.frag_offset", "ipv6.fraghdr.offset"),
    *("tcp.srcport", "tcp.dstport", "tcp.len", "udp.srcport", "udp.dstport", "udp.length"),
)
PROTOCOLS = {"tcp": 6, "udp": 17}


@pytest.mark.parsing
def test_flows_of_every_format_add_up_to_its_ip_packets(manifest):
    expected = {row["path"]: int(row["ip_packets"]) for row in manifest if row["set"] == "formats"}
    assert expected
    errors = []
    streams = {path: CaptureStream([path], on_error=errors.append) for path in expected}
    assert {path: packets_in(metered(stream)[0]) for path, stream in streams.items()} == expected
    assert all("link type" in str(error) for error in errors)


def tshark_packets(path):
    command = ["tshark", "-n", "-r", path, "-T", "fields", "-E", "occurrence=l"]
    for option in ("ip.defragment", "ipv6.defragment", "tcp.desegment_tcp_streams"):
        command += ["-o", f"{option}:FALSE"]
    for unopened_tunnel in ("capwap.data", "gtp", "teredo"):
        command += ["--disable-protocol", unopened_tunnel]
    command += [word for field in FIELDS for word in ("-e", field)]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    return [dict(zip(FIELDS, line.split("\t"), strict=True)) for line in lines]


def tshark_totals(path):
    """Packets and payload bytes for each direction of each TCP and UDP conversation."""
    totals, fragmented = Counter(), set()
    for packet in tshark_packets(path):
        layers = packet["frame.protocols"].split(":")
        networks = [layer for layer in layers if layer in ("ip", "ipv6")]
        if not networks or {"icmp", "icmpv6"} & set(layers):
            continue
        hosts = [ipaddress.ip_address(packet[f"{networks[-1]}.{end}"]) for end in ("src", "dst")]
        if {packet[field] for field in FIELDS[5:9]} - {"", "0", "False"}:
            fragmented.add(frozenset(hosts))
        elif carried := [layer for layer in layers if layer in PROTOCOLS]:
            name = carried[-1]
            ports = [int(packet[f"{name}.{end}port"]) for end in ("src", "dst")]
            key = (PROTOCOLS[name], *hosts, *ports)
            totals[*key, "packets"] += 1
            size = packet["tcp.len"] or 0 if name == "tcp" else int(packet["udp.length"]) - 8
            totals[*key, "bytes"] += int(size)
    return totals, fragmented


def our_totals(path):
    totals = Counter()
    for row in metered(CaptureStream([path]), Config())[0]:
        hosts = [ipaddress.ip_address(row[f"{end}_ip"]) for end in ("src", "dst")]
        ports = [int(row[f"{end}_port"]) for end in ("src", "dst")]
        for side, step in (("fwd", 1), ("bwd", -1)):
            for unit in ("packets", "bytes") if row["protocol"] in PROTOCOLS.values() else ():
                key = (int(row["protocol"]), *hosts[::step], *ports[::step], unit)
                totals[key] += int(row[f"{side}_{unit}"])
    return totals


@pytest.mark.skipif(not shutil.which("tshark"), reason="tshark is not installed")
def test_conversations_agree_with_tshark(manifest):
    compared, differences = 0, {}
    for path in [row["path"] for row in manifest if row["set"] == "benign"][::EVERY_NTH]:
        ours, (theirs, fragmented) = our_totals(path), tshark_totals(path)
        # tshark gives later fragments no ports, so hosts that exchange any cannot be compared.
        keys = [key for key in ours | theirs if frozenset(key[1:3]) not in fragmented]
        compared += len(keys)
        differences |= {
            (path.name, *map(str, key)): (ours[key], theirs[key])
            for key in keys
            if ours[key] != theirs[key]
        }
    assert differences == {}
    assert compared > 1000


def test_scorecard_runs_to_its_end(compiled, corpus):
    scorecard = corpus / "tools" / "scorecard.py"
    command = [sys.executable, scorecard, "--edgeids", Path(sys.executable).with_name("edgeids")]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "caught" in done.stdout.splitlines()[-1]
