"""A generated home with a baseline from its first week."""

import pytest
from homes import HOME, LEARNING_DAYS, SMALL

from edgeids.capture.stream import CaptureStream
from edgeids.detect.model import load_model
from edgeids.learn.site.captures import take_notes
from edgeids.learn.site.fitting import fit_baseline


@pytest.fixture(scope="session")
def week(tmp_path_factory, compiled):
    folder = tmp_path_factory.mktemp("week")
    for number in range(LEARNING_DAYS):
        HOME.day(number)[0].traffic.write(folder / f"{number}.pcap")
    return sorted(folder.iterdir())


@pytest.fixture(scope="session")
def baseline(week):
    return fit_baseline(take_notes(CaptureStream(week), load_model(), SMALL)[0])


@pytest.fixture(scope="session")
def baseline_file(baseline, tmp_path_factory):
    path = tmp_path_factory.mktemp("baseline") / "home.npz"
    baseline.save(path)
    return path
