"""The flow table: a fixed pool of flows, a keyed index into it, and the queues that time it.

Every flow waits in exactly one queue. Each queue has one fixed delay, so it is always in order of
due time, and a timer costs one push and one pop.
"""

from typing import NamedTuple

import numpy as np

from edgeids.capture.batch import SECOND
from edgeids.flows.connection import FLOW
from edgeids.flows.hashing import same_host
from edgeids.flows.statistics import ROW
from edgeids.intrinsics import clear, prefetch
from edgeids.jit import Array, Record, inline, record, table_of

NO_FLOW = -1
NOT_DUE = 1 << 62
# The first wait outlasts a slow round trip and TCP's first retransmission.
NEW, YOUNG, UNANSWERED, SETTLED = range(4)
DELAYS = (SECOND * 3 // 2, 2 * SECOND, 4 * SECOND, 8 * SECOND)

TIMERS_AHEAD = 48

INDEX_ENTRY = record(tag="i4", slot="i4")  # a tag of 0 marks an empty entry
# Unless its flow is stirred, a timer goes round `idle_rounds` times without a look at the flow,
# which would be a cache miss.
TIMER = record(due="i8", slot="i4", idle_rounds="i4")
QUEUE = record(head="i8", length="i8")
POOL = record(used="i8", spare="i8", next_due="i8")


class FlowTable(NamedTuple):
    flows: Array
    rows: Array  # apart, so that their memory is never touched when nothing needs them
    stirred: Array
    entries: Array
    timers: Array
    queues: Array
    spare_slots: Array
    pool: Array


def new_table(memory: int) -> FlowTable:
    overhead = len(DELAYS) * TIMER.itemsize + 4 * INDEX_ENTRY.itemsize + 5
    capacity = memory // (FLOW.itemsize + ROW.itemsize + overhead)
    pool = np.zeros(1, POOL)
    pool["next_due"] = NOT_DUE
    return FlowTable(
        flows=table_of(capacity, FLOW),
        rows=table_of(capacity, ROW),
        stirred=np.zeros(capacity, np.bool_),
        entries=table_of(1 << (2 * capacity).bit_length(), INDEX_ENTRY),
        timers=table_of(len(DELAYS) * capacity, TIMER).reshape(-1, capacity),
        queues=np.zeros(len(DELAYS), QUEUE),
        spare_slots=np.zeros(capacity, np.int32),
        pool=pool,
    )


@inline
def _tag(digest: int) -> int:
    return digest & 0x3FFFFFFF | 0x40000000


@inline
def expect_flow(table: FlowTable, digest: int) -> None:
    prefetch(table.entries[digest & (len(table.entries) - 1)])


@inline
def likely_slot(table: FlowTable, digest: int) -> int:
    """The first flow with this hash's tag, without checking its addresses."""
    entries, tag, mask = table.entries, _tag(digest), len(table.entries) - 1
    at = tag & mask
    while entries[at].tag not in (0, tag):
        at = (at + 1) & mask
    return entries[at].slot if entries[at].tag else NO_FLOW


@inline
def slot_by_hash(table: FlowTable, digest: int) -> int:
    entries, tag, mask = table.entries, _tag(digest), len(table.entries) - 1
    at = tag & mask
    while entries[at].tag:
        if entries[at].tag == tag and table.flows[entries[at].slot].hash == digest:
            return entries[at].slot + 0
        at = (at + 1) & mask
    return NO_FLOW


@inline
def _same_end(left: Record, right: Record) -> bool:
    return left.port == right.port and same_host(left, right)


@inline
def find_flow(table: FlowTable, packet: Record) -> tuple[int, bool]:
    """The packet's flow or NO_FLOW, and whether the packet goes the way the first one did."""
    entries, tag, mask = table.entries, _tag(packet.flow_hash), len(table.entries) - 1
    at = tag & mask
    while entries[at].tag:
        if entries[at].tag == tag:
            flow = table.flows[entries[at].slot]
            if flow.protocol == packet.protocol:
                if _same_end(flow.src, packet.src) and _same_end(flow.dst, packet.dst):
                    return entries[at].slot + 0, True
                if _same_end(flow.src, packet.dst) and _same_end(flow.dst, packet.src):
                    return entries[at].slot + 0, False
        at = (at + 1) & mask
    return NO_FLOW, True


@inline
def is_full(table: FlowTable) -> bool:
    return table.pool[0].spare == 0 and table.pool[0].used == len(table.flows)


@inline
def add_flow(table: FlowTable, digest: int) -> int:
    """Index a cleared flow. Slots are reused before new ones, so a quiet site touches few pages."""
    pool, entries, mask = table.pool[0], table.entries, len(table.entries) - 1
    if pool.spare:
        pool.spare -= 1
        slot = table.spare_slots[pool.spare] + 0
    else:
        slot = pool.used
        pool.used += 1
    clear(table.flows[slot])
    at = digest & mask
    while entries[at].tag:
        at = (at + 1) & mask
    entries[at].tag, entries[at].slot = _tag(digest), slot
    return slot


@inline
def unindex_flow(table: FlowTable, slot: int) -> None:
    """Make a flow unfindable, moving later entries back so that no probe stops short of them."""
    entries, mask = table.entries, len(table.entries) - 1
    table.flows[slot].superseded = table.stirred[slot] = True
    hole = table.flows[slot].hash & mask
    while entries[hole].slot != slot or entries[hole].tag == 0:
        hole = (hole + 1) & mask
    at = (hole + 1) & mask
    while entries[at].tag:
        if (at - entries[at].tag) & mask >= (at - hole) & mask:
            entries[hole] = entries[at]
            hole = at
        at = (at + 1) & mask
    entries[hole].tag = 0


@inline
def remove_flow(table: FlowTable, slot: int) -> None:
    if not table.flows[slot].superseded:
        unindex_flow(table, slot)
    table.spare_slots[table.pool[0].spare] = slot
    table.pool[0].spare += 1


@inline
def _timer(table: FlowTable, queue: int, place: int) -> Record:
    at = table.queues[queue].head + place
    return table.timers[queue, at - len(table.flows) if at >= len(table.flows) else at]


@inline
def enqueue(table: FlowTable, queue: int, slot: int, now: int, idle_rounds: int) -> None:
    timer = _timer(table, queue, table.queues[queue].length)
    timer.due, timer.slot, timer.idle_rounds = now + DELAYS[queue], slot, idle_rounds
    table.queues[queue].length += 1
    table.pool[0].next_due = min(table.pool[0].next_due, timer.due)


@inline
def earliest_queue(table: FlowTable) -> tuple[int, int]:
    """The queue whose first flow is due soonest, and when."""
    earliest, due = NEW, NOT_DUE
    for queue in range(len(DELAYS)):
        if table.queues[queue].length and _timer(table, queue, 0).due < due:
            earliest, due = queue, _timer(table, queue, 0).due
    return earliest, due


@inline
def coming_flow(table: FlowTable, queue: int, place: int) -> int:
    """The flow at this place in a queue if it will need a look, or else NO_FLOW."""
    if place >= table.queues[queue].length:
        return NO_FLOW
    timer = _timer(table, queue, place)
    return timer.slot if timer.idle_rounds <= 0 or table.stirred[timer.slot] else NO_FLOW


@inline
def dequeue(table: FlowTable, queue: int) -> tuple[int, int]:
    """The first flow, and how many more rounds it may be left alone."""
    state, timer = table.queues[queue], _timer(table, queue, 0)
    state.head = state.head + 1 if state.head + 1 < len(table.flows) else 0
    state.length -= 1
    prefetch(table.timers[queue, min(state.head + TIMERS_AHEAD, len(table.flows) - 1)])
    table.pool[0].next_due = earliest_queue(table)[1]
    return timer.slot + 0, 0 if table.stirred[timer.slot] else timer.idle_rounds + 0


@inline
def queue_to_evict(table: FlowTable) -> int:
    """Unanswered flows go first, but new ones get time for an answer unless they are the load."""
    queues = table.queues
    if queues[UNANSWERED].length:
        return UNANSWERED
    if queues[NEW].length * 2 > len(table.flows):
        return NEW
    return YOUNG if queues[YOUNG].length > queues[SETTLED].length else SETTLED
