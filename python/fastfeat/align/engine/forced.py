"""Aligns utterances with models and a lexicon that are already in memory."""

import contextlib
import copy
import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fastfeat import _core
from fastfeat._base.errors import InputError
from fastfeat.align.engine.acoustics import Acoustics
from fastfeat.align.engine.graphs import GraphCompiler
from fastfeat.align.engine.intervals import Placement
from fastfeat.align.engine.long.long_recording import LongRecording
from fastfeat.align.engine.long.pieces import LONG, Cutting, join_paths
from fastfeat.align.engine.search import BestPath, Search, SearchOptions
from fastfeat.gmm.fmllr import IGNORED, FmllrStats
from fastfeat.lexicon.interface import Lexicon
from fastfeat.postprocess.context import transform
from fastfeat.postprocess.matrices import Floats


class Speech(NamedTuple):
    """An utterance's raw features, and the lexicon's numbers for its words."""

    features: Floats
    words: list[int]
    stats: ArrayLike | None = None  # The speaker's, for CMVN. The default is the features' own.


class Prepared(NamedTuple):
    """An utterance that is ready to be searched, any number of times."""

    features: Floats  # As the model takes them.
    words: list[int]
    graphs: list[_core.Graph]  # One, or one for each piece.
    cutting: Cutting | None = None

    def piece_features(self) -> list[Floats]:
        if self.cutting is None:
            return [self.features]
        return [self.features[each.frames.start : each.frames.stop] for each in self.cutting.pieces]


def _join(paths: Sequence[BestPath | InputError], pauses: Sequence[int]) -> BestPath | InputError:
    """A recording fails with the first of its pieces that does."""
    found = []
    for path in paths:
        if isinstance(path, InputError):
            return path
        found.append(path)
    return join_paths(found, pauses).path


class ForcedAligner:
    """Safe to share between threads. In each list, an error stands for an utterance that failed.

    It gives Kaldi's results, unless it is `persistent`. Then the beam widens until a path is found,
    and a long recording may lack some of its transcript, or have more.
    """

    def __init__(
        self,
        acoustics: Acoustics,
        lexicon: Lexicon,
        options: SearchOptions,
        *,
        persistent: bool = False,
    ) -> None:
        self.acoustics, self.lexicon, self.persistent = acoustics, lexicon, persistent
        model, boosted = acoustics.model, lexicon.optional_silence
        self._compiler = GraphCompiler(acoustics.tree, model.transitions, careful=options.careful)
        self._adapted = self._unadapted = Search(model, options, boosted, widen=persistent)
        if acoustics.independent:
            self._unadapted = Search(acoustics.independent, options, boosted, widen=persistent)
        by_id = model.transitions.by_id
        self._speech_pdfs = np.where(np.isin(by_id.phone, lexicon.silences), IGNORED, by_id.pdf)

    def with_lexicon(self, lexicon: Lexicon) -> "ForcedAligner":
        """The same aligner for other words. The lexicon must have the same phones."""
        other = copy.copy(self)
        other.lexicon = lexicon
        return other

    def align(self, speech: Speech) -> Placement:
        """One utterance, without adaptation. Raises InputError if the words do not fit."""
        (prepared,) = self.prepare([speech])
        if isinstance(prepared, InputError):
            raise prepared
        (path,) = self.search([prepared])
        if isinstance(path, InputError):
            raise path
        return self.place(prepared, path)

    def prepare(self, speeches: Sequence[Speech]) -> list[Prepared | InputError]:
        # A long recording's graphs are made piece by piece.
        transcripts = [[] if self._is_long(each) else each.words for each in speeches]
        graphs = self._compiler.compile(self.lexicon.transducer, transcripts)
        results: list[Prepared | InputError] = []
        for speech, graph, features in zip(speeches, graphs, self._inputs(speeches), strict=True):
            if isinstance(features, InputError):
                results.append(features)
            elif self._is_long(speech):
                results.append(self._cut(features, speech.words))
            elif isinstance(graph, InputError):
                results.append(graph)
            else:
                results.append(Prepared(features, speech.words, [graph]))
        return results

    def _is_long(self, speech: Speech) -> bool:
        return self.persistent and len(speech.features) > LONG and bool(speech.words)

    def _inputs(self, speeches: Sequence[Speech]) -> list[Floats | InputError]:
        """What the model takes."""
        by_speaker = itertools.groupby(speeches, lambda speech: id(speech.stats))
        return [each for _, own in by_speaker for each in self._speaker_inputs(list(own))]

    def _speaker_inputs(self, speeches: Sequence[Speech]) -> list[Floats | InputError]:
        """They go together, unless one is at fault."""
        if (stats := speeches[0].stats) is not None:
            with contextlib.suppress(InputError):
                return [*self.acoustics.model_inputs([each.features for each in speeches], stats)]
        results: list[Floats | InputError] = []
        for each in speeches:
            try:
                results += self.acoustics.model_inputs([each.features], each.stats)
            except InputError as error:
                results.append(error)
        return results

    def _cut(self, features: Floats, words: list[int]) -> Prepared | InputError:
        recording = LongRecording(features, words, self._compiler, self._unadapted, self.lexicon)
        try:
            cutting = recording.cut()
            graphs = [recording.graph_of(piece.words) for piece in cutting.pieces]
        except InputError as error:
            return error
        return Prepared(features, words, graphs, cutting)

    def search(
        self, utterances: Sequence[Prepared], adaptation: Floats | None = None
    ) -> list[BestPath | InputError]:
        """`adaptation` is the speaker's fMLLR transform."""
        graphs = [graph for each in utterances for graph in each.graphs]
        features = [piece for each in utterances for piece in each.piece_features()]
        if adaptation is None:
            paths = iter(self._unadapted.best_paths(graphs, features))
        else:
            adapted = [transform(piece, adaptation) for piece in features]
            paths = iter(self._adapted.best_paths(graphs, adapted))
        pauses = self.lexicon.optional_silence
        return [
            _join([next(paths) for _ in each.graphs], pauses) if each.cutting else next(paths)
            for each in utterances
        ]

    def place(self, utterance: Prepared, path: BestPath) -> Placement:
        if utterance.cutting is None:
            return Placement(path, self.lexicon.word_spans(utterance.words, path.phones))
        said = [place for piece in utterance.cutting.pieces for place in piece.words]
        found = self.lexicon.word_spans([utterance.words[place] for place in said], path.phones)
        span_at = dict(zip(said, found, strict=True))
        spans = [span_at.get(place, (0, 0)) for place in range(len(utterance.words))]
        return Placement(path, spans, utterance.cutting.untranscribed)

    def new_fmllr_stats(self) -> FmllrStats:
        model, first = self.acoustics.model, self.acoustics.independent
        return FmllrStats(model.mixtures, first.mixtures if first else None)

    def add_to_fmllr_stats(
        self, stats: FmllrStats, utterances: Sequence[Prepared]
    ) -> list[BestPath]:
        """Align without adaptation, and add the frames of speech. Returns the paths found."""
        features, paths = [], []
        for utterance, path in zip(utterances, self.search(utterances), strict=True):
            if isinstance(path, BestPath):
                features.append(utterance.features)
                paths.append(path)
        if paths:
            ids = np.concatenate([path.ids for path in paths])
            stats.add(np.concatenate(features), self._speech_pdfs[ids])
        return paths
