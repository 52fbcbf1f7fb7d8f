"""Ogg, Matroska and MP4. The core finds their packets, and decodes Opus, Vorbis and AAC."""

import contextlib
import weakref
from collections.abc import Callable, Iterator
from functools import partial

from fastfeat import _core
from fastfeat._base.errors import InputError
from fastfeat.io.audio import tags
from fastfeat.io.audio.converting import chain
from fastfeat.io.audio.decoder import FLOAT32, Decoder, Frames
from fastfeat.io.audio.flac import open_flac
from fastfeat.io.audio.window import ByteWindow, Spool

OGG_MAGIC, MATROSKA_MAGIC = b"OggS", b"\x1a\x45\xdf\xa3"

_FLAC_PREFIX = 9


class NativePackets(Decoder):
    def __init__(self, format: str, stream: "_core.PacketStream") -> None:
        super().__init__(format, stream.rate, stream.channels, FLOAT32)
        self._stream, self.promised = stream, stream.length
        self.note_gap(*stream.longest_gap)

    def prefer(self, rate: int | None, mono: bool) -> None:
        stream = self._stream
        stream.prefer(rate or 0, mono)
        self.rate, self.channels, self.promised = stream.rate, stream.channels, stream.length

    def read_into(self, out: Frames) -> int:
        return self._stream.read_into(out)

    def known_length(self) -> int:
        return self._stream.length

    def seek(self, position: int) -> None:
        self._stream.seek(position)


def _open_natively(window: ByteWindow, track: "_core.Track") -> Decoder | None:
    from fastfeat.io.audio.libraries import load_library_for

    stream = None
    if load_library_for(track.codec):
        stream = _core.open_packets(window, track, None)
    elif track.codec == "opus":
        from fastfeat.io.audio.sndfile import decode_opus

        stream = _core.open_packets(window, track, decode_opus)
    return NativePackets(track.codec, stream) if stream else None


def _open_flac_in_ogg(window: ByteWindow, track: "_core.Track") -> Decoder:
    """Its packets, end to end, are a FLAC file after a short prefix."""
    with contextlib.ExitStack() as resources:
        spool = resources.enter_context(contextlib.closing(Spool()))
        track.for_each_packet(window, spool.write)
        decoder = open_flac(spool.window().part(_FLAC_PREFIX))
        weakref.finalize(decoder, resources.pop_all().close)
        return decoder


def _open_ogg_with_libraries(window: ByteWindow, track: "_core.Track") -> Decoder:
    from fastfeat.io.audio import pyav

    # libsndfile passes over lost pages, and knows nothing of a picture's clock.
    if pyav.is_installed() and (track.lost_page or not track.codec):
        return pyav.open_media(window, "ogg")
    if track.lost_page:
        raise InputError(
            f"The file has lost an Ogg page at byte {track.lost_page}. To read the rest at the "
            "right times, install fastfeat with its [av] extra."
        )
    from fastfeat.io.audio.sndfile import open_with_libraries

    return open_with_libraries(window, "ogg")


def _open_ogg_link(window: ByteWindow, track: "_core.Track", ends_file: bool) -> Decoder:
    if track.codec == "flac":
        decoder = _open_flac_in_ogg(window, track)
    else:
        decoder = _open_natively(window, track) or _open_ogg_with_libraries(window, track)
    # Some recorders never mark the last page, while a cut hardly ever falls between two.
    if track.is_cut and ends_file:
        decoder.flaws.append("has no mark of its end, so it may be shorter than it was")
    else:
        decoder.is_cut |= track.is_cut
    if track.lost_page:
        decoder.flaws.insert(0, f"has lost an Ogg page at byte {track.lost_page}")
    return decoder


def open_ogg(window: ByteWindow) -> Decoder:
    links: list[Callable[[], Decoder]] = []
    while True:
        try:
            track = _core.read_ogg(window)
        except _core.BadAudio:
            if not links:
                raise
            break
        ends_file = track.end == window.size
        links.append(partial(_open_ogg_link, window.part(0, track.end), track, ends_file))
        if (window := window.part(track.end)).at(0, 4) != OGG_MAGIC:
            return chain(links)
    # The start of a further link is all that is left of it.
    decoder = chain(links)
    decoder.is_cut = True
    return decoder


def _open_media(window: ByteWindow, track: "_core.Track", demuxer: str, name: str) -> Decoder:
    from fastfeat.io.audio.pyav import open_media

    window = window.part(0, track.end)
    decoder = _open_natively(window, track) or open_media(
        window, demuxer, f"This file is {name}, which"
    )
    decoder.is_cut |= track.is_cut
    return decoder


def _matroska_parts(window: ByteWindow) -> Iterator[Callable[[], Decoder]]:
    while window.at(0, 4) == MATROSKA_MAGIC:
        track = _core.read_matroska(window)
        yield partial(_open_media, window, track, "matroska", "WebM or Matroska")
        window = window.part(tags.after_tags(window, track.end))


def open_matroska(window: ByteWindow) -> Decoder:
    return chain(_matroska_parts(tags.without_last_tags(window)))


def open_mp4(window: ByteWindow) -> Decoder:
    window = tags.without_last_tags(window)
    track = _core.read_mp4(window)
    decoder = _open_media(window, track, "mov", "MP4 or M4A (AAC)")
    decoder.unread_bytes = window.size - track.end
    return decoder
