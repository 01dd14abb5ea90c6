"""The geometry of the page's charts. Places are percentages of a chart's width or height."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from edgeids.alerts.eve import timestamp
from edgeids.alerts.records import Alert, microseconds
from edgeids.alerts.strangest import ORDINARY_LOF
from edgeids.alerts.wording import duration
from edgeids.capture.batch import SECOND
from edgeids.flows.catalogue import COLUMNS, FEATURES
from edgeids.report.normal import Normal
from edgeids.report.timeline import Axis, Timeline

TICKS = 5
STRIP_BARS = 40
_NUMBER = r"-?\d+(?:\.\d+)?(?:e[-+]\d\d?)?"
_CONDITION = re.compile(
    rf"(?:(?P<low>{_NUMBER}) < )?(?P<name>\w+) (?:> (?P<above>{_NUMBER})|<= (?P<high>{_NUMBER}))"
)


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


class Gauge(NamedTuple):
    """A feature's value, over the range that the rule flags and the spread of ordinary flows."""

    meaning: str
    condition: str
    value: str
    place: float
    flagged: Box
    bars: list[Box]
    usual: str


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
    peak, places = max(packets.values()), [*zip(axis.bins, axis.columns, strict=True)]
    bars = [
        Box(
            column * scale,
            scale,
            100 * math.log1p(packets[at]) / math.log1p(peak),
            f"{clock(at * width)}: {packets[at]:,}",
        )
        for at, column in places
        if packets[at]
    ]
    ticks: list[tuple[float, str]] = []
    for at, column in places:
        if not ticks or ticks[-1][0] + 100 / TICKS <= column * scale < 88:
            ticks.append((column * scale, clock(at * width)))
    lanes: dict[str, list[tuple[Box, Alert]]] = {}
    for alert, (first, last) in zip(incidents, spans, strict=True):
        left, right = axis.place(first) * scale, axis.place(last) * scale
        lanes.setdefault(alert.title, []).append(
            (Box(min(left, 99.4), max(0.6, right - left)), alert)
        )
    column_time = duration(width / SECOND) if width >= SECOND else f"{width / SECOND} s"
    return Chart(bars, [(cut + 2.5) * scale for cut in axis.cuts], ticks, lanes, peak, column_time)


def gauges(alert: Alert, normals: Mapping[str, Normal]) -> list[Gauge]:
    """Those that the rule wants high come first, since they are what stands out."""
    context, found = alert.context, []
    tests = [test for part in context.rule.split(" and ") if (test := _CONDITION.fullmatch(part))]
    for test in sorted(tests, key=lambda test: not (test["low"] or test["above"])):
        if (name := test["name"]) in context.features:
            meaning = FEATURES[COLUMNS[name]].meaning if name in COLUMNS else name
            bounds = float(test["low"] or test["above"] or 0), float(test["high"] or math.inf)
            value = context.features[name]
            found.append(_gauge(meaning, test[0], value, bounds, normals.get(name)))
    for excess in context.excesses:
        gauge = _gauge(excess.what, "", excess.value, (excess.usual, math.inf))
        found.append(gauge._replace(usual=f"in the baseline: up to {_number(excess.usual)}"))
    if not found and context.lof is not None:
        meaning = "how unlike its nearest normal flows (LOF)"
        found.append(_gauge(meaning, "about 1 is ordinary", context.lof, (ORDINARY_LOF, math.inf)))
    return found


def _gauge(
    meaning: str,
    condition: str,
    value: float,
    bounds: tuple[float, float],
    normal: Normal | None = None,
) -> Gauge:
    shown = [1.0, value, *filter(math.isfinite, bounds), normal.most if normal else 0.0]
    end = 1.15 * math.log1p(max(shown))

    def place(amount: float) -> float:
        return min(100, 100 * math.log1p(max(0, amount)) / end)

    bars, usual, step = [], "", 100 / STRIP_BARS
    if normal:
        places = np.log1p(normal.values.clip(0)).clip(max=end)
        heights = np.sqrt(np.histogram(places, STRIP_BARS, (0, end))[0])
        bars = [
            Box(at * step, step, height)
            for at, height in enumerate((100 * heights / heights.max()).tolist())
            if height
        ]
        ends = dict.fromkeys([_number(normal.least), _number(normal.most)])
        usual = f"usual {normal.origin}: {' to '.join(ends)}"
    low, high = map(place, bounds)
    flagged = Box(low, max(0.5, high - low))
    return Gauge(meaning, condition, _number(value), place(value), flagged, bars, usual)


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
