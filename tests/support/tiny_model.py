"""Models small enough to reason about, so that tests do not depend on the shipped one."""

import numpy as np
from traffic import SMALL, batch

from edgeids.alerts.eve import Origin
from edgeids.detect.model import Model
from edgeids.detect.reference import Reference
from edgeids.detect.trees import LEAF, NODE, Tree
from edgeids.pipeline import Pipeline


def stump(feature, threshold, left=0, right=1, confidence=0.9):
    nodes = [(threshold, 0, 1, 2, 0, 0.5)]
    nodes += [(0, LEAF, 0, 0, verdict, confidence) for verdict in (left, right)]
    return Tree((feature,), (1.0,), "none", np.array(nodes, NODE))


def model_of(**trees):
    """Each keyword is a kind, with the (feature, threshold) above which a flow is of it."""
    stumps = [stump(*split, right=at) for at, split in enumerate(trees.values(), 1)]
    values = np.exp(np.random.default_rng(0).uniform(0, 7, (200, 2)))
    return Model(
        ("benign", *trees), tuple(stumps), Reference(("fwd_bytes", "bwd_bytes"), values, 5)
    )


# Any refused connection is a scan, and any packet with URG a flood.
TINY = model_of(port_scan=("bwd_rst_flags", 0), flood=("fwd_urg_flags", 0))


def alerts(capture, model=TINY, config=SMALL):
    return list(Pipeline(model, config, Origin(["test.pcap"])).run([batch(capture)]))


def contexts(events, phase=None):
    """Each alert's context, with its kind, severity and addresses added."""
    return [
        event["alert"]["context"]
        | {"kind": event["alert"]["metadata"]["kind"][0], "severity": event["alert"]["severity"]}
        | {name: event[name] for name in ("src_ip", "dest_ip", "timestamp")}
        for event in events
        if phase in (None, event["alert"]["context"]["phase"])
    ]
