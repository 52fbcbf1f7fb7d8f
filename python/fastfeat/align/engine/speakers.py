"""Groups speech by speaker, for CMVN and fMLLR.

The groups need not be the true speakers. One person in two groups, or two who sound alike in one,
does little harm.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastfeat._base.matrices import Floats
from fastfeat.gmm.mixtures import Doubles
from fastfeat.postprocess.cmvn import Stats, cmvn_stats

# All in frames.
_PAUSE_KEPT = 20  # On each side of speech, about as much as a sentence comes with.
_LONGEST_UNCUT = 1_500
_SHORTEST_PHRASE, _LONGEST_PHRASE = 150, 500  # Not counting long pauses.
_PAUSE_SOUGHT = 25
_SHORT_SPEAKER = 1_000  # One with less is pooled with the unknown speakers.
_LARGE_GROUP = 4_000
_RELIABLE_MEAN = 300

_LEAST_SPEECH = 0.6  # The share of a phrase that is near speech, unless the recorder ran on.
_MOST_LARGE_GROUPS = 40
_ROUNDS = 4

Mask = NDArray[np.bool_]
Indices = NDArray[np.intp]


class Spread(NamedTuple):
    """A bound on the variance among utterances' mean spectra, in that among their frames."""

    constant: float
    by_chance: float  # Over the number of loud frames: a short utterance has few kinds of phone.


_TYPICAL_OF_ONE_SPEAKER = Spread(1.0, 150.0)
_MOST_OF_ONE_SPEAKER = Spread(2.3, 400.0)


def _is_loud(energy: Floats) -> Mask:
    ordered = np.sort(energy)
    quiet, loud = ordered[len(energy) // 20], ordered[-1 - len(energy) // 50]
    return np.asarray(energy >= (quiet + loud) / 2)


def _near(is_loud: Mask) -> Mask:
    return np.convolve(is_loud, np.ones(2 * _PAUSE_KEPT + 1))[_PAUSE_KEPT:-_PAUSE_KEPT] > 0


def is_near_speech(features: Floats) -> Mask:
    """For each frame of raw cepstra, whether it lies outside the long pauses."""
    return _near(_is_loud(features[:, 0]))


def cut_into_phrases(features: Floats) -> list[range]:
    """A few seconds of speech each, cut where it is quietest, so that each has one speaker."""
    cuts = [0]
    if len(features) > _LONGEST_UNCUT:
        energy = features[:, 0]
        speech = np.flatnonzero(is_near_speech(features))
        smoothed = np.convolve(energy, np.ones(_PAUSE_SOUGHT), "same")[speech]
        at = 0
        while at + _LONGEST_PHRASE + _SHORTEST_PHRASE < len(speech):
            candidates = smoothed[at + _SHORTEST_PHRASE : at + _LONGEST_PHRASE]
            at += _SHORTEST_PHRASE + int(candidates.argmin())
            cuts.append(int(speech[at]))
    return list(map(range, cuts, [*cuts[1:], len(features)]))


class _Sums(NamedTuple):
    """The CMVN statistics of each utterance, over three sets of its frames."""

    whole: Stats
    loud: Stats
    counted: Stats  # All, unless long pauses would pull the mean towards silence.


def _sum_up(features: Sequence[Floats]) -> _Sums:
    rows = []
    for each in features:
        is_loud, whole = _is_loud(each[:, 0]), cmvn_stats(each)
        near = _near(is_loud)
        is_dense = np.count_nonzero(near) >= _LEAST_SPEECH * len(each)
        counted = whole if is_dense else cmvn_stats(each, weights=near)
        rows.append((whole, cmvn_stats(each, weights=is_loud), counted))
    return _Sums(*np.array(rows).swapaxes(0, 1))


def _means(stats: Stats) -> Doubles:
    return stats[:, 0, :-1] / stats[:, 0, -1:]


class _Clusters:
    """An utterance is a point: the mean of its loud frames, and that of its background."""

    def __init__(self, sums: _Sums) -> None:
        self.frames, self._weights = sums.whole[:, 0, -1], sums.loud[:, 0, -1]
        loud, quiet = _means(sums.loud), _means(sums.whole - 0.99 * sums.loud)
        variances = (
            sums.loud[:, 1, :-1].sum(axis=0) - self._weights @ loud**2
        ) / self._weights.sum()
        deviations = np.sqrt(np.maximum(variances, 1e-6))
        self._points = np.hstack([loud / deviations, quiet / deviations])

    def _centre(self, members: Indices) -> Doubles:
        return self._weights[members] @ self._points[members] / self._weights[members].sum()

    def exceeds(self, members: Indices, bound: Spread) -> bool:
        weights, offsets = self._weights[members], self._points[members] - self._centre(members)
        variance = weights @ (offsets**2).sum(axis=1) / weights.sum()
        return bool(variance > bound.constant + bound.by_chance / weights.mean())

    def tie(self, members: Indices) -> None:
        """Keep these together."""
        self._points[members] = self._centre(members)

    def _regroup(self, groups: list[Indices]) -> list[Indices]:
        """By k-means."""
        members = np.sort(np.concatenate(groups))
        for _ in range(_ROUNDS):
            centres = np.array([self._centre(group) for group in groups])
            nearness = 2 * self._points[members] @ centres.T - (centres**2).sum(axis=1)
            nearest = nearness.argmax(axis=1)
            groups = [members[nearest == at] for at in np.flatnonzero(np.bincount(nearest))]
        return groups

    def _halves(self, members: Indices) -> list[Indices]:
        offsets = self._points[members] - self._centre(members)
        axis = np.linalg.eigh(offsets.T * self._weights[members] @ offsets)[1][:, -1]
        is_beyond = offsets @ axis > 0
        return self._regroup([members[is_beyond], members[~is_beyond]])

    def split(self, members: Indices) -> list[Indices]:
        """Halve each group that plainly has several speakers, or is large and may have."""
        large = max(_LARGE_GROUP, 2 * self.frames[members].sum() / _MOST_LARGE_GROUPS)
        groups, pending = [], [members]
        while pending:
            group = pending.pop()
            is_large = self.frames[group].sum() > large
            bound = _TYPICAL_OF_ONE_SPEAKER if is_large else _MOST_OF_ONE_SPEAKER
            if self.exceeds(group, bound) and len(halves := self._halves(group)) > 1:
                pending += halves
            else:
                groups.append(group)
        return self._regroup(groups)


def _cluster(sums: _Sums, speakers: Sequence[str | None]) -> list[Indices]:
    clusters = _Clusters(sums)
    by_name: dict[str | None, list[int]] = {}
    for at, name in enumerate(speakers):
        by_name.setdefault(name, []).append(at)
    groups, pooled = [], by_name.pop(None, [])
    for members in map(np.array, by_name.values()):
        if clusters.frames[members].sum() < _SHORT_SPEAKER:
            clusters.tie(members)
            pooled += members.tolist()
        elif clusters.exceeds(members, _MOST_OF_ONE_SPEAKER):
            groups += clusters.split(members)
        else:
            groups.append(members)
    return groups + (clusters.split(np.array(pooled)) if pooled else [])


class SpeakerGroups(NamedTuple):
    labels: list[int]  # For each utterance its group, from 0.
    stats: list[Stats]  # For each group, those for CMVN.


def cluster_speakers(
    features: Sequence[Floats], speakers: Sequence[str | None] | None = None
) -> SpeakerGroups:
    """Group utterances by their raw cepstra, whose first column is energy. None may be empty.

    A speaker who is named stays one group, unless the name plainly covers several. Those who are
    unknown, or who say little, are pooled by how they sound. A group that is still too short for a
    mean of its own leans on that of all the utterances.
    """
    sums = _sum_up(features)
    labels, stats, total = np.zeros(len(features), int), [], sums.counted.sum(axis=0)
    for label, members in enumerate(_cluster(sums, speakers or [None] * len(features))):
        labels[members] = label
        own = sums.counted[members].sum(axis=0)
        stats.append(own + total * max(_RELIABLE_MEAN - own[0, -1], 0) / total[0, -1])
    return SpeakerGroups(labels.tolist(), stats)
