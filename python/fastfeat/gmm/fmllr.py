"""Estimates a speaker's fMLLR transform (Gales, 1998), from a first alignment or without one."""

import functools
from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastfeat import _core
from fastfeat._base.matrices import Floats
from fastfeat.gmm.mixtures import Doubles, Mixtures, pdf_of_gaussians
from fastfeat.gmm.model import KaldiModel
from fastfeat.gmm.transitions import Transitions
from fastfeat.io.objects.scalars import Ints
from fastfeat.postprocess.context import transform

# Kaldi's settings.
MIN_FRAMES = 500
SWEEPS = 40
UPDATE_TYPES = ("full", "diag", "offset", "none")

IGNORED = -1  # In place of the pdf of a frame that does not count.

# A speaker's statistics are smoothed with so many frames of the model's average speaker, and of the
# other speakers at hand. With that, a few sweeps are enough.
_MODEL_PRIOR_FRAMES, _CORPUS_PRIOR_FRAMES = 150, 500
_SMOOTHED_SWEEPS = 8
_MOST_FRAMES = 12_000  # Of one speaker. More change little.
_PRIOR_GAUSSIANS = 600

# The same without an alignment. Its rounds end once a frame's log-likelihood gains this little.
_BLIND_PRIOR_FRAMES, _MOST_BLIND_FRAMES, _BLIND_GAUSSIANS = 50, 4_000, 600
_BLIND_ROUNDS, _LEAST_GAIN = 8, 0.04
_VARIANCE_IN_NOISE = 0.5  # As a share of the model's.


class FmllrObjective(NamedTuple):
    """With x a frame and a 1 appended, row i sums mean / variance * x, and x x' / variance."""

    frames: float
    linear: Doubles
    quadratic: Doubles

    def __call__(self, matrix: Floats | Doubles) -> float:
        volume = self.frames * np.linalg.slogdet(matrix[:, :-1])[1]
        spread = np.einsum("di,dij,dj", matrix, self.quadratic, matrix)
        return volume + (matrix * self.linear).sum() - spread / 2

    def plus(self, other: "FmllrObjective", weight: float = 1.0) -> "FmllrObjective":
        return FmllrObjective(
            self.frames + weight * other.frames,
            self.linear + weight * other.linear,
            self.quadratic + weight * other.quadratic,
        )

    def maximise(self, update_type: str = "full", sweeps: int = SWEEPS) -> Floats | None:
        """An affine transform, or None if none is found that improves on the identity."""
        dim = len(self.linear)
        try:
            with np.errstate(all="ignore"):
                found = _full(self, sweeps) if update_type == "full" else _diag(self, update_type)
                is_better = self(found) > self(np.eye(dim, dim + 1))
        except np.linalg.LinAlgError:
            return None
        return found.astype(np.float32) if is_better else None


class FmllrStats:
    """The transform is for `mixtures`; the Gaussians' shares of a frame come from `first`."""

    def __init__(self, mixtures: Mixtures, first: Mixtures | None = None) -> None:
        self._mixtures, self._first, dim = mixtures, first or mixtures, mixtures.dim
        self._frames = 0
        self._linear = np.zeros((dim, dim + 1))
        self._triangles = np.zeros((dim, (dim + 1) * (dim + 2) // 2))

    def add(self, features: Floats, pdfs: Ints) -> None:
        """Any number of utterances, joined. Frames whose pdf is IGNORED do not count."""
        sums = _core.fmllr_sums(self._first.native, self._mixtures.native, features, pdfs)
        self._frames += sums.frames
        self._linear += sums.linear.reshape(self._linear.shape)
        self._triangles += sums.quadratic.reshape(self._triangles.shape)

    def sums(self) -> FmllrObjective:
        dim = self._mixtures.dim
        rows, columns = np.tril_indices(dim + 1)
        quadratic = np.empty((dim, dim + 1, dim + 1))
        quadratic[:, rows, columns] = quadratic[:, columns, rows] = self._triangles
        return FmllrObjective(self._frames, self._linear.copy(), quadratic)

    def estimate(self, update_type: str = "full") -> Floats | None:
        """An affine transform, or None if there is too little speech to improve on the identity."""
        if self._frames <= MIN_FRAMES or update_type == "none":
            return None
        return self.sums().maximise(update_type)


def _full(objective: FmllrObjective, sweeps: int) -> Doubles:
    inverses: Any = np.linalg.inv(objective.quadratic)
    centres = np.einsum("dij,dj->di", inverses, objective.linear)
    return _core.fmllr_transform(inverses, centres, objective.frames, sweeps).reshape(centres.shape)


def _diag(objective: FmllrObjective, update_type: str) -> Doubles:
    """Each dimension has its own offset and, unless the type is "offset", its own scale."""
    own = np.arange(len(objective.linear))
    weights, sums = objective.quadratic[:, -1, -1], objective.quadratic[own, own, -1]
    targets = objective.linear[:, -1]
    scales = np.ones(len(own))
    if update_type != "offset":
        # With the best offset put in, the best scale solves a s^2 - b s = frames.
        a = objective.quadratic[own, own, own] - sums**2 / weights
        b = objective.linear[own, own] - sums * targets / weights
        scales = (b + np.sqrt(b**2 + 4 * a * objective.frames)) / (2 * a)
    return np.column_stack([np.diag(scales), (targets - scales * sums) / weights])


def speech_pdfs(transitions: Transitions, silences: Collection[int]) -> Ints:
    """For each transition-id its pdf, or IGNORED if it is 0 or of one of these phones."""
    by_id = transitions.by_id
    pdfs = np.where(np.isin(by_id.phone, list(silences)), IGNORED, by_id.pdf).astype(np.int32)
    pdfs[0] = IGNORED
    return pdfs


def _expected_frame(adapted: Mixtures, unadapted: Mixtures, pdfs: Ints) -> FmllrObjective:
    """The mean statistics of a frame that is drawn from the unadapted Gaussians of these pdfs."""
    chosen = np.flatnonzero(np.isin(pdf_of_gaussians(adapted), pdfs))
    chosen = chosen[:: 1 + len(chosen) // _PRIOR_GAUSSIANS]
    points = np.column_stack([unadapted.means[chosen], np.ones(len(chosen))])
    precisions = 1 / (len(chosen) * adapted.variances[chosen])
    quadratic = np.array([points.T * weights @ points for weights in precisions.T])
    own = np.arange(adapted.dim)
    quadratic[:, own, own] += precisions.T @ unadapted.variances[chosen]
    return FmllrObjective(1, (precisions * adapted.means[chosen]).T @ points, quadratic)


class SpeakerAdapter:
    """fMLLR with priors, so that a speaker with little speech gains from it too."""

    def __init__(self, model: KaldiModel, silences: Collection[int]) -> None:
        self._adapted = model.gmm.mixtures
        self._unadapted = (model.speaker_independent or model.gmm).mixtures
        self._pdfs = speech_pdfs(model.gmm.transitions, silences)
        self._prior = _expected_frame(self._adapted, self._unadapted, self._pdfs)

    def _objective(self, features: Floats, pdfs: Ints, rows: NDArray[np.intp]) -> FmllrObjective:
        rows = rows[pdfs[rows] != IGNORED]
        rows = rows[:: 1 + len(rows) // _MOST_FRAMES]
        stats = FmllrStats(self._adapted, self._unadapted)
        stats.add(features[rows], pdfs[rows])
        return stats.sums()

    def adapt(self, features: Floats, ids: Ints, speakers: Sequence[NDArray[np.intp]]) -> None:
        """Transform each speaker's rows in place. `ids` is their alignment, 0 where it has none."""
        pdfs = self._pdfs[ids]
        objectives = [self._objective(features, pdfs, rows) for rows in speakers]
        total = functools.reduce(FmllrObjective.plus, objectives)
        for own, rows in zip(objectives, speakers, strict=True):
            others = total.plus(own, -1)
            smoothed = own.plus(self._prior, _MODEL_PRIOR_FRAMES)
            smoothed = smoothed.plus(
                others, _CORPUS_PRIOR_FRAMES / max(others.frames, _CORPUS_PRIOR_FRAMES)
            )
            if (found := smoothed.maximise(sweeps=_SMOOTHED_SWEEPS)) is not None:
                features[rows] = transform(features[rows], found)


class BlindAdapter:
    """fMLLR that needs no transcript: each frame counts for the Gaussian that fits it best.

    That undoes enough of noise and reverberation for the words to be found. `gaussians` has one
    for each pdf, and `pdfs` is as `speech_pdfs` gives it.
    """

    def __init__(self, gaussians: Mixtures, pdfs: Ints) -> None:
        is_speech = np.isin(np.arange(gaussians.num_pdfs), pdfs)
        speech = np.flatnonzero(is_speech).astype(np.int32)
        self._speech = speech[:: 1 + len(speech) // _BLIND_GAUSSIANS]
        self._candidates = np.concatenate([self._speech, np.flatnonzero(~is_speech)])
        self._labels = np.where(is_speech, np.arange(len(is_speech)), IGNORED).astype(np.int32)
        self._variances = gaussians.means.var(axis=0) + gaussians.variances.mean(axis=0)
        self._gaussians = gaussians

    def is_noisy(self, features: Floats, rows: NDArray[np.intp]) -> bool:
        """Noise fills the valleys of the spectrum, so that the features vary less."""
        if len(rows) <= MIN_FRAMES:
            return False
        shares = _sample_of(features, rows).var(axis=0) / self._variances
        return bool(np.mean(shares < _VARIANCE_IN_NOISE) > 0.5)

    def adapt(self, features: Floats, speakers: Iterable[NDArray[np.intp]]) -> None:
        """Transform each speaker's rows in place."""
        for rows in speakers:
            features[rows] = transform(features[rows], self._estimate(_sample_of(features, rows)))

    def _estimate(self, frames: Floats) -> Floats:
        matrix = np.eye(self._gaussians.dim, self._gaussians.dim + 1, dtype=np.float32)
        for _ in range(_BLIND_ROUNDS):
            stats = FmllrStats(self._gaussians)
            stats.add(frames, self._best_pdfs(transform(frames, matrix)))
            objective = stats.sums().plus(self._prior, _BLIND_PRIOR_FRAMES)
            if (found := objective.maximise(sweeps=_SMOOTHED_SWEEPS)) is None:
                break
            gain, matrix = objective(found) - objective(matrix), found
            if gain < _LEAST_GAIN * objective.frames:
                break
        return matrix

    def _best_pdfs(self, frames: Floats) -> Ints:
        scores = np.hstack([frames, frames**2]) @ self._gaussians.coefficients[self._candidates].T
        scores += self._gaussians.constants[self._candidates].astype(np.float32)
        return self._labels[self._candidates[scores.argmax(axis=1)]]

    @functools.cached_property
    def _prior(self) -> FmllrObjective:
        return _expected_frame(self._gaussians, self._gaussians, self._speech)


def _sample_of(features: Floats, rows: NDArray[np.intp]) -> Floats:
    return features[rows[:: 1 + len(rows) // _MOST_BLIND_FRAMES]]
