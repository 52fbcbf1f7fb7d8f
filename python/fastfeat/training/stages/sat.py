"""Speaker-adaptive training, and the twin of its model for speakers who have no transform yet."""

from fastfeat.training.expectation import unadapted_moments
from fastfeat.training.iterations import Course, ModelSize, iterate
from fastfeat.training.retying import retie
from fastfeat.training.speaker_transforms import align_afresh, improve_transforms
from fastfeat.training.trainee import Trainee
from fastfeat.training.updates.gaussians import reestimate
from fastfeat.training.workbench import Workbench

COURSE = Course(iterations=35, grow_until=25, realign_at={10, 20, 30}, transform_at={2, 4, 6, 12})


def _adapt_to_speakers(bench: Workbench, trained: Trainee) -> Trainee:
    bench.run(improve_transforms, trained)
    return trained


def train(bench: Workbench, previous: Trainee, size: ModelSize) -> Trainee:
    align_afresh(bench, previous)
    bench.run(improve_transforms, previous)
    trained = retie(bench, previous, size.leaves)
    trained = iterate(bench, trained, COURSE, size.gaussians, _adapt_to_speakers)
    moments = bench.total(unadapted_moments, trained)
    twin = reestimate(trained.model.mixtures, moments, drop_rare=False)
    return trained._replace(unadapted_model=trained.model._replace(mixtures=twin))
