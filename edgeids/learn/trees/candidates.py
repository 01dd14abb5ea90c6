"""The features that each kind's tree may choose from.

Trees take shortcuts, so no candidate is a fingerprint of a tool or a lab: no TCP window, header
length, flag count or timing within a flow. A built-in kind is further kept to the tallies of the
hosts that it concerns, which stops a tree from learning what else a training capture held.
"""

from typing import NamedTuple

from edgeids.flows.catalogue import COLUMNS, CONNECTION_FEATURES, CONTEXT_FEATURES, FEATURES
from edgeids.kinds import kind_named


class Candidate(NamedTuple):
    """A feature, and whether its high (1) or low (-1) values speak for an attack."""

    feature: str
    sign: int


GENERAL = tuple(feature.name for feature in (*CONNECTION_FEATURES, *CONTEXT_FEATURES))
_MAY_FALL = ("is_", "client_packet_size", "fan_lapsed", "service_lapsed", "channel_served")


def candidates(kind: str) -> list[Candidate]:
    """A high count always speaks for an attack; for a built-in kind, so does a high ratio."""
    beginnings = kind_named(kind).features
    names = [name for name in GENERAL if name.startswith(beginnings or "")]
    if beginnings:
        falling = [name for name in names if name.startswith(_MAY_FALL)]
    else:
        falling = [name for name in names if FEATURES[COLUMNS[name]].unit != "count"]
    return [Candidate(name, 1) for name in names] + [Candidate(name, -1) for name in falling]
