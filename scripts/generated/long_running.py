"""Sites that run for weeks: a home, an office and a factory, lean in packets.

Day 0 is a Saturday. People keep hours, leases change, cloud servers move, guests come, backups
run nightly and weekly, and every other Tuesday is a patch day. Each day has its own seed, so any
day can be generated alone.
"""

import random
from collections.abc import Callable, Iterator
from typing import NamedTuple

from edgeids.scenarios.packets import Host
from edgeids.scenarios.protocols import start_ssh
from edgeids.scenarios.site import (
    FILTERED,
    GATEWAY_MAC,
    LARGEST_SEGMENT,
    MOST_SEGMENTS,
    OPEN,
    Connection,
    Site,
)
from edgeids.units import DAY_SECONDS, HOUR_SECONDS

LEASE_DAYS = 5
WEB_SERVERS = 3000


class Day(Site):
    """One day of one site."""

    def __init__(self, seed: str, number: int) -> None:
        super().__init__(f"{seed} {number}")
        self.name, self.number, self.start = seed, number, number * DAY_SECONDS
        self.is_weekend = number % 7 < 2
        self.is_patch_day = number % 14 == 10
        self.router = self.fixed(1)

    def lasting(self, *topic: object) -> random.Random:
        """A random generator that gives the same values on every day."""
        return random.Random(repr((self.name, *topic)))

    def fixed(self, number: int) -> Host:
        return Host(bytes([10, 20, 0, number]), bytes([2, 0, 0, 1, 0, number]))

    def leased(self, number: int) -> Host:
        """Its address changes every few days, to one that another device had before."""
        lease = (number + 7 * (self.number // LEASE_DAYS)) % 60
        return Host(bytes([10, 20, 1, 100 + lease]), bytes([2, 0, 0, 2, 0, number]))

    def cloud(self, name: object, moves_every: int = 10_000) -> Host:
        shift = self.lasting(name).randrange(moves_every)
        dice = self.lasting(name, (self.number + shift) // moves_every * (moves_every < 10_000))
        return Host(bytes([dice.randrange(11, 100)]) + dice.randbytes(2) + b"\x09", GATEWAY_MAC, 52)

    def at(self, earliest: float, latest: float) -> float:
        return self.start + self.uniform(earliest, latest) * HOUR_SECONDS

    def every(self, period: float, since: float = 0, until: float = 24) -> Iterator[float]:
        time = self.start + since * HOUR_SECONDS + self.uniform(0, period)
        while time < self.start + until * HOUR_SECONDS - 5:
            yield time
            time += period * self.uniform(0.98, 1.02)

    def sometimes(self, mean: float, since: float, until: float) -> list[float]:
        """Independent events, `mean` of them on an average day."""
        times = self.moments(
            mean / ((until - since) * HOUR_SECONDS),
            int(3 * mean) + 5,
            self.start + since * HOUR_SECONDS,
        )
        return [time for time in times if time < self.start + until * HOUR_SECONDS]

    def call(
        self, time: float, client: Host, server: Host, port: int, sizes: tuple[float, float]
    ) -> None:
        self.connect(time, client, server, port).send(sizes[0]).receive(sizes[1]).reset()


def pour(connection: Connection, size: float, seconds: float, *, upward: bool = True) -> Connection:
    """A long transfer, in the merged segments that an offloading card shows."""
    steps = max(1, int(size / (MOST_SEGMENTS * LARGEST_SEGMENT)))
    for _ in range(steps):
        (connection.send if upward else connection.receive)(size / steps).wait(seconds / steps)
    return connection


def converse(day: Site, connection: Connection, seconds: float, gap: float) -> Connection:
    """Someone types, or two programs chat."""
    end = connection.time + seconds
    while connection.time < end:
        connection.send(day.spread(36, 200)).receive(day.spread(36, 900))
        connection.wait(day.expovariate(1 / gap))
    return connection


def _browse(day: Day, client: Host, visits: float, since: float, until: float) -> None:
    for start in day.sometimes(visits, since, until):
        for time in day.moments(5, day.some(1, 6), start):
            rank = int(WEB_SERVERS * day.random() ** 4)
            day.ask(time, (client, day.port(), day.router, 53), f"www.site{rank}.example")
            server = day.cloud(rank, moves_every=9)
            if day.chance(0.02):
                day.fail(time, client, server, 443, FILTERED)
            elif day.chance(0.15):
                day.datagram(time, (client, day.port(), server, 443), 1200, OPEN, 1250)
            else:
                web = day.connect(time + 0.02, client, server, 443 if rank % 9 else 80)
                web.send(200 + min(day.lognormvariate(6.5, 1.5), 3e6))
                web.receive(200 + min(day.lognormvariate(8.5, 2), 2e7))
                web.wait(day.spread(0.1, 200)).reset()


def _person(day: Day, client: Host, since: float, until: float) -> None:
    """A computer in use: browsing, mail, a chat, and now and then a call or a large file."""
    _browse(day, client, 40, since, until)
    for time in day.every(600, since, until):
        day.call(time, client, day.cloud("mail", 6), 993, (400, day.spread(900, 40000)))
    push = day.connect(
        day.start + since * HOUR_SECONDS, client, day.cloud(("push", day.randrange(20))), 443
    )
    while push.time < day.start + until * HOUR_SECONDS - 300:
        push.send(60).receive(60).wait(240)
    push.close()
    for time in day.sometimes(0.7, since, until):
        upload = day.connect(time, client, day.cloud("drive", 11), 443)
        pour(upload, day.spread(2e5, 3e7), 20).receive(900).close()
    for time in day.sometimes(0.5, since, until - 1):
        ends = (client, day.port(), day.cloud(("relay", day.randrange(50))), 3478)
        for step in range(day.some(20, 150)):
            day.datagram(time + 15 * step, ends, 1100, OPEN, 1100)
    for time in day.sometimes(0.3, since, until - 1):  # a page that polls while it is open
        page, period = day.cloud(("live", day.getrandbits(20))), day.choice((10, 30, 60))
        for step in range(day.some(2, 10)):
            day.call(time + step * period, client, page, 443, (700, 1500))
    if day.is_patch_day:
        for time in day.moments(0.02, 4, day.at(since, since + 1)):
            update = day.connect(time, client, day.cloud(("updates", day.randrange(3)), 7), 80)
            pour(update.send(400), day.spread(2e6, 6e7), 60, upward=False).close()


def _gadget(day: Day, device: Host, name: str, port: int, period: float) -> None:
    """A heartbeat to a cloud that moves, time from a pool, and firmware once a month."""
    size = day.lasting(name).randint(150, 1200)
    for time in day.every(period):
        day.call(time, device, day.cloud(name, 8), port, (size + day.randrange(20), 300))
    for time in day.every(2 * HOUR_SECONDS):
        day.ask(time, (device, day.port(), day.router, 53), f"{name}.example")
        day.datagram(
            time + 1, (device, 123, day.cloud(("pool", day.randrange(40))), 123), 48, OPEN, 48
        )
    if day.number % 28 == day.lasting(name, "firmware").randrange(28):
        update = day.connect(day.at(2, 4), device, day.cloud((name, "firmware"), 20), 443)
        pour(update.send(600), 8e6, 30, upward=False).close()


def _guests(day: Day, mean: float, since: float, until: float) -> None:
    for time in day.sometimes(mean, since, until):
        guest = Host(bytes([10, 20, 1, day.randrange(200, 250)]), b"\x06" + day.randbytes(5))
        hour = (time - day.start) / HOUR_SECONDS
        _browse(day, guest, 15, hour, hour + 2)
        day.call(time, guest, day.cloud("phones", 3), day.choice((5223, 5228)), (900, 3000))


def _back_up(day: Day, client: Host, server: Host, port: int, size: float) -> None:
    connection = day.connect(day.at(1, 1.1), client, server, port)
    pour(connection, size * day.spread(0.5, 2), 400).receive(2000).close()


def home(day: Day) -> list[Host]:
    laptops, store = [day.leased(number) for number in range(3)], day.fixed(10)
    camera, plug, television = (day.leased(number) for number in range(10, 13))
    for laptop in laptops:
        if day.chance(0.9):
            _person(day, laptop, 9 if day.is_weekend else 18, 23)
            for time in day.sometimes(1, 19, 22):
                day.call(time, laptop, store, 445, (3000, day.spread(1e4, 5e6)))
    _gadget(day, camera, "camera", 443, 300)
    _gadget(day, plug, "plug", 8883, 240)
    _gadget(day, television, "television", 443, 900)
    _gadget(day, store, "store", 443, 1800)
    for time in day.sometimes(5, 6, 22):
        clip = day.connect(time, camera, day.cloud(("clips", day.randrange(6))), 443)
        pour(clip, day.spread(3e5, 2e6), 15).receive(500).close()
    for time in day.sometimes(2 if day.is_weekend else 0.7, 17, 21):
        film = day.connect(time, television, day.cloud(("films", day.randrange(30))), 443)
        pour(film.send(900), day.spread(1e7, 8e7), 4000, upward=False).close()
    if day.number % 7 == 1:
        _back_up(day, store, day.cloud("vault"), 443, 6e7)
    _guests(day, 1 if day.is_weekend else 0.1, 14, 20)
    return [*laptops, camera, plug, television]


def office(day: Day) -> list[Host]:
    desks = [day.leased(number) for number in range(8)]
    files, directory, printer, camera = (day.fixed(number) for number in range(10, 14))
    for number, desk in enumerate(desks):
        if day.chance(0.03 if day.is_weekend else 0.9):
            since, until = day.uniform(7.5, 9.5), day.uniform(16, 18.5)
            _person(day, desk, since, until)
            for time in day.every(1800, since, until):
                day.call(time, desk, directory, day.choice((88, 389)), (1500, 1800))
            for time in day.sometimes(8, since, until):
                day.call(time, desk, files, 445, (day.spread(2e3, 2e6), day.spread(2e3, 2e6)))
            for time in day.sometimes(0.1 + number % 3 * 0.4, since, until):
                day.call(time, desk, printer, 9100, (day.spread(2e4, 3e6), 60))
            for time in day.sometimes(1.5, since, until) if number == 0 else ():
                session = start_ssh(day, time, desk, day.choice((files, directory)), 22)
                converse(day, session, day.spread(60, 2400), 12).close()
    for device, name in ((files, "files"), (directory, "domain"), (printer, "toner")):
        _gadget(day, device, name, 443, 1800)
    _gadget(day, camera, "door", 8883, 300)
    _back_up(day, files, day.cloud("vault"), 443, 1.5e8 if day.number % 7 == 0 else 2e7)
    _guests(day, 0.01 if day.is_weekend else 1, 9, 15)
    return [*desks[1:5], printer, camera]


def factory(day: Day) -> list[Host]:
    controllers = [day.fixed(number) for number in range(20, 24)]
    panel, historian, engineer = day.fixed(10), day.fixed(11), day.leased(0)
    for number, controller in enumerate(controllers):
        is_down = day.number % 9 == number + 4
        for time in day.every(180):
            if is_down and 10 < (time - day.start) / HOUR_SECONDS < 12:
                day.fail(time, panel, controller, 502, FILTERED)
            else:
                day.call(time, panel, controller, 502, (12, 60 if day.is_weekend else 240))
        for time in day.every(HOUR_SECONDS):
            day.datagram(time, (controller, 123, day.router, 123), 48, OPEN, 48)
    link = day.connect(day.start + 5, historian, panel, 4840)
    while link.time < day.start + DAY_SECONDS - 200:
        link.send(120).receive(900).wait(120)
    link.close()
    _gadget(day, historian, "plant", 8883, 300)
    _back_up(day, historian, day.cloud("head office"), 22, 1e7)
    if not day.is_weekend:
        _person(day, engineer, 7, 15)
        for time in day.sometimes(1.5, 7, 15):
            day.call(time, engineer, day.choice(controllers), 102, (day.spread(2e3, 4e5), 3000))
    if day.is_patch_day:
        for station in (panel, historian):
            update = day.connect(day.at(20, 21), station, day.fixed(12), 8530)
            pour(update.send(900), 4e7, 90, upward=False).close()
    return [*controllers[:2], panel, historian, engineer]


SITES: dict[str, Callable[[Day], list[Host]]] = {"home": home, "office": office, "factory": factory}


class Plan(NamedTuple):
    kind: str
    seed: int

    def day(self, number: int) -> tuple[Day, list[Host]]:
        """The day with its traffic, and some of its hosts for an intruder to act from."""
        day = Day(f"{self.kind} {self.seed}", number)
        return day, SITES[self.kind](day)
