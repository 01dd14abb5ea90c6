"""The office as a capture, made an hour at a time."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from heapq import merge
from operator import attrgetter
from pathlib import Path

from edgeids.scenarios import packets
from edgeids.scenarios.office.hour import Hour
from edgeids.scenarios.office.machines import add_machines, add_scans
from edgeids.scenarios.office.people import add_people
from edgeids.scenarios.office.plan import Office
from edgeids.scenarios.traffic import EPOCH, SNAP_LENGTH, Frame
from edgeids.units import DAY_SECONDS

MONDAY = EPOCH + 4 * DAY_SECONDS
WEEK = range(7 * 24)
_TIME = attrgetter("time")


def frames(
    office: Office, hours: range = WEEK, *, bustle: float = 1, with_scans: bool = False
) -> Iterator[Frame]:
    """In order of time. `bustle` multiplies what people do, and the servers for them."""
    pending: list[Frame] = []
    for number in hours:
        hour = Hour(office, number, bustle)
        add_people(hour)
        add_machines(hour)
        if with_scans:
            add_scans(hour)
        pending = sorted(pending + hour.traffic.frames, key=_TIME)
        due = bisect_left(pending, hour.end, key=_TIME)
        yield from pending[:due]
        del pending[:due]


def write(path: Path, *sources: Iterable[Frame], snap_length: int = SNAP_LENGTH) -> None:
    """Merges sources that are each in order of time, such as the office and an attack on it."""
    merged = merge(*sources, key=_TIME)
    stamped = ((MONDAY * 10**6 + int(f.time * 1e6), f.content, f.length) for f in merged)
    with path.open("wb") as file:
        file.writelines(packets.pcap(stamped, snap_length))
