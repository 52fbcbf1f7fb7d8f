"""Whether a row's times pick a part of its audio, or only describe the whole."""

import contextlib

from fastfeat._base.errors import FastfeatError, InputError
from fastfeat.corpus.sources.rows import Span
from fastfeat.corpus.sources.walking import suffix_of
from fastfeat.io.audio.opening import open_path

_ROUNDING = 0.1  # Seconds. Manifests round a file's duration, some to one decimal.
_QUICK_TO_MEASURE = (".wav", ".flac", ".sph")


def _duration(path: str, expected: float) -> float:
    """0 if it cannot be read, which the job will report."""
    try:
        if suffix_of(path) not in _QUICK_TO_MEASURE:
            import soundfile

            with contextlib.suppress(RuntimeError, TypeError, ValueError):
                stated = float(soundfile.info(path).duration)  # Only the header is read.
                # It may cover only the start, as in chained Ogg or an MP3 with no Xing header.
                if stated >= expected - _ROUNDING:
                    return stated
        with open_path(path) as file:
            return file.duration()
    except FastfeatError:
        return 0


def span_of(path: str, start: float, end: float | None) -> Span | None:
    """None stands for the whole file."""
    if end is None:
        return Span(start, -1) if start else None
    if end <= start:
        raise InputError(f"It ends at {end:g} s, which is not after its start at {start:g} s.")
    return Span(start, end) if start or end < _duration(path, end) - _ROUNDING else None


def suffix_for(span: Span | None) -> str:
    """What tells the parts of one recording apart: their starts, in milliseconds."""
    return f"-{span.start * 1000:08.0f}" if span else ""
