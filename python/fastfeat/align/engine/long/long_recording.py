"""Finds where a long recording and its transcript part ways.

Between each two anchors, a search may pass over words, and may take any stretch for speech that
the transcript lacks. Such foreign speech scores as the best of all pdfs, less a misfit a frame.
"""

import itertools
from collections.abc import Sequence

from fastfeat import _core
from fastfeat._base.errors import InputError
from fastfeat.align.engine.long.anchors import Anchor, find_anchors
from fastfeat.align.engine.long.pieces import Cutting, Gap, Piece, cut_at_gaps
from fastfeat.align.engine.search import BestPath, GraphCompiler, Leeway, Search
from fastfeat.lexicon.interface import Lexicon
from fastfeat.postprocess.matrices import Floats

# In units of log-likelihood. The right words miss the best pdf by 1 to 5 a frame, or by more if
# the model does not suit the audio; wrong words miss it by 10 or more.
_CLEARANCE = 3.5
_QUICK = Leeway(foreign_misfit=8.0, gap_price=160.0, beam=300.0)
_THOROUGH = _QUICK._replace(gap_price=600.0, beam=5_000.0)
_STRICT = _QUICK._replace(foreign_misfit=100.0, gap_price=1e4)

_STRETCHES_SAMPLED = 9
_LEAST_STRETCH = 1_000  # Frames. Fewer anchors mean fewer that a short slip has moved.
_MOST_SEARCHED_WIDELY = 6_000_000  # Words times frames, which take a few seconds.


def _stretches(anchors: Sequence[Anchor], whole: Piece) -> list[Piece]:
    kept = [Anchor(0, 0)]
    for anchor in anchors:
        if anchor.frame - kept[-1].frame >= _LEAST_STRETCH:
            kept.append(anchor)
    kept.append(Anchor(len(whole.frames), len(whole.words)))
    return [
        Piece(range(start.frame, end.frame), range(start.word, end.word))
        for start, end in itertools.pairwise(kept)
    ]


def _gaps_of(survey: _core.GapSurvey, piece: Piece) -> list[Gap]:
    frame, word = piece.frames.start, piece.words.start
    return [
        Gap(
            frames=range(frame + first_frame, frame + end_frame),
            passed=range(word + first_word, word + end_word),
            foreign=range(frame + first_foreign, frame + end_foreign),
        )
        for first_frame, end_frame, first_word, end_word, first_foreign, end_foreign in survey.gaps
    ]


def _join_gaps(first: Gap, second: Gap) -> Gap:
    foreign = first.foreign or second.foreign
    if first.foreign and second.foreign:
        foreign = range(first.foreign.start, second.foreign.stop)
    frames = range(first.frames.start, second.frames.stop)
    return Gap(frames, range(first.passed.start, second.passed.stop), foreign)


def _is_small(piece: Piece) -> bool:
    return len(piece.words) * len(piece.frames) <= _MOST_SEARCHED_WIDELY


class LongRecording:
    def __init__(
        self,
        features: Floats,
        words: list[int],
        compiler: GraphCompiler,
        search: Search,
        lexicon: Lexicon,
    ) -> None:
        self._features, self._words = features, words
        self._compiler, self._search, self._lexicon = compiler, search, lexicon

    def cut(self) -> Cutting:
        whole = Piece(range(len(self._features)), range(len(self._words)))
        stretches = _stretches(find_anchors(whole, self.graph_of, self._probe), whole)
        misfit = self._foreign_misfit(stretches)
        gaps: list[Gap] = []
        for stretch in stretches:
            for gap in self._gaps_in(stretch, misfit):
                touches = bool(gaps) and gaps[-1].frames.stop == gap.frames.start
                gaps.append(_join_gaps(gaps.pop(), gap) if touches else gap)
        cutting = cut_at_gaps(gaps, whole, self._fits)
        if not any(piece.words for piece in cutting.pieces):
            raise InputError("None of the transcript's words was found in the audio.")
        return cutting

    def graph_of(self, words: range) -> _core.Graph:
        transcript = self._words[words.start : words.stop]
        (graph,) = self._compiler.compile(self._lexicon.transducer, [transcript])
        if isinstance(graph, InputError):
            raise graph
        return graph

    def _features_of(self, frames: range) -> Floats:
        return self._features[frames.start : frames.stop]

    def _probe(self, graph: _core.Graph, frames: range, expected_word: int) -> _core.Probe:
        pauses = self._lexicon.optional_silence
        return self._search.probe(graph, self._features_of(frames), pauses, expected_word)

    def _survey(self, stretch: Piece, leeway: Leeway) -> _core.GapSurvey:
        graph, features = self.graph_of(stretch.words), self._features_of(stretch.frames)
        return self._search.find_gaps(graph, features, self._lexicon.optional_silence, leeway)

    def _foreign_misfit(self, stretches: Sequence[Piece]) -> float:
        """Clearly above that of the right words in this recording."""
        shortest = sorted(stretches, key=lambda each: len(each.frames))[:_STRETCHES_SAMPLED]
        surveys = [self._survey(s, _STRICT) for s in filter(_is_small, shortest)]
        misfits = [each.word_misfit / each.word_frames for each in surveys if each.word_frames]
        median = sorted(misfits)[(len(misfits) - 1) // 2] if misfits else 0.0
        return max(_QUICK.foreign_misfit, median + _CLEARANCE)

    def _gaps_in(self, stretch: Piece, misfit: float) -> list[Gap]:
        """A quick search is lured ahead by chance matches, and gives up on words that fit badly."""
        gaps = _gaps_of(self._survey(stretch, _QUICK._replace(foreign_misfit=misfit)), stretch)
        if (not gaps or any(gap.foreign for gap in gaps)) and _is_small(stretch):
            return _gaps_of(
                self._survey(stretch, _THOROUGH._replace(foreign_misfit=misfit)), stretch
            )
        return gaps

    def _fits(self, piece: Piece) -> bool:
        if not _is_small(piece):
            return False
        graph, features = self.graph_of(piece.words), self._features_of(piece.frames)
        return isinstance(self._search.best_paths([graph], [features])[0], BestPath)
