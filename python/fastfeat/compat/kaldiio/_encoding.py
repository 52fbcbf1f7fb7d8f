"""One entry of an archive, in the very bytes that kaldiio writes.

kaldiio compresses in numpy's arithmetic, which now and then rounds to the code next to Kaldi's.
So the core, which gives Kaldi's codes, is of no use here, and the order of operations matters.
"""

import io
import struct
import wave
from typing import Any, NamedTuple

import numpy as np

from fastfeat._base.declared import one_of, whole_number
from fastfeat._base.errors import InputError, OptionError
from fastfeat.compat._arrays import Array

_AUTOMATIC, _BY_COLUMN, _TWO_BYTES = 1, 2, 3
_ONE_BYTE = (5, 6, 7)
_FIXED_RANGES = {4: (-32768.0, 65535.0), 6: (0.0, 255.0), 7: (0.0, 1.0)}
# The codes at which a column's minimum, quartiles and maximum stand.
_ANCHORS = (0, 64, 192, 255)


def check_endian(endian: str) -> str:
    one_of("endian", endian, ("<", ">"))
    return endian


def check_write_function(name: str | None) -> None:
    if name is not None and name.lower() not in ("numpy", "soundfile"):
        raise OptionError(
            f'`write_function` is {name!r}, but must be "numpy" or "soundfile". '
            "Pickled entries are refused, since loading one can run any code."
        )


def _require_array(array: Any, *ranks: int) -> None:
    if not isinstance(array, np.ndarray):
        raise InputError(f"Expected a numpy array, not {type(array).__name__}.")
    if array.ndim not in ranks or array.dtype.kind not in "iuf":
        wanted = " or ".join(map(str, ranks))
        raise InputError(f"Expected numbers on {wanted} axes, not {array.dtype}{array.shape}.")


def binary_entry(array: Array, endian: str, compression_method: int | None) -> bytes:
    size = struct.Struct(f"{check_endian(endian)}bi")
    if compression_method is not None:
        return _compressed(array, compression_method, endian)
    _require_array(array, 1, 2)
    if array.dtype == np.int32 and array.ndim == 1:
        marked = np.empty(len(array), [("width", "u1"), ("value", f"{endian}i4")])
        marked["width"], marked["value"] = 4, array
        return b"\0B" + size.pack(4, len(array)) + marked.tobytes()
    if array.dtype not in (np.float32, np.float64):
        raise InputError(
            f"Kaldi stores float32, float64 and vectors of int32, not {array.dtype}{array.shape}."
        )
    token = (b"F" if array.itemsize == 4 else b"D") + (b"V " if array.ndim == 1 else b"M ")
    values = np.ascontiguousarray(array, array.dtype.newbyteorder(endian))  # type: ignore[arg-type]
    return b"".join([b"\0B", token, *(size.pack(4, n) for n in array.shape), values.ravel().data])


def text_entry(array: Array) -> bytes:
    _require_array(array, 1, 2)
    rows = ["".join(f"{value} " for value in row) for row in np.atleast_2d(array).tolist()]
    body = f" {rows[0]}" if array.ndim == 1 else "".join(f"\n  {row}" for row in rows)
    return f" [{body}]\n".encode()


def wav_entry(audio: Any) -> bytes:
    rate, samples = audio
    _require_array(samples, 1, 2)
    if samples.dtype not in (np.uint8, np.int16):
        raise InputError(f"A WAV entry holds int16 or uint8, not {samples.dtype}.")
    buffer = io.BytesIO()
    with wave.open(buffer, "wb") as writer:
        writer.setnchannels(samples.shape[1] if samples.ndim == 2 else 1)
        writer.setsampwidth(samples.itemsize)
        writer.setframerate(rate)
        writer.writeframes(samples.tobytes())
    return buffer.getvalue()


def foreign_entry(value: Any, write_function: str, keywords: dict[str, Any]) -> bytes:
    """kaldiio's own kinds: a mark, a length, and a whole file."""
    buffer = io.BytesIO()
    if write_function.lower() == "numpy":
        mark = b"NPY"
        _require_unpickled(value)
        np.save(buffer, value, **keywords)
    else:
        import soundfile

        mark, (rate, samples) = b"AUDIO", _rate_first(value)
        soundfile.write(buffer, samples, rate, **({"format": "wav"} | keywords))
    size = buffer.getbuffer().nbytes
    width = (size.bit_length() + 7) // 8
    return mark + bytes([width]) + size.to_bytes(width, "little") + buffer.getvalue()


def _require_unpickled(value: Any) -> None:
    if np.asarray(value).dtype.hasobject:
        raise InputError("An array of objects would be pickled, and pickled entries are refused.")


def _rate_first(audio: Any) -> tuple[int, Array]:
    match audio:
        case (int(rate), np.ndarray() as samples) | (np.ndarray() as samples, int(rate)):
            return rate, samples
    raise InputError("An audio entry is a rate and an array, in either order.")


class _Scale(NamedTuple):
    """Evenly spaced codes from 0 to `top`, over the whole matrix's range."""

    low: Any
    span: Any
    top: float

    def encode(self, values: Array) -> Array:
        codes = (values - self.low) / self.span * self.top + 0.499
        return codes.astype(np.uint8 if self.top == 255 else np.uint16)

    def decode(self, codes: Array) -> Array:
        return self.low + codes.astype(np.float32) * self.span / self.top


def _compressed(matrix: Array, method: int, endian: str) -> bytes:
    _require_array(matrix, 2)
    if whole_number("compression_method", method, 1, 7) == _AUTOMATIC:
        method = _BY_COLUMN if len(matrix) > 8 else _TWO_BYTES
    low, span = _FIXED_RANGES.get(method) or _range_of(matrix)
    scale = _Scale(low, span, top=255.0 if method in _ONE_BYTE else 65535.0)
    header = struct.pack(f"{endian}ffii", scale.low, scale.span, *matrix.shape)
    if method == _BY_COLUMN:
        columns = np.ascontiguousarray(matrix.T)
        anchors = scale.decode(_anchor_codes(columns, scale))
        stored = scale.encode(anchors).astype(f"{endian}u2")
        return b"\0BCM " + header + stored.tobytes() + _column_codes(columns, anchors).tobytes()
    codes = scale.encode(matrix)
    token = b"\0BCM2 " if codes.itemsize == 2 else b"\0BCM3 "
    return token + header + codes.astype(f"{endian}u{codes.itemsize}").tobytes()


def _range_of(matrix: Array) -> tuple[Any, Any]:
    if not matrix.size:
        raise InputError("An empty matrix cannot be compressed.")
    low, high = matrix.min(), matrix.max()
    if not np.isfinite([low, high]).all():
        raise InputError("A matrix with NaN or infinite values cannot be compressed.")
    return low, (low + (1.0 + abs(low)) if high == low else high) - low


def _anchor_codes(columns: Array, scale: _Scale) -> Array:
    """Each column's minimum, quartiles and maximum, as four codes that rise strictly."""
    ranked, size = np.sort(columns, axis=1), columns.shape[1]
    ranks = [0, size // 4, 3 * (size // 4), size - 1] if size > 4 else range(size)
    anchors = [ranked[:, rank] for rank in ranks]
    while len(anchors) < 4:
        anchors.append(anchors[-1] + 1)
    codes = scale.encode(np.stack(anchors, axis=1))
    for index in range(4):
        lowest = codes[:, index - 1] + 1 if index else 0
        codes[:, index] = np.minimum(np.maximum(codes[:, index], lowest), 65532 + index)
    return codes


def _column_codes(columns: Array, anchors: Array) -> Array:
    """Each value's place between the two anchors around it."""
    pieces = []
    for index in range(3):
        low, high = anchors[:, index, None], anchors[:, index + 1, None]
        first, last = _ANCHORS[index : index + 2]
        places = (columns - low) / (high - low) * float(last - first) + (first + 0.5)
        pieces.append(places.clip(first, last, out=places).astype(np.uint8))
    upper = np.where(columns >= anchors[:, 2, None], pieces[2], pieces[1])
    return np.where(columns < anchors[:, 1, None], pieces[0], upper)
