"""Writing the page. It has no script and fetches nothing."""

from collections.abc import Sequence
from pathlib import Path

import click
import jinja2

from edgeids import __version__
from edgeids.alerts.reading.records import SEVERITY_NAMES, microseconds
from edgeids.alerts.terminal import ROLES
from edgeids.capture.files import STANDARD_INPUT
from edgeids.report import drawing
from edgeids.report.contents import Contents
from edgeids.report.gauges import NO_NORMAL, flags, gauges
from edgeids.report.normal import IN_BASELINE
from edgeids.report.wireshark import display_filter
from edgeids.wording import duration, listing, plural, printable, size

MOST_INCIDENTS = 500


def _shown(value: object) -> object:
    """A control character could reorder the text around it, and a file name need not be UTF-8."""
    if isinstance(value, float):
        return round(value, 2)
    return printable(value) if type(value) is str else value


def _subject(sources: Sequence[str]) -> str:
    first = "standard input" if sources[0] == STANDARD_INPUT else Path(sources[0]).name
    return listing([first], len(sources))


def write_page(path: str, contents: Contents) -> None:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("edgeids.report", "."),
        autoescape=True,
        finalize=_shown,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"plural": plural, "size": size, "duration": duration}
    environment.filters["clock"] = lambda moment: drawing.clock(microseconds(moment))
    kept = contents.incidents.worst(MOST_INCIDENTS)
    listed = sorted(kept, key=lambda alert: (alert.alert.severity, alert.context.first_seen))
    strips = [gauges(alert, contents.samples) for alert in listed]
    lacks_normal = any(gauge.usual == NO_NORMAL for each in strips for gauge in each)
    has_baseline = any(sample.origin == IN_BASELINE for sample in contents.samples)
    page = environment.get_template("page.html").render(
        contents=contents,
        subject=_subject(contents.sources),
        listed=listed,
        counts=contents.incidents.by_severity(),
        chart=drawing.chart(contents.timeline, listed),
        gauges=strips,
        wants_baseline=lacks_normal and not has_baseline,
        flags=flags,
        display_filter=display_filter,
        severities=SEVERITY_NAMES,
        roles=ROLES,
        version=__version__,
    )
    with click.open_file(path, "wb") as file:
        file.write(page.encode())
