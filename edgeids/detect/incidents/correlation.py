"""Verdicts on flows become evidence against hosts, and enough of it an incident."""

from typing import Annotated, NamedTuple

from edgeids.detect.allow import NO_RULE, allowing_rule
from edgeids.detect.incidents.members import is_another_service
from edgeids.detect.incidents.record import (
    NAMED,
    OPEN,
    UPDATE,
    due_time,
    note_flagged,
    reach,
    severity_of,
)
from edgeids.detect.incidents.table import (
    EVIDENCE_LIFE,
    FIRST_UPDATE,
    NEVER,
    NO_INCIDENT,
    OF_ONE_HOST,
    IncidentTable,
    Policy,
    add_to,
    count_history,
    fire_timer,
    incident_of,
    is_alike,
    is_apart,
    open_incident,
    remember_flow,
    report,
    subject_of,
)
from edgeids.flows.observation import OBSERVATION
from edgeids.kernels import Array, Flags, FloatRows, Floats, Ints, Record, inline, kernel, routine
from edgeids.kinds.kind import BY_VICTIM, SAME_CLIENT, SAME_PORT, SAME_SERVER
from edgeids.structures.directory import ABSENT, find, find_or_add, guard_of, set_rank
from edgeids.units import DAY, SECOND

# A host under attack fails its customers too, and the trees flag their retries. A further attack
# on the same service must show this many times the evidence, with no longer pause.
BESIDE_ATTACK, BESIDE_ATTACK_PAUSE = 10, 10 * SECOND


@inline
def _breadth(incident: Record, shares: int) -> int:
    """Grows when flows that did not resemble the incident may have come to."""
    senders = min(incident.sources, NAMED) if shares & SAME_CLIENT else 0
    targets = min(incident.targets, NAMED) if shares & SAME_SERVER else 0
    return senders + targets + (min(incident.ports, NAMED) if shares & SAME_PORT else 0)


@routine
def _join(table: IncidentTable, policy: Policy, slot: int, flow: Record, flagged: bool) -> None:
    incident, state = table.incidents[slot], table.state[0]
    rules, insiders = policy.kinds[incident.kind], incident.insiders
    opening, breadth = incident.observations == 0, _breadth(incident, rules.shares)
    has_paused = flow.time - incident.last_flagged > reach(incident)
    if not incident.has_news:
        incident.next_update = max(incident.next_update, flow.time + SECOND)
    if flagged:
        note_flagged(incident, flow)
    add_to(table, slot, flow)
    if opening or has_paused or _breadth(incident, rules.shares) > breadth:
        count_history(table, policy, slot, flow)
    if incident.insiders > insiders:  # another of the site's own hosts should not wait for hours
        incident.next_update = min(incident.next_update, flow.time + FIRST_UPDATE)
    severity = severity_of(incident, rules)
    if opening or severity < incident.severity:
        incident.severity = severity
        report(table, slot, OPEN if opening else UPDATE, flow.time)
    state.next_due = min(state.next_due, due_time(incident, rules))


@inline
def _weigh(suspect: Record, rules: Record, flow: Record, is_beside_attack: bool) -> bool:
    """Add a verdict to the evidence; True if that is now enough."""
    pause = flow.time - suspect.last
    life = BESIDE_ATTACK_PAUSE if is_beside_attack else EVIDENCE_LIFE
    if pause > life or suspect.evidence == 0:
        suspect.evidence, suspect.longest_pause = 0.0, 0
    else:
        suspect.longest_pause = max(suspect.longest_pause, pause)
    suspect.last = flow.time
    suspect.evidence += 1 + flow.new_packets // rules.packets_a_verdict
    return suspect.evidence >= rules.evidence_needed * (BESIDE_ATTACK if is_beside_attack else 1)


@inline
def _choose(
    table: IncidentTable, policy: Policy, suspect: Record, kind: int, flow: Record
) -> tuple[int, bool]:
    """Which of a suspect's incidents a flow joins or would open, and if its service has another."""
    free, shares_service = OF_ONE_HOST - 1, False
    for number in range(OF_ONE_HOST):
        slot = incident_of(table, suspect, number)
        if slot == NO_INCIDENT:
            free = min(free, number)
        elif not is_apart(table, policy, slot, flow):
            return number, False
        elif not is_another_service(table.incidents[slot], policy.kinds[kind].splits, flow):
            shares_service = True
    return free, shares_service


@inline
def _accuse(
    table: IncidentTable, policy: Policy, kind: int, flow: Record, values: Array, confidence: float
) -> bool:
    """Take a verdict against a flow; True if the flow is now part of an incident."""
    digest, rules = subject_of(table.key, policy, kind, flow), policy.kinds[kind]
    place = find_or_add(table.directory, table.suspects, digest, flow.guarded)
    suspect, rank = table.suspects[place], flow.time // SECOND + guard_of(place, flow.guarded)
    number, shares_service = _choose(table, policy, suspect, kind, flow)
    if incident_of(table, suspect, number) == NO_INCIDENT:
        if not _weigh(suspect, rules, flow, shares_service and rules.keyed == BY_VICTIM):
            set_rank(table.directory, place, rank + (number > 0) * DAY // SECOND)
            return False
        if open_incident(table, policy, suspect, kind, flow, number):
            opened = table.incidents[suspect.slots[number]]
            opened.confidence = confidence
            for column in range(len(values)):
                opened.values[column] = values[column]
    slot = suspect.slots[number] + 0
    # Whoever has an incident of their own outranks any number of newcomers.
    set_rank(table.directory, place, rank + (not table.incidents[slot].is_digest) * DAY // SECOND)
    _join(table, policy, slot, flow, True)
    return True


@inline
def _alike_incident(table: IncidentTable, policy: Policy, kind: int, flow: Record) -> int:
    place = find(table.directory, subject_of(table.key, policy, kind, flow))
    for number in range(0 if place == ABSENT else OF_ONE_HOST):
        slot = incident_of(table, table.suspects[place], number)
        if slot != NO_INCIDENT:
            is_recent = flow.time - table.incidents[slot].last_flagged <= reach(
                table.incidents[slot]
            )
            if is_recent and is_alike(table, policy, slot, flow):
                return slot
    return NO_INCIDENT


@inline
def _join_alike(table: IncidentTable, policy: Policy, flow: Record, verdict: int) -> int:
    """Count a flow in the incidents that it resembles; return the kind of one of them, or 0."""
    joined = 0
    for kind in range(1, len(table.kinds)):
        # Whoever scans a flooded host is no part of the flood.
        may_join = verdict == 0 or (verdict != kind and policy.kinds[kind].shares & SAME_CLIENT)
        if table.kinds[kind].open and may_join:
            slot = _alike_incident(table, policy, kind, flow)
            if slot != NO_INCIDENT:
                _join(table, policy, slot, flow, False)
                joined = kind
    return joined


@inline
def _take(
    table: IncidentTable,
    policy: Policy,
    flow: Record,
    values: Array,
    verdict: int,
    confidence: float,
) -> tuple[int, bool]:
    """The verdict that stands, and whether the flow is accounted for by a rule or an incident."""
    rule = allowing_rule(policy.allow, flow, verdict)
    if rule != NO_RULE:
        policy.allow[rule].hits += verdict != 0
        return 0, True
    verdict = verdict if policy.kinds[verdict].enabled else 0
    table.kinds[verdict].verdicts += 1
    is_accused = verdict != 0 and _accuse(table, policy, verdict, flow, values, confidence)
    joined = _join_alike(table, policy, flow, verdict)
    if not is_accused:
        remember_flow(table, flow, verdict, joined)
    return verdict, is_accused or joined != 0


class Judged(NamedTuple):
    """Observations with the trees' verdicts. `correlate` amends those and fills `explained`."""

    flows: Annotated[Array, OBSERVATION]
    values: FloatRows
    verdicts: Ints
    confidences: Floats
    explained: Flags


@kernel
def correlate(
    table: IncidentTable, policy: Policy, judged: Judged, at: int, now: int, closing_all: bool
) -> tuple[int, bool]:
    """Take the observations from `at` on, then fire the timers due before `now`.

    Stops early when `reports` is full. Returns where to go on from, and whether all was done.
    """
    state, flows = table.state[0], judged.flows
    while state.reports + len(table.kinds) <= len(table.reports):  # a flow can raise one of each
        is_last = at == len(flows)
        if not is_last and not flows[at].scored:
            judged.verdicts[at], judged.explained[at] = 0, False
            at += 1
            continue
        until = now if is_last else flows[at].time
        if state.next_due < (NEVER if is_last and closing_all else until):
            fire_timer(table, policy, until, is_last and closing_all)
        elif is_last:
            return at, True
        else:
            verdict, confidence = judged.verdicts[at], judged.confidences[at]
            taken = _take(table, policy, flows[at], judged.values[at], verdict, confidence)
            judged.verdicts[at], judged.explained[at] = taken
            at += 1
    return at, False
