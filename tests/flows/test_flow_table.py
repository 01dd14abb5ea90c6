"""The fixed-size flow table: its index, and what happens when it is full."""

import random
from collections import Counter

import pytest
from traffic import batch, connection, merged, metered, packets_in, spaced, syn_flood, udp

from edgeids.config import Config
from edgeids.flows.meter import FlowMeter

CRAMPED = Config(memory_mb=1)


def test_unanswered_flows_are_evicted_first():
    kept = [spaced(connection(sport=port)[:5], gap=1.5) for port in range(2000, 2050)]
    rows, counts = metered([batch(merged(syn_flood(10_000, 3.1, gap=0.0005), *kept))], CRAMPED)
    assert [packets_in([row]) for row in rows if row["bwd_packets"]] == [5] * 50
    assert packets_in(rows) == 10_250
    assert counts.flows_evicted == sum(row["end_reason"] == "evicted" for row in rows) > 8000


def test_evicted_flows_are_scored():
    meter, scored = FlowMeter(CRAMPED), set()
    for flows, _ in meter.run([batch(syn_flood(5000))]):
        scored.update(flows["serial"][flows["scored"]].tolist())
    assert len(scored) == 5000 > 2 * meter.capacity


def test_table_full_of_answered_flows_still_makes_room():
    frames = [udp(b"x", sport=port, back=back) for port in range(2000, 7000) for back in (0, 1)]
    rows, counts = metered([batch(spaced(frames, gap=0.002))], CRAMPED)
    assert packets_in(rows) == 10_000
    assert sum(row["bwd_packets"] == 1 for row in rows) == 5000
    assert counts.flows_evicted > 0


@pytest.mark.parametrize("key", [0, 1, 2**70])
def test_index_finds_every_flow_while_others_come_and_go(key):
    """Nine tenths full and always expiring, so that entries collide and are moved."""
    config, generator = Config(memory_mb=1, hash_key=key), random.Random(1)
    rate = FlowMeter(config).capacity * 0.9 / 160
    capture = [
        (port / rate + generator.uniform(0, 45), udp(b"x", sport=2000 + port))
        for port in range(3000)
        for _ in range(3)
    ]
    rows, counts = metered([batch(merged(capture))], config)
    assert counts.flows_evicted == 0
    assert Counter(row["fwd_packets"] for row in rows) == {3: 3000}


def test_hash_key_changes_no_row_statistic():
    capture = merged(syn_flood(300), spaced(connection()))
    first, second = (
        [list(row.values())[:40] for row in metered([batch(capture)], Config(hash_key=key))[0]]
        for key in (0, 99)
    )
    assert first == second


def test_finished_exchanges_give_way_before_a_slow_one_way_stream():
    """The look-ups of a minute would overfill the table, and unanswered flows are evicted first."""
    look_ups = [
        (number / 40 + back / 1000, udp(b"x", sport=2000 + number, dport=53, back=back))
        for number in range(2400)
        for back in (False, True)
    ]
    stream = [(at * 2.0, udp(bytes([at]), sport=9000, dport=9001)) for at in range(30)]
    rows, counts = metered([batch(merged(look_ups, stream))], CRAMPED)
    assert counts.flows_evicted > 1000
    assert counts.flows_started == len(rows) == 2401


def test_the_index_and_the_timers_grow_while_flows_come_and_go():
    """Ever more flows a second, so that each grows several times with entries all round it."""
    starts = [200 * (port / 8000) ** 0.25 for port in range(8000)]
    capture = [
        (start + delay, udp(bytes([delay]), sport=2000 + port))
        for port, start in enumerate(starts)
        for delay in (0, 1)
    ]
    meter, ages = FlowMeter(Config(memory_mb=16)), []
    for flows, _ in meter.run([batch(merged(capture, [(210, udp(b"x", sport=1))]))]):
        ages += (flows["time"] - flows["start"])[flows["first"] & (flows["packets"] == 2)].tolist()
    assert len(ages) == 8000 == meter.counts().flows_started - 1
    assert 1.5e6 <= min(ages) <= max(ages) <= 1.6e6
