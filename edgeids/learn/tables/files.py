"""A file or a pipe, compressed or not, as pieces of text that end at the end of a line."""

import bz2
import codecs
import gzip
import io
import lzma
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from edgeids.capture.files import STANDARD_INPUT
from edgeids.capture.unpacking import GZIP_MAGIC, XZ_MAGIC, ZSTD_MAGICS, zstd
from edgeids.errors import InputError

FIRST_PIECE, PIECE = 1 << 18, 1 << 22
MAX_LINE = 1 << 20
PARQUET = b"PAR1"
_DECOMPRESSORS: dict[bytes, Any] = {
    GZIP_MAGIC: gzip.open,
    XZ_MAGIC: lzma.open,
    **dict.fromkeys(ZSTD_MAGICS, zstd.open),
    **{b"BZh%d1AY" % level: bz2.open for level in range(10)},
}
_NOT_TEXT = {
    b"PK\x03\x04": "is a zip archive or a workbook; unpack it, or save it as CSV",
    b"\xd0\xcf\x11\xe0": "is a workbook; save it as CSV",
    PARQUET: "is Parquet, which cannot be read from a pipe or a compressed file",
}


def is_parquet(path: str) -> bool:
    try:
        if not Path(path).is_file():
            return False
        with Path(path).open("rb") as file:
            return file.read(len(PARQUET)) == PARQUET
    except OSError:
        return False  # reading it as text will say why


def _bytes(path: str, eager: bool) -> Iterator[bytes]:
    with ExitStack() as stack:
        file: Any = sys.stdin.buffer
        if path != STANDARD_INPUT:
            file = stack.enter_context(Path(path).open("rb"))
        for magic, decompress in _DECOMPRESSORS.items():
            if file.peek(len(magic)).startswith(magic):
                file = stack.enter_context(decompress(file))
                break
        else:
            while eager and (data := file.read1(PIECE)):
                yield data
        size = FIRST_PIECE
        while data := file.read(size):
            yield data
            size = PIECE


def _text(path: str, eager: bool) -> Iterator[str]:
    decoder = None
    try:
        for data in _bytes(path, eager):
            if decoder is None:
                is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
                if data[:4] in _NOT_TEXT or (b"\0" in data[:256] and not is_wide):
                    raise InputError(f"{path}: {_NOT_TEXT.get(data[:4], 'is not a table')}")
                codec = codecs.getincrementaldecoder("utf-16" if is_wide else "utf-8-sig")
                decoder = io.IncrementalNewlineDecoder(codec("replace"), translate=True)
            yield decoder.decode(data)
    except (OSError, EOFError, lzma.LZMAError, zlib.error, zstd.ZstdError) as error:
        cause = getattr(error, "strerror", None) or "is damaged or cut short"
        raise InputError(f"{path}: {cause}") from error


def pieces(path: str, *, eager: bool = False) -> Iterator[str]:
    """With `eager`, what has arrived is handed on without waiting for more."""
    rest = ""
    for text in _text(path, eager):
        text = rest + text
        end = text.rfind("\n") + 1
        in_quotes = '"' in text and text.count('"', 0, end) % 2
        if in_quotes and len(text) - text.rfind('"', 0, end) < MAX_LINE and len(rest) < MAX_LINE:
            end = 0  # a cell with a line break in it goes on in the next piece
        elif len(text) - end > MAX_LINE:
            raise InputError(f"{path}: has a line of over {MAX_LINE:,} characters")
        rest = text[end:]
        if end:
            yield text[:end]
    if rest := rest.rstrip("\x1a"):
        yield rest + "\n"
