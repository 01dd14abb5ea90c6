"""A fit that goes wrong, in its real process."""

import time

import pytest
from lab import wait_for

from edgeids.service.baseline.files import BaselineFiles
from edgeids.service.baseline.fitter import FitError, Fitter


def test_a_failed_fit_says_why_and_a_stopped_one_is_dropped(tmp_path):
    files = BaselineFiles(tmp_path)
    fitter = Fitter(files)
    fitter.save_and_fit(lambda path: path.write_bytes(b"PK"), quarantine=0)
    wait_for(lambda: fitter.has_finished)
    with pytest.raises(FitError, match=r"fitting failed: .*journal\.npz"):
        fitter.collect()

    fitter.save_and_fit(lambda path: time.sleep(0.05), quarantine=0)
    fitter.stop()
    assert not fitter.is_busy and not files.candidate.exists()
