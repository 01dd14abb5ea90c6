"""Prometheus's text format. Its own library would load OpenSSL and more, 7 MB in all."""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from edgeids.service.status import Distribution

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})


class Sample(NamedTuple):
    suffix: str
    labels: Mapping[str, object]
    value: float


class Metric(NamedTuple):
    name: str
    kind: str
    meaning: str
    samples: list[Sample]


def gauge(name: str, meaning: str, values: Any, *labels: str) -> Metric:
    """With labels, `values` maps each label value, or tuple of them, to a number."""
    samples = [
        Sample("", dict(zip(labels, key if isinstance(key, tuple) else [key], strict=True)), value)
        for key, value in (values if labels else {(): values}).items()
    ]
    return Metric(name, "gauge", meaning, samples)


def counter(name: str, meaning: str, values: Any, *labels: str) -> Metric:
    return gauge(f"{name}_total", meaning, values, *labels)._replace(kind="counter")


def histogram(name: str, meaning: str, values: Distribution) -> Metric:
    buckets = zip([*values.bounds, "+Inf"], itertools.accumulate(values.counts), strict=True)
    samples = [Sample("_bucket", {"le": bound}, count) for bound, count in buckets]
    samples += [Sample("_count", {}, sum(values.counts)), Sample("_sum", {}, values.total)]
    return Metric(name, "histogram", meaning, samples)


def _pairs(labels: Mapping[str, object]) -> Iterator[tuple[str, str]]:
    return ((name, f'{name}="{str(text).translate(_ESCAPES)}"') for name, text in labels.items())


def lines_of(prefix: str, metrics: Iterable[Metric], shared: Mapping[str, str]) -> Iterator[str]:
    """Every sample gets the `shared` labels too."""
    common = [*_pairs(shared)]
    for name, kind, meaning, samples in metrics:
        yield f"# HELP {prefix}_{name} {meaning}\n# TYPE {prefix}_{name} {kind}\n"
        for suffix, labels, value in samples:
            pairs = ",".join([pair for _, pair in sorted([*_pairs(labels), *common])])
            yield f"{prefix}_{name}{suffix}{{{pairs}}} {float(value)}\n"
