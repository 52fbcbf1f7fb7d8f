"""Samples that are stored one by one: integers, floats and G.711."""

import functools
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastfeat.io.audio.decoder import FLOAT32, INT16, Decoder, Frames
from fastfeat.io.audio.window import BLOCK_BYTES, ByteWindow

Coding = Literal["signed", "unsigned", "float", "mu-law", "A-law"]

_READ_IN_PLACE = (("signed", 2), ("float", 4))


class PcmLayout(NamedTuple):
    coding: Coding
    width: int  # Bytes a sample.
    big_endian: bool
    channels: int
    rate: int
    spare_high_bits: int = 0  # Of an integer that does not reach the top of its bytes.

    @property
    def frame_bytes(self) -> int:
        return self.width * self.channels


@functools.cache
def _byte_values(coding: Coding) -> NDArray[np.int16]:
    codes = np.arange(256)
    if coding == "signed":
        values = codes.astype(np.int8).astype(int) * 256
    elif coding == "unsigned":
        values = (codes - 128) * 256
    else:  # ITU-T G.711: a sign, a segment, and a step within it.
        level = (~codes if coding == "mu-law" else codes ^ 0x55) & 0x7F
        segment, step = level >> 4, level & 15
        if coding == "mu-law":
            magnitude = ((8 * step + 132) << segment) - 132
        else:
            magnitude = np.where(segment, (8 * step + 132) << segment, 16 * step + 8)
        values = np.where(codes & 0x80, magnitude, -magnitude)
    return values.astype(np.int16)


class PcmDecoder(Decoder):
    """Floats come out as they are stored: `ScaledFloats` finds their scale."""

    def __init__(self, format: str, data: ByteWindow, layout: PcmLayout) -> None:
        dtype = INT16 if layout.width <= 2 else FLOAT32
        super().__init__(format, layout.rate, layout.channels, dtype)
        self._data, self._layout = data, layout
        self._length, self._position = data.size // layout.frame_bytes, 0

    def known_length(self) -> int:
        return self._length

    def seek(self, position: int) -> None:
        self._position = position

    def read_into(self, out: Frames) -> int:
        layout, offset = self._layout, self._position * self._layout.frame_bytes
        count = min(len(out), self._length - self._position)
        if (layout.coding, layout.width) not in _READ_IN_PLACE:
            count = min(count, BLOCK_BYTES // layout.frame_bytes + 1)
            stored = self._data.at(offset, count * layout.frame_bytes)
            self._convert(stored, out[:count].reshape(-1))
        elif count:
            self._data.read_exactly(offset, out[:count].data.cast("B"))
            if layout.big_endian:
                out[:count].byteswap(inplace=True)
        self._position += count
        return count

    def _convert(self, stored: bytes, out: NDArray[Any]) -> None:
        layout = self._layout
        if layout.width == 1:
            out[:] = _byte_values(layout.coding)[np.frombuffer(stored, np.uint8)]
        elif layout.coding == "float":
            with np.errstate(all="ignore"):
                out[:] = np.frombuffer(stored, ">f8" if layout.big_endian else "<f8")
        else:
            samples = np.frombuffer(stored, np.uint8).reshape(-1, layout.width)
            words = np.zeros((len(samples), 4), np.uint8)
            for byte in range(layout.width):  # From the highest.
                words[:, 3 - byte] = samples[:, byte if layout.big_endian else -1 - byte]
            out[:] = words.view("<i4")[:, 0] << layout.spare_high_bits
            out /= 65536
