"""The members of a tar file: POSIX, pax and GNU headers.

`tarfile` spends longer on an utterance's headers than we do on its features, and takes a cut or
damaged archive for a complete one.
"""

import posixpath
import re
from collections.abc import Iterator
from typing import NamedTuple

from fastfeat._base.errors import InputError
from fastfeat._base.textfile import decode
from fastfeat.io.packed import HEADER_BYTES, Forward, is_tar_header, room_for, tar_number, too_large

_LONGEST_EXTENSION = 1 << 20
_FILES = (b"0", b"\0", b"7")
_WITHOUT_DATA = (b"1", b"2", b"3", b"4", b"5", b"6")
_HARD_LINK, _SOFT_LINK, _FOLDER, _PAX = b"1", b"2", b"5", b"x"
_LONG_NAMES = {b"L": b"path", b"K": b"linkpath"}
_OF_NO_USE = (b"g", b"V")
_PAX_START = re.compile(rb"(\d{1,9}) ([^=]{1,256})=")


class Member(NamedTuple):
    name: str
    offset: int  # Of its data.
    size: int
    is_file: bool  # False for links and the like. Folders are left out.
    target: str = ""  # The member that it is a link to.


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


def _next_archive(stream: Forward) -> bytes:
    """Past the zeros that end an archive: the header of one that was joined to it with `cat`."""
    while (block := stream.read_some(HEADER_BYTES)) and not block.strip(b"\0"):
        pass
    return block


def _member(header: bytes, extended: dict[bytes, bytes], offset: int, size: int) -> Member:
    kind, name = header[156:157], decode(extended.get(b"path") or _name(header))
    if kind not in (_HARD_LINK, _SOFT_LINK):
        is_sparse = any(key.startswith(b"GNU.sparse") for key in extended)
        return Member(name, offset, size, kind in _FILES and not is_sparse)
    target = decode(extended.get(b"linkpath") or header[157:257].partition(b"\0")[0])
    if kind == _SOFT_LINK:
        target = posixpath.join(posixpath.dirname(name), target)
    return Member(name, offset, 0, False, posixpath.normpath(target))


def members(stream: Forward) -> Iterator[Member]:
    """In order. The caller may read a member's data before it asks for the next."""
    at, room = 0, room_for(stream.size)
    extended: dict[bytes, bytes] = {}  # What earlier headers said of the coming member.
    while True:
        header = stream.read(at, HEADER_BYTES)
        if not header[0] and not header.strip(b"\0") and not (header := _next_archive(stream)):
            return
        kind, offset = header[156:157], stream.position
        is_valid = is_tar_header(header)
        size = tar_number(header[124:136]) if is_valid and kind not in _WITHOUT_DATA else 0
        if (long_size := extended.get(b"size", b"")[:18]).isdigit() and kind in _FILES:
            size = int(long_size)
        is_extension = kind == _PAX or kind in _LONG_NAMES
        if not is_valid or not 0 <= size < (_LONGEST_EXTENSION if is_extension else 2**60):
            at = offset - len(header)
            raise InputError(f"There is no tar header at byte {at}: the archive is damaged.")
        if (room := room - HEADER_BYTES - size * is_extension) < 0:
            raise too_large("Its headers", stream.size)
        if kind in _LONG_NAMES:
            extended[_LONG_NAMES[kind]] = stream.read(offset, size).rstrip(b"\0")
        elif kind == _PAX:
            extended |= _pax_fields(stream.read(offset, size))
        elif kind not in _OF_NO_USE:
            if kind != _FOLDER:
                yield _member(header, extended, offset, size)
            extended = {}
        at = offset + -(-size // HEADER_BYTES) * HEADER_BYTES
