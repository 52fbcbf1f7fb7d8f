"""WAV files. Their headers are parsed here, since libsndfile misreads those written to a pipe."""

import io
import re
import struct
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastfeat._base.errors import InputError, warn
from fastfeat.io.audio import tags
from fastfeat.io.audio.converting import ScaledFloats, chain
from fastfeat.io.audio.decoder import Decoder
from fastfeat.io.audio.mp3 import open_mp3
from fastfeat.io.audio.pcm import Coding, PcmDecoder, PcmLayout
from fastfeat.io.audio.window import BLOCK_BYTES, ByteWindow, WindowReader
from fastfeat.io.streams import Reader

MAGICS = (b"RIFF", b"RIFX", b"RF64", b"BW64")
TO_THE_END = 1 << 62

_PCM, _FLOAT, _ALAW, _MULAW, _MP3, _EXTENSIBLE = 1, 3, 6, 7, 0x55, 0xFFFE
# By format tag and bytes a sample.
_CODINGS: dict[tuple[int, int], Coding] = {
    (_PCM, 1): "unsigned",
    (_PCM, 2): "signed",
    (_PCM, 3): "signed",
    (_PCM, 4): "signed",
    (_FLOAT, 4): "float",
    (_FLOAT, 8): "float",
    (_ALAW, 1): "A-law",
    (_MULAW, 1): "mu-law",
}
_UNKNOWN_SIZES = (0, 0xFFFFFFFF)
_PLACEHOLDER_SIZES = range(0x7FFF0000, 0x80000001)  # SoX rounds its own down to a whole frame.
_CHUNK_NAME = re.compile(rb"[\w][\w .-]{3}")
_TEXT_OR_PADDING = re.compile(rb"[\s -~]*\0*")
_METADATA_CHUNKS = (b"LIST", b"id3 ", b"ID3 ")
_MOST_CHUNKS = 10_000
_MOST_PADDING = 1 << 16
_MOST_STRAY_BYTES = 1 << 10


class WavHeader(NamedTuple):
    tag: int
    layout: PcmLayout | None  # None for a compressed codec.
    bits: int
    big_endian: bool
    size: int  # Of the header itself.
    data_bytes: int  # TO_THE_END if the writer did not know it.


class _Part(NamedTuple):
    """One of the WAV files that a file holds, nearly always the only one."""

    header: WavHeader
    whole: ByteWindow  # From the header to the end of the samples that are really there.
    stray_bytes: int  # After them: a few that are neither samples nor anything known.


def read_header(file: Reader, in_archive: bool) -> WavHeader:
    """Read up to the samples, without seeking."""
    taken = 0

    def take(size: int) -> bytes:
        """Returns no more than the first block."""
        nonlocal taken
        taken += size
        start = file.read(min(size, BLOCK_BYTES))
        size -= len(start)
        while size and (skipped := file.read(min(size, BLOCK_BYTES))):
            size -= len(skipped)
        if size:
            raise InputError("The WAV header is truncated: the file ends before its samples.")
        return start

    if (magic := file.read(4)) not in MAGICS:
        raise InputError(f"There is no WAV data at this offset, but {magic!r}.")
    order = ">" if magic == b"RIFX" else "<"
    riff_bytes, form = struct.unpack(order + "I4s", take(8))
    if form != b"WAVE":
        raise InputError(f"This is a RIFF file of type {form!r}, not a recognised audio format.")
    chunks = {}
    for _ in range(_MOST_CHUNKS):
        name, size = struct.unpack(order + "4sI", take(8))
        if name == b"data":
            break
        chunks[name] = take(size)[:64]
        # Odd chunks are padded with a zero, which some writers forget.
        if size % 2 and file.peek(1)[:1] == b"\0":
            take(1)
    else:
        raise InputError("The WAV header is corrupt: no chunk of samples follows it.")
    if len(sizes := chunks.get(b"ds64", b"")) >= 16:
        riff_bytes, size = struct.unpack_from("<QQ", sizes)

    really_empty = size == 0 and (in_archive or file.peek(1)[:4] in _METADATA_CHUNKS)
    unknown = size in _UNKNOWN_SIZES or size in _PLACEHOLDER_SIZES
    if riff_bytes in _UNKNOWN_SIZES or (unknown and not really_empty):
        size = TO_THE_END
    return _parse_format(chunks.get(b"fmt ", b""), order, len(magic) + taken, size)


def read_header_at(window: ByteWindow, in_archive: bool) -> WavHeader:
    reader = WindowReader(window)
    try:
        return read_header(io.BufferedReader(reader, 512), in_archive)
    finally:
        reader.check()


def _parse_format(chunk: bytes, order: str, header_bytes: int, data_bytes: int) -> WavHeader:
    if len(chunk) < 16:
        raise InputError("The WAV header has no format chunk before its samples.")
    tag, channels, rate, byte_rate, frame_bytes, bits = struct.unpack_from(order + "HHIIHH", chunk)
    if tag == _EXTENSIBLE and len(chunk) >= 28:
        tag = struct.unpack_from(order + "I", chunk, 24)[0]
    if not channels or not 0 < rate < 1 << 31:
        raise InputError(f"The WAV header is corrupt: it gives {channels} channels at {rate} Hz.")
    width = (bits + 7) // 8
    # Some writers get the frame's size wrong, so an unusual one needs the byte rate to agree.
    believable = width == 3 or byte_rate == rate * frame_bytes
    if tag == _PCM and 2 <= width < 4 and frame_bytes == 4 * channels and believable:
        width = 4
    coding, big_endian = _CODINGS.get((tag, width)), order == ">"
    layout = PcmLayout(coding, width, big_endian, channels, rate) if coding else None
    return WavHeader(tag, layout, bits, big_endian, header_bytes, data_bytes)


def open_wav(window: ByteWindow) -> Decoder:
    return chain(partial(_open_part, part) for part in _parts(window))


def _parts(window: ByteWindow) -> Iterator[_Part]:
    while True:
        header = read_header_at(window, in_archive=False)
        yield (part := _first_part(window, header))
        end = part.whole.size
        if end == window.size or (start := _next_file(window, header, end)) is None:
            return
        window = window.part(start)


def _first_part(window: ByteWindow, header: WavHeader) -> _Part:
    """A recorder that was killed leaves too small a size, and one over 4 GiB wraps around."""
    untagged = tags.without_last_tags(window)
    for end in range(header.size + header.data_bytes, window.size + 1, 1 << 32):
        if _holds_no_samples(untagged, header, end):
            # libsndfile decodes the byte that pads an odd chunk of GSM.
            is_padded = not header.layout and header.data_bytes % 2 and window.at(end, 1) == b"\0"
            return _Part(header, window.part(0, end + 1 if is_padded else end), 0)
        if _is_stray(untagged, header, end):
            return _Part(header, window.part(0, end), untagged.size - end)
    return _Part(header, window.part(0, max(untagged.size, header.size)), 0)


def _is_stray(window: ByteWindow, header: WavHeader, offset: int) -> bool:
    """Whether a short rest is unlike the samples before it, which a stale size would continue."""
    size, layout = window.size - offset, header.layout
    if size > _MOST_STRAY_BYTES:
        return False
    if not layout or size % layout.frame_bytes:
        return True
    before = min(header.data_bytes, _MOST_PADDING) // layout.frame_bytes * layout.frame_bytes
    return _peak(window.part(offset), layout) > 2 * _peak(
        window.part(offset - before, before), layout
    )


def _peak(data: ByteWindow, layout: PcmLayout) -> float:
    decoder = PcmDecoder("wav", data, layout)
    samples = np.zeros((decoder.known_length(), layout.channels), decoder.dtype)
    decoder.read_into(samples)
    return float(np.abs(samples.astype(float)).max(initial=0))


def _chunk_at(data: ByteWindow, offset: int, header: WavHeader) -> int | None:
    """The end of the chunk that starts here, perhaps after a byte of padding."""
    start = data.at(offset, 9)
    if start.startswith(b"\0"):
        start, offset = start[1:], offset + 1
    size = int.from_bytes(start[4:8], "big" if header.big_endian else "little")
    if not _CHUNK_NAME.match(start):
        return None
    is_known = start[:4] in (*_METADATA_CHUNKS, *MAGICS)
    return offset + 8 + size if is_known or offset + 8 + size <= data.size else None


def _holds_no_samples(window: ByteWindow, header: WavHeader, offset: int) -> bool:
    """Whether what follows is a chunk, a tag, text or padding."""
    if window.size - offset < 8 or window.at(offset, 12).lstrip(b"\0").startswith(tags.TAG_MARKS):
        return True
    if (end := _chunk_at(window, offset, header)) is not None:
        if window.at(offset, 5).lstrip(b"\0").startswith((*_METADATA_CHUNKS, *MAGICS)):
            return True
        # Loud samples can look like one chunk, but hardly like two.
        after = window.at(end, 12).lstrip(b"\0")
        if len(after) < 8 or after.startswith(tags.TAG_MARKS) or _CHUNK_NAME.match(after):
            return True
    is_short = window.size - offset <= _MOST_PADDING
    return is_short and bool(_TEXT_OR_PADDING.fullmatch(window.at(offset, _MOST_PADDING)))


def _next_file(window: ByteWindow, header: WavHeader, offset: int) -> int | None:
    """Where another WAV file was joined to this one."""
    for _ in range(_MOST_CHUNKS):
        offset = tags.after_tags(window, offset)
        start = window.at(offset, 13)
        padding = int(start.startswith(b"\0"))
        if start.startswith(MAGICS, padding) and start.startswith(b"WAVE", padding + 8):
            return offset + padding
        if (end := _chunk_at(window, offset, header)) is None:
            break
        offset = end
    return None


def _open_part(part: _Part) -> Decoder:
    header, data = part.header, part.whole.part(part.header.size)
    if header.layout:
        decoder = open_samples(header, data)
        decoder.unread_bytes = part.stray_bytes
        return decoder
    if header.tag == _MP3:
        decoder = open_mp3(data)
    else:
        from fastfeat.io.audio.sndfile import open_with_libraries

        decoder = open_with_libraries(part.whole, "wav")
        decoder.unread_bytes = max(data.size - header.data_bytes - header.data_bytes % 2, 0)
    decoder.unread_bytes += part.stray_bytes
    decoder.is_cut |= data.size < header.data_bytes < TO_THE_END
    return decoder


def open_samples(header: WavHeader, data: ByteWindow) -> Decoder:
    """`data` is the samples alone."""
    if not (layout := header.layout):
        raise InputError("WAV data in an archive must be PCM, float or G.711.")
    if layout.width == 4 and header.bits <= 24 and _fills_low_bytes(data, layout):
        layout = layout._replace(spare_high_bits=32 - header.bits)
    decoder = PcmDecoder("wav", data, layout)
    if header.data_bytes != TO_THE_END:
        decoder.promised = header.data_bytes // layout.frame_bytes
    return ScaledFloats(decoder) if layout.coding == "float" else decoder


def _fills_low_bytes(data: ByteWindow, layout: PcmLayout) -> bool:
    """The standard pads samples at the low end. ALSA's arecord pads them at the high end."""
    for block in data.blocks():
        words = np.frombuffer(block, ">u4" if layout.big_endian else "<u4", len(block) // 4)
        if words.any():
            return bool((words & 0xFF).any() and np.isin(words >> 24, (0, 0xFF)).all())
    return False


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
