"""The real command, as a user meets it: in a pipe, and with bad input."""

import gzip
import json
import os
import select
import subprocess
import sys
from pathlib import Path

import pytest
from tiny_model import TINY, contexts
from traffic import (
    START,
    connection,
    packets_in,
    parse_rows,
    pcap,
    port_scan,
    spaced,
    syn_flood,
    tcp,
    udp,
    write_pcap,
)

COMMAND = [sys.executable, "-m", "edgeids"]
SCAN = pcap(port_scan(1000))
READERS = ["replay", "flows"]


@pytest.fixture(autouse=True)
def _in_a_folder_of_inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("scan.pcap").write_bytes(SCAN)
    TINY.save("tiny.npz")


def events(done):
    return [*map(json.loads, done.stdout.splitlines())]


def rows(done):
    return parse_rows(done.stdout.splitlines())


def test_shipped_model_makes_one_incident_of_a_scan_with_no_other_program(edgeids):
    done = edgeids("replay", "./scan.pcap", env=os.environ | {"PATH": ""})
    (closed,) = contexts(events(done), "close")
    assert (closed["kind"], closed["ports"]) == ("port_scan", 1000)
    assert {event["pcap_filename"] for event in events(done)} == {"./scan.pcap"}
    assert "2,000 packets and 1,000 flows in 1 file\n1 incident: 1 port_scan\n" in done.stderr
    assert "no site baseline" in done.stderr


def test_no_alerts_is_success_and_the_summary_names_what_was_skipped(edgeids):
    odd = [bytes(12) + b"\x88\xcc" + bytes(40), bytes(5), udp()[:20], udp()[:36]]
    done = edgeids("replay", write_pcap(Path("calm.pcap"), spaced(connection() + odd)))
    assert done.stdout == ""
    assert "skipped: 1 not IP, 1 truncated link header, 1 truncated IP header" in done.stderr
    assert "counted, but malformed: 1 truncated transport header" in done.stderr
    assert "0 incidents" in done.stderr


def test_summary_lists_strange_flows_but_not_those_of_an_incident(edgeids):
    huge = bytes(60_000)
    flood = [tcp("U", huge, src=f"203.0.113.{host}") for host in range(1, 20)]
    path = write_pcap(Path("a.pcap"), spaced([udp(huge, dst="10.0.0.9"), *flood]))
    summary = edgeids("replay", "--model", "tiny.npz", path).stderr
    assert "1 incident: 1 flood" in summary
    (strange,) = [line for line in summary.splitlines() if "LDOF" in line]
    assert "10.0.0.1 -> 10.0.0.9 UDP port 80: sent 60 kB" in strange


def test_flows_as_csv_with_scores(edgeids):
    found = rows(edgeids("flows", "--scores", "--model", "tiny.npz", "scan.pcap"))
    assert (len(found), packets_in(found)) == (1000, 2000)
    assert [row["dst_port"] for row in found if row["kind"] != "port_scan"] == [22, 80]
    assert all(0 < row["lof"] < 1e6 and 0 < row["ldof"] < 1e6 for row in found)


def test_flows_as_eve(edgeids):
    found = events(edgeids("flows", "--format", "eve", "scan.pcap"))
    assert sorted(event["dest_port"] for event in found) == list(range(1, 1001))


def test_capture_without_packets_gives_a_header_only(edgeids):
    done = edgeids("flows", write_pcap(Path("none.pcap"), []))
    assert done.stdout.startswith("flow_id,")
    assert rows(done) == []


def test_standard_input_from_a_file_and_compressed_from_a_pipe(edgeids):
    expected = edgeids("flows", "scan.pcap").stdout
    with Path("scan.pcap").open("rb") as file:
        assert edgeids("flows", "-", stdin=file).stdout == expected
    assert edgeids("flows", "-", input=gzip.compress(SCAN)).stdout == expected


def test_alert_comes_while_the_pipe_is_still_open(compiled):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([*COMMAND, "replay", "--model", "tiny.npz", "-"], **pipes) as process:
        process.stdin.write(pcap(port_scan(10, gap=1)))
        process.stdin.flush()
        assert select.select([process.stdout], [], [], 60)[0]
        assert json.loads(process.stdout.readline())["alert"]["context"]["phase"] == "open"
        process.communicate()
    assert process.returncode == 0


def test_rotated_folder_is_one_stream(edgeids):
    Path("ring").mkdir()
    for name, start in (("c", 0), ("a", 701), ("b", 1402)):
        write_pcap(Path("ring", name), port_scan(1000)[start : start + 701])
    done = edgeids("replay", "--model", "tiny.npz", "ring")
    assert [closed["flows"] for closed in contexts(events(done), "close")] == [1000]
    assert "warning" not in done.stderr


def test_overlapping_files_get_a_hint_that_works(edgeids):
    Path("again.pcap").write_bytes(SCAN)
    arguments = ("replay", "--model", "tiny.npz", "scan.pcap", "again.pcap")
    assert "--separately" in edgeids(*arguments).stderr
    done = edgeids(*arguments, "--separately")
    assert "warning" not in done.stderr
    assert len(contexts(events(done), "close")) == 2


def test_an_incident_has_one_id_however_its_capture_is_named(edgeids):
    spellings = ("scan.pcap", Path("scan.pcap").absolute(), "-")
    runs = [edgeids("replay", "--model", "tiny.npz", name, input=SCAN) for name in spellings]
    assert (
        len({each["incident_id"] for done in runs for each in contexts(events(done), "open")}) == 1
    )


def test_cut_capture_gives_all_before_the_cut_and_a_warning(edgeids):
    Path("cut.pcap").write_bytes(SCAN[:-10])
    done = edgeids("flows", "cut.pcap")
    assert packets_in(rows(done)) == 1999
    assert done.stderr.startswith("edgeids: warning: cut.pcap: is cut off")


def test_untrustworthy_timestamps_lose_no_packet(edgeids):
    times = [-START, 1 - START, 0, 1, 10**9, 10**9 + 1, 5, 4, 3, -1000, -2000, -3000]
    done = edgeids("flows", write_pcap(Path("a.pcap"), [(time, udp(b"x")) for time in times]))
    assert packets_in(rows(done)) == len(times)
    assert "timestamps stepped back" in done.stderr


BAD_FILES = {
    "empty": (Path.touch, "is empty"),
    "text": (lambda path: path.write_text("src,dst\n"), "is not a pcap or pcapng capture"),
    "usb": (
        lambda path: path.write_bytes(pcap(port_scan(5), link_type=189)[:-1]),
        "link type 189 is not supported",
    ),
    "missing": (lambda path: None, "No such file or directory"),
    "folder": (Path.mkdir, "is a folder with no files in it"),
}


@pytest.mark.parametrize("command", READERS)
@pytest.mark.parametrize("name", BAD_FILES)
def test_unusable_capture_gets_one_line(edgeids, command, name):
    make, cause = BAD_FILES[name]
    make(Path(name))
    done = edgeids(command, name, status=1)
    assert (done.stdout, done.stderr) == ("", f"edgeids: error: {name}: {cause}\n")


@pytest.mark.parametrize("options", [[], ["--separately"]])
def test_the_other_files_are_still_read(edgeids, options):
    for name, (make, _) in BAD_FILES.items():
        make(Path(name))
    done = edgeids("replay", "--model", "tiny.npz", *options, *BAD_FILES, "scan.pcap", status=1)
    assert [closed["flows"] for closed in contexts(events(done), "close")] == [1000]
    assert done.stderr.count("edgeids: error:") == len(BAD_FILES)
    assert "2,000 packets and 1,000 flows in 1 file\n" in done.stderr
    assert "warning" not in done.stderr


@pytest.mark.parametrize(
    "arguments",
    [["replay", "scan.pcap", "--model"], ["flows", "scan.pcap", "--model"], ["inspect"]],
)
def test_damaged_model_gets_one_line(edgeids, arguments):
    Path("cut.npz").write_bytes(Path("tiny.npz").read_bytes()[:-50])
    done = edgeids(*arguments, "cut.npz", status=1)
    assert done.stderr.startswith("edgeids: error: cut.npz: is damaged")
    assert (done.stdout, done.stderr.count("\n")) == ("", 1)


def test_file_name_cannot_drive_the_terminal(edgeids):
    done = edgeids("replay", os.fsdecode(b"a\x1b[2J\n\xff"), status=1)
    assert done.stderr.removesuffix("\n").isprintable()


def test_file_name_that_is_not_utf_8_gives_valid_json(edgeids):
    name = Path("scan.pcap").rename(os.fsdecode(b"caf\xe9.pcap"))
    found = events(edgeids("replay", "--model", "tiny.npz", name))
    assert found[0]["pcap_filename"].encode("utf-8").startswith(b"caf")


@pytest.mark.parametrize("arguments", [["replay"], ["flows", "--format", "xml", "a"], ["replya"]])
def test_wrong_usage_is_status_2(edgeids, arguments):
    assert "Usage:" in edgeids(*arguments, status=2).stderr


def run_into(output, *arguments):
    done = subprocess.run([*COMMAND, *arguments], stdout=output, stderr=subprocess.PIPE, text=True)
    return done.returncode, done.stderr


@pytest.mark.parametrize(
    "arguments", [["replay", "scan.pcap"], ["flows", "scan.pcap"], ["inspect"]]
)
def test_closed_pipe_ends_quietly(compiled, arguments):
    read_end, write_end = os.pipe()
    os.close(read_end)
    with os.fdopen(write_end, "wb") as output:
        assert run_into(output, *arguments) == (0, "")


def test_closed_standard_error_leaves_the_results_whole(compiled):
    command = ["sh", "-c", '"$@" 2>&-', "sh", *COMMAND, "flows", "scan.pcap"]
    assert len(rows(subprocess.run(command, capture_output=True, text=True, check=True))) == 1000


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize("command", READERS)
def test_full_disk_is_an_error(compiled, command):
    with Path("/dev/full").open("wb") as output:
        outcome = run_into(output, command, "scan.pcap")
    assert outcome == (1, "edgeids: error: output: No space left on device\n")


def test_inspect_shows_features_and_rules(edgeids):
    text = edgeids("inspect", "tiny.npz").stdout
    assert "port_scan (confidence 90%)\n     if bwd_rst_flags > 0\n" in text
    assert "packets with RST backward" in text
    assert "port_scan" in json.loads(edgeids("inspect", "--json").stdout)["kinds"]


def measured_replay(path):
    """Incidents and peak megabytes. A child of this process would inherit its peak."""
    code = "import resource as r, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
    code += "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss, file=sys.stderr)"
    command = [sys.executable, "-c", code, *COMMAND, "replay", path]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    return contexts(events(done), "close"), int(done.stderr.split()[-1]) * 1024 / 10**6


@pytest.mark.skipif(sys.platform != "linux", reason="other systems count memory in other units")
def test_a_million_one_packet_flows_are_one_incident_in_flat_memory(compiled):
    flood = syn_flood(1_000_000, gap=0.00001)
    _, smaller = measured_replay(write_pcap(Path("part.pcap"), flood[:400_000]))
    (closed,), larger = measured_replay(write_pcap(Path("flood.pcap"), flood))
    assert closed["kind"] == "flood"
    assert closed["packets"] == pytest.approx(1_000_000, rel=0.01)
    assert larger < min(110, smaller + 10)
