"""Rows as CSV for a program, or as columns for a person."""

import csv
import sys
from collections.abc import Iterable, Sequence

from edgeids.wording import printable


def as_text(cell: str) -> str:
    """A stranger's words, such that neither a terminal nor a spreadsheet will run them."""
    cell = printable(cell)
    is_formula = cell.startswith(("=", "+", "-", "@")) and cell[1:].strip("0123456789.")
    return f"'{cell}" if is_formula else cell


def write_csv(rows: Iterable[Sequence[object]]) -> None:
    csv.writer(sys.stdout, lineterminator="\n").writerows(rows)


def write_rows(rows: Sequence[Sequence[str]], text_columns: int = 1) -> None:
    """CSV in a pipe, and aligned columns on a terminal."""
    rows = [[*map(as_text, row)] for row in rows]
    if not sys.stdout.isatty():
        write_csv(rows)
        return
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = (
            cell.ljust(width) if at < text_columns else cell.rjust(width)
            for at, (cell, width) in enumerate(zip(row, widths, strict=True))
        )
        print("  ".join(cells))
