"""Speakers are found by their sound, and one with little speech leans on the others."""

import numpy as np
import pytest

import fastfeat
from fastfeat.align.engine.sentences import Sentence
from fastfeat.align.engine.speakers import cluster_speakers, cut_into_phrases
from fastfeat.gmm.fmllr import FmllrStats
from support.mfa_models import TINY
from support.tiny_speech import Part, align, align_part, aligner, joined, parts, starts, words_of

CHANNEL = np.float32([1, -12, 12, -16, 16, 16, -16, 16])


def utterance(colour, seed, frames=300):
    features = np.random.default_rng(seed).normal(colour, 1, (frames, 4))
    features[frames // 4 : -frames // 4, 0] += 20
    return features.astype(np.float32)


def partition(labels):
    return sorted(np.flatnonzero(np.equal(labels, each)).tolist() for each in set(labels))


@pytest.mark.parametrize("names", [None, ["folder"] * 12, list("abcdefghijkl")])
def test_unknown_mixed_and_short_speakers_are_grouped_by_sound(names):
    found = cluster_speakers([utterance(3 * (at % 3), at) for at in range(12)], names)
    assert partition(found.labels) == [list(range(first, 12, 3)) for first in range(3)]


def test_named_speakers_stay_whole_and_apart():
    features = [utterance(0.8 * (at % 2), at) for at in range(40)]
    found = cluster_speakers(features, ["a"] * 20 + ["b"] * 20)
    assert partition(found.labels) == [list(range(20)), list(range(20, 40))]
    np.testing.assert_allclose(found.stats[0], fastfeat.cmvn_stats(np.concatenate(features[:20])))


def test_the_utterances_of_a_short_speaker_stay_together():
    features = [utterance(colour, at) for at, colour in enumerate([0, 6, 0, 0, 6, 6])]
    labels = cluster_speakers(features, ["a", "a", None, None, None, None]).labels
    assert labels[0] == labels[1]


def test_a_speaker_with_a_second_of_speech_leans_on_the_mean_of_all():
    features = [*(utterance(0, at) for at in range(20)), utterance(9, 20, 100)]
    found = cluster_speakers(features, ["long"] * 20 + ["short"])
    stats = found.stats[found.labels[-1]]
    assert 2.5 < stats[0, 1] / stats[0, -1] < 4


def test_long_pauses_do_not_count_towards_the_mean():
    said = utterance(0, 0, 200)
    (stats,) = cluster_speakers([np.concatenate([said, np.resize(said[:20], (800, 4))])]).stats
    assert stats[0, 0] / stats[0, -1] > 10


def test_phrases_end_in_pauses_and_cover_the_recording():
    features = np.concatenate([utterance(0, at, 400)[80:-80] for at in range(12)])
    phrases = cut_into_phrases(features)
    assert [at for each in phrases for at in each] == list(range(len(features)))
    assert len(phrases) >= 5
    assert all(features[each.start, 0] < 10 for each in phrases)


@pytest.mark.parametrize("sat", [False, True])
def test_speakers_who_take_turns_in_a_recording_are_each_normalised(sat):
    own = joined(parts()[:2])
    _, errors = align_part(
        joined([own, own._replace(features=own.features + CHANNEL)] * 6), sat=sat
    )
    assert np.quantile(errors, 0.95) < 0.035


def test_a_folder_that_mixes_speakers_is_aligned_as_if_they_were_named():
    some = [
        each._replace(features=each.features + k * CHANNEL) for k in (0, 1) for each in parts() * 2
    ]
    found = align(*(Sentence(each.features, each.words, "folder") for each in some))
    assert (
        max(abs(starts(own) - each.starts).max() for own, each in zip(found, some, strict=True))
        < 0.035
    )


@pytest.mark.parametrize("padding", ["zeros", "dither", "room"])
def test_long_silence_around_a_sentence_does_not_move_its_words(padding):
    path, compute = TINY / "audio/f2/01.flac", aligner().model.features.compute
    samples, words = (
        fastfeat.read_audio(path).samples,
        words_of(path.with_suffix(".txt").read_text()),
    )
    (plain,) = align(Sentence(compute(fastfeat.Audio(samples, 8000)), words))
    around = np.random.default_rng(0).normal(0, 0.5 * (padding == "dither"), 5 * 8000).round()
    if padding == "room":
        around = np.resize(samples[:800], len(around))
    features = compute(fastfeat.Audio(np.concatenate([around, samples, around]), 8000))
    assert align_part(Part(features, words, starts(plain) + 5))[1].max() < 0.035


def test_only_frames_of_words_count_towards_adaptation(monkeypatch):
    counted, add = [], FmllrStats.add
    monkeypatch.setattr(
        FmllrStats, "add", lambda *given: counted.append(len(given[1])) or add(*given)
    )
    found, _ = align_part(parts()[0], fmllr=True)
    assert sum(counted) == pytest.approx(
        sum(100 * (end - start) for _, start, end in found.words), abs=5
    )
