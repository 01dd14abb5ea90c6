"""Watching for anomalies: flows against a baseline in, reports among those of the trees out."""

import heapq
from collections.abc import Iterator

import numpy as np

from edgeids.detect.anomaly.cases import MARK, gather, new_suspicion
from edgeids.detect.anomaly.contacts import CONTACT, identify
from edgeids.detect.anomaly.habits import HABIT, index_habits
from edgeids.detect.anomaly.scoring import STRANGENESS, SiteScorer
from edgeids.detect.anomaly.signs import (
    ACTIVITY,
    BEACON,
    SIGN,
    SIGNS,
    STRONG,
    UPLOAD,
    Batch,
    find_signs,
    new_pulses,
    pulses_for,
)
from edgeids.detect.baseline import Baseline
from edgeids.detect.incidents.correlation import Judged
from edgeids.detect.incidents.record import CLOSE, LOW, OPEN
from edgeids.detect.incidents.table import Policy
from edgeids.detect.report import Case, Report
from edgeids.flows.observation import OBSERVATION
from edgeids.kernels import Array, Record
from edgeids.kinds import KINDS
from edgeids.kinds.kind import ANOMALY, BY_VICTIM
from edgeids.structures.hashing import HashKey
from edgeids.units import SECOND

ATTACKS_REMEMBERED = 1024
NO_FLOWS = Batch(*(np.zeros(0, dtype) for dtype in (OBSERVATION, CONTACT, STRANGENESS, np.bool_)))


class AnomalyWatch:
    def __init__(self, key: HashKey) -> None:
        self.baseline: Baseline | None = None
        self.scorer: SiteScorer | None = None
        self._habits = index_habits(np.zeros(0, HABIT))
        self._pulses, self._suspicion = new_pulses(key), new_suspicion(key)
        self._reports: list[Report] = []
        self._attacks: dict[int, Report] = {}  # the latest report of recent incidents, by serial
        self._examples: dict[int, Record] = {}  # of the anomalies that were announced, by serial

    @property
    def verdicts(self) -> int:
        return int(self._suspicion.table.kinds["verdicts"][ANOMALY])

    def use(self, baseline: Baseline | None) -> None:
        self.baseline, self.scorer = baseline, SiteScorer(baseline) if baseline else None
        if baseline is None:
            self._habits = index_habits(np.zeros(0, HABIT))
            return
        self._habits = index_habits(baseline.habits, baseline.forgotten)
        if baseline.reported is not None:
            self._suspicion = self._suspicion._replace(reported=baseline.reported)
        if (slots := pulses_for(baseline.facts.rhythms)) > len(self._pulses.records):
            self._pulses = new_pulses(self._pulses.key, slots)

    def score(self, policy: Policy, judged: Judged, wanted: Array) -> tuple[Array, Array, Array]:
        """Add a batch to the evidence. Returns its LOF, its LDOF and its marks."""
        assert self.scorer
        flows, strangeness = judged.flows, self.scorer.judge(judged.values, wanted)
        strangeness["is_strange"] &= flows["measured"]
        usable = flows["scored"] & ~judged.explained & (judged.verdicts == 0)
        batch = Batch(flows, identify(flows, judged.values), strangeness, usable)
        signs, marks = np.empty(len(flows) * len(SIGNS), SIGN), np.zeros(len(flows), MARK)
        if count := find_signs(self._pulses, self._habits, batch, signs):
            # A habit can be broken between two measurements, and its alert has scores too.
            rows = np.unique(signs["row"][:count])
            rows = rows[~wanted[rows]]
            scores = self.scorer.measure(judged.values[rows], np.ones(len(rows), np.bool_))
            strangeness["lof"][rows], strangeness["ldof"][rows] = scores
            self._gather(policy, batch, signs[:count], marks, 0, False)
        marks["is_strange"] = strangeness["is_strange"]
        lof, ldof = (np.where(wanted, strangeness[name], np.nan) for name in ("lof", "ldof"))
        return lof, ldof, marks

    def merge(
        self, attacks: list[Report], policy: Policy, now: int, closing_all: bool, settled: float
    ) -> list[Report]:
        """The trees' reports and the anomalies that are due by `now`, in order of time.

        A baseline of under `settled` seconds gives the lowest severity.
        """
        if closing_all or self._suspicion.table.state["next_due"][0] < now:
            self._gather(policy, NO_FLOWS, np.zeros(0, SIGN), np.zeros(0, MARK), now, closing_all)
        anomalies, self._reports = self._reports, []
        merged: list[Report] = []
        is_provisional = not self.baseline or self.baseline.facts.observed_seconds < settled
        for report in heapq.merge(attacks, anomalies, key=lambda each: each.incident["time"]):
            if report.case:
                merged += self._announce(
                    report, report.case._replace(is_provisional=is_provisional)
                )
            else:
                self._remember(report)
                merged.append(report)
        return merged

    def _gather(
        self, policy: Policy, batch: Batch, signs: Array, marks: Array, now: int, closing_all: bool
    ) -> None:
        suspicion, table, at, done = self._suspicion, self._suspicion.table, 0, False
        while not done:
            at, done = gather(suspicion, policy, batch, signs, marks, at, now, closing_all)
            if table.state["reports"][0]:
                table.state["reports"] = 0
                incident = table.reports[:1].copy()[0]
                slot = int((suspicion.cases["serial"] == incident["serial"]).argmax())
                findings, about = suspicion.findings[slot], suspicion.cases[slot]
                hosts = suspicion.hosts[slot, : about["hosts"]].copy()
                findings = findings[findings["sign"]["weight"] > 0]
                findings = findings[findings["sign"]["sign"].argsort(kind="stable")]
                case = Case(int(about["number"]), findings, hosts, False)
                self._reports.append(Report(KINDS["anomaly"], incident, 0.0, 0.0, case))

    def _remember(self, attack: Report) -> None:
        self._attacks.pop(serial := int(attack.incident["serial"]), None)
        self._attacks[serial] = attack
        if len(self._attacks) > ATTACKS_REMEMBERED:
            del self._attacks[next(iter(self._attacks))]

    def _announce(self, report: Report, case: Case) -> Iterator[Report]:
        """Nothing, for as long as a known attack accounts for every finding."""
        incident, serial = report.incident, int(report.incident["serial"])
        attacks = self._attacks.values()
        is_own = [not any(_explains(each, found) for each in attacks) for found in case.findings]
        findings, is_new = case.findings[is_own], serial not in self._examples
        if is_new and not (findings["sign"]["weight"] >= STRONG).any() and not all(is_own):
            return
        findings = findings if len(findings) else case.findings
        incident["example"] = self._examples.setdefault(serial, findings[0]["flow"])
        _count_from_start(incident, findings)
        incident["confidence"] = 1 - 0.5 ** max(1.0, findings["sign"]["weight"].sum())
        incident["severity"] = LOW if case.is_provisional else incident["severity"]
        scores = float(findings[0]["lof"]), float(findings[0]["ldof"])
        report = Report(report.kind, incident, *scores, case._replace(findings=findings))
        if is_new:
            opening = np.array([incident])[0]
            opening["phase"] = OPEN
            yield report._replace(incident=opening)
        if incident["phase"] == CLOSE:
            del self._examples[serial]
        if incident["phase"] == CLOSE or not is_new:
            yield report


def _same_host(left: Record, right: Record) -> bool:
    return bool(left["high"] == right["high"] and left["low"] == right["low"])


def _explains(attack: Report, finding: Record) -> bool:
    incident, flow = attack.incident, finding["flow"]
    if incident["phase"] == CLOSE and incident["time"] < flow["time"]:
        return False
    example = incident["example"]
    to_victim = _same_host(example["server"], flow["server"])
    is_activity = finding["sign"]["sign"] == ACTIVITY
    if attack.kind.keyed == BY_VICTIM:
        return to_victim or (is_activity and _same_host(example["server"], flow["client"]))
    by_same_port = example["server"]["port"] == flow["server"]["port"]
    if _same_host(example["client"], flow["client"]):
        return bool(to_victim or by_same_port or is_activity)
    return to_victim and is_activity


def _count_from_start(incident: Record, findings: Array) -> None:
    """The table counts from the first sign, but an upload or a beacon began before that."""
    for finding in findings:
        sign, began = finding["sign"], finding["flow"]["time"] - finding["sign"]["seconds"] * SECOND
        incident["first"] = min(incident["first"], int(began))
        if total := {UPLOAD: "bytes", BEACON: "flows"}.get(int(sign["sign"])):
            incident[total] = max(incident[total], sign["amount"])
