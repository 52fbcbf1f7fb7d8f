"""ID3 and APE tags, which programs put before or after audio of any format."""

from fastfeat.io.audio.window import ByteWindow, WindowScanner

TAG_MARKS = (b"ID3", b"TAG", b"APETAGEX", b"LYRICSBEGIN")

_ID3_HEADER, _OLD_ID3, _APE_HEADER = 10, 128, 32
_HAS_FOOTER, _IS_APE_HEADER = 0x10, 0x20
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
