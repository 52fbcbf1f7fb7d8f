"""The corpus's features, computed once for all stages, and the means of its speakers."""

import functools
import time
import zlib
from collections.abc import Generator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fastfeat._base import files
from fastfeat._base.matrices import Floats
from fastfeat.align.engine.speakers import cluster_speakers
from fastfeat.align.models.model_features import FeatureSettings
from fastfeat.align.pools import make_pools
from fastfeat.corpus.decode import Access, Excerpt
from fastfeat.corpus.feature_store import FeatureStore, StoredFeatures, TarFeatures, store_features
from fastfeat.corpus.records import Utterance
from fastfeat.corpus.runner import Progress, Runner
from fastfeat.corpus.sources.splits import Splits
from fastfeat.corpus.sources.tar_scan import TarScan
from fastfeat.corpus.tar_pass import Tars
from fastfeat.io.audio.clip import Audio
from fastfeat.training.schedule import OnProgress, TrainingProgress
from fastfeat.training.shards import TrainingUtterance
from fastfeat.training.stages.monophones import SHORTEST_PAUSE, find_pauses

FEATURES = "features"  # In place of a stage's name.
_UNTOLD_SECONDS = 2.0

_LONGEST_CLIP = 1000  # In frames.
_BLOCKS_A_SECOND = 100
_PADDING_SECONDS = 0.25
_PADDING_CHANCE = 0.5  # For each edge, so that a pause there stays optional.
_BELOW_THE_PEAK, _SPREAD = 30, 20  # In dB. How quiet other rooms are is unknown.


class Workspace(NamedTuple):
    folder: Path
    runner: Runner
    progress: OnProgress | None


class _Clip(NamedTuple):
    is_tight: bool
    padding: int


class _Both(NamedTuple):
    is_tight: bool
    recorded_frames: int  # Any frames after these are those of the padded clip.


def _is_tight(features: Floats) -> bool:
    """Whether it is a short clip with less quiet than makes one pause."""
    if len(features) > _LONGEST_CLIP:
        return False
    return bool(np.count_nonzero(find_pauses(features[:, 0])) < SHORTEST_PAUSE)


def _padded(audio: Audio) -> Audio:
    """With noise around it that is no louder than its quietest part. The samples seed it."""
    samples = np.ravel(audio.samples).astype(np.float32)
    rng = np.random.default_rng(zlib.crc32(samples.tobytes()))
    blocks = max(len(samples) * _BLOCKS_A_SECOND // int(audio.sample_rate), 1)
    levels = samples[: len(samples) // blocks * blocks].reshape(blocks, -1).std(axis=1)
    loudest = min(levels.min(), levels.max() / 10 ** (_BELOW_THE_PEAK / 20))
    level = max(loudest / 10 ** (rng.uniform(0, _SPREAD) / 20), 1)
    lengths = int(_PADDING_SECONDS * audio.sample_rate) * (rng.random(2) < _PADDING_CHANCE)
    before, after = (rng.normal(samples.mean(), level, length) for length in lengths)
    return Audio(np.concatenate([before, samples, after], dtype=np.float32), audio.sample_rate)


def _compute(settings: FeatureSettings, pads: bool, excerpt: Excerpt) -> tuple[Floats, _Clip]:
    features = recorded = settings.compute(audio := excerpt.mono())
    if (is_tight := _is_tight(recorded)) and pads:
        features = settings.compute(_padded(audio))
    return features, _Clip(is_tight, len(features) - len(recorded))


def _compute_both(settings: FeatureSettings, pads: bool, excerpt: Excerpt) -> tuple[Floats, _Both]:
    """Compute a clip's features as recorded and, if it is tight, append those with padding."""
    parts = [recorded := settings.compute(audio := excerpt.mono())]
    if (is_tight := _is_tight(recorded)) and pads:
        parts.append(settings.compute(_padded(audio)))
    return np.vstack(parts), _Both(is_tight, len(recorded))


def _one_of_both(both: StoredFeatures, pads: bool) -> StoredFeatures:
    is_tight, recorded = both.info
    own = both.part(range(recorded, both.frames) if pads and is_tight else range(recorded))
    return own._replace(info=_Clip(is_tight, own.frames - recorded))


class ScannedFeatures(NamedTuple):
    """The features that are computed while a corpus's compressed or remote tars are listed.

    Only the whole corpus shows whether it needs padding, so tight clips are stored both ways.
    """

    tars: TarFeatures
    settings: FeatureSettings
    may_pad: bool

    def scan(self, tars: Tars, splits: Splits) -> Generator[TarScan, None, None]:
        compute = functools.partial(_compute_both, self.settings, self.may_pad)
        return self.tars.scan(compute, int(self.settings.mfcc.sample_frequency), tars, splits)


def compute_features(
    utterances: Sequence[Utterance],
    settings: FeatureSettings,
    work: Workspace,
    may_pad: bool,
    scanned: ScannedFeatures | None,
) -> FeatureStore:
    """With `may_pad`, a corpus of tightly cut clips gets the pauses that it lacks.

    Without them, the model of silence learns the edges of words, and words take in the pauses of
    other audio.
    """
    failed: dict[str, str] = {}
    ready: dict[str, StoredFeatures] = {}
    if scanned and scanned.settings == settings:  # A checkpoint may ask for other features.
        ready, utterances = scanned.tars.found.claim(utterances, failed)

    def store(pads: bool) -> FeatureStore:
        began = time.monotonic()

        def tell(now: Progress) -> None:
            passed = time.monotonic() - began
            if work.progress and now.done and passed >= _UNTOLD_SECONDS:
                left = passed * (now.total / now.done - 1)
                work.progress(TrainingProgress(FEATURES, now.done, now.total, 0.0, left))

        compute, rate = functools.partial(_compute, settings, pads), settings.mfcc.sample_frequency
        runner = work.runner._replace(progress=tell)
        rest = store_features(compute, utterances, work.folder, runner, Access.here(), int(rate))
        own = {key: _one_of_both(each, pads) for key, each in ready.items()}
        # A file of features is named by its checksum.
        places = "".join(f" {each.path.stem}:{each.offset}" for each in own.values())
        checksum = files.digest(rest.checksum + places) if own else rest.checksum
        return FeatureStore(own | rest.stored, failed | rest.failed, checksum)

    found = store(pads=False)
    tight = sum(each.info.is_tight for each in found.stored.values())
    return store(pads=True) if may_pad and 2 * tight > len(found.stored) else found


def _group_pool(
    settings: FeatureSettings, pool: list[TrainingUtterance]
) -> tuple[list[int], Floats]:
    """Each utterance's group, and each group's mean."""
    features = [each.stored.load() for each in pool]
    labels, stats = cluster_speakers(features, [each.speaker or None for each in pool])
    zero = np.zeros((1, settings.dim), np.float32)
    means = -np.vstack([settings.normalised(zero, own) for own in stats])
    return labels, means


def group_by_speaker(
    utterances: list[TrainingUtterance], settings: FeatureSettings, runner: Runner
) -> list[TrainingUtterance]:
    """Give each the speaker and the mean that `align` would find for it."""
    pools, grouped = make_pools(utterances), []
    results = runner.stream(functools.partial(_group_pool, settings), pools)
    for number, ((labels, means), pool) in enumerate(zip(results, pools, strict=True)):
        for label, each in zip(labels, pool, strict=True):
            grouped.append(each._replace(speaker=f"{number:07}-{label}", mean=means[label]))
    return grouped
