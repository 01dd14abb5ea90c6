"""Baseline files with bytes changed. EDGEIDS_FUZZ_SCALE multiplies the number of cases."""

import json

import numpy as np
import pytest
from homes import LAPTOP, SMALL, call_regularly, later_day, replayed, written
from test_fuzz import SCALE, repacked

from edgeids.detect.baseline import load_baseline
from edgeids.detect.model import load_model
from edgeids.errors import InputError


@pytest.mark.parsing
def test_a_changed_baseline_is_refused_or_runs(baseline_file, tmp_path):
    random, model, day, usable = np.random.default_rng(5), load_model(), later_day(), 0
    call_regularly(day, day.leased(LAPTOP), day.outside())
    capture = written(day, tmp_path)
    for _ in range(30 * SCALE):
        (tmp_path / "changed.npz").write_bytes(repacked(random, baseline_file))
        try:
            baseline = load_baseline(tmp_path / "changed.npz")
        except InputError:
            continue
        usable += 1
        json.dumps(replayed(capture, baseline, SMALL, model), allow_nan=False)
    assert 0 < usable < 30 * SCALE
