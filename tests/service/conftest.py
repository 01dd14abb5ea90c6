"""Fixtures for the daemon's tests. Those that need root or a tool skip without it."""

import functools

import pytest
from lab import Daemon, Host, connect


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
def settings_file(tmp_path):
    def write(text):
        (tmp_path / "site.toml").write_text(text, "utf-8")
        return tmp_path / "site.toml"

    return write
