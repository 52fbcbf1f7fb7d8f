"""WAV files. Their headers are parsed here, since libsndfile misreads those written to a pipe."""

import io
import os
import struct
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastfeat._base.errors import InputError, warn
from fastfeat.io.streams import TRUSTED_BYTES, Reader, read_at_most

MAGICS = (b"RIFF", b"RIFX", b"RF64", b"BW64")
TO_THE_END = 1 << 62

_PCM, _FLOAT, _ALAW, _MULAW, _EXTENSIBLE = 1, 3, 6, 7, 0xFFFE
# libsndfile's names, by format tag and bytes a sample.
_SUBTYPES = {
    (_PCM, 1): "PCM_U8",
    (_PCM, 2): "PCM_16",
    (_PCM, 3): "PCM_24",
    (_PCM, 4): "PCM_32",
    (_FLOAT, 4): "FLOAT",
    (_FLOAT, 8): "DOUBLE",
    (_ALAW, 1): "ALAW",
    (_MULAW, 1): "ULAW",
}
_UNKNOWN_SIZES = (0, 0xFFFFFFFF)
_PLACEHOLDER_SIZES = range(0x7FFF0000, 0x80000001)  # SoX rounds its own down to a whole frame.
_INT16 = np.dtype(np.int16)
_USUAL_HEADER = struct.Struct("<4sI16sI4x8sI")
_USUAL_FIELDS = (b"RIFF", b"WAVEfmt \20\0\0\0\1\0\1\0", b"\2\0\20\0data")


class Header(NamedTuple):
    subtype: str | None  # None for a codec that only libsndfile knows.
    big_endian: bool
    channels: int
    rate: int
    frame_bytes: int
    data_bytes: int  # TO_THE_END if the writer did not know it.
    raw: bytes


def read_usual_file(path: str) -> tuple[NDArray[np.int16], int] | None:
    """A short cut for the bulk of most corpora: short, whole, 16-bit mono files with no metadata.

    The samples are read-only. Returns None for all else, a file that cannot be opened included.
    """
    try:
        # A named pipe, which can be read only once, has no size.
        if not _USUAL_HEADER.size + 1 < (length := os.stat(path).st_size) <= TRUSTED_BYTES:
            return None
        descriptor = os.open(path, os.O_RDONLY | getattr(os, "O_BINARY", 0))
        try:
            data = os.read(descriptor, length)
        finally:
            os.close(descriptor)
        magic, total, layout, rate, rest, size = _USUAL_HEADER.unpack_from(data)
    except (OSError, ValueError, struct.error):
        return None
    whole = total == size + 36 and len(data) == size + _USUAL_HEADER.size
    if whole and (magic, layout, rest) == _USUAL_FIELDS and 0 < rate < 1 << 31:
        return np.frombuffer(data, _INT16, size // 2, _USUAL_HEADER.size), rate
    return None


def read_header(file: Reader, magic: bytes, in_archive: bool) -> Header:
    """Read from just after the magic word up to the samples."""
    order = ">" if magic == b"RIFX" else "<"
    seen = [magic]

    def take(size: int) -> bytes:
        seen.append(file.read(size) if size < 4096 else read_at_most(file, size).tobytes())
        if len(seen[-1]) < size:
            raise InputError("The WAV header is truncated: the file ends before its samples.")
        return seen[-1]

    riff_bytes, form = struct.unpack(order + "I4s", take(8))
    if form != b"WAVE":
        raise InputError(f"This is a RIFF file of type {form!r}, not a recognised audio format.")
    chunks = {}
    while (chunk := struct.unpack(order + "4sI", take(8)))[0] != b"data":
        chunks[chunk[0]] = take(chunk[1])
        # Odd chunks are padded with a zero, which some writers forget.
        if chunk[1] % 2 and file.peek(1)[:1] == b"\0":
            take(1)
    data_bytes = chunk[1]
    if len(sizes := chunks.get(b"ds64", b"")) >= 16:
        riff_bytes, data_bytes = struct.unpack_from("<QQ", sizes)
    if len(layout := chunks.get(b"fmt ", b"")) < 16:
        raise InputError("The WAV header has no format chunk before its samples.")
    tag, channels, rate, _, _, bits = struct.unpack_from(order + "HHIIHH", layout)
    if tag == _EXTENSIBLE and len(layout) >= 28:
        tag = struct.unpack_from(order + "I", layout, 24)[0]
    if not channels or not 0 < rate < 1 << 31:
        raise InputError(f"The WAV header is corrupt: it gives {channels} channels at {rate} Hz.")

    really_empty = data_bytes == 0 and (in_archive or file.peek(1)[:4] in (b"LIST", b"id3 "))
    unknown = data_bytes in _UNKNOWN_SIZES or data_bytes in _PLACEHOLDER_SIZES
    if riff_bytes in _UNKNOWN_SIZES or (unknown and not really_empty):
        data_bytes = TO_THE_END
    width = (bits + 7) // 8
    subtype = _SUBTYPES.get((tag, width))
    return Header(
        subtype, order == ">", channels, rate, width * channels, data_bytes, b"".join(seen)
    )


def read_samples(file: Reader, header: Header) -> NDArray[Any]:
    """Whole frames, as (frames, channels) on the int16 scale; fewer if the file ends early."""
    if header.subtype == "PCM_16":
        data = read_at_most(file, header.data_bytes)
        samples = data[: len(data) - len(data) % header.frame_bytes].view(np.int16)
        if header.big_endian:
            samples.byteswap(inplace=True)
        return samples.reshape(-1, header.channels)

    from fastfeat.io.audio import sndfile

    layout = {
        "format": "RAW",
        "subtype": header.subtype,
        "channels": header.channels,
        "samplerate": header.rate,
        "endian": "BIG" if header.big_endian else "LITTLE",
    }
    step = (1 << 20) // header.frame_bytes * header.frame_bytes
    decoded, left = bytearray(), header.data_bytes
    while chunk := file.read(min(step, left)):
        decoded += sndfile.decode(io.BytesIO(chunk), **layout)[0].tobytes()
        left -= len(chunk)
    return np.frombuffer(decoded, sndfile.sample_type(header.subtype)).reshape(-1, header.channels)


def encode_wav(samples: NDArray[Any], rate: int) -> list[Any]:
    """A 16-bit file of `samples`, which are (frames,) or (channels, frames)."""
    if samples.dtype.kind not in "iuf" or samples.ndim not in (1, 2) or not samples.size:
        raise InputError("Audio must hold real samples, as (samples,) or (channels, samples).")
    channels, size = len(np.atleast_2d(samples)), 2 * samples.size
    if channels > 1024 or size >= _PLACEHOLDER_SIZES.start or not 0 < rate <= 1 << 20 or rate % 1:
        raise InputError(
            f"Kaldi cannot read a WAV of {channels} channels and {size} bytes at {rate} Hz. "
            "Audio must be (channels, samples), under 2 GiB, at a whole rate."
        )
    if samples.dtype != np.int16:
        if not np.isfinite(samples).all():
            raise InputError("Audio with NaN or infinite samples cannot be written.")
        if samples.min() < -32768.5 or samples.max() > 32768:
            warn("Samples beyond the int16 range were clipped.")
        samples = np.rint(samples).clip(-32768, 32767)
    rate = int(rate)
    layout = (_PCM, channels, rate, 2 * channels * rate, 2 * channels, 16)
    header = struct.pack(
        "<4sI8sIHHIIHH4sI", b"RIFF", 36 + size, b"WAVEfmt ", 16, *layout, b"data", size
    )
    return [header, np.ascontiguousarray(samples.T, "<i2").ravel()]
