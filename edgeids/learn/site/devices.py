"""From the journal's contacts to each device's habits.

A contact with one peer is a habit unless it was an episode: large, long or rhythmic, and over soon.
What a device does with many peers, or what devices like it do, is a habit with any peer.
"""

import itertools
import statistics
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from edgeids.detect.contacts import NOBODY, OUTWARD, SERVED, address_ids
from edgeids.detect.habits import ANYONE, HABIT, SEVERAL, rhythm_id, rhythm_step
from edgeids.detect.signs import (
    LEAST_RUN,
    LEAST_SESSION,
    LEAST_SHARED,
    LEAST_UPLOAD,
    PLAIN,
    STRANGE_UPLOAD_SHARE,
    UPKEEP,
    WEB,
    is_guarded,
)
from edgeids.jit import Array

HOUR, DAY = 3600, 86400
REGULAR_SHARE = 0.25  # of a device's time on the site, from the first use to the last
REGULAR_SECONDS = DAY  # is enough, however long the device has been there
ACQUAINTED = 6 * HOUR
PERHAPS_WEEKLY = (5 * DAY, 15 * DAY)  # in this much traffic, a weekly job may show only once
SEVERAL_PEERS = SEVERAL_DEVICES = 3
STRETCHES, MOST_STRETCHES = 7, 4  # episodes in most of a device's stretches of time are a habit
RESTLESS_SERVICES = 6
BROWSER_PEERS = 25
ENDLESS = 1e9
LONGEST_PATIENCE = 4 * HOUR
MOST_COMPARED = 1024  # devices

Key = TypeVar("Key", bound=Hashable)


class Limits(NamedTuple):
    load: float = 0.0
    session_age: float = 0.0
    session_pace: float = 0.0


class Contact(NamedTuple):
    device: int
    peer: int
    address: int  # the peer by its address, which is all that a failed flow shows
    service: int
    first: float
    last: float
    limits: Limits
    run_seconds: float
    period: float
    beat_size: float
    is_answered: bool
    is_accepted: bool

    @property
    def is_rhythmic(self) -> bool:
        return self.run_seconds >= LEAST_RUN

    @property
    def is_notable(self) -> bool:
        is_large = self.limits.load >= LEAST_UPLOAD * STRANGE_UPLOAD_SHARE
        return is_large or self.is_rhythmic or self.limits.session_age >= LEAST_SESSION


NO_CONTACT = Contact(0, 0, 0, 0, 0, 0, Limits(), 0, 0, 0, False, False)


def _read(entries: Array, observed: float) -> list[Contact]:
    is_clean = entries["case"] <= 0
    entries, is_clean = (each[is_clean | ~entries["is_reported"]] for each in (entries, is_clean))
    load, age, pace = (
        np.where(is_clean, entries[whole], entries[clean])
        for whole, clean in zip(
            Limits._fields, ("clean_load", "clean_age", "clean_pace"), strict=True
        )
    )
    # A session that lasted much of the time that we watched may go on for ever.
    age = np.where(age >= min(observed * REGULAR_SHARE, 2 * HOUR), ENDLESS * (age > 0), age)
    columns = [entries["device"], entries["peer"], address_ids(entries["server"])]
    columns += [entries[name] for name in ("service", "first", "last")]
    after = [entries[name] for name in ("run_seconds", "period", "beat_size")]
    after += [entries["answered"] > 0, entries["case"] < 0]
    limits = map(Limits, load.tolist(), age.tolist(), pace.tolist())
    return [*map(Contact, *(c.tolist() for c in columns), limits, *(c.tolist() for c in after))]


def _grouped(
    contacts: Iterable[Contact], key: Callable[[Contact], Key]
) -> dict[Key, list[Contact]]:
    groups = defaultdict(list)
    for contact in contacts:
        groups[key(contact)].append(contact)
    return groups


def _span(contacts: Sequence[Contact]) -> float:
    return max(each.last for each in contacts) - min(each.first for each in contacts)


def _regular_span(device_span: float) -> float:
    return min(REGULAR_SHARE * device_span, REGULAR_SECONDS)


def _highest(limits: Iterable[Limits]) -> Limits:
    return Limits(*map(max, zip(Limits(), *limits, strict=True)))


class Device:
    """All that one device was seen to do."""

    def __init__(self, contacts: list[Contact], served: list[Contact], familiar: set[int]) -> None:
        self.contacts, self.span, self._familiar = contacts, _span(contacts + served), familiar
        self._since = min(each.first for each in contacts + served)
        self.by_service = _grouped(contacts, lambda each: each.service)
        outward = [each for each in contacts if each.service & OUTWARD]
        web_peers = {each.peer for each in outward if each.service & PLAIN in WEB}
        self.browses = len(web_peers) >= BROWSER_PEERS
        self.uses_web = any(service & (PLAIN | SERVED) in WEB for service in self.by_service)
        self.services = {
            service: self._limits(uses)
            for service, uses in self.by_service.items()
            if self._is_habit(service, uses)
        }
        for contact in served:
            self.services.setdefault(contact.service | SERVED, Limits())

    def is_regular(self, contacts: Sequence[Contact]) -> bool:
        is_accepted = any(each.is_accepted for each in contacts)
        return is_accepted or _span(contacts) >= _regular_span(self.span)

    @property
    def is_restless(self) -> bool:
        passing = [
            uses
            for service, uses in self.by_service.items()
            if service & PLAIN not in (*WEB, *UPKEEP) and not self.is_regular(uses)
        ]
        return sum(any(use.is_answered for use in uses) for uses in passing) >= RESTLESS_SERVICES

    @property
    def patience(self) -> float:
        """Web pages poll for as long as they are open."""
        passing = [c for c in self.contacts if c.is_rhythmic and not self.is_regular([c])]
        passing = [each for each in passing if self.browses and each.service & PLAIN in WEB]
        passing.sort(key=lambda each: -each.run_seconds)
        return min(1.5 * self._first_recurring(passing).run_seconds, LONGEST_PATIENCE)

    def rhythms(self) -> Iterable[tuple[int, int, int]]:
        """The service, period step and size step of each lasting rhythm."""
        rhythmic = (each for each in self.contacts if each.is_rhythmic)
        for (service, period, size), keepers in _grouped(
            rhythmic, lambda c: (c.service, rhythm_step(c.period), rhythm_step(c.beat_size))
        ).items():
            kept_up = sum(each.last - each.first for each in keepers if not each.is_accepted)
            is_lasting = kept_up >= _regular_span(self.span)
            if is_lasting or self._first_recurring(keepers) is not NO_CONTACT:
                yield service, period, size

    def _is_habit(self, service: int, uses: list[Contact]) -> bool:
        """An intruder's visit or two must not teach a device a service."""
        if service & PLAIN in (*WEB, *UPKEEP) or any(self.is_regular([each]) for each in uses):
            return True
        peers = sum(each.is_answered for each in uses)
        if service & OUTWARD or is_guarded(service):
            return peers >= SEVERAL_PEERS and (self.is_regular(uses) or not is_guarded(service))
        return peers > 0 or self.is_regular(uses)

    def _limits(self, uses: list[Contact]) -> Limits:
        peers = 1 if uses[0].service & SERVED else SEVERAL_PEERS
        return Limits(self._level(uses, 0, peers), self._level(uses, 1, 1), self._level(uses, 2, 1))

    def _level(self, uses: list[Contact], limit: int, peers: int) -> float:
        """The highest value that it reached with this many trusted peers, or time and again."""
        falling = sorted(uses, key=lambda each: -each.limits[limit])
        trusted = [each for each in falling if not each.is_notable or each.peer in self._familiar]
        # With fewer peers, small flows are a fair guide and large ones are not.
        fair = trusted[peers - 1 :] or [each for each in trusted if not each.is_notable]
        return max(each.limits[limit] for each in (*fair[:1], self._first_recurring(falling)))

    def _first_recurring(self, contacts: list[Contact]) -> Contact:
        """The one with which they have begun in most of the device's stretches of time."""
        stretches = set()
        for contact in contacts:
            stretches.add(int((contact.first - self._since) / (self.span + 1) * STRETCHES))
            if len(stretches) == MOST_STRETCHES:
                return contact
        return NO_CONTACT


def _borrowed(devices: dict[int, Device]) -> dict[int, dict[int, Limits]]:
    """For each device, the services that are common among those like it, at their usual limits."""
    ids = sorted(devices, key=lambda each: -devices[each].span)[:MOST_COMPARED]
    sets = {each: frozenset(devices[each].services) for each in ids}
    borrowed: dict[int, dict[int, Limits]] = {}
    for one in ids:
        browses, uses = devices[one].browses, defaultdict(list)
        alike = [
            devices[other]
            for other in ids
            if other != one
            and devices[other].browses == browses
            and len(sets[one] & sets[other])
            >= (0.4 if browses else 0.7) * len(sets[one] | sets[other])
        ]
        for service, limits in (use for other in alike for use in other.services.items()):
            uses[service].append(limits)
        borrowed[one] = {
            service: Limits(
                *(sorted(column)[(len(column) - 1) // 2] for column in zip(*limits, strict=True))
            )
            for service, limits in uses.items()
            if len(limits) >= (max(2, len(alike) / 2) if is_guarded(service) else len(alike) / 4)
        }
    return borrowed


def _familiar_peers(contacts: list[Contact], spans: dict[int, float]) -> set[int]:
    """Those that a device keeps coming back to, or that several devices use."""
    familiar = {
        each.peer
        for each in contacts
        if each.is_accepted or each.last - each.first >= _regular_span(spans[each.device])
    }
    shared = _grouped(contacts, lambda each: (each.peer, each.service))
    return familiar | {peer for (peer, _), uses in shared.items() if len(uses) >= SEVERAL_DEVICES}


def _is_episode(contact: Contact, familiar: set[int], observed: float) -> bool:
    may_be_weekly = PERHAPS_WEEKLY[0] <= observed <= PERHAPS_WEEKLY[1] and not contact.is_rhythmic
    return contact.is_notable and contact.peer not in familiar and not may_be_weekly


def _table(
    keys: Iterable[tuple[int, int, int]], fields: Sequence[str], values: Iterable[Any]
) -> Array:
    """Habits of these devices, peers and services, with these fields set."""
    rows = [(*key, *each) for key, each in zip(keys, values, strict=True)]
    table = np.zeros(len(rows), HABIT)
    for name, column in zip(
        ("device", "peer", "service", *fields), zip(*rows, strict=True), strict=False
    ):
        table[name] = column
    return table


def _rhythms(devices: dict[int, Device]) -> Array:
    """A rhythm stands for its neighbours in period and size, unless they are rhythms too."""
    named = {}
    steps = sorted(itertools.product((-1, 0, 1), repeat=2), key=lambda step: step == (0, 0))
    rhythms = [(number, *each) for number, device in devices.items() for each in device.rhythms()]
    for (slower, larger), (number, service, period, size) in itertools.product(steps, rhythms):
        for owner in (number, ANYONE):
            near = rhythm_id(period + slower, size + larger)
            named[owner, near, service] = (rhythm_id(period, size),)
    return _table(named, ["rhythm"], named.values())


def _traits(devices: dict[int, Device], observed: float) -> Array:
    """A device that was only passing through gets none, and so is a newcomer if it returns."""
    acquainted = min(REGULAR_SHARE * observed, ACQUAINTED)
    traits = {
        number: (each.patience, each.browses, each.is_restless, each.uses_web)
        for number, each in devices.items()
        if each.span >= acquainted
    }
    waits = [patience for patience, browses, *_ in traits.values() if browses]
    traits[ANYONE] = statistics.median_low(waits or [0.0]), True, True, True
    fields = ("patience", "browses", "is_restless", "uses_web")
    return _table([(number, NOBODY, 0) for number in traits], fields, traits.values())


def learn_habits(entries: Array, observed: float, *, cleaned: bool = True) -> Array:
    contacts = _read(entries, observed)
    own = _grouped(contacts, lambda each: each.device)
    inside = (c for c in contacts if c.is_answered and not c.service & (OUTWARD | SERVED))
    served = _grouped(inside, lambda each: each.peer)
    familiar = _familiar_peers(contacts, {device: _span(uses) for device, uses in own.items()})
    familiar = familiar if cleaned else {each.peer for each in contacts}
    devices = {
        each: Device(own.get(each, []), served.get(each, []), familiar) for each in {*own, *served}
    }
    kept = [each for each in contacts if not _is_episode(each, familiar, observed)]
    habits: dict[tuple[int, int, int], Limits] = {}

    def add(owners: Iterable[int], peer: int, service: int, limits: Limits) -> None:
        for key in ((owner, peer, service) for owner in owners):
            habits[key] = _highest([limits, habits[key]]) if key in habits else limits

    for (peer, service), uses in _grouped(kept, lambda each: (each.peer, each.service)).items():
        for contact in uses:
            owners = [contact.device, ANYONE, *[SEVERAL] * (len(uses) > 1 and peer != NOBODY)]
            for name in {peer, contact.address} if peer != NOBODY else ():
                add(owners, name, service, contact.limits)
        if sum(each.limits.load >= LEAST_SHARED for each in uses) > 1 and peer != NOBODY:
            add([SEVERAL], NOBODY, service, _highest(each.limits for each in uses))
    borrowed = _borrowed(devices)
    for number, device in devices.items():
        for service, limits in (*device.services.items(), *borrowed.get(number, {}).items()):
            add((number, ANYONE), NOBODY, service, limits)
    parts = (
        _table(habits, Limits._fields, habits.values()),
        _rhythms(devices),
        _traits(devices, observed),
    )
    # Into zeros, or the padding of the records would make equal baselines differ.
    return np.concatenate(parts, out=np.zeros(sum(map(len, parts)), HABIT))
