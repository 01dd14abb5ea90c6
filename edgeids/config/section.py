"""Tables of settings that check themselves.

A field is `Annotated[type, reader]`. The reader takes what the user wrote and returns the value in
its one proper form, or raises ValueError saying what would be right.
"""

import contextlib
import difflib
import functools
import typing
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any, ClassVar

import msgspec

Reader = Callable[[Any], Any]
Place = tuple[str | int, ...]


class SettingError(ValueError):
    """`place` leads to the setting, by keys as they were written and by positions in lists."""

    def __init__(self, problem: str, place: Place) -> None:
        super().__init__(problem)
        self.place = place


@contextlib.contextmanager
def at(step: str | int) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise SettingError(str(error), (step, *getattr(error, "place", ()))) from None


def plain_word(text: str) -> str:
    return text.strip().lower().replace("-", "_").replace(" ", "_")


def suggestion(word: str, known: Collection[str]) -> str:
    close = difflib.get_close_matches(word, known, n=1)
    return (f"did you mean {close[0]}? " if close else "") + f"Use one of {', '.join(known)}"


class Section(msgspec.Struct, frozen=True, kw_only=True):
    """A table of the configuration file."""

    synonyms: ClassVar[Mapping[str, str]] = {}

    def __post_init__(self) -> None:
        for name, reader in _readers(type(self)).items():
            if (value := getattr(self, name)) is not None:
                with at(name):
                    msgspec.structs.force_setattr(self, name, reader(value))
        self.check()

    def check(self) -> None:
        """Raise ValueError if the fields do not fit together."""

    @classmethod
    def read(cls, table: object) -> typing.Self:
        if isinstance(table, cls):
            return table
        known = _readers(cls)
        if not isinstance(table, dict):
            raise ValueError(f"must be a table with keys from {', '.join(known)}")
        written: dict[str, str] = {}
        for key in table:
            with at(key):
                name = cls._field_named(key)
                if name in written:
                    raise ValueError(f"is already set, as {written[name]}")
            written[name] = key
        for field in msgspec.structs.fields(cls):
            if field.required and field.name not in written:
                raise ValueError(f"needs the key {field.name}")
        try:
            return cls(**{name: table[key] for name, key in written.items()})
        except SettingError as error:
            first, *rest = error.place
            error.place = (written.get(str(first), first), *rest)
            raise

    @classmethod
    def _field_named(cls, key: str) -> str:
        word, known = plain_word(key), _readers(cls)
        for name in (word, cls.synonyms.get(word), word + "s", word.removesuffix("s")):
            if name in known:
                return name
        raise ValueError(f"is not a key here; {suggestion(word, known)}")


@functools.cache
def _readers(section: type) -> dict[str, Reader]:
    hints = typing.get_type_hints(section, include_extras=True)
    return {name: hint.__metadata__[0] for name, hint in hints.items() if name != "synonyms"}


def tables(reader: Reader) -> Reader:
    """Any number of `[[name]]` tables, or one `[name]`."""

    def read(value: object) -> tuple[Any, ...]:
        if not isinstance(value, list | tuple):
            return (reader(value),)
        sections = []
        for position, table in enumerate(value):
            with at(position):
                sections.append(reader(table))
        return tuple(sections)

    return read
