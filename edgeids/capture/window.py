"""A fixed buffer that slides over a byte stream."""

import numpy as np

from edgeids.capture.unpacking import STREAM_ERRORS, FormatError, Unpacked, describe_failure

MAX_RECORD = 1 << 20  # four times tcpdump's largest snap length, twice a BIG TCP segment


class Window:
    """`data[start:end]` is what has been read but not yet used."""

    def __init__(self, stream: Unpacked, *, eager: bool) -> None:
        """`eager` fills the buffer at each read, which would hold back packets from a pipe."""
        self.data = np.empty(2 * MAX_RECORD, np.uint8)
        self.start = self.end = 0
        self._stream = stream
        self._eager = eager
        self._failure: Exception | None = None

    def __len__(self) -> int:
        return self.end - self.start

    def refill(self) -> bool:
        """Read on; False at the end. A read error is raised once the bytes before it are used."""
        kept = len(self)
        self.data[:kept] = self.data[self.start : self.end]
        self.start, self.end = 0, kept
        # Reading a little at a time keeps the bytes in the processor's cache until they are used.
        goal = kept + (MAX_RECORD // 2 if self._eager else 1)
        try:
            while self.end < goal and not self._failure:
                count = self._stream.readinto(self.data[self.end : kept + MAX_RECORD // 2].data)
                if not count:
                    break
                self.end += count
        except STREAM_ERRORS as error:
            self._failure = error
        if self.end == kept and self._failure:
            raise FormatError(describe_failure(self._failure))
        return self.end > kept

    def has(self, size: int) -> bool:
        """Read until `size` bytes, at most MAX_RECORD, are at hand or the stream ends."""
        while len(self) < size:
            if not self.refill():
                return False
        return True

    def peek(self, size: int) -> bytes:
        if not self.has(size):
            raise FormatError("is cut off")
        return self.data[self.start : self.start + size].tobytes()

    def skip(self, size: int) -> None:
        while size > len(self):
            size -= len(self)
            self.start = self.end
            self.peek(1)
        self.start += size
