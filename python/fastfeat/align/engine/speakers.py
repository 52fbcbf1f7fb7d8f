"""Aligns the utterances of one speaker, in one pass or, with adaptation, in two.

Without adaptation they may as well be several speakers'.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from fastfeat._base.errors import FastfeatError, InputError
from fastfeat.align.engine.forced import ForcedAligner, Prepared, Speech
from fastfeat.align.engine.intervals import Placement
from fastfeat.corpus.runner import stop_if_abandoned
from fastfeat.postprocess.matrices import Floats

# Utterances go through each step together, which keeps that step in the CPU's caches.
_FRAMES_AT_ONCE = 8_000
# The second pass finds this much still prepared, about 30 MB, and loads the rest again.
_FRAMES_KEPT = 120_000


class _Batch(NamedTuple):
    ready: dict[str, Prepared]
    frames: int


class SpeakerAligner:
    """`load` gives the speech of a key. If it raises FastfeatError, that utterance alone fails."""

    def __init__(
        self, aligner: ForcedAligner, keys: Sequence[str], load: Callable[[str], Speech]
    ) -> None:
        self._aligner, self._keys, self._load = aligner, keys, load
        self._kept: list[_Batch] = []
        self.failed: dict[str, str] = {}
        """The cause for each utterance that `align` does not yield."""
        self.first_likelihood = -math.inf
        """After `adapt`, the log-likelihood of a frame without adaptation."""

    def adapt(self, update_type: str = "full") -> Floats | None:
        """The speaker's fMLLR transform, from a first alignment.

        With too little speech for one, Kaldi takes the identity. A persistent aligner gives None,
        since the speaker-independent model fits unadapted features better.
        """
        stats, frames = self._aligner.new_fmllr_stats(), 0
        likelihood, aligned = 0.0, 0
        for batch in self._batches(self._keys):
            for path in self._aligner.add_to_fmllr_stats(stats, list(batch.ready.values())):
                likelihood += path.log_likelihood
                aligned += len(path.ids)
            frames += batch.frames
            if frames <= _FRAMES_KEPT or not self._kept:
                self._kept.append(batch)
        if aligned:
            self.first_likelihood = likelihood / aligned
        found = stats.estimate(update_type)
        if found is None and not self._aligner.persistent:
            dim = self._aligner.acoustics.model.mixtures.dim
            return np.eye(dim, dim + 1, dtype=np.float32)
        return found

    def align(self, adaptation: Floats | None = None) -> Iterator[tuple[str, Placement]]:
        """Each key that can be aligned, in order, with its result."""
        seen = {key for batch in self._kept for key in batch.ready} | self.failed.keys()
        yield from self._align(self._kept, adaptation)
        yield from self._align(self._batches(k for k in self._keys if k not in seen), adaptation)

    def _align(
        self, batches: Iterable[_Batch], adaptation: Floats | None
    ) -> Iterator[tuple[str, Placement]]:
        for batch in batches:
            paths = self._aligner.search(list(batch.ready.values()), adaptation)
            placed = {}
            for (key, utterance), path in zip(batch.ready.items(), paths, strict=True):
                try:
                    if isinstance(path, InputError):
                        raise path
                    placed[key] = self._aligner.place(utterance, path)
                except InputError as error:
                    self.failed[key] = str(error)
            yield from placed.items()

    def _batches(self, keys: Iterable[str]) -> Iterator[_Batch]:
        loaded: dict[str, Speech] = {}
        frames = 0
        for key in keys:
            stop_if_abandoned()
            try:
                loaded[key] = self._load(key)
            except FastfeatError as error:
                self.failed[key] = str(error)
                continue
            frames += len(loaded[key].features)
            if frames >= _FRAMES_AT_ONCE:
                yield _Batch(self._prepare(loaded), frames)
                loaded, frames = {}, 0
        if loaded:
            yield _Batch(self._prepare(loaded), frames)

    def _prepare(self, loaded: dict[str, Speech]) -> dict[str, Prepared]:
        ready = {}
        for key, each in zip(loaded, self._aligner.prepare(list(loaded.values())), strict=True):
            if isinstance(each, InputError):
                self.failed[key] = str(each)
            else:
                ready[key] = each
        return ready
