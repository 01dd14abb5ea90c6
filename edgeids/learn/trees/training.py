"""Fitting a model to examples: for each kind, nCMD picks features and a tree is grown on them."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from edgeids.detect.model import MAX_KINDS, Model, tested_features
from edgeids.detect.reference import Reference, to_grid
from edgeids.detect.trees import Tree
from edgeids.errors import InputError
from edgeids.flows.catalogue import COLUMNS, FEATURES
from edgeids.kernels import Array
from edgeids.kinds import BENIGN
from edgeids.learn.trees.candidates import GENERAL, candidates
from edgeids.learn.trees.examples import Examples
from edgeids.learn.trees.growing import ROWS_TO_ALERT, Rows, grow_trees
from edgeids.learn.trees.references import LEAST_ROWS, as_reference, one_for_each_cell

# What flagging a capture wrongly costs, where catching an attack gains 1.
FALSE_ALARM_COST = 4.0
MISNAMING_COST = 0.7
HASTE_COST = 1.0  # on the first few flows of an attack, which any host might send
THINNING_GRID = 0.1
MOST_ROWS = 60
_CELL_FACTORS = np.random.default_rng(0).integers(2**62, size=2 * len(GENERAL))
VOLUME_FEATURES = ("client_bytes", "server_bytes", "client_packets", "age")
USUAL_ROWS = 4096
DEFAULT_TOP = 10


def _groups(examples: Examples, kind: str) -> Iterator[tuple[Array, int, float]]:
    """A capture's rows in groups, each with its label and worth."""
    yield examples.benign, 0, FALSE_ALARM_COST
    if examples.capture.kinds == (kind,):
        yield examples.attack, 1, 1.0
        yield examples.first, 0, HASTE_COST
    else:
        yield np.concatenate([examples.first, examples.unclear, examples.attack]), 0, MISNAMING_COST


def _thinned(values: Array, is_flag: Array) -> Array:
    """A sample of the distinct rows, and the highest values that occur with each set of flags."""
    if len(values) <= MOST_ROWS:
        return values
    cells = np.round(values / THINNING_GRID).astype(np.int64) @ _CELL_FACTORS[: values.shape[1]]
    kept = [np.unique(cells, return_index=True)[1][:MOST_ROWS]]
    patterns = (values[:, is_flag] > 0) @ _CELL_FACTORS[: is_flag.sum()]
    for pattern in np.unique(patterns):
        rows = np.flatnonzero(patterns == pattern)
        highest = np.argsort(-values[rows][:, ~is_flag], axis=0, kind="stable")[:ROWS_TO_ALERT]
        kept.append(rows[highest.ravel()])
    return values[np.unique(np.concatenate(kept))]


def _fit_trees(examples: Sequence[Examples], kind: str, verdict: int, top: int) -> Iterator[Tree]:
    tests = candidates(kind)
    columns = [COLUMNS[test.feature] for test in tests]
    is_flag = np.array([FEATURES[column].unit == "flag" for column in columns])
    parts, labels, worth = [], [], []
    for values, label, group_worth in (group for each in examples for group in _groups(each, kind)):
        if len(values):
            scaled = np.log1p(values[:, columns])
            parts.append(scaled if label else _thinned(scaled, is_flag))
            labels.append(label)
            worth.append(group_worth)
    groups = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
    rows = Rows(np.concatenate(parts), np.array(labels)[groups], groups, np.array(worth))
    return grow_trees(rows, tests, verdict, top)


def _telling_features(trees: Sequence[Tree]) -> list[str]:
    """Each kind's best feature by nCMD among the counts."""
    best: dict[int, tuple[float, str]] = {}
    for tree in trees:
        verdict = int(tree.nodes["verdict"].max())
        for scored in zip(tree.scores, tree.features, strict=True):
            if FEATURES[COLUMNS[scored[1]]].unit == "count":
                best[verdict] = max(scored, best.get(verdict, scored))
    return [name for _, name in best.values()]


def _fit_reference(ordinary: Array, trees: Sequence[Tree]) -> Reference:
    features = tuple(dict.fromkeys([*_telling_features(trees), *VOLUME_FEATURES]))
    rows = one_for_each_cell(ordinary[:, [COLUMNS[name] for name in features]], to_grid)
    if len(rows) < LEAST_ROWS:
        raise InputError(f"the benign captures hold under {LEAST_ROWS} different flows; add more")
    return as_reference(features, rows)


def fit_model(examples: Sequence[Examples], top: int = DEFAULT_TOP) -> Model:
    """A kind that nothing tells from the benign traffic gets no tree, and is not in the model."""
    taught = sorted({each.capture.kinds[0] for each in examples if len(each.attack)})
    if not taught or not any(len(each.ordinary) for each in examples):
        raise InputError("training needs a benign capture, and one with flows of an attack")
    if len(taught) >= MAX_KINDS:
        raise InputError(f"there are {len(taught)} kinds of attack; the limit is {MAX_KINDS - 1}")
    kinds, trees = [BENIGN], []
    for kind in taught:
        if grown := list(_fit_trees(examples, kind, len(kinds), top)):
            kinds.append(kind)
            trees += grown
    if not trees:
        raise InputError("no feature tells the attacks from the benign traffic; check the labels")
    counts = Counter(
        f"{'generated' if each.capture.is_generated else 'recorded'}_"
        f"{'benign' if each.capture.is_benign else 'attack'}_captures"
        for each in examples
    )
    ordinary = np.concatenate([each.ordinary for each in examples])
    reference, training = _fit_reference(ordinary, trees), dict(sorted(counts.items()))
    sample = np.random.default_rng(0).permutation(ordinary)[:USUAL_ROWS]
    usual = sample[:, [COLUMNS[name] for name in tested_features(trees)]]
    return Model(tuple(kinds), tuple(trees), reference, training=training, usual=usual)
