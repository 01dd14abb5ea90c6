"""The journal: all that a baseline is learned from, in fixed memory.

It has one entry for each contact, and one for each cell of the grid that a flow has fallen in.
Its times are seconds of observed traffic, so that a restart or a gap in a capture adds nothing.
"""

from typing import NamedTuple

import numpy as np

from edgeids.capture.batch import SECOND
from edgeids.detect.contacts import (
    LONG_SESSION,
    NOBODY,
    PULSE,
    contact_hash,
    feel_pulse,
    session_pace,
)
from edgeids.detect.reference import grid_step
from edgeids.detect.signs import BEACON, NEW_LISTENER, NEW_SERVICE, PLAIN, WEB
from edgeids.detect.suspicion import UNREPORTED
from edgeids.flows.directory import WAYS, find_or_add, new_directory, set_rank
from edgeids.flows.hashing import HashKey, combine
from edgeids.flows.outcome import ANSWERED
from edgeids.flows.packet import ENDPOINT, NEIGHBOUR_LOOKUP
from edgeids.intrinsics import clear
from edgeids.jit import Array, Record, inline, kernel, record, routine

CONTACTS, CELLS = 16384, 8192
LONGEST_GAP = 1800.0  # of a longer silence, only this much counts as observed
OCCASION = 1800.0
OCCASION_WORTH, MOST_OCCASIONS = 2 * 86400, 10  # what recurs outlasts what is merely recent
USERS = 4
NEW_CONTACT = 1 << BEACON | 1 << NEW_SERVICE | 1 << NEW_LISTENER
NOTABLE_LOAD = 250_000

_HISTORY = {
    "flows": "i8",  # 0 marks a free entry
    "first": "f8",
    "last": "f8",
    "counted": "f8",  # when the latest occasion began
    "occasions": "i8",
    "case": "i8",  # of the anomaly that it was part of; negated once that is accepted as normal
}
ENTRY = record(
    **_HISTORY,
    device="i8",
    peer="i8",
    service="i8",
    client=ENDPOINT,
    server=ENDPOINT,
    pulse=PULSE,
    is_reported="?",  # as a whole, and not merely for the size of a flow
    answered="i8",
    # The most of each, and the same without what was reported:
    load="f4",
    session_age="f4",
    session_pace="f4",
    clean_load="f4",
    clean_age="f4",
    clean_pace="f4",
    burst_bytes="f4",
    age="f4",
    # Its longest regular run:
    run_seconds="f4",
    period="f4",
    beat_size="f4",
    beats="i4",
)
CELL = record(
    **_HISTORY,
    client=ENDPOINT,  # of its first flow
    server=ENDPOINT,
    devices=("i8", (USERS,)),
    services=("i8", (USERS,)),
    users="i8",
)
CLOCK = record(observed="f8", latest="i8", flows="i8")


class Journal(NamedTuple):
    key: HashKey
    clock: Array
    contact_directory: Array
    contacts: Array
    cell_directory: Array
    cells: Array
    values: Array  # the kept features of each cell's first flow
    kept: Array  # their columns in the catalogue
    space: Array  # the columns that the grid is in
    units: Array


def new_journal(key: HashKey, kept: Array, space: Array, units: Array) -> Journal:
    contacts, cells = new_directory(CONTACTS), new_directory(CELLS)
    return Journal(
        key,
        np.zeros(1, CLOCK),
        contacts,
        np.zeros(len(contacts) * WAYS, ENTRY),
        cells,
        np.zeros(len(cells) * WAYS, CELL),
        np.zeros((len(cells) * WAYS, len(kept)), np.float32),
        kept,
        space,
        units,
    )


@inline
def _open(directory: Array, entries: Array, digest: int, now: float) -> int:
    slot = find_or_add(directory, entries, digest)
    entry = entries[slot]
    if entry.flows == 0:
        clear(entry)
        entry.first, entry.counted = now, -OCCASION
    if now - entry.counted >= OCCASION:
        entry.occasions, entry.counted = entry.occasions + 1, now
    entry.last = now
    return slot


@inline
def _rank(entry: Record, bonus: int, most: int) -> int:
    worth = MOST_OCCASIONS if entry.case < 0 else min(entry.occasions - 1 + bonus, most)
    return int(entry.last) + OCCASION_WORTH * worth


@inline
def _note_extremes(entry: Record, contact: Record, is_beat: bool) -> None:
    pulse, pace = entry.pulse, session_pace(contact)
    entry.load, entry.age = max(entry.load, pulse.load), max(entry.age, contact.age)
    entry.burst_bytes = max(entry.burst_bytes, pulse.burst_bytes)
    entry.session_pace = max(entry.session_pace, pace)
    entry.session_age = max(entry.session_age, contact.age if pace else 0.0)
    run = (pulse.last_beat - pulse.run_start) / SECOND
    if is_beat and run > entry.run_seconds:
        entry.run_seconds, entry.beats = run, pulse.beats
        entry.period, entry.beat_size = pulse.period, pulse.beat_size


@routine
def _note_contact(journal: Journal, flow: Record, contact: Record, mark: Record) -> None:
    digest = contact_hash(journal.key, contact.device, contact.peer, contact.service)
    now = journal.clock[0].observed
    slot = _open(journal.contact_directory, journal.contacts, digest, now)
    entry = journal.contacts[slot]
    # A large flow grows for a while before it is reported, so its size is trusted only later.
    if entry.counted == now and entry.case <= 0:
        entry.clean_load = entry.load
        entry.clean_age, entry.clean_pace = entry.session_age, entry.session_pace
    entry.device, entry.peer, entry.service = contact.device, contact.peer, contact.service
    entry.client, entry.server = flow.client, flow.server
    entry.flows += flow.first or entry.flows == 0
    entry.answered += flow.outcome == ANSWERED
    _note_extremes(entry, contact, feel_pulse(entry.pulse, flow, contact))
    is_accepted = entry.case < 0 and mark.case in (UNREPORTED, -entry.case)
    if mark.signs and not is_accepted:
        entry.case = max(entry.case, mark.case)
        entry.is_reported |= mark.signs & NEW_CONTACT != 0 or entry.occasions == 1
    # Visits to web sites and failures are most contacts, and the least worth remembering.
    is_routine = contact.service & PLAIN in WEB or entry.answered == 0
    is_notable = entry.load > NOTABLE_LOAD or entry.age > LONG_SESSION or entry.beats > 0
    bonus, most = (0, 2) if is_routine and not is_notable else (3, MOST_OCCASIONS)
    set_rank(journal.contact_directory, slot, _rank(entry, bonus, most))


@inline
def _cell_hash(journal: Journal, values: Array) -> int:
    digest = 0
    for at in range(len(journal.space)):
        step = grid_step(values[journal.space[at]] / journal.units[at])
        digest = combine(journal.key, digest, step)
    return digest


@routine
def _note_cell(
    journal: Journal, flow: Record, values: Array, contact: Record, mark: Record
) -> None:
    now = journal.clock[0].observed
    slot = _open(journal.cell_directory, journal.cells, _cell_hash(journal, values), now)
    cell, device = journal.cells[slot], contact.device or contact.client
    if cell.flows == 0:
        cell.client, cell.server = flow.client, flow.server
        for at in range(len(journal.kept)):
            journal.values[slot, at] = values[journal.kept[at]]
    cell.flows += 1
    if mark.is_strange and cell.case >= 0:
        cell.case = max(cell.case, mark.case, UNREPORTED)
    is_listed = cell.users == USERS
    for at in range(cell.users):
        is_listed |= cell.devices[at] == device and cell.services[at] == contact.service
    if not is_listed:
        cell.devices[cell.users], cell.services[cell.users] = device, contact.service
        cell.users += 1
    set_rank(journal.cell_directory, slot, _rank(cell, 0, MOST_OCCASIONS))


@kernel
def note_flows(
    journal: Journal, flows: Array, values: Array, contacts: Array, usable: Array, marks: Array
) -> None:
    clock = journal.clock[0]
    for row in range(len(flows)):
        flow = flows[row]
        if clock.latest:
            clock.observed += min(max(0, flow.time - clock.latest) / SECOND, LONGEST_GAP)
        clock.latest = flow.time
        if not usable[row] or flow.protocol == NEIGHBOUR_LOOKUP:
            continue
        clock.flows += flow.first
        if contacts[row].device != NOBODY:
            _note_contact(journal, flow, contacts[row], marks[row])
        if flow.measured:
            _note_cell(journal, flow, values[row], contacts[row], marks[row])
