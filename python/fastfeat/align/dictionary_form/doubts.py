"""Ranks utterances by how likely their alignment is to be wrong."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastfeat.align.engine.intervals import Interval

_USUAL_PHONE_SECONDS = 0.08
_FEWEST_FOR_A_SPEAKER = 5  # With fewer utterances, a speaker is compared with the whole corpus.
_DEVIATIONS_PER_MEDIAN = 1.4826  # Of a normal distribution.
# In a small or uniform corpus, differences below these mean nothing.
_LEAST_LIKELIHOOD_SPREAD, _LEAST_ODDNESS_SPREAD = 1.0, 0.1


class Evidence(NamedTuple):
    """What is known of one utterance."""

    name: str
    file: str
    speaker: str
    start: float
    likelihood: float  # Its log, for each frame. NaN if no alignment was found.
    oddness: float
    note: str = ""


class RankedUtterance(NamedTuple):
    doubt: float
    evidence: Evidence


def duration_oddness(phones: Sequence[Interval]) -> float:
    """A wrong transcript squeezes some phones and stretches others.

    This is the root mean square of the log of each duration over the usual one.
    """
    squares = [math.log((end - start) / _USUAL_PHONE_SECONDS) ** 2 for _, start, end in phones]
    return math.sqrt(sum(squares) / len(squares)) if squares else 0.0


def _median(values: NDArray[np.float64]) -> float:
    """np.median would import numpy.ma, which takes longer than all the rest."""
    ordered = np.sort(values)
    return float(ordered[len(ordered) // 2] + ordered[(len(ordered) - 1) // 2]) / 2


def _excess(values: list[float], speakers: list[str], least_spread: float) -> NDArray[np.float64]:
    """How many standard deviations each value lies above what is usual for its speaker."""
    numbers = np.array(values)
    usual = np.full(len(numbers), _median(numbers))
    own = defaultdict(list)
    for at, speaker in enumerate(speakers):
        own[speaker].append(at)
    for places in own.values():
        if len(places) >= _FEWEST_FOR_A_SPEAKER:
            usual[places] = _median(numbers[places])
    spread = _DEVIATIONS_PER_MEDIAN * _median(abs(numbers - usual))
    return (numbers - usual) / max(spread, least_spread)


def rank_by_doubt(utterances: Sequence[Evidence]) -> list[RankedUtterance]:
    """The most doubtful first. Those whose words fit the audio in no way lead the list."""
    ranked = [RankedUtterance(math.inf, each) for each in utterances if math.isnan(each.likelihood)]
    if aligned := [each for each in utterances if not math.isnan(each.likelihood)]:
        speakers = [each.speaker for each in aligned]
        unlikely = _excess(
            [-each.likelihood for each in aligned], speakers, _LEAST_LIKELIHOOD_SPREAD
        )
        odd = _excess([each.oddness for each in aligned], speakers, _LEAST_ODDNESS_SPREAD)
        ranked += map(RankedUtterance, (unlikely + odd).tolist(), aligned)
    return sorted(ranked, key=lambda each: (-each.doubt, each.evidence.name))
