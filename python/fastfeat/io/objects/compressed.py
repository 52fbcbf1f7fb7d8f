"""Kaldi's compressed matrices: the headers and the seven methods. The loops are in the core."""

import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastfeat import _core
from fastfeat._base.errors import InputError
from fastfeat.io.streams import Reader, next_byte, read_array, read_exactly

COLUMN_BYTES, WORDS, BYTES = 1, 2, 3
AUTOMATIC = 1

_TOKENS = {COLUMN_BYTES: b"CM ", WORDS: b"CM2 ", BYTES: b"CM3 "}
PACKINGS = {token.strip(): packing for packing, token in _TOKENS.items()}
# Each method's packing, and its lowest value and range where those are fixed.
_METHODS: dict[int, tuple[int, tuple[float, float] | None]] = {
    2: (COLUMN_BYTES, None),
    3: (WORDS, None),
    4: (WORDS, (-32768, 65535)),
    5: (BYTES, None),
    6: (BYTES, (0, 255)),
    7: (BYTES, (0, 1)),
}
_HEADER = struct.Struct("<ffii")
_UINT8 = np.dtype(np.uint8)
_FLOAT32_MAX = float(np.finfo(np.float32).max)


def read_compressed(file: Reader, packing: int) -> NDArray[np.float32]:
    low, span, rows, columns = _HEADER.unpack(read_exactly(file, _HEADER.size))
    if rows < 0 or columns < 0 or not abs(low) + abs(span) < np.inf:
        raise InputError("The compressed matrix has an impossible header: the file is corrupt.")
    if not rows or not columns:
        if next_byte(file) == b"\0":
            read_exactly(file, 4)  # Kaldi writes four stray zeros after an empty one.
        return np.zeros((0, 0), np.float32)
    size = rows * columns * (2 if packing == WORDS else 1)
    if packing == COLUMN_BYTES:
        size += 8 * columns
    return _core.decompress(read_array(file, (size,), _UINT8), packing, low, span, rows, columns)


def compressed_header(packing: int, low: float, span: float, rows: int, columns: int) -> bytes:
    return b"\0B" + _TOKENS[packing] + _HEADER.pack(low, span, rows, columns)


def encode_compressed(matrix: NDArray[np.float32], method: int) -> list[Any]:
    if not matrix.size:
        return [compressed_header(COLUMN_BYTES, 0, 0, 0, 0)]
    if method == AUTOMATIC:
        method = 2 if len(matrix) > 8 else 3
    packing, fixed = _METHODS[method]
    if not (extremes := _core.extremes(matrix)):
        raise InputError("A matrix with NaN or infinite values cannot be compressed.")
    low, high = extremes
    if low == 0:  # Of 0 and -0, Kaldi keeps whichever comes first.
        low = float(matrix.flat[(matrix == 0).argmax()])
    if high == low:
        high = low + (1 + abs(low))
    if not fixed and max(high, high - low) > _FLOAT32_MAX:
        raise InputError(
            "The matrix's values span more than float32 holds; it cannot be compressed."
        )
    low, span = fixed or (low, float(np.float32(high)) - low)
    header = compressed_header(packing, low, span, *matrix.shape)
    return [header, _core.compress(matrix, packing, low, span)]
