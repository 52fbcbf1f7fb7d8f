"""Bytes that can be read in any order: a range of a file, or a stream that was stored first."""

import io
import os
from collections.abc import Iterator
from typing import IO, Any

from fastfeat._base.errors import FileError

BLOCK_BYTES = 1 << 20
_FURTHEST_SEEK = 1 << 60
_SPOOL_IN_MEMORY = 32 << 20


class ByteWindow:
    """`size` bytes of a seekable file, from `start`. It does not own the file."""

    def __init__(self, file: Any, start: int, size: int) -> None:
        self._file, self._start, self.size = file, start, size

    @classmethod
    def of_bytes(cls, data: bytes | bytearray | memoryview) -> "ByteWindow":
        return cls.of_rest(io.BytesIO(data))

    @classmethod
    def of_rest(cls, file: Any) -> "ByteWindow":
        """From where the file stands to its end."""
        start = file.tell()
        file.seek(0, os.SEEK_END)
        return cls(file, start, max(file.tell() - start, 0))

    def part(self, offset: int, size: int | None = None) -> "ByteWindow":
        """As much of the range as exists."""
        left = max(self.size - offset, 0)
        size = left if size is None else min(size, left)
        return ByteWindow(self._file, self._start + min(offset, self.size), size)

    def read_exactly(self, offset: int, out: memoryview) -> None:
        done = 0
        while done < len(out):
            if not (count := self._read_some(self._start + offset + done, out[done:])):
                raise FileError("The file shrank while it was being read.")
            done += count

    def _is_system_file(self) -> bool:
        return type(self._file) is io.FileIO and hasattr(os, "preadv")

    def _read_some(self, place: int, out: memoryview) -> int:
        if self._is_system_file():  # Its position may be `new_descriptor`'s too, and must stay.
            return os.preadv(self._file.fileno(), [out], place)
        self._file.seek(place)
        return self._file.readinto(out)

    def at(self, offset: int, size: int) -> bytes:
        """As much of the range as exists."""
        data = bytearray(max(min(size, self.size - offset), 0))
        if data:
            self.read_exactly(offset, memoryview(data))
        return bytes(data)

    def blocks(self) -> Iterator[bytes]:
        return (self.at(offset, BLOCK_BYTES) for offset in range(0, self.size, BLOCK_BYTES))

    def new_descriptor(self) -> int | None:
        """These bytes for C code to read and close, if that can be had cheaply."""
        if self._is_system_file() and self.size == os.fstat(self._file.fileno()).st_size:
            self._file.seek(0)
            return os.dup(self._file.fileno())
        if not hasattr(os, "memfd_create") or self.size > _SPOOL_IN_MEMORY:
            return None
        with open(os.memfd_create("audio"), "wb") as copy:
            copy.writelines(self.blocks())
            copy.seek(0)
            return os.dup(copy.fileno())


class WindowReader(io.RawIOBase):
    """A window as a file, for libraries that call back from C.

    They would take an exception for the end of the file, so it is kept for `check` to raise.
    With a `claimed_size`, reading on still stops at the true end, but a seek past it finds zeros.
    """

    def __init__(self, window: ByteWindow, claimed_size: int | None = None) -> None:
        self._window, self._position = window, 0
        self._claimed_size = claimed_size or window.size
        self._failure: BaseException | None = None

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        origin = {os.SEEK_CUR: self._position, os.SEEK_END: self._claimed_size}.get(whence, 0)
        if 0 <= origin + offset < _FURTHEST_SEEK:  # As in a real file, others fail and stay put.
            self._position = origin + offset
        return self._position

    def readinto(self, buffer: Any) -> int:
        if self._window.size < self._position < self._claimed_size:
            buffer[:] = bytes(len(buffer))
            return len(buffer)
        out = memoryview(buffer)[: max(self._window.size - self._position, 0)]
        try:
            if len(out):
                self._window.read_exactly(self._position, out)
        except BaseException as error:
            self._failure = error
            return 0
        self._position += len(out)
        return len(out)

    def check(self) -> None:
        if self._failure:
            raise self._failure


class Spool:
    """Keeps what is written to it: in memory at first, then in a temporary file.

    Before Python 3.11, SpooledTemporaryFile has no `readinto`.
    """

    def __init__(self) -> None:
        self._file: IO[bytes] = io.BytesIO()
        self._size = 0

    def write(self, data: bytes | memoryview) -> None:
        try:
            if isinstance(self._file, io.BytesIO) and self._size + len(data) > _SPOOL_IN_MEMORY:
                import tempfile

                held, self._file = self._file, tempfile.TemporaryFile()  # noqa: SIM115
                self._file.write(held.getbuffer())
            self._size += self._file.write(data)
        except OSError as error:
            raise FileError(
                f"The audio could not be kept in a temporary file: {error.strerror}. "
                "Set TMPDIR to a folder with room."
            ) from None

    def window(self) -> ByteWindow:
        """Once all is written."""
        return ByteWindow(self._file, 0, self._size)

    def close(self) -> None:
        self._file.close()
