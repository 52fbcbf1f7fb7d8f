"""Triphones on features with deltas, tied by a decision tree."""

from fastfeat.training.iterations import Course, ModelSize, iterate
from fastfeat.training.realignment import realign
from fastfeat.training.retying import retie
from fastfeat.training.trainee import Trainee
from fastfeat.training.workbench import Workbench

COURSE = Course(iterations=35, grow_until=25, realign_at={10, 20, 30}, boost_silence=1.25)


def train(bench: Workbench, previous: Trainee, size: ModelSize) -> Trainee:
    realign(bench, previous, COURSE.boost_silence)
    return iterate(bench, retie(bench, previous, size.leaves), COURSE, size.gaussians)
