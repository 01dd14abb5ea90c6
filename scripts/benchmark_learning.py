"""Measures the daemon while it fits a baseline under load, from a journal that CAPTURE fills.

Run it as root, with tests/support on PYTHONPATH. The capture is only read.
"""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmark_live import (
    AT_ONCE,
    FILE_SINK,
    ROUNDS,
    outcome,
    process_figure,
    replay,
    write_connections,
)
from lab import Daemon, Host, connect

from edgeids.capture.stream import CaptureStream
from edgeids.kernels import library
from edgeids.learn.site.captures import attach_notebook
from edgeids.pipeline import Pipeline

RATE, SECONDS = 100_000, 45
SETTINGS = f"[baseline]\nfirst_after = 5\n{FILE_SINK}"


def refit(state: Path, output: Path) -> list:
    """The command of the daemon's daily fit."""
    return [sys.executable, "-m", "edgeids.learn.site.refit", state / "journal.npz", output, "0"]


def fill_state(capture: str, state: Path) -> int:
    """Returns the number of contacts in the journal."""
    pipeline = Pipeline()
    notebook = attach_notebook(pipeline)
    list(pipeline.run(CaptureStream([capture])))
    state.mkdir()
    notebook.snapshot().save(state / "journal.npz")
    subprocess.run(refit(state, state / "baseline.npz"), check=True)
    return len(notebook.notes().contacts)


def children_peak(daemon: Daemon) -> int:
    peak = 0
    for task in Path(f"/proc/{daemon.process.pid}/task").iterdir():
        with contextlib.suppress(OSError, IndexError):
            for child in (task / "children").read_text().split():
                # Between fork and exec, a child still shows its parent's memory.
                if b"refit" in Path(f"/proc/{child}/cmdline").read_bytes():
                    status = Path(f"/proc/{child}/status").read_text()
                    peak = max(peak, int(status.split("VmHWM:")[1].split()[0]))
    return peak


def main(capture: str) -> None:
    library.load()
    with tempfile.TemporaryDirectory() as name, Host() as client, Host() as server:
        connect(client, server)
        print(f"{fill_state(capture, Path(name, 'state')):,} contacts in the journal")
        load = write_connections(Path(name, "load.pcap"), AT_ONCE, ROUNDS)
        daemon, fitting = Daemon(server, Path(name), "-i", "eth0", settings=SETTINGS), 0
        sender = replay(client, load, RATE, SECONDS)
        while sender.poll() is None or not daemon.metric("edgeids_baseline_fits_total"):
            fitting = max(fitting, children_peak(daemon))
            time.sleep(0.2)
        sent, reached = outcome(sender)
        time.sleep(2)
        own = process_figure(daemon.process, "status", "VmHWM")
        lost = sent - daemon.metric("edgeids_packets_total")
        fits = daemon.metric("edgeids_baseline_fits_total", result="success")
        daemon.stop()
    print(f"{fits:.0f} fits; lost {lost:,.0f} of {sent:,} packets at {reached:,.0f} a second")
    print(f"peak memory: daemon {own * 1024 / 1e6:.0f} MB, fitting {fitting * 1024 / 1e6:.0f} MB")


if __name__ == "__main__":
    if len(sys.argv) != 2 or os.geteuid():
        sys.exit(__doc__)
    main(sys.argv[1])
