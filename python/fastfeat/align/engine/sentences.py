"""Aligns utterances with a dictionary's words, where speakers and transcripts may be in doubt.

The utterances of a call lie end to end in one matrix, and their words in one transcript. Their
phrases are grouped by speaker and normalised. A first pass aligns them, fMLLR adapts each group,
and a second pass aligns them again. Last, boundaries are placed finely and words are judged.
"""

import itertools
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fastfeat._base.errors import InputError
from fastfeat.align.engine.anchors import Anchor, cut_at_anchors
from fastfeat.align.engine.gaps import AlignedPiece, GapSearch, Stretch
from fastfeat.align.engine.pieces import (
    Piece,
    Placement,
    Transcript,
    cut_into_sentences,
    join_placements,
)
from fastfeat.align.engine.scoring import Background, judge
from fastfeat.align.engine.search import GraphCompiler, Search, SearchOptions
from fastfeat.align.engine.speakers import Indices, cluster_speakers, cut_into_phrases
from fastfeat.align.models.acoustic_model import AcousticModel
from fastfeat.align.results import Alignment, Interval
from fastfeat.gmm.fmllr import SpeakerAdapter
from fastfeat.gmm.model import GmmHmm
from fastfeat.lexicon.compiled import CompiledLexicon, compile_lexicon
from fastfeat.lexicon.dictionary import Entries
from fastfeat.lexicon.text import Word
from fastfeat.postprocess.matrices import Floats

# A recording is refused if so little of both its words and its speech is matched.
_LEAST_WORDS_MATCHED, _LEAST_SPEECH_MATCHED = 0.1, 0.7
_BREAK = re.compile("[\n.!?;\u2026\u3002\uff01\uff1f\u061f\u06d4\u0964]")
_SHORTEST_BREAK = 30  # Frames between two stretches of untyped speech.


class Hint(NamedTuple):
    """About when a word starts, as a subtitle says."""

    word: int  # Its place in the transcript.
    seconds: float


class Sentence(NamedTuple):
    features: Floats  # From `FeatureSettings.compute`.
    words: list[Word]
    speaker: str | None = None
    hints: Sequence[Hint] = ()
    breaks: Sequence[int] = ()  # From `find_breaks`.


class AlignedSentence(NamedTuple):
    alignment: Alignment
    words: list[Interval | None]  # One for each of the transcript's. None if it is not said.
    untyped: list[Interval]  # Speech that the transcript lacks.


def find_breaks(text: str, words: Sequence[Word]) -> list[int]:
    """The places of the words that begin a sentence or a line of the text as typed."""
    pairs = enumerate(itertools.pairwise(words), 1)
    return [at for at, (before, word) in pairs if _BREAK.search(text, before.end, word.start)]


class Cutting(NamedTuple):
    pieces: list[Piece]  # Words that none has were not said.
    untyped: list[range]


class _Pass(NamedTuple):
    """What searches with one of the model's two sets of Gaussians."""

    search: Search
    background: Background


_Result = list[AlignedPiece] | InputError


def _ranges(lengths: Iterable[int]) -> list[range]:
    return list(
        itertools.starmap(range, itertools.pairwise(itertools.accumulate(lengths, initial=0)))
    )


def _align_stretches(
    own: _Pass,
    features: Floats,
    transcript: Transcript,
    utterances: Sequence[list[Stretch]],
    *,
    is_rough: bool = False,
) -> list[_Result]:
    search = GapSearch(own.search, own.background, features, transcript)
    found = iter(
        search.align([stretch for each in utterances for stretch in each], is_rough=is_rough)
    )
    results: list[_Result] = []
    for stretches in utterances:
        parts = list(itertools.islice(found, len(stretches)))
        errors = [each for each in parts if isinstance(each, InputError)]
        pieces = [piece for each in parts if isinstance(each, list) for piece in each]
        results.append(errors[0] if errors else pieces)
    return results


def _check_matched(placement: Placement, words: Sequence[Word]) -> None:
    bounds, needed = placement.path.bounds, sum(not word.optional for word in words)
    lengths = [bounds[end] - bounds[first] for first, end in placement.spans if first < end]
    speech = sum(lengths) + sum(map(len, placement.untyped))
    if (
        len(lengths) < _LEAST_WORDS_MATCHED * needed
        and sum(lengths) <= _LEAST_SPEECH_MATCHED * speech
    ):
        raise InputError(
            f"{len(lengths) or 'None'} of the transcript's {needed} words were found. It may be "
            "wrong or too long for the audio, or the model may be for another language."
        )


def _join_touching(stretches: Iterable[range], offset: int) -> list[range]:
    joined: list[range] = []
    for each in stretches:
        start = each.start - offset
        if joined and start - joined[-1].stop < _SHORTEST_BREAK:
            start = joined.pop().start
        joined.append(range(start, each.stop - offset))
    return joined


class SentenceAligner:
    """Safe to share between threads. With `fmllr` None, it adapts if the model is made for that."""

    def __init__(self, model: AcousticModel, options: SearchOptions, fmllr: bool | None) -> None:
        self.model, self._is_fine = model, options.fine_boundaries is not False
        self._compiler = GraphCompiler(model.tree, model.gmm.transitions)
        pauses = [model.phones.ids[model.phones.silence]]

        def prepare(gmm: GmmHmm) -> _Pass:
            return _Pass(Search(gmm, options, pauses), Background(gmm, pauses))

        self._first = self._last = prepare(model.speaker_independent or model.gmm)
        self._adapter = None
        if model.wants_adaptation if fmllr is None else fmllr:
            self._adapter = SpeakerAdapter(model, model.phones.non_speech)
            self._last = prepare(model.gmm) if model.speaker_independent else self._first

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
            yield (
                key,
                str(found)
                if isinstance(found, InputError)
                else self._describe(found, sentence.words),
            )

    def cut(self, recording: Sentence, lexicon: CompiledLexicon) -> Cutting:
        """The sentences of a long recording. Raises InputError if its words are not found."""
        self.model.check_features(recording.features)
        (placement,) = self._place([recording], lexicon, None)
        if isinstance(placement, InputError):
            raise placement
        return Cutting(cut_into_sentences(placement), list(placement.untyped))

    def _normalise(
        self, sentences: Sequence[Sentence], raw: Floats, stats: ArrayLike | None
    ) -> tuple[Floats, list[Indices]]:
        """The features with their speakers' means taken off, and each speaker's rows."""
        speakers, all_stats = [np.arange(len(raw))], [stats]
        if stats is None:
            phrases = [
                (each.features[frames.start : frames.stop], each.speaker)
                for each in sentences
                for frames in cut_into_phrases(each.features)
            ]
            groups = cluster_speakers(*zip(*phrases, strict=True))
            labels = np.repeat(groups.labels, [len(features) for features, _ in phrases])
            speakers = [np.flatnonzero(labels == label) for label in range(len(groups.stats))]
            all_stats = [*groups.stats]
        normalised = np.empty_like(raw)
        for rows, own in zip(speakers, all_stats, strict=True):
            normalised[rows] = self.model.front_end.normalise(
                self.model.features.normalised(raw[rows], own), own
            )
        return normalised, speakers

    def _place(
        self, sentences: Sequence[Sentence], lexicon: CompiledLexicon, stats: ArrayLike | None
    ) -> list[Placement | InputError]:
        frames = _ranges(len(each.features) for each in sentences)
        utterances = list(map(Piece, frames, _ranges(len(each.words) for each in sentences)))
        transcript = self._transcript(sentences, lexicon)
        raw = np.concatenate([each.features for each in sentences])
        normalised, speakers = self._normalise(sentences, raw, stats)
        features = np.empty((len(raw), self.model.gmm.mixtures.dim), np.float32)
        for own in frames:
            features[own.start : own.stop] = self.model.front_end.context(
                normalised[own.start : own.stop]
            )
        del normalised

        stretches = [
            cut_at_anchors(whole, self._hints(sentence), self._first.search, features, transcript)
            for whole, sentence in zip(utterances, sentences, strict=True)
        ]
        results = _align_stretches(
            self._first, features, transcript, stretches, is_rough=bool(self._adapter)
        )
        if self._adapter:
            ids = np.zeros(len(features), np.int32)
            for pieces in results:
                for piece in pieces if isinstance(pieces, list) else ():
                    ids[piece.frames.start : piece.frames.stop] = piece.path.ids
            self._adapter.adapt(features, ids, speakers)
            results = _align_stretches(self._last, features, transcript, stretches)

        placements: list[Placement | InputError] = []
        for whole, sentence, pieces in zip(utterances, sentences, results, strict=True):
            try:
                if isinstance(pieces, InputError):
                    raise pieces
                placement = self._finish(whole, pieces, raw, features, transcript)
                _check_matched(placement, sentence.words)
                placements.append(placement)
            except InputError as error:
                placements.append(error)
        return placements

    def _transcript(self, sentences: Sequence[Sentence], lexicon: CompiledLexicon) -> Transcript:
        words: list[Word] = []
        breaks: set[int] = set()
        for each in sentences:
            breaks.update(len(words) + place for place in (0, *each.breaks, len(each.words)))
            words += each.words
        numbers = [lexicon.word_ids[word.key] for word in words]
        return Transcript(
            numbers, [word.optional for word in words], breaks, lexicon, self._compiler
        )

    def _hints(self, sentence: Sentence) -> list[Anchor]:
        shift = self.model.features.seconds_per_frame
        return [Anchor(round(seconds / shift), word) for word, seconds in sentence.hints]

    def _finish(
        self,
        whole: Piece,
        pieces: Sequence[AlignedPiece],
        raw: Floats,
        features: Floats,
        transcript: Transcript,
    ) -> Placement:
        lexicon, parts = transcript.lexicon, []
        for frames, said, path, _ in pieces:
            placement = Placement(path, [])
            if said:
                rows = slice(frames.start, frames.stop)
                spans = lexicon.word_spans(transcript.numbers(said), path.phones)
                cepstra = self.model.features.unliftered(raw[rows])
                placement = judge(
                    Placement(path, spans), *self._last, features[rows], cepstra, self._is_fine
                )
            parts.append((said, placement))
        untyped = _join_touching(
            (each for piece in pieces for each in piece.untyped), whole.frames.start
        )
        return join_placements(parts, whole.words, lexicon.optional_silence)._replace(
            untyped=untyped
        )

    def _describe(self, placement: Placement, words: Sequence[Word]) -> AlignedSentence:
        path, shift = placement.path, self.model.features.seconds_per_frame
        times, names = np.multiply(path.bounds, shift).round(6).tolist(), self.model.phones.labels
        timed = [
            Interval(word.label, times[first], times[end], confidence) if first < end else None
            for word, (first, end), confidence in zip(
                words, placement.spans, placement.confidences, strict=True
            )
        ]
        phones = list(map(Interval, map(names.__getitem__, path.phones), times, times[1:]))
        unknown = [word.label for word in words if not word.known]
        said = [each for each in timed if each]
        return AlignedSentence(
            Alignment(said, phones, path.ids, path.score, unknown),
            words=timed,
            untyped=[
                Interval("", round(each.start * shift, 6), round(each.stop * shift, 6))
                for each in placement.untyped
            ],
        )
