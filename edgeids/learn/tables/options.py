"""What a user can say about their tables."""

from dataclasses import dataclass


@dataclass(frozen=True)
class TableOptions:
    """Columns and classes are named in any case and spacing."""

    label: str | None = None
    benign: tuple[str, ...] = ()
    drop: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()  # although they look like identifiers or leaks
    needed: tuple[str, ...] = ()  # the same, but a table need not have them
    text: tuple[str, ...] = ()  # although their first rows are numbers or empty
    dialect: str | None = None
    decimal: str | None = None
