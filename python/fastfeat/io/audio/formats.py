"""Tells a format by its first bytes, and hands it to its module."""

import os
import re
from collections.abc import Callable
from functools import partial

from fastfeat._base.errors import InputError
from fastfeat.io.audio import flac, mp3, packets, sphere, tags, wav
from fastfeat.io.audio.converting import chain
from fastfeat.io.audio.decoder import Decoder, UnrecognisedAudio
from fastfeat.io.audio.window import ByteWindow

Opener = Callable[[ByteWindow], Decoder]
_Signatures = tuple[tuple[bytes, Opener], ...]  # Each pattern is compiled when its turn comes.

# For finding audio in a folder. What a file is never depends on these.
AUDIO_SUFFIXES = frozenset(
    f".{suffix}"
    for suffixes in (
        "wav wave rf64 w64 flac sph nist wv1 wv2 shn aif aiff aifc au snd caf wv ape",
        "mp3 mp2 ogg oga opus spx m4a m4b aac mka wma amr ac3",
        "mp4 m4v mov 3gp webm mkv ogv avi wmv flv mpg mpeg ts",
    )
    for suffix in suffixes.split()
)

# Codecs that never have a header, and are always 8 kHz mono.
_HEADERLESS_CODECS = {
    ".gsm": "GSM610",
    ".vox": "VOX_ADPCM",
    ".vox8": "VOX_ADPCM",
    ".vox6": "VOX_ADPCM",
}
_OFTEN_HEADERLESS = (".raw", ".pcm", ".au", ".snd", ".ul", ".al", ".sln")
_SIGNATURE_BYTES = 512


def _open_container(kind: str, window: ByteWindow) -> Decoder:
    from fastfeat.io.audio.containers import open_container

    return open_container(window, kind)


def _open_media(demuxer: str, description: str, window: ByteWindow) -> Decoder:
    from fastfeat.io.audio.pyav import open_media

    return open_media(tags.without_last_tags(window), demuxer, f"This file is {description}, which")


_SIGNATURES: _Signatures = (
    (rb"RIFF....AVI ", partial(_open_media, "avi", "AVI")),
    (b"|".join(wav.MAGICS), wav.open_wav),
    (rb"fLaC", flac.open_flac),
    (sphere.MAGIC, sphere.open_sphere),
    (packets.OGG_MAGIC, packets.open_ogg),
    (rb"FORM", partial(_open_container, "aiff")),
    (rb"\.snd|dns\.", partial(_open_container, "au")),
    (rb"riff\x2e\x91", partial(_open_container, "w64")),
    (rb"caff", partial(_open_container, "caf")),
    (rb"....(ftyp|moov|mdat|wide)", packets.open_mp4),
    (packets.MATROSKA_MAGIC, packets.open_matroska),
    (rb"\x30\x26\xb2\x75\x8e\x66", partial(_open_media, "asf", "Windows Media")),
    (rb"FLV\x01", partial(_open_media, "flv", "Flash video")),
    (rb"\0\0\x01\xba", partial(_open_media, "mpeg", "MPEG video")),
    (rb"G[\x40-\x5f].{186}G.{187}G", partial(_open_media, "mpegts", "an MPEG transport stream")),
    (rb"#!AMR", partial(_open_media, "amr", "AMR")),
    (rb"wvpk", partial(_open_media, "wv", "WavPack")),
    (rb"MAC [\x00-\xff]\x0f", partial(_open_media, "ape", "Monkey's Audio")),
    (rb"ajkg", partial(_open_media, "shn", "shorten without a SPHERE header")),
)
# Too short to be believed before the others have been tried.
_WEAK_SIGNATURES: _Signatures = (
    (rb"\xff[\xf0\xf1\xf8\xf9]", partial(_open_media, "aac", "AAC")),
    (rb"\x0b\x77", partial(_open_media, "ac3", "AC-3")),
)
_HTK_WAVEFORM = re.compile(rb"(?s).{8}\0\x02\0\0")


def _by_signature(window: ByteWindow, signatures: _Signatures) -> Opener | None:
    start = window.at(0, _SIGNATURE_BYTES)
    return next((each for mark, each in signatures if re.match(mark, start, re.DOTALL)), None)


def open_decoder(window: ByteWindow, name: str) -> Decoder:
    if not window.size:
        raise InputError("The file or pipe is empty: it holds no audio.")
    if opener := _by_signature(window, _SIGNATURES):
        return _open_joined(opener, window)
    untagged = window.part(tags.after_tags(window, 0))
    if opener := _by_signature(untagged, _SIGNATURES):
        return _open_joined(opener, untagged)
    return _open_unmarked(untagged, name)


def _open_joined(opener: Opener, window: ByteWindow) -> Decoder:
    """Where a file's header leaves bytes unread, they may be more files of its kind."""
    decoder, parts = opener(window), []
    while unread := decoder.unread_bytes:
        end = tags.without_last_tags(window).size - unread
        starts = (end, end + 1)  # A byte may pad an odd size.
        start = next(
            (at for at in starts if _by_signature(window.part(at), _SIGNATURES) is opener), 0
        )
        if start <= 0:
            break
        decoder.close()
        parts.append(partial(opener, window.part(0, end)))
        decoder = opener(window := window.part(start))
    if not parts:
        return decoder
    decoder.close()
    return chain([*parts, partial(opener, window)])


def _open_unmarked(window: ByteWindow, name: str) -> Decoder:
    suffix = os.path.splitext(name)[1].lower()
    if codec := _HEADERLESS_CODECS.get(suffix):
        from fastfeat.io.audio import sndfile

        rate = 6000 if suffix == ".vox6" else 8000
        return sndfile.open_sndfile(
            window, format="RAW", subtype=codec, channels=1, samplerate=rate
        )
    if mp3.has_frames(window, after_junk=False):
        return mp3.open_mp3(window)
    if decoder := flac.open_bare_frames(window):
        return decoder
    if mp3.has_frames(window):
        return mp3.open_mp3(window)
    if suffix not in _OFTEN_HEADERLESS:
        if opener := _by_signature(window, _WEAK_SIGNATURES):
            return opener(window)
        if decoder := _open_rare_format(window):
            return decoder
    raise _unrecognised(suffix)


def _open_rare_format(window: ByteWindow) -> Decoder | None:
    from fastfeat.io.audio import sndfile

    # libsndfile takes any two bytes that could start an MP3 frame for one.
    if window.at(0, 1) == b"\xff" and window.at(2, 1) >= b"\x10":
        return None
    try:
        return sndfile.open_sndfile(window)
    except UnrecognisedAudio:
        return None


def _unrecognised(suffix: str) -> InputError:
    if suffix in _OFTEN_HEADERLESS:
        return UnrecognisedAudio(
            "This is not a recognised audio format: it has no header to give its rate and coding. "
            "State them in a pipe, such as `sox -t raw -r 16000 -e signed -b 16 FILE -t wav - |`."
        )
    return UnrecognisedAudio(
        "This is not a recognised audio format. Convert it to WAV or FLAC, or read it "
        "through a pipe such as `ffmpeg -i FILE -f wav - |`."
    )


def refuse_unless_audio(start: bytes, name: str) -> None:
    """Judge a stream by its first bytes, before the rest is stored."""
    window = ByteWindow.of_bytes(start)
    if _by_signature(window, _SIGNATURES + _WEAK_SIGNATURES):
        return
    # What follows a tag is out of sight, and HTK is told by its length.
    if start.startswith(b"ID3") or _HTK_WAVEFORM.match(start):
        return
    try:
        if not mp3.has_frames(window):
            _open_unmarked(window, name).close()
    except UnrecognisedAudio:
        raise
    except InputError:
        pass  # It may be whole once the rest has come.
