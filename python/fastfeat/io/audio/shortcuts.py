"""Quick ways to the bulk of most corpora: short, whole, 16-bit files.

Each returns None for all else, which the general reader then takes from the start.
"""

import contextlib
import io
import os
import struct

import numpy as np

from fastfeat import _core
from fastfeat._base.textfile import StrPath
from fastfeat.io.audio.clip import Audio, from_frames
from fastfeat.io.streams import TRUSTED_BYTES, Reader, read_array

_MOST_SAMPLES = 1 << 23
_USUAL_HEADER = struct.Struct("<4sI16sI4x8sI")
_USUAL_FIELDS = (b"RIFF", b"WAVEfmt \20\0\0\0\1\0\1\0", b"\2\0\20\0data")


def read_usual_file(path: StrPath) -> Audio | None:
    """WAV or FLAC."""
    # A name that cannot be encoded, or a wrong FASTFEAT_ISA.
    with contextlib.suppress(ValueError):
        name = os.fsencode(path)
        if b"\0" not in name and (found := _core.read_plain_audio(name, 0, None, _MOST_SAMPLES)):
            return from_frames(*found)
    return None


def read_usual_stream(stream: Reader, in_archive: bool) -> Audio | None:
    """A file that was opened by name, or mono WAV in an archive."""
    if not in_archive:
        name = stream.name if isinstance(stream.raw, io.FileIO) and stream.seekable() else None
        is_path = isinstance(name, str) and name != "<stdin>"
        return read_usual_file(stream.name) if is_path and stream.tell() == 0 else None
    if len(start := stream.peek(1)) < _USUAL_HEADER.size:
        return None
    magic, total, layout, rate, rest, size = _USUAL_HEADER.unpack_from(start)
    is_usual = (magic, layout, rest) == _USUAL_FIELDS and total == size + 36 and size % 2 == 0
    if not (is_usual and 0 < size <= TRUSTED_BYTES and 0 < rate < 1 << 31):
        return None
    stream.read(_USUAL_HEADER.size)
    return Audio(read_array(stream, (size // 2,), np.dtype(np.int16)), rate)
