"""Questions to a history."""

import functools
import sqlite3
from collections.abc import Collection, Iterator
from typing import NamedTuple

import msgspec

from edgeids.alerts.reading.health import Notes, Sample, SensorFacts
from edgeids.alerts.reading.records import Alert
from edgeids.decode.addresses import protocol_name
from edgeids.devices.inventory import Device
from edgeids.history.period import FOREVER, Period
from edgeids.history.writing import as_json
from edgeids.units import HOUR

EVERYTHING = Period()
_LIST = "(SELECT value FROM json_each(?))"
# Stepping from hour to hour lets SQLite seek a device in each, and not read the whole table.
_HOURS = """WITH RECURSIVE hours (hour) AS (
    SELECT min(hour) FROM traffic WHERE hour > ?1 - 24
    UNION ALL SELECT (SELECT min(hour) FROM traffic WHERE hour > hours.hour) FROM hours
    WHERE hour < ?2)"""
_CONTACTS = """SELECT key, coalesce(name, '') AS title, group_concat(DISTINCT address),
    inbound, protocol, port, min(hour), max(hour + span - 1), count(DISTINCT hour),
    sum(connections), sum(sent), sum(received)
FROM traffic CROSS JOIN devices ON devices.id = device LEFT JOIN peers ON peers.id = peer
WHERE {} AND +hour <= ?2 AND hour + span > ?1
GROUP BY key, coalesce(nullif(name, ''), address), inbound, protocol, port"""


class Contact(NamedTuple):
    """One device's use of one service with one peer. With no peer, the sum of its further peers."""

    device: str  # its MAC address, or else its address
    name: str
    addresses: tuple[str, ...]
    is_inbound: bool
    service: str
    first: int  # the start of its first hour
    last: int  # and of its last
    hours: int
    connections: int
    sent: int
    received: int

    @property
    def peer(self) -> str:
        return self.name or next(iter(self.addresses), "")

    @property
    def identity(self) -> tuple[str, bool, str]:
        return self.peer, self.is_inbound, self.service


class History:
    """Its methods raise sqlite3.Error or msgspec.DecodeError if the file is damaged."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    @functools.cached_property
    def devices(self) -> list[Device]:
        """In the order in which they were last seen."""
        rows = self._database.execute("SELECT about FROM devices WHERE about NOT NULL")
        found = [msgspec.json.decode(about, type=Device) for (about,) in rows]
        return sorted(found, key=lambda device: device.last_seen)

    def has_device(self, key: str) -> bool:
        return bool(self._database.execute("SELECT 1 FROM devices WHERE key = ?", [key]).fetchone())

    def sensor(self) -> SensorFacts | None:
        row = self._database.execute("SELECT facts FROM sensor").fetchone()
        return msgspec.json.decode(row[0], type=SensorFacts) if row else None

    def samples(self, period: Period = EVERYTHING) -> Iterator[Sample]:
        query = "SELECT * FROM health WHERE end > ? AND start < ? ORDER BY start"
        for start, end, packets, drops, notes in self._database.execute(query, period):
            yield Sample(start, end, packets, drops, msgspec.json.decode(notes or "{}", type=Notes))

    def watched(self) -> Period | None:
        """From the start of its earliest sample of health to the end of its latest."""
        since, until = self._database.execute("SELECT min(start), max(end) FROM health").fetchone()
        return None if since is None else Period(since, until)

    def traffic_span(self) -> Period | None:
        query = "SELECT (SELECT min(hour) FROM traffic), (SELECT max(hour) FROM traffic)"
        first, last = self._database.execute(query).fetchone()
        return None if first is None else Period(first * HOUR, (last + 1) * HOUR)

    def incidents(self, period: Period = EVERYTHING, *, of: str = "") -> Iterator[Alert]:
        """In order of their start. `of` is text that one of its hosts' names or addresses holds."""
        rows = self._database.execute(
            f"SELECT alert FROM incidents WHERE iif(closed, end, {FOREVER}) >= ? AND start < ?"
            " AND instr(parties, ?) ORDER BY start",
            (*period, of.lower()),
        )
        return (msgspec.json.decode(alert, type=Alert) for (alert,) in rows)

    def contacts_of(self, keys: Collection[str], period: Period = EVERYTHING) -> list[Contact]:
        """Of the devices with these MAC addresses or addresses."""
        devices = f"device IN (SELECT id FROM devices WHERE key IN {_LIST})"
        query = _HOURS + _CONTACTS.format(f"hour IN hours AND {devices}")
        return self._contacts(query, period, keys)

    def contacts_with(self, peers: Collection[int], period: Period = EVERYTHING) -> list[Contact]:
        if not peers:
            return []
        # Comparing with the bounds first is quicker than searching the list for every row.
        among = f"+peer BETWEEN {min(peers):d} AND {max(peers):d} AND +peer IN {_LIST}"
        query = _CONTACTS.format(f"hour BETWEEN ?1 - 23 AND ?2 AND {among}")
        return self._contacts(query, period, peers)

    def peers_named(self, name: str) -> list[int]:
        """By this name, or one below it."""
        query = "SELECT id FROM peers WHERE substr('.' || name, -length(?1)) = ?1 COLLATE NOCASE"
        return [number for (number,) in self._database.execute(query, [f".{name}"])]

    def peers_at(self, prefix: str) -> Iterator[tuple[int, str]]:
        """Those whose address starts with this text, and that address."""
        query = "SELECT id, address FROM peers WHERE substr(address, 1, length(?1)) = ?1"
        return self._database.execute(query, [prefix])

    def _contacts(self, query: str, period: Period, wanted: Collection[object]) -> list[Contact]:
        found = []
        for row in self._database.execute(query, (*period.hours, as_json([*wanted]))):
            key, name, addresses, is_inbound, protocol, port, first, last, *sums = row
            service = protocol_name(protocol) + (f" {port}" if port else "")
            found.append(
                Contact(
                    key,
                    name,
                    tuple(sorted(addresses.split(","))) if addresses else (),
                    bool(is_inbound),
                    service if addresses else "",
                    first * HOUR,
                    last * HOUR,
                    *sums,
                )
            )
        return found
