"""Which stages run, on how much of the corpus, how large their models grow, and for how long."""

import math
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from fastfeat._base.pickling import public
from fastfeat.training.long_recordings import ENOUGH_FOR_A_FLAT_START, is_long
from fastfeat.training.shards import TrainingUtterance, count_frames
from fastfeat.training.stages import monophones
from fastfeat.training.stages.triphones import ON_DELTAS, WITH_TRANSFORMS
from fastfeat.training.stages.viterbi import Iterations, ModelSize

MINUTE = 6000  # In frames.
HOUR = 60 * MINUTE

FRAMES_A_LEAF = 300
FRAMES_A_GAUSSIAN = 120
GAUSSIANS_A_ROOT = 7  # Times the square root of the frames: 15,000 for 13 hours.

_ONE_PASS = Iterations(1)
_NO_SIZE = ModelSize(0, 0)
_EVERYTHING = 1 << 60
_RUN = 2 * MINUTE  # A subset takes this much at a stretch, so that fMLLR has enough of a speaker.
# Rough costs, beside that of gathering an iteration's statistics.
_SETTING_UP, _REALIGNING, _TRANSFORMING = 20, 8, 4


class Stage(NamedTuple):
    iterations: Iterations
    needs: int  # Frames in the corpus, with fewer of which it is skipped.
    uses: int  # The most frames that it learns from.
    largest: ModelSize


STAGES = {
    "monophones": Stage(monophones.ITERATIONS, 0, 2 * HOUR, ModelSize(0, 400)),
    "triphones": Stage(ON_DELTAS, 2 * MINUTE, 5 * HOUR, ModelSize(2000, 10_000)),
    "lda": Stage(WITH_TRANSFORMS, 3 * MINUTE, 10 * HOUR, ModelSize(2500, 15_000)),
    "sat": Stage(WITH_TRANSFORMS, 3 * MINUTE, 20 * HOUR, ModelSize(2500, 15_000)),
    "probabilities": Stage(_ONE_PASS, 0, _EVERYTHING, _NO_SIZE),
    "final": Stage(WITH_TRANSFORMS, 5 * HOUR, _EVERYTHING, ModelSize(4200, 40_000)),
    "adaptation": Stage(_ONE_PASS, 0, _EVERYTHING, _NO_SIZE),
}
STAGE_NAMES = list(STAGES)[:-1]  # Of a new model.


class PlannedStage(NamedTuple):
    name: str
    iterations: Iterations
    utterances: list[TrainingUtterance]
    size: ModelSize


def _short_ones(utterances: list[TrainingUtterance]) -> list[TrainingUtterance]:
    """The longer an utterance, the further a flat start is from the truth."""
    short = [each for each in utterances if not is_long(each)]
    return short if count_frames(short) >= ENOUGH_FOR_A_FLAT_START else utterances


def _spread_subset(utterances: list[TrainingUtterance], frames: int) -> list[TrainingUtterance]:
    """About that many frames, from all over the corpus."""
    total = count_frames(utterances)
    subset: list[TrainingUtterance] = []
    passed = taken = 0
    is_taking = False
    for each in sorted(utterances, key=lambda each: (each.speaker, each.key)):
        owed = passed * frames // total - taken
        is_taking = owed > -_RUN if is_taking else owed >= 0
        if is_taking:
            subset.append(each)
            taken += count_frames([each])
        passed += count_frames([each])
    return subset


def plan_stage(name: str, utterances: list[TrainingUtterance]) -> PlannedStage:
    stage = STAGES[name]
    pool = _short_ones(utterances) if name == "monophones" else utterances
    subset = _spread_subset(pool, stage.uses)
    frames = count_frames(subset)
    gaussians = min(frames // FRAMES_A_GAUSSIAN, GAUSSIANS_A_ROOT * math.isqrt(frames))
    size = ModelSize(
        leaves=min(stage.largest.leaves, frames // FRAMES_A_LEAF),
        gaussians=min(stage.largest.gaussians, gaussians),
    )
    return PlannedStage(name, stage.iterations, subset, size)


def plan_stages(utterances: list[TrainingUtterance], stop_after: str) -> list[PlannedStage]:
    names, frames = STAGE_NAMES[: STAGE_NAMES.index(stop_after) + 1], count_frames(utterances)
    if stop_after != "triphones" and "triphones" in names:
        names.remove("triphones")  # LDA gives better boundaries if it starts from monophones.
    return [plan_stage(name, utterances) for name in names if frames >= STAGES[name].needs]


@public
class TrainingProgress(NamedTuple):
    """What `train_aligner` tells its `progress` function after each iteration.

    If computing the features takes a while, that comes first, as the stage "features". It counts
    utterances, its likelihood is 0, and its time left is only its own.
    """

    stage: str
    iteration: int
    iterations: int
    """In this stage."""
    log_likelihood: float
    """The mean for a frame. It is comparable only within a stage."""
    seconds_left: float
    """An estimate, for all the stages."""


OnProgress = Callable[[TrainingProgress], None]


def _work(stage: PlannedStage, iterations: int) -> int:
    """Of a stage's first iterations."""
    done = set(range(1, iterations + 1))
    cost = _SETTING_UP + iterations
    cost += _REALIGNING * len(done.intersection(stage.iterations.realign_at))
    cost += _TRANSFORMING * len(done.intersection(stage.iterations.transform_at))
    return cost * count_frames(stage.utterances)


class ProgressMeter:
    def __init__(self, stages: Sequence[PlannedStage], report: OnProgress | None) -> None:
        self._report, self._began = report, time.monotonic()
        self._total = sum(_work(stage, stage.iterations.last) for stage in stages)
        self._done: dict[str, int] = {}

    def on_iteration(self, stage: PlannedStage, iteration: int, log_likelihood: float) -> None:
        if self._report:
            self._done[stage.name] = _work(stage, iteration)
            left = (time.monotonic() - self._began) * (self._total / sum(self._done.values()) - 1)
            last = stage.iterations.last
            self._report(TrainingProgress(stage.name, iteration, last, log_likelihood, left))
