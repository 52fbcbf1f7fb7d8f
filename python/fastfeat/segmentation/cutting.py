"""Where an aligned recording is cut, and what is dropped. Functions of plain data."""

import itertools
import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from fastfeat._base.punctuation import ends_clause, ends_sentence
from fastfeat.align.recordings import AlignedRecording, Turn
from fastfeat.align.results import Interval

UNTYPED, UNSAID, DOUBTFUL, OVERLAPPED = "untyped", "unsaid", "doubtful", "overlapped"
# Sound words that cannot be cut from a fault, or into segments that are short enough.
NEAR_A_FAULT, TOO_LONG = "near a fault", "too long"

# In seconds.
_SHORTEST_PAUSE = 0.05  # In which to cut at punctuation.
_CLEAR_PAUSE = 0.15  # In which to cut anywhere.
_LONG_PAUSE = 1.5  # Which parts two segments even within a sentence.
_MARGIN = 0.15  # Of a pause, that stays with the words on either side.
_SHORTEST_SEGMENT = 1.0  # A briefer sentence joins a neighbour if it can.

# What the cuts and the losses cost. A cut that has a negative cost is wanted.
_AT_A_SENTENCE, _AT_A_CLAUSE, _AT_A_PAUSE, _WITHOUT_A_PAUSE = -1.0, 0.5, 2.0, 4.0
_TOO_BRIEF, _LOST_WORD = 3.0, 2.0


class CuttingOptions(NamedTuple):
    max_seconds: float
    min_confidence: float


class Sentence(NamedTuple):
    start: float
    end: float
    text: str
    words: int
    confidence: float
    turn: Turn  # That in which it starts.
    phones: list[Interval]


class Dropped(NamedTuple):
    start: float
    end: float
    reason: str
    text: str
    words: int


class _Word(NamedTuple):
    text: str  # As typed, with the punctuation and the space after it.
    start: float
    end: float
    confidence: float
    fault: str  # Why it cannot be kept, if so.
    turn: Turn


class _Timeline:
    """Stretches of sound, which may overlap, for questions about the time around a word."""

    def __init__(self, stretches: Sequence[tuple[float, float]]) -> None:
        ordered = sorted(stretches)
        self._starts = [start for start, _ in ordered]
        self._ends = list(itertools.accumulate((end for _, end in ordered), max))

    def overlap(self, start: float, end: float) -> bool:
        before = bisect_left(self._starts, end - 1e-3)
        return before > 0 and self._ends[before - 1] > start + 1e-3

    def pause_before(self, time: float) -> float:
        before = bisect_left(self._starts, time - 1e-3)
        return max(time - self._ends[before - 1], 0) if before else math.inf

    def pause_after(self, time: float) -> float:
        after = bisect_right(self._starts, time - 1e-3)
        return max(self._starts[after] - time, 0) if after < len(self._starts) else math.inf


def _words(turns: Sequence[Turn], others: _Timeline, least: float) -> list[_Word]:
    """Words in parentheses that were not said are left out, but not the punctuation after them."""
    words: list[_Word] = []
    for turn in turns:
        texts = turn.typed_words()
        # An empty line ends a sentence, as after a heading.
        is_paragraph_end = turn.text[turn.last : turn.last + 8].replace(" ", "").startswith("\n\n")
        texts[-1] += "\n\n" if is_paragraph_end else " "
        for word, text in zip(turn.words, texts, strict=True):
            confidence = 1.0 if word.confidence is None else word.confidence
            fault = DOUBTFUL if confidence < least else ""
            if not word.said:
                fault = UNSAID
            elif others.overlap(word.start, word.end):
                fault = OVERLAPPED
            if word.said or not word.optional:
                words.append(_Word(text, word.start, word.end, confidence, fault, turn))
            elif words and ")" in text and (after := text.rpartition(")")[2]).strip(" "):
                words[-1] = words[-1]._replace(text=words[-1].text.rstrip(" ") + after)
    return words


def _text_of(words: Sequence[_Word]) -> str:
    return " ".join("".join(word.text for word in words).split())


def _cut_cost(before: _Word | None, after: _Word | None, pause: float, at_fault: bool) -> float:
    """`pause` lies between the word that is kept and the next sound, whatever that is."""
    if before is None or after is None:
        return _AT_A_SENTENCE
    is_sentence_end = "\n\n" in before.text or ends_sentence(before.text, after.text)
    is_punctuated = is_sentence_end or ends_clause(before.text)
    if at_fault and not is_punctuated:
        return math.inf  # The aligner may have put a short word on the wrong side of it.
    if pause >= _LONG_PAUSE or (is_sentence_end and pause >= _SHORTEST_PAUSE):
        return _AT_A_SENTENCE
    if is_punctuated:
        return _AT_A_CLAUSE - min(pause, 0.4) if pause >= _SHORTEST_PAUSE else _WITHOUT_A_PAUSE
    return _AT_A_PAUSE - min(pause, 1) if pause >= _CLEAR_PAUSE else math.inf


class _Passage:
    """What one speaker says without another in between, and the best way to cut that."""

    def __init__(self, words: list[_Word], sounds: _Timeline, untyped: _Timeline) -> None:
        self.words = words
        self._before = [sounds.pause_before(word.start) for word in words]
        self._after = [sounds.pause_after(word.end) for word in words]
        # For each place between two words, and for both ends.
        self._at_fault = [
            False,
            *(
                bool(before.fault or after.fault) or untyped.overlap(before.end, after.start)
                for before, after in itertools.pairwise(words)
            ),
            False,
        ]
        previous, following = [None, *words[:-1]], [*words[1:], None]
        self._opening = list(map(_cut_cost, previous, words, self._before, self._at_fault))
        self._closing = list(map(_cut_cost, words, following, self._after, self._at_fault[1:]))

    def times(self, first: int, end: int) -> tuple[float, float]:
        """With a margin, which takes at most half of a pause."""
        before = min(self._before[first] / 2, _MARGIN)
        after = min(self._after[end - 1] / 2, _MARGIN)
        return self.words[first].start - before, self.words[end - 1].end + after

    def _segments_ending(self, end: int, max_seconds: float) -> Iterator[tuple[int, float]]:
        """The first word and the cost of each segment that may stop before the word `end`."""
        for first in range(end - 1, -1, -1):
            start, stop = self.times(first, end)
            if self.words[first].fault or stop - start > max_seconds:
                return
            cost = (self._opening[first] + self._closing[end - 1]) / 2
            yield first, cost + _TOO_BRIEF * (stop - start < _SHORTEST_SEGMENT)
            if self._at_fault[first]:
                return

    def best_segments(self, max_seconds: float) -> list[range]:
        """By dynamic programming. Words that are in none are dropped."""
        costs: list[float] = [0]
        firsts: list[int | None] = [None]  # Of the segment that ends here, if one does.
        for end in range(1, len(self.words) + 1):
            costs.append(costs[-1] + _LOST_WORD)
            firsts.append(None)
            if self._closing[end - 1] < math.inf:
                for first, cost in self._segments_ending(end, max_seconds):
                    if costs[first] + cost < costs[end]:
                        costs[end], firsts[end] = costs[first] + cost, first
        segments, end = [], len(self.words)
        while end:
            if (start := firsts[end]) is not None:
                segments.append(range(start, end))
            end = end - 1 if start is None else start
        return segments[::-1]

    def dropped(self, first: int, end: int) -> Iterator[Dropped]:
        otherwise = NEAR_A_FAULT if any(self._at_fault[first : end + 1]) else TOO_LONG
        runs = itertools.groupby(self.words[first:end], lambda word: word.fault or otherwise)
        for reason, group in runs:
            run = list(group)
            yield Dropped(run[0].start, run[-1].end, reason, _text_of(run), len(run))


def _cut_passage(
    passage: _Passage, turns: Sequence[Turn], duration: float, max_seconds: float
) -> Iterator[Sentence | Dropped]:
    phones = [phone for turn in turns for phone in turn.phones]
    starts, done = [phone.start for phone in phones], 0
    for places in passage.best_segments(max_seconds):
        yield from passage.dropped(done, places.start)
        words, done = passage.words[places.start : places.stop], places.stop
        start, end = passage.times(places.start, places.stop)
        own = phones[bisect_left(starts, words[0].start) : bisect_left(starts, words[-1].end)]
        confidence = min(word.confidence for word in words)
        times = max(start, 0), min(end, duration)
        yield Sentence(*times, _text_of(words), len(words), confidence, words[0].turn, own)
    yield from passage.dropped(done, len(passage.words))


def _spoken(turns: Sequence[Turn]) -> list[tuple[float, float]]:
    return [(word.start, word.end) for turn in turns for word in turn.said]


def cut_recording(aligned: AlignedRecording, options: CuttingOptions) -> list[Sentence | Dropped]:
    """In order of time. Each channel is cut by itself."""
    untyped = [(each.start, each.end) for _, each in aligned.untyped]
    found: list[Sentence | Dropped] = [Dropped(*times, UNTYPED, "", 0) for times in untyped]
    for channel in {turn.channel for turn in aligned.turns}:
        turns = [turn for turn in aligned.turns if turn.channel == channel]
        keys = {turn.utterance.key for turn in turns}
        gaps = [(each.start, each.end) for own, each in aligned.untyped if own.key in keys]
        sounds, holes = _Timeline(_spoken(turns) + gaps), _Timeline(gaps)
        others = {
            speaker: _Timeline(_spoken([turn for turn in turns if turn.speaker != speaker]))
            for speaker in {turn.speaker for turn in turns}
        }
        passages = itertools.groupby(turns, lambda turn: (turn.utterance.key, turn.speaker))
        for (_, speaker), group in passages:
            words = _words(own := list(group), others[speaker], options.min_confidence)
            if words:
                passage = _Passage(words, sounds, holes)
                found += _cut_passage(passage, own, aligned.duration, options.max_seconds)
    return sorted(found, key=lambda each: each.start + each.end)


def phone_durations(
    phones: Sequence[Interval], start: float, frames: int, frame_seconds: float, pause: str
) -> tuple[list[str], list[int]]:
    """The phones and pauses of a segment that has `frames` from `start` on, with their frames.

    Boundaries are rounded, not lengths, so the errors do not add up. A phone has a frame at least,
    unless there are too few, and a pause without a frame is left out.
    """

    def frame_at(time: float) -> int:
        return min(max(round((time - start) / frame_seconds), 0), frames)

    labels, ends = [], [0]
    for phone in phones:
        if (first := frame_at(phone.start)) > ends[-1]:
            labels.append(pause)
            ends.append(first)
        labels.append(phone.label)
        ends.append(max(frame_at(phone.end), ends[-1] + 1))
    if ends[-1] < frames:
        labels.append(pause)
        ends.append(frames)
    ends = [max(min(end, frames - later), 0) for later, end in enumerate(reversed(ends))][::-1]
    return labels, [end - first for first, end in itertools.pairwise(ends)]
