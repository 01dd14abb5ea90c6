"""Checks on the files that commands write, made before minutes of work.

A slip such as `learn -o *.pcap` must not cost a capture, so a file replaces only its own sort.
"""

import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

from edgeids.detect.archive import read_archive
from edgeids.errors import InputError


def check_output(name: str, inputs: Iterable[str]) -> None:
    output = Path(name)
    if output.is_dir() or not output.parent.is_dir():
        raise InputError(f"{output}: is not a file name in an existing folder")
    if output.resolve() in (Path(name).resolve() for name in inputs):
        raise InputError(f"{output}: is one of the inputs, and would be overwritten")


def check_page(name: str, inputs: Iterable[str]) -> None:
    check_output(name, inputs)
    if Path(name).is_file() and Path(name).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{name}: exists and would be overwritten; name a file that ends in .html")


def check_replaceable(
    name: str, inputs: Iterable[str], what: str, is_alike: Callable[[Path], bool]
) -> None:
    check_output(name, inputs)
    path = Path(name)
    if path.is_file() and path.stat().st_size and not is_alike(path):
        raise InputError(f"{name}: exists and is not {what}; delete it, or name another file")


def check_archive(name: str, inputs: Iterable[str], kind: str) -> None:
    """`kind` is "model" or "baseline". Either is written beside its place, and moved there."""

    def is_alike(path: Path) -> bool:
        try:
            return read_archive(path, kind)[0].get("format") == f"edgeids-{kind}"
        except InputError:
            return False

    check_replaceable(name, inputs, f"an edgeids {kind}", is_alike)
    path = Path(name)
    if path.exists() and not path.is_file():
        raise InputError(f"{name}: is a device or a pipe; name a file")
    try:
        tempfile.TemporaryFile(dir=path.parent).close()
    except OSError as error:
        raise InputError(f"{name}: its folder cannot be written to ({error.strerror})") from error
