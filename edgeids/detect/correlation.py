"""Verdicts on flows become evidence against hosts, and enough of it an incident."""

from typing import NamedTuple

from edgeids.capture.batch import SECOND
from edgeids.detect.allow import NO_RULE, allowing_rule
from edgeids.detect.incident import (
    DAY,
    OPEN,
    UPDATE,
    add_flow,
    due_time,
    note_flagged,
    reach,
    resembles,
    severity_of,
)
from edgeids.detect.incidents import (
    EVIDENCE_LIFE,
    HISTORY,
    NEVER,
    NO_INCIDENT,
    IncidentTable,
    Policy,
    fire_timer,
    incident_of,
    open_incident,
    report,
    subject_of,
)
from edgeids.flows.directory import ABSENT, find, find_or_add, set_rank
from edgeids.jit import Array, Record, inline, kernel, routine


@routine
def _join(table: IncidentTable, policy: Policy, slot: int, flow: Record, opening: bool) -> None:
    incident, state = table.incidents[slot], table.state[0]
    rules = policy.kinds[incident.kind]
    if not incident.has_news:
        incident.next_update = max(incident.next_update, flow.time + SECOND)
    add_flow(table.key, policy.home, incident, table.members[slot], flow)
    severity = severity_of(incident, rules)
    if opening or severity < incident.severity:
        incident.severity = severity
        report(table, slot, OPEN if opening else UPDATE, flow.time)
    state.next_due = min(state.next_due, due_time(incident, rules))


@inline
def _weigh(suspect: Record, rules: Record, flow: Record) -> None:
    pause = flow.time - suspect.last
    if pause > EVIDENCE_LIFE or suspect.evidence == 0:
        suspect.evidence, suspect.longest_pause = 0.0, 0
    else:
        suspect.longest_pause = max(suspect.longest_pause, pause)
    suspect.last = flow.time
    suspect.evidence += 1 + flow.new_packets // rules.packets_a_verdict


@inline
def _accuse(
    table: IncidentTable, policy: Policy, kind: int, flow: Record, values: Array, confidence: float
) -> bool:
    """Take a verdict against a flow; True if the flow is now part of an incident."""
    digest = subject_of(table.key, policy, kind, flow)
    place = find_or_add(table.directory, table.suspects, digest)
    suspect, opening = table.suspects[place], False
    if incident_of(table, suspect) == NO_INCIDENT:
        _weigh(suspect, policy.kinds[kind], flow)
        if suspect.evidence < policy.kinds[kind].evidence_needed:
            set_rank(table.directory, place, flow.time // SECOND)
            return False
        opening = open_incident(table, policy, suspect, kind, flow)
    incident = table.incidents[suspect.slot]
    # Whoever has an incident of their own outranks any number of newcomers.
    set_rank(table.directory, place, (flow.time + (0 if incident.is_digest else DAY)) // SECOND)
    if opening:
        incident.confidence = confidence
        for column in range(len(values)):
            incident.values[column] = values[column]
    note_flagged(incident, flow)
    _join(table, policy, suspect.slot, flow, opening)
    return True


@inline
def _join_resembling(table: IncidentTable, policy: Policy, flow: Record) -> bool:
    for kind in range(1, len(table.kinds)):
        if table.kinds[kind].open == 0:
            continue
        place = find(table.directory, subject_of(table.key, policy, kind, flow))
        slot = NO_INCIDENT if place == ABSENT else incident_of(table, table.suspects[place])
        if slot != NO_INCIDENT:
            incident = table.incidents[slot]
            is_recent = flow.time - incident.last_flagged <= reach(incident)
            if is_recent and resembles(incident, policy.kinds[kind].shares, flow):
                _join(table, policy, slot, flow, False)
                return True
    return False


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
    if verdict and _accuse(table, policy, verdict, flow, values, confidence):
        return verdict, True
    if not verdict and _join_resembling(table, policy, flow):
        return verdict, True
    entry = table.history[table.state[0].remembered % HISTORY]
    entry.flow, entry.verdict = flow, verdict
    table.state[0].remembered += 1
    return verdict, False


class Judged(NamedTuple):
    """Observations with the trees' verdicts. `correlate` amends those and fills `explained`."""

    flows: Array
    values: Array
    verdicts: Array
    confidences: Array
    explained: Array


@kernel
def correlate(
    table: IncidentTable, policy: Policy, judged: Judged, at: int, now: int, closing_all: bool
) -> tuple[int, bool]:
    """Take the observations from `at` on, then fire the timers due before `now`.

    Stops early when `reports` is full. Returns where to go on from, and whether all was done.
    """
    state, flows = table.state[0], judged.flows
    while state.reports < len(table.reports):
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
