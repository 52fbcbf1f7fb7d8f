"""Finds pauses in a long recording whose place in the transcript is beyond doubt.

Each few seconds of audio are looked up in the transcript on their own. Where one such window ends
at the word with which the next begins, both are right: that hardly ever happens by chance.
"""

import bisect
import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from fastfeat._base.matrices import Floats
from fastfeat.align.engine.gaps import Stretch
from fastfeat.align.engine.pieces import Piece, Transcript
from fastfeat.align.engine.search import Search

# All in frames.
_LONGEST_WITHOUT_ANCHORS = 4_000
_WINDOW = 500
_SHORTEST_PAUSE = 8
_SHORTEST_STRETCH = 1_000  # Fewer anchors mean fewer that a short slip has moved.

_FEWEST_WORDS = 3  # Silence fits anywhere.
_WORDS_IN_A_WINDOW = 12

# The words on each side that a window is compared with, as more and more windows find no place.
_REACHES = (40, 100, 100, 400, 400, 400)
# After those, only the first few windows of each round are looked up, so that a wrong transcript
# costs little. Some rounds look far: the longer the transcript, the fewer.
_ROUND, _LOOKED_UP = 12, 3
_FARTHEST_REACH, _FAR_WORDS_A_ROUND = 12_800, 600

# A stretch with more words times frames than this is searched only at its ends.
_LARGEST_SEARCH = 6_000_000
_FRAMES_AT_AN_END, _WORDS_AT_AN_END = 3_000, 200


class Anchor(NamedTuple):
    frame: int
    word: int  # The number of words before it.


class Window(NamedTuple):
    first_word: int
    last_word: int
    pause: Anchor | None

    def leads_to(self, following: "Window") -> bool:
        spoken = min(each.last_word - each.first_word for each in (self, following))
        return spoken >= _FEWEST_WORDS and abs(following.first_word - self.last_word) <= 1


_NOWHERE = Window(0, 0, None)


def _reach(misses: int, words: int) -> int:
    """0 if this window is not to be looked up."""
    if misses < len(_REACHES):
        return _REACHES[misses]
    rounds, place = divmod(misses - len(_REACHES), _ROUND)
    if place >= _LOOKED_UP:
        return 0
    is_far = rounds % (1 + min(words, 3 * _FARTHEST_REACH) // _FAR_WORDS_A_ROUND) == 0
    return _FARTHEST_REACH if is_far else _REACHES[-1]


class _Recording:
    """Frames and words count from its start."""

    def __init__(
        self, whole: Piece, search: Search, features: Floats, transcript: Transcript
    ) -> None:
        self._words, self._search = whole.words, search
        self._features = features[whole.frames.start : whole.frames.stop]
        self._pauses = transcript.lexicon.optional_silence
        self._graph_of = functools.lru_cache(maxsize=2)(transcript.compile)
        self._starts = range(0, len(whole.frames), _WINDOW)

    def _look_up(self, start: int, expected: int, reach: int) -> Window:
        expected = min(max(expected, 0), len(self._words) - 1)
        block = expected // reach * reach  # So that one graph serves many windows.
        first = max(block - reach, 0)
        graph = self._graph_of(self._words[first : block + 2 * reach])
        features = self._features[start : start + _WINDOW]
        found = self._search.probe(graph, features, self._pauses, expected - first)
        pause = Anchor(start + found.pause_middle, first + found.words_before_pause)
        return Window(
            first_word=first + found.first_word,
            last_word=first + found.last_word,
            pause=pause if found.pause_frames >= _SHORTEST_PAUSE else None,
        )

    def _forwards(self, hints: Sequence[Anchor]) -> Iterator[Window]:
        """Hints tell how far the words have moved on since the last window that was placed."""
        hinted = np.zeros(len(self._starts) + 1)
        if hints:
            hinted = np.interp([*self._starts, len(self._features)], *np.transpose(sorted(hints)))
        previous, offset, misses = _NOWHERE, 0.0, 0
        for at, start in enumerate(self._starts):
            reach = _reach(misses, len(self._words))
            expected = round(hinted[at] + offset)
            if hints and not reach:  # The offset may be what misleads.
                expected, reach = round(hinted[at]), _REACHES[0]
            window = self._look_up(start, expected, reach) if reach else _NOWHERE
            if previous.leads_to(window):
                offset, misses = window.last_word - hinted[at + 1], 0
            elif misses >= len(_REACHES) or window.last_word - window.first_word >= _FEWEST_WORDS:
                misses += 1
            yield (previous := window)

    def anchors(self, hints: Sequence[Anchor]) -> list[Anchor]:
        windows = list(self._forwards(hints))
        # From where the transcript was found again, go back over the windows that missed it.
        for at in reversed(range(len(windows) - 2)):
            missed, placed, following = windows[at : at + 3]
            if placed.leads_to(following) and not missed.leads_to(placed):
                expected = placed.first_word - _WORDS_IN_A_WINDOW
                window = self._look_up(self._starts[at], expected, _REACHES[0])
                if window.leads_to(placed):
                    windows[at] = window
        return [
            window.pause
            for before, window, after in zip(windows, windows[1:], windows[2:], strict=False)
            if window.pause and before.leads_to(window) and window.leads_to(after)
        ]


def longest_rising(anchors: Sequence[Anchor]) -> list[Anchor]:
    """A passage that is said twice, or out of turn, gives anchors that contradict the rest."""
    ends: list[int] = []  # Of the best chain of each length.
    before: list[int | None] = []
    for at, anchor in enumerate(anchors):
        length = bisect.bisect_left(ends, anchor.word, key=lambda end: anchors[end].word)
        before.append(ends[length - 1] if length else None)
        ends[length : length + 1] = [at]
    chain, link = [], ends[-1] if ends else None
    while link is not None:
        chain.append(anchors[link])
        link = before[link]
    return chain[::-1]


def _searchable(frames: range, words: range, *, is_anchored: bool) -> list[Stretch]:
    """Near an anchor the words may still be found, but not in the middle of minutes without one."""
    if len(frames) * len(words) <= _LARGEST_SEARCH or len(frames) < 3 * _FRAMES_AT_AN_END:
        return [Stretch(frames, words, is_anchored=is_anchored)]
    head, tail = _FRAMES_AT_AN_END, len(frames) - _FRAMES_AT_AN_END
    first = min(_WORDS_AT_AN_END, len(words) // 2)
    end = len(words) - first
    return [
        Stretch(frames[:head], words[:first]),
        Stretch(frames[head:tail], words[first:end], is_hopeless=True),
        Stretch(frames[tail:], words[end:]),
    ]


def needs_anchors(whole: Piece) -> bool:
    return len(whole.frames) > _LONGEST_WITHOUT_ANCHORS and bool(whole.words)


def cut_at_anchors(
    whole: Piece, hints: Sequence[Anchor], search: Search, features: Floats, transcript: Transcript
) -> list[Stretch]:
    """The stretches of one utterance. `hints` count from its start, and need not be exact."""
    if not needs_anchors(whole):
        return [Stretch(*whole, is_whole=True)]
    kept = [Anchor(0, 0)]
    for anchor in longest_rising(_Recording(whole, search, features, transcript).anchors(hints)):
        if anchor.frame - kept[-1].frame >= _SHORTEST_STRETCH:
            kept.append(anchor)
    kept.append(Anchor(len(whole.frames), len(whole.words)))
    return [
        stretch
        for start, end in itertools.pairwise(kept)
        for stretch in _searchable(
            whole.frames[start.frame : end.frame],
            whole.words[start.word : end.word],
            is_anchored=len(kept) > 2,
        )
    ]
