"""Computes the corpus's features once, into files that every stage draws from."""

import functools
import hashlib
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
from fastfeat.training.forecast import Listener, telling_of_features
from fastfeat.training.margins import is_tight, with_margins
from fastfeat.training.stored_shards import StoredUtterance, save_array


class _FeatureJob(NamedTuple):
    utterances: list[Utterance]
    file: Path
    adds_margins: bool = False


class _Computed(NamedTuple):
    frames: dict[str, int]  # In the order of the file's rows.
    sums: dict[str, Doubles]  # For each speaker: the frames, and then the sum of each column.
    failed: dict[str, str]
    digest: bytes
    tight: dict[str, int]  # The clips without a pause, and the frames that were added to each.


class StoreSetup(NamedTuple):
    settings: FeatureSettings
    folder: Path
    runner: Runner
    progress: Listener | None
    may_add_margins: bool


class FeatureStore(NamedTuple):
    utterances: list[StoredUtterance]
    failed: dict[str, str]
    digest: str  # Of all the features.


def _compute(settings: FeatureSettings, access: Access, job: _FeatureJob) -> _Computed:
    frames: dict[str, int] = {}
    sums: dict[str, Doubles] = {}
    failed: dict[str, str] = {}
    tight: dict[str, int] = {}
    parts = [np.empty((0, settings.dim), np.float32)]
    for clip in decode(job.utterances, access, failed):
        utterance = clip.utterance
        try:
            features = settings.compute(clip.audio)
        except FastfeatError as error:
            failed[utterance.key] = str(error)
            continue
        if is_tight(features):
            recorded = len(features)
            if job.adds_margins:
                features = settings.compute(with_margins(clip.audio))
            tight[utterance.key] = len(features) - recorded
        parts.append(features)
        frames[utterance.key] = len(features)
        own = sums.setdefault(utterance.speaker, np.zeros(1 + settings.dim))
        own += np.append(len(features), features.sum(axis=0, dtype=np.float64))
    joined = np.concatenate(parts)
    save_array(job.file, joined)
    return _Computed(frames, sums, failed, hashlib.sha256(joined.tobytes()).digest(), tight)


def _compute_all(jobs: list[_FeatureJob], setup: StoreSetup) -> list[_Computed]:
    compute = functools.partial(_compute, setup.settings, Access.here())
    results = setup.runner.stream(compute, jobs)
    return list(telling_of_features(results, len(jobs), setup.progress))


def _is_mostly_tight(results: list[_Computed]) -> bool:
    return 2 * sum(len(each.tight) for each in results) > sum(len(each.frames) for each in results)


def store_features(
    utterances: Sequence[Utterance], words: Mapping[str, list[str]], setup: StoreSetup
) -> FeatureStore:
    settings, folder = setup.settings, setup.folder
    groups = shards.split(list(utterances))
    jobs = [_FeatureJob(group, folder / f"features-{n}.npy") for n, group in enumerate(groups)]
    results = _compute_all(jobs, setup)
    if setup.may_add_margins and _is_mostly_tight(results):
        results = _compute_all([job._replace(adds_margins=True) for job in jobs], setup)

    speakers = {each.key: each.speaker for each in utterances}
    sums: dict[str, Doubles] = {}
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
            stored.append(
                StoredUtterance(
                    key=key,
                    speaker=speaker,
                    words=words[key],
                    file=job.file,
                    first_frame=first,
                    frames=frames,
                    mean=means[speaker],
                    margins=result.tight.get(key, 0),
                )
            )
            first += frames
    digest = hashlib.sha256(b"".join(result.digest for result in results)).hexdigest()
    return FeatureStore(stored, failed, digest)
