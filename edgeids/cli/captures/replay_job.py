"""One replay from a fresh state. It prints nothing, so it can run in another process."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from edgeids.alerts.eve import Event, Origin
from edgeids.alerts.evidence.buffer import PacketBuffer
from edgeids.alerts.leads import StrangeFlow, Strangest
from edgeids.capture.batch import FrameBatch
from edgeids.config import Config
from edgeids.detect.baseline import Baseline
from edgeids.detect.model import Model
from edgeids.flows.meter import TrafficCounts
from edgeids.pipeline import Pipeline

if TYPE_CHECKING:
    from edgeids.report.traffic import Traffic

STRANGEST = 10
Publish = Callable[[Event, bytes], None]  # an alert, and its evidence or nothing


@dataclass(frozen=True)
class Totals:
    counts: TrafficCounts
    allowed: int
    strangest: list[StrangeFlow]
    traffic: "Traffic | None"


@dataclass(frozen=True)
class Job:
    model: Model
    config: Config
    baseline: Baseline | None = None
    for_report: bool = False
    with_evidence: bool = False

    def new_traffic(self) -> "Traffic | None":
        if not self.for_report:
            return None
        from edgeids.report.traffic import Traffic

        return Traffic(self.model)

    def run(self, names: Sequence[str], batches: Iterable[FrameBatch], publish: Publish) -> Totals:
        strangest, traffic = Strangest(STRANGEST), self.new_traffic()
        pipeline = Pipeline(self.model, self.config, Origin(names), [strangest.add], self.baseline)
        if traffic:
            pipeline.meter.export_rows(True)
            pipeline.watchers.append(traffic.add)
            batches = traffic.timed(batches)
        pipeline.listeners.append(strangest.forget)
        if self.with_evidence:
            pipeline.evidence = PacketBuffer(self.config)
        for batch in itertools.chain(batches, [None]):
            events = pipeline.feed(batch) if batch else pipeline.finish()
            for event, pcap in zip(events, pipeline.pcaps, strict=True):
                publish(event, pcap)
        allowed = sum(pipeline.detector.allowed_counts())
        return Totals(pipeline.meter.counts(), allowed, strangest.flows(), traffic)
