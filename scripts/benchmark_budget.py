"""Prints the first table of docs/performance.md. Run it as root, on a quiet machine."""

import compileall
import json
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import click
from benchmark import EDGEIDS, cost_of, median, row, softflowd, table
from benchmark_learning import fill_state, refit
from benchmark_live import FILE_SINK, PRIORITY, Row, measure_load, process_figure, when_quiet
from lab import Daemon, Host, connect, wait_for

import edgeids
from edgeids.kernels import library
from edgeids.scenarios.office import week
from edgeids.scenarios.office.plan import Office

FIFTY_DEVICES = (24, 8, 3, 2)  # beside the office's twelve servers and its router
LOAD_SECONDS, QUIET_SECONDS = 10, 30
# The daemon, which first takes a capture through its pipeline, so that its tables have filled.
AFTER_A_WEEK = """
from edgeids.footprint import trim_libraries
trim_libraries()
from edgeids.capture.stream import CaptureStream
from edgeids.cli.main import main
from edgeids.service.daemon import Daemon

def feed_week(pipeline):
    for batch in CaptureStream([{capture!r}], batch_frames=512):
        pipeline.feed(batch)

def run(self, run=Daemon.run):
    feed_week(self.sensor.pipeline)
    run(self)

Daemon.run = run
main()
"""
PARTS = ("replay", "flows", "site", "load", "quiet")


def replaying(capture: Path, folder: Path, repeats: int, most: float) -> Iterator[Row]:
    commands = [*EDGEIDS, capture], softflowd(capture)
    runs = [[cost_of(command, cwd=folder) for command in commands] for _ in range(repeats)]
    ours, peer = map(median, zip(*runs, strict=True))
    ratio = f"{ours.cpu / peer.cpu:.2f} ({ours.cpu:.2f} s against {peer.cpu:.2f} s)"
    yield f"CPU on `{capture.name}`, against softflowd", ratio, str(most)
    memory = f"{ours.megabytes:.0f} MB (softflowd {peer.megabytes:.0f} MB)"
    yield f"Peak memory on `{capture.name}`", memory, "100 MB"


def exporting(capture: Path, repeats: int) -> Iterator[Row]:
    cost = median([cost_of([*EDGEIDS[:-1], "flows", capture]) for _ in range(repeats)])
    yield f"`edgeids flows {capture.name}` as CSV", f"{cost.cpu:.1f} s of CPU", "8 s"


def on_a_site(server: Host, folder: Path) -> Iterator[Row]:
    """The week teaches a baseline, and then passes through the daemon again."""
    folder.mkdir()
    capture, state = folder / "week.pcap", folder / "state"
    week.write(capture, week.frames(Office(1, FIFTY_DEVICES)))
    fill_state(str(capture), state)
    settings = f"[baseline]\nsettle_after = '6d'\n{FILE_SINK}"

    def memory(figure: str) -> str:
        return f"{process_figure(daemon.process, 'status', figure) * 1024 / 1e6:.0f} MB"

    def baseline() -> dict:
        return json.loads(daemon.page("/status"))["baseline"]

    daemon = Daemon(server, folder, "-i", "eth0", settings=settings)
    assert baseline()["state"] == "settled"
    yield "The daemon of a 50-device site, just started", memory("VmHWM"), "80 MB"
    daemon.stop()
    program = "-c", AFTER_A_WEEK.format(capture=str(capture))
    daemon = Daemon(server, folder, "-i", "eth0", settings=settings, program=program)
    wait_for(lambda: baseline()["fits"]["success"])
    daemon.page("/metrics")
    yield "The same after a week and a scrape", memory("VmRSS"), "80 MB"
    yield "Its peak, while it takes up a new baseline", memory("VmHWM"), "80 MB"
    daemon.stop()
    fit = cost_of(refit(state, folder / "fitted.npz"))
    yield "Its daily fit, on top", f"{fit.megabytes:.0f} MB", "64 MB"


def at_top_speed(client: Host, server: Host, folder: Path) -> Iterator[Row]:
    load = measure_load(client, server, folder, None, LOAD_SECONDS)
    result = f"{load.peak / 1e6:.0f} MB, and {load.lost:,.0f} of {load.sent:,} packets lost"
    yield f"The daemon at {load.rate:,.0f} packets/s, tcpreplay's top speed", result, "128 MB"


@click.command(help=__doc__)
@click.argument("mixed", type=click.Path(exists=True, resolve_path=True, path_type=Path))
@click.argument("flood", type=click.Path(exists=True, resolve_path=True, path_type=Path))
@click.option("--repeats", default=3, type=click.IntRange(1), help="Runs to take the median of.")
@click.option("--only", multiple=True, type=click.Choice(PARTS), default=PARTS)
def main(mixed: Path, flood: Path, repeats: int, only: tuple[str, ...]) -> None:
    if os.geteuid() or not all(map(shutil.which, ("ip", "tcpreplay", "softflowd", "time"))):
        sys.exit("this needs root, and: apt install iproute2 tcpreplay softflowd time")
    library.load()
    compileall.compile_dir(Path(edgeids.__file__).parent, quiet=2)  # as pip does on installing
    os.nice(PRIORITY)
    table("Measure", "Result", "Limit")
    with tempfile.TemporaryDirectory(dir="/var/tmp") as name, Host() as client, Host() as server:
        connect(client, server)
        folder = Path(name)
        for part, rows in (
            ("replay", replaying(mixed, folder, repeats, 0.7)),
            ("replay", replaying(flood, folder, repeats, 0.2)),
            ("flows", exporting(mixed, repeats)),
            ("site", on_a_site(server, folder / "site")),
            ("load", at_top_speed(client, server, folder)),
            ("quiet", when_quiet(client, server, folder, QUIET_SECONDS)),
        ):
            for cells in rows if part in only else ():
                row(*cells)


if __name__ == "__main__":
    main()
