"""Adding what a journal holds to an imported or frozen baseline, losing none of the latter."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from edgeids.detect.anomaly.habits import HABIT
from edgeids.detect.anomaly.space import select, to_points
from edgeids.detect.baseline import MOST_RULES, Baseline, Behaviour
from edgeids.kernels import Array
from edgeids.learn.site.fitting import count_devices, fit_flows, with_habits
from edgeids.learn.site.journal_file import Notes

_HIGHEST = ("load", "session_age", "session_pace", "patience", "browses", "is_restless", "uses_web")


def extend(known: Baseline, notes: Notes, quarantine: float) -> Baseline:
    """An imported baseline, with what the journal has seen besides."""
    # The journal counts on from that baseline's figures.
    return _merge(known, _fit(known, notes, quarantine), max(0, notes.flows - known.facts.flows))


def add_accepted(frozen: Baseline, notes: Notes, cases: Sequence[int]) -> Baseline:
    """A frozen baseline, with the behaviour of these cases and nothing else."""
    is_contact, is_cell = (np.isin(-each["case"], cases) for each in (notes.contacts, notes.cells))
    accepted = notes._replace(
        features=frozen.facts.features,
        contacts=notes.contacts[is_contact],
        cells=notes.cells[is_cell],
        values=notes.values[is_cell],
        forgotten=notes.forgotten[:0],
    )
    news = _fit(frozen, accepted, 0.0)
    # One behaviour adds no age, and says nothing of what kind of device shows it.
    facts = replace(news.facts, observed_seconds=0.0, flows=0)
    news = Baseline(facts, news.values, news.habits[news.habits["service"] != 0])
    return _merge(frozen, news, int(accepted.cells["flows"].sum()))


def _fit(known: Baseline, notes: Notes, quarantine: float) -> Baseline:
    """The journal's part, which may have no reference flows, in features that both have."""
    notes = notes._replace(features=tuple(n for n in notes.features if n in known.facts.names))
    no_flows = replace(known.facts, normal=(), anomalous=()), known.values[:0]
    return with_habits(*fit_flows(notes, quarantine) or no_flows, notes, quarantine)


def _merge(known: Baseline, news: Baseline, own_flows: int) -> Baseline:
    old, new = known.facts, news.facts
    names, features = tuple(name for name in old.names if name in new.names), new.features
    values = np.concatenate([select(b.values, b.facts.names, names) for b in (known, news)])
    points = to_points(select(values, names, features), features)
    is_kept = np.arange(len(values)) < len(known.values)
    is_kept[np.unique(points, axis=0, return_index=True)[1]] = True
    habits = _merge_habits(known.habits, news.habits)
    filters = [each.forgotten for each in (known, news) if len(each.forgotten)]
    share = own_flows / max(1, old.flows + own_flows) if len(news.values) else 0.0
    is_outlived = new.observed_seconds > 2 * old.observed_seconds and len(news.values)
    facts = replace(
        new if is_outlived else old,  # whose k and thresholds rest on more traffic
        observed_seconds=max(old.observed_seconds, new.observed_seconds),
        flows=max(old.flows, new.flows),
        devices=count_devices(habits),
        rhythms=old.rhythms + new.rhythms,
        forgotten=old.forgotten + new.forgotten,
        names=names,
        features=features,
        neighbours=min((new if is_outlived else old).neighbours, int(is_kept.sum()) - 1),
        normal=_merge_rules(known, old.normal, new.normal, features, share),
        anomalous=_merge_rules(known, old.anomalous, new.anomalous, features, share),
    )
    forgotten = np.bitwise_or.reduce(filters) if filters else known.forgotten
    return Baseline(facts, values[is_kept], habits, forgotten)


def _merge_habits(known: Array, news: Array) -> Array:
    rows = np.concatenate([known, news], out=np.zeros(len(known) + len(news), HABIT))
    # A rhythm of its own goes before one that only stands for its neighbour.
    rows = rows[np.argsort(rows["rhythm"] != rows["peer"], kind="stable")]
    keys = np.column_stack([rows[name] for name in ("device", "peer", "service")])
    _, firsts, groups = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    merged = rows[firsts]
    for name in _HIGHEST:
        np.maximum.at(merged[name], groups, rows[name])
    return merged


def _merge_rules(
    known: Baseline,
    old: Sequence[Behaviour],
    new: Sequence[Behaviour],
    features: Sequence[str],
    new_share: float,
) -> tuple[Behaviour, ...]:
    """For a feature that an old rule lacks, its range is all that its baseline has seen."""
    highs = select(known.values, known.facts.names, features).max(axis=0).tolist()
    seen = {name: (0.0, high) for name, high in zip(features, highs, strict=True)}
    rules = [
        replace(
            rule,
            ranges={name: rule.ranges.get(name, seen[name]) for name in features},
            share=rule.share * (1 - new_share),
        )
        for rule in old
    ]
    rules += [replace(rule, share=rule.share * new_share) for rule in new]
    return tuple(sorted(rules[:MOST_RULES], key=lambda rule: -rule.share))
