"""The unit and the install script, under a private systemd."""

import json
import re
import shutil
import subprocess

import pytest
from box import Box, build_root
from lab import ROOT, wait_for

SETTINGS = "/etc/edgeids/edgeids.toml"
# A scan of the box's own loopback, where nothing listens on these ports.
SCAN = """python3 -c '
import socket
for port in range(1, 2001, 2):
    with socket.socket() as probe:
        probe.bind(("127.0.0.2", 0))
        probe.connect_ex(("127.0.0.3", port))'"""


def test_the_unit_is_hardened(need):
    need("systemd-analyze")
    command = ["systemd-analyze", "security", "--offline=true", ROOT / "systemd/edgeids.service"]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert float(re.search(r"exposure level for edgeids.service: ([\d.]+)", report)[1]) <= 2.0


@pytest.fixture
def box(need, namespaces, tmp_path):
    need("mmdebstrap", "systemd-nspawn", "nsenter", root=True)
    try:
        build_root(tmp_path / "root")
        with Box(tmp_path / "root") as booted:
            yield booted
    finally:
        shutil.rmtree(tmp_path / "root", ignore_errors=True)


def test_the_life_of_the_service(box):
    for stage in (install, reload, detect, follow_up, freeze, upgrade, stop, uninstall):
        stage(box)


def install(box):
    assert "edgeids is running" in box.run("umask 077; /clone/scripts/install -i lo")
    assert (box.show("ActiveState"), box.show("UnitFileState")) == ("active", "enabled")
    assert box.show("StatusText") == "Watching lo"
    process = box.run(f"cat /proc/{box.show('MainPID')}/status")
    assert f"Uid:\t{box.run('id -u edgeids').strip()}\t" in process
    assert "CapEff:\t0000000000002000" in process
    assert box.show("MemoryDenyWriteExecute") == "yes"
    assert int(box.run("du -s --block-size=1000000 /opt/edgeids").split()[0]) < 150
    assert box.run(f"stat -c '%U %G %a' {SETTINGS}") == "root edgeids 640\n"
    assert "no problems found" in box.run("runuser -u nobody edgeids status")
    box.run("grep -q complete /usr/local/share/bash-completion/completions/edgeids")
    box.run("systemd-analyze verify --recursive-errors=yes edgeids.service")


def reload(box):
    process = box.show("MainPID")
    box.run(f"sed -i '/^.evidence/,/^$/s/^# enabled/enabled/' {SETTINGS}")
    box.run(f"sed -i 's/^# filter = .*/filter = \"not port 9757\"/' {SETTINGS}")
    box.run(
        f"""printf '[[sink]]\ntype = "file"\npath = "/var/log/edgeids/eve.json"\n' >>{SETTINGS}"""
    )
    box.run(
        f"""printf '[[sink]]\ntype = "syslog"\n' >>{SETTINGS}; edgeids check; edgeids test-alert"""
    )
    box.run("systemctl reload edgeids")
    wait_for(lambda: "reloaded: model" in box.journal())
    box.run(f"echo 'colour = 1' >>{SETTINGS}; systemctl reload edgeids", status=1)
    wait_for(lambda: box.show("StatusText").endswith("the last reload failed"))
    assert "colour: is not a key" in box.run("journalctl --unit edgeids --priority err")
    box.run(f"sed -i '$d' {SETTINGS}; systemctl reload edgeids")
    assert (box.show("ActiveState"), box.show("MainPID")) == ("active", process)


def detect(box):
    box.run(SCAN)
    wait_for(lambda: '"port_scan"' in box.run("cat /var/log/edgeids/eve.json"))
    wait_for(lambda: box.journal().count('"port_scan"') >= 2)  # by standard output and by syslog


def follow_up(box):
    """Evidence, a report and an allow rule, as the manual has them."""
    assert box.run("stat -c '%U %a' /var/lib/edgeids/evidence/*") == "edgeids 600\n"
    assert "/var/lib/edgeids/evidence/incident-" in box.journal()
    box.run("edgeids report /var/log/edgeids -o /root/a.html; grep -q 'Port scan' /root/a.html")
    box.run(f"cp {SETTINGS} /root/before")
    wait_for(lambda: '"phase": "update"' in box.journal())  # which has the whole scan
    box.run(f"journalctl -u edgeids | edgeids allow 127.0.0.2 | tee -a {SETTINGS}")
    box.run("systemctl reload edgeids")
    wait_for(lambda: json.loads(box.run("edgeids status --json"))["allowed"])
    box.run(SCAN.replace("1, 2001", "2, 2000"))  # the same ports again would only be retries
    wait_for(lambda: json.loads(box.run("edgeids status --json"))["allowed"][0] > 0)
    box.run(f"cat /root/before >{SETTINGS}")


def freeze(box):
    folder = "/etc/systemd/system/edgeids.service.d"
    box.run(
        f"mkdir {folder}; printf '[Service]\nWatchdogSec=5\nRestartSec=0\n' >{folder}/fast.conf"
    )
    box.run("systemctl daemon-reload; systemctl restart edgeids")
    process, first_ping = box.show("MainPID"), int(box.show("WatchdogTimestampMonotonic"))
    wait_for(lambda: int(box.show("WatchdogTimestampMonotonic")) > first_ping + 1_500_000)
    box.run(f"kill -STOP {process}")
    wait_for(lambda: box.show("NRestarts") == "1" and box.show("ActiveState") == "active")
    assert box.show("MainPID") != process
    assert "Watchdog timeout" in box.journal()
    box.run(f"rm -r {folder}")


def upgrade(box):
    settings = box.run(f"cat {SETTINGS}")
    box.run("touch /var/lib/edgeids/kept; mkdir -p /var/cache/edgeids/stale")
    box.run("""sed -i 's/^__version__.*/__version__ = "99.0"/' /clone/edgeids/__init__.py""")
    box.run("/clone/scripts/install")
    assert "version 99.0" in box.run("edgeids status")
    assert box.run(f"cat {SETTINGS}") == settings
    box.run("test -e /var/lib/edgeids/kept; test ! -e /var/cache/edgeids")


def stop(box):
    box.run(f": >/var/log/edgeids/eve.json; {SCAN}; systemctl stop edgeids")
    assert (box.show("Result"), box.show("ExecMainStatus")) == ("success", "0")
    assert '"phase": "close"' in box.run("cat /var/log/edgeids/eve.json")


def uninstall(box):
    box.run("systemctl start edgeids; /clone/scripts/install --uninstall")
    assert (box.show("LoadState"), box.show("MainPID")) == ("not-found", "0")
    box.run(f"test ! -e /opt/edgeids; test -e {SETTINGS}; test -e /var/lib/edgeids/kept")
    box.run("/clone/scripts/install --purge; test ! -e /etc/edgeids; ! id edgeids")
