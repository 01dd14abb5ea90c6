"""Decompression, with limits on the memory and time that a small file can demand."""

import bz2
import gzip
import io
import lzma
import re
import zlib
from collections.abc import Callable
from typing import Any

WINDOW_BITS = 26  # 64 MiB: what `xz -9` and `zstd --ultra -21` use
# Packets full of zeros pack about 2,000 times, and each real one takes some bits for its time.
MOST_BYTES_A_BYTE, MOST_FRAMES_A_BYTE = 5000, 10
TRUSTED_BYTES = 20_000  # every file is credited with this many more

CHUNK = 1 << 14
XZ_MAGIC, GZIP_MAGIC = b"\xfd7zXZ", b"\x1f\x8b"
BZIP2_MAGIC = re.compile(rb"BZh\d1AY")
ZSTD_MAGICS = (b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18")  # pzstd starts with a skippable frame
STREAM_ERRORS = (EOFError, OSError, zlib.error, lzma.LZMAError)
ADVICE = "if you trust it, unpack it first"


class FormatError(Exception):
    """The bytes stop being a capture here. The message says how."""


class Stored(io.RawIOBase):
    """A file as it is stored, counting the bytes that are read."""

    def __init__(self, file: io.BufferedReader) -> None:
        self._file = file
        self.bytes_read = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if self._file.seekable():
            count = self._file.readinto1(buffer)
        else:  # readinto1 would wait for more, although a pipe has bytes buffered
            chunk = self._file.read1(len(buffer))
            buffer[: (count := len(chunk))] = chunk
        self.bytes_read += count
        return count


class _Xz(io.RawIOBase):
    """`lzma.open` takes no limit on memory."""

    def __init__(self, stored: Stored) -> None:
        self._stored = stored
        self._decoder = self._new_decoder()

    def readinto(self, buffer: Any) -> int:
        while True:
            packed = b""
            if self._decoder.eof:  # another stream may follow, after padding
                packed = self._decoder.unused_data.lstrip(b"\0")
                while not packed:
                    if not (more := self._stored.read(CHUNK)):
                        return 0
                    packed = more.lstrip(b"\0")
                self._decoder = self._new_decoder()
            elif self._decoder.needs_input and not (packed := self._stored.read(CHUNK)):
                raise EOFError
            if unpacked := self._decoder.decompress(packed, len(buffer)):
                buffer[: len(unpacked)] = unpacked
                return len(unpacked)

    @staticmethod
    def _new_decoder() -> lzma.LZMADecompressor:
        return lzma.LZMADecompressor(memlimit=(1 << WINDOW_BITS) + (1 << 20))


class Unpacked(io.RawIOBase):
    """The content of a file, whether or not it is compressed."""

    def __init__(self, file: io.BufferedReader) -> None:
        head, self.stored = file.peek(8), Stored(file)
        self.bytes_read = 0
        self._read: Callable[[memoryview], int] = self.stored.readinto
        if head.startswith(GZIP_MAGIC):
            self._read = gzip.GzipFile(fileobj=io.BufferedReader(self.stored)).readinto1
        elif BZIP2_MAGIC.match(head):
            self._read = bz2.BZ2File(io.BufferedReader(self.stored)).readinto1
        elif head.startswith(XZ_MAGIC):
            self._read = _Xz(self.stored).readinto
        elif head.startswith(ZSTD_MAGICS):
            from edgeids.capture.zstandard import zstd_reader

            self._read = zstd_reader(self.stored, WINDOW_BITS)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        """Whatever is at hand, and 0 only at the end."""
        count = self._read(buffer)
        self.bytes_read += count
        self.check_for_bomb()
        return count

    def check_for_bomb(self, frames: int = 0) -> None:
        credit = self.stored.bytes_read + TRUSTED_BYTES
        if frames > MOST_FRAMES_A_BYTE * credit or self.bytes_read > MOST_BYTES_A_BYTE * credit:
            raise FormatError(f"unpacks to far more than any real capture; {ADVICE}")


def describe_failure(error: Exception) -> str:
    if isinstance(error, EOFError):
        return "is cut off"
    if "memory" in str(error).lower():
        return f"needs over {1 << WINDOW_BITS - 20} MiB to unpack; {ADVICE}"
    return f"is damaged ({error})"
