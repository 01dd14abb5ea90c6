"""Evidence files, read back by scapy."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from msgspec.structs import replace
from scapy.utils import RawPcapReader
from tiny_model import TINY, alerts
from traffic import SMALL, START, batch, connection, merged, port_scan, spaced, tcp, udp, write_pcap

from edgeids.alerts.evidence.folder import EvidenceFolder
from edgeids.cli.captures.replay_job import Job
from edgeids.config.settings import EvidenceSettings

pytestmark = pytest.mark.usefixtures("in_a_folder_with_a_model")


def packets_in(path):
    with RawPcapReader(str(path)) as reader:
        return [(round(m.sec - START + m.usec / 1e6, 6), data, m.wirelen) for data, m in reader]


def as_kept(capture):
    return [(round(time, 6), frame[:256], len(frame)) for time, frame in capture]


def evidence_of(capture, batch_size=4096, config=SMALL):
    """The opening alert's time in the capture, and the packets of the only pcap."""
    found = []
    batches = (batch(capture[at : at + batch_size]) for at in range(0, len(capture), batch_size))
    Job(TINY, config, with_evidence=True).run(["a"], batches, lambda *pair: found.append(pair))
    ((event, pcap),) = [pair for pair in found if pair[1]]
    Path("found.pcap").write_bytes(pcap)
    return float(event["timestamp"][17:26]) - 20, packets_in("found.pcap")


def event(number, phase="open"):
    return {"alert": {"context": {"incident_id": f"{number:016x}", "phase": phase}}}


def test_every_alert_names_a_private_pcap_and_only_when_asked(edgeids):
    scan = port_scan(20)
    write_pcap(Path("a.pcap"), merged(scan, spaced(connection(src="10.0.0.7"), gap=0.001)))
    assert "capture_file" not in edgeids("replay", "a.pcap", "--model=tiny.npz").stdout
    assert sorted(map(str, Path().iterdir())) == ["a.pcap", "tiny.npz"]
    done = edgeids("replay", "a.pcap", "--model=tiny.npz", "--evidence=kept", umask=0)
    events = [*map(json.loads, done.stdout.splitlines())]
    (file,) = Path("kept").absolute().iterdir()
    assert [each["capture_file"] for each in events] == [str(file)] * 2
    assert (file.stat().st_mode & 0o777, file.parent.stat().st_mode & 0o777) == (0o600, 0o700)
    assert packets_in(file) == as_kept(scan)
    assert "written over" in edgeids("replay", file, "--evidence=kept", status=2).stderr
    assert "evidence folder" in edgeids("replay", file, "--evidence=a.pcap", status=1).stderr


def test_an_alert_with_evidence_and_a_name_is_still_eve(validate_eve):
    alert = alerts(port_scan(20))[0] | {"host": "north"}
    EvidenceFolder(Path("kept"), max_mb=1).attach(alert, b"x")
    assert "capture_file" in alert
    validate_eve(alert)


@pytest.mark.parametrize("batch_size", [7, 300, 4096])
def test_it_is_the_last_packets_before_the_alert_at_any_batch_size(batch_size):
    scan = port_scan(2000, src="fd00::1", dst="fd00::2")
    opened, found = evidence_of(scan, batch_size)
    assert found == as_kept([pair for pair in scan if pair[0] <= opened + 1e-7][-256:])
    assert len(found) == 256


def test_a_download_larger_than_the_buffer_does_not_push_out_a_slow_attack():
    attack = spaced([tcp("U", bytes(900), sport=port) for port in (2001, 2002, 2003)], gap=5)
    download = spaced([udp(bytes(300), src="10.0.0.8", dst="10.0.0.9")] * 20_000, gap=0.0006)
    config = replace(SMALL, evidence=EvidenceSettings(buffer_mb=1))
    assert evidence_of(merged(attack, download), config=config)[1] == as_kept(attack)


def test_packets_of_two_link_types_are_all_kept(need):
    need("tshark")
    scan, found = port_scan(20), []
    batches = [batch([pair]) for pair in scan]
    for each in batches[1::2]:  # the replies come through a tunnel device
        each.frames["link_type"] = 101
        each.frames["offset"] += 14
        each.frames["captured"] -= 14
        each.frames["length"] -= 14
    Job(TINY, SMALL, with_evidence=True).run(["a"], batches, lambda _, pcap: found.append(pcap))
    command = ["tshark", "-r", "-", "-T", "fields", "-e", "frame.time_epoch", "-Y", "tcp"]
    times = subprocess.run(command, input=max(found), capture_output=True, check=True).stdout
    assert [float(time) - START for time in times.split()] == pytest.approx(
        [time for time, _ in scan], abs=2e-6
    )


def test_quota_deletes_the_oldest_evidence_and_nothing_else_across_restarts():
    Path("mine.pcap").write_bytes(bytes(2_000_000))
    for numbers in (range(20), range(20, 25)):
        folder = EvidenceFolder(Path(), max_mb=1)
        for number in numbers:
            folder.attach(fresh := event(number), bytes(69_000))
            os.utime(fresh["capture_file"], (number, number))
    kept = sorted(Path().glob("incident-*"))
    assert [int(path.stem[9:], 16) for path in kept] == [*range(11, 25)]
    assert Path("mine.pcap").exists()
    folder.attach(late := event(0), b"")
    assert "capture_file" not in late


def test_what_led_to_an_alert_is_not_replaced_after_a_reload():
    EvidenceFolder(Path("kept"), max_mb=1).attach(event(1), b"first")
    EvidenceFolder(Path("kept"), max_mb=2).attach(update := event(1, "update"), b"later")
    assert Path(update["capture_file"]).read_bytes() == b"first"


def test_a_folder_that_fails_costs_no_alert_and_is_reported_once(caplog):
    folder = EvidenceFolder(Path("kept"), max_mb=1)
    shutil.rmtree("kept")
    Path("kept").touch()
    for number in range(3):
        folder.attach(failed := event(number), b"x")
        assert failed == event(number)
    assert len(caplog.records) == 1
    Path("kept").unlink()
    folder.attach(mended := event(4), b"x")
    assert Path(mended["capture_file"]).read_bytes() == b"x"
