"""A site's baseline, and the file that holds it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np

from edgeids.detect.archive import check_version, read_archive, reporting_damage, write_archive
from edgeids.detect.habits import HABIT
from edgeids.detect.reference import Reference
from edgeids.detect.space import SHAPE, select
from edgeids.errors import InputError
from edgeids.flows.catalogue import COLUMNS
from edgeids.jit import Array

FORMAT, VERSION = "edgeids-baseline", 1
MOST_RULES = 256
Amount = Annotated[float, msgspec.Meta(ge=0, le=1e30)]


class Behaviour(msgspec.Struct, frozen=True):
    """One rule of the normal or the anomalous base: a cluster of flows."""

    ranges: dict[str, tuple[Amount, Amount]]
    share: Amount  # of the flows
    hosts: tuple[str, ...]
    services: tuple[str, ...]


class Facts(msgspec.Struct, frozen=True, kw_only=True):
    observed_seconds: Amount = 0.0
    flows: int = 0
    devices: int = 0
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
        if self.habits.dtype != HABIT or self.habits.ndim != 1:
            raise ValueError("the habits are of another shape")
        self.reference.check()
        if (self.values < 0).any():
            raise ValueError("the reference set has impossible values")

    def save(self, path: str | Path) -> None:
        self.check()
        header = {"format": FORMAT, "version": VERSION, **msgspec.to_builtins(self.facts)}
        write_archive(path, header, {"values": self.values, "habits": self.habits})


def is_baseline(path: str | Path) -> bool:
    return read_archive(path, "model or baseline")[0].get("format") == FORMAT


def load_baseline(path: str | Path) -> Baseline:
    fields, arrays = read_archive(path, "baseline")
    if fields.get("format") != FORMAT:
        raise InputError(f"{path}: is not an edgeids baseline; edgeids learn makes one")
    check_version(path, fields, VERSION)
    with reporting_damage(path):
        habits = np.ascontiguousarray(arrays["habits"])
        baseline = Baseline(msgspec.convert(fields, Facts), arrays["values"], habits)
        baseline.check()
    return baseline
