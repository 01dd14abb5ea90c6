"""Keeping the journal of a site: what goes in, what is held back and what is struck out."""

from pathlib import Path

import numpy as np

from edgeids.alerts.eve import Event
from edgeids.capture.batch import SECOND
from edgeids.config import Config
from edgeids.detect.archive import reporting_damage
from edgeids.detect.contacts import identify
from edgeids.detect.detector import Scores
from edgeids.detect.journal import new_journal, note_flows
from edgeids.detect.kinds import BY_VICTIM
from edgeids.detect.model import Model
from edgeids.detect.report import Report
from edgeids.detect.signs import BEACON
from edgeids.detect.space import KEPT, space_for, units_of
from edgeids.detect.suspicion import MARK, UNREPORTED
from edgeids.errors import InputError
from edgeids.flows.catalogue import COLUMNS
from edgeids.flows.hashing import HashKey
from edgeids.flows.observation import Observations
from edgeids.jit import Array, Record
from edgeids.learn.site.journal_file import Notes, Snapshot, places_in, read_snapshot

LEAST_FLOWS = 50
LEAD_UP = 60.0  # seconds before an incident's first counted flow that are struck out with it
SITE_WIDE = 3  # devices
INCIDENTS_KEPT = 1000


class Notebook:
    """Give `add` to a pipeline as a watcher, and `hear` as a listener."""

    def __init__(self, model: Model, config: Config, key: HashKey) -> None:
        self.is_settled = False
        self._journal = new_journal(key, _columns(KEPT), np.zeros(0), np.zeros(0))
        self._incidents: dict[str, int] = {}  # the case of each recent anomaly's incident id
        self.follow(model, config)

    def follow(self, model: Model, config: Config) -> None:
        self._features = features = space_for(model.reference.features)
        self._journal = self._journal._replace(space=_columns(features), units=units_of(features))

    @property
    def observed(self) -> float:
        """Seconds of traffic."""
        return float(self._journal.clock["observed"][0])

    @property
    def flows(self) -> int:
        return int(self._journal.clock["flows"][0])

    def add(self, observations: Observations, scores: Scores) -> None:
        flows = observations.flows
        usable = flows["scored"] & ~scores.explained & (scores.verdicts == 0)
        marks = np.zeros(len(flows), MARK)
        if scores.marks is not None and self.is_settled:
            marks = scores.marks
        elif scores.marks is not None:
            # The first week is full of news, and only a known device's new beacon is held back.
            is_held = scores.marks["is_known"] & (scores.marks["signs"] & 1 << BEACON != 0)
            marks[is_held] = scores.marks[is_held]
        self.note(observations, usable, marks)

    def note(self, observations: Observations, usable: Array, marks: Array) -> None:
        contacts = identify(*observations)
        note_flows(self._journal, *observations, contacts, usable, marks)

    def hear(self, report: Report, event: Event) -> None:
        if not report.case:
            self._strike_out(report)
            return
        self._incidents[event["alert"]["context"]["incident_id"]] = report.case.number
        if len(self._incidents) > INCIDENTS_KEPT:
            del self._incidents[next(iter(self._incidents))]
        if not self.is_settled and len(report.case.hosts) >= SITE_WIDE:
            self._accept(report.case.number)

    def accept(self, incident_id: str) -> None:
        """Let the next baseline learn what an anomaly's incident reported."""
        if incident_id not in self._incidents:
            raise InputError(f"no recent anomaly has the incident id {incident_id[:40]!a}")
        self._accept(self._incidents[incident_id])

    def clear(self) -> None:
        journal = self._journal
        journal.contacts["flows"], journal.cells["flows"], journal.clock[:] = 0, 0, 0
        journal.contact_directory[:], journal.cell_directory[:] = 0, 0
        self._incidents.clear()

    def notes(self) -> Notes:
        journal = self._journal
        contacts = journal.contacts[journal.contacts["flows"] > 0]
        in_use = journal.cells["flows"] > 0
        cells, values = journal.cells[in_use], journal.values[in_use]
        return Notes(self.observed, self.flows, self._features, contacts, cells, values)

    def snapshot(self) -> Snapshot:
        journal = self._journal
        return Snapshot(self.notes(), journal.key, self._incidents.copy(), places_in(journal))

    def load(self, path: Path) -> None:
        snapshot = read_snapshot(path)
        with reporting_damage(path):
            self._journal = snapshot.copy_into(self._journal)
        self._incidents = snapshot.incidents

    def _accept(self, case: int) -> None:
        contacts, cells = self._journal.contacts, self._journal.cells
        is_reported = contacts["case"] == case
        # What led up to the report was strange too, but had no incident yet.
        devices = np.union1d(
            contacts["device"][is_reported], cells["devices"][cells["case"] == case, 0]
        )
        is_lead_up = (cells["case"] == UNREPORTED) & np.isin(cells["devices"][:, 0], devices)
        cells["case"][is_lead_up | (cells["case"] == case)] = -case
        contacts["case"][is_reported], contacts["is_reported"][is_reported] = -case, False

    def _strike_out(self, attack: Report) -> None:
        """An attack's first flows, and its victim's other flows, were noted before anyone knew."""
        incident, example = attack.incident, attack.incident["example"]
        ago = max(0, self._journal.clock["latest"][0] - incident["first"]) / SECOND
        for entries in (self._journal.contacts, self._journal.cells):
            recent = np.flatnonzero(entries["first"] >= self.observed - ago - LEAD_UP)
            client, server = entries["client"][recent], entries["server"][recent]
            is_part = _is_host(server, example["server"])
            if attack.kind.keyed != BY_VICTIM:
                is_part |= server["port"] == example["server"]["port"]
                is_part &= _is_host(client, example["client"])
            entries["flows"][recent[is_part]] = 0


def _columns(names: tuple[str, ...]) -> Array:
    return np.array([COLUMNS[name] for name in names])


def _is_host(endpoints: Array, host: Record) -> Array:
    return (endpoints["high"] == host["high"]) & (endpoints["low"] == host["low"])
