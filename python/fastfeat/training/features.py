"""Computes the corpus's features once, into files that every stage draws from."""

import functools
import hashlib
import time
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fastfeat._base.errors import FastfeatError
from fastfeat.align.models.model_features import FeatureSettings
from fastfeat.corpus import shards
from fastfeat.corpus.decode import Access, decode
from fastfeat.corpus.records import Utterance
from fastfeat.corpus.runner import Runner
from fastfeat.gmm.mixtures import Doubles
from fastfeat.io.audio.clip import Audio, mix_down
from fastfeat.postprocess.matrices import Floats
from fastfeat.training.schedule import OnProgress, TrainingProgress
from fastfeat.training.shards import FeatureFile, TrainingUtterance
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


class StoredFeatures(NamedTuple):
    utterances: list[TrainingUtterance]
    failed: dict[str, str]
    digest: str  # Of all the features.


class _Row(NamedTuple):
    utterance: Utterance
    frames: int
    sums: Doubles
    is_tight: bool
    padding: int


class _ShardFeatures(NamedTuple):
    file: FeatureFile
    rows: list[_Row]  # In the file's order.
    failed: dict[str, str]
    digest: bytes


def _is_tight(features: Floats) -> bool:
    """Whether it is a short clip with less quiet than makes one pause."""
    if len(features) > _LONGEST_CLIP:
        return False
    return bool(np.count_nonzero(find_pauses(features[:, 0])) < SHORTEST_PAUSE)


def _padded(audio: Audio) -> Audio:
    """With noise around it that is no louder than its quietest part. The samples seed it."""
    samples = np.ravel(mix_down(audio).samples).astype(np.float32)
    rng = np.random.default_rng(zlib.crc32(samples.tobytes()))
    blocks = max(len(samples) * _BLOCKS_A_SECOND // int(audio.sample_rate), 1)
    levels = samples[: len(samples) // blocks * blocks].reshape(blocks, -1).std(axis=1)
    loudest = min(levels.min(), levels.max() / 10 ** (_BELOW_THE_PEAK / 20))
    level = max(loudest / 10 ** (rng.uniform(0, _SPREAD) / 20), 1)
    lengths = int(_PADDING_SECONDS * audio.sample_rate) * (rng.random(2) < _PADDING_CHANCE)
    before, after = (rng.normal(samples.mean(), level, length) for length in lengths)
    return Audio(np.concatenate([before, samples, after], dtype=np.float32), audio.sample_rate)


def _compute_shard(
    settings: FeatureSettings, folder: Path, access: Access, pads: bool, shard: list[Utterance]
) -> _ShardFeatures:
    failed: dict[str, str] = {}
    rows, parts = [], [np.empty((0, settings.dim), np.float32)]
    for clip in decode(shard, access, failed):
        try:
            features = recorded = settings.compute(clip.audio)
        except FastfeatError as error:
            failed[clip.utterance.key] = str(error)
            continue
        if (is_tight := _is_tight(recorded)) and pads:
            features = settings.compute(_padded(clip.audio))
        parts.append(features)
        sums, padding = features.sum(axis=0, dtype=np.float64), len(features) - len(recorded)
        rows.append(_Row(clip.utterance, len(features), sums, is_tight, padding))
    joined = np.concatenate(parts)
    digest = hashlib.sha256(joined.tobytes()).digest()
    return _ShardFeatures(FeatureFile.write(folder, joined), rows, failed, digest)


def _compute(
    utterances: Sequence[Utterance], settings: FeatureSettings, work: Workspace, pads: bool
) -> list[_ShardFeatures]:
    job = functools.partial(_compute_shard, settings, work.folder, Access.here(), pads)
    groups, began, results = shards.split(utterances), time.monotonic(), []
    for done, result in enumerate(work.runner.stream(job, groups), 1):
        results.append(result)
        if work.progress and (passed := time.monotonic() - began) >= _UNTOLD_SECONDS:
            left = passed * (len(groups) / done - 1)
            work.progress(TrainingProgress(FEATURES, done, len(groups), 0.0, left))
    return results


def _speaker_means(rows: list[_Row], settings: FeatureSettings) -> dict[str, Floats]:
    totals: dict[str, Doubles] = {}
    for row in rows:
        speaker = row.utterance.speaker
        totals[speaker] = totals.get(speaker, 0) + np.append(row.frames, row.sums)
    # Pitch keeps its own mean.
    is_centred = (np.arange(settings.dim) < settings.mfcc.dim) & settings.subtracts_mean
    return {
        name: (is_centred * own[1:] / own[0]).astype(np.float32) for name, own in totals.items()
    }


def store_features(
    utterances: Sequence[Utterance],
    words: Mapping[str, list[str]],
    settings: FeatureSettings,
    work: Workspace,
    may_pad: bool,
) -> StoredFeatures:
    """With `may_pad`, a corpus of tightly cut clips gets the pauses that it lacks.

    Without them, the model of silence learns the edges of words, and words take in the pauses of
    other audio.
    """
    results = _compute(utterances, settings, work, pads=False)
    are_tight = [row.is_tight for result in results for row in result.rows]
    if may_pad and 2 * sum(are_tight) > len(are_tight):
        results = _compute(utterances, settings, work, pads=True)
    means = _speaker_means([row for result in results for row in result.rows], settings)
    stored, failed = [], {}
    for result in results:
        failed |= result.failed
        first = 0
        for row in result.rows:
            key, speaker = row.utterance.key, row.utterance.speaker
            place = result.file, first, row.frames
            stored.append(
                TrainingUtterance(key, speaker, words[key], *place, means[speaker], row.padding)
            )
            first += row.frames
    digest = hashlib.sha256(b"".join(result.digest for result in results)).hexdigest()
    return StoredFeatures(stored, failed, digest)
