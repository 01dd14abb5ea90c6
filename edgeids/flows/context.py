"""Host context: what each flow adds to the tallies of its client, server and port."""

from typing import NamedTuple

import numpy as np

from edgeids.capture.batch import SECOND
from edgeids.flows import services
from edgeids.flows.connection import is_answered, is_open
from edgeids.flows.directory import ABSENT, expect, find, new_directory, set_rank
from edgeids.flows.hashing import HashKey, combine, host_hash
from edgeids.flows.outcome import (
    ABANDONED,
    ANSWERED,
    REFUSED,
    SILENT,
    STRAY,
    UNADDRESSED,
    began_with_reply,
    outcome_of,
)
from edgeids.flows.packet import HINT_PING, NEIGHBOUR_LOOKUP, RST, SYN, TCP, UDP
from edgeids.flows.tally import (
    GAUGES,
    LONG,
    MEDIUM,
    NEVER,
    SCOPES,
    SHORT,
    TALLY,
    Event,
    Gauge,
    NameEvent,
    Scope,
    Tallies,
    add_tally,
    copy_tally,
    count,
    count_distinct,
    new_tallies,
    open_tally,
    remember,
    unseen_for,
)
from edgeids.intrinsics import clear
from edgeids.jit import Array, Record, inline, record, routine

# Facts in the `seen` directory, and a kind of tally, beside those named by `Scope`.
ALIVE, WORKED, SUBNET, BOUND, REPLIER = range(SCOPES, SCOPES + 5)

CROWD = 2000  # distinct clients of one server in ten seconds: mostly forged, and seen once
PERSISTENT_REPLIER = 10
STALL_AFTER = 3 * SECOND
BRIEF_SESSION_BYTES = 10_000  # more than a key exchange and a few guesses take
RETRY_SECONDS = 10
PATIENCE = 14 * SECOND
SAME_SIZE = 0.04
DAY = 86400

SCRATCH = record(digests=("i8", (SCOPES,)), change=TALLY, other=TALLY)


class Context(NamedTuple):
    key: HashKey
    tallies: Tallies
    seen: Array
    snapshot: Array  # a copy of each scope's tally, for the flow being observed
    scratch: Array


def new_context(key: HashKey, memory: int) -> Context:
    seen = new_directory(memory // 6 // 8)
    tallies = new_tallies(memory - seen.nbytes)
    return Context(key, tallies, seen, np.zeros(SCOPES, TALLY), np.zeros(1, SCRATCH))


@inline
def _fact(key: HashKey, fact: int, subject: int) -> int:
    return combine(key, subject, fact)


@inline
def _endpoints(flow: Record) -> tuple[Record, Record]:
    return (flow.dst, flow.src) if flow.reversed else (flow.src, flow.dst)


@inline
def _find_scopes(key: HashKey, flow: Record, digests: Array) -> None:
    client, server = _endpoints(flow)
    # Traceroute's many ports are one service, and so are a host's lookups of its neighbours.
    port = services.TRACEROUTE_PORTS[0] if flow.service == services.TRACEROUTE else server.port
    service = (flow.protocol + 1) << 20 | port << 4
    client_hash, server_hash = host_hash(key, client), host_hash(key, server)
    pair = combine(key, client_hash, server_hash)
    digests[Scope.CHANNEL.value] = combine(key, pair, service)
    digests[Scope.PAIR.value] = pair
    digests[Scope.FAN.value] = combine(key, client_hash, service | 1)
    digests[Scope.SERVICE.value] = combine(key, server_hash, service | 2)
    digests[Scope.SERVER.value] = _fact(key, Scope.SERVER.value, server_hash)
    digests[Scope.DOMAIN.value] = flow.domain_hash


@routine
def _is_persistent_replier(context: Context, flow: Record, second: int) -> bool:
    """Tell one server answering unseen probes from many reflectors answering one victim."""
    key, receiver = context.key, context.scratch[0].other
    sender = _fact(key, REPLIER, host_hash(key, flow.src))
    slot = open_tally(context.tallies, sender, second)
    set_rank(context.tallies.directory, slot, second - 60)
    count(context.tallies.records[slot], Event.STRAYS.value, 1.0)
    replies = context.tallies.records[slot].counts[MEDIUM, Event.STRAYS.value]
    digest = _fact(key, Scope.SERVER.value, host_hash(key, flow.dst))
    copy_tally(context.tallies, digest, second, receiver)
    return replies >= max(PERSISTENT_REPLIER, receiver.counts[MEDIUM, Event.DISTINCT_PAIRS.value])


@inline
def _assign_roles(context: Context, flow: Record, second: int) -> None:
    if flow.protocol == NEIGHBOUR_LOOKUP or not began_with_reply(flow):
        return
    flow.reversed = is_answered(flow)
    if not flow.reversed and flow.protocol == TCP and flow.first_flags & (SYN | RST):
        flow.reversed = _is_persistent_replier(context, flow, second)
    flow.stray = not flow.reversed


@inline
def _note_link_address(context: Context, endpoint: Record, certain: bool, second: int) -> None:
    """ARP proves that a MAC address is a host's own, where a forged hop limit would not."""
    digest = _fact(context.key, BOUND, host_hash(context.key, endpoint) ^ endpoint.mac)
    if certain and endpoint.on_link:
        remember(context.seen, digest, second, True)
    elif not endpoint.on_link:
        endpoint.on_link = unseen_for(context.seen, digest, second) != NEVER


@inline
def _count_new_channel(
    context: Context, flow: Record, outcome: int, gap: int, keep: bool, second: int
) -> None:
    key, seen, scratch = context.key, context.seen, context.scratch[0]
    change, server = scratch.change, _endpoints(flow)[1]
    count_distinct(change, Event.DISTINCT.value, gap, 1.0)
    subnet = combine(key, server.high ^ scratch.digests[Scope.FAN.value], server.low >> 8)
    # A server's first visit marks its subnet, and only later servers count as near it.
    nearby = gap == NEVER and remember(seen, _fact(key, SUBNET, subnet), second, keep) < 3600
    count(change, Event.DISTINCT_NEARBY.value, 1.0 if nearby else 0.0)
    if outcome in (REFUSED, SILENT):
        count_distinct(change, Event.DISTINCT_FAILED.value, gap, 1.0)
        if flow.service not in (services.UNKNOWN, services.TRACEROUTE):
            count_distinct(change, Event.DISTINCT_KNOWN_PORT.value, gap, 1.0)
        if unseen_for(seen, _fact(key, ALIVE, host_hash(key, server)), second) > DAY:
            count_distinct(change, Event.DISTINCT_DARK.value, gap, 1.0)


@routine
def _count_attempt(context: Context, flow: Record, outcome: int, keep: bool, second: int) -> None:
    key, seen, scratch = context.key, context.seen, context.scratch[0]
    change, channel = scratch.change, scratch.digests[Scope.CHANNEL.value]
    client, server = _endpoints(flow)
    remember(seen, _fact(key, ALIVE, host_hash(key, client)), second, keep)
    if outcome == UNADDRESSED:
        return
    pair_gap = remember(seen, scratch.digests[Scope.PAIR.value], second, keep)
    count_distinct(change, Event.DISTINCT_PAIRS.value, pair_gap, 1.0)
    if outcome == STRAY:
        # Half-seen QUIC is common, and useless as an amplifier.
        is_quic = flow.protocol == UDP and flow.src.port == services.QUIC_PORT
        count(change, Event.STRAYS.value, 0.0 if is_quic else 1.0)
        count_distinct(change, Event.DISTINCT_REPLIERS.value, pair_gap, 0.0 if is_quic else 1.0)
        return
    count(change, Event.ATTEMPTS.value, 1.0)
    count(change, Event.ABANDONED.value, 1.0 if outcome == ABANDONED else 0.0)
    gap = remember(seen, channel, second, keep)
    _count_new_channel(context, flow, outcome, gap, keep, second)
    flow.is_probe = outcome != ANSWERED and gap > RETRY_SECONDS
    if outcome == ANSWERED:
        remember(seen, _fact(key, WORKED, channel), second, keep)
        remember(seen, _fact(key, ALIVE, host_hash(key, server)), second, keep)
    else:
        count(change, Event.FAILURES.value, 1.0)
        # A server that is down has stopped answering; an overloaded one still answers some.
        silent_for = unseen_for(seen, _fact(key, WORKED, channel), second)
        if outcome != ABANDONED and 1 < silent_for < DAY:
            count(change, Event.LAPSED.value, 1.0)
    if outcome != ANSWERED or flow.protocol == NEIGHBOUR_LOOKUP:
        _note_link_address(context, flow.src, flow.protocol == NEIGHBOUR_LOOKUP, second)
        _note_link_address(context, flow.dst, flow.protocol == NEIGHBOUR_LOOKUP, second)


@inline
def one_sided_packets(flow: Record, outcome: int) -> int:
    """The client's new packets that are no part of a conversation. Pings never are."""
    client, server = (flow.bwd, flow.fwd) if flow.reversed else (flow.fwd, flow.bwd)
    if outcome == UNADDRESSED or flow.protocol == NEIGHBOUR_LOOKUP:
        return 0
    if flow.protocol == TCP:
        return 0 if outcome == ANSWERED else max(client.new_packets, server.new_packets > 0)
    if server.new_packets == 0 or flow.hints & HINT_PING:
        return client.new_packets - flow.new_solicited
    return 0


@inline
def _usual_size(tallies: Tallies, digests: Array) -> float:
    """The size of the last answer that this client got, or else that anyone got."""
    for scope in (Scope.CHANNEL.value, Scope.SERVICE.value):
        slot = find(tallies.directory, digests[scope])
        if slot != ABSENT and tallies.records[slot].usual_size:
            return tallies.records[slot].usual_size
    return 0.0


@inline
def _count_traffic(flow: Record, outcome: int, usual_size: float, change: Record) -> float:
    """Count the packets since the last observation; return the size of the server's answers."""
    client, server = (flow.bwd, flow.fwd) if flow.reversed else (flow.fwd, flow.bwd)
    one_sided = one_sided_packets(flow, outcome)
    count(change, Event.ONE_SIDED_PACKETS.value, one_sided)
    count(change, Event.ONE_SIDED_BYTES.value, client.new_bytes if one_sided else 0)
    count(change, Event.REJECTIONS.value, flow.new_rejections)
    if outcome != ANSWERED:
        return 0.0
    if flow.protocol == TCP and not is_open(flow) and not flow.finish_counted:
        flow.finish_counted = True
        is_brief = 0 < client.bytes + server.bytes < BRIEF_SESSION_BYTES
        count(change, Event.BRIEF_SESSIONS.value, 1.0 if is_brief else 0.0)
    count(change, Event.REQUESTS.value, client.new_turns)
    requests, flow.awaiting = flow.awaiting + client.new_turns, 0
    if requests == 0 or (server.packets and not server.new_bytes and is_open(flow)):
        flow.awaiting = requests
        return 0.0
    size = 1 + (server.new_bytes if server.packets else client.new_bytes) / requests
    count(change, Event.ANSWERS.value, requests)
    if abs(size - usual_size) <= SAME_SIZE * size:
        count(change, Event.REPEATS.value, requests)
    return size


@inline
def _count_states(flow: Record, now: int, ended: bool, change: Record) -> None:
    states = 0
    if is_open(flow) and not ended:
        client, server = (flow.bwd, flow.fwd) if flow.reversed else (flow.fwd, flow.bwd)
        awaited = flow.last_data == 0 or flow.forward_spoke_last != flow.reversed
        stalled = now - flow.start >= STALL_AFTER and (awaited or client.window_closed)
        dribbling = stalled and (flow.dribbles > 0 or client.window_closed)
        states = 1 << Gauge.OPEN.value | stalled << Gauge.STALLED.value
        if now - flow.last_data > PATIENCE:
            flow.awaiting = 0  # what comes now is a time-out, not an answer
        # Only a connection seen from its start, in both directions, is known to have got nothing.
        unserved = stalled and not flow.served and client.flags & server.flags & SYN != 0
        states |= dribbling << Gauge.DRIBBLING.value | unserved << Gauge.UNSERVED.value
    for gauge in range(GAUGES):
        change.gauges[gauge] = (states >> gauge & 1) - (flow.gauges >> gauge & 1)
    flow.gauges = states


@inline
def _rank(tally: Record, crowded: bool, second: int) -> int:
    """Busy and failing hosts are kept longer; a crowd's newcomers displace only each other."""
    attempts = tally.counts[LONG, Event.ATTEMPTS.value] + tally.counts[LONG, Event.STRAYS.value]
    if crowded and attempts < 1.5:
        return second - DAY
    trouble = tally.counts[LONG, Event.FAILURES.value] + tally.counts[LONG, Event.REJECTIONS.value]
    return second + int(min(20 * attempts + 100 * trouble, 3600))


@routine
def update_context(context: Context, flow: Record, now: int, ended: bool) -> None:
    """Count what the flow did since it was last observed, and leave its tallies in `snapshot`."""
    tallies, scratch, snapshot = context.tallies, context.scratch[0], context.snapshot
    second, digests, change = now // SECOND, scratch.digests, scratch.change
    if flow.observed == 0:
        _assign_roles(context, flow, second)
    flow.service = services.classify(flow.protocol, _endpoints(flow)[1].port, flow.hints)
    _find_scopes(context.key, flow, digests)
    for scope in range(Scope.DOMAIN.value):
        expect(tallies.directory, digests[scope])
    expect(context.seen, digests[Scope.CHANNEL.value])
    expect(context.seen, digests[Scope.PAIR.value])

    copy_tally(tallies, digests[Scope.SERVER.value], second, scratch.other)
    crowded = scratch.other.counts[SHORT, Event.DISTINCT_PAIRS.value] > CROWD
    outcome = outcome_of(flow)
    clear(change)
    if flow.observed == 0:
        copy_tally(tallies, digests[Scope.PAIR.value], second, scratch.other)
        returning = scratch.other.counts[MEDIUM, Event.ATTEMPTS.value] > 0
        _count_attempt(context, flow, outcome, returning or not crowded, second)
    usual_size = _usual_size(tallies, digests) if outcome == ANSWERED else 0.0
    size = _count_traffic(flow, outcome, usual_size, change)
    _count_states(flow, now, ended, change)

    for scope in range(Scope.DOMAIN.value):
        slot = open_tally(tallies, digests[scope], second)
        tally = tallies.records[slot]
        add_tally(tally, change)
        tally.usual_size = size or tally.usual_size
        set_rank(tallies.directory, slot, _rank(tally, crowded, second))
        snapshot[scope] = tally
    copy_tally(tallies, flow.domain_hash, second, snapshot[Scope.DOMAIN.value])


@routine
def view_context(context: Context, flow: Record, now: int) -> None:
    """Leave the flow's tallies in `snapshot` and change nothing."""
    digests = context.scratch[0].digests
    _find_scopes(context.key, flow, digests)
    for scope in range(SCOPES):
        copy_tally(context.tallies, digests[scope], now // SECOND, context.snapshot[scope])


@routine
def count_question(context: Context, flow: Record, packet: Record) -> None:
    """One flow may carry thousands of DNS questions, so each is counted as it comes."""
    key, question, second = context.key, packet.question, packet.time // SECOND
    domain = combine(key, host_hash(key, packet.src) ^ Scope.DOMAIN.value, question.domain_hash)
    gap = remember(context.seen, combine(key, domain, question.name_hash), second, True)
    slot = open_tally(context.tallies, domain, second)
    tally = context.tallies.records[slot]
    count(tally, NameEvent.QUERIES.value, 1.0)
    count_distinct(tally, NameEvent.NAMES.value, gap, 1.0)
    count_distinct(tally, NameEvent.NAME_BYTES.value, gap, question.name_length)
    count_distinct(tally, NameEvent.ENCODED_NAMES.value, gap, 1.0 if question.encoded else 0.0)
    count_distinct(tally, NameEvent.UNUSUAL_NAMES.value, gap, 1.0 if question.unusual_type else 0.0)
    carried = tally.counts[LONG, NameEvent.NAME_BYTES.value]
    set_rank(context.tallies.directory, slot, second + int(min(carried, 3600)))
    # Of the domains that a flow asks about, it is judged by the one that carries the most.
    current = context.scratch[0].other
    if flow.domain_hash != domain:
        copy_tally(context.tallies, flow.domain_hash, second, current)
        recently = NameEvent.NAME_BYTES.value
        if current.counts[MEDIUM, recently] > tally.counts[MEDIUM, recently]:
            return
    flow.domain_hash, flow.name_length = domain, question.name_length
    for index in range(len(flow.domain)):
        flow.domain[index] = question.domain[index]
