"""A mixture of diagonal Gaussians for each pdf."""

import functools
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastfeat import _core
from fastfeat._base.errors import InputError
from fastfeat._base.instruction_set import isa
from fastfeat._base.matrices import Floats
from fastfeat.gmm.composer import Composer
from fastfeat.gmm.parser import Parser
from fastfeat.io.objects.scalars import Ints

Doubles = NDArray[np.float64]

_GAUSSIANS_AT_ONCE = 256  # Fresh memory for a whole model costs more than the arithmetic.
_OTHER_MODELS = {"<Nnet": "a neural network", "<SGMM": "a subspace GMM"}


@dataclass(frozen=True, eq=False)
class Mixtures:
    """One row for each Gaussian. Pdf p has those from `first_gaussians[p]` to the next pdf's."""

    first_gaussians: NDArray[np.int64]
    weights: Doubles
    means: Doubles
    variances: Doubles

    @property
    def dim(self) -> int:
        return self.means.shape[1]

    @property
    def num_pdfs(self) -> int:
        return len(self.first_gaussians) - 1

    def gaussians_of(self, pdf: int) -> slice:
        return slice(self.first_gaussians[pdf], self.first_gaussians[pdf + 1])

    @functools.cached_property
    def constants(self) -> Doubles:
        """Gaussian g has the log-likelihood constants[g] + coefficients[g] @ [x, x * x]."""
        norms = np.empty(len(self.weights))
        for first in range(0, len(norms), _GAUSSIANS_AT_ONCE):
            own = slice(first, first + _GAUSSIANS_AT_ONCE)
            means, variances = self.means[own], self.variances[own]
            norms[own] = (np.log(2 * np.pi * variances) + means**2 / variances).sum(axis=1)
        return np.log(np.maximum(self.weights, 1e-300)) - norms / 2

    @functools.cached_property
    def coefficients(self) -> NDArray[np.float32]:
        both = np.empty((len(self.weights), 2 * self.dim), np.float32)
        np.divide(self.means, self.variances, out=both[:, : self.dim])
        np.divide(-0.5, self.variances, out=both[:, self.dim :])
        return both

    @functools.cached_property
    def native(self) -> _core.Gmms:
        isa()
        return _core.Gmms(self.first_gaussians, self.constants, self.coefficients)

    def boosted(self, pdfs: Iterable[int], factor: float) -> "Mixtures":
        """A copy in which the likelihoods of these pdfs are multiplied by `factor`."""
        weights = self.weights.copy()
        for pdf in pdfs:
            weights[self.gaussians_of(pdf)] *= factor
        return replace(self, weights=weights)

    def __reduce__(self) -> tuple[Any, ...]:
        return Mixtures, (self.first_gaussians, self.weights, self.means, self.variances)


def score_frames(mixtures: Mixtures, frames: Floats, pdfs: Ints) -> Floats:
    """The log-likelihood of each frame under its pdf."""
    tables = mixtures.first_gaussians, mixtures.constants, mixtures.coefficients
    return _core.score_labelled_frames(*tables, pdfs, frames)


def pdf_of_gaussians(mixtures: Mixtures) -> Ints:
    return np.repeat(
        np.arange(mixtures.num_pdfs, dtype=np.int32), np.diff(mixtures.first_gaussians)
    )


def collapsed(mixtures: Mixtures) -> Mixtures:
    """One Gaussian for each pdf, with its mixture's mean and variance."""
    firsts, weights = mixtures.first_gaussians[:-1], mixtures.weights[:, None]
    means = np.add.reduceat(weights * mixtures.means, firsts)
    distances = mixtures.means - means[pdf_of_gaussians(mixtures)]
    variances = np.add.reduceat(weights * (mixtures.variances + distances**2), firsts)
    return Mixtures(np.arange(len(firsts) + 1), np.ones(len(firsts)), means, variances)


class _StoredMixture(NamedTuple):
    weights: Doubles
    scaled_means: Doubles
    precisions: Doubles


def _read_mixture(parser: Parser, dim: int) -> _StoredMixture:
    parser.expect("<DiagGMM>", "<DiagGMMBegin>")
    if parser.expect("<GCONSTS>", "<WEIGHTS>") == "<GCONSTS>":
        parser.array(1)  # Kaldi too computes them anew.
        parser.expect("<WEIGHTS>")
    weights = parser.array(1)
    parser.expect("<MEANS_INVVARS>")
    scaled_means = parser.array(2)
    parser.expect("<INV_VARS>")
    precisions = parser.array(2)
    parser.expect("</DiagGMM>", "<DiagGMMEnd>")
    if not (scaled_means.shape == precisions.shape == (len(weights), dim) and precisions.size):
        raise InputError("A mixture's weights, means and variances differ in size.")
    return _StoredMixture(weights, scaled_means, precisions)


def read_mixtures(parser: Parser) -> Mixtures:
    if (token := parser.token()) != "<DIMENSION>":
        what = next((v for k, v in _OTHER_MODELS.items() if token.startswith(k)), None)
        raise InputError(
            f"This model is {what or 'cut short or of an unknown kind'}; "
            "alignment needs a GMM-HMM model, such as exp/tri3/final.mdl."
        )
    dim = parser.count()
    parser.expect("<NUMPDFS>")
    stored = [_read_mixture(parser, dim) for _ in range(parser.count())]
    if not stored:
        raise InputError("The model has no Gaussians.")
    firsts = np.cumsum([0, *(len(each.weights) for each in stored)])
    with np.errstate(all="ignore"):
        weights, scaled_means, precisions = (
            np.concatenate(part, dtype=np.float64) for part in zip(*stored, strict=True)
        )
        means = np.divide(scaled_means, precisions, out=scaled_means)
        mixtures = Mixtures(firsts, weights, means, np.reciprocal(precisions, out=precisions))
        tables = mixtures.constants, mixtures.coefficients
        usable = all(table.min() > -1e30 and table.max() < 1e30 for table in tables)
    if not usable:
        raise InputError("The model has a Gaussian with an impossible weight, mean or variance.")
    return mixtures


def write_mixtures(out: Composer, mixtures: Mixtures) -> None:
    parts = {
        "<GCONSTS>": mixtures.constants,
        "<WEIGHTS>": mixtures.weights,
        "<MEANS_INVVARS>": mixtures.means / mixtures.variances,
        "<INV_VARS>": 1 / mixtures.variances,
    }
    out.token("<DIMENSION>")
    out.integer(mixtures.dim)
    out.token("<NUMPDFS>")
    out.integer(mixtures.num_pdfs)
    for pdf in range(mixtures.num_pdfs):
        out.token("<DiagGMM>")
        for tag, values in parts.items():
            out.token(tag)
            out.array(values[mixtures.gaussians_of(pdf)])
        out.token("</DiagGMM>")
