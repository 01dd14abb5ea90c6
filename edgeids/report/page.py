"""Writing the page. It has no script and fetches nothing."""

import contextlib
import os
import stat
from collections.abc import Mapping

import click
import jinja2

from edgeids import __version__
from edgeids.alerts.reading.records import SEVERITY_NAMES, microseconds
from edgeids.alerts.terminal import ROLES
from edgeids.detect.baseline import Baseline
from edgeids.detect.model import Model
from edgeids.history.hosts import Host, Hosts
from edgeids.report import drawing
from edgeids.report.contents import Contents
from edgeids.report.gauges import flags, gauges
from edgeids.report.links import Links
from edgeids.report.normal import stored_samples
from edgeids.report.stories import LOW, Story, gather_incidents, tell
from edgeids.report.wireshark import display_filter
from edgeids.units import SECOND
from edgeids.wording import duration, listing, plural, printable, size

MOST_INCIDENTS = 500


def _shown(value: object) -> object:
    """A control character could reorder the text around it, and a file name need not be UTF-8."""
    if isinstance(value, float):
        return round(value, 2)
    return printable(value) if type(value) is str else value


def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("edgeids.report", "."),
        autoescape=True,
        finalize=_shown,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"plural": plural, "size": size, "listing": listing}
    environment.filters |= {"clock": drawing.clock, "microseconds": microseconds}
    environment.filters["duration"] = lambda length: duration(length / SECOND)
    environment.globals |= {"flags": flags, "display_filter": display_filter}
    environment.globals |= {"severities": SEVERITY_NAMES, "roles": ROLES, "version": __version__}
    return environment


def _without_section(hosts: Hosts, links: Links, told: Mapping[Host, Story]) -> list[Host]:
    """The other devices, and whichever other hosts the page has linked to so far."""
    rest = dict.fromkeys([*(host for host in hosts.all() if host.device), *links.anchors])
    return sorted(
        (host for host in rest if host not in told),
        key=lambda host: (not host.name, host.name.casefold(), len(host.label), host.label),
    )


def _render(contents: Contents, model: Model, baseline: Baseline | None) -> str:
    history, samples = contents.history, [*contents.samples, *stored_samples(model, baseline)]
    hosts = Hosts(history.devices, sensor="") if history else Hosts()
    alerts = contents.incidents.worst(MOST_INCIDENTS)
    incidents = gather_incidents(alerts, hosts, contents.captures_end)
    (stories, all_stories), links = tell(incidents, hosts), Links(hosts)
    told = {story.host: story for story in stories}
    urgent = [story for story in stories if story.worst.incident.severity < LOW]
    return (
        _environment()
        .get_template("page.html")
        .render(
            contents=contents,
            coverage=contents.coverage,
            commands=contents.commands,
            incidents=incidents,
            stories=stories,
            urgent=[story for story in urgent if story.worst.is_grave] or urgent,
            all_stories=all_stories,
            links=links,
            chart=drawing.chart(contents.coverage.timeline, incidents),
            gauges=lambda alert: gauges(alert, samples),
            habits=lambda story: story.habits(history, hosts),
            without_section=lambda: _without_section(hosts, links, told),
        )
    )


def write_page(
    path: str, contents: Contents, model: Model, baseline: Baseline | None, is_private: bool = False
) -> None:
    """A private page can be read only by whoever asked for it, also through sudo."""
    page = _render(contents, model, baseline).encode()
    is_new = not os.path.lexists(path)
    with click.open_file(path, "wb") as file:
        if is_private and path != "-" and stat.S_ISREG(os.fstat(file.fileno()).st_mode):
            with contextlib.suppress(OSError, KeyError, ValueError):  # a FAT stick has no owners
                os.fchmod(file.fileno(), 0o600)
                if is_new:
                    os.fchown(file.fileno(), *(int(os.environ[f"SUDO_{n}ID"]) for n in "UG"))
        file.write(page)
