"""Situations to test a model in, none of them trained on, and fits that leave a step out."""

from unittest.mock import patch

import numpy as np

from edgeids.capture.batch import FrameBatch
from edgeids.capture.stream import CaptureStream
from edgeids.detect.baseline import Baseline
from edgeids.learn.site import fitting, habits
from edgeids.learn.site.journal_file import Notes
from edgeids.scenarios import automation, clients, probing, protocols, servers
from edgeids.scenarios.packets import Host
from edgeids.scenarios.site import CLOSED, FILTERED, OPEN, Site
from edgeids.units import DAY_SECONDS

LAST_START = DAY_SECONDS - 4000  # so that the slowest scan ends within the day


def busy_site(site: Site) -> None:
    """Many kinds of work at once, about 30,000 flows in the first two minutes."""
    clients.browse(site, [site.inside() for _ in range(60)], rate=8, visits=900)
    servers.serve_web(site, site.inside(), 443, rate=50, count=5000)
    for scenario in (servers.resolver, servers.reverse_proxy, servers.database):
        scenario(site)
    automation.modbus(site)


def wan_day(site: Site, scanners: int) -> Host:
    """A day on a public address with one open port. Returns the one attacker who is inside."""
    address = site.outside()
    for start in (site.uniform(0, LAST_START) for _ in range(scanners)):
        scanner, count = site.outside(), site.choice((1, 1, 3, site.some(10, 150)))
        ports = [*site.sample(probing.POPULAR_PORTS, min(count, 20)), *range(8000, 7980 + count)]
        for port, time in zip(ports, site.beats(site.spread(0.05, 500), count, start), strict=True):
            site.knock(
                time, (scanner, site.port(), address, port), OPEN if port == 22 else FILTERED
            )
    for start in (site.uniform(0, LAST_START) for _ in range(40)):
        guesser = site.outside()
        for time in site.beats(site.spread(0.1, 3), 30, start):
            session = protocols.start_ssh(site, time, guesser, address, 22)
            session.send(84).wait(2).receive(52).close()
    insider, victim = site.inside(), site.inside()
    for port in range(1, 200):
        site.knock(DAY_SECONDS / 2 + port / 100, (insider, site.port(), victim, port), CLOSED)
    return insider


def fit_without_cleaning(notes: Notes, quarantine: float = 0.0) -> Baseline:
    """Every flow is taken for normal, and every peer for familiar."""
    with (
        patch.object(fitting, "_is_normal", lambda cells, *_: np.ones(len(cells), np.bool_)),
        patch.object(habits, "_familiar_peers", lambda contacts, _: {c.peer for c in contacts}),
    ):
        return fitting.fit_baseline(notes, quarantine)


def fit_without_tuning(notes: Notes, quarantine: float = 0.0) -> Baseline:
    with patch.object(fitting, "NEIGHBOUR_GRID", (20,)):
        return fitting.fit_baseline(notes, quarantine)


def as_host(path, address, host):
    """An Ethernet capture, with one IPv4 address and its MAC address replaced by the host's."""
    for data, frames in CaptureStream([path]):
        data = data.copy()
        for at in frames["offset"][frames["captured"] >= 34].tolist():
            for ip_at, mac_at in ((at + 26, at + 6), (at + 30, at)):
                if data[ip_at : ip_at + 4].tobytes() == address:
                    data[ip_at : ip_at + 4] = [*host.address]
                    data[mac_at : mac_at + 6] = [*host.mac]
        yield FrameBatch(data, frames)
