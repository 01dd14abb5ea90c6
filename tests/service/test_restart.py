"""What was reported before a kill or a restart."""

import pytest
import traffic
from lab import SERVER, wait_for
from tiny_model import TINY, contexts

from edgeids.detect.incidents.table import OUTSIDERS_A_DAY
from edgeids.pipeline import Pipeline
from edgeids.service.reported import Reported


@pytest.mark.parametrize("is_killed", [True, False])
def test_an_incident_closes_once_and_its_sequel_names_it(start_daemon, client, need, is_killed):
    need("nmap")
    scan = ("nmap", "-n", "-Pn", "-sS", "-p", "1-300", SERVER)
    first = start_daemon("-i", "eth0")
    client.run(*scan)
    wait_for(first.events)
    if is_killed:
        first.process.kill()
        first.process.wait()
    else:
        first.stop()
    before = contexts(first.events())
    second = start_daemon("-i", "eth0")
    client.run(*scan)
    (sequel,) = wait_for(lambda: contexts(second.events(), "open"))
    assert second.metric("edgeids_incidents_open", kind="port_scan") == 1
    second.stop()
    identity = before[0]["incident_id"]
    own = [each for each in before + contexts(second.events()) if each["incident_id"] == identity]
    assert [each["phase"] for each in own if each["phase"] != "update"] == ["open", "close"]
    assert ("interrupted" in own[-1]["reason"]) == is_killed
    assert sequel["continues"] == identity


def run(folder, capture):
    pipeline = Pipeline(TINY, traffic.SMALL)
    reported = Reported(folder, pipeline.detector)
    events = [*reported.close_interrupted()]
    for event in pipeline.feed(traffic.batch(capture)):
        reported.note(event, is_stopping=False)
        events.append(event)
    return contexts(events)


def test_outside_scanners_get_no_new_allowance_from_a_restart(tmp_path):
    def scans(first, count):
        hosts = range(first, first + count)
        return traffic.merged(*(traffic.port_scan(40, n, 0.1, src=f"203.0.113.{n}") for n in hosts))

    run(tmp_path, scans(1, OUTSIDERS_A_DAY))
    later = [each for each in run(tmp_path, scans(10, 5)) if each["phase"] == "open"]
    assert [each["digest"] for each in later] == [True]


def test_a_damaged_note_costs_only_its_own_incident(tmp_path, caplog):
    scans = [traffic.port_scan(40, gap=0.1, src=src) for src in ("10.0.0.8", "10.0.0.9")]
    lost, kept = (each["incident_id"] for each in run(tmp_path, traffic.merged(*scans)))
    next(tmp_path.glob(f"{lost}*")).write_text("{")
    (tmp_path / "outsiders.v1.json").write_text("[")
    assert [(each["incident_id"], each["phase"]) for each in run(tmp_path, [])] == [(kept, "close")]
    assert "damaged" in caplog.text
    assert run(tmp_path, []) == []
