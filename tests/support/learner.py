"""The daemon's learning without the daemon: real files and a real fitting process."""

import shutil
import threading
import time

from homes import CAMERA, HOME, call_regularly, written

from edgeids.capture.stream import CaptureStream
from edgeids.config import Config
from edgeids.pipeline import Pipeline
from edgeids.service.baseline import requests
from edgeids.service.baseline.learning import Learning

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
        return self.watch(day)

    def watch(self, day):
        batches = CaptureStream([written(day, self.folder)])
        events = [event for batch in batches for event in self.pipeline.feed(batch)]
        self.rest()
        return events

    def restarted(self):
        self.learning.finish()
        return Box(self.folder)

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


def importing(baseline_file, folder):
    (folder / "state").mkdir(exist_ok=True)
    shutil.copy(baseline_file, folder / "state" / "baseline.npz")
    return Box(folder)
