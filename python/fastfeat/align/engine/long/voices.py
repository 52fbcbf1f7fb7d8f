"""Cuts an aligned recording into phrases, and groups those by voice, so that each can be adapted.

The groups need not be the true speakers: one person in two groups, or two alike in one, does no
harm.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastfeat.align.engine.intervals import Placement
from fastfeat.align.engine.long.pieces import join_paths
from fastfeat.postprocess.matrices import Floats

# All in frames.
SHORTEST_GROUPED = 12_000  # A shorter recording is adapted along with its speaker's others.
_USUAL_VOICE, _LEAST_VOICE = 3_000, 1_000
_SHORTEST_PAUSE = 16  # That ends a phrase.
_PAUSE_KEPT = 30  # Of a long pause, on each side of a phrase.

_MOST_VOICES = 40
_ROUNDS = 5

Points = NDArray[np.float64]


class Phrase(NamedTuple):
    frames: range
    words: list[int]  # Places in the transcript. With none, it is the middle of a long pause.


def phrases_of(placement: Placement) -> list[Phrase]:
    """They cover the frames, and hold every word that was found."""
    bounds = [round(each) for each in placement.path.bounds]
    heard = {
        place: range(bounds[first], bounds[end])
        for place, (first, end) in enumerate(placement.spans)
        if first < end
    }
    phrases, start = [], 0
    words: list[int] = []
    pauses = zip(
        [0, *(word.stop for word in heard.values())],
        [*(word.start for word in heard.values()), bounds[-1]],
        strict=True,
    )
    for (first, end), following in zip(pauses, [*heard, None], strict=True):
        if end - first >= 3 * _PAUSE_KEPT:
            middle = range(
                first + _PAUSE_KEPT if words else start,
                end if following is None else end - _PAUSE_KEPT,
            )
            phrases += [Phrase(range(start, middle.start), words), Phrase(middle, [])]
            start, words = middle.stop, []
        elif end - first >= _SHORTEST_PAUSE and words and following is not None:
            phrases.append(Phrase(range(start, (first + end) // 2), words))
            start, words = (first + end) // 2, []
        if following is not None:
            words.append(following)
    phrases.append(Phrase(range(start, bounds[-1]), words))
    return [phrase for phrase in phrases if phrase.frames]


def _means_by(labels: NDArray[np.intp], rows: Floats | Points) -> Points:
    """For each label up to the highest, the mean of its rows."""
    sums = np.stack([np.bincount(labels, column) for column in rows.T], axis=1)
    return sums / np.maximum(np.bincount(labels), 1)[:, None]


def _timbres(
    features: Floats, placement: Placement, phrases: Sequence[Phrase], silences: Collection[int]
) -> Points:
    """How each phrase's sounds differ from the same phones in the whole recording."""
    bounds = np.round(placement.path.bounds).astype(int)
    phones = np.repeat(placement.path.phones, np.diff(bounds))
    owners = np.repeat(np.arange(len(phrases)), [len(each.frames) for each in phrases])
    is_speech = ~np.isin(phones, list(silences))
    phones, owners, speech = phones[is_speech], owners[is_speech], features[is_speech]
    points = np.zeros((len(phrases), features.shape[1]))
    if len(speech):
        speech -= _means_by(phones, speech).astype(np.float32)[phones]
        means = _means_by(owners, speech)
        points[: len(means)] = means / np.maximum(speech.std(axis=0), 1e-3)
    return points


def _nearest(points: Points, centres: Points) -> NDArray[np.intp]:
    return (2 * points @ centres.T - (centres**2).sum(axis=1)).argmax(axis=1)


def _cluster(points: Points, count: int) -> NDArray[np.intp]:
    """A label for each point, by k-means. The widest group is halved until there are `count`."""
    labels = np.zeros(len(points), np.intp)
    for _ in range(count - 1):
        offsets = points - _means_by(labels, points)[labels]
        widest = labels == np.bincount(labels, (offsets**2).sum(axis=1)).argmax()
        axis = np.linalg.eigh(offsets[widest].T @ offsets[widest])[1][:, -1]
        labels[widest & (offsets @ axis > 0)] = labels.max() + 1
        for _ in range(_ROUNDS):
            labels = _nearest(points, _means_by(labels, points))
    return labels


def group_by_voice(
    features: Floats, placement: Placement, phrases: Sequence[Phrase], silences: Collection[int]
) -> list[list[int]]:
    """The places in `phrases` of each voice's. Those without words are in none."""
    spoken = np.flatnonzero([bool(each.words) for each in phrases])
    points = _timbres(features, placement, phrases, silences)[spoken]
    lengths = [len(each.frames) for each in phrases if each.words]
    labels = _cluster(points, min(sum(lengths) // _USUAL_VOICE, _MOST_VOICES))
    sizes = np.bincount(labels, lengths)
    is_large = sizes >= min(_LEAST_VOICE, sizes.max())
    labels = _nearest(points, _means_by(labels, points)[is_large])
    return [spoken[labels == label].tolist() for label in sorted(set(labels.tolist()))]


def rejoined(
    rough: Placement,
    phrases: Sequence[Phrase],
    placements: Sequence[Placement],
    pauses: Collection[int],
) -> Placement:
    """`rough`, with each of its phrases placed anew."""
    path, offsets = join_paths([each.path for each in placements], pauses)
    spans = list(rough.spans)
    for phrase, placement, offset in zip(phrases, placements, offsets, strict=True):
        for place, (first, end) in zip(phrase.words, placement.spans, strict=True):
            spans[place] = offset + first, offset + end
    return rough._replace(path=path, spans=spans)
