"""A model in training: the parts of an MFA model that the stages change, side by side."""

from typing import NamedTuple

from fastfeat.align.engine.acoustics import Acoustics
from fastfeat.align.engine.frontend import SplicedLda
from fastfeat.align.models.acoustic_model import AcousticModel, mfa_front_end
from fastfeat.align.models.model_features import FeatureSettings
from fastfeat.gmm.model import Model
from fastfeat.gmm.tree import Tree
from fastfeat.lexicon.compiled import SilenceOdds
from fastfeat.lexicon.phone_set import PhoneSet
from fastfeat.postprocess.matrices import Floats


class Trainee(NamedTuple):
    model: Model
    tree: Tree
    phones: PhoneSet
    silence: SilenceOdds = SilenceOdds()
    lda: Floats | None = None  # Without one, the features get deltas.
    unadapted_model: Model | None = None  # A SAT model's twin.
    speaker_adapted: bool = False  # Old SAT models have no twin.

    @classmethod
    def of(cls, finished: AcousticModel) -> "Trainee":
        acoustics, context = finished.acoustics, finished.acoustics.front_end.context
        return cls(
            acoustics.model,
            acoustics.tree,
            finished.phones,
            finished.silence,
            lda=context.matrix if isinstance(context, SplicedLda) else None,
            unadapted_model=acoustics.independent,
            speaker_adapted=finished.wants_adaptation,
        )

    def acoustics(self) -> Acoustics:
        return Acoustics(self.model, self.tree, mfa_front_end(self.lda), self.unadapted_model)

    def finished(self, features: FeatureSettings) -> AcousticModel:
        acoustics = self.acoustics()
        return AcousticModel(acoustics, self.phones, features, self.silence, self.speaker_adapted)
