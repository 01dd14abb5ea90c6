"""The side of `edgeids inspect` that shows a baseline."""

from collections.abc import Iterator
from typing import Any

from msgspec.structs import asdict

from edgeids.alerts.anomaly_reason import quantity
from edgeids.detect.anomaly.space import SHAPE, units_of
from edgeids.detect.baseline import Behaviour, load_baseline
from edgeids.flows.catalogue import COLUMNS, FEATURES
from edgeids.learn.site.size import outgrown
from edgeids.wording import duration, plural

VERBS = {"client_bytes": "sends", "server_bytes": "receives", "age": "lasts"}


def _range(name: str, low: float, high: float) -> str:
    least, most = (quantity(end, FEATURES[COLUMNS[name]]) for end in (low, high))
    return most if least == most else f"{least} to {most}" if low else f"up to {most}"


def _words(rule: Behaviour) -> str:
    """Its size and length, and whatever else is high enough to tell it from others."""
    parts = [f"{verb} {_range(name, *rule.ranges[name])}" for name, verb in VERBS.items()]
    for name, (low, high) in rule.ranges.items():
        if name == "is_login":
            parts += ["is a login"] * bool(low)
        elif name in COLUMNS and name not in SHAPE and high >= 2 * units_of([name])[0]:
            parts.append(f"{FEATURES[COLUMNS[name]].meaning}: {_range(name, low, high)}")
    return "; ".join(parts)


def describe(file: str) -> dict[str, Any]:
    baseline = load_baseline(file)
    facts = baseline.facts
    plain = ("observed_seconds", "flows", "devices", "features", "neighbours", "contamination")
    return {
        **{name: getattr(facts, name) for name in (*plain, "lof_threshold", "ldof_threshold")},
        "forgotten_contacts": facts.forgotten,
        "reference_flows": len(baseline.values),
        "normal": [{"words": _words(rule)} | asdict(rule) for rule in facts.normal],
        "anomalous": [{"words": _words(rule)} | asdict(rule) for rule in facts.anomalous],
    }


def lines(baseline: dict[str, Any]) -> Iterator[str]:
    yield (
        f"Baseline of {plural(baseline['devices'], 'device')}, from "
        f"{plural(baseline['flows'], 'flow')} in {duration(baseline['observed_seconds'])}"
    )
    yield (
        f"LOF and LDOF: {baseline['neighbours']} neighbours among "
        f"{plural(baseline['reference_flows'], 'flow')}, contamination "
        f"{baseline['contamination']:.1%}; strange above LOF {baseline['lof_threshold']:.2f} and "
        f"LDOF {baseline['ldof_threshold']:.2f}"
    )
    if baseline["forgotten_contacts"]:
        yield outgrown(baseline["forgotten_contacts"]).capitalize()
    for base in ("normal", "anomalous"):
        yield ""
        yield f"{base.capitalize()} behaviours{'' if baseline[base] else ': none'}"
        for rule in baseline[base]:
            share = f"{rule['share']:.1%}" if rule["share"] >= 0.001 else "<0.1%"
            yield f"  {share:>6}  {rule['words']}"
            yield from (f"{'':10}{of}: {', '.join(rule[of])}" for of in ("services", "hosts"))
