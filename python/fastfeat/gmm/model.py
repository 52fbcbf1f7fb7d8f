"""A Kaldi acoustic model: the transition model and a diagonal Gaussian mixture for each pdf."""

import numpy as np
from numpy.typing import NDArray

from fastfeat._base.errors import InputError
from fastfeat.gmm.parser import Parser
from fastfeat.gmm.transitions import Transitions

Doubles = NDArray[np.float64]

_OTHER_MODELS = {"<Nnet": "a neural network", "<SGMM": "a subspace GMM"}


class Model:
    """Gaussian g has log-likelihood constants[g] + weights[g] @ [x, x * x]."""

    def __init__(self, parser: Parser) -> None:
        self.transitions = Transitions(parser)
        if (token := parser.token()) != "<DIMENSION>":
            what = next((v for k, v in _OTHER_MODELS.items() if token.startswith(k)), None)
            raise InputError(
                f"This model is {what or 'cut short or of an unknown kind'}; "
                "alignment needs a GMM-HMM model, such as exp/tri3/final.mdl."
            )
        self.dim = parser.count()
        parser.expect("<NUMPDFS>")
        mixtures = [self._read_mixture(parser) for _ in range(parser.count())]
        pdfs = [pdf for key, _ in self.transitions.states for pdf in key[2:]]
        if min(pdfs) < 0 or max(pdfs) >= len(mixtures):
            raise InputError(f"The model's states use pdf {max(pdfs)}, but it has {len(mixtures)}.")
        self.first_gaussians = np.cumsum([0, *(len(mixture[0]) for mixture in mixtures)])
        with np.errstate(all="ignore"):
            shares, self.scaled_means, self.precisions = (
                np.concatenate(part, dtype=np.float64) for part in zip(*mixtures, strict=True)
            )
            norms = np.log(self.precisions / (2 * np.pi)) - self.scaled_means**2 / self.precisions
            self.constants: Doubles = np.log(np.maximum(shares, 1e-300)) + norms.sum(axis=1) / 2
        self.weights: Doubles = np.hstack([self.scaled_means, -self.precisions / 2])
        if not (abs(self.constants).max() < 1e30 and abs(self.weights).max() < 1e30):
            raise InputError(
                "The model has a Gaussian with an impossible weight, mean or variance."
            )

    @property
    def num_pdfs(self) -> int:
        return len(self.first_gaussians) - 1

    def gaussians_of(self, pdf: int) -> slice:
        return slice(self.first_gaussians[pdf], self.first_gaussians[pdf + 1])

    def _read_mixture(self, parser: Parser) -> tuple[Doubles, Doubles, Doubles]:
        parser.expect("<DiagGMM>", "<DiagGMMBegin>")
        if parser.expect("<GCONSTS>", "<WEIGHTS>") == "<GCONSTS>":
            parser.array(1)  # Kaldi too computes them anew.
            parser.expect("<WEIGHTS>")
        shares = parser.array(1)
        parser.expect("<MEANS_INVVARS>")
        scaled_means = parser.array(2)
        parser.expect("<INV_VARS>")
        precisions = parser.array(2)
        parser.expect("</DiagGMM>", "<DiagGMMEnd>")
        if not (
            scaled_means.shape == precisions.shape == (len(shares), self.dim) and precisions.size
        ):
            raise InputError("A mixture's weights, means and variances differ in size.")
        return shares, scaled_means, precisions
