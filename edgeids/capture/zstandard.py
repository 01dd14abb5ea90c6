"""Reading zstd. Its library takes most of a megabyte, so this is imported only for such a file."""

import sys
from collections.abc import Callable
from typing import Any

if sys.version_info >= (3, 14):
    from compression import zstd as zstd
else:
    from backports import zstd as zstd


def zstd_reader(file: Any, window_bits: int) -> Callable[[memoryview], int]:
    limit = {int(zstd.DecompressionParameter.window_log_max): window_bits}
    unpacked = zstd.ZstdFile(file, options=limit)

    def read(buffer: memoryview) -> int:
        try:
            return unpacked.readinto1(buffer)
        except zstd.ZstdError as error:
            raise OSError(str(error)) from error

    return read
