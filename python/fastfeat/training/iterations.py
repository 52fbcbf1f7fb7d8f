"""Viterbi training: the loop of every stage that estimates Gaussians."""

from collections.abc import Callable, Collection
from typing import NamedTuple

from fastfeat.gmm.model import Model
from fastfeat.training.expectation import model_stats
from fastfeat.training.realignment import realign
from fastfeat.training.trainee import Trainee
from fastfeat.training.updates.gaussians import frames_of_pdfs, reestimate
from fastfeat.training.updates.mixing_up import mix_up
from fastfeat.training.updates.transition_probabilities import reestimate_transitions
from fastfeat.training.workbench import Workbench


class ModelSize(NamedTuple):
    """Upper limits."""

    leaves: int
    gaussians: int


class Course(NamedTuple):
    """What happens in which iteration, counting from 1."""

    iterations: int
    grow_until: int
    realign_at: Collection[int]
    transform_at: Collection[int] = ()
    boost_silence: float = 1.0


def iterate(
    bench: Workbench,
    trained: Trainee,
    course: Course,
    gaussians: int,
    transform: Callable[[Workbench, Trainee], Trainee] | None = None,
) -> Trainee:
    """The shards must be aligned with `trained`. Its mixtures grow evenly to `gaussians`."""
    at_first = len(trained.model.mixtures.weights)
    for iteration in range(1, course.iterations + 1):
        if iteration in course.realign_at:
            realign(bench, trained, course.boost_silence)
        if transform and iteration in course.transform_at:
            trained = transform(bench, trained)
        stats = bench.total(model_stats, trained)
        transitions, old = trained.model
        mixtures = reestimate(old, stats.gaussians)
        if iteration <= course.grow_until:
            wanted = at_first + (gaussians - at_first) * iteration // course.grow_until
            mixtures = mix_up(mixtures, frames_of_pdfs(old, stats.gaussians), wanted)
        model = Model(reestimate_transitions(transitions, stats.transitions), mixtures)
        trained = trained._replace(model=model)
        bench.on_iteration(iteration, stats.mean_log_likelihood)
    return trained
