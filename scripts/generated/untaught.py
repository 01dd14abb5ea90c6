"""Behaviours that no tree is taught, to splice onto a host of a long-running site."""

from collections.abc import Callable

from edgeids.scenarios.packets import Host
from edgeids.scenarios.site import Site
from generated.long_running import converse, pour


def upload(site: Site, time: float, host: Host) -> None:
    """20 to 200 MB to one address, in one connection or in many."""
    server, size, parts = site.outside(), site.spread(2e7, 2e8), site.choice((1, 1, 1, 30))
    port, seconds = site.choice((443, 443, 443, 80, 22)), site.spread(20, 900)
    for start in site.moments(parts / seconds, parts, time):
        connection = site.connect(start, host, server, port)
        pour(connection, size / parts, seconds / parts).receive(300).close()


def session(site: Site, time: float, host: Host) -> None:
    """A shell that calls out, and is typed into for 20 minutes to 2 hours."""
    connection = site.connect(time, host, site.outside(), site.choice((443, 443, 22, 4444, 8080)))
    converse(site, connection, site.spread(1200, 7200), site.spread(2, 15)).close()


def beacon(site: Site, time: float, host: Host) -> None:
    """40 to 100 calls, every 5 s to 5 min, with up to 40% of jitter."""
    server, port = site.outside(), site.choice((443, 443, 443, 80, 8080))
    period, jitter, size = site.spread(5, 300), site.choice((0, 0.1, 0.4)), site.some(100, 2000)
    for _ in range(site.randint(40, 100)):
        site.connect(time, host, server, port).send(size).receive(site.some(100, 400)).close()
        time += period * site.uniform(1 - jitter, 1 + jitter)


def new_service(site: Site, time: float, host: Host) -> None:
    """One to three short connections by a service that no generated site has."""
    server = site.choice((site.outside(), Host(bytes([10, 20, 0, 10]), bytes([2, 0, 0, 1, 0, 10]))))
    port = site.choice((21, 23, 25, 1433, 3389, 5900, 5985, 6667, 9001, 20000))
    for start in site.moments(0.02, site.randint(1, 3), time):
        converse(site, site.connect(start, host, server, port), site.spread(2, 60), 3).close()


BEHAVIOURS: dict[str, Callable[[Site, float, Host], None]] = {
    each.__name__: each for each in (upload, session, beacon, new_service)
}
