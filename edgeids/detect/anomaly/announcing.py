"""Decides which anomalies to announce: those that no known attack accounts for."""

from collections.abc import Iterator

import numpy as np

from edgeids.detect.anomaly.signs import ACTIVITY, BEACON, STRONG, UPLOAD
from edgeids.detect.incidents.record import CLOSE, LOW, OPEN
from edgeids.detect.report import Case, Report
from edgeids.kernels import Array, Record
from edgeids.kinds.kind import ANOMALY, BY_VICTIM
from edgeids.units import SECOND

ATTACKS_REMEMBERED = 1024


class Announcer:
    def __init__(self) -> None:
        self._attacks: dict[int, Report] = {}  # the latest report of recent incidents, by serial
        self._examples: dict[int, Record] = {}  # of the anomalies that were announced, by serial

    def announce(self, report: Report, is_provisional: bool) -> Iterator[Report]:
        if report.incident["kind"] != ANOMALY:
            self._remember(report)
            yield report
            return
        case = report.incident["case"]
        findings = case["findings"][case["findings"]["sign"]["weight"] > 0]
        findings = findings[findings["sign"]["sign"].argsort(kind="stable")]
        hosts = case["hosts"][: case["host_count"]]
        yield from self._announce(
            report, Case(int(case["number"]), findings, hosts, is_provisional)
        )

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
        report = report._replace(case=case._replace(findings=findings))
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
