"""Fitting a model to examples: for each kind, nCMD picks features and a tree is grown on them."""

from collections.abc import Sequence

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from edgeids.detect.kinds import BENIGN
from edgeids.detect.model import Model
from edgeids.detect.outliers import DEFAULT_NEIGHBOURS
from edgeids.detect.reference import Reference, to_grid
from edgeids.detect.trees import Tree
from edgeids.errors import InputError
from edgeids.flows.catalogue import COLUMNS, CONNECTION_FEATURES, CONTEXT_FEATURES
from edgeids.learn.conversion import convert_tree, scale
from edgeids.learn.examples import Examples
from edgeids.learn.ncmd import ncmd_terms

CANDIDATES = tuple(feature.name for feature in (*CONNECTION_FEATURES, *CONTEXT_FEATURES))
VOLUME_FEATURES = ("client_bytes", "server_bytes", "client_packets", "age")
REFERENCE_FLOWS = 2048


def _fit_tree(examples: Sequence[Examples], kind: str, verdict: int, top: int) -> Tree:
    attack = [e.attack for e in examples if e.capture.kinds == (kind,)]
    others = [e.benign for e in examples] + [
        e.attack for e in examples if e.capture.kinds != (kind,)
    ]
    values = scale(
        np.concatenate(others + attack)[:, [COLUMNS[name] for name in CANDIDATES]], "log"
    )
    labels = (np.arange(len(values)) >= sum(map(len, others))).astype(np.int64)
    scores = ncmd_terms(values, labels, scale=values.std(axis=0))[0]
    chosen = np.argsort(-scores, kind="stable")[:top]
    classifier = DecisionTreeClassifier(max_depth=4, min_samples_leaf=5, random_state=0)
    classifier.fit(values[:, chosen], labels)
    return convert_tree(
        classifier, [CANDIDATES[at] for at in chosen], [0, verdict], "log", scores[chosen]
    )


def _fit_reference(examples: Sequence[Examples], trees: Sequence[Tree]) -> Reference:
    features = tuple(dict.fromkeys([*(tree.features[0] for tree in trees), *VOLUME_FEATURES]))
    values = np.concatenate([e.ordinary for e in examples])[:, [COLUMNS[name] for name in features]]
    values = values[np.random.default_rng(0).permutation(len(values))]
    # One flow for each cell of the grid; common cells come up first, and so are the ones kept.
    firsts = np.sort(np.unique(to_grid(values), axis=0, return_index=True)[1])[:REFERENCE_FLOWS]
    if len(firsts) < 3:
        raise InputError("the benign captures hold fewer than 3 different flows; add more")
    return Reference(features, values[firsts], min(DEFAULT_NEIGHBOURS, len(firsts) - 1))


def fit_model(examples: Sequence[Examples], top: int = 10) -> Model:
    kinds = sorted({e.capture.kinds[0] for e in examples if len(e.attack)})
    if not kinds or not any(e.capture.is_benign for e in examples):
        raise InputError("training needs at least one benign capture and one with an attack")
    trees = tuple(_fit_tree(examples, kind, at, top) for at, kind in enumerate(kinds, 1))
    benign = sum(e.capture.is_benign for e in examples)
    training = {"benign_captures": benign, "attack_captures": len(examples) - benign}
    return Model((BENIGN, *kinds), trees, _fit_reference(examples, trees), training=training)
