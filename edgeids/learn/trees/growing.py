"""Growing one kind's trees on features that nCMD picks.

A tree grown for purity spends its lower branches on accidents of the training set, such as "fewer
than 4,426 ports". These trees have a single branch that ends in an attack, a count can only ever
make that more likely, and each is judged by captures, as an operator would: the attacks it
catches against the benign captures in which it would open an incident. Each further tree is
grown on the attacks that the earlier ones miss.
"""

from collections.abc import Iterator, Sequence
from typing import Annotated, NamedTuple

import numpy as np

from edgeids.detect.trees import LEAF, NODE, Tree
from edgeids.flows.catalogue import COLUMNS, FEATURES
from edgeids.kernels import Array, Flags, Ints, kernel, record
from edgeids.learn.ncmd import class_means, ncmd_terms
from edgeids.learn.trees.candidates import Candidate

ROWS_TO_ALERT = 3
CATCH_SHARE = 0.6  # of an attack's worth is for catching it at all; the rest is for doing so early
CONDITION_COST = 0.0025  # of the worth of all the kind's attacks
MOST_TREES = 12
BREADTH = 4
MOST_RANKED_ROWS = 8000
COMMON_SHARE = 0.9
# False alarms cost little in the first rounds, or the first condition would be far too narrow.
STRICTNESS = (0.01, 0.04, 0.15, 0.4, 1.0, 1.0)
# Benign rows are moved this far towards the attack, in log space: a site that is half as busy
# again as any in training should still be silent.
MARGINS = {"count": 0.35, "ratio": 0.02, "bytes": 0.15}


class Rows(NamedTuple):
    """Log-scaled values. Rows of one group come from one capture and share a label."""

    values: Array
    labels: Array
    groups: Array
    worth: Array  # of each group: what catching it gains, or flagging it costs


Branch = dict[int, float]  # a threshold for each of its tests, which a row must exceed


class Cut(NamedTuple):
    gain: float
    threshold: float
    gain_of_all: float  # with no threshold at all


# Of one group. `needed` is how many more of its rows must be flagged to open an incident.
STAKE = record(worth="f8", rows="i8", needed="i8", flagged="i8", is_attack="?")


@kernel
def _best_cut(
    values: Annotated[Array, np.float32],
    order: Annotated[Array, np.int32],
    inside: Flags,
    groups: Ints,
    stakes: Annotated[Array, STAKE],
    strictness: float,
) -> tuple[float, float, float]:
    """Flag rows from the highest value down. The threshold is midway between two that matter."""
    total, best, threshold, previous = 0.0, -np.inf, -np.inf, np.nan
    for row in order:
        if not inside[row]:
            continue
        stake = stakes[groups[row]]
        alerts = (stake.flagged < stake.needed) / min(stake.rows, ROWS_TO_ALERT)
        stake.flagged += 1
        if alerts or stake.is_attack:
            if values[row] < previous and total > best:
                best, threshold = total, (previous + values[row]) / 2
            caught = CATCH_SHARE * alerts + (1 - CATCH_SHARE) / stake.rows
            total += stake.worth * (caught if stake.is_attack else -strictness * alerts)
            previous = values[row]
    return (best, threshold, total) if best > total else (total, -np.inf, total)


class _Grower:
    def __init__(self, rows: Rows, tests: Sequence[Candidate], top: int) -> None:
        self.is_attack, self.groups = rows.labels == 1, rows.groups
        self.top = top
        # Each test's values are signed, so that "above the threshold" stands for "below" too.
        self.values = np.zeros((len(tests), len(rows.labels)), np.float32)
        # What nearly all of a kind's attacks have in common goes into every tree, needed or not.
        self.common: Branch = {}
        for at, (feature, sign) in enumerate(tests):
            values, unit = rows.values[:, at], FEATURES[COLUMNS[feature]].unit
            margin = MARGINS.get(unit, 0.0) * (1 if unit == "ratio" else np.minimum(values, 1))
            self.values[at] = sign * values + np.where(self.is_attack, 0, margin)
            if unit == "flag" and sign > 0 and np.mean(values[self.is_attack] > 0) >= COMMON_SHARE:
                self.common[at] = float(np.log1p(0.5))
        self.orders = np.argsort(-self.values, axis=1, kind="stable").astype(np.int32)
        self.stakes = np.zeros(len(rows.worth), STAKE)
        self.stakes["worth"], self.stakes["rows"] = rows.worth, np.bincount(rows.groups)
        self.stakes["is_attack"][rows.groups] = self.is_attack
        attacks_worth = rows.worth[np.unique(rows.groups[self.is_attack])].sum()
        self.condition_cost = CONDITION_COST * attacks_worth
        self.scores: dict[int, float] = {}
        self.leave_out([])
        self.shortlist({})

    def leave_out(self, branches: Sequence[Branch]) -> None:
        """From here on, only attacks that these branches miss count."""
        self.uncovered = np.ones(len(self.groups), np.bool_)
        for branch in branches:
            self.uncovered &= ~(self.inside(branch) & self.is_attack)
        flagged = np.bincount(self.groups[~self.uncovered], minlength=len(self.stakes))
        self.stakes["needed"] = np.minimum(self.stakes["rows"], ROWS_TO_ALERT) - flagged

    def inside(self, branch: Branch, ignoring: int = -1) -> Array:
        passing = self.uncovered.copy()
        for test, threshold in branch.items():
            if test != ignoring:
                passing &= self.values[test] > threshold
        return passing

    def cut(self, test: int, inside: Array, strictness: float) -> Cut:
        self.stakes["flagged"] = 0
        order = self.orders[test]
        return Cut(
            *_best_cut(self.values[test], order, inside, self.groups, self.stakes, strictness)
        )

    def value(self, branch: Branch, strictness: float = 1.0) -> float:
        gain = self.cut(0, self.inside(branch), strictness).gain_of_all
        return gain - self.condition_cost * (len(branch) - len(self.common))

    def shortlist(self, branch: Branch) -> list[int]:
        """The top tests by nCMD, between the attacks and the look-alikes that are still mixed."""
        rows = np.flatnonzero(self.inside(branch))
        rows = rows[:: 1 + len(rows) // MOST_RANKED_ROWS]
        labels, groups = self.is_attack[rows].astype(np.int64), self.groups[rows]
        if labels.all() or not labels.any():
            return []
        weights = self.stakes["worth"][groups] / np.bincount(groups)[groups]
        values = self.values[:, rows].T.astype(np.float64)
        benign_means, attack_means = class_means(values, labels, weights)
        scores = ncmd_terms(values, labels, weights, scale=values.std(axis=0) + 1e-3)[0]
        ranked = [
            test
            for test in np.argsort(-scores, kind="stable").tolist()
            if attack_means[test] > benign_means[test] and test not in branch
        ]
        self.scores |= {test: float(scores[test]) for test in ranked}
        return ranked[: self.top]

    def extensions(self, branch: Branch, strictness: float) -> list[Branch]:
        inside = self.inside(branch)
        cuts = {test: self.cut(test, inside, strictness) for test in self.shortlist(branch)}
        best_first = sorted(cuts, key=lambda test: -cuts[test].gain)
        return [branch | {test: cuts[test].threshold} for test in best_first]

    def settle(self, branch: Branch, strictness: float) -> Branch:
        """Move each threshold to its best place given the others, and drop tests that do little."""
        branch = dict(branch)
        for test in [*branch, *reversed(branch)]:
            if test in branch and test not in self.common:
                cut = self.cut(test, self.inside(branch, ignoring=test), strictness)
                branch[test] = cut.threshold
                if cut.gain - cut.gain_of_all < self.condition_cost * strictness:
                    del branch[test]
        return branch

    def grow(self, branch: Branch) -> Branch:
        for strictness in STRICTNESS[1:]:
            options = [branch, *self.extensions(branch, strictness)[:BREADTH]]
            settled = [self.settle(option, strictness) for option in options]
            branch = max(settled, key=lambda option: self.value(option, strictness))
        return branch

    def best_branch(self, others: Sequence[Branch], rivals: Sequence[Branch] = ()) -> list[Branch]:
        """The best branch to put beside the others, unless none is worth having."""
        self.leave_out(others)
        starts = self.extensions(self.common, STRICTNESS[0])
        grown = [*map(self.grow, starts), *(self.settle(rival, 1.0) for rival in rivals)]
        best = max(grown, key=self.value, default={})
        is_useful = len(best) > len(self.common) and self.value(best) >= self.condition_cost
        return [best] if is_useful else []

    def branches(self) -> list[Branch]:
        branches: list[Branch] = []
        while len(branches) < MOST_TREES and (found := self.best_branch(branches)):
            branches += found
        # Earlier branches were grown without the later ones, so grow each again beside the rest.
        for _ in range(len(branches)):
            branches = branches[1:] + self.best_branch(branches[1:], rivals=branches[:1])
        return branches

    def confidence(self, branch: Branch) -> float:
        """The share of attacks among the captures that a branch flags."""
        self.leave_out([])
        flagged = self.stakes["is_attack"][np.unique(self.groups[self.inside(branch)])]
        return (int(flagged.sum()) + 1) / (len(flagged) + 2)


def _chain(tests: Sequence[tuple[int, float]], verdict: int, confidence: float) -> Array:
    """The nodes of a tree from the sign and log-scaled threshold of each of its tests."""
    nodes = np.zeros(2 * len(tests) + 1, NODE)
    nodes["feature"], nodes["confidence"] = LEAF, 1.0
    for number, (sign, threshold) in enumerate(tests):
        node, benign, onward = nodes[2 * number], 2 * number + 1, 2 * number + 2
        node["feature"], node["threshold"] = number, float(f"{np.expm1(sign * threshold):.4g}")
        node["left"], node["right"] = (benign, onward) if sign > 0 else (onward, benign)
    nodes[-1]["verdict"], nodes[-1]["confidence"] = verdict, confidence
    return nodes


def grow_trees(rows: Rows, tests: Sequence[Candidate], verdict: int, top: int) -> Iterator[Tree]:
    """`rows.values` has a column for each test."""
    grower = _Grower(rows, tests, top)
    for branch in grower.branches():
        steps = [(tests[at].sign, threshold) for at, threshold in branch.items()]
        yield Tree(
            tuple(tests[at].feature for at in branch),
            tuple(round(grower.scores.get(at, 0.0), 4) for at in branch),
            "log",
            _chain(steps, verdict, round(grower.confidence(branch), 4)),
        )
