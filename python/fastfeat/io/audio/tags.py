"""ID3 and APE tags, which programs put before or after audio of any format."""

import re

from fastfeat.io.audio.window import ByteWindow, WindowScanner

TAG_MARKS = (b"ID3", b"TAG", b"APETAGEX", b"LYRICSBEGIN")

_ID3_HEADER, _OLD_ID3, _APE_HEADER = 10, 128, 32
_HAS_FOOTER, _IS_APE_HEADER, _HAS_APE_HEADER = 0x10, 0x20, 0x80
# Samples may spell TAG by chance, but not with a year in its place too.
_WHOLE_OLD_ID3 = re.compile(rb"(?s)TAG.{90}[0-9 \0]{4}.{31}")
_LYRICS_FOOTER = re.compile(rb"([0-9]{6})LYRICS200\Z")
_MOST_TAGS = 100


def tag_size(start: bytes) -> int:
    """Of the tag whose first 32 bytes these are, or 0."""
    if start.startswith(b"ID3") and len(start) >= _ID3_HEADER and max(start[6:10]) < 0x80:
        size = start[6] << 21 | start[7] << 14 | start[8] << 7 | start[9]
        return size + _ID3_HEADER * (2 if start[5] & _HAS_FOOTER else 1)
    if start.startswith(b"APETAGEX") and len(start) >= _APE_HEADER:
        rest = int.from_bytes(start[12:16], "little") if start[23] & _IS_APE_HEADER else 0
        return _APE_HEADER + rest
    return _OLD_ID3 if start.startswith(b"TAG") else 0


def after_tags(data: ByteWindow | WindowScanner, offset: int) -> int:
    """The first offset from this one at which no whole tag starts."""
    for _ in range(_MOST_TAGS):
        if not 0 < (size := tag_size(data.at(offset, _APE_HEADER))) <= data.size - offset:
            break
        offset += size
    return offset


def _last_tag_size(ending: bytes) -> int:
    """Of the tag whose last 128 bytes these are, or 0."""
    footer = ending[-_APE_HEADER:]
    if footer.startswith(b"APETAGEX") and len(footer) == _APE_HEADER:
        header = _APE_HEADER if footer[23] & _HAS_APE_HEADER else 0
        return header + int.from_bytes(footer[12:16], "little")
    if lyrics := _LYRICS_FOOTER.search(footer):
        return int(lyrics[1]) + len(lyrics[0])
    return _OLD_ID3 if _WHOLE_OLD_ID3.fullmatch(ending) else 0


def without_last_tags(window: ByteWindow) -> ByteWindow:
    """Some tags have no mark at their start, and can be found only from the end."""
    for _ in range(_MOST_TAGS):
        size = _last_tag_size(window.at(max(window.size - _OLD_ID3, 0), _OLD_ID3))
        if not 0 < size <= window.size:
            break
        window = window.part(0, window.size - size)
    return window


def remainder(window: ByteWindow, offset: int) -> ByteWindow:
    """What follows the audio that ends at `offset`. It is empty if that is only tags or zeros."""
    rest = without_last_tags(window.part(after_tags(window, offset)))
    is_blank = not any(block.strip(b"\0") for block in rest.blocks())
    return rest.part(0, 0) if is_blank else rest
