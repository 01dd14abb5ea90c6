"""Measures the daemon on the tests' hosts, and prints the table for docs/deployment.md."""

import ctypes
import os
import re
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import click
import traffic
from lab import CLIENT, SERVER, Daemon, Host, connect, wait_for
from receivers import Webhook

from edgeids.kernels import library

Row = tuple[str, str, str]
SENDERS = 2  # one tcpreplay may not reach the rate
AT_ONCE, ROUNDS = 1000, 10  # connections of each sender
PRIORITY = -10  # for senders and daemon alike, so that other work on the machine matters less
QUIET_RATE, SCRAPE_SECONDS = 10, 15
FILE_SINK = "[[sink]]\ntype = 'file'\npath = 'eve.json'\n"
SINKS = f"""{FILE_SINK}
[[sink]]
type = "webhook"
url = "http://{CLIENT}:8088/"
heartbeat = "1m"
"""


def write_connections(path: Path, at_once: int, rounds: int, port: int = 1024) -> Path:
    """Their MAC addresses are nobody's, so neither host answers them."""
    frames = []
    for first in range(port, port + at_once * rounds, at_once):
        ports = range(first, first + at_once)
        talks = [traffic.connection(src=CLIENT, dst=SERVER, sport=port) for port in ports]
        frames += [frame for turn in zip(*talks, strict=True) for frame in turn]
    return traffic.write_pcap(path, traffic.spaced(frames, gap=1e-6))


def replay(host: Host, capture: Path, rate: int | None, seconds: int) -> subprocess.Popen[str]:
    """With no rate, as fast as it can."""
    pace = ("--topspeed", f"--duration={seconds}")
    if rate:
        pace = (f"--pps={rate}", f"--pps-multi={1 + rate // 10_000}", f"--limit={rate * seconds}")
    looping = ("-K", "--loop=100000", "--timer=nano")
    command = ("tcpreplay", "-q", "-i", "eth0", *looping, *pace, capture)
    return host.start(*command, stdout=subprocess.PIPE, text=True)


def outcome(sender: subprocess.Popen[str]) -> tuple[int, float]:
    """The packets that it sent, and how many a second."""
    report, _ = sender.communicate()
    sent, seconds = re.search(r"Actual: (\d+) packets .* in ([\d.]+) sec", report).groups()
    return int(sent), int(sent) / float(seconds)


def process_figure(process: subprocess.Popen, file: str, name: str) -> int:
    return int(
        re.search(rf"(?m)^{name}:\s*(\d+)", Path(f"/proc/{process.pid}/{file}").read_text())[1]
    )


def cpu_seconds(process: subprocess.Popen) -> float:
    """By the process's own clock, since /proc counts only hundredths of a second."""
    clock = ctypes.c_int()
    ctypes.CDLL(None).clock_getcpuclockid(process.pid, ctypes.byref(clock))
    return time.clock_gettime(clock.value)


def start_up(server: Host, folder: Path) -> Iterator[Row]:
    times = []
    for _ in range(5):
        daemon = Daemon(server, folder, "-i", "eth0", settings=SINKS)
        times.append(time.monotonic() - daemon.launched)
        daemon.stop()
    yield "Ready (median of 5)", f"{statistics.median(times):.2f} s", "2 s"


class Load(NamedTuple):
    sent: int
    rate: float
    lost: float
    cpu: float
    peak: int  # bytes


def send_load(client: Host, folder: Path, rate: int | None, seconds: int) -> tuple[int, float]:
    captures = [folder / f"load{number}.pcap" for number in range(SENDERS)]
    for number, capture in enumerate(captures):
        if not capture.exists():
            write_connections(capture, AT_ONCE, ROUNDS, 1024 + number * AT_ONCE * ROUNDS)
    senders = [replay(client, capture, rate and rate // SENDERS, seconds) for capture in captures]
    counts, rates = zip(*map(outcome, senders), strict=True)
    return sum(counts), sum(rates)


def measure_load(client: Host, server: Host, folder: Path, rate: int | None, seconds: int) -> Load:
    daemon = Daemon(server, folder, "-i", "eth0", settings=FILE_SINK)
    before = cpu_seconds(daemon.process)
    sent, reached = send_load(client, folder, rate, seconds)
    time.sleep(2)
    used, lost = cpu_seconds(daemon.process) - before, sent - daemon.metric("edgeids_packets_total")
    peak = process_figure(daemon.process, "status", "VmHWM") * 1024
    daemon.stop()
    return Load(sent, reached, lost, used, peak)


def under_load(
    client: Host, server: Host, folder: Path, rate: int | None, seconds: int
) -> Iterator[Row]:
    sent, reached, lost, used, peak = measure_load(client, server, folder, rate, seconds)
    command = ("tcpdump", "-n", "-i", "eth0", "-s", 256, "-B", 32768, "-w", "-")
    peer = server.start(*command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    wait_for(lambda: b"listening" in peer.stderr.readline())
    send_load(client, folder, rate, seconds)
    ratio = used / max(cpu_seconds(peer), 0.01)
    peer.send_signal(signal.SIGINT)

    load = f"{reached:,.0f} packets/s for {seconds} s"
    if not rate:
        load += ", all that tcpreplay can send"
    elif reached < 0.99 * rate:
        load += f" (the sender could not reach {rate:,})"
    yield f"Packets lost at {load}", f"{lost:,.0f} of {sent:,}", "0"
    share = f"{used * reached / sent:.0%} of a core, {ratio:.0f} times tcpdump's, which only copies"
    yield "CPU at that rate", share, ""
    yield "Peak resident memory at that rate", f"{peak / 1e6:.0f} MB", "128 MB"


def when_quiet(client: Host, server: Host, folder: Path, seconds: int) -> Iterator[Row]:
    capture = write_connections(folder / "quiet.pcap", 1, 1000)
    with client.inside():
        hook = Webhook((CLIENT, 8088))
    with hook:
        daemon = Daemon(server, folder, "-i", "eth0", settings=SINKS)
        sender = replay(client, capture, QUIET_RATE, seconds + 10)
        time.sleep(10)  # for the first flows to touch their tables

        def totals() -> tuple[float, int]:
            written = process_figure(daemon.process, "io", "write_bytes") + len(daemon.log)
            return cpu_seconds(daemon.process), written

        before, began = totals(), time.monotonic()
        for _ in range(seconds // SCRAPE_SECONDS):
            daemon.page("/metrics")
            time.sleep(SCRAPE_SECONDS)
        elapsed = time.monotonic() - began
        cpu, written = ((now - then) / elapsed for now, then in zip(totals(), before, strict=True))
        outcome(sender)
        daemon.stop()
    yield "CPU on a quiet link", f"{cpu:.2%} of a core", "0.3%"
    yield "Disk writes on a quiet link", f"{written * 86400 / 1e6:.1f} MB a day", "10 MB"


@click.command(help=__doc__)
@click.option(
    "--rate", default=400_000, type=click.IntRange(SENDERS), help="Packets a second of load."
)
@click.option("--seconds", default=20, type=click.IntRange(1), help="How long the load lasts.")
@click.option("--quiet-seconds", default=90, type=click.IntRange(SCRAPE_SECONDS))
def main(rate: int, seconds: int, quiet_seconds: int) -> None:
    if os.geteuid() or not all(map(shutil.which, ("ip", "tcpreplay", "tcpdump"))):
        sys.exit("this needs root, and: apt install iproute2 tcpreplay tcpdump")
    library.load()
    os.nice(PRIORITY)
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    print(f"On {os.cpu_count()} cores of {processor[1] if processor else os.uname().machine}:\n")
    print("| Measure | Result | Limit |\n|---|---|---|")
    # /tmp may be in memory, where writes would not be counted.
    with tempfile.TemporaryDirectory(dir="/var/tmp") as name, Host() as client, Host() as server:
        connect(client, server)
        for rows in (
            start_up(server, Path(name)),
            under_load(client, server, Path(name), rate, seconds),
            under_load(client, server, Path(name), None, seconds),
            when_quiet(client, server, Path(name), quiet_seconds),
        ):
            for row in rows:
                print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
