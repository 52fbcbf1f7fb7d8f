"""Cuts a long recording into pieces that can be aligned as sentences are, and joins those."""

from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from fastfeat.align.engine.search import BestPath

# All in frames.
LONG = 2_000  # Shorter recordings are aligned whole.
_USUAL_PIECE = 800
_CLEAR_PAUSE = 15
_MARGIN = 50  # Of a longer pause, only this much stays with the words on either side.
_SHORTEST_SILENCE = 10
_SHORTEST_FOREIGN_SPEECH = 100
_NEARBY = 300

# A weak model passes over words that were said. So only a run of words is left out, and only if
# there is not even this share of their usual time for them.
_FEWEST_LEFT_OUT, _LEAST_ROOM = 3, 0.3
_MOST_ROOM = 3.0  # Beyond this, there is other speech too.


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


def _troubles(gaps: Sequence[Gap]) -> Iterator[list[Gap]]:
    """Close gaps with foreign frames, and the pauses between them. All others come alone."""
    group: list[Gap] = []
    pauses: list[Gap] = []  # Since the group's last.
    for gap in gaps:
        if group and gap.frames.start - group[-1].frames.stop <= _NEARBY:
            pauses.append(gap)
            if gap.foreign:
                group, pauses = group + pauses, []
            continue
        yield from filter(None, [group, *([each] for each in pauses)])
        group, pauses = ([gap], []) if gap.foreign else ([], [])
        if not group:
            yield [gap]
    yield from filter(None, [group, *([each] for each in pauses)])


def _pooled(gaps: Sequence[Gap], pace: float) -> Iterator[Gap]:
    """Words that were passed over may have been said in the foreign frames of a gap nearby."""
    for group in _troubles(gaps):
        passed = sum(len(gap.passed) for gap in group)
        room = sum(len(gap.foreign) for gap in group)
        if passed and _LEAST_ROOM <= room / (pace * passed) <= _MOST_ROOM:
            first, last = group[0], group[-1]
            yield Gap(
                frames=range(first.frames.start, last.frames.stop),
                passed=range(first.passed.start, last.passed.stop),
                foreign=range(first.foreign.start, last.foreign.stop),
            )
        else:
            yield from group


def cut_at_gaps(gaps: Sequence[Gap], whole: Piece, fits: Callable[[Piece], bool]) -> Cutting:
    """`fits` tells whether a piece has frames enough for its words."""
    pace = _frames_a_word(gaps, whole)
    pieces: list[Piece] = []
    untranscribed = []
    frame = word = 0
    is_crowded = False  # Whether the piece that is growing got words that were passed over.

    def add(piece: Piece, in_doubt: bool) -> None:
        pieces.append(piece._replace(words=range(0)) if in_doubt and not fits(piece) else piece)

    for gap in _pooled(gaps, pace):
        inside, usual = _inside(gap, whole), pace * len(gap.passed)
        no_room = len(gap.foreign) < _LEAST_ROOM * usual
        left_out = no_room and len(gap.passed) >= _FEWEST_LEFT_OUT
        is_other_speech = len(gap.foreign) >= _MOST_ROOM * usual + _SHORTEST_FOREIGN_SPEECH
        if gap.foreign and not (left_out or is_other_speech or len(gap.foreign) > _NEARBY):
            is_crowded |= bool(gap.passed)
            continue
        if not gap.foreign and not inside:
            is_clear = len(gap.frames) >= _CLEAR_PAUSE
            if inside.start - frame < (_USUAL_PIECE if is_clear else LONG):
                continue
        add(Piece(range(frame, inside.start), range(word, gap.passed.start)), is_crowded)
        add(Piece(inside, range(0) if left_out else gap.passed), bool(gap.passed) and not left_out)
        if is_other_speech:
            untranscribed.append(gap.foreign)
        frame, word, is_crowded = inside.stop, gap.passed.stop, False
    add(Piece(range(frame, len(whole.frames)), range(word, len(whole.words))), is_crowded)
    return Cutting([piece for piece in pieces if piece.frames], untranscribed)


class JoinedPath(NamedTuple):
    path: BestPath
    offsets: list[int]  # Where among its phones those of each piece begin.


def join_paths(paths: Sequence[BestPath], pauses: Collection[int]) -> JoinedPath:
    """The paths of a recording's pieces, as one. Where two pauses meet, they become one too."""
    offsets = []
    phones: list[int] = []
    bounds: list[float] = [0]
    for path in paths:
        start = bounds[-1]
        if phones and phones[-1] == path.phones[0] and phones[-1] in pauses:
            del phones[-1], bounds[-1]
        offsets.append(len(phones))
        phones += path.phones
        bounds += [start + bound for bound in path.bounds[1:]]
    whole = BestPath(
        ids=np.concatenate([path.ids for path in paths]),
        score=sum(path.score for path in paths),
        log_likelihood=sum(path.log_likelihood for path in paths),
        retried=any(path.retried for path in paths),
        phones=phones,
        bounds=bounds,
    )
    return JoinedPath(whole, offsets)
