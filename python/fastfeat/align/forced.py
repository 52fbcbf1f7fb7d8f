"""Aligns utterances with models and a lexicon that are already in memory."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fastfeat import _core
from fastfeat._base.errors import InputError
from fastfeat.align.acoustics import Acoustics
from fastfeat.align.graphs import GraphCompiler
from fastfeat.align.intervals import Placement
from fastfeat.align.search import BestPath, Search, SearchOptions
from fastfeat.gmm.fmllr import IGNORED, FmllrStats
from fastfeat.gmm.paths import split_into_phones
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
    graph: _core.Graph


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
        graphs = self._compiler.compile(self.lexicon.transducer, [each.words for each in speeches])
        results: list[Prepared | InputError] = []
        for speech, graph in zip(speeches, graphs, strict=True):
            try:
                if isinstance(graph, InputError):
                    raise graph
                results.append(Prepared(self._model_input(speech), speech.words, graph))
            except InputError as error:
                results.append(error)
        return results

    def _model_input(self, speech: Speech) -> Floats:
        if not len(speech.features):
            raise InputError("The utterance has no frames.")
        self.acoustics.check_dimension(speech.features.shape[1])
        return self.acoustics.front_end(speech.features, speech.stats)

    def search(
        self, utterances: Sequence[Prepared], adaptation: Floats | None = None
    ) -> list[BestPath | InputError]:
        """`adaptation` is the speaker's fMLLR transform."""
        graphs, features = [u.graph for u in utterances], [u.features for u in utterances]
        if adaptation is None:
            return self._unadapted.best_paths(graphs, features)
        return self._adapted.best_paths(graphs, [transform(f, adaptation) for f in features])

    def place(self, utterance: Prepared, path: BestPath) -> Placement:
        runs = split_into_phones(self.acoustics.model.transitions, path.ids)
        phones = runs.phones.tolist()
        spans = self.lexicon.word_spans(utterance.words, phones)
        return Placement(path, phones, runs.bounds, spans)

    def new_fmllr_stats(self) -> FmllrStats:
        model, first = self.acoustics.model, self.acoustics.independent
        return FmllrStats(model.mixtures, first.mixtures if first else None)

    def add_to_fmllr_stats(self, stats: FmllrStats, utterances: Sequence[Prepared]) -> None:
        """Align without adaptation, and add the frames of speech."""
        features, ids = [], []
        for utterance, path in zip(utterances, self.search(utterances), strict=True):
            if isinstance(path, BestPath):
                features.append(utterance.features)
                ids.append(path.ids)
        if ids:
            stats.add(np.concatenate(features), self._speech_pdfs[np.concatenate(ids)])
