"""Alignment with a lang directory, which gives the results of Kaldi's scripts."""

import itertools
import os
import string
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from fastfeat._base.errors import FastfeatError, FileError, InputError, examples, warn
from fastfeat._base.textfile import StrPath, fields
from fastfeat.align.data_dir import FeatureDir, SpeakerShare
from fastfeat.align.engine.forced import ForcedAligner, SpeakerAligner, Speech
from fastfeat.align.engine.pieces import Placement
from fastfeat.align.engine.search import SearchOptions
from fastfeat.align.job import AlignedBatch, Totals
from fastfeat.align.models.acoustic_model import is_mfa_model
from fastfeat.align.models.model_dir import check_phones, read_model_dir
from fastfeat.align.recordings import AlignedUtterance, Timed, TimedWord
from fastfeat.align.results import AlignmentReport
from fastfeat.corpus import shards
from fastfeat.datadir.split import split_speakers
from fastfeat.gmm.model import KaldiModel
from fastfeat.io.objects.kinds import DECODERS
from fastfeat.io.tables.entries import Loader
from fastfeat.lexicon.lang import Lang
from fastfeat.postprocess.cmvn import Stats

_MOST_UTTERANCES_IN_A_BATCH = 256


def is_lang_dir(lexicon: StrPath, model: StrPath) -> bool:
    """Whether a lexicon is meant as a lang directory, and not as a dictionary."""
    if not os.path.isdir(lexicon):
        return False
    if Path(lexicon, "L.fst").exists():
        return True
    return os.path.isdir(model) and not is_mfa_model(model)


@dataclass(slots=True)
class _Phones:
    """Keeping a tuple for each phone and word would slow a run by a tenth."""

    labels: list[str]
    times: list[float]  # When each starts, and then the end.

    def __iter__(self) -> Iterator[Timed]:
        return zip(self.labels, self.times, self.times[1:], strict=False)


@dataclass(slots=True)
class _Words:
    labels: list[str]
    placement: Placement
    times: list[float]

    def __iter__(self) -> Iterator[TimedWord]:
        times, confidences = self.times, self.placement.confidences or itertools.repeat(None)
        for label, (first, end), sure in zip(
            self.labels, self.placement.spans, confidences, strict=False
        ):
            if first < end:
                yield TimedWord(label, times[first], times[end], sure)


class LangAligner(NamedTuple):
    model: KaldiModel
    forced: ForcedAligner
    lang: Lang
    setup: "LangSetup"

    def describe(self, placement: Placement, words: Sequence[int]) -> AlignedUtterance:
        """`words` are the lexicon's numbers."""
        path, lang, shift = placement.path, self.lang, self.setup.frame_shift
        times = [frame * shift / 1000 for frame in path.bounds]
        timed = _Words(list(map(lang.word_names.__getitem__, words)), placement, times)
        phones = _Phones(list(map(lang.phone_names.__getitem__, path.phones)), times)
        return AlignedUtterance(timed, phones, (), path.ids)

    def check_outcome(self, report: AlignmentReport, words: int) -> InputError | None:
        """The error, if the run as a whole has failed. `words` are those of all transcripts."""
        unknown = sum(report.unknown_words.values())
        advice = self._spelling_advice(report.unknown_words)
        if unknown == words > 0:
            return InputError(f"Every word of the transcripts is unknown. {advice}")
        if not report.scores:
            key, cause = next(iter(report.failed.items()))
            return InputError(f"No utterance could be aligned. The first is {key}: {cause}")
        if 2 * unknown > words:
            warn(f"{unknown} of the {words} words in the transcripts are unknown. {advice}")
        return None

    def _spelling_advice(self, unknown: Iterable[str]) -> str:
        advice = f"Spell them as {self.lang.folder / 'words.txt'} does: case and punctuation count"
        for word in unknown:
            bare = word.strip(string.punctuation)
            for spelling in (bare, bare.lower(), bare.upper()):
                if spelling in self.lang.word_ids:
                    advice += f", and it has {spelling} for {word}"
                    return f"{advice}. Or align with a plain dictionary, which takes text as typed."
        return f"{advice}. It lacks {examples(unknown)}; is it for this language?"


class LangSetup(NamedTuple):
    model_dir: str
    lang_dir: str
    search: SearchOptions
    frame_shift: float  # In milliseconds.
    fmllr: bool
    confidence: bool
    update_type: str = "full"
    run_id: bytes = b""  # A worker that outlives a run must not reuse its model.

    def load(self) -> LangAligner:
        model, lang = (
            read_model_dir(self.model_dir, with_independent=self.fmllr),
            Lang(self.lang_dir),
        )
        check_phones(Path(self.model_dir), model.gmm, lang)
        forced = ForcedAligner(model, lang, self.search, confidence=self.confidence)
        return LangAligner(model, forced, lang, self)


class _Unloaded(NamedTuple):
    location: str
    words: list[str]
    stats: Stats | None


class _SpeakerBatch(NamedTuple):
    """Speakers whose utterances one worker aligns, all for the same ali.N.gz."""

    speakers: list[SpeakerShare]
    split: int
    allow_pipes: bool
    cwd: str

    @property
    def keys(self) -> list[str]:
        return [key for speaker in self.speakers for key in speaker.keys]

    def align(self, aligner: LangAligner) -> AlignedBatch:
        batch = AlignedBatch(split=self.split)
        # Unless each is adapted to, speakers go through the steps together, which is quicker.
        groups = [[each] for each in self.speakers] if aligner.setup.fmllr else [self.speakers]
        for speakers in groups:
            self._align_together(speakers, aligner, batch)
        return batch

    def _utterances(
        self, speaker: SpeakerShare, lang: Lang, totals: Totals
    ) -> dict[str, _Unloaded]:
        """List a speaker's utterances and count their words. Without CMVN statistics, all fail."""
        transcripts, stats = list(map(fields, speaker.texts)), speaker.stats
        spoken = list(itertools.chain.from_iterable(transcripts))
        totals.words += len(spoken)
        totals.unknown_words.update(itertools.filterfalse(lang.word_ids.get, spoken))
        try:
            if isinstance(stats, str):
                stats = Loader(DECODERS["double_matrix"], self.allow_pipes, self.cwd).load(stats)
        except FastfeatError as error:
            cause = f"The CMVN statistics of {speaker.name} are unreadable: {error}"
            totals.failed.update(dict.fromkeys(speaker.keys, cause))
            totals.unreadable += speaker.keys if isinstance(error, FileError) else []
            return {}
        listed = zip(speaker.keys, speaker.locations, transcripts, strict=True)
        return {key: _Unloaded(location, words, stats) for key, location, words in listed}

    def _align_together(
        self, speakers: list[SpeakerShare], aligner: LangAligner, batch: AlignedBatch
    ) -> None:
        """With fMLLR there must be one speaker."""
        totals, features = batch.totals, Loader(DECODERS["matrix"], self.allow_pipes, self.cwd)
        waiting: dict[str, _Unloaded] = {}
        for speaker in speakers:
            waiting |= self._utterances(speaker, aligner.lang, totals)

        numbers: dict[str, list[int]] = {}

        def load(key: str) -> Speech:
            location, words, stats = waiting[key]
            numbers[key], _ = aligner.lang.to_ids(words)
            try:
                return Speech(features.load(location), numbers[key], stats)
            except FileError:
                totals.unreadable.append(key)
                raise

        together, transform = SpeakerAligner(aligner.forced, list(waiting), load), None
        if aligner.setup.fmllr and (waiting or not speakers[0].keys):
            if (transform := speakers[0].transform) is None:
                transform = together.adapt(aligner.setup.update_type)
            assert transform is not None
            batch.transforms[speakers[0].name] = transform
        for key, placement in together.align(transform):
            path, words = placement.path, numbers[key]
            batch.utterances[key] = aligner.describe(placement, words)
            if not words:  # Kaldi aligns it as silence, and its next stage expects that.
                totals.failed[key] = "Its transcript is empty or missing."
                continue
            totals.scores[key] = path.score
            totals.seconds += len(path.ids) * aligner.setup.frame_shift / 1000
            totals.retried += [key] if path.retried else []
        totals.failed.update(together.failed)


def _parts(speakers: Iterable[SpeakerShare], size: int) -> Iterator[SpeakerShare]:
    for speaker in speakers:
        yield from (speaker.part(at, size) for at in range(0, max(len(speaker.keys), 1), size))


def plan_batches(data: FeatureDir, splits: int, *, whole_speakers: bool) -> list[_SpeakerBatch]:
    """In the order of Kaldi's files, of which there are at most `splits`."""
    total = sum(len(speaker.keys) for speaker in data.speakers)
    size = int(shards.batch_size(total, most=_MOST_UTTERANCES_IN_A_BATCH))
    batches = []
    for split, places in enumerate(split_speakers(data.speaker_sizes, splits), 1):
        own = data.speakers[places.start : places.stop]
        parts = own if whole_speakers else _parts(own, size)
        for speakers in shards.batches(parts, size, lambda each: len(each.keys)):
            batches.append(_SpeakerBatch(speakers, split, data.allow_pipes, data.cwd))
    return batches
