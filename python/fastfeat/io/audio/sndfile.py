"""The codecs that libsndfile has and we have not. Imported only when one is met.

It never sees a file's name, from which it would guess at data that it does not recognise.
"""

import contextlib
import struct
from typing import Any

import numpy as np
import soundfile

from fastfeat import _core
from fastfeat._base.errors import InputError
from fastfeat.features.scale import FULL_SCALE
from fastfeat.io.audio.converting import ScaledFloats
from fastfeat.io.audio.decoder import (
    FLOAT32,
    INT16,
    Decoder,
    Frames,
    UnrecognisedAudio,
    library_errors,
)
from fastfeat.io.audio.window import ByteWindow, WindowReader

_FIT_IN_INT16 = ("PCM_16", "PCM_S8", "PCM_U8", "ULAW", "ALAW")
_FLOATS = ("FLOAT", "DOUBLE")
_SEEK_EXACTLY = (*_FIT_IN_INT16, *_FLOATS, "PCM_24", "PCM_32", "IMA_ADPCM", "MS_ADPCM", "VORBIS")
_FORMAT_NAMES = {"VORBIS": "vorbis", "MPEG_LAYER_II": "mp2"}
_UNRECOGNISED_FORMAT, _UNUSABLE_FILE = 1, 7
_FIRST_PAGE, _LAST_PAGE = 2, 4
_UNKNOWN_LENGTH = 1 << 40
_SAMPLES_AT_ONCE = 1 << 18
_PACKETS_IN_A_PAGE = 255
_VORBIS_BLOCK_SIZES_AT = 56


class _ForwardOnly(soundfile.SoundFile):  # type: ignore[misc]
    def seekable(self) -> bool:
        # soundfile seeks after every read, which in a compressed file is slow or inexact.
        return False


class SndfileDecoder(Decoder):
    def __init__(self, file: Any, reader: WindowReader) -> None:
        dtype = INT16 if file.subtype in _FIT_IN_INT16 else FLOAT32
        format = _FORMAT_NAMES.get(file.subtype, file.format.lower())
        super().__init__(format, file.samplerate, file.channels, dtype)
        self._file, self._reader, self._position = file, reader, 0
        self.promised = file.frames if file.frames < _UNKNOWN_LENGTH else None

    def known_length(self) -> int | None:
        is_plain = self._file.subtype in _SEEK_EXACTLY and self._file.format not in ("FLAC", "SDS")
        return self.promised if is_plain else None

    def seek(self, position: int) -> None:
        self._position = self._call(self._file.seek, position)

    def read_into(self, out: Frames) -> int:
        out = out[: _SAMPLES_AT_ONCE // self.channels]
        count = self._call(self._file.buffer_read_into, out, self.dtype.name)
        if self.dtype == FLOAT32 and self._file.subtype not in _FLOATS:
            out[:count] *= FULL_SCALE
        self._position += count
        return count

    @library_errors("soundfile")
    def _call(self, method: Any, *arguments: Any) -> int:
        try:
            return method(*arguments)
        except soundfile.LibsndfileError as error:
            seconds = self._position / self.rate
            raise InputError(
                f"The audio is damaged after {seconds:.2f} s: {error.error_string}"
            ) from None
        finally:
            self._reader.check()

    def close(self) -> None:
        self._file.close()


class VorbisDecoder(SndfileDecoder):
    """libsndfile lands right only in a file that was just opened, and not in its last page."""

    def __init__(self, file: Any, reader: WindowReader, window: ByteWindow) -> None:
        super().__init__(file, reader)
        self._window = window
        self._long_block = 1 << (window.at(_VORBIS_BLOCK_SIZES_AT, 1)[0] >> 4)

    @library_errors("soundfile")
    def seek(self, position: int) -> None:
        before_last_page = self._file.frames - _PACKETS_IN_A_PAGE * self._long_block // 2
        landing = max(min(position, before_last_page) - self._long_block, 0)
        if not landing - 2 * self.rate <= self._position <= position:
            self._file.close()
            self._reader = WindowReader(self._window)
            self._file, self._position = _ForwardOnly(self._reader), 0
            if landing:
                super().seek(landing)
        self.fill(np.empty((position - self._position, self.channels), self.dtype))


@library_errors("soundfile")
def open_sndfile(window: ByteWindow, claimed_size: int | None = None, **layout: Any) -> Decoder:
    """`layout` describes data that has no header."""
    reader = WindowReader(window, claimed_size)
    descriptor = None if claimed_size else window.new_descriptor()
    try:
        file = _ForwardOnly(reader if descriptor is None else descriptor, **layout)
    except soundfile.LibsndfileError as error:
        if error.code == _UNRECOGNISED_FORMAT:
            raise UnrecognisedAudio("The audio is damaged, or its codec is unknown.") from None
        if error.code == _UNUSABLE_FILE:  # Its own words are that the file does not exist.
            raise InputError("The audio is damaged: it cannot be decoded.") from None
        raise InputError(f"The audio is damaged or unsupported: {error.error_string}") from None
    finally:
        reader.check()
    if file.subtype == "VORBIS":
        return VorbisDecoder(file, reader, window)
    decoder = SndfileDecoder(file, reader)
    return ScaledFloats(decoder) if file.subtype in _FLOATS else decoder


def _lacing(packet: bytes) -> bytes:
    return b"\xff" * (len(packet) // 255) + bytes([len(packet) % 255])


def _ogg_page(packets: list[bytes], number: int, time: int, flags: int) -> bytes:
    sizes = b"".join(map(_lacing, packets))
    start = struct.pack("<4sxBqII", b"OggS", flags, time, 0, number)
    rest = bytes([len(sizes)]) + sizes + b"".join(packets)
    return start + struct.pack("<I", _core.ogg_checksum(start + bytes(4) + rest)) + rest


@library_errors("soundfile")
def decode_opus(head: bytes, packets: list[tuple[bytes, int]]) -> Frames:
    """Reaches the libopus inside libsndfile, by wrapping packets and their durations as Ogg."""
    pages = [_ogg_page([head], 0, 0, _FIRST_PAGE), _ogg_page([b"OpusTags" + bytes(8)], 1, 0, 0)]
    # A page has 255 lacing values.
    step, time = max(255 // (max(len(each) for each, _ in packets) // 255 + 1), 1), 0
    for start in range(0, len(packets), step):
        contents, durations = zip(*packets[start : start + step], strict=True)
        time += sum(durations)
        flags = _LAST_PAGE if start + step >= len(packets) else 0
        pages.append(_ogg_page(list(contents), len(pages), time, flags))
    with contextlib.closing(open_sndfile(ByteWindow.of_bytes(b"".join(pages)))) as decoder:
        return decoder.fill(np.empty((time * decoder.rate // 48000, decoder.channels), FLOAT32))


def open_with_libraries(
    window: ByteWindow, demuxer: str, claimed_size: int | None = None
) -> Decoder:
    """For a container that libsndfile reads with only some of its codecs."""
    from fastfeat.io.audio import pyav

    try:
        return open_sndfile(window, claimed_size)
    except InputError as error:
        if pyav.is_installed():
            return pyav.open_media(window, demuxer)
        raise InputError(
            f"{error} For more codecs, install fastfeat with its [av] extra."
        ) from None
