"""A site's baseline, and the file that holds it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np

from edgeids.detect.anomaly.habits import FILTER_BITS, HABIT, NO_FILTER
from edgeids.detect.anomaly.space import SHAPE, select
from edgeids.detect.archive import converted, opened, read_archive, write_archive
from edgeids.detect.reference import Reference
from edgeids.flows.catalogue import COLUMNS
from edgeids.kernels import Array

FORMAT, VERSION = "edgeids-baseline", 1
MOST_RULES = 256
Amount = Annotated[float, msgspec.Meta(ge=0, le=1e30)]
Count = Annotated[int, msgspec.Meta(ge=0, le=2**62)]
STORED_HABIT = np.dtype(
    [(name, "<i8") for name in ("device", "peer", "service", "rhythm")]
    + [(name, "<f4") for name in ("load", "session_age", "session_pace", "patience")]
    + [(name, "?") for name in ("browses", "is_restless", "uses_web")],
    align=True,
)


class Behaviour(msgspec.Struct, frozen=True):
    """One rule of the normal or the anomalous base: a cluster of flows."""

    ranges: dict[str, tuple[Amount, Amount]]
    share: Amount  # of the flows
    hosts: tuple[str, ...]
    services: tuple[str, ...]


class Facts(msgspec.Struct, frozen=True, kw_only=True):
    observed_seconds: Annotated[float, msgspec.Meta(ge=0, le=1e9)] = 0.0
    flows: Count = 0
    devices: Count = 0
    rhythms: Count = 0  # contacts that have one
    forgotten: Count = 0  # contacts that the journal had no room for
    journal: str = ""  # the name of the daemon's journal that it was fitted to
    has_import: bool = False  # it holds an imported baseline too
    names: tuple[str, ...]  # of the columns of `Baseline.values`
    features: tuple[str, ...]  # those that distances are taken in
    neighbours: int
    contamination: Amount = 0.0
    lof_threshold: Amount = 1.0
    ldof_threshold: Amount = 1.0
    normal: Annotated[tuple[Behaviour, ...], msgspec.Meta(max_length=MOST_RULES)] = ()
    anomalous: Annotated[tuple[Behaviour, ...], msgspec.Meta(max_length=MOST_RULES)] = ()


@dataclass(frozen=True)
class Baseline:
    facts: Facts
    values: Array  # raw catalogue values of the reference flows
    habits: Array
    forgotten: Array = field(default_factory=NO_FILTER.copy)
    # Not in the file: where to note the departures from it, for a daemon that keeps them.
    reported: Array | None = None

    @property
    def reference(self) -> Reference:
        """Without any feature that this version of edgeids no longer measures."""
        features = tuple(name for name in self.facts.features if name in COLUMNS)
        values = select(self.values, self.facts.names, features)
        return Reference(features, values, self.facts.neighbours)

    def check(self) -> None:
        """Raise ValueError unless the kernels can use this."""
        facts = self.facts
        if self.values.ndim != 2 or self.values.shape[1] != len(facts.names):
            raise ValueError("the reference set does not match its features")
        if not {*SHAPE, "is_login"} <= set(facts.features) <= set(facts.names):
            raise ValueError("a feature is missing")
        if any(set(rule.ranges) != set(facts.features) for rule in facts.normal + facts.anomalous):
            raise ValueError("a rule does not match the features")
        bits = self.forgotten
        if bits.dtype != np.uint8 or bits.shape not in ((0,), (FILTER_BITS // 8,)):
            raise ValueError("what it has forgotten is of another shape")
        self.reference.check()
        if (self.values < 0).any():
            raise ValueError("the reference set has impossible values")

    def save(self, path: str | Path) -> None:
        self.check()
        header = {"format": FORMAT, "version": VERSION, **msgspec.to_builtins(self.facts)}
        arrays = {"values": self.values, "habits": self.habits, "forgotten": self.forgotten}
        write_archive(path, header, arrays, {"habits": STORED_HABIT})


def is_baseline(path: str | Path) -> bool:
    return read_archive(path, "model or baseline")[0].get("format") == FORMAT


def load_baseline(path: str | Path) -> Baseline:
    with opened(path, "baseline", VERSION, Facts, "; edgeids learn makes one") as (facts, arrays):
        habits = converted(arrays.pop("habits"), HABIT, STORED_HABIT)
        baseline = Baseline(facts, arrays["values"], habits, arrays.get("forgotten", NO_FILTER))
        baseline.check()
    return baseline
