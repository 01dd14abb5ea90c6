"""What learning keeps in the state directory.

Each archive is replaced whole, so a kill at any moment leaves the old one or the new one.
"""

import contextlib
import shutil
from pathlib import Path

from edgeids.service.baseline import requests


class BaselineFiles:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.journal = folder / "journal.npz"
        self.candidate = folder / "candidate.npz"  # fitted, and not yet in use
        self.baseline = folder / "baseline.npz"
        self.imported = folder / "imported.npz"  # what every fit must keep
        self._frozen = folder / "frozen"
        self._seen: tuple[int, ...] | None = None

    def prepare(self) -> None:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        (self.folder / requests.FOLDER).mkdir(mode=0o700, exist_ok=True)
        for draft in self.folder.glob(".edgeids-*"):  # of a write that a kill cut short
            shutil.rmtree(draft, ignore_errors=True)

    @property
    def is_frozen(self) -> bool:
        return self._frozen.exists()

    @property
    def has_new_baseline(self) -> bool:
        """Whether the file was written, or its permissions changed, since `note_baseline`."""
        return self._stamp() != self._seen

    def note_baseline(self) -> None:
        self._seen = self._stamp()

    def freeze(self) -> None:
        self._frozen.touch()

    def thaw(self) -> None:
        self._frozen.unlink(missing_ok=True)

    def adopt_candidate(self) -> None:
        self.candidate.replace(self.baseline)
        self.note_baseline()

    def set_aside(self, path: Path) -> None:
        """A file that cannot be read here may be whole, so it is not written over."""
        with contextlib.suppress(FileNotFoundError):
            path.replace(path.with_suffix(".unreadable"))

    def forget(self) -> None:
        for path in (self.journal, self.imported, self.baseline):
            path.unlink(missing_ok=True)
        self.note_baseline()

    def _stamp(self) -> tuple[int, ...]:
        try:
            found = self.baseline.stat()
        except FileNotFoundError:
            return ()
        return found.st_ino, found.st_size, found.st_ctime_ns
