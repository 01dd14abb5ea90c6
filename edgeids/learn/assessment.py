"""Judging a model by the incidents that it raises on labelled captures."""

import ipaddress
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from edgeids.alerts.eve import Event
from edgeids.config import Config, Network
from edgeids.detect.model import Model
from edgeids.learn.labels import ANYONE, LabelledCapture
from edgeids.pipeline import replay


class Outcome(NamedTuple):
    capture: LabelledCapture
    incidents: list[Event]  # their opening alerts

    @property
    def caught(self) -> list[Event]:
        """Incidents from one of the attackers to one of the victims."""
        sides = (("src_ip", self.capture.attackers), ("dest_ip", self.capture.victims))
        return [
            event
            for event in self.incidents
            if not self.capture.is_benign and all(_is_in(event[end], hosts) for end, hosts in sides)
        ]

    @property
    def named(self) -> list[Event]:
        return [
            event for event in self.caught if {ANYONE, kind_of(event)} & set(self.capture.kinds)
        ]

    @property
    def unwanted(self) -> list[Event]:
        """False incidents on a benign capture, and stray ones on an attack."""
        named = self.named
        return [event for event in self.incidents if event not in named]


def kind_of(event: Event) -> str:
    return event["alert"]["metadata"]["kind"][0]


def openings(events: Iterable[Event]) -> list[Event]:
    return [event for event in events if event["alert"]["context"]["phase"] == "open"]


def _is_in(address: str, networks: Sequence[Network]) -> bool:
    host = ipaddress.ip_address(address)
    return not networks or any(host in network for network in networks)


def assess(capture: LabelledCapture, model: Model, config: Config | None = None) -> Outcome:
    return Outcome(capture, openings(replay(capture.path, model=model, config=config)))
