"""The files of release 0.1.0, read without edgeids, and what that release made of them."""

import json
from pathlib import Path

import numpy as np

FOLDER = Path(__file__).parents[1] / "released" / "0.1.0"
PROBE = FOLDER / "probe.pcap.gz"
RESULTS = json.loads((FOLDER / "results.json").read_text("utf-8"))


def contents(name):
    with np.load(FOLDER / name) as archive:
        arrays = dict(archive)
    return json.loads(arrays.pop("header.json")), arrays


def assert_has_all(loaded, stored):
    """Records may have gained fields since."""
    for name in stored.dtype.names or ():
        assert_has_all(loaded[name], stored[name])
    if not stored.dtype.names:
        np.testing.assert_array_equal(loaded, stored)


def incidents(events):
    return [
        [alert["metadata"]["kind"][0], event["src_ip"], event["dest_ip"], alert["severity"]]
        for event in events
        if (alert := event["alert"])["context"]["phase"] == "open"
    ]
