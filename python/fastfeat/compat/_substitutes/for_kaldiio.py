"""The two functions through which kaldiio reads and writes every Kaldi object."""

import io
from typing import Any

from fastfeat._base.errors import InputError
from fastfeat.compat._arrays import Array
from fastfeat.compat.kaldiio import _decoding, _encoding


def read_kaldi(
    fd: Any, endian: str = "<", audio_loader: str = "soundfile", load_kwargs: Any = None
) -> Any:
    if not (isinstance(fd, io.BufferedReader) and fd.seekable()):
        raise InputError("The original could not start again on this stream.")
    start = fd.tell()
    try:
        if fd.read(2) != _decoding.BINARY_MARK:
            raise InputError("The entry is not a binary matrix or vector.")
        return _decoding.read_binary(fd, _encoding.check_endian(endian))
    except Exception:
        fd.seek(start)
        raise


def write_array(
    fd: Any, array: Array, endian: str = "<", compression_method: int | None = None
) -> int:
    if not isinstance(fd, io.BytesIO | io.BufferedWriter):
        raise InputError("The original could not start again on this stream.")
    return fd.write(_encoding.binary_entry(array, endian, compression_method))
