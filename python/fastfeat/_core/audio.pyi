from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

class _ByteSource(Protocol):
    size: int
    def read_exactly(self, offset: int, out: memoryview, /) -> None: ...

class BadAudio(Exception): ...

class FlacStream:
    rate: int
    channels: int
    bits: int
    stated_length: int
    def verified_length(self) -> int | None: ...
    def seek(self, position: int, /) -> None: ...
    def read_into(self, out: NDArray[Any], /) -> int: ...

class ShortenStream:
    channels: int
    offset: int
    checksum: int
    def read_into(self, out: NDArray[np.int16], /) -> int: ...

def open_flac(source: _ByteSource, /) -> FlacStream | None: ...
def open_shorten(source: _ByteSource, offset: int, /) -> ShortenStream: ...
def read_plain_audio(
    path: bytes, start: int, count: int | None, most: int, /
) -> tuple[NDArray[np.int16], int] | None: ...
