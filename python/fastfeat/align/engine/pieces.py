"""Pieces of recordings and transcripts, and the graphs and paths of their words."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastfeat import _core
from fastfeat._base.errors import InputError
from fastfeat.align.engine.search import BestPath, GraphCompiler
from fastfeat.lexicon.compiled import CompiledLexicon
from fastfeat.lexicon.interface import Spans

# All in frames.
_USUAL_SENTENCE, _LONGEST_SENTENCE = 800, 2_000
_CLEAR_PAUSE = 15
_PAUSE_KEPT = 50  # Of a longer pause, only this much stays with the words on either side.


class Piece(NamedTuple):
    frames: range
    words: range  # Places in the transcript.


@dataclass(frozen=True)
class Transcript:
    """Words as the lexicon's numbers. It keeps their graphs for the next pass."""

    words: list[int]
    optional: list[bool]
    breaks: set[int]  # The places at which sentences begin and end.
    lexicon: CompiledLexicon
    compiler: GraphCompiler
    _graphs: dict[tuple[int, ...], _core.Graph] = field(default_factory=dict)

    def numbers(self, places: Sequence[int]) -> list[int]:
        return [self.words[place] for place in places]

    def may_be_noise(self, place: int) -> bool:
        phones = self.lexicon.phones
        return phones.numbers([phones.noise]) in self.lexicon.sounds[self.words[place]]

    def is_noise(self, place: int) -> bool:
        """Whether the word has no other pronunciation."""
        return len(self.lexicon.sounds[self.words[place]]) == 1 and self.may_be_noise(place)

    def compile(self, places: Sequence[int]) -> _core.Graph:
        (graph,) = self.compiler.compile(self.lexicon.transducer, [self.numbers(places)])
        if isinstance(graph, InputError):
            raise graph
        return graph

    def graph(self, places: Sequence[int]) -> _core.Graph:
        if (key := tuple(self.numbers(places))) not in self._graphs:
            self._graphs[key] = self.compile(places)
        return self._graphs[key]


class Placement(NamedTuple):
    """Where the words and phones of an utterance lie, in frames."""

    path: BestPath
    spans: Spans  # A word that was not said has no phones.
    confidences: Sequence[float] = ()  # One for each word, if they were asked for.
    untyped: Sequence[range] = ()  # The frames of speech that the transcript lacks.


def join_placements(
    parts: Sequence[tuple[Sequence[int], Placement]], words: range, pauses: Collection[int]
) -> Placement:
    """Consecutive pieces as one. Each comes with the places of its words, which are among `words`.

    Where two pauses meet, they become one too.
    """
    spans, confidences = [(0, 0)] * len(words), [0.0] * len(words)
    phones: list[int] = []
    bounds: list[float] = [0]
    for places, (path, own_spans, own_confidences, _) in parts:
        start = bounds[-1]
        if phones and phones[-1] == path.phones[0] and phones[-1] in pauses:
            del phones[-1], bounds[-1]
        for place, (first, end), sure in zip(places, own_spans, own_confidences, strict=True):
            spans[place - words.start] = len(phones) + first, len(phones) + end
            confidences[place - words.start] = sure
        phones += path.phones
        bounds += [start + bound for bound in path.bounds[1:]]
    paths = [placement.path for _, placement in parts]
    whole = BestPath(
        ids=np.concatenate([path.ids for path in paths]),
        score=sum(path.score for path in paths),
        log_likelihood=sum(path.log_likelihood for path in paths),
        retried=any(path.retried for path in paths),
        phones=phones,
        bounds=bounds,
    )
    return Placement(whole, spans, confidences)


def cut_into_sentences(placement: Placement) -> list[Piece]:
    """Pieces of a few seconds, with all the words that were said and no untyped speech."""
    bounds = [round(each) for each in placement.path.bounds]
    said = [
        Piece(range(bounds[first], bounds[end]), range(place, place + 1))
        for place, (first, end) in enumerate(placement.spans)
        if first < end
    ]
    is_untyped = np.zeros(bounds[-1], bool)
    for frames in placement.untyped:
        is_untyped[frames.start : frames.stop] = True

    def pause_kept(pause: NDArray[np.bool_]) -> int:
        return min(int(pause.argmax()) if pause.any() else len(pause), _PAUSE_KEPT)

    sentences, first_frame, first_word = [], 0, None
    earliest = 0
    for word, following in zip(said, [*said[1:], None], strict=False):
        if first_word is None:
            before = is_untyped[earliest : word.frames.start][::-1]
            first_frame, first_word = word.frames.start - pause_kept(before), word.words.start
        pause = is_untyped[word.frames.stop : following.frames.start if following else None]
        longest = _USUAL_SENTENCE if len(pause) >= _CLEAR_PAUSE else _LONGEST_SENTENCE
        is_last = following is None or following.words.start > word.words.stop or pause.any()
        if is_last or len(pause) > 2 * _PAUSE_KEPT or word.frames.stop - first_frame >= longest:
            earliest = word.frames.stop + pause_kept(
                pause[: len(pause) // 2] if following else pause
            )
            sentences.append(
                Piece(range(first_frame, earliest), range(first_word, word.words.stop))
            )
            first_word = None
    return sentences
