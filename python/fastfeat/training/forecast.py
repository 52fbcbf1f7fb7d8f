"""How far training has come, and how long the rest will take."""

import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from fastfeat._base.pickling import public
from fastfeat.training.schedule import PlannedStage, count_frames

# Rough costs, beside that of gathering an iteration's statistics.
_SETTING_UP, _REALIGNING, _TRANSFORMING = 20, 8, 4


@public
class TrainingProgress(NamedTuple):
    """What `train_aligner` tells its `progress` function after each iteration."""

    stage: str
    iteration: int
    iterations: int
    """In this stage."""
    log_likelihood: float
    """The mean for a frame. It is comparable only within a stage."""
    seconds_left: float
    """An estimate, for all the stages."""


def _work(stage: PlannedStage, iterations: int) -> int:
    """Of a stage's first iterations."""
    done, course = set(range(1, iterations + 1)), stage.course
    cost = _SETTING_UP + iterations
    cost += _REALIGNING * len(done.intersection(course.realign_at))
    cost += _TRANSFORMING * len(done.intersection(course.transform_at))
    return cost * count_frames(stage.utterances)


class Forecast:
    def __init__(
        self, stages: Sequence[PlannedStage], report: Callable[[TrainingProgress], None] | None
    ) -> None:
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
