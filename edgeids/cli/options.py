"""Arguments and options that several commands take."""

from collections.abc import Iterable
from pathlib import Path

import click

from edgeids.errors import InputError

# Not click.Path(exists=True): a missing file is unusable input (status 1), not wrong usage (2).
FILE = click.Path(readable=False)

captures = click.argument("captures", nargs=-1, required=True, type=FILE, metavar="CAPTURE...")
model = click.option(
    "--model", "model_path", type=FILE, help="A model to use, not the shipped one."
)
config = click.option("--config", "config_path", type=FILE, help="Settings, in TOML.")


def check_output(name: str, inputs: Iterable[str]) -> None:
    """Before minutes of work, not after."""
    output = Path(name)
    if output.is_dir() or not output.parent.is_dir():
        raise InputError(f"{output}: is not a file name in an existing folder")
    if output.resolve() in (Path(name).resolve() for name in inputs):
        raise InputError(f"{output}: is one of the inputs, and would be overwritten")


def check_page(name: str, inputs: Iterable[str]) -> None:
    """`--report *.pcap` must not write over the first capture."""
    check_output(name, inputs)
    if Path(name).is_file() and Path(name).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{name}: exists and would be overwritten; name a file that ends in .html")
