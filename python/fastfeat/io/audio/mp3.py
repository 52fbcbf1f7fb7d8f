"""MP3 and MP2. libsndfile decodes them, but stops at a length that may be a guess or the first of
several joined files, so the frames are counted here first (ISO/IEC 11172-3 and 13818-3)."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from fastfeat._base.errors import InputError
from fastfeat.io.audio import tags
from fastfeat.io.audio.converting import chain
from fastfeat.io.audio.decoder import Decoder
from fastfeat.io.audio.window import ByteWindow, WindowScanner

_RATES = {3: (44100, 48000, 32000), 2: (22050, 24000, 16000), 0: (11025, 12000, 8000)}
_MPEG_1 = 3
# In kbit/s, by layer.
_BIT_RATES = {
    1: tuple(range(32, 449, 32)),
    2: (32, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 384),
    3: (32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320),
}
_LOW_BIT_RATES = {
    1: (32, 48, 56, 64, 80, 96, 112, 128, 144, 160, 176, 192, 224, 256),
    2: (8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160),
    3: (8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160),
}
_FRAMES_THAT_CONVINCE = 4
_MOST_LEADING_JUNK = 1 << 16
_MOST_TRAILING_JUNK = 1 << 11
_MOST_DAMAGED_PLACES = 1000
# No frame is this many times the size of another, so libsndfile's guess cannot fall short.
_OVERSTATEMENT = 64


class _Sound(NamedTuple):
    rate: int
    channels: int
    frame_samples: int


class _Frame(NamedTuple):
    sound: _Sound
    size: int
    info_offset: int  # Where an encoder's Xing header would be.


@dataclass
class _Run:
    """Frames that follow one another without a gap."""

    start: int
    end: int
    sound: _Sound
    frames: int = 0  # Of audio.
    info_bytes: int = 0  # The size of a first frame that holds a Xing header in place of audio.
    stated_frames: int | None = None
    is_cut: bool = False


@functools.lru_cache(4096)
def _parse_frame(header: bytes) -> _Frame | None:
    if len(header) < 4 or header[0] != 0xFF or header[1] < 0xE0:
        return None
    version, layer = header[1] >> 3 & 3, 4 - (header[1] >> 1 & 3)
    bit_rate_code, rate_code, padding = header[2] >> 4, header[2] >> 2 & 3, header[2] >> 1 & 1
    if version not in _RATES or layer == 4 or bit_rate_code in (0, 15) or rate_code == 3:
        return None
    full = version == _MPEG_1
    bit_rate = 1000 * (_BIT_RATES if full else _LOW_BIT_RATES)[layer][bit_rate_code - 1]
    rate, channels = _RATES[version][rate_code], 1 if header[3] >> 6 == 3 else 2
    samples = {1: 384, 2: 1152, 3: 1152 if full else 576}[layer]
    slot = 4 if layer == 1 else 1
    size = (samples // 8 // slot * bit_rate // rate + padding) * slot
    side_bytes = ((17, 32) if full else (9, 17))[channels - 1]
    return _Frame(_Sound(rate, channels, samples), size, 4 + side_bytes)


def _starts_run(data: WindowScanner, offset: int, may_be_short: bool) -> bool:
    """A sync word alone is common in any data."""
    first = _parse_frame(data.at(offset, 4))
    for count in range(_FRAMES_THAT_CONVINCE):
        frame = _parse_frame(data.at(offset, 4))
        if not (first and frame and frame.sound == first.sound):
            return may_be_short and count > 0 and tags.after_tags(data, offset) >= data.size
        offset += frame.size
    return True


def _find_run(data: WindowScanner, offset: int, limit: int) -> int | None:
    if _starts_run(data, offset, may_be_short=True):
        return offset
    while (offset := data.find(b"\xff", offset + 1)) < limit:
        if _starts_run(data, offset, may_be_short=False):
            return offset
    return None


def has_frames(window: ByteWindow) -> bool:
    start = WindowScanner(window.part(0, 2 * _MOST_LEADING_JUNK))
    return _find_run(start, 0, min(start.size, _MOST_LEADING_JUNK)) is not None


def _follow_run(data: WindowScanner, start: int) -> _Run:
    run = None
    offset = start
    while frame := _parse_frame((head := data.at(offset, 48))[:4]):
        info = head[frame.info_offset :]
        has_info = info.startswith((b"Xing", b"Info"))
        if run and (has_info or frame.sound != run.sound):
            break
        run = run or _Run(start, start, frame.sound)
        if offset + frame.size > data.size:
            run.is_cut = True
            break
        if has_info:
            run.info_bytes = frame.size
            if int.from_bytes(info[4:8], "big") & 1:
                run.stated_frames = int.from_bytes(info[8:12], "big") or None
        else:
            run.frames += 1
        run.end = offset = offset + frame.size
    assert run is not None
    run.is_cut |= len(head) < 4 and head.startswith(b"\xff")
    return run


def _runs(data: WindowScanner, damaged_at: list[int]) -> Iterator[_Run]:
    """Adds to `damaged_at` each place where something that is no tag interrupts the frames."""
    end = 0
    while (after_tags := tags.after_tags(data, end)) < data.size:
        start = _find_run(data, after_tags, data.size)
        gap = (data.size if start is None else start) - after_tags
        if 0 < end == after_tags and gap > (_MOST_TRAILING_JUNK if start is None else 0):
            damaged_at.append(end)
        if len(damaged_at) > _MOST_DAMAGED_PLACES:
            raise InputError(f"The MP3 is damaged throughout, from byte {damaged_at[0]}.")
        if start is None:
            return
        yield (run := _follow_run(data, start))
        if run.is_cut:
            return
        end = run.end


def _open_run(window: ByteWindow, run: _Run) -> Decoder:
    from fastfeat.io.audio.sndfile import open_sndfile

    # Encoders differ by one in what they count.
    if run.stated_frames and run.frames <= run.stated_frames + 1:
        decoder = open_sndfile(window)
        if run.frames + 1 == run.stated_frames:
            decoder.promised = None
    else:
        audio = window.part(run.info_bytes)
        decoder, length = open_sndfile(audio), run.frames * run.sound.frame_samples
        if (decoder.promised or 0) < length:
            decoder.close()
            decoder = open_sndfile(audio, claimed_size=_OVERSTATEMENT * audio.size)
        decoder.promised = length
    return decoder


def open_mp3(window: ByteWindow) -> Decoder:
    damaged_at: list[int] = []
    window = tags.without_last_tags(window)
    found = list(_runs(WindowScanner(window), damaged_at))
    runs = [run for run in found if run.frames > 1]  # libsndfile cannot open a lone frame.
    if not runs:
        raise InputError("The MP3 is cut short or damaged: it has no run of whole frames.")
    decoder = chain(
        functools.partial(_open_run, window.part(run.start, run.end - run.start), run)
        for run in runs
    )
    decoder.is_cut = found[-1].is_cut
    last = found[-1]
    # Without a count of frames, zeros may be the part of a download that never came.
    is_padded = bool(last.stated_frames) and not tags.remainder(window, last.end).size
    if damaged_at and not (is_padded and damaged_at[0] == last.end):
        decoder.flaws.append(f"is damaged at byte {damaged_at[0]}; using the rest")
    return decoder
