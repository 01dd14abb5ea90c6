"""The incident table: room for each attack, and the reports that open, update and close it."""

from typing import NamedTuple

import numpy as np

from edgeids.capture.batch import SECOND
from edgeids.detect.incident import (
    CLOSE,
    DAY,
    HOUR,
    INCIDENT,
    MEMBERS,
    UPDATE,
    add_flow,
    closing_time,
    due_time,
    note_flagged,
    reach,
    resembles,
)
from edgeids.detect.kinds import BY_SOURCE
from edgeids.detect.networks import any_contains
from edgeids.flows.directory import WAYS, new_directory
from edgeids.flows.hashing import HashKey, combine, host_hash
from edgeids.flows.observation import OBSERVATION
from edgeids.intrinsics import clear
from edgeids.jit import Array, Record, inline, record, routine

MOST_OPEN = 32  # of one kind from one side; further ones fold into a digest
OUTSIDERS_A_DAY = 3  # attackers outside that get an incident each, before a digest takes over
SUSPECTS = 16384
HISTORY = 8192
REPORTS = 64
EVIDENCE_LIFE = 1800 * SECOND
FIRST_UPDATE, LONGEST_UPDATE_GAP = 10 * SECOND, 6 * HOUR
NEVER = 1 << 62
NO_INCIDENT = -1

SUSPECT = record(evidence="f8", last="i8", longest_pause="i8", slot="i8", serial="i8")
KIND_STATE = record(open="i8", verdicts="i8", outsiders="i8", outsiders_since="i8")
TABLE_STATE = record(serial="i8", slots_used="i8", next_due="i8", remembered="i8", reports="i8")
REMEMBERED = record(flow=OBSERVATION, verdict="i8")


class Policy(NamedTuple):
    """What the settings and the model decide. It can be swapped while incidents are open."""

    kinds: Array
    home: Array
    allow: Array


class IncidentTable(NamedTuple):
    key: HashKey
    incidents: Array
    members: Array
    directory: Array
    suspects: Array  # hosts that were flagged, whether or not they have an incident yet
    history: Array  # recent flows, to count an attack from its start once it is recognised
    kinds: Array
    state: Array
    reports: Array


def new_incident_table(key: HashKey, kinds: int) -> IncidentTable:
    slots, directory = kinds * 2 * (MOST_OPEN + 1), new_directory(SUSPECTS)
    state = np.zeros(1, TABLE_STATE)
    state["next_due"] = NEVER
    return IncidentTable(
        key,
        np.zeros(slots, INCIDENT),
        np.zeros(slots, MEMBERS),
        directory,
        np.zeros(len(directory) * WAYS, SUSPECT),
        np.zeros(HISTORY, REMEMBERED),
        np.zeros(kinds, KIND_STATE),
        state,
        np.zeros(REPORTS, INCIDENT),
    )


@inline
def subject_of(key: HashKey, policy: Policy, kind: int, flow: Record) -> int:
    host = flow.client if policy.kinds[kind].keyed == BY_SOURCE else flow.server
    return combine(key, host_hash(key, host), kind)


@inline
def incident_of(table: IncidentTable, suspect: Record) -> int:
    is_current = suspect.serial and table.incidents[suspect.slot].serial == suspect.serial
    return suspect.slot if is_current else NO_INCIDENT


@routine
def report(table: IncidentTable, slot: int, phase: int, now: int) -> None:
    incident, state = table.incidents[slot], table.state[0]
    incident.phase, incident.time, incident.has_news = phase, now, False
    incident.update_gap = min(max(FIRST_UPDATE, 4 * incident.update_gap), LONGEST_UPDATE_GAP)
    incident.next_update = now + incident.update_gap
    table.reports[state.reports] = table.incidents[slot]
    state.reports += 1
    if phase == CLOSE:
        incident.serial = 0
        table.kinds[incident.kind].open -= 1


@inline
def fire_timer(table: IncidentTable, policy: Policy, now: int, closing_all: bool) -> None:
    """Report the incident that is due first, if that is before `now`."""
    state, earliest = table.state[0], NO_INCIDENT
    state.next_due = NEVER
    for slot in range(state.slots_used):
        incident = table.incidents[slot]
        if incident.serial and due_time(incident, policy.kinds[incident.kind]) < state.next_due:
            earliest, state.next_due = slot, due_time(incident, policy.kinds[incident.kind])
    if earliest == NO_INCIDENT or (state.next_due >= now and not closing_all):
        return
    incident = table.incidents[earliest]
    closes = state.next_due >= min(now, closing_time(incident, policy.kinds[incident.kind]))
    report(table, earliest, CLOSE if closes else UPDATE, min(now, state.next_due))


@inline
def _find_room(
    table: IncidentTable, policy: Policy, kind: int, inside: bool, now: int
) -> tuple[int, bool]:
    """The slot for a new attack, and whether it is a digest's, which may be open already."""
    rules, free, digest, peers = policy.kinds[kind], table.state[0].slots_used, NO_INCIDENT, 0
    for slot in range(table.state[0].slots_used):
        other = table.incidents[slot]
        if other.serial == 0:
            free = min(free, slot)
        elif other.began_inside == inside:
            peers += other.kind == kind and not other.is_digest
            both_probe = rules.is_probing and policy.kinds[other.kind].is_probing and not inside
            if other.is_digest and (other.kind == kind or both_probe):
                digest = slot
    folds = peers >= MOST_OPEN
    if not inside and rules.keyed == BY_SOURCE:
        budget = table.kinds[0 if rules.is_probing else kind]  # scans and sweeps share one
        if now - budget.outsiders_since > DAY:
            budget.outsiders, budget.outsiders_since = 0, now
        budget.outsiders += 1
        folds = folds or budget.outsiders > OUTSIDERS_A_DAY
    return (digest if folds and digest != NO_INCIDENT else free), folds


@inline
def _count_history(table: IncidentTable, policy: Policy, slot: int) -> None:
    """Add the flows that led up to the verdict, back to the first long pause."""
    incident, remembered = table.incidents[slot], table.state[0].remembered
    shares, since = policy.kinds[incident.kind].shares, incident.opened
    subject = subject_of(table.key, policy, incident.kind, incident.example)
    for back in range(1, min(remembered, HISTORY) + 1):
        entry = table.history[(remembered - back) % HISTORY]
        if since - entry.flow.time > reach(incident):
            break
        flagged = entry.verdict == incident.kind
        if (
            subject_of(table.key, policy, incident.kind, entry.flow) == subject
            if flagged
            else resembles(incident, shares, entry.flow)
        ):
            add_flow(table.key, policy.home, incident, table.members[slot], entry.flow)
            since = entry.flow.time


@routine
def open_incident(
    table: IncidentTable, policy: Policy, suspect: Record, kind: int, flow: Record
) -> bool:
    """Give a suspect an incident; False if that is a digest which was open already."""
    state, inside = table.state[0], any_contains(policy.home, flow.client)
    slot, is_digest = _find_room(table, policy, kind, inside, flow.time)
    incident = table.incidents[slot]
    is_new = incident.serial == 0
    if is_new:
        clear(incident)
        clear(table.members[slot])
        state.serial += 1
        state.slots_used = max(state.slots_used, slot + 1)
        table.kinds[kind].open += 1
        incident.serial, incident.kind, incident.example = state.serial, kind, flow
        incident.is_digest, incident.began_inside = is_digest, inside
        incident.opened = incident.first = incident.last_flagged = flow.time
        incident.longest_pause = suspect.longest_pause
        note_flagged(incident, flow)
        _count_history(table, policy, slot)
    suspect.slot, suspect.serial, suspect.evidence = slot, incident.serial, 0.0
    return is_new
