"""The space in which a site's flows are compared."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from edgeids.detect.reference import to_grid
from edgeids.flows.catalogue import COLUMNS, CONNECTION_FEATURES, CONTEXT_FEATURES
from edgeids.kernels import Array

# Each feature counts in a unit below which differences do not matter, so that small flows, which
# are most of them, share a few cells.
SHAPE = {"client_bytes": 2000, "server_bytes": 10_000, "client_packets": 20, "age": 30}
# What any attack has a lot of, whether or not the model was taught it.
ACTIVITY = {
    "pair_failed_ports_4h": 3,
    "fan_dark_hosts_4h": 4,
    "server_one_sided_packets_10s": 100,
    "channel_brief_sessions_5m": 4,
    "channel_requests_10s": 20,
    "channel_unserved": 8,
    "domain_name_bytes_5m": 1500,
}
UNITS = SHAPE | ACTIVITY | {"is_login": 0.05}
OTHER_UNIT = 20
EXCESS = math.log(4)  # how far beyond normal a feature must be for that to be worth saying

# What a baseline keeps of each flow, so that another model can choose other features.
KEPT = tuple(
    feature.name for feature in (*CONNECTION_FEATURES, *CONTEXT_FEATURES) if feature.unit != "ratio"
)


def space_for(model_features: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys([*UNITS, *(name for name in model_features if name in KEPT)]))


def units_of(features: Sequence[str]) -> Array:
    return np.array([UNITS.get(name, OTHER_UNIT) for name in features], np.float64)


def is_activity(name: str) -> bool:
    return COLUMNS[name] >= COLUMNS[CONTEXT_FEATURES[0].name]


def select(values: Array, names: Sequence[str], features: Sequence[str]) -> Array:
    """The columns of `features`, from values whose columns are `names`."""
    return values[:, [names.index(name) for name in features]]


def to_points(values: Array, features: Sequence[str]) -> Array:
    return to_grid(values / units_of(features))
