"""The search for anchors, with a stand-in that places a window if its words are within reach."""

from types import SimpleNamespace

import numpy as np

from fastfeat.align.engine.anchors import Anchor, cut_at_anchors, longest_rising
from fastfeat.align.engine.pieces import Piece

PACE = 10  # Words in a window.


def stretches(first_words, count, hints=()):
    """`first_words` has the first of each window, or NaN if it is untyped. Also gives the work."""
    looked_at, rng = [], np.random.default_rng(0)

    def probe(words, features, pauses, expected):
        looked_at.append(len(words))
        first = features[0] - words.start
        if not 0 <= first <= len(words) - PACE:
            first = 2 * PACE * rng.integers(max(len(words) // PACE // 2, 1)) + 3
        first = int(first)
        places = {"first_word": first, "last_word": first + PACE, "words_before_pause": first + 5}
        return SimpleNamespace(**places, pause_frames=20, pause_middle=250)

    transcript = SimpleNamespace(
        compile=lambda words: words, lexicon=SimpleNamespace(optional_silence=[1])
    )
    features = np.repeat(first_words, 500)
    whole = Piece(range(len(features)), range(count))
    return cut_at_anchors(whole, hints, SimpleNamespace(probe=probe), features, transcript), sum(
        looked_at
    )


def test_the_transcript_is_found_again_from_the_first_windows_after_a_long_gap():
    found, _ = stretches([*range(0, 100, PACE), *[np.nan] * 22, *range(100, 400, PACE)], 400)
    assert max(len(each.frames) for each in found) <= (22 + 4) * 500
    assert all(each.is_anchored for each in found)


def test_the_transcript_is_found_again_after_thousands_of_unsaid_words():
    found, _ = stretches([*range(0, 100, PACE), *range(5000, 5400, PACE)], 5400)
    assert max(len(each.frames) for each in found) <= 4 * 500


def test_late_subtitles_lead_past_more_words_than_a_search_reaches():
    first_words = [*range(0, 100, PACE), *range(50_000, 50_300, PACE)]
    hints = [Anchor(500 * at + 200, word) for at, word in enumerate(first_words)]
    assert max(len(each.frames) for each in stretches(first_words, 50_300, hints)[0]) <= 4 * 500
    assert max(len(each.frames) for each in stretches(first_words, 50_300)[0]) > 4 * 500


def test_a_wrong_transcript_takes_work_in_proportion_to_its_length():
    (_, short), (found, long) = (stretches([np.nan] * n, PACE * n) for n in (600, 2400))
    assert long < 5 * short
    assert [each.is_hopeless for each in found] == [False, True, False]


def test_a_recording_without_anchors_is_one_stretch_that_has_none():
    ((only,), _) = stretches([np.nan] * 12, PACE * 12)
    assert not only.is_anchored


def test_anchors_out_of_turn_are_dropped():
    anchors = [Anchor(frame, word) for frame, word in enumerate([5, 90, 10, 20, 3, 30])]
    assert [anchor.word for anchor in longest_rising(anchors)] == [5, 10, 20, 30]
