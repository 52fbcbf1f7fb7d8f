"""Forces transcripts onto their utterances as Kaldi's scripts do, with the same results."""

import contextlib
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fastfeat import _core
from fastfeat._base.errors import FastfeatError, InputError
from fastfeat._base.matrices import Floats
from fastfeat.align.engine.pieces import Placement
from fastfeat.align.engine.scoring import Scorer
from fastfeat.align.engine.search import BestPath, GraphCompiler, SearchOptions
from fastfeat.corpus.workers import stop_if_abandoned
from fastfeat.gmm.fmllr import FmllrStats, speech_pdfs
from fastfeat.gmm.model import KaldiModel
from fastfeat.lexicon.interface import Lexicon
from fastfeat.postprocess.context import transform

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

    speech: Speech
    features: Floats  # As the model takes them.
    graph: _core.Graph


class ForcedAligner:
    """Safe to share between threads. In each list, an error stands for an utterance that failed.

    With `confidence`, each word gets one, which doubles the work.
    """

    def __init__(
        self,
        model: KaldiModel,
        lexicon: Lexicon,
        options: SearchOptions,
        *,
        confidence: bool = False,
    ) -> None:
        self.model, self._lexicon = model, lexicon
        is_fine, pauses = bool(options.fine_boundaries), lexicon.optional_silence
        self._judges = confidence or is_fine
        self._compiler = GraphCompiler(model.tree, model.gmm.transitions, careful=options.careful)
        self._adapted = self._unadapted = Scorer(model.gmm, options, pauses, is_fine=is_fine)
        if model.speaker_independent:
            self._unadapted = Scorer(model.speaker_independent, options, pauses, is_fine=is_fine)
        self._speech_pdfs = speech_pdfs(model.gmm.transitions, lexicon.silences)

    def prepare(self, speeches: Sequence[Speech]) -> list[Prepared | InputError]:
        graphs = self._compiler.compile(self._lexicon.transducer, [each.words for each in speeches])
        results: list[Prepared | InputError] = []
        for speech, graph, features in zip(speeches, graphs, self._inputs(speeches), strict=True):
            if isinstance(features, InputError):
                results.append(features)
            elif isinstance(graph, InputError):
                results.append(graph)
            else:
                results.append(Prepared(speech, features, graph))
        return results

    def _inputs(self, speeches: Sequence[Speech]) -> list[Floats | InputError]:
        """What the model takes."""
        by_speaker = itertools.groupby(speeches, lambda speech: id(speech.stats))
        return [each for _, own in by_speaker for each in self._speaker_inputs(list(own))]

    def _speaker_inputs(self, speeches: Sequence[Speech]) -> list[Floats | InputError]:
        """They go together, unless one is at fault."""
        if (stats := speeches[0].stats) is not None:
            with contextlib.suppress(InputError):
                return [*self.model.model_inputs([each.features for each in speeches], stats)]
        results: list[Floats | InputError] = []
        for each in speeches:
            try:
                results += self.model.model_inputs([each.features], each.stats)
            except InputError as error:
                results.append(error)
        return results

    def align(
        self, utterances: Sequence[Prepared], adaptation: Floats | None = None
    ) -> list[Placement | InputError]:
        """`adaptation` is the speaker's fMLLR transform."""
        scorer, features = self._unadapted, [each.features for each in utterances]
        if adaptation is not None:
            scorer, features = self._adapted, [transform(each, adaptation) for each in features]
        paths = scorer.search.best_paths([each.graph for each in utterances], features)
        results: list[Placement | InputError] = []
        for (speech, *_), path, own in zip(utterances, paths, features, strict=True):
            try:
                if isinstance(path, InputError):
                    raise path
                spans = self._lexicon.word_spans(speech.words, path.phones)
                if self._judges:
                    results.append(scorer.judge(path, spans, own, speech.features))
                else:
                    results.append(Placement(path, spans))
            except InputError as error:
                # Its traceback would keep the whole batch alive until the next collection.
                results.append(error.with_traceback(None))
        return results

    def add_to_fmllr_stats(self, stats: FmllrStats, utterances: Sequence[Prepared]) -> None:
        """Align without adaptation, and add the frames of speech."""
        features = [each.features for each in utterances]
        paths = self._unadapted.search.best_paths([each.graph for each in utterances], features)
        found = [
            (own, path.ids)
            for own, path in zip(features, paths, strict=True)
            if isinstance(path, BestPath)
        ]
        if found:
            frames, ids = map(np.concatenate, zip(*found, strict=True))
            stats.add(frames, self._speech_pdfs[ids])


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

    def adapt(self, update_type: str = "full") -> Floats:
        """The speaker's fMLLR transform, from a first alignment, or else the identity."""
        model, frames = self._aligner.model, 0
        stats = FmllrStats(model.gmm.mixtures, (model.speaker_independent or model.gmm).mixtures)
        for batch in self._batches(self._keys):
            self._aligner.add_to_fmllr_stats(stats, list(batch.ready.values()))
            frames += batch.frames
            if frames <= _FRAMES_KEPT or not self._kept:
                self._kept.append(batch)
        found, dim = stats.estimate(update_type), model.gmm.mixtures.dim
        return np.eye(dim, dim + 1, dtype=np.float32) if found is None else found

    def align(self, adaptation: Floats | None = None) -> Iterator[tuple[str, Placement]]:
        """Each key that can be aligned, in order, with its result."""
        seen = {key for batch in self._kept for key in batch.ready} | self.failed.keys()
        yield from self._align(self._kept, adaptation)
        yield from self._align(self._batches(k for k in self._keys if k not in seen), adaptation)

    def _align(
        self, batches: Iterable[_Batch], adaptation: Floats | None
    ) -> Iterator[tuple[str, Placement]]:
        for batch in batches:
            results = self._aligner.align(list(batch.ready.values()), adaptation)
            for key, found in zip(batch.ready, results, strict=True):
                if isinstance(found, InputError):
                    self.failed[key] = str(found)
                else:
                    yield key, found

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
