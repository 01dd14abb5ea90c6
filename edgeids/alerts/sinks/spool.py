"""The spool: a folder of waiting alerts for each receiver, and which sink each belongs to.

A folder's label says whom its alerts are for. A folder that fits no sink is held, not delivered.
"""

import contextlib
import re
import secrets
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

import msgspec

from edgeids.alerts.sinks.backlog import LABEL, TOLD, Backlog, count_files
from edgeids.alerts.sinks.receiver import Receiver
from edgeids.config.sinks import NetworkSettings

NAME_BY_POSITION = re.compile(r"(syslog|webhook|notify)(-\d+)?")


class Label(msgspec.Struct, frozen=True):
    sink: str = ""
    receiver: Receiver = Receiver()


class Spool:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._labels = {folder.name: _read_label(folder) for folder in self._folders()}
        # One for each folder, since a sink that was just removed may still be at work on it.
        self._backlogs: dict[str, Backlog] = {}
        self._in_use: set[str] = set()

    def assign(self, sinks: Sequence[NetworkSettings]) -> dict[str, str]:
        """The folder of each sink, by the sink's name."""
        wanted = {str(sink.name): Receiver.of(sink) for sink in sinks}
        folders = self._match(wanted)
        for name, receiver in wanted.items():
            folder = folders.setdefault(name, f"{name}.{secrets.token_hex(4)}")
            self._label(folder, Label(name, receiver))
        self._in_use = {*folders.values()}
        addresses = Counter(label.receiver.address for label in self._labels.values() if label)
        for folder, label in self._spare().items():
            if folder not in self._backlogs and count_files(self._path / folder) == 0:
                self._delete(folder)
            elif label is None:
                self._label(folder, Label())
            elif label.receiver.address and addresses[label.receiver.address] > 1:
                # Credentials tell receivers apart at this address, so new ones prove nothing.
                self._label(folder, Label(label.sink, label.receiver._replace(address="")))
        return folders

    def backlog(self, folder: str) -> Backlog:
        if folder not in self._backlogs:
            self._backlogs[folder] = Backlog(folder=self._path / folder)
            self._labels.setdefault(folder, Label())
        return self._backlogs[folder]

    def left_to(self, sink: NetworkSettings) -> list[str]:
        """The held folders that it is told to take over, or that were for the same receiver."""
        own = Receiver.of(sink).with_credentials
        return [
            folder
            for folder, label in self._spare().items()
            if folder in sink.takes_over or (label and label.receiver.with_credentials == own)
        ]

    def held(self) -> dict[str, int]:
        """How many alerts no sink will deliver, by folder. Any thread may ask."""
        spare = [folder for folder in self._folders() if folder.name not in self._in_use]
        return {folder.name: count for folder in spare if (count := count_files(folder))}

    def _match(self, wanted: dict[str, Receiver]) -> dict[str, str]:
        """Pair sinks with folders, by the surest match first. An ambiguous match pairs none."""
        found: dict[str, str] = {}

        def pair(fits: Callable[[str, Label], object], *, must_be_only: bool = True) -> None:
            pairs = [
                (name, folder)
                for name in wanted
                for folder, label in self._labels.items()
                if label and name not in found and folder not in found.values()
                if fits(name, label)
            ]
            for name, folder in pairs:
                is_only = sum(name == other[0] or folder == other[1] for other in pairs) == 1
                is_free = name not in found and folder not in found.values()
                if is_free and (is_only or not must_be_only):
                    found[name] = folder

        def is_same(name: str, label: Label) -> bool:
            return label.receiver.with_credentials == wanted[name].with_credentials

        def has_address(name: str, label: Label) -> bool:
            return label.receiver.address == wanted[name].address

        def has_name(name: str, label: Label) -> bool:
            return label.sink == name and not NAME_BY_POSITION.fullmatch(name)

        pair(lambda name, label: is_same(name, label) and label.sink == name)
        pair(is_same, must_be_only=False)
        pair(lambda name, label: has_address(name, label) and has_name(name, label))
        pair(has_address)
        return {name: name for name in self._unlabelled_for(wanted)} | found

    def _unlabelled_for(self, wanted: dict[str, Receiver]) -> list[str]:
        """Release 0.1.0 kept only the sink's name. If a numbered one is gone, others have moved."""
        types = {
            folder: numbered[1] if (numbered := NAME_BY_POSITION.fullmatch(folder)) else None
            for folder, label in self._labels.items()
            if label is None
        }
        moved = {kind for folder, kind in types.items() if kind and folder not in wanted}
        return [folder for folder, kind in types.items() if folder in wanted and kind not in moved]

    def _spare(self) -> dict[str, Label | None]:
        return {name: label for name, label in self._labels.items() if name not in self._in_use}

    def _label(self, folder: str, label: Label) -> None:
        self.backlog(folder).label(msgspec.json.encode(label))
        self._labels[folder] = label

    def _delete(self, folder: str) -> None:
        del self._labels[folder]
        with contextlib.suppress(OSError):  # a file that is not ours keeps the folder there
            for name in (LABEL, TOLD):
                (self._path / folder / name).unlink(missing_ok=True)
            (self._path / folder).rmdir()

    def _folders(self) -> list[Path]:
        with contextlib.suppress(OSError):  # each backlog reports a disk that cannot be used
            return sorted(path for path in self._path.iterdir() if path.is_dir())
        return []


def _read_label(folder: Path) -> Label | None:
    """None for a folder of release 0.1.0."""
    try:
        return msgspec.json.decode((folder / LABEL).read_bytes(), type=Label)
    except FileNotFoundError:
        return Label() if "." in folder.name else None  # a sink's name has no full stop
    except (OSError, ValueError):
        return Label()
