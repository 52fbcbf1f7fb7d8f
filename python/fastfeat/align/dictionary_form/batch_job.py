"""What one worker does with a batch: from audio and words to finished output."""

import functools
import math
import threading
from dataclasses import dataclass, field
from typing import NamedTuple

from fastfeat._base.errors import warn
from fastfeat.align.dictionary_form.batches import Session
from fastfeat.align.dictionary_form.doubts import Evidence, duration_oddness
from fastfeat.align.dictionary_form.rendering import Gatherer, Part, Rendered
from fastfeat.align.dictionary_form.transcripts import Transcribed
from fastfeat.align.engine.intervals import Interval
from fastfeat.align.engine.search import SearchOptions
from fastfeat.align.engine.sentences import (
    AlignedSentence,
    Sentence,
    SentenceAligner,
    describe_mismatches,
)
from fastfeat.align.models.acoustic_model import AcousticModel, read_acoustic_model
from fastfeat.align.models.model_features import FeatureSettings
from fastfeat.align.tiers import Turn, shifted
from fastfeat.corpus import decode
from fastfeat.corpus.records import Utterance
from fastfeat.lexicon.dictionary import Entries
from fastfeat.postprocess.matrices import Floats

# Frames need not reach the end of the audio. As in MFA, a last interval this near it does.
_FRAMES_TO_THE_END = 2
_SAMPLES_AT_ONCE = 1 << 22


class ModelSource(NamedTuple):
    """All that a worker on another machine needs to load the aligner for itself."""

    path: str
    mfcc_config: str | None
    search: SearchOptions
    fmllr: bool | None
    run_id: bytes  # A worker that outlives a run must not reuse its model.


class BatchJob(NamedTuple):
    source: ModelSource
    access: decode.Access
    output_format: str
    sessions: list[Session]
    entries: Entries
    recordings: dict[str, Transcribed]  # By key: those whose utterances are all in this batch.
    names: dict[str, str]  # What messages call each recording that it has a part of.


@dataclass
class BatchOutcome:
    rendered: list[Rendered] = field(default_factory=list)
    shared: list[Part] = field(default_factory=list)  # Of recordings that other jobs complete.
    evidence: list[Evidence] = field(default_factory=list)
    failed: dict[str, str] = field(default_factory=dict)  # By utterance.
    seconds: float = 0.0


class _Heard(NamedTuple):
    features: Floats
    seconds: float
    recording_seconds: float


_loading = threading.Lock()


@functools.lru_cache(maxsize=1)
def _load(source: ModelSource) -> SentenceAligner:
    model = read_acoustic_model(source.path, source.mfcc_config, to_adapt=source.fmllr is not False)
    return SentenceAligner(model, source.search, source.fmllr)


def load_aligner(source: ModelSource) -> SentenceAligner:
    with _loading:
        return _load(source)


def forget_aligner() -> None:
    _load.cache_clear()


def _hear(excerpt: decode.Excerpt, settings: FeatureSettings) -> _Heard:
    size, file = excerpt.last - excerpt.first, excerpt.file
    if size > _SAMPLES_AT_ONCE:
        features = settings.compute_in_pieces(excerpt.pieces(), file.rate)
    else:
        features = settings.compute(excerpt.read())
    return _Heard(features, size / file.rate, file.duration())


def _listen(job: BatchJob, settings: FeatureSettings, failed: dict[str, str]) -> dict[str, _Heard]:
    heard, failures = {}, decode.Failures(failed)
    utterances = [passage.utterance for session in job.sessions for passage in session]
    for recording in decode.recordings(utterances, failures):
        for excerpt in decode.excerpts(recording, job.access, failures):
            try:
                heard[excerpt.utterance.key] = _hear(excerpt, settings)
            except decode.ITEM_ERRORS as error:
                failures.add([excerpt.utterance], error)
    return heard


def _start_of(utterance: Utterance) -> float:
    return utterance.segment.start if utterance.segment else 0.0


def _ending_at(intervals: list[Interval], end: float, reach: float) -> list[Interval]:
    if intervals and intervals[-1].start < end < intervals[-1].end + reach:
        intervals[-1] = intervals[-1]._replace(end=end)
    return intervals


def _turn(
    utterance: Utterance, found: AlignedSentence, heard: _Heard, model: AcousticModel
) -> Turn:
    start, silence = _start_of(utterance), model.phones.silence
    end = round(min(start + heard.seconds, heard.recording_seconds), 6)
    reach = _FRAMES_TO_THE_END * model.features.seconds_per_frame
    phones = [phone for phone in found.alignment.phones if phone.label != silence]
    return Turn(
        speaker=utterance.speaker,
        channel=(utterance.segment.channel or 0) if utterance.segment else 0,
        words=_ending_at(shifted(found.alignment.words, start), end, reach),
        phones=_ending_at(shifted(phones, start), end, reach),
    )


def _evidence(
    utterance: Utterance, file: str, found: AlignedSentence | str, model: AcousticModel
) -> Evidence:
    start = _start_of(utterance)
    evidence = functools.partial(Evidence, utterance.key, file, utterance.speaker, start)
    if isinstance(found, str):
        return evidence(likelihood=math.nan, oddness=math.nan, note=found)
    not_speech = (model.phones.silence, model.phones.noise)
    oddness = duration_oddness([p for p in found.alignment.phones if p.label not in not_speech])
    if note := describe_mismatches(found, start):
        warn(f"{file}: {note}")
    return evidence(likelihood=found.likelihood, oddness=oddness, note=note)


def align_batch(job: BatchJob) -> BatchOutcome:
    aligner, outcome = load_aligner(job.source), BatchOutcome()
    heard = _listen(job, aligner.model.features, outcome.failed)
    lexicon = aligner.compile(job.entries)
    gatherer = Gatherer(job.recordings, job.output_format)
    for session in job.sessions:
        sentences = {
            each.key: Sentence(heard[each.key].features, words)
            for each, words in session
            if each.key in heard
        }
        results = dict(aligner.align(sentences, lexicon))
        for utterance, _ in session:
            part = Part(utterance.recording, None)
            if (found := results.get(utterance.key)) is not None:
                name, own = job.names[utterance.recording], heard.pop(utterance.key)
                outcome.evidence.append(_evidence(utterance, name, found, aligner.model))
                if isinstance(found, str):
                    outcome.failed[utterance.key] = found
                else:
                    turn = _turn(utterance, found, own, aligner.model)
                    part = Part(utterance.recording, turn, own.recording_seconds)
                    outcome.seconds += own.seconds
            outcome.rendered += gatherer.add([part])
    outcome.shared = gatherer.incomplete
    return outcome
