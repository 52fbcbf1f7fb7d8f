"""One entry of an archive, as kaldiio reads it.

The file is the caller's and may be any kind of stream, so nothing here peeks or reads ahead.
"""

import io
import math
import struct
import wave
from typing import Any, BinaryIO

import numpy as np

from fastfeat import _core
from fastfeat._base.errors import InputError
from fastfeat.compat._arrays import Array
from fastfeat.io.objects.compressed import COLUMN_BYTES, PACKINGS, WORDS
from fastfeat.io.streams import TRUSTED_BYTES, cut_short

_MAX_KEY_BYTES = 1 << 20
_FLOAT_TYPES = {b"F": "f4", b"D": "f8"}


def _read_up_to(file: BinaryIO, size: int) -> bytes:
    """A size from a header is not believed until the bytes have arrived."""
    chunks = []
    while size and (chunk := file.read(min(size, TRUSTED_BYTES))):
        chunks.append(chunk)
        size -= len(chunk)
    return b"".join(chunks)


def _read(file: BinaryIO, size: int) -> bytes:
    if size < 0:
        raise InputError("The header gives a negative size: the file is corrupt.")
    if len(data := _read_up_to(file, size)) < size:
        raise cut_short()
    return data


def _expect(file: BinaryIO, wanted: bytes) -> None:
    if (found := _read(file, len(wanted))) != wanted:
        raise InputError(f"Expected {wanted!r}, but found {found!r}: the file is corrupt.")


def read_key(file: BinaryIO) -> str | None:
    """None at the end of the archive."""
    key = bytearray()
    while (byte := file.read(1)) not in (b" ", b""):
        key += byte
        if len(key) > _MAX_KEY_BYTES:
            raise InputError("A key is over 1 MiB long, so this is no archive.")
    if not byte and key.strip():
        raise cut_short()
    try:
        return key.strip().decode() or None
    except UnicodeDecodeError:
        raise InputError(f"The key {bytes(key[:40])!r} is not UTF-8.") from None


def read_entry(file: BinaryIO, endian: str) -> Any:
    """An array, or (rate, samples) for audio."""
    match file.read(2):
        case b"\0B":
            return _read_binary(file, endian)
        case b"RI":
            return _read_wav(file)
        case b"AU":
            _expect(file, b"DIO")
            return _decode_audio(_read_sized(file))
        case b"fL":
            return _decode_audio(b"fL" + file.read())
        case b"NP":
            _expect(file, b"Y")
            return _decode_npy(_read_sized(file))
        case b"PK":
            raise InputError(
                "The entry is pickled, and loading a pickle can run any code. "
                "If you trust the file, read it with kaldiio itself."
            )
        case start:
            return _read_text(file, start)


def _read_binary(file: BinaryIO, endian: str) -> Array:
    """From just after the binary mark."""
    first = _read(file, 1)
    if first == b"\4":
        (size,) = struct.unpack(f"{endian}i", _read(file, 4))
        marked = np.frombuffer(_read(file, 5 * size), [("width", "u1"), ("value", f"{endian}i4")])
        if (marked["width"] != 4).any():
            raise InputError("The vector's integers are not all of four bytes.")
        return marked["value"].astype(np.int32)
    token = first + _read(file, 2)
    if packing := PACKINGS.get(token.rstrip()):
        if token != b"CM ":
            _expect(file, b" ")
        return _read_compressed(file, packing, endian)
    if first not in _FLOAT_TYPES or token[1:] not in (b"M ", b"V "):
        raise InputError(f"There is no Kaldi matrix or vector here, but {token!r}.")
    shape = [_read_size(file, endian) for _ in range(2 if token[1:] == b"M " else 1)]
    dtype = np.dtype(endian + _FLOAT_TYPES[first])
    return np.frombuffer(_read(file, math.prod(shape) * dtype.itemsize), dtype).reshape(shape)


def _read_size(file: BinaryIO, endian: str) -> int:
    width, size = struct.unpack(f"{endian}bi", _read(file, 5))
    if width != 4 or size < 0:
        raise InputError("The header gives an impossible size: the file is corrupt.")
    return size


def _read_compressed(file: BinaryIO, packing: int, endian: str) -> Array:
    low, span, rows, columns = struct.unpack(f"{endian}ffii", _read(file, 16))
    if rows < 0 or columns < 0 or not math.isfinite(low + span):
        raise InputError("The compressed matrix has an impossible header: the file is corrupt.")
    words = {COLUMN_BYTES: 4 * columns, WORDS: rows * columns}.get(packing, 0)
    single_bytes = 0 if packing == WORDS else rows * columns
    data = np.frombuffer(_read(file, 2 * words + single_bytes), np.uint8)
    if not rows * columns:
        return np.zeros((rows, columns), np.float32)
    if endian == ">":
        swapped = data[: 2 * words].view(np.uint16).byteswap()
        data = np.concatenate([swapped.view(np.uint8), data[2 * words :]])
    return _core.decompress(data, packing, low, span, rows, columns)


def _read_text(file: BinaryIO, start: bytes) -> Array:
    """A line of numbers, or lines of them in brackets. Whole numbers on one line are int32."""
    lines = [start if start.endswith(b"\n") else start + file.readline()]
    while lines[-1] and not lines[-1].strip():
        lines = [file.readline()]
    bracketed = lines[0].lstrip().startswith(b"[")
    while lines[-1] and bracketed and b"]" not in lines[-1]:
        lines.append(file.readline())
    if not lines[-1]:
        raise cut_short()
    rows = [words for line in lines if (words := line.strip().strip(b"[]").split())]
    whole = len(lines) == 1 and rows and all(word.lstrip(b"+-").isdigit() for word in rows[0])
    try:
        with np.errstate(over="ignore"):
            matrix = np.array([list(map(float, row)) for row in rows], float).astype(np.float32)
        if whole and max(abs(int(word)) for word in rows[0]) < 1 << 31:
            return np.array(list(map(int, rows[0])), np.int32)
    except ValueError:
        raise InputError(
            f"The entry that starts with {lines[0][:20]!r} is no Kaldi object, or its rows differ "
            "in length. The file is corrupt, or the scp is older than its archive."
        ) from None
    return matrix.ravel() if len(lines) == 1 else matrix.reshape(len(rows), -1 if rows else 0)


def _read_wav(file: BinaryIO) -> tuple[int, Array]:
    """A WAV from a pipe claims more bytes than follow."""
    header = b"RI" + _read(file, 6)
    body = _read_up_to(file, int.from_bytes(header[4:], "little"))
    # `wave` knows the extensible format only from Python 3.12 on.
    if body[4:8] == b"fmt " and body[12:14] == b"\xfe\xff":
        body = body[:12] + body[36:38] + body[14:]
    try:
        with wave.open(io.BytesIO(header + body)) as reader:
            channels, width, rate = reader.getparams()[:3]
            data = reader.readframes(reader.getnframes())
    except (wave.Error, EOFError, RuntimeError) as error:
        raise InputError(f"The WAV entry cannot be read: {error!r}.") from None
    if width > 2:
        raise InputError(f"The WAV entry has {8 * width} bits; kaldiio reads 8 or 16.")
    count = len(data) // (width * channels) * channels
    samples = np.frombuffer(data, np.int16 if width == 2 else np.uint8, count)
    return rate, samples.reshape(-1, channels) if channels > 1 else samples


def _read_sized(file: BinaryIO) -> bytes:
    width = _read(file, 1)[0]
    return _read(file, int.from_bytes(_read(file, width), "little"))


def _decode_audio(data: bytes) -> tuple[int, Array]:
    """As float64 in [-1, 1], (samples,) or (samples, channels)."""
    import soundfile

    try:
        samples, rate = soundfile.read(io.BytesIO(data))
    except soundfile.SoundFileError as error:
        raise InputError(f"The audio entry cannot be read: {error}") from None
    return rate, samples


def _decode_npy(data: bytes) -> Array:
    try:
        return np.lib.format.read_array(io.BytesIO(data), allow_pickle=False)
    except Exception as error:  # Its header is parsed as Python, with all the errors of that.
        raise InputError(f"The numpy entry cannot be read: {error}") from None
