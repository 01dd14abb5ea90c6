"""An anomaly gets a report, evidence and an allow rule, as any alert does."""

import json
import tomllib

import msgspec
import pytest
from generated.untaught import BEHAVIOURS
from homes import CAMERA, LEARNING_DAYS, SMALL, later_day, replayed, written
from msgspec.structs import replace

from edgeids.alerts.allow_rule import ScopedRule
from edgeids.alerts.reading.records import Alert
from edgeids.capture.stream import CaptureStream
from edgeids.cli.captures.replay_job import Job
from edgeids.config import Config
from edgeids.detect.model import load_model
from edgeids.report.gauges import gauges


@pytest.mark.parametrize("name", BEHAVIOURS)
def test_an_anomaly_is_drawn_has_evidence_and_can_be_allowed(baseline, tmp_path, name):
    day, found = later_day(LEARNING_DAYS + 5), []
    BEHAVIOURS[name](day, day.start + 36000, day.leased(CAMERA))
    day.call(day.start + 80000, day.leased(CAMERA), day.router, 53, (30, 60))
    path = written(day, tmp_path)
    job = Job(load_model(), SMALL, for_report=True, with_evidence=True, baseline=baseline)
    job.run([], CaptureStream([path]), lambda *pair: found.append(pair))
    assert [event for event, _ in found] == replayed(path, baseline)
    assert found[0][1]

    alert = msgspec.json.decode(json.dumps(found[-1][0]), type=Alert)
    gauge, *_ = gauges(alert, [])
    if name in ("upload", "session"):
        assert gauge.place > gauge.flagged.left
        assert "baseline" in gauge.usual
    rules = Config.read(tomllib.loads(ScopedRule.of(alert).toml())).allow
    assert rules[0].mac == (day.leased(CAMERA).mac.hex(":"),) and rules[0].destination
    assert replayed(path, baseline, replace(SMALL, allow=rules)) == []
