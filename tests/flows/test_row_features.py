"""Every CICFlowMeter feature, against a plain calculation over the list of a flow's packets."""

import itertools
import statistics
from typing import NamedTuple

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from traffic import flows, tcp, udp

from edgeids.flows.catalogue import ROW_FEATURES

SECOND = 10**6
FLAG_NAMES = dict(
    zip("FSRPAUEC", ["fin", "syn", "rst", "psh", "ack", "urg", "ece", "cwr"], strict=True)
)


class Packet(NamedTuple):
    time: int
    forward: bool
    payload: int
    header: int
    flags: str
    window: int


def ratio(amount, per):
    return amount / per if per else 0


def spread(name, values):
    return {
        f"{name}_mean": ratio(sum(values), len(values)),
        f"{name}_std": statistics.stdev(values) if len(values) > 1 else 0,
        f"{name}_min": min(values, default=0),
        f"{name}_max": max(values, default=0),
    }


def gaps(packets):
    return [(b.time - a.time) / SECOND for a, b in itertools.pairwise(packets)]


def span(packets):
    return (packets[-1].time - packets[0].time) / SECOND if packets else 0


def split(packets, starts_anew):
    groups = []
    for packet in packets:
        if not groups or starts_anew(groups[-1], packet):
            groups.append([])
        groups[-1].append(packet)
    return groups


def split_at_gaps(packets, seconds):
    return split(packets, lambda group, packet: packet.time - group[-1].time > seconds * SECOND)


def side_features(everything, forward):
    packets = [packet for packet in everything if packet.forward == forward]
    sizes = [packet.payload for packet in packets]
    runs = [
        list(run)
        for burst in split_at_gaps([packet for packet in everything if packet.payload], 1)
        for way, run in itertools.groupby(burst, key=lambda packet: packet.forward)
        if way == forward
    ]
    bulks = [run for run in runs if len(run) >= 4]
    bulk_bytes = sum(packet.payload for run in bulks for packet in run)
    subflows = len(split_at_gaps(everything, 1))
    return {
        "packets": len(packets),
        "bytes": sum(sizes),
        **spread("length", sizes),
        "iat_total": span(packets),
        **spread("iat", gaps(packets)),
        "packets_per_s": ratio(len(packets), span(everything)),
        "data_packets": sum(size > 0 for size in sizes),
        "header_bytes": sum(packet.header for packet in packets),
        "header_min": min((packet.header for packet in packets), default=0),
        "initial_window": packets[0].window if packets else 0,
        **{f"{FLAG_NAMES[f]}_flags": sum(f in packet.flags for packet in packets) for f in "PUR"},
        "bulk_bytes": ratio(bulk_bytes, len(bulks)),
        "bulk_packets": ratio(sum(map(len, bulks)), len(bulks)),
        "bulk_rate": ratio(bulk_bytes, sum(map(span, bulks))),
        "subflow_packets": len(packets) / subflows,
        "subflow_bytes": sum(sizes) / subflows,
    }


def row_features(packets):
    sizes, forward = [packet.payload for packet in packets], sum(p.forward for p in packets)
    return {
        **{f"fwd_{name}": value for name, value in side_features(packets, True).items()},
        **{f"bwd_{name}": value for name, value in side_features(packets, False).items()},
        "duration": span(packets),
        "packets_per_s": ratio(len(packets), span(packets)),
        "bytes_per_s": ratio(sum(sizes), span(packets)),
        "down_up_ratio": ratio(len(packets) - forward, forward),
        **spread("length", sizes),
        "length_variance": statistics.variance(sizes) if len(sizes) > 1 else 0,
        **spread("iat", gaps(packets)),
        **spread("active", [span(group) for group in split_at_gaps(packets, 5) if span(group)]),
        **spread("idle", [gap for gap in gaps(packets) if gap > 5]),
        **{f"{name}_flags": sum(f in p.flags for p in packets) for f, name in FLAG_NAMES.items()},
    }


def frame_of(packet):
    payload, back = bytes(packet.payload), not packet.forward
    if packet.header == 8:
        return udp(payload, back=back)
    options = b"\1" * (packet.header - 20)
    return tcp(packet.flags, payload, back=back, window=packet.window, options=options)


@st.composite
def conversations(draw):
    """Bursts of packets one way, with gaps on both sides of each threshold."""
    is_tcp, closes = draw(st.booleans()), draw(st.booleans())
    short = st.sampled_from([0, 1, 300, SECOND, SECOND + 1]) | st.integers(0, SECOND)
    # A closed connection ends after 5 s of silence, so only the others pause for longer.
    long = st.sampled_from([5 * SECOND, 5 * SECOND + 1]) | st.integers(0, 50 * SECOND)
    flags = st.sets(st.sampled_from("FRPAUEC" if closes else "PAUEC")).map("".join)
    packets, time = [], 0
    for _ in range(draw(st.integers(1, 14))):
        forward = not packets or draw(st.booleans())
        time += draw(short if closes or not packets else long)
        for at in range(draw(st.integers(1, 7))):
            time += draw(short) if at else 0
            fields = (8, "", 0)
            if is_tcp:
                header, window = draw(st.sampled_from([20, 32, 60])), draw(st.integers(0, 65535))
                fields = (header, draw(flags) if packets else "S", window)
            packets.append(
                Packet(time, forward, draw(st.sampled_from([0, 1, 700, 65000])), *fields)
            )
    return packets


@settings(max_examples=200)
@given(conversations())
def test_rows_equal_a_plain_calculation(packets):
    rows = flows([(packet.time / SECOND, frame_of(packet)) for packet in packets])
    parts = split(packets, lambda row, packet: packet.time - row[0].time > 120 * SECOND)
    for row, part in zip(rows, parts, strict=True):
        # A deviation comes from sums of squares, whose rounding can cost it a microsecond or two.
        assert {feature.name: row[feature.name] for feature in ROW_FEATURES} == {
            name: pytest.approx(value, rel=1e-5, abs=2e-6 if name.endswith("_std") else 1e-9)
            for name, value in row_features(part).items()
        }
