"""The part of a data directory that one worker aligns, and what it sends back."""

import functools
import gzip
import itertools
import pickle
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from fastfeat import _core
from fastfeat._base.errors import FastfeatError
from fastfeat._base.textfile import encode, fields
from fastfeat.align.engine.forced import ForcedAligner, SpeakerAligner, Speech
from fastfeat.align.engine.intervals import Placement
from fastfeat.align.engine.search import SearchOptions
from fastfeat.align.lang_form.inputs import SpeakerShare
from fastfeat.align.models.model_dir import check_phones, read_model_dir
from fastfeat.datadir.layout import IdMap
from fastfeat.io.objects.kinds import DECODERS
from fastfeat.io.tables.entries import Loader
from fastfeat.lexicon.lang import Lang
from fastfeat.postprocess.cmvn import Stats
from fastfeat.postprocess.matrices import Floats

_FEWEST_JOBS = 32
_MOST_UTTERANCES_IN_A_JOB = 256


class RunSetup(NamedTuple):
    """All that a worker needs to load the models for itself."""

    model_dir: str
    lang_dir: str
    options: SearchOptions
    frame_shift: float  # In milliseconds.
    fmllr: bool
    update_type: str
    textgrid: bool
    cwd: str
    allow_pipes: bool
    run_id: bytes  # A worker that outlives a run must not reuse its models.


class AlignmentJob(NamedTuple):
    split: int  # The N of the ali.N.gz that it is a part of.
    setup: RunSetup
    speakers: list[SpeakerShare]
    keep_tiers: bool  # For the outputs that gather whole recordings.


@dataclass
class JobOutcome:
    """Text comes encoded and joined, so that little is left for the driver to do."""

    split: int
    scores: dict[str, float] = field(default_factory=dict)
    seconds: float = 0.0
    retried: list[str] = field(default_factory=list)
    failed: IdMap = field(default_factory=dict)
    words: int = 0
    unknown_words: Counter[str] = field(default_factory=Counter)
    transforms: dict[str, Floats] = field(default_factory=dict)
    additions: dict[str, bytes] = field(default_factory=dict)
    """What to append to each file of the output, by its name."""
    tiers: dict[str, bytes] = field(default_factory=dict)
    """With `keep_tiers`, each utterance's pickled `FrameTiers`."""


class LoadedModels(NamedTuple):
    aligner: ForcedAligner
    lang: Lang
    phone_names: dict[int, bytes]


@functools.lru_cache(maxsize=1)
def load_models(setup: RunSetup) -> LoadedModels:
    acoustics = read_model_dir(setup.model_dir, with_independent=setup.fmllr)
    lang = Lang(setup.lang_dir)
    check_phones(Path(setup.model_dir), acoustics.gmm, lang)
    phone_names = {phone: encode(name) for phone, name in lang.phone_names.items()}
    return LoadedModels(ForcedAligner(acoustics, lang, setup.options), lang, phone_names)


def _batches(speakers: list[SpeakerShare], size: int, whole: bool) -> Iterator[list[SpeakerShare]]:
    batch: list[SpeakerShare] = []
    count = 0
    for speaker in speakers:
        total = max(len(speaker.keys), 1)
        step = total if whole else size
        for start in range(0, total, step):
            if count >= size:
                yield batch
                batch, count = [], 0
            batch.append(speaker if total <= step else speaker.part(start, step))
            count += len(batch[-1].keys)
    yield batch


def plan_jobs(
    speakers: list[SpeakerShare], splits: list[range], setup: RunSetup, segmented: bool
) -> list[AlignmentJob]:
    """In the order of the output. Adaptation needs each speaker whole."""
    total = sum(len(speaker.keys) for speaker in speakers)
    size = min(max(total // _FEWEST_JOBS, 1), _MOST_UTTERANCES_IN_A_JOB)
    return [
        AlignmentJob(split, setup, batch, segmented or setup.textgrid)
        for split, own in enumerate(splits, 1)
        for batch in _batches(speakers[own.start : own.stop], size, setup.fmllr)
    ]


class _Unloaded(NamedTuple):
    location: str
    words: list[str]
    stats: Stats | None


class _Worker:
    def __init__(self, job: AlignmentJob) -> None:
        self._setup, self._models = job.setup, load_models(job.setup)
        self._features = Loader(DECODERS["matrix"], job.setup.allow_pipes, job.setup.cwd)
        self._stats = Loader(DECODERS["double_matrix"], job.setup.allow_pipes, job.setup.cwd)
        self._outcome, self._keep_tiers = JobOutcome(job.split), job.keep_tiers
        self._lines = _core.AlignmentLines(job.setup.frame_shift, self._models.phone_names)

    def align(self, speakers: list[SpeakerShare]) -> None:
        """With fMLLR there must be one speaker."""
        outcome, lang = self._outcome, self._models.lang
        waiting = {key: each for speaker in speakers for key, each in self._utterances_of(speaker)}
        numbers: dict[str, list[int]] = {}

        def load(key: str) -> Speech:
            location, words, stats = waiting[key]
            numbers[key], _ = lang.to_ids(words)
            return Speech(self._features.load(location), numbers[key], stats)

        aligner, transform = SpeakerAligner(self._models.aligner, list(waiting), load), None
        if self._setup.fmllr and (waiting or not speakers[0].keys):
            transform = speakers[0].transform
            if transform is None:
                transform = aligner.adapt(self._setup.update_type)
            assert transform is not None
            outcome.transforms[speakers[0].name] = transform
        for key, placement in aligner.align(transform):
            self._record(key, placement, numbers[key])
        outcome.failed.update(aligner.failed)

    def _utterances_of(self, speaker: SpeakerShare) -> list[tuple[str, _Unloaded]]:
        """Counts the words too. Without the speaker's statistics, all fail."""
        outcome, stats = self._outcome, speaker.stats
        transcripts = list(map(fields, speaker.texts))
        spoken = list(itertools.chain.from_iterable(transcripts))
        outcome.words += len(spoken)
        outcome.unknown_words.update(itertools.filterfalse(self._models.lang.word_ids.get, spoken))
        try:
            stats = self._stats.load(stats) if isinstance(stats, str) else stats
        except FastfeatError as error:
            cause = f"The CMVN statistics of {speaker.name} are unreadable: {error}"
            outcome.failed.update(dict.fromkeys(speaker.keys, cause))
            return []
        listed = zip(speaker.keys, speaker.locations, transcripts, strict=True)
        return [(key, _Unloaded(location, words, stats)) for key, location, words in listed]

    def _record(self, key: str, placement: Placement, words: list[int]) -> None:
        lang, outcome, path = self._models.lang, self._outcome, placement.path
        name = encode(key)
        self._lines.add_ids(name, path.ids)
        if not words:  # Kaldi aligns it as silence, and its next stage expects that.
            outcome.failed[key] = "Its transcript is empty or missing."
            return
        labels = [lang.word_names[word] for word in words]
        self._lines.add_words(name, encode(" ".join(labels)), placement.spans, path.bounds)
        self._lines.add_phones(name, path.phones, path.bounds)
        outcome.scores[key] = path.score
        outcome.seconds += len(path.ids) * self._setup.frame_shift / 1000
        if path.retried:
            outcome.retried.append(key)
        if self._keep_tiers:
            outcome.tiers[key] = pickle.dumps(placement.to_tiers(labels, lang.phone_names))

    def finish(self) -> JobOutcome:
        outcome = self._outcome
        scores = "".join([f"{key} {score:.7g}\n" for key, score in outcome.scores.items()])
        outcome.additions = {
            "words.ctm": self._lines.words(),
            "phones.ctm": self._lines.phones(),
            "scores.txt": encode(scores),
            # Members of a gzip file can simply be joined.
            f"ali.{outcome.split}.gz": gzip.compress(self._lines.ids(), compresslevel=1, mtime=0),
        }
        return outcome


def run_job(job: AlignmentJob) -> JobOutcome:
    worker = _Worker(job)
    # Unless each is adapted to, speakers go through the steps together, which is quicker.
    for speakers in [[each] for each in job.speakers] if job.setup.fmllr else [job.speakers]:
        worker.align(speakers)
    return worker.finish()
