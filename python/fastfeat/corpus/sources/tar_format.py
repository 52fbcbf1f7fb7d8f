"""The members of a tar file: POSIX, pax and GNU headers.

`tarfile` spends longer on an utterance's headers than we do on its features, and takes a cut or
damaged archive for a complete one.
"""

import re
import zlib
from collections.abc import Iterator
from typing import IO, NamedTuple

from fastfeat._base.errors import InputError
from fastfeat._base.textfile import decode

_BLOCK = 512
_ADLER_PRIME = 65521
_LONGEST_EXTENSION = 1 << 20
_FILES = (b"0", b"\0", b"7")
_WITHOUT_DATA = (b"1", b"2", b"3", b"4", b"5", b"6")
_FOLDER, _LONG_NAME, _PAX = b"5", b"L", b"x"
_OF_NO_USE = (b"g", b"K", b"V")
_PAX_START = re.compile(rb"(\d{1,9}) ([^=]+)=")


class Member(NamedTuple):
    name: str
    offset: int  # Of its data.
    size: int
    is_file: bool  # False for links and the like. Folders are left out.


def _number(field: bytes) -> int:
    if field[0] == 0x80:  # GNU's form for sizes of 8 GiB and more.
        return int.from_bytes(field[1:], "big")
    digits = field.partition(b"\0")[0].strip() or b"0"
    return -1 if digits.strip(b"01234567") else int(digits, 8)


def is_header(block: bytes) -> bool:
    if len(block) < _BLOCK:
        return False
    # The checksum is the sum of the bytes, its own counted as spaces. Adler-32 finds that quickly:
    # its low half is the sum modulo a prime.
    total = zlib.adler32(block[:148] + b" " * 8 + block[156:], 0) & 0xFFFF
    return _number(block[148:156]) % _ADLER_PRIME == total


def _name(header: bytes) -> bytes:
    name = header[:100].partition(b"\0")[0]
    if header[257:263] == b"ustar\0" and header[345]:
        return header[345:500].partition(b"\0")[0] + b"/" + name
    return name


def _pax_fields(data: bytes) -> dict[bytes, bytes]:
    fields, at = {}, 0
    while (found := _PAX_START.match(data, at)) and at + int(found[1]) > found.end():
        at += int(found[1])
        fields[found[2]] = data[found.end() : at - 1]
    return fields


def read_exactly(file: IO[bytes], offset: int, size: int) -> bytes:
    file.seek(offset)
    data = file.read(size)
    if len(data) < size:
        raise InputError(f"The archive is cut short before byte {offset + size}.")
    return data


def _next_archive(file: IO[bytes], at: int) -> int | None:
    """Past the zeros that end an archive: where one starts that was joined to it with `cat`."""
    file.seek(at)
    while block := file.read(_BLOCK):
        if block.strip(b"\0"):
            return at
        at += _BLOCK
    return None


def members(file: IO[bytes]) -> Iterator[Member]:
    """In order. The caller may read a member's data before it asks for the next."""
    at: int | None = 0
    extended: dict[bytes, bytes] = {}  # What earlier headers said of the coming member.
    while at is not None:
        header = read_exactly(file, at, _BLOCK)
        if not header[0] and not header.strip(b"\0"):
            at = _next_archive(file, at + _BLOCK)
            continue
        kind, offset = header[156:157], at + _BLOCK
        size = 0 if kind in _WITHOUT_DATA else _number(header[124:136])
        if (long_size := extended.get(b"size", b"")[:18]).isdigit() and kind in _FILES:
            size = int(long_size)
        is_extension = kind in (_LONG_NAME, _PAX)
        if not is_header(header) or not 0 <= size < (_LONGEST_EXTENSION if is_extension else 2**60):
            raise InputError(f"There is no tar header at byte {at}: the archive is damaged.")
        if kind == _LONG_NAME:
            extended[b"path"] = read_exactly(file, offset, size).rstrip(b"\0")
        elif kind == _PAX:
            extended |= _pax_fields(read_exactly(file, offset, size))
        elif kind not in _OF_NO_USE:
            name = decode(extended.get(b"path") or _name(header))
            is_sparse = any(key.startswith(b"GNU.sparse") for key in extended)
            extended = {}
            if kind != _FOLDER:
                yield Member(name, offset, size, kind in _FILES and not is_sparse)
        at = offset + -(-size // _BLOCK) * _BLOCK
