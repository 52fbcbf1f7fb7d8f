"""Finds pauses in a long recording whose place in the transcript is beyond doubt.

Each few seconds of audio are looked up in the transcript on their own. Where one such window ends
at the word with which the next begins, both are right: that hardly ever happens by chance.
"""

import bisect
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from fastfeat import _core
from fastfeat.align.engine.long.pieces import Piece

_WINDOW = 500  # Frames.
_SHORTEST_PAUSE = 8
_FEWEST_WORDS = 3  # Silence fits anywhere.
# The words on each side that a window is compared with, as more and more windows find no place.
_REACHES = (40, 100, 100, 400, 400, 1_600)
_FARTHEST_REACH, _WINDOWS_FOR_EACH_FAR_LOOK, _WINDOWS_IN_A_FAR_LOOK = 12_800, 24, 3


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


def _reach(misses: int) -> int:
    if misses % _WINDOWS_FOR_EACH_FAR_LOOK >= _WINDOWS_FOR_EACH_FAR_LOOK - _WINDOWS_IN_A_FAR_LOOK:
        return _FARTHEST_REACH
    return _REACHES[min(misses, len(_REACHES) - 1)]


def _windows(
    whole: Piece,
    graph_of: Callable[[range], _core.Graph],
    probe: Callable[[_core.Graph, range, int], _core.Probe],
) -> Iterator[Window]:
    graph_of = functools.lru_cache(maxsize=1)(graph_of)
    previous, expected, misses = Window(0, 0, None), 0, 0
    for start in whole.frames[::_WINDOW]:
        reach = _reach(misses)
        block = expected // reach * reach  # So that one graph serves many windows.
        words = whole.words[max(block - reach, 0) : block + 2 * reach]
        found = probe(
            graph_of(words), whole.frames[start : start + _WINDOW], expected - words.start
        )
        pause = Anchor(start + found.pause_middle, words.start + found.words_before_pause)
        window = Window(
            first_word=words.start + found.first_word,
            last_word=words.start + found.last_word,
            pause=pause if found.pause_frames >= _SHORTEST_PAUSE else None,
        )
        if previous.leads_to(window):
            expected, misses = min(window.last_word, len(whole.words) - 1), 0
        elif window.last_word - window.first_word >= _FEWEST_WORDS:
            misses += 1
        yield (previous := window)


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


def find_anchors(
    whole: Piece,
    graph_of: Callable[[range], _core.Graph],
    probe: Callable[[_core.Graph, range, int], _core.Probe],
) -> list[Anchor]:
    """`graph_of` takes words. `probe` takes their graph, frames, and the likeliest first word."""
    windows = list(_windows(whole, graph_of, probe))
    anchors = [
        window.pause
        for before, window, after in zip(windows, windows[1:], windows[2:], strict=False)
        if window.pause and before.leads_to(window) and window.leads_to(after)
    ]
    return longest_rising(anchors)
