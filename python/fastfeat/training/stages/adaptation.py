"""Moves the means of an existing model towards the corpus."""

from fastfeat.gmm.model import Model
from fastfeat.training.expectation import model_stats, unadapted_moments
from fastfeat.training.speaker_transforms import align_afresh
from fastfeat.training.trainee import Trainee
from fastfeat.training.updates.gaussians import adapt_means
from fastfeat.training.updates.moments import Moments
from fastfeat.training.workbench import Workbench

PRIOR_FRAMES = 20.0


def _adapted(model: Model, moments: Moments) -> Model:
    return model._replace(mixtures=adapt_means(model.mixtures, moments, PRIOR_FRAMES))


def train(bench: Workbench, original: Trainee) -> Trainee:
    bench.widens_beam = True  # The model may suit the corpus badly; that is why it is adapted.
    align_afresh(bench, original)
    stats, twin = bench.total(model_stats, original), original.unadapted_model
    if twin:
        twin = _adapted(twin, bench.total(unadapted_moments, original))
    bench.on_iteration(1, stats.mean_log_likelihood)
    return original._replace(model=_adapted(original.model, stats.gaussians), unadapted_model=twin)
