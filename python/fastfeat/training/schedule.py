"""Which stages run, on how much of the corpus, and how large their models grow."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from fastfeat.training.iterations import Course, ModelSize
from fastfeat.training.long_recordings import ENOUGH_FOR_A_FLAT_START, is_long
from fastfeat.training.stages import lda_mllt, monophones, sat, triphones
from fastfeat.training.stored_shards import StoredUtterance

MINUTE = 6000  # In frames.
HOUR = 60 * MINUTE

FRAMES_A_LEAF = 150
FRAMES_A_GAUSSIAN = 50
GAUSSIANS_A_ROOT = 7  # Times the square root of the frames: 15,000 for 13 hours.

_ONE_PASS = Course(iterations=1, grow_until=0, realign_at=())
_NO_SIZE = ModelSize(0, 0)
_EVERYTHING = 1 << 60
_RUN = 2 * MINUTE  # A subset takes this much at a stretch, so that fMLLR has enough of a speaker.


class Stage(NamedTuple):
    name: str
    course: Course
    needs: int  # Frames in the corpus, with fewer of which it is skipped.
    uses: int  # The most frames that it learns from.
    largest: ModelSize


STAGES = (
    Stage("monophones", monophones.COURSE, 0, 2 * HOUR, ModelSize(0, 1000)),
    Stage("triphones", triphones.COURSE, 2 * MINUTE, 5 * HOUR, ModelSize(2000, 10_000)),
    Stage("lda", lda_mllt.COURSE, 3 * MINUTE, 10 * HOUR, ModelSize(2500, 15_000)),
    Stage("sat", sat.COURSE, 3 * MINUTE, 20 * HOUR, ModelSize(2500, 15_000)),
    Stage("probabilities", _ONE_PASS, 0, _EVERYTHING, _NO_SIZE),
    Stage("final", sat.COURSE, 5 * HOUR, _EVERYTHING, ModelSize(4200, 40_000)),
)
STAGE_NAMES = [stage.name for stage in STAGES]
ADAPTATION = Stage("adaptation", _ONE_PASS, 0, _EVERYTHING, _NO_SIZE)


class PlannedStage(NamedTuple):
    name: str
    course: Course
    utterances: list[StoredUtterance]
    size: ModelSize


def count_frames(utterances: Sequence[StoredUtterance]) -> int:
    return sum(each.recorded_frames for each in utterances)


def _short_ones(utterances: list[StoredUtterance]) -> list[StoredUtterance]:
    """The longer an utterance, the further a flat start is from the truth."""
    short = [each for each in utterances if not is_long(each)]
    return short if count_frames(short) >= ENOUGH_FOR_A_FLAT_START else utterances


def _spread_subset(utterances: list[StoredUtterance], frames: int) -> list[StoredUtterance]:
    """About that many frames, from all over the corpus."""
    total = count_frames(utterances)
    subset: list[StoredUtterance] = []
    passed = taken = 0
    is_taking = False
    for each in sorted(utterances, key=lambda each: (each.speaker, each.key)):
        owed = passed * frames // total - taken
        is_taking = owed > -_RUN if is_taking else owed >= 0
        if is_taking:
            subset.append(each)
            taken += each.recorded_frames
        passed += each.recorded_frames
    return subset


def plan_stage(stage: Stage, utterances: list[StoredUtterance]) -> PlannedStage:
    pool = _short_ones(utterances) if stage is STAGES[0] else utterances
    subset = _spread_subset(pool, stage.uses)
    frames = count_frames(subset)
    gaussians = min(frames // FRAMES_A_GAUSSIAN, GAUSSIANS_A_ROOT * math.isqrt(frames))
    size = ModelSize(
        leaves=min(stage.largest.leaves, frames // FRAMES_A_LEAF),
        gaussians=min(stage.largest.gaussians, gaussians),
    )
    return PlannedStage(stage.name, stage.course, subset, size)


def plan_stages(utterances: list[StoredUtterance], stop_after: str) -> list[PlannedStage]:
    wanted, frames = STAGES[: STAGE_NAMES.index(stop_after) + 1], count_frames(utterances)
    return [plan_stage(stage, utterances) for stage in wanted if frames >= stage.needs]
