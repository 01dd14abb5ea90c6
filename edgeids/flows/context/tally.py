"""Decaying counts of what a host, a pair or a service has been doing."""

import math
from enum import IntEnum
from typing import Annotated, Any, NamedTuple

import numpy as np

from edgeids.kernels import Array, Ints, Record, inline, lanes, record, routine, table_of
from edgeids.kernels.intrinsics import clear, prefetch
from edgeids.structures.directory import (
    ABSENT,
    NEVER,
    SET,
    WAYS,
    claim,
    find,
    new_directory,
    protection_of,
    set_rank,
    weakest,
)

# Each event counts exp(-age / horizon), so a steady rate reads as that rate times the horizon.
HORIZONS = {"10s": 10.0, "5m": 300.0, "4h": 14400.0}
HORIZON_SECONDS = tuple(HORIZONS.values())
SHORT, MEDIUM, LONG = range(3)
LONGEST_AGE = 0xFFFF


class Scope(IntEnum):
    """Whose behaviour a tally sums up."""

    CHANNEL = 0  # one client, server and port
    PAIR = 1  # one client and server
    FAN = 2  # one client and port, on any server
    SERVICE = 3  # one server and port, from any client
    SERVER = 4  # one server and IP protocol
    DOMAIN = 5  # one client's questions about one DNS domain
    # Only flows with such news have these:
    PAYLOADS = 6  # as DOMAIN, of the questions that could carry data both ways
    LOGINS = 7  # those of a CHANNEL
    FAN_LOGINS = 8
    SERVICE_LOGINS = 9
    NETWORK = 10  # one /24 or /64 and IP protocol, from outside


class Event(IntEnum):
    """What is counted. DISTINCT events count each channel once, as of its latest use."""

    ATTEMPTS = 0
    FAILURES = 1
    ABANDONED = 2
    LAPSED = 3
    DISTINCT = 4
    DISTINCT_FAILED = 5
    DISTINCT_KNOWN_PORT = 6
    DISTINCT_DARK = 7
    DISTINCT_NEARBY = 8
    DISTINCT_PAIRS = 9
    STRAYS = 10
    ONE_SIDED_PACKETS = 11
    ONE_SIDED_BYTES = 12
    REQUESTS = 13
    REPEATS = 14
    REJECTIONS = 15
    BRIEF_SESSIONS = 16
    ANSWERS = 17
    DISTINCT_REPLIERS = 18


class NameEvent(IntEnum):
    """What a DOMAIN tally counts instead."""

    NAMES = 0
    NAME_BYTES = 1
    ENCODED_NAMES = 2
    UNUSUAL_NAMES = 3


class LoginEvent(IntEnum):
    """What the tallies of logins count instead."""

    REFUSED = 0  # less those that successes made up for
    FAILING = 1  # channels with refusals and no success
    ACCEPTED = 2
    UNCLEAR = 3


class NetworkEvent(IntEnum):
    """What a NETWORK tally counts instead."""

    HOSTS = 0
    PACKETS = 1
    SOURCES = 2


class Gauge(IntEnum):
    """Connections counted for as long as they are in a state."""

    OPEN = 0
    STALLED = 1
    DRIBBLING = 2
    UNSERVED = 3


EVENTS, GAUGES = len(Event), len(Gauge)
SCOPES = Scope.DOMAIN + 1  # those that every flow looks up
# How a flow is one of many that make up a single attack.
MANY_SENDERS, MANY_VICTIMS = 1, 2
TALLY = record(
    counts=("f4", (len(HORIZONS), EVENTS)),
    gauges=("i4", (GAUGES,)),
    second="i4",  # when the counts were last decayed
    usual_size="f4",  # of a server's answers
    age="u2",  # in seconds, as of `second`
    protected="?",  # a host inside has added to it
    has_logins="?",  # a password was refused
)


def word_of(scope: Scope, horizon: str, event: int) -> int:
    """Where a count lies in an array of one tally for each scope, viewed as floats."""
    return scope * TALLY.itemsize // 4 + list(HORIZONS).index(horizon) * EVENTS + event


class Tallies(NamedTuple):
    directory: Annotated[Array, SET]
    records: Annotated[Array, TALLY]
    # How many were pushed out within five minutes of their last use: unprotected, protected.
    forgotten: Ints


def new_tallies(memory: int) -> Tallies:
    directory = new_directory(memory // (TALLY.itemsize + 8))
    return Tallies(directory, table_of(len(directory) * WAYS, TALLY), np.zeros(2, np.int64))


_FADE_SECONDS = 1024
_FADES = np.exp(-np.arange(_FADE_SECONDS)[:, None] / HORIZON_SECONDS).astype(np.float32)
_NEGLIGIBLE = 1e-6  # rounded to 0, since subnormal floats are slow
# A tally's counts are worked on as vectors. The last overlaps the one before, so it is read first.
_LAST_VECTOR = len(HORIZONS) * EVENTS - lanes.WIDTH
_IN_HORIZON = np.eye(len(HORIZONS), dtype=np.float32).repeat(EVENTS, axis=1)


@inline
def fade(seconds: int, horizon: int) -> float:
    """The share of a count that is left after this long."""
    if 0 <= seconds < _FADE_SECONDS:
        return _FADES[seconds, horizon]
    return 0.0 if seconds < 0 or seconds == NEVER else math.exp(-seconds / HORIZON_SECONDS[horizon])


@inline
def _faded(counts: Array, at: int, shares: tuple[float, ...]) -> Any:
    left = lanes.repeat(0)
    for horizon in range(len(shares)):
        share = lanes.repeat(max(shares[horizon], 1e-12))
        left = left + share * lanes.load(_IN_HORIZON[horizon], at)
    return lanes.zero_up_to(lanes.load(counts, at) * left, _NEGLIGIBLE)


@routine
def decay(tally: Record, second: int) -> None:
    seconds, tally.second = second - tally.second, second
    tally.age = min(tally.age + seconds, LONGEST_AGE)
    shares = fade(seconds, SHORT), fade(seconds, MEDIUM), fade(seconds, LONG)
    last = _faded(tally.counts, _LAST_VECTOR, shares)
    for at in range(0, _LAST_VECTOR, lanes.WIDTH):
        lanes.store(tally.counts, at, _faded(tally.counts, at, shares))
    lanes.store(tally.counts, _LAST_VECTOR, last)


@inline
def find_tally(tallies: Tallies, digest: int, second: int, protected: bool) -> int:
    """The slot of a tally, made if need be. The caller ranks it with `rank_tally`."""
    slot = find(tallies.directory, digest)
    if slot == ABSENT:
        slot = claim(tallies.directory, digest, protected)
        tally = tallies.records[slot]
        tallies.forgotten[int(tally.protected)] += second - tally.second < HORIZON_SECONDS[MEDIUM]
        clear(tally)
        tally.second = second
    tallies.records[slot].protected |= protected
    return slot


@inline
def rank_tally(tallies: Tallies, slot: int, rank: int) -> None:
    set_rank(tallies.directory, slot, rank + protection_of(slot, tallies.records[slot].protected))


@inline
def expect_tally(tallies: Tallies, digest: int, protected: bool) -> None:
    """Start fetching a tally, or the one whose place it would take."""
    slot = find(tallies.directory, digest)
    slot = weakest(tallies.directory, digest, protected) if slot == ABSENT else slot
    prefetch(tallies.records[slot])


@inline
def open_tally(tallies: Tallies, digest: int, second: int, protected: bool) -> int:
    """As `find_tally`, with the counts brought up to date."""
    slot = find_tally(tallies, digest, second, protected)
    if tallies.records[slot].second != second:
        decay(tallies.records[slot], second)
    return slot


@routine
def copy_tally(tallies: Tallies, digest: int, second: int, copy: Record) -> None:
    """Read a tally without changing anything."""
    slot = find(tallies.directory, digest) if digest else ABSENT
    clear(copy)
    if slot != ABSENT:
        stored = tallies.records[slot]
        add_tally(copy, stored)
        copy.second, copy.usual_size = stored.second, stored.usual_size
        if copy.second != second:
            decay(copy, second)


@inline
def add_tally(tally: Record, change: Record) -> None:
    counts, more = tally.counts, change.counts
    last = lanes.load(counts, _LAST_VECTOR) + lanes.load(more, _LAST_VECTOR)
    for at in range(0, _LAST_VECTOR, lanes.WIDTH):
        lanes.store(counts, at, lanes.load(counts, at) + lanes.load(more, at))
    lanes.store(counts, _LAST_VECTOR, last)
    for gauge in range(GAUGES):
        # A tally that was forgotten and made anew never counted the connection that now ends.
        tally.gauges[gauge] = max(0, tally.gauges[gauge] + change.gauges[gauge])


@inline
def count(tally: Record, event: int, amount: float) -> None:
    for horizon in range(len(HORIZON_SECONDS)):
        tally.counts[horizon, event] += amount


@inline
def count_distinct(tally: Record, event: int, unseen_for: int, amount: float) -> None:
    """Raise an item's faded weight back to `amount`, so that its repeats count once."""
    for horizon in range(len(HORIZON_SECONDS)):
        tally.counts[horizon, event] += amount * (1 - fade(unseen_for, horizon))
