"""Everything that is trained, checked against itself."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from fastfeat._base.errors import InputError
from fastfeat.align.engine.frontend import FrontEnd
from fastfeat.gmm.model import Model
from fastfeat.gmm.tree import Tree
from fastfeat.postprocess.matrices import Floats


@dataclass(frozen=True)
class Acoustics:
    model: Model
    tree: Tree
    front_end: FrontEnd
    independent: Model | None = None
    """A SAT model's twin, final.alimdl. It aligns all features that are not adapted."""

    def check(self) -> None:
        mixtures = self.model.mixtures
        if self.tree.num_pdfs != mixtures.num_pdfs or not self.model.transitions.fits(self.tree):
            raise InputError(
                "final.mdl and the tree beside it do not belong together: the tree's "
                f"{self.tree.num_pdfs} pdfs are not the model's {mixtures.num_pdfs}."
            )
        if (twin := self.independent) and not (
            twin.mixtures.dim == mixtures.dim
            and np.array_equal(twin.mixtures.first_gaussians, mixtures.first_gaussians)
            and twin.transitions.states == self.model.transitions.states
            and twin.transitions.hmm_shapes == self.model.transitions.hmm_shapes
        ):
            raise InputError(
                "final.alimdl and final.mdl do not belong together: their Gaussians differ."
            )

    def check_dimension(self, dim: int) -> None:
        """Raise unless raw features of `dim` dimensions become what the model takes."""
        self.front_end.context.check(dim, self.model.mixtures.dim)

    def model_inputs(self, utterances: Sequence[Floats], stats: ArrayLike | None) -> list[Floats]:
        """What the model takes, from raw features that share their CMVN statistics."""
        if not all(map(len, utterances)):
            raise InputError("The utterance has no frames.")
        for dim in {each.shape[1] for each in utterances}:
            self.check_dimension(dim)
        return self.front_end.apply_to_all(utterances, stats)
