import math

import pytest

from fastfeat.align.dictionary_form.doubts import Evidence, duration_oddness, rank_by_doubt
from fastfeat.align.engine.intervals import Interval


def test_squeezed_and_stretched_phones_are_equally_odd():
    assert duration_oddness([Interval("a", 0, 0.08)]) == 0
    phones = [Interval("a", 0, 0.02), Interval("b", 1, 1.32)]
    assert duration_oddness(phones) == pytest.approx(math.log(4))


def test_likelihood_and_durations_each_count_against_the_speakers_own():
    def utterance(name, speaker, likelihood, oddness=0.5):
        return Evidence(name, name, speaker, 0.0, likelihood, oddness)

    usual = [utterance(f"a{n}", "a", -50) for n in range(9)]
    noisy = [utterance(f"b{n}", "b", -70) for n in range(5)]
    suspects = [utterance("unlikely", "a", -53), utterance("odd", "a", -50, 0.9)]
    ranked = rank_by_doubt([*usual, *noisy, *suspects])
    assert [each.evidence.name for each in ranked[:2]] == ["odd", "unlikely"]
    assert [each.doubt for each in ranked[:3]] == pytest.approx([4, 3, 0])
