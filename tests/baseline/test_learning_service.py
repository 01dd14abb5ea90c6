"""The daemon's learning, with its real files and fitting process, fed from captures."""

import threading
import time

import pytest
from homes import CAMERA, HOME, call_regularly, context, opened, written

from edgeids.capture.stream import CaptureStream
from edgeids.config import Config
from edgeids.detect.baseline import load_baseline
from edgeids.errors import InputError
from edgeids.pipeline import Pipeline
from edgeids.service import requests
from edgeids.service.learning import Learning

CONFIG = Config.read({"memory_mb": 8, "baseline": {"first_after": "23h", "settle_after": "46h"}})


class Box:
    def __init__(self, folder):
        self.folder, self.state = folder, folder / "state"
        self.pipeline = Pipeline(config=CONFIG)
        self.learning = Learning(self.pipeline, CONFIG, self.state)

    @property
    def status(self):
        return self.learning.status()

    def live(self, number, *, beacon=False):
        """A day of the home, then whatever is due. Returns the day's alerts."""
        day, _ = HOME.day(number)
        if beacon:
            server = day.cloud("intruder")
            call_regularly(day, day.leased(CAMERA), server, hour=0, period=120, count=715)
        batches = CaptureStream([written(day, self.folder)])
        events = [event for batch in batches for event in self.pipeline.feed(batch)]
        self.rest()
        return events

    def rest(self):
        self.learning.tend()
        while self.learning.is_busy:
            time.sleep(0.02)
            self.learning.tend()

    def ask(self, request):
        daemon = threading.Timer(0.2, self.rest)
        daemon.start()
        try:
            assert requests.ask(self.state, request)
        finally:
            daemon.join()


@pytest.fixture
def box(tmp_path, compiled):
    return Box(tmp_path)


def test_it_learns_settles_holds_back_an_attack_and_accepts_it(box):
    assert box.status.state == "learning"
    box.live(0)
    assert (box.status.state, box.status.fits["success"]) == ("provisional", 1)
    box.live(1)
    assert box.status.state == "settled"

    (alert,) = [
        each for each in opened(box.live(2, beacon=True)) if "beacon" in context(each)["signs"]
    ]
    assert alert["alert"]["severity"] == 1
    for number in (3, 4):
        box.live(number, beacon=True)
    box.learning.finish()

    def beacons(events):
        return [each for each in opened(events) if each["dest_ip"] == alert["dest_ip"]]

    box = Box(box.folder)
    assert box.status.fitted_seconds > 4.5 * 86400
    (alert,) = beacons(box.live(5, beacon=True))
    with pytest.raises(InputError, match="no recent anomaly"):
        box.ask("accept 0123")
    box.ask(f"accept {context(alert)['incident_id']}")
    box.learning.finish()
    assert not beacons(Box(box.folder).live(6, beacon=True))


def test_freeze_thaw_and_reset(box):
    with pytest.raises(InputError, match="no baseline to freeze"):
        box.ask("freeze")
    box.live(0)
    box.ask("freeze")
    box.learning.finish()
    box, before = Box(box.folder), (box.state / "baseline.npz").read_bytes()
    box.live(1)
    assert box.status.is_frozen and (box.state / "baseline.npz").read_bytes() == before
    box.ask("thaw")
    assert load_baseline(box.state / "baseline.npz").facts.observed_seconds > 1.9 * 86400
    box.ask("reset")
    for status in (box.status, Box(box.folder).status):
        assert (status.state, status.observed_seconds, status.error) == ("learning", 0, "")


def test_what_a_kill_or_a_bad_disk_leaves_is_usable(box):
    box.live(0)
    (box.state / ".edgeids-cut").mkdir()
    (box.state / "candidate.npz").write_bytes(b"PK")
    survivor = Box(box.folder)
    assert (survivor.status.state, survivor.status.error) == ("provisional", "")
    assert survivor.status.observed_seconds == box.status.observed_seconds
    assert not (box.state / ".edgeids-cut").exists()

    (box.state / "baseline.npz").write_bytes(b"PK")
    mended = Box(box.folder)
    assert "baseline.npz: is damaged" in mended.status.error
    mended.rest()
    assert (mended.status.state, mended.status.error) == ("provisional", "")

    (box.state / "journal.npz").write_bytes(b"")
    assert Box(box.folder).status.state == "provisional"


def test_the_command_needs_a_state_directory_and_an_id(edgeids, tmp_path):
    done = edgeids("baseline", "freeze", "--state-dir", tmp_path / "none", status=1)
    assert "no daemon has run here" in done.stderr
    edgeids("baseline", "accept", "--state-dir", tmp_path, status=2)
