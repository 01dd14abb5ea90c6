"""`python -m edgeids.scenarios.demo OUT.pcap` writes a small office with three attacks."""

import sys
from pathlib import Path

from edgeids.scenarios import clients, protocols
from edgeids.scenarios.site import CLOSED, OPEN, Site


def write_demo(path: str | Path) -> None:
    site = Site("demo")
    server, intruder = site.numbered(5), site.numbered(66)
    clients.browse(site, [site.numbered(number) for number in range(20, 28)], rate=0.25, visits=60)
    for port in range(1, 1001):
        state = OPEN if port in (22, 80, 502) else CLOSED
        site.knock(30 + port / 500, (intruder, 40000, server, port), state)
    for time in site.moments(1, 60, start=60):
        session = protocols.start_ssh(site, time, intruder, server, 22)
        session.send(84).wait(2).receive(52).close()
    for time in site.moments(2000, 8000, start=180):
        site.knock(time, (site.outside(), site.port(), server, 80), OPEN)
    site.traffic.write(path)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    write_demo(sys.argv[1])
