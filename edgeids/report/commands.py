"""The commands that a page offers. One that would not work when pasted is not offered."""

import os
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from edgeids.alerts.reading.records import Alert
from edgeids.history.hosts import Host

MOST_FILES = 8


class Commands(NamedTuple):
    """For each command, the arguments that lead it to the report's own data, or None."""

    history_from: Sequence[str] | None = None
    allow_from: Sequence[str] | None = None
    accept_in: Sequence[str] | None = None
    sudo: bool = False

    def history(self, host: Host) -> str:
        return self._line(["history", host.key], self.history_from) if host.device else ""

    def allow(self, alert: Alert) -> str:
        return self._line(["allow", alert.context.incident_id], self.allow_from)

    def accept(self, alert: Alert) -> str:
        words = ["baseline", "accept", alert.context.incident_id]
        return self._line(words, self.accept_in) if alert.kind == "anomaly" else ""

    def _line(self, words: list[str], source: Sequence[str] | None) -> str:
        if source is None:
            return ""
        return "sudo " * self.sudo + shlex.join(["edgeids", *words, *source])


def _reusable_paths(names: Sequence[str]) -> list[str] | None:
    """Whole paths, if these can be read again and shown as they are."""
    paths = [Path(name).resolve() for name in names if name != "-"]
    is_kept = len(paths) == len(names) <= MOST_FILES and all(
        (path.is_file() or path.is_dir()) and str(path).isprintable() for path in paths
    )
    return [*map(str, paths)] if is_kept else None


def of_daemon(state_directory: Path | None) -> Commands:
    """None stands for the service's own."""
    named = _reusable_paths([str(state_directory)]) if state_directory else []
    source = None if named is None else ["--state-dir", *named] if named else []
    is_copy = state_directory is not None and state_directory.is_file()
    is_root = state_directory is None or "SUDO_UID" in os.environ
    return Commands(source, source, None if is_copy else source, is_root)


def of_logs(paths: Sequence[str]) -> Commands:
    return Commands(allow_from=_reusable_paths(paths), sudo="SUDO_UID" in os.environ)


def of_captures(names: Sequence[str], files: Mapping[str, str | None]) -> Commands:
    """`files` are the replay's other inputs, by their options."""
    given = {option: path for option, path in files.items() if path}
    captures, paths = _reusable_paths(names), _reusable_paths([*given.values()])
    if captures is None or paths is None:
        return Commands()
    options = [word for pair in zip(given, paths, strict=True) for word in pair]
    return Commands([*captures, *options], sudo="SUDO_UID" in os.environ)
