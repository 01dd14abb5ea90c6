"""What an attack scenario says about itself."""

from typing import NamedTuple

from edgeids.scenarios.packets import Host


class Attack(NamedTuple):
    """An empty list stands for more addresses than are worth naming."""

    attackers: list[Host]
    victims: list[Host]
    seconds: float
    replies_tell: bool = False  # the victim's packets alone show what happened


MOST_NAMED = 300


def named(hosts: list[Host]) -> list[Host]:
    return hosts if len(hosts) <= MOST_NAMED else []
