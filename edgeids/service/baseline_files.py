"""What learning keeps in the state directory.

Each archive is replaced whole, so a kill at any moment leaves the old one or the new one.
"""

import shutil
from pathlib import Path

from edgeids.service import requests


class BaselineFiles:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.journal = folder / "journal.npz"
        self.candidate = folder / "candidate.npz"  # fitted, and not yet in use
        self.baseline = folder / "baseline.npz"
        self._frozen = folder / "frozen"

    def prepare(self) -> None:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        (self.folder / requests.FOLDER).mkdir(mode=0o700, exist_ok=True)
        for draft in self.folder.glob(".edgeids-*"):  # of a write that a kill cut short
            shutil.rmtree(draft, ignore_errors=True)

    def frozen_at(self, now: float) -> float | None:
        """In seconds of observed traffic. A file that does not say when means `now`."""
        if not self._frozen.exists():
            return None
        digits = self._frozen.read_bytes().strip()
        return float(digits) if digits.isdigit() else now

    def freeze(self, at: int) -> None:
        self._frozen.write_text(f"{at}\n")

    def thaw(self) -> None:
        self._frozen.unlink(missing_ok=True)

    def adopt_candidate(self) -> None:
        self.candidate.replace(self.baseline)

    def forget(self) -> None:
        self.journal.unlink(missing_ok=True)
        self.baseline.unlink(missing_ok=True)
