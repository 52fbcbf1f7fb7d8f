"""Estimates a speaker's fMLLR transform from a first alignment (Gales, 1998)."""

import numpy as np

from fastfeat.gmm.model import Doubles, Model
from fastfeat.io.objects.scalars import Ints
from fastfeat.postprocess.matrices import Floats

# Kaldi's settings.
MIN_FRAMES = 500
ITERATIONS = 40

_FRAMES_AT_ONCE = 20_000


class FmllrStats:
    """The Gaussians' shares of a frame come from `first_model`; the transform is for `model`."""

    def __init__(self, first_model: Model, model: Model, silences: list[int]) -> None:
        self._first_model, self._model = first_model, model
        self._is_speech = ~np.isin(first_model.transitions.phone, silences)
        self._frames = 0
        self._linear = np.zeros((model.dim, model.dim + 1))
        self._quadratic = np.zeros((model.dim, model.dim + 1, model.dim + 1))
        self._waiting: list[tuple[Floats, Ints]] = []
        self._waiting_frames = 0

    def add(self, features: Floats, ids: Ints) -> None:
        speech = self._is_speech[ids]
        self._waiting.append((features[speech], self._first_model.transitions.pdf[ids[speech]]))
        self._waiting_frames += int(speech.sum())
        if self._waiting_frames >= _FRAMES_AT_ONCE:
            self._accumulate()

    def _accumulate(self) -> None:
        """Many utterances at once, so that each pdf's frames make one matrix product."""
        if not self._waiting_frames:
            return
        features, pdfs = (np.concatenate(part) for part in zip(*self._waiting, strict=True))
        self._frames += len(pdfs)
        self._waiting, self._waiting_frames = [], 0
        order = np.argsort(pdfs, kind="stable")
        frames = features[order].astype(np.float64)
        means, precisions = np.empty_like(frames), np.empty_like(frames)
        for pdf, first, count in zip(
            *np.unique(pdfs[order], return_index=True, return_counts=True), strict=True
        ):
            rows, own = slice(first, first + count), self._model.gaussians_of(pdf)
            scores = np.hstack([frames[rows], frames[rows] ** 2]) @ self._first_model.weights[own].T
            scores += self._first_model.constants[own]
            shares = np.exp(scores - scores.max(axis=1, keepdims=True))
            shares /= shares.sum(axis=1, keepdims=True)
            means[rows] = shares @ self._model.scaled_means[own]
            precisions[rows] = shares @ self._model.precisions[own]
        extended = np.hstack([frames, np.ones((len(frames), 1))])
        self._linear += means.T @ extended
        for quadratic, weights in zip(self._quadratic, precisions.T, strict=True):
            quadratic += (extended.T * weights) @ extended

    def estimate(self) -> Floats:
        """An affine transform: the identity if there is too little speech to do better."""
        self._accumulate()
        identity = np.eye(*self._linear.shape)
        try:
            with np.errstate(all="ignore"):
                found = self._optimise(identity.copy()) if self._frames > MIN_FRAMES else identity
                better = self._objective(found) > self._objective(identity)
        except np.linalg.LinAlgError:
            better = False
        return (found if better else identity).astype(np.float32)

    def _objective(self, transform: Doubles) -> float:
        volume = self._frames * np.linalg.slogdet(transform[:, :-1])[1]
        spread = np.einsum("di,dij,dj", transform, self._quadratic, transform)
        return volume + (transform * self._linear).sum() - spread / 2

    def _optimise(self, transform: Doubles) -> Doubles:
        """Each row in turn gets its best value, given the others."""
        inverses, units = np.linalg.inv(self._quadratic), np.eye(len(transform))
        centres = np.einsum("dij,dj->di", inverses, self._linear)
        for _ in range(ITERATIONS):
            for row, (inverse, centre) in enumerate(zip(inverses, centres, strict=True)):
                cofactors = np.linalg.solve(transform[:, :-1], units[row])
                direction = inverse[:, :-1] @ cofactors
                a, b = cofactors @ direction[:-1], cofactors @ centre[:-1]
                # Of the two roots of a x^2 + b x = frames, the smaller has the higher likelihood.
                step = (
                    2 * self._frames / (b + np.copysign(np.sqrt(b * b + 4 * a * self._frames), b))
                )
                transform[row] = centre + step * direction
        return transform
