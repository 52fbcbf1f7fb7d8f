"""Cuts a long recording into pieces that can be aligned as sentences are."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

# All in frames.
LONG = 2_000  # Shorter recordings are aligned whole.
_USUAL_PIECE = 800
_CLEAR_PAUSE = 15
_MARGIN = 50  # Of a longer pause, only this much stays with the words on either side.
_SHORTEST_SILENCE = 10
_SHORTEST_FOREIGN_SPEECH = 30

# Words that fit badly may still have been said, if their pace is within these factors of the rest.
_FASTEST, _SLOWEST = 0.3, 3.0


class Piece(NamedTuple):
    frames: range
    words: range  # Places in the transcript. With none, the frames are aligned as silence.


class Gap(NamedTuple):
    """Frames between two words, or at either end, in which no word of the transcript is said."""

    frames: range
    passed: range  # The words that belong here, but were not found.
    foreign: range  # The frames that are not silence. Passing over words takes a few.


class Cutting(NamedTuple):
    pieces: list[Piece]  # They cover the frames. Words that none has were not found in the audio.
    untranscribed: list[range]  # Frames that are neither silence nor the transcript's words.


def _frames_a_word(gaps: Sequence[Gap], whole: Piece) -> float:
    """Of the words that were found or, if those are few, of all."""
    frames = len(whole.frames) - sum(len(gap.frames) for gap in gaps)
    words = len(whole.words) - sum(len(gap.passed) for gap in gaps)
    return frames / words if 4 * words > len(whole.words) else len(whole.frames) / len(whole.words)


def _inside(gap: Gap, whole: Piece) -> range:
    """The frames of a gap that the words on either side have no use for."""
    first, end = gap.frames.start + _MARGIN, gap.frames.stop - _MARGIN
    if gap.foreign:
        first, end = min(first, gap.foreign.start), max(end, gap.foreign.stop)
    first = first if gap.frames.start else 0
    end = end if gap.frames.stop < len(whole.frames) else gap.frames.stop
    if end - first >= _SHORTEST_SILENCE:
        return range(first, end)
    if gap.frames.start == 0 or gap.frames.stop == len(whole.frames):
        edge = gap.frames.stop if gap.frames.start else 0
        return range(edge, edge)
    middle = (gap.frames.start + gap.frames.stop) // 2
    return range(middle, middle)


def cut_at_gaps(gaps: Sequence[Gap], whole: Piece, fits: Callable[[Piece], bool]) -> Cutting:
    """`fits` tells whether a piece has frames enough for its words."""
    pace = _frames_a_word(gaps, whole)
    pieces: list[Piece] = []
    untranscribed = []
    frame = word = 0
    for gap in gaps:
        inside, passed, foreign = _inside(gap, whole), gap.passed, gap.foreign
        if not inside and not passed:
            clear = len(gap.frames) >= _CLEAR_PAUSE
            if inside.start - frame < (_USUAL_PIECE if clear else LONG):
                continue
        usual = pace * len(passed)
        said = bool(passed) and _FASTEST * usual <= len(foreign) <= _SLOWEST * usual
        said = said and fits(Piece(inside, passed))
        pieces.append(Piece(range(frame, inside.start), range(word, passed.start)))
        pieces.append(Piece(inside, passed if said else range(0)))
        if not said and len(foreign) - len(passed) >= _SHORTEST_FOREIGN_SPEECH:
            untranscribed.append(foreign)
        frame, word = inside.stop, passed.stop
    pieces.append(Piece(range(frame, len(whole.frames)), range(word, len(whole.words))))
    return Cutting([piece for piece in pieces if piece.frames], untranscribed)
