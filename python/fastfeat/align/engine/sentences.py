"""Aligns utterances with a dictionary's words, where speakers and transcripts may be in doubt."""

import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fastfeat._base.errors import InputError
from fastfeat.align.engine import gaps
from fastfeat.align.engine.pieces import Piece, Placement, cut_into_sentences
from fastfeat.align.engine.pool import Hint, Pool, Sentence
from fastfeat.align.engine.scoring import Scorer
from fastfeat.align.engine.search import GraphCompiler, SearchOptions
from fastfeat.align.models.acoustic_model import AcousticModel
from fastfeat.align.results import Alignment, Interval
from fastfeat.gmm.fmllr import SpeakerAdapter
from fastfeat.lexicon.compiled import CompiledLexicon, compile_lexicon
from fastfeat.lexicon.dictionary import Entries
from fastfeat.lexicon.text import Word

__all__ = ["AlignedSentence", "Hint", "Sentence", "SentenceAligner", "find_breaks"]

_BREAK = re.compile("[\n.!?;\u2026\u3002\uff01\uff1f\u061f\u06d4\u0964]")


class AlignedSentence(NamedTuple):
    alignment: Alignment
    words: list[Interval | None]  # One for each of the transcript's. None if it is not said.
    untyped: list[Interval]  # Speech that the transcript lacks.


class Cutting(NamedTuple):
    pieces: list[Piece]  # Words that none has were not said.
    untyped: list[range]


def find_breaks(text: str, words: Sequence[Word]) -> list[int]:
    """The places of the words that begin a sentence or a line of the text as typed."""
    pairs = enumerate(itertools.pairwise(words), 1)
    return [at for at, (before, word) in pairs if _BREAK.search(text, before.end, word.start)]


class SentenceAligner:
    """Safe to share between threads. With `fmllr` None, it adapts if the model is made for that."""

    def __init__(self, model: AcousticModel, options: SearchOptions, fmllr: bool | None) -> None:
        self.model, self._compiler = model, GraphCompiler(model.tree, model.gmm.transitions)
        pauses = [model.phones.ids[model.phones.silence]]
        is_fine = options.fine_boundaries is not False
        unadapted = model.speaker_independent or model.gmm
        self._first = self._last = Scorer(unadapted, options, pauses, is_fine=is_fine)
        self._blind_adapter = self._first.blind_adapter(model.phones.non_speech)
        self._adapter = None
        if model.wants_adaptation if fmllr is None else fmllr:
            self._adapter = SpeakerAdapter(model, model.phones.non_speech)
            self._last = Scorer(model.gmm, options, pauses, is_fine=is_fine)

    def compile(self, entries: Entries) -> CompiledLexicon:
        return compile_lexicon(entries, self.model.phones, self.model.silence)

    def align(
        self,
        sentences: Mapping[str, Sentence],
        lexicon: CompiledLexicon,
        stats: ArrayLike | None = None,
    ) -> Iterator[tuple[str, AlignedSentence | str]]:
        """Each key with its result, or the cause of its failure.

        The sentences of a call inform each other's normalisation. With `stats` for CMVN, they are
        taken for one speaker's.
        """
        usable = {}
        for key, sentence in sentences.items():
            try:
                self.model.check_features(sentence.features)
                usable[key] = sentence
            except InputError as error:
                yield key, str(error)
        placements = self._place(list(usable.values()), lexicon, stats) if usable else []
        for (key, sentence), found in zip(usable.items(), placements, strict=True):
            if isinstance(found, InputError):
                yield key, str(found)
            else:
                yield key, self._describe(found, sentence.words)

    def cut(self, recording: Sentence, lexicon: CompiledLexicon) -> Cutting:
        """The sentences of a long recording. Raises InputError if its words are not found."""
        self.model.check_features(recording.features)
        (placement,) = self._place([recording], lexicon, None)
        if isinstance(placement, InputError):
            raise placement
        return Cutting(cut_into_sentences(placement), list(placement.untyped))

    def _place(
        self, sentences: Sequence[Sentence], lexicon: CompiledLexicon, stats: ArrayLike | None
    ) -> list[Placement | InputError]:
        pool = Pool(sentences, self.model, lexicon, self._compiler)
        pool.normalise(stats)
        with pool.blindly_adapted(self._blind_adapter):
            pool.cut_at_anchors(self._first.search)
            if self._adapter:
                pool.align_to_adapt(self._first)
        if self._adapter:
            pool.adapt(self._adapter)
        pool.align(self._last, gaps.AFTER_ADAPTATION if self._adapter else gaps.WITHOUT_ADAPTATION)
        return pool.finish(self._last)

    def _seconds(self, frames: Sequence[float]) -> list[float]:
        return list(np.multiply(frames, self.model.features.seconds_per_frame).round(6).tolist())

    def _describe(self, placement: Placement, words: Sequence[Word]) -> AlignedSentence:
        path, spans, confidences, untyped = placement
        times, names = self._seconds(path.bounds), self.model.phones.labels
        timed = [
            Interval(word.label, times[first], times[end], confidence) if first < end else None
            for word, (first, end), confidence in zip(words, spans, confidences, strict=True)
        ]
        phones = list(map(Interval, map(names.__getitem__, path.phones), times, times[1:]))
        unknown = [word.label for word in words if not word.known]
        alignment = Alignment(list(filter(None, timed)), phones, path.ids, path.score, unknown)
        blank = [Interval("", *self._seconds([each.start, each.stop])) for each in untyped]
        return AlignedSentence(alignment, timed, blank)
