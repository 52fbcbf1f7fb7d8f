"""Aligns transcripts as they were typed, with a dictionary and the model's own kind of features."""

import contextlib
import functools
import math
import os
import shutil
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from fastfeat._base import files
from fastfeat._base.declared import check_names, options_of
from fastfeat._base.errors import InputError, examples, warn
from fastfeat._base.matrices import Floats
from fastfeat._base.textfile import StrPath
from fastfeat.align.dictionary_setup import DictionarySetup, ModelOptions, read_vocabulary
from fastfeat.align.engine.search import SearchOptions
from fastfeat.align.engine.sentences import (
    AlignedSentence,
    Hint,
    Sentence,
    SentenceAligner,
    find_breaks,
)
from fastfeat.align.job import AlignedBatch, Job, Output, Totals, aligner_for
from fastfeat.align.models.acoustic_model import AcousticModel
from fastfeat.align.models.model_features import FeatureSettings
from fastfeat.align.pools import MOST_SECONDS_IN_A_POOL, make_pools, total_seconds
from fastfeat.align.recordings import (
    AlignedUtterance,
    Recording,
    Timed,
    TimedWord,
    list_recordings,
    start_of,
    typed_text,
)
from fastfeat.corpus import shards
from fastfeat.corpus.decode import Access, Excerpt
from fastfeat.corpus.feature_store import Compute, StoredFeatures, TarFeatures, store_features
from fastfeat.corpus.records import Corpus, TypedText, Utterance
from fastfeat.corpus.runner import Runner
from fastfeat.corpus.sources import read_corpus
from fastfeat.corpus.sources.settings import SourceOptions
from fastfeat.lexicon.dictionary import Entries, Pronunciation, as_paths
from fastfeat.lexicon.text import Word
from fastfeat.lexicon.vocabulary import Vocabulary

T = TypeVar("T")

# The frames may stop short of the audio's end. As in MFA, a last interval that ends within this
# many frames of it is extended to it.
_FRAMES_TO_THE_END = 2
_SAMPLES_AT_ONCE = 1 << 22


class TranscriptWords(NamedTuple):
    """The words to be aligned, with any times that the transcript gives and its breaks."""

    words: list[Word]
    hints: list[Hint]
    breaks: list[int]


def transcript_words(typed: TypedText, vocabulary: Vocabulary) -> TranscriptWords:
    # All that is not speech becomes spaces, so the words keep their offsets in the typed text.
    speech, end = [], 0
    for line in typed.lines:
        speech += [" " * (line.start - end), typed.text[line.start : line.end]]
        end = line.end
    words, hints = vocabulary.words("".join(speech)), []
    places = [word.start for word in words]
    for line in typed.lines:
        first = bisect_left(places, line.start)
        for at in range(first, bisect_left(places, line.label_end or 0)):
            words[at] = words[at]._replace(optional=True)
        if line.seconds is not None and first < bisect_left(places, line.end):
            hints.append(Hint(first, line.seconds))
    return TranscriptWords(words, hints, find_breaks(typed.text, words))


def timed_words(words: Sequence[Word], found: AlignedSentence, seconds: float) -> list[TimedWord]:
    """Give each word its times.

    A word that was split at an apostrophe is joined again, unless a pause lies between its parts.
    """
    next_starts = [seconds]
    for interval in reversed(found.words):
        next_starts.append(interval.start if interval else next_starts[-1])
    timed: list[TimedWord] = []
    last_end = 0.0
    for word, interval, next_start in zip(words, found.words, next_starts[:0:-1], strict=True):
        place = word.start, word.end
        if interval is None:
            timed.append(
                TimedWord(word.label, last_end, next_start, 0, *place, False, word.optional)
            )
            continue
        own = TimedWord(word.label, *interval[1:], interval.confidence, *place, True, word.optional)
        if word.attached and timed and timed[-1].said and last_end == own.start:
            stem = timed.pop()
            both = [each.confidence for each in (stem, own) if each.confidence is not None]
            label, confidence = stem.label + own.label, min(both, default=None)
            own = stem._replace(label=label, end=own.end, confidence=confidence, last=own.last)
        timed.append(own)
        last_end = own.end
    return timed


class _StoredUtterance(NamedTuple):
    key: str
    speaker: str | None
    features: StoredFeatures
    transcript: TranscriptWords
    seconds: float


def _guesses_chosen(words: Sequence[Word], found: AlignedSentence) -> Iterator[tuple[str, Any]]:
    phones = found.alignment.phones
    starts = [phone.start for phone in phones]
    for word, interval in zip(words, found.words, strict=True):
        if interval and not word.known:
            own = phones[bisect_left(starts, interval.start) : bisect_left(starts, interval.end)]
            yield word.key, tuple(phone.label for phone in own)


def _aligned_utterance(
    passage: _StoredUtterance, found: AlignedSentence, model: AcousticModel
) -> AlignedUtterance:
    end, reach = passage.seconds, _FRAMES_TO_THE_END * model.features.seconds_per_frame
    words = timed_words(passage.transcript.words, found, end)
    phones: list[Timed] = [p for p in found.alignment.phones if p.label != model.phones.silence]
    if phones and phones[-1][1] < end < (last := phones[-1][2]) + reach:
        phones[-1] = (*phones[-1][:2], end)
        for at, word in enumerate(words):
            if word.end >= last:
                words[at] = word._replace(start=word.start if word.said else end, end=end)
    return AlignedUtterance(words, phones, found.untyped, None, passage.features.recording_seconds)


class _PoolBatch(NamedTuple):
    """A batch of pools. The utterances of a pool are normalised and adapted together."""

    pools: list[list[_StoredUtterance]]
    entries: Entries

    @property
    def keys(self) -> list[str]:
        return [passage.key for pool in self.pools for passage in pool]

    def align(self, aligner: SentenceAligner) -> AlignedBatch:
        batch, lexicon = AlignedBatch(), aligner.compile(self.entries)
        for pool in self.pools:
            sentences = {
                key: Sentence(
                    features.load(), transcript.words, speaker, transcript.hints, transcript.breaks
                )
                for key, speaker, features, transcript, _ in pool
            }
            results = dict(aligner.align(sentences, lexicon))
            for passage in pool:
                if isinstance(found := results[passage.key], str):
                    batch.totals.failed[passage.key] = found
                else:
                    batch.utterances[passage.key] = _aligned_utterance(
                        passage, found, aligner.model
                    )
                    batch.totals.seconds += passage.features.seconds
                    batch.totals.pronunciations.update(
                        _guesses_chosen(passage.transcript.words, found)
                    )
        return batch


def _compute(settings: FeatureSettings, excerpt: Excerpt) -> tuple[Floats, None]:
    if excerpt.length > _SAMPLES_AT_ONCE:
        return settings.compute_in_pieces(excerpt.mono_pieces(), excerpt.rate), None
    return settings.compute(excerpt.mono()), None


def _computation(settings: FeatureSettings) -> tuple[Compute, int]:
    """The function that computes an utterance's features, and the rate that it resamples to."""
    return functools.partial(_compute, settings), int(settings.mfcc.sample_frequency)


def _length_of(utterance: Utterance, features: StoredFeatures) -> float:
    """Return the utterance's length, cut so that it ends within its segment and its recording."""
    segment = utterance.segment
    end = min(segment.end if segment and segment.end > 0 else math.inf, features.recording_seconds)
    return min(features.seconds, end - start_of(utterance))


def _check_vocabulary(unknown: Counter[str], total: int) -> None:
    if 2 * unknown.total() > total:
        message = (
            f"The dictionary has no usable pronunciation for {unknown.total()} of the transcripts' "
            f"{total} words: {examples(word for word, _ in unknown.most_common())}. It must be for "
            "their language and for the model's phones."
        )
        if unknown.total() == total > 20:
            raise InputError(message)
        warn(message)


@dataclass
class CorpusAlignment:
    """A corpus, its words and a model, read and ready to be aligned."""

    corpus: Corpus
    recordings: list[Recording]
    """All recordings, including those that have no transcript or could not be read."""
    setup: DictionarySetup
    vocabulary: Vocabulary
    transcripts: dict[str, TranscriptWords]
    """The transcript of each utterance that has words."""
    inputs: list[StrPath]
    """The files that no output may replace."""
    totals: Totals
    tars: TarFeatures

    @classmethod
    def read(
        cls,
        source: StrPath,
        dictionary: StrPath | None,
        model: StrPath,
        options: dict[str, Any],
        tars: TarFeatures,
    ) -> "CorpusAlignment":
        """Read the model, the dictionaries and the corpus, and look up the transcripts' words.

        `options` holds `extra_dictionaries` and the options of the model, source and search.
        """
        options = dict(options)
        extras = as_paths(options.pop("extra_dictionaries", ()))
        known = options_of(ModelOptions) | options_of(SourceOptions) | options_of(SearchOptions)
        check_names(options, known)
        using, reading = ModelOptions.take_from(options), SourceOptions.take_from(options)
        folders = [Path(source)] if isinstance(source, str | os.PathLike) else []
        setup = DictionarySetup.of(model, using, SearchOptions(**options), *folders)
        acoustic = aligner_for(setup).model
        vocabulary, words = read_vocabulary(setup.model, acoustic, dictionary, extras, using)
        scan = functools.partial(tars.scan, *_computation(acoustic.features))
        corpus = read_corpus(source, reading, for_kaldi=False, scan_tars=scan)
        recordings = list_recordings(corpus)
        spoken = [u for each in recordings if has_transcript(each) for u in each.utterances]

        transcripts, totals = {}, Totals()
        for utterance in spoken:
            if (transcript := transcript_words(typed_text(utterance), vocabulary)).words:
                transcripts[utterance.key] = transcript
                totals.words += len(transcript.words)
                totals.unknown_words.update(
                    each.label for each in transcript.words if not each.known
                )
            else:
                totals.failed[utterance.key] = "The transcript has no words."
        words.warn_of_skipped()
        _check_vocabulary(totals.unknown_words, totals.words)
        inputs = [
            *corpus.input_files(),
            *extras,
            *filter(None, [dictionary, setup.mfcc_config]),
            setup.model,
        ]
        return cls(corpus, recordings, setup, vocabulary, transcripts, inputs, totals, tars)

    @property
    def model(self) -> AcousticModel:
        return aligner_for(self.setup).model

    def _batches(self, stored: Mapping[str, StoredFeatures]) -> Iterator[_PoolBatch]:
        passages = [
            _StoredUtterance(
                each.key, each.speaker, own, self.transcripts[each.key], _length_of(each, own)
            )
            for each in self.corpus.utterances
            if (own := stored.get(each.key))
        ]
        size = shards.batch_size(total_seconds(passages), most=MOST_SECONDS_IN_A_POOL)
        for pools in shards.batches(make_pools(passages), size, total_seconds):
            keys = {word.key for pool in pools for each in pool for word in each.transcript.words}
            yield _PoolBatch(pools, self.vocabulary.entries(keys))

    @contextlib.contextmanager
    def run(self, output: Output[T], scratch: Path, runner: Runner) -> Iterator[Iterator[T]]:
        """Align each recording that has a transcript, and yield what `output` makes of them.

        Features wait in a folder under `scratch`, which the workers must see.
        """
        (compute, rate), folder = _computation(self.model.features), scratch / "features"
        utterances = [each for each in self.corpus.utterances if each.key in self.transcripts]
        runner.tally(len(utterances))
        stored, rest = self.tars.found.claim(utterances, self.totals.failed)
        shutil.rmtree(folder, ignore_errors=True)  # A killed run may have left it.
        try:
            store = store_features(
                compute,
                rest,
                files.make_folder(folder),
                runner._replace(progress=None),
                Access.here(),
                rate,
            )
            self.totals.failed |= store.failed
            recordings = list(filter(has_transcript, self.recordings))
            batches = list(self._batches(stored | store.stored))
            job = Job(self.setup, batches, recordings, self.totals)
            with contextlib.closing(job.run(output, runner)) as items:
                yield items
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def guessed(self) -> Entries:
        """Return each unknown word's guesses that alignment chose, or else its likeliest one."""
        unknown = {
            word.key for each in self.transcripts.values() for word in each.words if not word.known
        }
        chosen, entries = self.totals.pronunciations, {}
        for key, guesses in self.vocabulary.guesses(unknown).items():
            counts = {each.phones: chosen[key, each.phones] for each in guesses}
            ranked = sorted(counts, key=lambda phones: -counts[phones])
            entries[key] = [Pronunciation(p) for p in ranked if counts[p] or p == ranked[0]]
        return entries


def has_transcript(recording: Recording) -> bool:
    return any(each.text is not None for each in recording.utterances)
