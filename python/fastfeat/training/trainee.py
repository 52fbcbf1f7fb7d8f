"""A model in training: the parts of an MFA model that the stages change, side by side."""

from typing import NamedTuple

from fastfeat.align.models.acoustic_model import AcousticModel, mfa_front_end
from fastfeat.align.models.model_features import FeatureSettings
from fastfeat.gmm.model import GmmHmm, KaldiModel
from fastfeat.gmm.tree import Tree
from fastfeat.lexicon.compiled import SilenceOdds
from fastfeat.lexicon.phone_set import PhoneSet
from fastfeat.postprocess.matrices import Floats


class Trainee(NamedTuple):
    model: GmmHmm
    tree: Tree
    phones: PhoneSet
    silence: SilenceOdds = SilenceOdds()
    lda: Floats | None = None  # Without one, the features get deltas.
    unadapted_model: GmmHmm | None = None  # A SAT model's twin.
    speaker_adapted: bool = False  # Old SAT models have no twin.

    @classmethod
    def of(cls, finished: AcousticModel) -> "Trainee":
        return cls(
            finished.gmm,
            finished.tree,
            finished.phones,
            finished.silence,
            lda=finished.lda,
            unadapted_model=finished.speaker_independent,
            speaker_adapted=finished.wants_adaptation,
        )

    def acoustics(self) -> KaldiModel:
        return KaldiModel(self.model, self.tree, mfa_front_end(self.lda), self.unadapted_model)

    def finished(self, features: FeatureSettings) -> AcousticModel:
        acoustics = self.acoustics()
        return AcousticModel(
            **vars(acoustics),
            phones=self.phones,
            features=features,
            silence=self.silence,
            speaker_adapted=self.speaker_adapted,
        )
