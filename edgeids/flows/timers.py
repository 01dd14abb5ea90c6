"""The queues that say when each flow is next looked at.

Every flow waits in exactly one queue. Each queue has one fixed delay, so it is always in order of
due time, and a timer costs one push and one pop.
"""

from typing import Annotated, NamedTuple

import numpy as np

from edgeids.capture.octets import signed
from edgeids.kernels import Array, Ints, Record, inline, record, routine, table_of
from edgeids.kernels.intrinsics import prefetch
from edgeids.units import SECOND

NO_FLOW = -1
NOT_DUE = 1 << 62
# The first wait outlasts a slow round trip and TCP's first retransmission.
NEW, YOUNG, UNANSWERED, SETTLED = range(4)
DELAYS = (SECOND * 3 // 2, 2 * SECOND, 4 * SECOND, 8 * SECOND)
# Timers ahead at which to prefetch a flow. In the slower queues, most timers need no look.
LOOK_AHEAD = (16, 16, 48, 48)
RING_AHEAD = 96
# Timers fall due together on ticks. Runs of timers and of packets are faster than a mixture.
TICK = SECOND // 10

# A flow with no new packets is not read for `idle_rounds` rounds of its timer, which saves
# cache misses.
# A timer holds only the low bits of its time, since it is never far behind the one before it.
TIMER = record(due="u4", slot_and_rounds="u4")
ROUND_BITS, MOST_ROUNDS, MOST_FLOWS = 8, 127, 1 << 24
SPARE = MOST_ROUNDS + 1  # a bit beside the rounds: the flow may end early if room is short
# `size` is how much of its ring a queue uses. It starts small, so a quiet site touches few pages.
QUEUE = record(due="i8", delay="i8", length="i8", size="i8", look_ahead="i8", head="i8", tail="i8")
FIRST_SIZE = 512
EARLIEST = record(due="i8", queue="i8")
BYTES_A_FLOW = len(DELAYS) * TIMER.itemsize + 1


class Timers(NamedTuple):
    rings: Annotated[Array, TIMER, 2]
    queues: Annotated[Array, QUEUE]
    earliest: Annotated[Array, EARLIEST]
    stirred: Ints  # a bit for each flow: a packet came since its last look


def new_timers(capacity: int) -> Timers:
    queues, earliest = np.zeros(len(DELAYS), QUEUE), np.zeros(1, EARLIEST)
    queues["delay"], queues["look_ahead"] = DELAYS, LOOK_AHEAD
    queues["size"] = min(FIRST_SIZE, capacity)
    queues["due"] = earliest["due"] = NOT_DUE
    rings = table_of(len(DELAYS) * capacity, TIMER).reshape(-1, capacity)
    return Timers(rings, queues, earliest, np.zeros(capacity // 64 + 1, np.int64))


@inline
def stir(timers: Timers, slot: int) -> None:
    timers.stirred[slot >> 6] |= 1 << (slot & 63)


@inline
def settle(timers: Timers, slot: int) -> None:
    timers.stirred[slot >> 6] &= ~(1 << (slot & 63))


@inline
def _step(state: Record, place: int, steps: int) -> int:
    return place + steps - (state.size if place + steps >= state.size else 0)


@routine
def _grow(state: Record, ring: Array) -> None:
    """Make room in a full ring, by moving the timers from its head on towards its new end."""
    more = min(state.size, len(ring) - state.size)
    for at in range(state.size - 1, state.head - 1, -1):
        ring[at + more] = ring[at]
    state.size, state.head = state.size + more, state.head + more


@inline
def find_earliest(timers: Timers) -> None:
    """Call this once the queues have changed."""
    queue, due = NEW, timers.queues[NEW].due
    for other in range(NEW + 1, len(DELAYS)):
        queue = other if timers.queues[other].due < due else queue
        due = min(due, timers.queues[other].due)
    timers.earliest[0].queue, timers.earliest[0].due = queue, due


@inline
def enqueue(timers: Timers, queue: int, slot: int, now: int, rounds: int, is_spare: bool) -> None:
    state = timers.queues[queue]
    if state.length == state.size:
        _grow(state, timers.rings[queue])
    timer = timers.rings[queue, state.tail]
    due = (now + state.delay + TICK - 1) // TICK * TICK
    timer.due = due & 0xFFFFFFFF
    timer.slot_and_rounds = slot << ROUND_BITS | is_spare * SPARE | max(0, min(rounds, MOST_ROUNDS))
    state.due = min(state.due, due)
    state.tail = _step(state, state.tail, 1)
    state.length += 1


@inline
def _read(timers: Timers, timer: Record) -> tuple[int, int, bool]:
    """Its flow, how many more rounds that may be left alone, and whether it is spare."""
    slot = signed(timer.slot_and_rounds) >> ROUND_BITS
    is_stirred = timers.stirred[slot >> 6] >> (slot & 63) & 1
    bits = 0 if is_stirred else signed(timer.slot_and_rounds)
    return slot, bits & MOST_ROUNDS, bits & SPARE != 0


@inline
def dequeue(timers: Timers, queue: int) -> tuple[int, int, bool]:
    state = timers.queues[queue]
    timer = timers.rings[queue, state.head]
    state.head = _step(state, state.head, 1)
    state.length -= 1
    later = signed(timers.rings[queue, state.head].due) - state.due & 0xFFFFFFFF
    state.due = state.due + later if state.length else NOT_DUE
    return _read(timers, timer)


@inline
def next_flow(timers: Timers, queue: int) -> int:
    state = timers.queues[queue]
    return _read(timers, timers.rings[queue, state.head])[0] if state.length else NO_FLOW


@inline
def coming_flow(timers: Timers, queue: int, is_cramped: bool) -> int:
    """The flow that is some places down a queue if it will need a look, or else NO_FLOW."""
    state = timers.queues[queue]
    if state.length <= RING_AHEAD:
        return NO_FLOW
    ring = timers.rings[queue]
    prefetch(ring[_step(state, state.head, RING_AHEAD)])
    prefetch(ring[_step(state, state.tail, RING_AHEAD // 2)])
    slot, rounds, is_spare = _read(timers, ring[_step(state, state.head, state.look_ahead)])
    return slot if rounds == 0 or (is_spare and is_cramped) else NO_FLOW


@inline
def queue_to_evict(timers: Timers) -> int:
    """Unanswered flows go first. New ones get time for an answer, unless they fill the table."""
    queues = timers.queues
    if queues[UNANSWERED].length:
        return UNANSWERED
    if queues[NEW].length * 2 > timers.rings.shape[1]:
        return NEW
    return YOUNG if queues[YOUNG].length > queues[SETTLED].length else SETTLED
