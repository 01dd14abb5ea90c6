"""Names on a live link, from a real DHCP server and a real browser."""

import csv
import io
import socket
import stat
import subprocess

import pytest
from lab import CLIENT, SERVER, wait_for
from naming import observed
from test_live_capture import capture_on, take
from tiny_model import contexts

SETTINGS = (
    "[baseline]\nfirst_after = 1\n[[sink]]\ntype = 'stdout'\nkinds = ['port_scan', 'new_device']\n"
)


def lease(client, server, address, folder):
    options = ("--conf-file=/dev/null", "--port=0", "--no-ping", "--pid-file=", "--interface=eth0")
    lease_options = f"--dhcp-range={address},{address}", f"--dhcp-leasefile={folder / address}"
    dnsmasq = server.start(
        "dnsmasq", "--no-daemon", *options, *lease_options, stderr=subprocess.DEVNULL
    )
    client.ip("address flush dev eth0")
    udhcpc = ("busybox", "udhcpc", "-fq", "-t", "30", "-T", "1", "-n", "-s", "/bin/true")
    client.run(*udhcpc, "-i", "eth0", "-x", "hostname:reception-pc")
    client.ip(f"address add {address}/24 dev eth0")
    dnsmasq.terminate()
    dnsmasq.wait()


def test_a_client_changes_its_lease_and_scans(
    start_daemon, client, server, edgeids, need, tmp_path
):
    need("dnsmasq", "busybox", "nmap")
    daemon = start_daemon("-i", "eth0", settings=SETTINGS)
    for address in ("10.77.0.50", "10.77.0.60"):
        lease(client, server, address, tmp_path)
    client.run("nmap", "-n", "-Pn", "-sS", "-p", "1-300", SERVER)
    (alert,) = wait_for(lambda: [e for e in daemon.events() if e["event_type"] == "alert"][:1])
    assert (alert["src_ip"], contexts([alert])[0]["src_name"]) == ("10.77.0.60", "reception-pc")

    def listed():
        text = edgeids("devices", "--state-dir", tmp_path / "state").stdout
        return [row for row in csv.DictReader(io.StringIO(text)) if row["name"]]

    assert [row["addresses"] for row in wait_for(listed)] == ["10.77.0.60 10.77.0.50"]
    assert "reception-pc" not in daemon.page("/metrics") + daemon.page("/status")
    assert stat.S_IMODE((tmp_path / "state" / "devices.json").stat().st_mode) == 0o600
    daemon.stop()

    daemon = start_daemon("-i", "eth0", settings=SETTINGS)
    client.run("nmap", "-n", "-Pn", "-sS", "-p", "1-300", SERVER)
    alerts = wait_for(lambda: [e for e in daemon.events() if e["event_type"] == "alert"])
    assert contexts(alerts)[0]["src_name"] == "reception-pc"


@pytest.mark.parametrize("segments", [1, 64], ids=["split", "offloaded"])
def test_a_browsers_connection_is_named(client, server, need, tmp_path, segments):
    need("chromium")
    client.ip(f"link set eth0 gso_max_segs {segments} mtu 1280")
    capture, sizes = capture_on(server, "eth0", filter=f"tcp and src host {CLIENT}"), []
    with server.inside(), socket.create_server((SERVER, 443)) as listener:
        browser = client.start(
            *("chromium", "--headless", "--no-sandbox", f"--user-data-dir={tmp_path}"),
            *("--disable-background-networking", "--no-proxy-server", "--dump-dom"),
            f"--host-resolver-rules=MAP backup.example.com {SERVER}, MAP * ~NOTFOUND",
            "https://backup.example.com/",
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        listener.settimeout(60)
        with listener.accept()[0] as connection:
            sizes.append(int.from_bytes(connection.recv(5, socket.MSG_WAITALL)[3:]))
            connection.recv(sizes[0], socket.MSG_WAITALL)
        browser.terminate()
    assert sizes[0] > 1280
    batches = take(capture, 4)  # a SYN, an ACK, and two pieces or the hello and a later packet
    assert observed(batches)[1][0]["name"] == "backup.example.com"
