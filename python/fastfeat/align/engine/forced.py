"""Aligns utterances with models and a lexicon that are already in memory."""

import contextlib
import copy
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fastfeat import _core
from fastfeat._base.errors import FastfeatError, InputError
from fastfeat.align.engine.intervals import Placement
from fastfeat.align.engine.long.long_recording import LongRecording
from fastfeat.align.engine.long.pieces import LONG, Cutting, join_paths
from fastfeat.align.engine.search import BestPath, GraphCompiler, Search, SearchOptions
from fastfeat.corpus.runner import stop_if_abandoned
from fastfeat.gmm.fmllr import IGNORED, FmllrStats
from fastfeat.gmm.model import KaldiModel
from fastfeat.lexicon.interface import Lexicon
from fastfeat.postprocess.context import transform
from fastfeat.postprocess.matrices import Floats

# Utterances go through each step together, which keeps that step in the CPU's caches.
_FRAMES_AT_ONCE = 8_000
# The second pass finds this much still prepared, about 30 MB, and loads the rest again.
_FRAMES_KEPT = 120_000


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
        acoustics: KaldiModel,
        lexicon: Lexicon,
        options: SearchOptions,
        *,
        persistent: bool = False,
    ) -> None:
        self.acoustics, self.lexicon, self.persistent = acoustics, lexicon, persistent
        model, boosted = acoustics.gmm, lexicon.optional_silence
        self._compiler = GraphCompiler(acoustics.tree, model.transitions, careful=options.careful)
        self._adapted = self._unadapted = Search(model, options, boosted, widen=persistent)
        if acoustics.speaker_independent:
            self._unadapted = Search(
                acoustics.speaker_independent, options, boosted, widen=persistent
            )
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
        model, first = self.acoustics.gmm, self.acoustics.speaker_independent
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


class _Batch(NamedTuple):
    ready: dict[str, Prepared]
    frames: int


class SpeakerAligner:
    """`load` gives the speech of a key. If it raises FastfeatError, that utterance alone fails."""

    def __init__(
        self, aligner: ForcedAligner, keys: Sequence[str], load: Callable[[str], Speech]
    ) -> None:
        self._aligner, self._keys, self._load = aligner, keys, load
        self._kept: list[_Batch] = []
        self.failed: dict[str, str] = {}
        """The cause for each utterance that `align` does not yield."""
        self.first_likelihood = -math.inf
        """After `adapt`, the log-likelihood of a frame without adaptation."""

    def adapt(self, update_type: str = "full") -> Floats | None:
        """The speaker's fMLLR transform, from a first alignment.

        With too little speech for one, Kaldi takes the identity. A persistent aligner gives None,
        since the speaker-independent model fits unadapted features better.
        """
        stats, frames = self._aligner.new_fmllr_stats(), 0
        likelihood, aligned = 0.0, 0
        for batch in self._batches(self._keys):
            for path in self._aligner.add_to_fmllr_stats(stats, list(batch.ready.values())):
                likelihood += path.log_likelihood
                aligned += len(path.ids)
            frames += batch.frames
            if frames <= _FRAMES_KEPT or not self._kept:
                self._kept.append(batch)
        if aligned:
            self.first_likelihood = likelihood / aligned
        found = stats.estimate(update_type)
        if found is None and not self._aligner.persistent:
            dim = self._aligner.acoustics.gmm.mixtures.dim
            return np.eye(dim, dim + 1, dtype=np.float32)
        return found

    def align(self, adaptation: Floats | None = None) -> Iterator[tuple[str, Placement]]:
        """Each key that can be aligned, in order, with its result."""
        seen = {key for batch in self._kept for key in batch.ready} | self.failed.keys()
        yield from self._align(self._kept, adaptation)
        yield from self._align(self._batches(k for k in self._keys if k not in seen), adaptation)

    def _align(
        self, batches: Iterable[_Batch], adaptation: Floats | None
    ) -> Iterator[tuple[str, Placement]]:
        for batch in batches:
            paths = self._aligner.search(list(batch.ready.values()), adaptation)
            placed = {}
            for (key, utterance), path in zip(batch.ready.items(), paths, strict=True):
                try:
                    if isinstance(path, InputError):
                        raise path
                    placed[key] = self._aligner.place(utterance, path)
                except InputError as error:
                    self.failed[key] = str(error)
            yield from placed.items()

    def _batches(self, keys: Iterable[str]) -> Iterator[_Batch]:
        loaded: dict[str, Speech] = {}
        frames = 0
        for key in keys:
            stop_if_abandoned()
            try:
                loaded[key] = self._load(key)
            except FastfeatError as error:
                self.failed[key] = str(error)
                continue
            frames += len(loaded[key].features)
            if frames >= _FRAMES_AT_ONCE:
                yield _Batch(self._prepare(loaded), frames)
                loaded, frames = {}, 0
        if loaded:
            yield _Batch(self._prepare(loaded), frames)

    def _prepare(self, loaded: dict[str, Speech]) -> dict[str, Prepared]:
        ready = {}
        for key, each in zip(loaded, self._aligner.prepare(list(loaded.values())), strict=True):
            if isinstance(each, InputError):
                self.failed[key] = str(each)
            else:
                ready[key] = each
        return ready
