"""Whole situations to test a model in. None is trained on."""

import struct
from pathlib import Path

import numpy as np

from edgeids.learn.scenarios import automation, clients, probing, protocols, servers
from edgeids.learn.scenarios.site import CLOSED, FILTERED, OPEN, Site
from edgeids.learn.scenarios.traffic import EPOCH, Host

DAY = 86400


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
    for start in site.moments(scanners / DAY, scanners):
        scanner, count = site.outside(), site.choice((1, 1, 3, site.some(10, 150)))
        ports = [*site.sample(probing.POPULAR_PORTS, min(count, 20)), *range(8000, 7980 + count)]
        for port, time in zip(ports, site.beats(site.spread(0.05, 500), count, start), strict=True):
            site.knock(
                time, (scanner, site.port(), address, port), OPEN if port == 22 else FILTERED
            )
    for start in site.moments(40 / DAY, 40):
        guesser = site.outside()
        for time in site.beats(site.spread(0.1, 3), 30, start):
            protocols.start_ssh(site, time, guesser, address, 22).send(84).wait(2).receive(
                52
            ).close()
    insider, victim = site.inside(), site.inside()
    for port in range(1, 200):
        site.knock(DAY / 2 + port / 100, (insider, site.port(), victim, port), CLOSED)
    return insider


def write_forged_flood(path: Path, victim: Host, sources: int, rate: float) -> None:
    """One SYN from each of very many IPv4 addresses, too many to make one by one."""
    headers = bytes.fromhex("45000028 00000000 34060000 00000000") + victim.address
    headers += bytes.fromhex("000001bb 00000000 00000000 50020400 00000000")
    records = np.tile(np.frombuffer(bytes(16) + headers, np.uint8), (sources, 1))
    seconds, microseconds = np.divmod((np.arange(sources) * 1e6 / rate).astype(np.int64), 10**6)
    records.view("<u4")[:, :4] = np.stack(
        np.broadcast_arrays(EPOCH + seconds, microseconds, 40, 40), 1
    )
    random = np.random.default_rng(0)
    records.view(">u4")[:, 7] = (11 << 24) + random.choice(89 << 24, sources, replace=False)
    records.view(">u2")[:, 18] = random.integers(1024, 65536, sources)
    raw_ip = struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 128, 101)
    path.write_bytes(raw_ip + records.tobytes())
