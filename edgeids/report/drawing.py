"""The geometry of the page's charts. Places are percentages of a chart's width or height."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from edgeids.alerts.eve import timestamp
from edgeids.alerts.reading.records import Alert, microseconds
from edgeids.report.timeline import Axis, Timeline
from edgeids.units import SECOND
from edgeids.wording import duration

TICKS = 5
NARROWEST_MARK = 0.6


class Box(NamedTuple):
    left: float
    width: float
    height: float = 100.0
    label: str = ""


class Chart(NamedTuple):
    bars: list[Box]
    cuts: list[float]
    ticks: list[tuple[float, str]]
    lanes: dict[str, list[tuple[Box, Alert]]]
    peak: int
    column: str


def clock(time: int) -> str:
    return timestamp(time)[:19].replace("T", " ")


def chart(timeline: Timeline, incidents: Sequence[Alert]) -> Chart | None:
    spans = [
        (microseconds(alert.context.first_seen), microseconds(alert.context.last_seen))
        for alert in incidents
    ]
    axis = Axis(timeline, [time for span in spans for time in span])
    if not axis.bins:
        return None
    width, packets, scale = axis.timeline.width, axis.timeline.packets, 100 / axis.length
    peak = max(packets.values())
    bars = [
        Box(
            column * scale,
            scale,
            100 * math.log1p(packets[at]) / math.log1p(peak),
            f"{clock(at * width)}: {packets[at]:,}",
        )
        for at, column in zip(axis.bins, axis.columns, strict=True)
        if packets[at]
    ]
    landmarks = dict(axis.landmark(axis.length * number // TICKS) for number in range(TICKS))
    ticks = [(column * scale, clock(time)) for column, time in landmarks.items()]
    lanes: dict[str, list[tuple[Box, Alert]]] = {}
    for alert, (first, last) in zip(incidents, spans, strict=True):
        left, right = axis.place(first) * scale, axis.place(last) * scale
        mark = Box(min(left, 100 - NARROWEST_MARK), max(NARROWEST_MARK, right - left))
        lanes.setdefault(alert.title, []).append((mark, alert))
    column_time = duration(width / SECOND) if width >= SECOND else f"{width / SECOND} s"
    return Chart(bars, [(cut + 2.5) * scale for cut in axis.cuts], ticks, lanes, peak, column_time)
