"""Fixtures for the daemon's tests. Those that need root or a tool skip without it."""

import contextlib
import functools

import pytest
from lab import Daemon, Host, connect
from outlets import configure

from edgeids.alerts.sinks import courier
from edgeids.alerts.sinks.dispatcher import Dispatcher


@pytest.fixture
def server(namespaces):
    with Host() as host:
        yield host


@pytest.fixture
def client(server):
    """A host whose eth0 is cabled to the server's."""
    with Host() as host:
        connect(host, server)
        yield host


@pytest.fixture
def start_daemon(server, tmp_path, compiled):
    return functools.partial(Daemon, server, tmp_path)


@pytest.fixture
def dispatch(tmp_path, monkeypatch):
    monkeypatch.setattr(courier, "FIRST_RETRY", 0.01)
    monkeypatch.setattr(courier, "LONGEST_RETRY", 0.1)
    with contextlib.ExitStack() as stack:

        def start(*sinks):
            outlet = Dispatcher(tmp_path / "spool")
            configure(outlet, *sinks)
            return stack.enter_context(contextlib.closing(outlet))

        yield start


@pytest.fixture
def settings_file(tmp_path):
    def write(text):
        (tmp_path / "site.toml").write_text(text, "utf-8")
        return tmp_path / "site.toml"

    return write
