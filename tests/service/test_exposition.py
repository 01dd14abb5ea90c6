"""The metrics' text format, read back by Prometheus's own parser."""

from prometheus_client.parser import text_string_to_metric_families

from edgeids.service.exposition import counter, gauge, histogram, lines_of
from edgeids.service.status import Distribution

AWKWARD = 'a "b"\\n\\\n} 1\nforged 2 é'


def parsed(*metrics):
    page = "".join(lines_of("x", metrics, {"sensor": AWKWARD}))
    return [sample[:3] for each in text_string_to_metric_families(page) for sample in each.samples]


def test_any_label_stays_one_label():
    assert parsed(counter("sent", "Sent.", {(AWKWARD, 7): 2**40}, "sink", "rule")) == [
        ("x_sent_total", {"sensor": AWKWARD, "sink": AWKWARD, "rule": "7"}, 2**40)
    ]
    assert parsed(gauge("up", "Up.", True)) == [("x_up", {"sensor": AWKWARD}, 1)]


def test_a_histograms_buckets_add_up():
    found = parsed(histogram("wait", "Waits.", Distribution([0.5, 2.0], [1, 0, 3], 9.5)))
    assert [(name, labels.get("le"), value) for name, labels, value in found] == [
        ("x_wait_bucket", "0.5", 1),
        ("x_wait_bucket", "2.0", 1),
        ("x_wait_bucket", "+Inf", 4),
        ("x_wait_count", None, 4),
        ("x_wait_sum", None, 9.5),
    ]
