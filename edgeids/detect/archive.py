"""The container for stored files: a zip of NumPy arrays and one JSON header, with no pickles."""

import contextlib
import io
import json
import lzma
import os
import tempfile
import tokenize
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np

from edgeids.errors import InputError
from edgeids.kernels import Array

HEADER = "header.json"
MAX_BYTES = 64_000_000  # unpacked; a tree of a million nodes takes half of it
MAX_MEMBERS = 10_000
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, lzma.LZMAError, tokenize.TokenError, EOFError, KeyError),
    *(ValueError, RuntimeError, MemoryError, OverflowError, SyntaxError, TypeError),
)
Header = TypeVar("Header")


def write_archive(path: str | Path, header: dict[str, Any], arrays: dict[str, Array]) -> None:
    """Replace the file atomically. Equal contents give equal bytes."""
    members = {HEADER: json.dumps(header, indent=1, allow_nan=False).encode()}
    for name, array in arrays.items():
        buffer = io.BytesIO()
        np.save(buffer, array, allow_pickle=False)
        members[f"{name}.npy"] = buffer.getvalue()
    if sum(map(len, members.values())) > MAX_BYTES:
        raise InputError(f"{path}: would exceed the limit of {MAX_BYTES // 10**6} MB")
    try:
        with tempfile.TemporaryDirectory(prefix=".edgeids-", dir=Path(path).parent) as folder:
            draft = Path(folder) / "draft"
            with draft.open("wb") as file:
                with zipfile.ZipFile(file, "w") as archive:
                    for name, content in members.items():
                        archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error


def read_archive(path: str | Path, what: str) -> tuple[dict[str, Any], dict[str, Array]]:
    """The header and arrays of a file that should hold `what`, such as "model"."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
            if len(members) > MAX_MEMBERS or sum(item.file_size for item in members) > MAX_BYTES:
                raise InputError(f"{path}: unpacks to more than {MAX_BYTES // 10**6} MB")
            header = dict(json.loads(archive.read(HEADER)))
            return header, {
                name.removesuffix(".npy"): np.lib.format.read_array(io.BytesIO(archive.read(name)))
                for name in archive.namelist()
                if name != HEADER
            }
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or 'is damaged'}") from error
    except _DAMAGE as error:
        raise InputError(f"{path}: is damaged, or is not an edgeids {what}") from error


def copy_fields(source: Array, target: Array, layout: np.dtype[Any]) -> Array:
    """Copy what a file's `layout` names, between its records and the engine's, into `target`.

    Raises ValueError unless both have all of it.
    """
    if layout.names is None:
        if source.shape != target.shape or source.dtype.kind != layout.base.kind:
            raise ValueError("its records are of another shape")
        target[...] = source
    elif not set(layout.names) <= set(source.dtype.names or ()):
        raise ValueError("its records are of another shape")
    for name in layout.names or ():
        copy_fields(source[name], target[name], layout[name])
    return target


def converted(source: Array, dtype: np.dtype[Any], layout: np.dtype[Any]) -> Array:
    return copy_fields(source, np.zeros(source.size, dtype), layout)


@contextlib.contextmanager
def opened(
    path: str | Path, what: str, version: int, header: type[Header], advice: str = ""
) -> Iterator[tuple[Header, dict[str, Array]]]:
    """The header and arrays of a "model", "baseline" or "journal" of any version up to this one.

    Within the block, a missing array or a failed check becomes one line that names the file.
    """
    fields, arrays = read_archive(path, what)
    if fields.get("format") != f"edgeids-{what}":
        raise InputError(f"{path}: is not an edgeids {what}{advice}")
    if fields.get("version") not in range(1, version + 1):
        found = ascii(fields.get("version"))[:20]
        raise InputError(f"{path}: has format version {found}; upgrade edgeids to read it")
    try:
        yield msgspec.convert(fields, header), arrays
    except KeyError as error:
        raise InputError(f"{path}: is damaged (array {error} is missing)") from error
    except (ValueError, msgspec.ValidationError) as error:
        raise InputError(f"{path}: is damaged ({error})") from error
