"""Computes the corpus's features once, into files that every stage draws from."""

import functools
import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fastfeat._base.errors import FastfeatError
from fastfeat.align.model_features import FeatureSettings
from fastfeat.corpus import shards
from fastfeat.corpus.decoding import Access, decode
from fastfeat.corpus.executors import Runner
from fastfeat.corpus.records import Utterance
from fastfeat.gmm.mixtures import Doubles
from fastfeat.training.stored_shards import StoredUtterance, save_array


class _FeatureJob(NamedTuple):
    utterances: list[Utterance]
    file: Path


class _Computed(NamedTuple):
    frames: dict[str, int]  # In the order of the file's rows.
    sums: dict[str, Doubles]  # For each speaker: the frames, and then the sum of each column.
    failed: dict[str, str]
    digest: bytes


class FeatureStore(NamedTuple):
    utterances: list[StoredUtterance]
    failed: dict[str, str]
    digest: str  # Of all the features.


def _compute(settings: FeatureSettings, access: Access, job: _FeatureJob) -> _Computed:
    frames: dict[str, int] = {}
    sums: dict[str, Doubles] = {}
    failed: dict[str, str] = {}
    parts = [np.empty((0, settings.dim), np.float32)]
    for clip in decode(job.utterances, access, failed):
        utterance = clip.utterance
        try:
            features = settings.compute(clip.audio)
        except FastfeatError as error:
            failed[utterance.key] = str(error)
            continue
        parts.append(features)
        frames[utterance.key] = len(features)
        own = sums.setdefault(utterance.speaker, np.zeros(1 + settings.dim))
        own += np.append(len(features), features.sum(axis=0, dtype=np.float64))
    joined = np.concatenate(parts)
    save_array(job.file, joined)
    return _Computed(frames, sums, failed, hashlib.sha256(joined.tobytes()).digest())


def store_features(
    utterances: Sequence[Utterance],
    words: Mapping[str, list[str]],
    settings: FeatureSettings,
    folder: Path,
    runner: Runner,
) -> FeatureStore:
    groups = shards.split(list(utterances))
    jobs = [_FeatureJob(group, folder / f"features-{n}.npy") for n, group in enumerate(groups)]
    speakers = {each.key: each.speaker for each in utterances}
    sums: dict[str, Doubles] = {}
    results = list(runner.stream(functools.partial(_compute, settings, Access.here()), jobs))
    for result in results:
        for speaker, own in result.sums.items():
            sums[speaker] = sums.get(speaker, 0) + own

    # Pitch keeps its own mean.
    is_centred = (np.arange(settings.dim) < settings.mfcc.dim) & settings.subtracts_mean
    means = {name: (is_centred * own[1:] / own[0]).astype(np.float32) for name, own in sums.items()}
    stored = []
    failed: dict[str, str] = {}
    for job, result in zip(jobs, results, strict=True):
        failed |= result.failed
        first = 0
        for key, frames in result.frames.items():
            speaker = speakers[key]
            mean = means[speaker]
            stored.append(StoredUtterance(key, speaker, words[key], job.file, first, frames, mean))
            first += frames
    digest = hashlib.sha256(b"".join(result.digest for result in results)).hexdigest()
    return FeatureStore(stored, failed, digest)
