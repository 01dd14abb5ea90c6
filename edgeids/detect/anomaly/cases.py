"""Evidence against each host: signs in, anomaly incidents out.

Anomalies have an incident table of their own, because they are keyed on a device and not on an
address, and because many devices that start to do the same thing share one incident.
"""

import math
from typing import Annotated, NamedTuple

import numpy as np

from edgeids.decode.packet import ENDPOINT
from edgeids.detect.allow import NO_RULE, allowing_rule, comes_with_allowed_attack
from edgeids.detect.anomaly.contacts import NOBODY, OUTWARD, SERVED, contact_hash
from edgeids.detect.anomaly.signs import (
    ACTIVITY,
    BEACON,
    NEW_LISTENER,
    NEW_SERVICE,
    SESSION,
    SHAPE,
    SIGN,
    SIGNS,
    STRONG,
    UPLOAD,
    Batch,
    is_guarded,
)
from edgeids.detect.incidents.record import LISTED, due_time, note_flagged, severity_of
from edgeids.detect.incidents.table import (
    EVIDENCE_LIFE,
    NEVER,
    NO_INCIDENT,
    IncidentTable,
    Policy,
    add_to,
    assign,
    fire_timer,
    incident_of,
    new_incident_table,
    open_incident,
)
from edgeids.flows.observation import OBSERVATION
from edgeids.kernels import Array, Record, inline, kernel, lasting, record, routine
from edgeids.kernels.intrinsics import clear
from edgeids.kinds.kind import ANOMALY
from edgeids.structures.directory import (
    SET,
    find_or_add,
    new_directory,
    remember,
    set_rank,
    unseen_for,
)
from edgeids.structures.hashing import HashKey, derive_key, same_host
from edgeids.units import DAY, MINUTE, SECOND

# A known attack's first flows are strange too, so the trees get this long to claim them.
HOLD = 20 * SECOND
REMINDER = 7 * DAY  # a service or beacon that was reported opens no new incident for this long
LONG_REMINDER = 35 * DAY  # for one within the site that takes no passwords, as on a patch day
REMEMBERED = 32768
_LASTING_KEY = derive_key(0)
FINDINGS = len(SIGNS) + BEACON + 1
UNREPORTED = 1  # in place of a case's number

FINDING = record(sign=SIGN, flow=OBSERVATION, lof="f8", ldof="f8")
HOST = record(id="i8", endpoint=ENDPOINT)
CASE = record(number="i8", serial="i8", hosts="i8")
# Why a flow must not be learned from.
MARK = record(case="i8", signs="i8", is_known="?", is_strange="?")


@lasting
class Suspicion(NamedTuple):
    """The three arrays in the middle have a row for each slot of the table."""

    table: IncidentTable
    cases: Annotated[Array, CASE]
    findings: Annotated[Array, FINDING, 2]  # [slot, `_place_of` the sign]; free if its weight is 0
    hosts: Annotated[Array, HOST, 2]  # [slot, the first few]
    seen: Annotated[Array, SET]
    reported: Annotated[Array, SET]  # services and beacons; its key and clock outlast a restart


def new_reported() -> Array:
    return new_directory(REMEMBERED // 2)


def new_suspicion(key: HashKey) -> Suspicion:
    table = new_incident_table(key, 2)  # room for one kind from both sides, twice over
    table = table._replace(kinds=np.zeros(ANOMALY + 1, table.kinds.dtype))
    slots = len(table.incidents)
    findings, hosts = np.zeros((slots, FINDINGS), FINDING), np.zeros((slots, LISTED), HOST)
    memories = new_directory(REMEMBERED), new_reported()
    return Suspicion(table, np.zeros(slots, CASE), findings, hosts, *memories)


@routine
def _suspect(table: IncidentTable, digest: int, second: int) -> Record:
    place = find_or_add(table.directory, table.suspects, digest)
    has_incident = incident_of(table, table.suspects[place]) != NO_INCIDENT
    set_rank(table.directory, place, second + has_incident * DAY // SECOND)
    return table.suspects[place]


@inline
def _topic(key: HashKey, sign: Record) -> int:
    """Equal for hosts that are doing the same new thing."""
    is_anywhere = sign.sign in (NEW_SERVICE, SHAPE)
    return contact_hash(key, -1 - sign.sign, NOBODY if is_anywhere else sign.peer, sign.service)


@inline
def _reminder(sign: Record) -> int:
    is_within = not sign.service & (OUTWARD | SERVED) and not is_guarded(sign.service)
    return LONG_REMINDER if sign.sign == NEW_SERVICE and is_within else REMINDER


@inline
def _is_allowed(policy: Policy, flow: Record, sign: Record) -> bool:
    rule = allowing_rule(policy.allow, flow, ANOMALY)
    if rule != NO_RULE:
        policy.allow[rule].hits += sign.weight >= STRONG or sign.sign == ACTIVITY
        return True
    if sign.sign in (UPLOAD, SESSION):
        return False
    return comes_with_allowed_attack(policy.allow, flow, sign.sign == ACTIVITY)


@inline
def _add_evidence(seen: Array, key: HashKey, host: Record, sign: Record, now: int) -> None:
    """Activity adds up flow by flow. Any other sign counts once at each weight."""
    host.evidence *= math.exp(-(now - host.last) / EVIDENCE_LIFE)
    host.last = now
    topic = SHAPE if sign.sign == SHAPE else _topic(key, sign)
    digest = contact_hash(key, sign.host, topic, int(100 * sign.weight))
    is_fresh = remember(seen, digest, now // SECOND) > EVIDENCE_LIFE // SECOND
    if is_fresh or sign.sign == ACTIVITY:
        host.evidence += sign.weight


@inline
def _open_case(suspicion: Suspicion, policy: Policy, host: Record, flow: Record) -> None:
    table = suspicion.table
    if open_incident(table, policy, host, ANOMALY, flow, 0):
        incident, case = table.incidents[host.slots[0]], suspicion.cases[host.slots[0]]
        incident.next_update, incident.has_news = flow.time + HOLD, True
        case.number = flow.time + flow.clock_offset + UNREPORTED + incident.serial
        case.serial, case.hosts = incident.serial, 0
        for number in range(FINDINGS):
            clear(suspicion.findings[host.slots[0] + 0, number])


@inline
def _add_host(suspicion: Suspicion, slot: int, sign: Record, endpoint: Record) -> None:
    case, hosts = suspicion.cases[slot], suspicion.hosts[slot]
    for at in range(case.hosts):
        if hosts[at].id == sign.host or same_host(hosts[at].endpoint, endpoint):
            return
    if case.hosts < LISTED:
        hosts[case.hosts].id, hosts[case.hosts].endpoint = sign.host, endpoint
        case.hosts += 1


@inline
def _is_same(kept: Record, sign: Record) -> bool:
    return (kept.host, kept.peer, kept.service) == (sign.host, sign.peer, sign.service)


@inline
def _place_of(findings: Array, sign: Record, now: int) -> int:
    """A second upload, session or beacon has a place of its own, or the first would hide it."""
    first = findings[sign.sign].sign
    if sign.sign > BEACON or first.weight < STRONG or first.peer == sign.peer:
        return sign.sign
    second = findings[len(SIGNS) + sign.sign]
    if not _is_same(second.sign, sign) and now - second.flow.time > EVIDENCE_LIFE:
        clear(second)
    return len(SIGNS) + sign.sign


@routine
def _add_finding(suspicion: Suspicion, slot: int, sign: Record, batch: Batch) -> None:
    """Keep the latest of each sign for the contact that showed it first, or most strongly."""
    incident, flow = suspicion.table.incidents[slot], batch.flows[sign.row]
    finding = suspicion.findings[slot, _place_of(suspicion.findings[slot], sign, flow.time)]
    judged, kept = batch.strangeness[sign.row], finding.sign
    is_client = sign.host == batch.contacts[sign.row].client
    _add_host(suspicion, slot, sign, flow.client if is_client else flow.server)
    if sign.weight >= STRONG > kept.weight and incident.update_gap:  # news that should not wait
        incident.next_update = min(incident.next_update, flow.time + HOLD)
    if sign.weight > kept.weight or (_is_same(kept, sign) and sign.amount >= kept.amount):
        finding.sign, finding.flow, finding.lof, finding.ldof = sign, flow, judged.lof, judged.ldof


@inline
def _join(table: IncidentTable, policy: Policy, slot: int, flow: Record) -> None:
    incident, rules = table.incidents[slot], policy.kinds[ANOMALY]
    if not incident.has_news:
        incident.next_update = max(incident.next_update, flow.time + SECOND)
    note_flagged(incident, flow)
    add_to(table, slot, flow)
    incident.severity = severity_of(incident, rules)
    table.kinds[ANOMALY].verdicts += 1
    table.state[0].next_due = min(table.state[0].next_due, due_time(incident, rules))


@routine
def _weigh(suspicion: Suspicion, policy: Policy, sign: Record, batch: Batch, mark: Record) -> None:
    table, flow = suspicion.table, batch.flows[sign.row]
    key, second, needed = table.key, flow.time // SECOND, policy.kinds[ANOMALY].evidence_needed
    host = _suspect(table, contact_hash(key, sign.host, NOBODY, 0), second)
    _add_evidence(suspicion.seen, key, host, sign, flow.time)
    is_open = incident_of(table, host) != NO_INCIDENT
    is_telling = sign.weight >= STRONG or sign.sign == ACTIVITY
    told = contact_hash(_LASTING_KEY, sign.host, _topic(_LASTING_KEY, sign), -1)
    minute = (flow.time + flow.clock_offset) // MINUTE
    if not is_open and unseen_for(suspicion.reported, told, minute) < _reminder(sign) // MINUTE:
        host.evidence, mark.case = max(0.0, host.evidence - sign.weight), mark.case or UNREPORTED
        mark.signs |= 1 << sign.sign
        return
    if host.evidence < needed and not (is_open and is_telling):
        return
    topic = _suspect(table, _topic(key, sign), second)
    if not is_open and incident_of(table, topic) != NO_INCIDENT:
        assign(table, host, topic.slots[0] + 0)
    elif not is_open:
        _open_case(suspicion, policy, host, flow)
    assign(table, topic, host.slots[0] + 0)
    host.evidence = 0.0
    if sign.sign in (BEACON, NEW_SERVICE, NEW_LISTENER):
        remember(suspicion.reported, told, minute)
    _add_finding(suspicion, host.slots[0] + 0, sign, batch)
    if mark.case <= UNREPORTED:
        _join(table, policy, host.slots[0] + 0, flow)
    mark.case, mark.is_known = suspicion.cases[host.slots[0]].number, mark.is_known or sign.is_known
    mark.signs |= 1 << sign.sign


@kernel
def gather(
    suspicion: Suspicion,
    policy: Policy,
    batch: Batch,
    signs: Annotated[Array, SIGN],
    marks: Annotated[Array, MARK],
    at: int,
    now: int,
    closing_all: bool,
) -> tuple[int, bool]:
    """Take the signs from `at` on, then fire the timers due before `now`.

    Stops at each report, while its findings are there to be read. Returns where to go on from,
    and whether all was done.
    """
    table, state = suspicion.table, suspicion.table.state[0]
    while state.reports == 0:
        is_last = at == len(signs)
        until = now if is_last else batch.flows[signs[at].row].time
        if state.next_due < (NEVER if is_last and closing_all else until):
            fire_timer(table, policy, until, is_last and closing_all)
        elif is_last:
            return at, True
        else:
            sign = signs[at]
            if not _is_allowed(policy, batch.flows[sign.row], sign):
                _weigh(suspicion, policy, sign, batch, marks[sign.row])
            at += 1
    return at, False
