"""A Kaldi acoustic model: final.mdl, and what a model directory holds beside it."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fastfeat._base.errors import InputError
from fastfeat._base.matrices import Floats
from fastfeat.gmm.composer import Composer
from fastfeat.gmm.front_end import FrontEnd, SplicedLda
from fastfeat.gmm.mixtures import Mixtures, read_mixtures, write_mixtures
from fastfeat.gmm.parser import Parser
from fastfeat.gmm.transitions import Transitions, read_transitions, write_transitions
from fastfeat.gmm.tree import Tree


class GmmHmm(NamedTuple):
    """final.mdl: the transitions, and a mixture for each pdf."""

    transitions: Transitions
    mixtures: Mixtures


def read_model(parser: Parser) -> GmmHmm:
    transitions, mixtures = read_transitions(parser), read_mixtures(parser)
    pdfs = [pdf for state in transitions.states for pdf in (state.entry_pdf, state.loop_pdf)]
    if min(pdfs) < 0 or max(pdfs) >= mixtures.num_pdfs:
        raise InputError(f"The model's states use pdf {max(pdfs)}, but it has {mixtures.num_pdfs}.")
    return GmmHmm(transitions, mixtures)


def write_model(out: Composer, model: GmmHmm) -> None:
    write_transitions(out, model.transitions)
    write_mixtures(out, model.mixtures)


@dataclass(frozen=True)
class KaldiModel:
    """All that is needed to align features with a lang directory."""

    gmm: GmmHmm
    tree: Tree
    front_end: FrontEnd
    speaker_independent: GmmHmm | None = None
    """A SAT model's final.alimdl: the same Gaussians, estimated on unadapted features."""

    @property
    def lda(self) -> Floats | None:
        context = self.front_end.context
        return context.matrix if isinstance(context, SplicedLda) else None

    def check(self) -> None:
        mixtures = self.gmm.mixtures
        if self.tree.num_pdfs != mixtures.num_pdfs or not self.gmm.transitions.fits(self.tree):
            raise InputError(
                "final.mdl and the tree beside it do not belong together: the tree's "
                f"{self.tree.num_pdfs} pdfs are not the model's {mixtures.num_pdfs}."
            )
        if (other := self.speaker_independent) and not (
            other.mixtures.dim == mixtures.dim
            and np.array_equal(other.mixtures.first_gaussians, mixtures.first_gaussians)
            and other.transitions.states == self.gmm.transitions.states
            and other.transitions.hmm_shapes == self.gmm.transitions.hmm_shapes
        ):
            raise InputError(
                "final.alimdl and final.mdl do not belong together: their Gaussians differ."
            )

    def check_dimension(self, dim: int) -> None:
        """Raise unless raw features of `dim` dimensions become what the model takes."""
        self.front_end.context.check(dim, self.gmm.mixtures.dim)

    def check_features(self, features: Floats) -> None:
        """Raise unless these are the raw features of an utterance that can be aligned."""
        if not len(features):
            raise InputError("The utterance has no frames.")
        self.check_dimension(features.shape[1])
        if not np.isfinite(features).all():
            raise InputError("The features hold NaN or infinite values.")

    def model_inputs(self, utterances: Sequence[Floats], stats: ArrayLike | None) -> list[Floats]:
        """What the model takes, from raw features that share their CMVN statistics."""
        if not all(map(len, utterances)):
            raise InputError("The utterance has no frames.")
        if len({each.shape[1] for each in utterances}) > 1:
            raise InputError("The utterances' features differ in dimension.")
        self.check_features(features := np.concatenate(utterances))
        features = self.front_end.normalise(features, stats)
        bounds = itertools.pairwise(itertools.accumulate(map(len, utterances), initial=0))
        return [self.front_end.context(features[start:end]) for start, end in bounds]
