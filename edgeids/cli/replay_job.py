"""One replay from a fresh state. It prints nothing, so it can run in another process."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from edgeids.alerts.eve import Event, Origin
from edgeids.alerts.strangest import StrangeFlow, Strangest
from edgeids.capture.batch import FrameBatch
from edgeids.config import Config
from edgeids.detect.model import Model
from edgeids.flows.meter import TrafficCounts
from edgeids.pipeline import Pipeline

if TYPE_CHECKING:
    from edgeids.report.traffic import Traffic

STRANGEST = 10
Publish = Callable[[Event], None]


@dataclass(frozen=True)
class Outcome:
    counts: TrafficCounts
    allowed: int
    strangest: list[StrangeFlow]
    traffic: "Traffic | None"


@dataclass(frozen=True)
class Job:
    model: Model
    config: Config
    for_report: bool = False

    def new_traffic(self) -> "Traffic | None":
        if not self.for_report:
            return None
        from edgeids.report.traffic import Traffic

        return Traffic(self.model)

    def run(self, names: Sequence[str], batches: Iterable[FrameBatch], publish: Publish) -> Outcome:
        strangest, traffic = Strangest(STRANGEST), self.new_traffic()
        pipeline = Pipeline(self.model, self.config, Origin(names), [strangest.add])
        if traffic:
            pipeline.meter.export_rows(True)
            pipeline.watchers.append(traffic.add)
            batches = traffic.timed(batches)
        for event in pipeline.run(batches):
            if event["alert"]["context"]["phase"] == "open":
                strangest.forget(event)
            publish(event)
        allowed = sum(pipeline.detector.allowed_counts())
        return Outcome(pipeline.meter.counts(), allowed, strangest.flows(), traffic)
