"""The front end, the flat start, the shards and the schedule."""

import dataclasses

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastfeat
from fastfeat.corpus.feature_store import StoredFeatures
from fastfeat.corpus.runner import Runner
from fastfeat.lexicon.dictionary import Pronunciation
from fastfeat.training import schedule
from fastfeat.training.shards import TrainingUtterance, group_into_shards, training_set
from fastfeat.training.stages.monophones import find_pauses, flat_alignment

ENTRIES = {"word": [Pronunciation(("w",))]}


def utterances(lengths, speakers=1, file=None, words=1):
    firsts, zero = np.cumsum([0, *lengths]).tolist(), np.float32(0)
    return [
        TrainingUtterance(
            f"u{n:06}",
            f"s{n * speakers // len(lengths):04}",
            ["word"] * words,
            StoredFeatures(file, 0, 0, 13, 0, 0, None).part(range(first, first + frames)),
            zero,
        )
        for n, (first, frames) in enumerate(zip(firsts, lengths, strict=False))
    ]


@pytest.mark.parametrize("columns", [None, 91, 92])
def test_a_shard_gives_the_features_that_alignment_makes(tmp_path, columns):
    rng, lengths = np.random.default_rng(0), [1, 3, 8, 41]
    frames = rng.normal(0, 1, (sum(lengths), 13)).astype(np.float32)
    (frames + 2).tofile(file := tmp_path / "all")
    listed = [each._replace(mean=np.float32(2)) for each in utterances(lengths, 2, file)]
    lda = columns and rng.normal(0, 1, (39, columns)).astype(np.float32)
    pieces = np.split(frames, np.cumsum(lengths)[:-1])
    spliced = np.vstack([fastfeat.splice(each, left=3, right=3) for each in pieces])
    deltas = np.vstack([fastfeat.add_deltas(each) for each in pieces])
    wanted = fastfeat.transform(spliced, lda) if columns else deltas
    transforms = rng.normal(0, 0.2, (2, 39, 40)).astype(np.float32)
    adapted = np.vstack(list(map(fastfeat.transform, np.split(wanted, [4]), transforms)))
    with training_set(listed, ENTRIES, tmp_path, Runner(1, None, None)) as data:
        (shard,) = data.shards
        assert_allclose(shard.features(lda), wanted, atol=1e-4)
        shard = dataclasses.replace(shard, transforms=transforms)
        assert_allclose(shard.features(lda), adapted, atol=1e-4)
        assert_allclose(shard.features(lda, adapted=False), wanted, atol=1e-4)
    assert list(tmp_path.iterdir()) == [file]


def test_a_flat_start_spreads_the_phones_over_what_is_no_pause():
    energies = np.repeat(np.float32([0, 9, 0, 9, 0, 9, 0]), [4, 10, 5, 5, 16, 20, 2])
    wanted = np.repeat([1, 7, 1, 8, 1], [4, 20, 16, 20, 2])
    assert_array_equal(flat_alignment([7, 8], 1, find_pauses(energies)), wanted)
    assert_array_equal(flat_alignment([7, 8], 1, find_pauses(np.zeros(4))), [7, 7, 8, 8])


def test_shards_keep_speakers_whole_unless_they_are_long():
    def sizes(speakers):
        return list(map(len, group_into_shards(utterances([1000] * 200, speakers))))

    assert sizes(8) == [50] * 4
    assert sizes(1) == [60, 60, 60, 20]


@pytest.mark.parametrize(
    ("minutes", "stop_after", "last_ones"),
    [
        (1, "final", ["monophones", "probabilities"]),
        (2.5, "triphones", ["monophones", "triphones"]),
        (5, "final", ["sat", "probabilities"]),
        (5, "lda", ["monophones", "lda"]),
        (400, "final", ["probabilities", "final"]),
    ],
)
def test_the_stages_follow_the_amount_of_speech(minutes, stop_after, last_ones):
    stages = schedule.plan_stages(utterances([1000] * int(6 * minutes)), stop_after)
    assert [stage.name for stage in stages[-2:]] == last_ones


def test_early_stages_take_a_subset_from_all_over_and_sizes_follow_it():
    corpus = utterances([1000, 5000] * 6000, speakers=20)
    stages = schedule.plan_stages(corpus, "final")
    hours = [schedule.count_frames(stage.utterances) / 360_000 for stage in stages]
    assert_allclose(hours, [2, 10, 20, 100, 100], rtol=0.03)
    assert {each.frames for each in stages[0].utterances} == {1000}
    assert len({each.speaker for each in stages[0].utterances}) == 20
    assert stages[-1].size == (4200, 40_000)
    assert stages[1].size.gaussians == pytest.approx(7 * 3_600_000**0.5, rel=0.02)
    assert schedule.plan_stages(corpus[:10], "lda")[-1].size == (100, 250)
