"""Sinks, the spool and `edgeids test-alert`, against servers on loopback."""

import base64
import contextlib
import json
import os
import re
import socket
import ssl
import subprocess
from pathlib import Path

import pytest
from lab import CLIENT, wait_for
from outlets import alert, configure, hook_at, numbers
from receivers import Drip, Stream, Webhook, make_certificate

from edgeids.alerts.sinks import courier, dispatcher, notices
from edgeids.alerts.sinks.backlog import Backlog
from edgeids.alerts.sinks.dispatcher import open_sink
from edgeids.alerts.sinks.sink import Message, describe
from edgeids.config import Config
from edgeids.errors import InputError


def lines_of(path):
    return [json.loads(line) for line in path.read_text().split("\n")[:-1]] if path.exists() else []


def sink_for(**settings):
    return contextlib.closing(open_sink(Config(sinks=settings).sinks[0]))


@pytest.fixture
def small_disk(need, tmp_path):
    need("mount", root=True)
    (disk := tmp_path / "spool").mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=16k", "none", disk]).returncode:
        pytest.skip("may not mount here")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


@pytest.fixture
def tls(need, tmp_path):
    """A server's context that demands a client certificate, and the settings that suit it."""
    need("openssl")
    ours, theirs = make_certificate(tmp_path, "client"), make_certificate(tmp_path, "server")
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=ours[0])
    context.load_cert_chain(*theirs)
    context.verify_mode = ssl.CERT_REQUIRED
    return context, {"ca_file": theirs[0], "cert_file": ours[0], "key_file": ours[1]}


def test_notices_are_valid_eve(validate_eve):
    validate_eve(notices.trial_alert(2))
    validate_eve(notices.heartbeat(1.5, 10, 2))


def test_a_file_keeps_the_latest_alerts_within_its_cap(tmp_path):
    with sink_for(type="file", path=tmp_path / "eve.json", max_mb=1) as sink:
        for number in range(4000):
            sink.send(Message.of(alert(number)))
    files = sorted(tmp_path.iterdir(), reverse=True)
    assert 750_000 < sum(file.stat().st_size for file in files) <= 1_000_000
    kept = [number for file in files for number in numbers(lines_of(file))]
    assert kept == [*range(kept[0], 4000)]
    assert not files[-1].stat().st_mode & 0o007


@pytest.mark.parametrize("mode", ["create", "nocreate", "copytruncate"])
def test_a_file_survives_logrotate(need, tmp_path, mode):
    need("logrotate")
    path, rules = tmp_path / "eve.json", tmp_path / "rules"
    rules.write_text(f"{path} {{\n rotate 2\n {mode}\n}}\n")
    rules.chmod(0o644)
    with sink_for(type="file", path=path) as sink:
        sink.send(Message.of(alert(1)))
        subprocess.run(["logrotate", "--force", "--state", tmp_path / "state", rules], check=True)
        sink.send(Message.of(alert(2)))
    assert numbers(lines_of(tmp_path / "eve.json.1")) + numbers(lines_of(path)) == [1, 2]


def test_a_full_disk_stops_no_other_sink_and_loses_nothing(small_disk, dispatch):
    (filler := small_disk / "filler").write_bytes(bytes(12288))
    path = small_disk / "eve.json"
    with Webhook(statuses=[503]) as hook:
        hook.may_answer.clear()
        outlet = dispatch({"type": "file", "path": path}, hook_at(hook))
        for number in range(12):
            outlet.send(alert(number))
        wait_for(lambda: outlet.counts()["file"].error == "No space left on device")
        wait_for(lambda: outlet.counts()["webhook"].spool_error == "No space left on device")
        hook.may_answer.set()
        wait_for(lambda: len(hook.events) == 12)
    filler.unlink()
    wait_for(lambda: outlet.counts()["file"].delivered == 12)
    assert numbers(lines_of(path)) == numbers(hook.events) == [*range(12)]


def test_a_hung_sink_holds_up_nobody_and_its_alerts_are_spooled(dispatch, tmp_path, monkeypatch):
    monkeypatch.setattr(dispatcher, "CLOSING_SECONDS", 0.1)
    os.mkfifo(tmp_path / "unread")
    files = [{"type": "file", "path": tmp_path / name} for name in ("unread", "eve.json")]
    with Webhook() as hook:
        hook.may_answer.clear()
        outlet = dispatch(hook_at(hook, timeout=300), *files)
        for number in range(20):
            outlet.send(alert(number))
        wait_for(lambda: len(lines_of(tmp_path / "eve.json")) == 20)
        wait_for(lambda: len([*tmp_path.glob("spool/*/*.json")]) == 20)
        monkeypatch.setattr(courier, "STALL_SECONDS", 0)
        assert outlet.counts()["webhook"].error == "it has stopped taking alerts"
        outlet.close()
    with Webhook(hook.server_address) as hook:
        dispatch(hook_at(hook))
        wait_for(lambda: len(hook.events) == 20)
    assert numbers(hook.events) == [*range(20)]
    assert len({client for _, _, client in hook.requests}) == 1


def test_a_webhook_retries_what_can_be_mended_and_counts_what_cannot(dispatch):
    with Webhook(statuses=[503, 401, 302, 204, 400]) as hook:
        outlet = dispatch(hook_at(hook))
        for number in range(3):
            outlet.send(alert(number))
        wait_for(lambda: outlet.counts()["webhook"].delivered == 2)
    counts = outlet.counts()["webhook"]
    assert numbers(hook.events) == [0, 2]
    assert (counts.failures, counts.dropped["rejected"], counts.error) == (4, 1, None)
    assert {path for path, _, _ in hook.requests} == {"/hook"}


def test_a_webhook_sends_its_credentials_reconnects_and_times_out():
    with Webhook(hangs_up=True) as hook:
        url = f"http://me:p%40ss@127.0.0.1:{hook.port}/a b/é?k=%41"
        with sink_for(type="webhook", url=url, headers={"x-key": "1"}) as sink:
            sink.send(Message.of(alert(1)))
            sink.send(Message.of(alert(2)))
        hook.may_answer.clear()
        with sink_for(**hook_at(hook, timeout=0.1)) as sink, pytest.raises(TimeoutError):
            sink.send(Message.of(alert(3)))
    assert numbers(hook.events) == [1, 2]
    path, headers, _ = hook.requests[0]
    assert (path, headers["X-Key"]) == ("/a%20b/%C3%A9?k=%41", "1")
    assert base64.b64decode(headers["Authorization"].removeprefix("Basic ")) == b"me:p@ss"


def test_https_checks_the_certificate(tls):
    context, files = tls
    with Webhook().secure(context) as hook:
        with sink_for(**hook_at(hook, "https")) as sink, pytest.raises(OSError) as caught:
            sink.send(Message.of(alert(1)))
        with sink_for(**hook_at(hook, "https", **files)) as sink:
            sink.send(Message.of(alert(2)))
        with pytest.raises(InputError, match=r"client\.key: needs PEM files"):
            sink_for(**hook_at(hook, "https", ca_file=files["key_file"]))
    assert "certificate is not trusted" in describe(caught.value)
    assert numbers(hook.events) == [2]


@pytest.mark.parametrize(
    ("start", "is_delivered"),
    [
        (b"", False),
        (b"HTTP/1.1 200 OK\r\nX-Slow: ", False),
        (b"HTTP/1.1 200 OK\r\nContent-Length: 9999\r\n\r\n", True),
    ],
    ids=["status", "headers", "body"],
)
def test_a_reply_that_drips_is_not_waited_for(dispatch, monkeypatch, start, is_delivered):
    monkeypatch.setattr(dispatcher, "CLOSING_SECONDS", 0)
    with Drip(start) as hook:
        outlet = dispatch(hook_at(hook, timeout=1))
        outlet.send(alert())
        wait_for(lambda: (now := outlet.counts()["webhook"]).delivered or now.failures, 20)
    counts = outlet.counts()["webhook"]
    assert (counts.delivered, bool(counts.error)) == (is_delivered, not is_delivered)


def test_what_waits_for_a_file_stays_with_it_or_follows_its_mended_path(dispatch, tmp_path):
    first, second, mended = ({"type": "file", "path": tmp_path / n / "eve.json"} for n in "abc")
    (tmp_path / "a").touch()
    (tmp_path / "b").touch()
    outlet = dispatch(first, second | {"min_severity": "high"})
    outlet.send(alert(1, severity=3))
    outlet.send(alert(2))
    configure(outlet, second, first)
    configure(outlet, second, mended)
    (tmp_path / "b").unlink()
    wait_for(lambda: not any(counts.waiting for counts in outlet.counts().values()))
    outlet.close()
    assert [numbers(lines_of(sink["path"])) for sink in (second, mended)] == [[2], [1, 2]]


def test_each_sink_has_its_own_severity_and_heartbeat(dispatch, tmp_path):
    files = [{"type": "file", "path": tmp_path / name} for name in "ab"]
    outlet = dispatch(files[0], files[1] | {"min_severity": "medium", "heartbeat": "1h"})
    for severity in (1, 2, 3):
        outlet.send_heartbeats(lambda: notices.heartbeat(0, 0, 0) | {"flow_id": 0})
        wait_for(lambda: lines_of(tmp_path / "b"))
        outlet.send(alert(severity, severity))
    outlet.close()
    assert [numbers(lines_of(tmp_path / name)) for name in "ab"] == [[1, 2, 3], [0, 1, 2]]


def test_a_full_spool_drops_the_least_severe_and_skips_a_damaged_file(tmp_path):
    backlog = Backlog(4 * 4096, tmp_path)
    for number, severity in enumerate([1, 3, 2, 3, 2, 1, 3]):
        backlog.add(Message.of(alert(number, severity)))
    assert backlog.overflowed == 3
    assert len([*tmp_path.iterdir()]) == 4
    backlog, left = Backlog(4 * 4096, tmp_path), []
    backlog.add(Message.of(alert(7, 1)))
    sorted(tmp_path.iterdir())[1].write_text('{"timest')
    while waiting := backlog.oldest():
        left.append(json.loads(waiting[1].line))
        backlog.remove(waiting[0])
    assert (numbers(left), backlog.overflowed, backlog.damaged) == ([0, 5, 7], 1, 1)
    assert not [*tmp_path.iterdir()]


def test_rsyslog_parses_the_local_udp_and_tcp_forms(need, server, tmp_path):
    need("rsyslogd")
    (tmp_path / "rsyslog.conf").write_text(f"""
        module(load="imuxsock" SysSock.Use="off") input(type="imuxsock" Socket="{tmp_path}/log")
        module(load="imudp") input(type="imudp" address="127.0.0.1" port="514")
        module(load="imtcp") input(type="imtcp" address="127.0.0.1" port="514")
        template(name="fields" type="string" string="%programname%|%pri-text%|%msg%\\n")
        local3.* action(type="omfile" file="{tmp_path}/out" template="fields")
    """)
    server.start("rsyslogd", "-n", "-f", tmp_path / "rsyslog.conf", "-i", "NONE")
    wait_for(lambda: server.run("ss", "-lntux").count(":514") == 2 and (tmp_path / "log").exists())
    addresses = (f"{tmp_path}/log", "udp://127.0.0.1", "tcp://127.0.0.1")
    sent = [alert(severity, severity) for severity in (1, 2, 3)]
    for address, event in zip(addresses, sent, strict=True):
        with server.inside(), sink_for(type="syslog", address=address, facility="local3") as sink:
            sink.send(Message.of(event))
    wait_for(
        lambda: (tmp_path / "out").exists() and (tmp_path / "out").read_text().count("\n") == 3
    )
    rows = sorted(line.split("|") for line in (tmp_path / "out").read_text().splitlines())
    assert [(name, priority, json.loads(text)) for name, priority, text in rows] == [
        ("edgeids", "local3.err", sent[0]),
        ("edgeids", "local3.notice", sent[2]),
        ("edgeids", "local3.warning", sent[1]),
    ]


@pytest.mark.parametrize("driver", ["gtls", "ossl"])
def test_plain_syslog_to_a_tls_port_is_no_delivery(
    need, server, dispatch, edgeids, settings_file, tmp_path, driver
):
    need("rsyslogd", "openssl")
    if not [*Path("/usr/lib").glob(f"*/rsyslog/lmnsd_{driver}.so")]:
        pytest.skip("needs rsyslog-gnutls or rsyslog-openssl")
    certificate, key = make_certificate(tmp_path, "server")
    (tmp_path / "rsyslog.conf").write_text(f"""
        global(DefaultNetstreamDriverCAFile="{certificate}" DefaultNetstreamDriverKeyFile="{key}"
            DefaultNetstreamDriverCertFile="{certificate}")
        module(load="imtcp" StreamDriver.Name="{driver}" StreamDriver.Mode="1"
            StreamDriver.AuthMode="anon")
        input(type="imtcp" address="127.0.0.1" port="6514")
        template(name="text" type="string" string="%msg%\\n")
        daemon.* action(type="omfile" file="{tmp_path}/out" template="text")
    """)
    server.start("rsyslogd", "-n", "-f", tmp_path / "rsyslog.conf", "-i", "NONE")
    wait_for(lambda: ":6514" in server.run("ss", "-lnt"))
    plain = settings_file("[[sink]]\ntype = 'syslog'\naddress = 'tcp://127.0.0.1:6514'")
    with server.inside():
        assert "tls://" in edgeids("test-alert", "--config", plain, status=1).stderr
        outlet = dispatch({"type": "syslog", "address": "tcp://127.0.0.1:6514"})
    outlet.send(alert(1))
    wait_for(lambda: outlet.counts()["syslog"].failures)
    assert outlet.counts()["syslog"].delivered == 0
    with server.inside():
        configure(outlet, {"type": "syslog", "address": "tls://127.0.0.1", "ca_file": certificate})
    assert numbers(wait_for(lambda: lines_of(tmp_path / "out"))) == [1]


def test_syslog_over_tls_counts_bytes_and_notices_a_hang_up(tls):
    context, files = tls
    with Stream().secure(context) as stream:
        with sink_for(type="syslog", address=f"tls://127.0.0.1:{stream.port}", **files) as sink:
            sink.send(Message.of(alert(1)))
            wait_for(lambda: stream.received)
            stream.connections[0].shutdown(socket.SHUT_RDWR)
            sink.send(Message.of(alert(2)))
        wait_for(lambda: stream.received.endswith(b'"flow_id": 2}'))
    frames = re.findall(
        rb'(\d+) (<27>1 \S+ \S+ edgeids \d+ alert - .*?"flow_id": \d})', stream.received
    )
    assert [int(length) == len(text) for length, text in frames] == [True, True]


def test_syslog_does_not_take_a_dead_uplink_or_a_closed_port_for_delivery(client, server):
    with client.inside():
        stream = Stream((CLIENT, 514))
    with stream, server.inside():
        with sink_for(type="syslog", address=f"udp://{CLIENT}") as sink:
            with pytest.raises(ConnectionRefusedError):
                sink.send(Message.of(alert()))
            assert not stream.received
        with sink_for(type="syslog", address=f"tcp://{CLIENT}", timeout=1) as sink:
            sink.send(Message.of(alert(1)))
            client.ip("address flush dev eth0")
            with pytest.raises(TimeoutError):
                sink.send(Message.of(alert(2)))


def test_the_command_proves_delivery_or_says_why_not(edgeids, settings_file):
    with Webhook() as good, Webhook(statuses=[403]) as bad:
        table = "[[sink]]\ntype = 'webhook'\nname = '{}'\nurl = 'http://127.0.0.1:{}/s3cret'\n"
        path = settings_file(table.format("bad", bad.port) + table.format("good", good.port))
        done = edgeids("test-alert", "--config", path, status=1)
        edgeids("test-alert", "--config", path, "--sink", "good")
    assert done.stderr.splitlines() == [
        "edgeids: error: sink bad: it answered 403 Forbidden",
        "sink good: delivered",
    ]
    assert [event["alert"]["metadata"]["kind"] for event in good.events] == [["test"]] * 2
    unknown = edgeids("test-alert", "--config", path, "--sink", "god", status=1)
    assert "there are bad and good" in unknown.stderr
    assert "written here" in edgeids("test-alert", "--config", settings_file("")).stderr
