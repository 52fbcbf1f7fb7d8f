"""Whether a row's times pick a part of its audio, or only describe the whole."""

from pathlib import Path

from fastfeat._base.errors import FastfeatError, InputError
from fastfeat.corpus.sources.rows import Span
from fastfeat.io.audio.probe import probe

_ROUNDING = 0.1  # Seconds. Manifests round a file's duration, some to one decimal.


def _duration(path: str) -> float:
    """0 if it cannot be read, which the job will report."""
    try:
        return probe(Path(path)).duration
    except FastfeatError:
        return 0


def span_of(path: str, start: float, end: float | None) -> Span | None:
    """None stands for the whole file."""
    if end is None:
        return Span(start, -1) if start else None
    if end <= start:
        raise InputError(f"It ends at {end:g} s, which is not after its start at {start:g} s.")
    return Span(start, end) if start or end < _duration(path) - _ROUNDING else None


def suffix_for(span: Span | None) -> str:
    """What tells the parts of one recording apart: their starts, in milliseconds."""
    return f"-{span.start * 1000:08.0f}" if span else ""
