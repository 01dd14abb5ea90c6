"""Prefetching what the next packets and timers will need into the processor's cache.

Each lookup leads to the next, so a flow passes through several stages, some turns apart. Nothing
here changes a result.
"""

from edgeids.flows import table as flow_table
from edgeids.flows.context.attempts import expect_attempt
from edgeids.flows.context.tally import SCOPES, Scope, expect_tally
from edgeids.flows.context.update import Context, find_scopes
from edgeids.flows.observation import has_news
from edgeids.flows.table import FlowTable
from edgeids.flows.timers import NO_FLOW
from edgeids.kernels import Array, Record, inline, record
from edgeids.kernels.intrinsics import prefetch
from edgeids.structures.directory import expect

PACKET_AHEAD, INDEX_AHEAD, FLOW_AHEAD = 36, 24, 12  # packets
STAGE_GAP = 3  # looks
STAGED = 8

COMING = record(digests=("i8", (SCOPES,)), slot="u4", first_scope="u2", protected="?")


@inline
def expect_packets(table: FlowTable, packets: Array, at: int) -> None:
    if at + PACKET_AHEAD < len(packets):
        prefetch(packets[at + PACKET_AHEAD])
        flow_table.expect_flow(table, packets[at + INDEX_AHEAD].flow_hash)
        slot = flow_table.likely_slot(table, packets[at + FLOW_AHEAD].flow_hash)
        if slot != NO_FLOW:
            prefetch(table.flows[slot])


@inline
def _expect_directories(table: FlowTable, context: Context, coming: Record) -> None:
    flow = table.flows[coming.slot]
    flow_table.expect_flow(table, flow.hash)
    coming.first_scope = SCOPES
    if has_news(flow) or flow.changed or flow.gauges:
        # While a crowd comes, most flows get no tallies of their own.
        in_crowd = flow.observed == 0 and context.scratch[0].met_newcomer
        coming.first_scope = Scope.SERVICE.value if in_crowd else 0
        # Where its hosts lie is not known until it is observed, so go by the flow before.
        coming.protected = context.scratch[0].protected
        find_scopes(context.key, flow, coming.digests)
        for scope in range(SCOPES):
            expect(context.tallies.directory, coming.digests[scope])
        if flow.observed == 0 and not in_crowd:
            expect_attempt(context.key, context.seen, coming.digests, flow)


@inline
def expect_look(table: FlowTable, context: Context, coming: Array, turn: int, slot: int) -> None:
    """Start prefetching for a flow whose timer is near, and advance the earlier ones a stage."""
    prefetch(table.flows[slot])
    coming[turn & (STAGED - 1)].slot = slot
    _expect_directories(table, context, coming[(turn - STAGE_GAP) & (STAGED - 1)])
    nearest = coming[(turn - 2 * STAGE_GAP) & (STAGED - 1)]
    for scope in range(nearest.first_scope, SCOPES):
        if nearest.digests[scope]:
            expect_tally(context.tallies, nearest.digests[scope], nearest.protected)
