"""What goes on the page, from a replay or from alert logs."""

import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from edgeids.alerts.logs import AlertLog, Heartbeat
from edgeids.alerts.records import Alert, microseconds
from edgeids.alerts.strangest import StrangeFlow
from edgeids.alerts.wording import plural, size
from edgeids.flows.addresses import address_text, protocol_name
from edgeids.report.normal import Sample
from edgeids.report.timeline import Timeline
from edgeids.report.traffic import NO_PORT, Traffic

ROWS = 10
LEAST_SERVICE_BYTES = 1000  # or a scan's ports would fill the list


class Table(NamedTuple):
    title: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""


@dataclass(frozen=True)
class Contents:
    sources: Sequence[str]
    summary: str
    incidents: Sequence[Alert]
    timeline: Timeline
    samples: Sequence[Sample]
    tables: Sequence[Table]
    unread: Sequence[str]  # what could not be decoded


def of_replay(
    sources: Sequence[str],
    samples: Sequence[Sample],
    incidents: Sequence[Alert],
    traffic: Traffic,
    strangest: Sequence[StrangeFlow],
    summary: Sequence[str],
) -> Contents:
    """`summary` is the totals, then a line for each thing that was wrong with the input."""
    hosts = [
        (address_text(high, low), size(sent), size(total - sent), f"{packets:,}")
        for high, low, total, sent, packets in traffic.hosts.top(ROWS)
    ]
    services = [
        (
            protocol_name(protocol) + ("" if port == NO_PORT else f" {port}"),
            size(total),
            f"{count:,}",
        )
        for protocol, port, total, count in traffic.services.top(ROWS)
        if total >= LEAST_SERVICE_BYTES
    ]
    strange = [(f"{f.channel}: {f.traffic}", f"{f.lof:.1f}", f"{f.ldof:.1f}") for f in strangest]
    notes = {True: "", False: "There were too many to keep them all, so these are lower bounds."}
    host_note, service_note = notes[traffic.hosts.is_exact], notes[traffic.services.is_exact]
    leads = (
        "Flows outside any incident. A score of about 1 is ordinary. They are leads, not alerts."
    )
    tables = [
        Table("Top talkers", ("Host", "Sent", "Received", "Packets"), hosts, host_note),
        Table("Top services", ("Service", "Bytes", "Packets"), services, service_note),
        Table("Strangest flows", ("Flow", "LOF", "LDOF"), strange, leads),
    ]
    samples = [*traffic.ordinary.samples(incidents), *samples]
    return Contents(sources, summary[0], incidents, traffic.timeline, samples, tables, summary[1:])


def of_log(log: AlertLog, samples: Sequence[Sample]) -> Contents:
    incidents = log.incidents.in_order()

    def commonest(title: str, heading: str, names: Callable[[Alert], Iterable[str]]) -> Table:
        counts = Counter(name for alert in incidents for name in names(alert) if name)
        rows = [(name, f"{count:,}") for name, count in counts.most_common(ROWS)]
        return Table(title, (heading, "Incidents"), rows)

    tables = [
        commonest("Top senders", "Host", lambda alert: alert.context.scope.source),
        commonest("Top victims", "Host", lambda alert: alert.context.scope.destination),
        commonest("Top services", "Service", _services),
    ]
    if any(alert.host for alert in incidents):
        tables.append(commonest("Sensors", "Name", lambda alert: [alert.host]))
    summary, timeline = plural(len(log.names), "alert log"), _heartbeat_timeline(log.heartbeats)
    return Contents(log.names, summary, incidents, timeline, samples, tables, log.complaints)


def _services(alert: Alert) -> list[str]:
    return [] if alert.extent.port is None else [f"{alert.proto} {alert.extent.port}"]


def _heartbeat_timeline(heartbeats: Sequence[Heartbeat]) -> Timeline:
    times, packets = [], []
    in_order = sorted(heartbeats, key=lambda beat: (beat.host, beat.timestamp))
    for earlier, later in itertools.pairwise(in_order):
        if earlier.host == later.host:
            before, after = (beat.stats.capture.kernel_packets for beat in (earlier, later))
            times.append(microseconds(later.timestamp))
            packets.append(after - before if after >= before else after)  # a restart counts anew
    timeline = Timeline()
    timeline.add(np.array(times, np.int64), np.array(packets, np.float64))
    return timeline
