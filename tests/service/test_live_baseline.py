"""The daemon learns a live link by itself."""

import json
import socket
import sys

from lab import SERVER, wait_for

SETTINGS = "[baseline]\nfirst_after = 3\nsettle_after = 600\n"


def exchange(client, server, port, times=1):
    with server.inside():
        listener = socket.create_server((SERVER, port))
    with listener:
        for _ in range(times):
            with client.inside(), socket.create_connection((SERVER, port)) as connection:
                connection.sendall(b"hello")
                with listener.accept()[0] as accepted:
                    accepted.sendall(accepted.recv(9) * 40)


def test_it_learns_alerts_and_survives_a_kill(start_daemon, client, server, tmp_path):
    daemon = start_daemon("-i", "eth0", settings=SETTINGS)
    assert daemon.metric("edgeids_baseline_state", state="learning") == 1

    def is_learned():
        exchange(client, server, 5432)
        return daemon.metric("edgeids_baseline_state", state="provisional")

    wait_for(is_learned, patience=240)  # the fit waits for an idle processor
    command = (sys.executable, "-m", "edgeids")
    server.run(*command, "baseline", "freeze", "--state-dir", tmp_path / "state")
    assert "provisional, frozen: 2 devices" in server.run(*command, "status")
    daemon.process.kill()
    daemon.process.wait()

    daemon = start_daemon("-i", "eth0", settings=SETTINGS)
    status = json.loads(daemon.page("/status"))["baseline"]
    assert status["observed_seconds"] >= 3 and status["is_frozen"] and not status["error"]
    exchange(client, server, 23)
    wait_for(lambda: daemon.metric("edgeids_verdicts_total", kind="anomaly"))
    daemon.stop()
    alert = daemon.events()[0]
    assert (alert["dest_port"], alert["alert"]["severity"]) == (23, 3)
    assert "new_service" in alert["alert"]["context"]["signs"]
