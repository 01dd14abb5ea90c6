"""What a replay has found: its alerts as they come, then its summary and its report."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

import msgspec

from edgeids.alerts.eve import Event
from edgeids.alerts.evidence.folder import EvidenceFolder
from edgeids.alerts.leads import StrangeFlow
from edgeids.alerts.reading.records import Alert
from edgeids.alerts.terminal import alert_text
from edgeids.capture.batch import FrameBatch
from edgeids.cli.captures.reading import Reading
from edgeids.cli.captures.replay_job import STRANGEST, Job, Totals
from edgeids.wording import plural

if TYPE_CHECKING:
    from edgeids.history.batch import Batch

STRANGEST_IN_SUMMARY = 5


class Findings:
    def __init__(
        self, job: Job, reading: Reading, evidence: EvidenceFolder | None, *, for_people: bool
    ) -> None:
        self._job, self._reading, self._for_people = job, reading, for_people
        self._evidence = evidence
        self._opened: Counter[str] = Counter()
        self._allowed: Counter[str] = Counter()
        self._faults: dict[str, None] = {}
        self._strangest: list[StrangeFlow] = []
        self._traffic = job.new_traffic()
        if self._traffic:
            from edgeids.alerts.reading.scratch import Incidents
            from edgeids.history.temporary import TemporaryHistory

            self._incidents, self._history = Incidents(), TemporaryHistory()

    def replay(self, names: Sequence[str], batches: Iterable[FrameBatch]) -> None:
        self.add(self._job.run(names, batches, self.publish, self.keep if self._traffic else None))

    def keep(self, batch: "Batch") -> None:
        self._history.add(batch)

    def publish(self, event: Event, pcap: bytes) -> None:
        if self._job.config.sensor_name:
            event["host"] = self._job.config.sensor_name
        if self._evidence:
            self._evidence.attach(event, pcap)
        if event["alert"]["context"]["phase"] == "open":
            self._opened.update(event["alert"]["metadata"]["kind"])
        if self._traffic:
            self._incidents.add(msgspec.convert(event, Alert))
        several = len(self._reading.names) > 1
        text = alert_text(event, name_source=several) if self._for_people else json.dumps(event)
        print(text, flush=True)

    def add(self, totals: Totals) -> None:
        self._reading.add(totals.counts)
        for rule, count in zip(self._job.config.allow, totals.allowed, strict=True):
            if count:
                self._allowed[rule.in_words] += count
        self._faults |= dict.fromkeys(totals.faults)
        by_channel = {flow.channel: flow for flow in sorted(self._strangest + totals.strangest)}
        self._strangest = sorted(by_channel.values(), reverse=True)[:STRANGEST]
        if self._traffic and totals.traffic:
            self._traffic.merge(totals.traffic)

    def summary(self) -> list[str]:
        kinds = ", ".join(f"{count:,} {kind}" for kind, count in self._opened.most_common())
        lines = [plural(self._opened.total(), "incident") + (f": {kinds}" if kinds else "")]
        if self._allowed:
            lines.append(f"allow rules hid {plural(self._allowed.total(), 'verdict')}")
        if self._job.baseline:
            return lines
        lines.append("no site baseline, so no anomaly alerts")
        if strange := self._strangest[:STRANGEST_IN_SUMMARY]:
            lines[-1] += "; the strangest other flows by the model's general reference:"
            lines += [
                f"  LOF {f.lof:.1f}, LDOF {f.ldof:.1f}  {f.channel}: {f.traffic}" for f in strange
            ]
        return lines

    def write_report(self, path: str, files: Mapping[str, str | None]) -> None:
        from edgeids.report import coverage
        from edgeids.report.commands import of_captures
        from edgeids.report.contents import Replayed, of_replay
        from edgeids.report.page import write_page

        assert self._traffic
        job, reading = self._job, self._reading
        seen = coverage.of_captures(self._traffic, reading.complaints, [*self._faults])
        settles_after = job.config.baseline.settle_after
        seen.notes += [
            *coverage.about_baseline(job.baseline, settles_after),
            *coverage.about_hidden(self._allowed),
        ]
        found = Replayed(self._incidents, self._history, self._traffic, self._strangest)
        commands, unread = of_captures(reading.names, files), reading.summary()[1:]
        contents = of_replay(reading.names, found, seen, commands, unread + reading.complaints)
        write_page(path, contents, job.model, job.baseline)
