"""Decision trees, and the kernel that walks them."""

import functools
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, NamedTuple

import numpy as np

from edgeids.flows.observation import OBSERVATION
from edgeids.kernels import Array, FloatRows, Floats, Ints, inline, kernel, lasting, record

LEAF = -1
NODE = np.dtype(
    [
        ("threshold", "<f8"),  # in the feature's own unit; a value at or below it goes left
        ("feature", "<i4"),  # of the tree's own features, or LEAF
        ("left", "<i4"),
        ("right", "<i4"),
        ("verdict", "<i4"),  # of the model's kinds, where 0 is benign
        ("confidence", "<f8"),  # the share of the leaf's training weight that had this verdict
    ]
)
# The test at the root of some trees, one outcome of which is benign at once. Trees share such
# tests and most flows fail them, so they are made first, once each.
GATE = record(threshold="f8", shut_if_left="i8", shut_if_right="i8", feature="u4")  # a bit a tree
GATED_TREES = 63


@dataclass(frozen=True)
class Tree:
    """Children come after their parent, so a walk always ends."""

    features: tuple[str, ...]
    scores: tuple[float, ...]  # the nCMD score with which each feature was chosen
    scaling: str  # what the tree was fitted on; thresholds are converted back from it
    nodes: Array

    def check(self, kinds: int) -> None:
        """Raise ValueError unless a kernel can walk this tree safely."""
        nodes = self.nodes
        if nodes.dtype != NODE or nodes.ndim != 1 or not len(nodes):
            raise ValueError("a tree has no nodes")
        if len(self.scores) != len(self.features):
            raise ValueError("a tree's features and scores differ in number")
        splits = np.flatnonzero(nodes["feature"] != LEAF)
        children = np.stack([nodes["left"][splits], nodes["right"][splits]])
        in_order = np.all((children > splits) & (children < len(nodes)))
        if not in_order or len({*children.flat}) != children.size:
            raise ValueError("a tree has a cycle or a missing node")
        if np.any((nodes["feature"] < LEAF) | (nodes["feature"] >= len(self.features))):
            raise ValueError("a tree tests a feature that it does not list")
        if np.any((nodes["verdict"] < 0) | (nodes["verdict"] >= kinds)):
            raise ValueError("a tree gives a verdict that the model does not list")
        confidence = nodes["confidence"]
        if np.isnan(nodes["threshold"]).any() or not np.all((confidence >= 0) & (confidence <= 1)):
            raise ValueError("a tree has an impossible threshold or confidence")


@lasting
class Forest(NamedTuple):
    """Trees in one array, each node pointing at a column of the rows to be judged."""

    nodes: Annotated[Array, NODE]
    roots: Ints  # of the tree with the highest ceiling first
    ceilings: Floats  # the highest rank that each tree can give
    precedence: Floats  # of each verdict; a leaf's rank is this plus its confidence
    gates: Annotated[Array, GATE]


def _ceiling(tree: Tree, precedence: Array) -> float:
    attacks = tree.nodes[tree.nodes["verdict"] != 0]
    return float((attacks["confidence"] + precedence[attacks["verdict"]]).max(initial=0))


def _gates(nodes: Array, roots: Array) -> Array:
    is_benign = (nodes["feature"] == LEAF) & (nodes["verdict"] == 0)
    shut: defaultdict[tuple[int, float], list[int]] = defaultdict(lambda: [0, 0])
    for tree, root in enumerate(nodes[roots[:GATED_TREES]]):
        for side, child in enumerate((root["left"], root["right"])):
            if root["feature"] != LEAF and is_benign[child]:
                shut[root["feature"], root["threshold"]][side] |= 1 << tree
    return np.array([(limit, *trees, feature) for (feature, limit), trees in shut.items()], GATE)


def plant(
    trees: Sequence[Tree],
    columns: Mapping[str, int],
    verdicts: Sequence[int],
    preferred: Collection[int] = (),
) -> Forest:
    """Project each tree onto its own features' `columns`, and renumber its verdicts.

    A `preferred` verdict, by its new number, outranks any other however confident.
    """
    precedence = np.array([at in preferred for at in range(max(verdicts) + 1)], np.float64)
    ceiling = functools.partial(_ceiling, precedence=precedence[[*verdicts]])
    trees = sorted(trees, key=ceiling, reverse=True)
    roots = np.cumsum([0, *(len(tree.nodes) for tree in trees)])[:-1]
    parts = [np.zeros(0, NODE)]
    for root, tree in zip(roots, trees, strict=True):
        nodes = tree.nodes.copy()
        projection = np.array([*(columns[name] for name in tree.features), LEAF])
        nodes["feature"] = projection[nodes["feature"]]
        nodes["verdict"] = np.asarray(verdicts)[nodes["verdict"]]
        nodes["left"] += root
        nodes["right"] += root
        parts.append(nodes)
    nodes, ceilings = np.concatenate(parts), np.array([*map(ceiling, trees)], np.float64)
    return Forest(nodes, roots, ceilings, precedence, _gates(nodes, roots))


@inline
def _shut_trees(gates: Array, row: Array) -> int:
    shut = 0
    for gate in gates:
        shut |= gate.shut_if_left if row[gate.feature] <= gate.threshold else gate.shut_if_right
    return shut


@inline
def _walk(nodes: Array, at: int, row: Array) -> int:
    # Unsigned indices spare the check for counting from the end.
    place = np.uint32(at)
    while nodes[place].feature != LEAF:
        node = nodes[place]
        if row[np.uint32(node.feature)] <= node.threshold:
            place = np.uint32(node.left)
        else:
            place = np.uint32(node.right)
    return int(place)


@kernel
def judge(forest: Forest, values: FloatRows, verdicts: Ints, confidences: Floats) -> None:
    """Give each row the highest-ranked verdict of attack, or 0 if no tree has one."""
    for index in range(len(values)):
        verdict, confidence, best = 0, 0.0, 0.0
        row = values[index]
        shut = _shut_trees(forest.gates, row)
        for tree in range(len(forest.roots)):
            if shut >> min(tree, GATED_TREES) & 1:
                continue
            if best >= forest.ceilings[tree]:
                break
            leaf = forest.nodes[_walk(forest.nodes, forest.roots[tree], row)]
            if leaf.verdict and leaf.confidence + forest.precedence[leaf.verdict] > best:
                verdict, confidence = leaf.verdict, leaf.confidence
                best = confidence + forest.precedence[verdict]
        verdicts[index], confidences[index] = verdict, confidence


def predict(forest: Forest, values: Array) -> Array:
    """The verdict on each row of a table."""
    verdicts = np.zeros(len(values), np.int64)
    judge(forest, np.ascontiguousarray(values, np.float64), verdicts, np.zeros(len(values)))
    return verdicts


@kernel
def keep_attack_verdicts(
    flows: Annotated[Array, OBSERVATION], verdicts: Ints, verdict_in_slot: Ints
) -> None:
    """Replace a benign verdict by the flow's latest other one, if it has had any."""
    for at in range(len(flows)):
        slot = flows[at].slot
        if flows[at].first or verdicts[at]:
            verdict_in_slot[slot] = verdicts[at]
        verdicts[at] = verdict_in_slot[slot]
