"""One incident: its record, what each flow adds to it, and when it is due to be reported."""

from edgeids.capture.batch import SECOND
from edgeids.detect.distinct import DISTINCT, LIMIT, add_distinct
from edgeids.detect.kinds import BY_SOURCE, ONE_SIDED, SAME_CLIENT, SAME_PORT, SAME_SERVER
from edgeids.detect.networks import any_contains
from edgeids.flows.catalogue import FEATURES
from edgeids.flows.hashing import HashKey, host_hash, same_host
from edgeids.flows.observation import OBSERVATION
from edgeids.flows.outcome import ABANDONED, ANSWERED, REFUSED, STRAY
from edgeids.flows.packet import ENDPOINT, NEIGHBOUR_LOOKUP
from edgeids.flows.services import has_ports
from edgeids.jit import Array, Record, inline, record, routine

PHASES = ("open", "update", "close")
OPEN, UPDATE, CLOSE = range(3)
HIGH, MEDIUM, LOW = 1, 2, 3
LISTED = 8
HOUR = 3600 * SECOND
DAY = 24 * HOUR
LONGEST_QUIET = 12 * HOUR

KIND_RULES = record(
    packets_a_verdict="i8",
    keyed="i8",
    shares="i8",
    quiet="i8",
    evidence_needed="f8",
    is_probing="?",
    enabled="?",
)

# The first few of an incident's senders or targets, and the bits in which any differs from them.
SPREAD = record(first=("i8", (LISTED, 2)), high="i8", low="i8")

INCIDENT = record(
    serial="i8",  # 0 while the slot is free
    kind="i8",
    phase="i8",
    severity="i8",
    time="i8",  # of the report; like the next seven, on the engine's clock
    opened="i8",
    first="i8",
    last="i8",
    last_flagged="i8",
    longest_pause="i8",
    next_update="i8",
    update_gap="i8",
    clock_offset="i8",
    observations="i8",
    from_inside="i8",  # how many of the observations
    to_inside="i8",
    flows="i8",
    packets="i8",
    bytes="i8",
    requests="i8",
    rejections="i8",
    answered="i8",
    abandoned="i8",
    refused="i8",
    strays="i8",
    sources="i8",
    targets="i8",
    ports="i8",
    open_ports="i8",
    live_targets="i8",
    listed_ports=("i4", (LISTED,)),  # the first that answered
    listed_targets=("i8", (LISTED, 2)),
    source_spread=SPREAD,
    target_spread=SPREAD,
    first_ports=("i4", (LISTED,)),
    least_port="i4",
    most_port="i4",
    is_digest="?",
    began_inside="?",
    has_news="?",
    latest_client=ENDPOINT,
    latest_server=ENDPOINT,
    latest_protocol="i8",
    confidence="f8",
    example=OBSERVATION,
    values=("f8", (len(FEATURES),)),
)

PORT_WORDS = (65536 + 512) // 64  # a protocol with no ports counts as one, past the real ones
MEMBERS = record(
    sources=DISTINCT,
    targets=DISTINCT,
    live_targets=DISTINCT,
    ports=("i8", (PORT_WORDS,)),
    open_ports=("i8", (PORT_WORDS,)),
)


@inline
def _set_bit(words: Array, bit: int) -> bool:
    was_clear = words[bit >> 6] >> (bit & 63) & 1 == 0
    words[bit >> 6] |= 1 << (bit & 63)
    return was_clear


@inline
def _add_answer(key: HashKey, incident: Record, members: Record, flow: Record) -> None:
    if has_ports(flow.protocol) and _set_bit(members.open_ports, flow.server.port):
        if incident.open_ports < LISTED:
            incident.listed_ports[incident.open_ports] = flow.server.port
        incident.open_ports += 1
    live = add_distinct(members.live_targets, host_hash(key, flow.server))
    if incident.live_targets < live <= LISTED:
        incident.listed_targets[live - 1, 0] = flow.server.high
        incident.listed_targets[live - 1, 1] = flow.server.low
    incident.live_targets = live


@inline
def _add_host(spread: Record, before: int, count: int, host: Record) -> int:
    if before < count <= LISTED:
        spread.first[count - 1, 0], spread.first[count - 1, 1] = host.high, host.low
    spread.high |= host.high ^ spread.first[0, 0]
    spread.low |= host.low ^ spread.first[0, 1]
    return count


@inline
def _add_port(incident: Record, port: int) -> None:
    if incident.ports < LISTED:
        incident.first_ports[incident.ports] = port
    incident.least_port = min(incident.least_port, port) if incident.ports else port
    incident.most_port = max(incident.most_port, port)
    incident.ports += 1


@routine
def add_flow(key: HashKey, home: Array, incident: Record, members: Record, flow: Record) -> None:
    incident.observations += 1
    incident.from_inside += any_contains(home, flow.client)
    incident.to_inside += any_contains(home, flow.server)
    incident.last, incident.has_news = max(incident.last, flow.last), True
    incident.packets += flow.new_packets
    incident.bytes += flow.new_bytes
    incident.requests += flow.new_requests
    incident.rejections += flow.new_rejections
    if flow.first or incident.flows == 0:
        incident.first = min(incident.first, flow.start)
        incident.flows += 1
        incident.answered += flow.outcome == ANSWERED
        incident.abandoned += flow.outcome == ABANDONED
        incident.refused += flow.outcome == REFUSED
        incident.strays += flow.outcome == STRAY
    most = max(incident.flows, LIMIT)  # an estimate must not claim more hosts than flows
    sources = min(most, add_distinct(members.sources, host_hash(key, flow.client)))
    targets = min(most, add_distinct(members.targets, host_hash(key, flow.server)))
    incident.sources = _add_host(incident.source_spread, incident.sources, sources, flow.client)
    incident.targets = _add_host(incident.target_spread, incident.targets, targets, flow.server)
    port = flow.server.port if has_ports(flow.protocol) else 65536 + flow.protocol
    if _set_bit(members.ports, port):
        _add_port(incident, port)
    if flow.outcome in (ANSWERED, ABANDONED):
        _add_answer(key, incident, members, flow)


@inline
def note_flagged(incident: Record, flow: Record) -> None:
    incident.longest_pause = max(incident.longest_pause, flow.time - incident.last_flagged)
    incident.last_flagged, incident.clock_offset = flow.time, flow.clock_offset
    incident.latest_client, incident.latest_server = flow.client, flow.server
    incident.latest_protocol = flow.protocol


@inline
def resembles(incident: Record, shares: int, flow: Record) -> bool:
    """Whether a flow that no tree flagged is part of the attack, as a scan's first flows are."""
    if shares & SAME_SERVER and not same_host(flow.server, incident.latest_server):
        return False
    if shares & SAME_CLIENT and not same_host(flow.client, incident.latest_client):
        return False
    same_protocol = flow.protocol == incident.latest_protocol
    if flow.protocol == NEIGHBOUR_LOOKUP and not same_protocol:
        return False
    if shares & SAME_PORT and not (
        same_protocol and flow.server.port == incident.latest_server.port
    ):
        return False
    return not shares & ONE_SIDED or (same_protocol and flow.new_one_sided > 0)


@inline
def reach(incident: Record) -> int:
    """How far in time from a flagged flow another can be, and still be counted with it."""
    return max(10 * SECOND, 4 * incident.longest_pause)


@inline
def severity_of(incident: Record, rules: Record) -> int:
    if 2 * incident.from_inside > incident.observations:
        return HIGH
    # A port that is open to the Internet answers every scanner, so a digest stays routine.
    is_routine = rules.is_probing and (incident.is_digest or incident.live_targets == 0)
    return LOW if is_routine else MEDIUM


@inline
def closing_time(incident: Record, rules: Record) -> int:
    """A slow attack gets a longer wait, so that its pauses do not split it."""
    if incident.is_digest and not incident.began_inside and rules.keyed == BY_SOURCE:
        return incident.opened + DAY
    quiet = min(max(rules.quiet, 8 * incident.longest_pause), LONGEST_QUIET)
    return incident.last_flagged + quiet


@inline
def due_time(incident: Record, rules: Record) -> int:
    closing = closing_time(incident, rules)
    return min(closing, incident.next_update) if incident.has_news else closing
