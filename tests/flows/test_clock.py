"""Timestamps that cannot be trusted neither hang the engine nor lose packets."""

import random

import pytest
from tiny_model import alerts, contexts
from traffic import START, batch, metered, packets_in, port_scan, spaced, udp

from edgeids.capture.batch import LATEST_TIME, NO_TIME, FrameBatch

YEAR = 365 * 86400


def meter(times):
    return metered([batch([(time, udp(b"x")) for time in times])])


@pytest.mark.parametrize("wild", [20 * YEAR, 3600, -3600, -START])
def test_one_wild_timestamp_is_ignored(wild):
    (row,), counts = meter([0, 1, wild, 2, 3])
    assert (row["fwd_packets"], row["duration"], counts.clock_steps_back) == (5, 3, 0)


def test_slightly_late_packets_do_not_turn_time_back():
    (row,), counts = meter([0, 2, 1, 3])
    assert (row["duration"], row["iat_min"], counts.clock_steps_back) == (3, 0, 0)


def test_step_back_keeps_flows_open_and_dates_later_ones_by_the_new_clock():
    capture = [(time, udp(b"x")) for time in (0, 1, -3600, -3599)] + [(-3598, udp(dport=9))]
    (later, earlier), counts = metered([batch(capture)])
    assert (earlier["fwd_packets"], earlier["duration"], counts.clock_steps_back) == (4, 2, 1)
    assert earlier["start"] == "2023-11-14T22:13:20.000000+0000"
    assert later["start"] == "2023-11-14T21:13:22.000000+0000"


def test_box_that_boots_in_1970_and_then_learns_the_time():
    rows, _ = meter([-START, 1 - START, 0, 1])
    assert [(row["start"][:19], row["fwd_packets"]) for row in rows] == [
        ("1970-01-01T00:00:00", 2),
        ("2023-11-14T22:13:20", 2),
    ]


def test_wild_first_timestamp_does_not_stall_the_timers():
    rows, _ = meter([20 * YEAR, 0, 1, 1000, 1001])
    assert sorted(row["fwd_packets"] for row in rows) == [2, 3]


def test_packets_without_timestamps():
    untimed = batch(spaced([udp(b"x")] * 3))
    untimed.frames["time"] = NO_TIME
    (row,), _ = metered([untimed])
    assert (row["fwd_packets"], row["start"][:4]) == (3, "1970")


@pytest.mark.parametrize("start", [-START, 70 * YEAR])
def test_scan_is_one_incident_at_any_date(start):
    (closed,) = contexts(alerts(port_scan(100, start)), "close")
    assert closed["ports"] == 100
    assert closed["first_seen"][:4] == ("1970" if start < 0 else "2093")


def test_scan_with_every_timestamp_zero_is_one_incident():
    (closed,) = contexts(alerts([(-START, frame) for _, frame in port_scan(100)]), "close")
    assert closed["ports"] == 100


@pytest.mark.parametrize("seed", range(5))
def test_random_timestamps_lose_nothing_and_give_the_same_rows_in_any_batches(seed):
    generator = random.Random(seed)
    data, frames = batch(spaced([udp(dport=generator.randrange(9)) for _ in range(1000)]))
    for frame in frames:
        choices = [NO_TIME, 0, LATEST_TIME, generator.randrange(LATEST_TIME), frame["time"]]
        frame["time"] = generator.choice(choices)
    rows, _ = metered([FrameBatch(data, frames)])
    assert packets_in(rows) == 1000
    assert metered(FrameBatch(data, frames[at : at + 1]) for at in range(1000))[0] == rows
