"""How far training has come, and how long the rest will take."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar

from fastfeat._base.pickling import public
from fastfeat.training.schedule import PlannedStage, count_frames

# Rough costs, beside that of gathering an iteration's statistics.
_SETTING_UP, _REALIGNING, _TRANSFORMING = 20, 8, 4
_UNTOLD_SECONDS = 2.0

FEATURES = "features"

T = TypeVar("T")


@public
class TrainingProgress(NamedTuple):
    """What `train_aligner` tells its `progress` function after each iteration.

    If computing the features takes a while, that comes first, as the stage "features". It counts
    shards, its likelihood is 0, and its time left is only its own.
    """

    stage: str
    iteration: int
    iterations: int
    """In this stage."""
    log_likelihood: float
    """The mean for a frame. It is comparable only within a stage."""
    seconds_left: float
    """An estimate, for all the stages."""


Listener = Callable[[TrainingProgress], None]


def telling_of_features(shards: Iterable[T], count: int, report: Listener | None) -> Iterator[T]:
    began = time.monotonic()
    for done, shard in enumerate(shards, 1):
        if report and (passed := time.monotonic() - began) >= _UNTOLD_SECONDS:
            report(TrainingProgress(FEATURES, done, count, 0.0, passed * (count / done - 1)))
        yield shard


def _work(stage: PlannedStage, iterations: int) -> int:
    """Of a stage's first iterations."""
    done, course = set(range(1, iterations + 1)), stage.course
    cost = _SETTING_UP + iterations
    cost += _REALIGNING * len(done.intersection(course.realign_at))
    cost += _TRANSFORMING * len(done.intersection(course.transform_at))
    return cost * count_frames(stage.utterances)


class Forecast:
    def __init__(self, stages: Sequence[PlannedStage], report: Listener | None) -> None:
        self._report, self._began = report, time.monotonic()
        self._totals = {stage.name: _work(stage, stage.course.iterations) for stage in stages}
        self._done: dict[str, int] = {}

    def tell(self, stage: PlannedStage, iteration: int, log_likelihood: float) -> None:
        if not self._report:
            return
        self._done[stage.name] = _work(stage, iteration)
        share_left = sum(self._totals.values()) / sum(self._done.values()) - 1
        left = (time.monotonic() - self._began) * share_left
        iterations = stage.course.iterations
        self._report(TrainingProgress(stage.name, iteration, iterations, log_likelihood, left))
