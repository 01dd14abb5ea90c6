"""`replay --separately` on several cores and on a real Dask cluster, against a serial run."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from tiny_model import TINY
from traffic import connection, merged, pcap, port_scan, spaced, udp, write_pcap

OPTIONS = ("--separately", "--config=site.toml", "--report=out/a.html", "--evidence=out/kept")


@pytest.fixture(scope="module")
def replay(edgeids, tmp_path_factory):
    """Everything that a run over an archive of good and bad files leaves behind."""
    folder = tmp_path_factory.mktemp("spread")
    (folder / "archive").mkdir()
    TINY.save(folder / "tiny.npz")
    settings = 'sensor_name = "lab"\nmodel = "tiny.npz"\nmemory_mb = 8\n[[allow]]\nport = 7'
    (folder / "site.toml").write_text(settings)
    for number, ports in enumerate((5000, 10, 300, 40)):  # the first takes longest
        odd = udp(bytes(20_000 + 9000 * number), src=f"10.0.1.{number}")
        capture = merged(
            port_scan(ports, start=number + 1), spaced([odd, *connection(src="10.0.0.7")])
        )
        write_pcap(folder / f"archive/{number}.pcap", capture)
    (folder / "archive/1-cut.pcap").write_bytes(pcap(port_scan(30))[:-5])
    (folder / "archive/2-notes.txt").write_text("not a capture")

    def run(*more):
        (out := folder / "out").mkdir()
        inputs, piped = ("archive", "-", "missing", "archive/3.pcap"), pcap(port_scan(15, start=9))
        done = edgeids("replay", *inputs, *OPTIONS, *more, cwd=folder, input=piped, status=1)
        files = {path.name: path.read_bytes() for path in out.rglob("*.*")}
        shutil.rmtree(out)
        return done.stdout, done.stderr, files

    return run


@pytest.fixture(scope="module")
def serial(replay):
    alerts, summary, files = result = replay("--jobs=1")
    assert alerts.count('"phase": "open"') == 7
    assert alerts.count('"host": "lab"') == alerts.count("\n")
    assert all(text in summary for text in ("1-cut.pcap", "2-notes.txt", "allow rules hid", "LOF"))
    assert len(files) == 7  # the report, and one pcap for the file that was named twice
    return result


def test_cores_give_the_output_of_a_serial_run(replay, serial):
    assert replay("--jobs=2") == serial


def test_a_dask_cluster_gives_the_output_of_a_serial_run(replay, serial):
    distributed = pytest.importorskip("distributed")
    local = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_port": 0}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster,
        distributed.Client(cluster) as client,
    ):
        assert replay("--dask", cluster.scheduler_address) == serial
        assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) >= 7


def test_one_stream_cannot_be_spread_and_a_bad_address_is_explained(edgeids, tmp_path):
    capture = write_pcap(tmp_path / "a.pcap", port_scan(5))
    assert "need --separately" in edgeids("replay", "-j2", capture, status=2).stderr
    done = edgeids("replay", "--separately", "--dask=nonsense://127.0.0.1:1", capture, status=1)
    assert "Dask" in done.stderr


def test_a_plain_replay_loads_nothing_that_it_was_not_asked_for(compiled, tmp_path):
    capture = write_pcap(Path(tmp_path, "a.pcap"), port_scan(50))
    command = [sys.executable, "-X", "importtime", "-m", "edgeids", "replay", "--separately"]
    log = subprocess.run([*command, capture, capture], capture_output=True, text=True).stderr
    assert "edgeids.pipeline" in log
    costly = ("joblib", "jinja2", "distributed", "matplotlib", "edgeids.report", "sqlite3")
    assert [name for name in costly if name in log] == []
