"""Kaldi's float matrices and vectors, binary and text, and HTK's and Sphinx's feature files."""

import math
import re
import struct
from array import array as DoubleList
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastfeat._base.errors import InputError
from fastfeat.io.objects.compressed import PACKINGS, read_compressed
from fastfeat.io.streams import (
    TRUSTED_BYTES,
    Reader,
    cut_short,
    read_array,
    read_exactly,
    skip_spaces,
)

Array = NDArray[Any]

FLOAT: np.dtype[Any] = np.dtype("<f4")
DOUBLE: np.dtype[Any] = np.dtype("<f8")
_MATRICES = {b"FM ": FLOAT, b"DM ": DOUBLE}
_VECTORS = {b"FV ": FLOAT, b"DV ": DOUBLE}
_MATRIX_SIZE, _VECTOR_SIZE = struct.Struct("<bibi"), struct.Struct("<bi")
_USUAL_HEADER = struct.Struct("<6xibi")
_ROW = re.compile(rb"[^\s;][^;\r\n]*")

_HTK_HEADER = struct.Struct(">iihH")
_HTK_COMPRESSED, _HTK_CHECKSUM = 0o2000, 0o10000
HTK_USER = 9


def no_object(found: bytes, wanted: str = "Kaldi object") -> InputError:
    return InputError(
        f"There is no {wanted} at this offset, but {found[:12]!r}. "
        "The file is corrupt or of another kind, or the scp is older than its archive."
    )


def read_usual_matrix(file: Reader) -> Array | None:
    """A short cut for a binary float32 matrix, the bulk of most archives. None for all else."""
    ahead = file.peek(1)
    if ahead.startswith(b"\0BFM \4") and len(ahead) >= _USUAL_HEADER.size:
        rows, mark, columns = _USUAL_HEADER.unpack_from(ahead)
        if mark == 4 and rows > 0 and 0 < rows * columns * 4 <= TRUSTED_BYTES:
            file.read(_USUAL_HEADER.size)
            matrix: Any = np.empty((rows, columns), FLOAT)
            if file.readinto(matrix) < rows * columns * 4:
                raise cut_short()
            return matrix
    return None


def read_binary_array(file: Reader) -> Array:
    """Read from just after the mark of a binary object."""
    token = read_exactly(file, 3)
    if (dtype := _MATRICES.get(token)) is not None:
        mark, rows, other_mark, columns = _MATRIX_SIZE.unpack(read_exactly(file, 10))
        if mark == other_mark == 4:
            return read_array(file, (rows, columns if rows else 0), dtype)
    elif (dtype := _VECTORS.get(token)) is not None:
        mark, size = _VECTOR_SIZE.unpack(read_exactly(file, 5))
        if mark == 4:
            return read_array(file, (size,), dtype)
    elif (packing := PACKINGS.get(token.rstrip())) and (
        token == b"CM " or read_exactly(file, 1) == b" "
    ):
        return read_compressed(file, packing)
    raise no_object(token, "Kaldi matrix or vector")


def read_bracketed(file: Reader, most: float = math.inf) -> bytes:
    """The text between the next `[` and its `]`, which may have at most so many bytes."""
    if not (first := skip_spaces(file)):
        raise cut_short()
    if first != b"[":
        raise no_object(file.peek(1))
    parts, size = [], 0
    while ahead := file.peek(1):
        end = ahead.find(b"]") + 1
        parts.append(file.read(end or len(ahead)))
        if b"\0" in parts[-1]:
            raise InputError("A text matrix or vector runs into binary data without its ].")
        if (size := size + len(parts[-1])) > most:
            raise InputError(
                f"A text matrix or vector is over the limit of {most / 2**20:g} MiB. "
                "If it is really that large, store it in binary."
            )
        if end:
            return b"".join(parts)[1:-1]
    raise cut_short()


def _is_number(word: bytes, kind: type) -> bool:
    try:
        kind(word)
    except ValueError:
        return False
    return True


def parse_numbers(words: list[bytes], kind: type) -> list[Any]:
    try:
        return list(map(kind, words))
    except ValueError:
        word = next(each for each in words if not _is_number(each, kind))
        found = repr(word).removeprefix("b")[:40]
        wanted = "whole numbers" if kind is int else "numbers"
        raise InputError(f"Expected {wanted}, but found {found}.") from None


def read_text_array(
    file: Reader, dtype: np.dtype[Any], rank: int | None, most_bytes: float = math.inf
) -> Array:
    """With no rank given, numbers on one line with both brackets are a vector."""
    text = read_bracketed(file, most_bytes)
    # A list of Python's floats would take four times the memory, and one for each row far more.
    values, rows, columns = DoubleList("d"), 0, 0
    for line in _ROW.finditer(text):
        row = parse_numbers(line[0].split(), float)
        if rows and len(row) != columns:
            raise InputError("The rows of this text matrix differ in length.")
        values.fromlist(row)
        rows, columns = rows + 1, len(row)
    with np.errstate(over="ignore"):
        matrix = np.array(values, dtype).reshape(rows, columns)
    if rank == 1 and rows > 1:
        raise InputError("Expected a vector, but this is a matrix.")
    if rank == 1 or (rank is None and rows == 1 and b"\n" not in text):
        return matrix.reshape(-1)
    return matrix


def encode_array(array: Array, text: bool) -> list[Any]:
    if array.ndim == 2 and not array.size:
        array = array.reshape(0, 0)  # Kaldi has no matrix with columns but no rows.
    if text:
        line = "%.7g " * array.shape[-1]
        if array.ndim == 1 or not array.size:
            return [f" [ {line % tuple(array.ravel().tolist())}]\n".encode()]
        rows = (f"\n  {line % tuple(row.tolist())}".encode() for row in array)
        return [b" [", *rows, b"]\n"]
    precision = b"\0BD" if array.dtype == DOUBLE else b"\0BF"
    if array.ndim == 1:
        return [precision + b"V " + _VECTOR_SIZE.pack(4, len(array)), array]
    return [precision + b"M " + _MATRIX_SIZE.pack(4, len(array), 4, array.shape[1]), array.ravel()]


def read_htk(file: Reader) -> Array:
    rows, _, row_bytes, kind = _HTK_HEADER.unpack(read_exactly(file, _HTK_HEADER.size))
    if kind & _HTK_COMPRESSED:
        # Four rows' worth of shorts hold each column's factor and offset as floats.
        factors, offsets = read_array(file, (2, row_bytes // 2), np.dtype(">f4"))
        with np.errstate(all="ignore"):
            matrix = (
                read_array(file, (rows - 4, len(factors)), np.dtype(">i2")) + offsets
            ) / factors
    elif row_bytes % 4 or kind & 0o77 in (0, 5, 10):  # Waveforms and other 16-bit kinds.
        raise InputError("This is not an HTK file of float features.")
    else:
        matrix = read_array(file, (rows, row_bytes // 4), np.dtype(">f4"))
    if kind & _HTK_CHECKSUM:
        read_exactly(file, 2)
    return matrix.astype(FLOAT)


def encode_htk(matrix: Array, kind: int, shift_ms: float) -> list[Any]:
    rows, columns = matrix.shape if matrix.size else (0, 0)
    if 4 * columns > 32767:
        raise InputError(f"HTK files hold at most 8191 columns, not {columns}.")
    header = _HTK_HEADER.pack(rows, min(int(shift_ms * 10_000), 2**31 - 1), 4 * columns, kind)
    return [header, matrix.astype(">f4").ravel()]


def read_sphinx(file: Reader) -> Array:
    (values,) = struct.unpack(">i", read_exactly(file, 4))
    if values % 13:
        raise InputError("This is not a big-endian Sphinx file of 13 features a frame.")
    return read_array(file, (values // 13, 13), np.dtype(">f4")).astype(FLOAT)
