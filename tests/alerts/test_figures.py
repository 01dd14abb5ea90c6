"""The figures in closing alerts, against what tshark finds under each alert's own filter."""

import functools
import ipaddress
import re
import subprocess
from collections import defaultdict

import msgspec
from tiny_model import alerts, contexts, model_of
from traffic import connection, merged, spaced, tcp, udp

from edgeids.alerts.reading.records import Alert
from edgeids.pipeline import replay
from edgeids.report.wireshark import display_filter
from edgeids.structures.distinct import LIMIT

FIELDS = (
    *("frame.time_epoch", "frame.protocols", "ip.src", "ip.dst", "ipv6.src", "ipv6.dst"),
    *("ip.proto", "ip.len", "ip.hdr_len", "ip.frag_offset", "icmp.type"),
    *("arp.opcode", "arp.src.proto_ipv4", "arp.dst.proto_ipv4"),
    *("tcp.srcport", "tcp.dstport", "tcp.len", "tcp.flags.syn", "tcp.seq_raw"),
    *("udp.srcport", "udp.dstport", "http.request.method", "ftp.response.code"),
)
NAMES = {"1": "icmp", "6": "tcp", "17": "udp", "": "arp"}
IN_REASONS = {
    "flows": r"([\d,]+) connections to",
    "packets": r"sent ([\d,]+) (?:\w+ )?packets (?!back)",
    "replies": r"([\d,]+) packets back",
    "requests": r"([\d,]+) requests over",
    "rejections": r"rejected ([\d,]+) logins",
    "real_ports": r"tried ([\d,]+) ports",
    "targets": r"tried (?:about )?([\d,]+) addresses",
    "sources": r"^(?:about )?([\d,]+) addresses",
}


def packets_under(path, alert):
    command = ["tshark", "-n", "-r", path, "-Y", display_filter(alert), "-T", "fields"]
    command += ["-E", "occurrence=f", "-o", "ip.defragment:FALSE"]
    command += ["-o", "tcp.desegment_tcp_streams:FALSE", "-o", "tcp.analyze_sequence_numbers:FALSE"]
    command += [word for field in FIELDS for word in ("-e", field)]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    return [dict(zip(FIELDS, line.split("\t"), strict=True)) for line in lines]


@functools.cache
def within(address, networks):
    address = ipaddress.ip_address(address)
    return not networks or any(address in ipaddress.ip_network(each) for each in networks)


def payload_size(packet, protocol):
    if protocol in ("tcp", "arp"):
        return int(packet["tcp.len"] or 0)
    header = 8 if protocol in ("udp", "icmp") and packet["ip.frag_offset"] == "0" else 0
    return max(0, int(packet["ip.len"]) - int(packet["ip.hdr_len"]) - header)


def tshark_figures(path, alert):
    """A connection is a SYN that is no retry, or else the first packet seen between two ports."""
    scope, figures, latest_syn = alert.context.scope, defaultdict(int), {}
    distinct = defaultdict(set)
    for packet in packets_under(path, alert):
        is_ipv6 = "ipv6" in packet["frame.protocols"]
        protocol = "tcp" if is_ipv6 else NAMES.get(packet["ip.proto"], packet["ip.proto"])
        src, dst = (
            packet[f"ip.{end}"] or packet[f"ipv6.{end}"] or packet[f"arp.{end}.proto_ipv4"]
            for end in ("src", "dst")
        )
        if scope.protocol and protocol not in scope.protocol:
            continue  # an ICMP error, matched by what it quotes
        if packet["arp.opcode"] == "2" or not (
            within(src, scope.source) and within(dst, scope.destination)
        ):
            figures["replies"] += 1
            figures["rejections"] += packet["ftp.response.code"] == "530"
            continue
        figures["packets"] += 1
        figures["bytes"] += payload_size(packet, protocol)
        figures["requests"] += bool(packet["http.request.method"])
        port = packet.get(f"{protocol}.dstport")
        for name, value in (("sources", src), ("targets", dst), ("real_ports", port)):
            distinct[name] |= {value} - {None, ""}
        ends, time = (src, dst, packet["tcp.srcport"], port), float(packet["frame.time_epoch"])
        sequence, then = latest_syn.get(ends, (None, 0))
        is_syn = packet["tcp.flags.syn"] in ("1", "True")
        is_retry = sequence == packet["tcp.seq_raw"] and 0 < time - then < 60
        if protocol == "tcp" and (is_syn or sequence is None):
            figures["flows"] += not is_retry
            latest_syn[ends] = packet["tcp.seq_raw"], time
    return figures | {name: len(values) for name, values in distinct.items()}


def claims(alert):
    """The counts in the context, and every figure in the reason."""
    context = alert.context
    yield from ((name, getattr(context, name)) for name in ("sources", "targets"))
    # A scanner may have other business with its targets, in the hours that its filter spans.
    if alert.kind != "port_scan" or context.targets == 1:
        yield from ((name, getattr(context, name)) for name in ("packets", "bytes"))
    for name, pattern in IN_REASONS.items():
        if said := re.search(pattern, context.reason):
            yield name, int(said[1].replace(",", ""))


def differences(path, alert):
    theirs = tshark_figures(path, alert)
    # A flood's filter also finds its victim's customers. One capture's clock runs twice over.
    is_blurred = alert.kind == "flood" or "ftp-crack" in path.name
    for name, ours in claims(alert):
        is_estimate = name in ("sources", "targets") and ours > LIMIT
        share = 0.07 if is_estimate else 0.01 * is_blurred
        if abs(ours - theirs[name]) > max(
            share * theirs[name], 500 * is_blurred * (name == "bytes")
        ):
            yield path.name, alert.kind, name, ours, theirs[name]


def closing_alerts(path):
    found = (msgspec.convert(event, Alert) for event in replay(path))
    return [alert for alert in found if alert.context.phase == "close"]


def test_closing_alerts_of_real_attacks_agree_with_tshark(need, corpus, manifest):
    need("tshark")
    paths = [row["path"] for row in manifest if row["set"] == "attack"]
    paths += [corpus / "cases" / f"{name}.pcap.gz" for name in ("https_api", "file_sync")]
    closed = [(path, alert) for path in paths for alert in closing_alerts(path)]
    assert len(closed) > 50
    assert [each for path, alert in closed for each in differences(path, alert)] == []


def closed(capture, **trees):
    (only,) = contexts(alerts(capture, model_of(**trees)), "close")
    return only


def test_connections_older_than_their_incident_count_once_and_whole():
    talks = [
        spaced(
            connection(sport=port)[:3] + [tcp("PA", b"x", sport=port, seq=n) for n in range(60)],
            gap=1,
        )
        for port in range(5000, 5006)
    ]
    found = closed(merged(*talks), http_flood=("client_packets", 40))
    assert (found["flows"], found["packets"], found["bytes"]) == (6, 6 * 62, 6 * 60)
    assert found["reason"].startswith("sent 372 packets over 6 connections")


def test_a_flood_of_one_packet_over_and_over_counts_each():
    found = closed(spaced([udp(b"same")] * 5000, gap=0.001), flood=("client_packets", 100))
    assert (found["packets"], found["bytes"]) == (5000, 20_000)


def test_replies_that_begin_late_are_counted():
    sent = spaced([udp(n.to_bytes(2)) for n in range(5000)], gap=0.002)
    replies = spaced([udp(n.to_bytes(2), back=True) for n in range(1113)], start=5, gap=0.002)
    found = closed(merged(sent, replies), flood=("client_packets", 100))
    assert found["reason"].endswith("it sent 1,113 packets back")
    assert (found["flows"], found["answered"]) == (1, 1)
