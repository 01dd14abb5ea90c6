"""Labelled captures, and the CSV file that lists them."""

import csv
import re
from dataclasses import dataclass
from pathlib import Path

from edgeids.config import Network, parse_network
from edgeids.detect.kinds import BENIGN
from edgeids.detect.model import KIND_NAME
from edgeids.errors import InputError

ANYONE = "*"
GENERATED = "generated"  # the source of the captures that edgeids makes up
SEPARATORS = ",;\t|"
HEADER_WITHIN = 8192
MAX_LIST_BYTES = 20_000_000


@dataclass(frozen=True)
class LabelledCapture:
    """In an attack capture, only flows from `attackers` to `victims` are the attack."""

    path: Path
    kinds: tuple[str, ...] = (BENIGN,)  # several if the flows are not told apart; ANYONE if unknown
    attackers: tuple[Network, ...] = ()  # empty for any address
    victims: tuple[Network, ...] = ()
    rest_is_benign: bool = False
    source: str = ""  # captures from one place share a name, and are held out together
    tier: str = ""

    @property
    def is_benign(self) -> bool:
        return self.kinds == (BENIGN,)

    @property
    def is_generated(self) -> bool:
        return self.source == GENERATED

    @property
    def can_teach(self) -> bool:
        return len(self.kinds) == 1 and self.kinds != (ANYONE,)


def _words(cell: str) -> list[str]:
    return re.findall(r"[^\s,;]+", cell)


def _name(text: str) -> str:
    return re.sub(r"[\s_-]+", "_", text.strip().lower())


def _networks(cell: str) -> tuple[Network, ...]:
    return () if ANYONE in _words(cell) else tuple(map(parse_network, _words(cell)))


def _capture(row: dict[str, str], folder: Path) -> LabelledCapture:
    if row.get("set") == BENIGN:
        kinds: tuple[str, ...] = (BENIGN,)
    else:
        kinds = tuple(_words(row.get("expected_kinds", "").lower())) or (_name(row["kind"]),)
    if not all(kind == ANYONE or KIND_NAME.fullmatch(kind) for kind in kinds):
        raise ValueError(f"the kind {row['kind']!r} must be a name such as benign or port_scan")
    if not row["path"]:
        raise ValueError("the path is empty")
    background = row.get("background", "").lower()
    if background not in ("", BENIGN):
        raise ValueError(f"background must be benign or empty, not {background!r}")
    return LabelledCapture(
        folder / row["path"],
        kinds,
        _networks(row.get("attackers", "")),
        _networks(row.get("victims", "")),
        background == BENIGN,
        row.get("source") or row.get("source_repo") or row["path"],
        row.get("tier", ""),
    )


def _find_header(lines: list[str]) -> tuple[int, str] | None:
    for number, line in enumerate(lines):
        for separator in SEPARATORS:
            names = {_name(cell.strip().strip('"')) for cell in line.split(separator)}
            if {"path", "kind"} <= names:
                return number, separator
    return None


def is_capture_list(path: str | Path) -> bool:
    """Whether a file starts as a list of captures does, and so is no table of flows."""
    try:
        with Path(path).open(encoding="utf-8-sig", errors="replace") as file:
            return _find_header(file.read(HEADER_WITHIN).splitlines()) is not None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error


def read_labels(path: str | Path) -> list[LabelledCapture]:
    """The captures that a list names. Paths in it are relative to its folder."""
    path = Path(path)
    try:
        if path.stat().st_size > MAX_LIST_BYTES:
            raise InputError(f"{path}: is too large for a list of captures")
        lines = path.read_text("utf-8-sig").splitlines(keepends=True)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: is not a list of captures saved as UTF-8 CSV") from error
    if not (header := _find_header(lines)):
        raise InputError(f"{path}: needs a header with the columns path and kind")
    reader = csv.reader(lines[header[0] :], delimiter=header[1], skipinitialspace=True)
    captures = []
    try:
        names = [*map(_name, next(reader))]
        for cells in reader:
            if any(cell.strip() for cell in cells[len(names) :]):
                raise ValueError("there are more cells than columns")
            row = dict.fromkeys(names, "") | dict(zip(names, map(str.strip, cells), strict=False))
            if any(row.values()) and row.get("set", "") != "formats":
                captures.append(_capture(row, path.parent))
    except (ValueError, csv.Error) as error:
        raise InputError(f"{path}, line {header[0] + reader.line_num}: {error}") from error
    return captures
