"""AIFF, AU, Wave64 and CAF. libsndfile decodes them, but says nothing if their size is wrong."""

import struct
from typing import NamedTuple

from fastfeat.io.audio import tags
from fastfeat.io.audio.decoder import Decoder
from fastfeat.io.audio.sndfile import open_with_libraries
from fastfeat.io.audio.window import ByteWindow

_MOST_CHUNKS = 10_000
_MOST_PADDING = 1 << 12
# What programs that write to a pipe put in place of a size.
_SOX_PLACEHOLDERS = range(0x7EFF0000, 0x7F010000)
_HUGE = 1 << 60


class _ChunkStyle(NamedTuple):
    first: int  # The offset of the first chunk.
    header: struct.Struct  # A name and a size.
    size_includes_header: bool
    alignment: int
    sample_chunks: tuple[bytes, ...]


_STYLES = {
    "aiff": _ChunkStyle(12, struct.Struct(">4sI"), False, 2, (b"SSND", b"BODY")),
    "w64": _ChunkStyle(40, struct.Struct("<4s12xQ"), True, 8, (b"data",)),
    "caf": _ChunkStyle(8, struct.Struct(">4sQ"), False, 1, (b"data",)),
}


def _is_placeholder(size: int) -> bool:
    return size <= 0 or size == 0xFFFFFFFF or size in _SOX_PLACEHOLDERS or size >= _HUGE


def _stated_end_of_chunks(window: ByteWindow, style: _ChunkStyle) -> int | None:
    """The end of the samples, or of the whole chunks that follow them."""
    offset, end = style.first, None
    for _ in range(_MOST_CHUNKS):
        if len(header := window.at(offset, style.header.size)) < style.header.size:
            break
        name, size = style.header.unpack(header)
        offset += size if style.size_includes_header else len(header) + size
        if end is None and name in style.sample_chunks:
            if _is_placeholder(size - len(header) * style.size_includes_header):
                return None
            end = offset
        elif end is not None:
            if offset > window.size or name in (b"FORM", b"riff") or not name.strip().isalnum():
                break
            end = offset
        offset += -offset % style.alignment
    return end


def _stated_end_of_au(window: ByteWindow) -> int | None:
    header = window.at(0, 12).ljust(12, b"\0")
    start, size = struct.unpack(">4xII" if header.startswith(b".snd") else "<4xII", header)
    return None if _is_placeholder(size) else start + size


def open_container(window: ByteWindow, kind: str) -> Decoder:
    style = _STYLES.get(kind)
    end = _stated_end_of_chunks(window, style) if style else _stated_end_of_au(window)
    if not end:
        return open_with_libraries(tags.without_last_tags(window), kind)
    rest = tags.remainder(window, end)
    is_joined = window.at(0, 4) in rest.at(0, 12)
    # libsndfile reads Wave64 to the file's end, which is right only where the size is stale.
    is_stale_w64 = kind == "w64" and rest.size > 0 and not is_joined
    ends_with_samples = kind == "w64" and not is_stale_w64
    # libsndfile refuses a CAF that is shorter than it says.
    claimed_size = end if kind == "caf" and end > window.size else None
    content = window.part(0, end) if ends_with_samples else window
    decoder = open_with_libraries(content, kind, claimed_size)
    decoder.is_cut |= end > window.size
    if is_joined or (rest.size > _MOST_PADDING and not is_stale_w64):
        decoder.unread_bytes = rest.size
    return decoder
