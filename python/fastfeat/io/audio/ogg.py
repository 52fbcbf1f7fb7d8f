"""Ogg (RFC 3533). libsndfile decodes only the first of chained streams and passes over lost pages,
so the pages are checked here first."""

import contextlib
import struct
import weakref
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from fastfeat._base.errors import InputError
from fastfeat.io.audio.converting import chain
from fastfeat.io.audio.decoder import Decoder
from fastfeat.io.audio.flac import open_flac
from fastfeat.io.audio.window import ByteWindow, Spool, WindowScanner

MAGIC = b"OggS"

_HEADER = struct.Struct("<5xB8xII4sB")
_FIRST_PAGE, _LAST_PAGE = 2, 4
_BITS_REVERSED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))
_FLAC_MARK, _FLAC_PREFIX = b"\x7fFLAC", 9
_MOST_BAD_PAGES = 1000


class _Page(NamedTuple):
    start: int
    content: int  # Where its header ends.
    end: int
    flags: int
    stream: int
    number: int


@dataclass
class _Link:
    """One file of a chain. With video, it has several streams."""

    start: int
    end: int
    next_pages: dict[int, int] = field(default_factory=dict)  # Of the streams that have not ended.
    lost_at: int | None = None


def _checksum(page: bytes) -> bytes:
    """Ogg's CRC is zlib's with every bit in the other order, and without its inversions."""
    crc = zlib.crc32(page.translate(_BITS_REVERSED), 0xFFFFFFFF) ^ 0xFFFFFFFF
    return crc.to_bytes(4, "big").translate(_BITS_REVERSED)


def _intact_page(data: WindowScanner, start: int) -> _Page | None:
    if len(header := data.at(start, _HEADER.size)) < _HEADER.size:
        return None
    flags, stream, number, checksum, segments = _HEADER.unpack(header)
    size = len(header) + segments + sum(data.at(start + len(header), segments))
    page = data.at(start, size)
    if _checksum(page[:22] + bytes(4) + page[26:]) != checksum:
        return None
    return _Page(start, start + len(header) + segments, start + size, flags, stream, number)


def _intact_pages(window: ByteWindow) -> Iterator[_Page]:
    data, offset, bad_pages = WindowScanner(window), 0, 0
    while (offset := data.find(MAGIC, offset)) < data.size:
        if page := _intact_page(data, offset):
            yield page
            offset = page.end
        elif (bad_pages := bad_pages + 1) > _MOST_BAD_PAGES:
            raise InputError("The Ogg file is damaged throughout.")
        else:
            offset += 1


def _links(window: ByteWindow) -> list[_Link]:
    links: list[_Link] = []
    among_first_pages = False
    for page in _intact_pages(window):
        is_first = bool(page.flags & _FIRST_PAGE)
        if is_first and not among_first_pages:
            links.append(_Link(page.start, page.end))
        among_first_pages = is_first
        if not links:
            break
        link = links[-1]
        if not is_first and page.number != link.next_pages.get(page.stream):
            link.lost_at = link.lost_at or link.end
        link.next_pages[page.stream] = page.number + 1
        if page.flags & _LAST_PAGE:
            del link.next_pages[page.stream]
        link.end = page.end
    if not links:
        raise InputError("The Ogg file is cut short or damaged: its first page is not whole.")
    return links


def _open_flac_in_ogg(window: ByteWindow) -> Decoder | None:
    """Its packets, end to end, are a FLAC file after a short prefix. libsndfile cannot read it."""
    pages = _intact_pages(window)
    first = next(pages)
    if not (start := window.at(first.content, first.end - first.content)).startswith(_FLAC_MARK):
        return None
    with contextlib.ExitStack() as resources:
        spool = resources.enter_context(contextlib.closing(Spool()))
        spool.write(start[_FLAC_PREFIX:])
        for page in pages:
            if page.stream == first.stream:
                spool.write(window.at(page.content, page.end - page.content))
        decoder = open_flac(spool.window())
        weakref.finalize(decoder, resources.pop_all().close)
        return decoder


def _open_link(window: ByteWindow, link: _Link) -> Decoder:
    from fastfeat.io.audio.sndfile import open_with_libraries

    part = window.part(link.start, link.end - link.start)
    decoder = _open_flac_in_ogg(part) or open_with_libraries(part, "ogg")
    decoder.is_cut |= bool(link.next_pages)
    if link.lost_at:
        decoder.flaws.append(f"has lost an Ogg page at byte {link.lost_at}; using the rest")
    return decoder


def open_ogg(window: ByteWindow) -> Decoder:
    links = _links(window)
    # The first page of a further link may be all that is left of it.
    ends_in_a_page = window.at(links[-1].end, len(MAGIC)) == MAGIC
    decoder = chain(partial(_open_link, window, link) for link in links)
    decoder.is_cut |= ends_in_a_page
    return decoder
