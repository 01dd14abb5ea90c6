"""What a report says about traffic, gathered batch by batch."""

from collections.abc import Iterable, Iterator

import numpy as np

from edgeids.capture.batch import LATEST_TIME, FrameBatch
from edgeids.decode.packet import SCTP, TCP, UDP
from edgeids.detect.detector import Scores
from edgeids.detect.model import Model
from edgeids.flows.catalogue import COLUMNS
from edgeids.flows.observation import ONGOING, Observations
from edgeids.report.normal import OrdinaryFlows
from edgeids.report.timeline import Timeline
from edgeids.report.top_totals import TopTotals

NO_PORT = -1


class Traffic:
    """Pass the frames through `timed`, and make `add` a watcher of a meter that exports rows."""

    def __init__(self, model: Model) -> None:
        self.timeline = Timeline()
        self.first, self.last = LATEST_TIME, 0
        self.hosts = TopTotals(3)  # by address: all bytes, bytes sent, packets
        self.services = TopTotals(2)  # by protocol and port: bytes, packets
        self.ordinary = OrdinaryFlows(model)

    def timed(self, batches: Iterable[FrameBatch]) -> Iterator[FrameBatch]:
        for batch in batches:
            times = batch.frames["time"].clip(0, LATEST_TIME)
            self.timeline.add(times)
            self.first = int(times.min(initial=self.first))
            self.last = int(times.max(initial=self.last))
            yield batch

    def add(self, observations: Observations, scores: Scores) -> None:
        flows, values = observations
        self.ordinary.add(observations, scores)
        is_row = flows["end_reason"] != ONGOING
        if not len(rows := flows[is_row]):
            return
        packets = values[is_row, COLUMNS["fwd_packets"]] + values[is_row, COLUMNS["bwd_packets"]]
        total = rows["fwd_ip_bytes"] + rows["bwd_ip_bytes"]
        from_client = np.where(rows["reversed"], rows["bwd_ip_bytes"], rows["fwd_ip_bytes"])
        for end, sent in ((rows["client"], from_client), (rows["server"], total - from_client)):
            self.hosts.add(end["high"], end["low"], total, sent, packets)
        has_port = np.isin(rows["protocol"], (TCP, UDP, SCTP))
        ports = np.where(has_port, rows["server"]["port"], NO_PORT)
        self.services.add(rows["protocol"], ports, total, packets)

    def merge(self, other: "Traffic") -> None:
        self.timeline.merge(other.timeline)
        self.first, self.last = min(self.first, other.first), max(self.last, other.last)
        self.hosts.merge(other.hosts)
        self.services.merge(other.services)
        self.ordinary.merge(other.ordinary)
