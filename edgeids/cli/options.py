"""Arguments and options that several commands take."""

from collections.abc import Callable, Iterable
from typing import Any

import click

# Not click.Path(exists=True): a missing file is unusable input (status 1), not wrong usage (2).
FILE = click.Path(readable=False)

Command = Callable[..., None]
Decorator = Callable[[Command], Command]


def file(names: str, meaning: str, **more: Any) -> Decorator:
    """`names` are click's, with spaces between: "-j --jobs", or "--model model_path"."""
    return click.option(*names.split(), type=FILE, help=meaning, **more)


def number(
    names: str, least: int, most: int | None, meaning: str, metavar: str = "N", **more: Any
) -> Decorator:
    whole = click.IntRange(least, most)
    return click.option(*names.split(), type=whole, help=meaning, metavar=metavar, **more)


def choice(name: str, words: Iterable[str], meaning: str, **more: Any) -> Decorator:
    return click.option(name, type=click.Choice(words, case_sensitive=False), help=meaning, **more)


captures = click.argument("captures", nargs=-1, required=True, type=FILE, metavar="CAPTURE...")
model = file("--model model_path", "A model to use, not the shipped one.")
config = file("--config config_path", "Settings, in TOML.")
