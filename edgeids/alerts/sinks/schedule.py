"""What a courier sends next from a backlog."""

from typing import NamedTuple, Protocol

from edgeids.alerts.sinks.backlog import Backlog, Entry
from edgeids.alerts.sinks.sink import Message


class Delivery(NamedTuple):
    message: Message
    entries: list[Entry]  # those that the message stands for


class Schedule(Protocol):
    backlog: Backlog

    def due(self, is_last_round: bool) -> Delivery | None:
        """What to send now. In the last round before a stop, nothing is kept back."""

    def seconds_until_due(self) -> float | None:
        """None if nothing is kept back."""

    def settle(self, has_arrived: bool) -> None:
        """The latest delivery has arrived or was rejected, and its entries will be removed."""


class InOrder:
    """Every event by itself, at once."""

    def __init__(self, backlog: Backlog) -> None:
        self.backlog = backlog

    def due(self, is_last_round: bool) -> Delivery | None:
        waiting = self.backlog.oldest()
        return Delivery(waiting[1], [waiting[0]]) if waiting else None

    def seconds_until_due(self) -> None:
        return None

    def settle(self, has_arrived: bool) -> None:
        pass
