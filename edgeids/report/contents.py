"""What goes on the page, from a replay or from alert logs."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from edgeids.alerts.leads import StrangeFlow
from edgeids.alerts.reading.logs import AlertLog
from edgeids.alerts.reading.scratch import Incidents, NameCounts
from edgeids.decode.addresses import address_text, protocol_name
from edgeids.detect.baseline import Baseline
from edgeids.detect.model import Model
from edgeids.report.normal import Sample, stored_samples
from edgeids.report.timeline import MOST_BINS, Timeline
from edgeids.report.traffic import NO_PORT, Traffic
from edgeids.wording import plural, size

ROWS = 10
LEAST_SERVICE_BYTES = 1000  # or a scan's ports would fill the list
LEADS = "Flows outside any incident. A score of about 1 is ordinary. They are leads, not alerts."


class Table(NamedTuple):
    title: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""


@dataclass(frozen=True)
class Contents:
    sources: Sequence[str]
    summary: str
    incidents: Incidents
    timeline: Timeline
    samples: Sequence[Sample]
    tables: Sequence[Table]
    unread: Sequence[str]  # what could not be decoded


def of_replay(
    sources: Sequence[str],
    model: Model,
    baseline: Baseline | None,
    incidents: Incidents,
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
        (_service_name(protocol, port), size(total), f"{count:,}")
        for protocol, port, total, count in traffic.services.top(ROWS)
        if total >= LEAST_SERVICE_BYTES
    ]
    strange = [(f"{f.channel}: {f.traffic}", f"{f.lof:.1f}", f"{f.ldof:.1f}") for f in strangest]
    notes = {True: "", False: "There were too many to keep them all, so these are lower bounds."}
    host_note, service_note = notes[traffic.hosts.is_exact], notes[traffic.services.is_exact]
    tables = [
        Table("Top talkers", ("Host", "Sent", "Received", "Packets"), hosts, host_note),
        Table("Top services", ("Service", "Bytes", "Packets"), services, service_note),
        Table("Strangest flows", ("Flow", "LOF", "LDOF"), strange, LEADS),
    ]
    samples = [*traffic.ordinary.samples(incidents), *stored_samples(model, baseline)]
    return Contents(sources, summary[0], incidents, traffic.timeline, samples, tables, summary[1:])


def of_log(log: AlertLog, model: Model, baseline: Baseline | None) -> Contents:
    senders, victims, services, sensors = NameCounts(), NameCounts(), NameCounts(), NameCounts()
    for alert in log.incidents:
        senders.add(alert.context.scope.source)
        victims.add(alert.context.scope.destination)
        services.add([] if alert.extent.port is None else [f"{alert.proto} {alert.extent.port}"])
        sensors.add([alert.host])

    def commonest(title: str, heading: str, names: NameCounts) -> Table:
        rows = [(name, f"{count:,}") for name, count in names.commonest(ROWS)]
        return Table(title, (heading, "Incidents"), rows)

    tables = [
        commonest("Top senders", "Host", senders),
        commonest("Top victims", "Host", victims),
        commonest("Top services", "Service", services),
    ]
    if (by_sensor := commonest("Sensors", "Name", sensors)).rows:
        tables.append(by_sensor)
    summary, timeline = plural(len(log.names), "alert log"), _heartbeat_timeline(log)
    samples = stored_samples(model, baseline)
    return Contents(log.names, summary, log.incidents, timeline, samples, tables, log.complaints)


def _service_name(protocol: int, port: int) -> str:
    return protocol_name(protocol) + ("" if port == NO_PORT else f" {port}")


def _heartbeat_timeline(log: AlertLog) -> Timeline:
    timeline, traffic = Timeline(), log.traffic()
    while beats := [*itertools.islice(traffic, MOST_BINS)]:
        timeline.add(*np.array(beats, np.int64).T)
    return timeline
