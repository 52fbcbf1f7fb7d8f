"""Phrases of a long recording, and their voices."""

import numpy as np

from fastfeat.align.engine.intervals import Placement
from fastfeat.align.engine.long.voices import Phrase, group_by_voice, phrases_of, rejoined
from fastfeat.align.engine.search import BestPath

SILENCE = 1


def placement(phones, lengths):
    """Each phone but silence is a word."""
    bounds = [0, *np.cumsum(lengths).tolist()]
    path = BestPath(np.zeros(bounds[-1], np.int32), -1.0, -1.0, False, phones, bounds)
    return Placement(path, [(at, at + 1) for at, phone in enumerate(phones) if phone != SILENCE])


def test_phrases_end_at_pauses_and_long_ones_stand_alone():
    rough = placement([1, 2, 1, 3, 1, 4, 1, 5, 1], [100, 10, 5, 10, 20, 10, 200, 10, 100])
    rough.spans.insert(1, (0, 0))  # A word that was not heard.
    assert phrases_of(rough) == [
        Phrase(range(70), []),
        Phrase(range(70, 135), [0, 2]),
        Phrase(range(135, 185), [3]),
        Phrase(range(185, 325), []),
        Phrase(range(325, 395), [4]),
        Phrase(range(395, 465), []),
    ]


def test_words_follow_their_phones_when_phrases_are_rejoined():
    rough = placement([2, 3, 1, 4], [20, 20, 20, 20])
    anew = [placement([1, 2, 1, 3, 1], [10] * 5), placement([1, 4], [5, 25])]
    whole = rejoined(rough, phrases_of(rough), anew, [SILENCE])
    assert whole.path.phones == [1, 2, 1, 3, 1, 4]
    assert whole.path.bounds == [0, 10, 20, 30, 40, 55, 80]
    assert whole.spans == [(1, 2), (3, 4), (5, 6)]


def test_a_voice_with_too_little_speech_to_adapt_to_joins_the_nearest():
    timbres = [0, 10] * 20 + [30]
    rough = placement([2, 1] * len(timbres), [200, 20] * len(timbres))
    features = np.repeat(np.float32(timbres), 220)[:, None]
    groups = group_by_voice(features, rough, phrases_of(rough), [SILENCE])
    assert sorted(sorted({timbres[at] for at in group}) for group in groups) == [[0], [10, 30]]
