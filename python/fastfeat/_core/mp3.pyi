import numpy as np
from numpy.typing import NDArray

from fastfeat._core.audio import _ByteSource

class Mp3Track:
    layer: int
    rate: int
    channels: int
    length: int
    promised: int
    byte_range: tuple[int, int]

class Mp3File:
    is_cut: bool
    damaged_at: int | None
    def __init__(self, source: _ByteSource, /) -> None: ...
    def stated_track(self) -> Mp3Track | None: ...
    def tracks(self) -> list[Mp3Track]: ...
    def read_into(self, track: int, position: int, out: NDArray[np.float32], /) -> int: ...

def has_mp3_frames(source: _ByteSource, after_junk: bool, /) -> bool: ...
