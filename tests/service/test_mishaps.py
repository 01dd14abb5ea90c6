"""The daemon when things go wrong around it."""

import contextlib
import json
import signal
import socket
import time

from lab import SERVER, wait_for

FILE_SINK = "[[sink]]\ntype = 'file'\npath = 'eve.json'\nheartbeat = 1\n[[sink]]\ntype = 'stdout'"


def scan(client):
    with client.inside():
        for port in range(1, 201):
            with socket.socket() as line:
                line.connect_ex((SERVER, port))


def scans(daemon):
    return [event for event in daemon.events() if event["event_type"] == "alert"]


def test_a_storm_of_reloads_and_stalled_scrapers_lose_no_scan(start_daemon, client, server):
    daemon = start_daemon("-i", "eth0", settings=FILE_SINK)
    with contextlib.ExitStack() as stalled:
        with server.inside():
            for _ in range(8):
                line = stalled.enter_context(socket.socket())
                line.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1)
                line.connect(("127.0.0.1", daemon.PORT))
                line.sendall(b"GET /metrics HTTP/1.0\r\n\r\n")
        for number in range(300):
            daemon.process.send_signal(signal.SIGHUP)
            time.sleep(0.005)
            if number == 100:
                scan(client)
        assert wait_for(lambda: scans(daemon))[0]["alert"]["metadata"]["kind"] == ["port_scan"]
        assert daemon.metric("edgeids_reloads_total") >= 2
    assert daemon.metric("edgeids_kernel_drops_total") == 0
    assert daemon.metric("edgeids_alerts_total") == 1
    assert daemon.metric("process_open_fds") < 40
    daemon.stop()


def test_after_a_kill_in_mid_write_the_next_alert_is_a_whole_line(start_daemon, client, tmp_path):
    daemon = start_daemon("-i", "eth0", settings=FILE_SINK)
    wait_for(lambda: (tmp_path / "eve.json").exists() and (tmp_path / "eve.json").stat().st_size)
    daemon.process.kill()
    daemon.process.wait()
    torn = '{"timestamp": "2026-'
    with (tmp_path / "eve.json").open("a") as file:
        file.write(torn)
    daemon = start_daemon("-i", "eth0", settings=FILE_SINK)
    scan(client)
    wait_for(lambda: scans(daemon))
    daemon.stop()
    lines = [line for line in (tmp_path / "eve.json").read_text().splitlines() if line != torn]
    assert sum(json.loads(line)["event_type"] == "alert" for line in lines) >= 2


def test_a_state_folder_that_turns_read_only_stops_no_alert(start_daemon, client, tmp_path):
    hook = "\n[[sink]]\ntype = 'webhook'\nurl = 'http://127.0.0.1:9/'"
    daemon = start_daemon("-i", "eth0", settings=FILE_SINK + hook)
    for folder in (tmp_path / "state", *(tmp_path / "state").rglob("*/")):
        folder.chmod(0o500)
    scan(client)
    assert wait_for(lambda: scans(daemon))
    daemon.stop()
