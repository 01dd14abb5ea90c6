"""The reference of ordinary relationships, and the scores that trees are then grown on."""

import zlib
from collections.abc import Sequence

import numpy as np

from edgeids.detect.reference import Reference, to_grid
from edgeids.detect.relationships import IS_CALL, UNITS, RelationshipScorer, in_units
from edgeids.learn.trees.examples import Examples
from edgeids.learn.trees.references import one_for_each_cell

NEIGHBOURS = 10


def fit_relationships(examples: Sequence[Examples]) -> Reference | None:
    """None if the benign captures hold too few."""
    rows = np.concatenate([each.related[each.related[:, IS_CALL] > 0] for each in examples])
    points = one_for_each_cell(in_units(rows).astype(np.float32), to_grid)
    return Reference(tuple(UNITS), points, NEIGHBOURS) if len(points) > NEIGHBOURS else None


def _half(examples: Examples) -> int:
    capture = examples.capture
    return zlib.crc32((capture.path.name if capture.is_generated else capture.source).encode()) % 2


def score_relationships(examples: Sequence[Examples]) -> None:
    """Each half of the sources against the other, since no new site is in the reference."""
    halves = [[each for each in examples if _half(each) == half] for half in range(2)]
    for scored, others in (halves, halves[::-1]):
        if reference := (others and fit_relationships(others)) or fit_relationships(examples):
            scorer = RelationshipScorer(reference)
            for each in scored:
                for rows in (each.related, each.attack, each.first, each.unclear):
                    scorer.score(rows)
