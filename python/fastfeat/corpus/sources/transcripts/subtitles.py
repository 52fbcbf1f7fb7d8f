"""Reads the cues of SRT and WebVTT files."""

import html
import io
import re
import warnings
from typing import Any, NamedTuple

from fastfeat._base.errors import InputError
from fastfeat._base.textfile import read_text

_TIMING_LINE = re.compile(r"^[ \t]*\d[\d:.,]*[ \t]*-->", re.MULTILINE)
_VOICE = re.compile(r"<v(?:\.[^\s>]*)?[ \t]([^<>]{1,200})>")
_TAG = re.compile(r"<[^<>]*>")


class Cue(NamedTuple):
    start: float
    end: float
    text: str
    speaker: str | None = None


def _check_count(path: str, text: str, cues: int) -> None:
    """Both libraries pass over a cue whose times they cannot read."""
    if (timed := len(_TIMING_LINE.findall(text))) > cues:
        raise InputError(
            f"{path}: the times of {timed - cues} of its {timed} cues cannot be read. "
            "Write them as 00:01:02,345 in SRT, and as 00:01:02.345 in WebVTT."
        )
    if not cues:
        raise InputError(f"{path} has no subtitles. Name a plain transcript .txt.")


def read_srt(path: str) -> list[Cue]:
    from pysubs2 import SSAFile

    text = read_text(path, strict=True, utf16=True)
    with warnings.catch_warnings():
        # It warns of any line with one time in it. `_check_count` finds the cues that it lost.
        warnings.filterwarnings("ignore", module="pysubs2")
        events = SSAFile.from_string(text, format_="srt").events
    _check_count(path, text, len(events))
    return [Cue(e.start / 1000, e.end / 1000, html.unescape(e.plaintext)) for e in events]


def _seconds(timestamp: Any) -> float:
    hours, minutes, seconds, milliseconds = timestamp.to_tuple()
    return 3600 * hours + 60 * minutes + seconds + milliseconds / 1000


def _by_voice(start: float, end: float, payload: str) -> list[Cue]:
    unnamed, *named = _VOICE.split(payload)
    spoken = [(None, unnamed), *zip(named[::2], named[1::2], strict=True)]
    return [
        Cue(start, end, html.unescape(_TAG.sub("", text)), name and html.unescape(name.strip()))
        for name, text in spoken
    ]


def read_vtt(path: str) -> list[Cue]:
    import webvtt

    text = read_text(path, strict=True, utf16=True)
    try:
        captions = webvtt.from_buffer(io.StringIO(text.lstrip())).captions
    except (webvtt.errors.MalformedFileError, webvtt.errors.MalformedCaptionError) as error:
        raise InputError(f"{path} is damaged, or does not start with WEBVTT: {error}") from None
    _check_count(path, text, len(captions))
    # YouTube's automatic captions roll: each cue first shows the line before it once more.
    rolls, last_line = "><c>" in text, None
    cues = []
    for caption in captions:
        lines = [line for line in caption.lines if line.strip()]
        if rolls and lines and _TAG.sub("", lines[0]).strip() == last_line:
            del lines[0]
        last_line = _TAG.sub("", lines[-1]).strip() if lines else last_line
        cues += _by_voice(
            _seconds(caption.start_time), _seconds(caption.end_time), "\n".join(lines)
        )
    return cues
