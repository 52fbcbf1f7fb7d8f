"""What each stage does to the shards and the model, on a toy language."""

import copy
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastfeat.align.models.acoustic_model import mfa_front_end
from fastfeat.align.models.model_features import FeatureSettings
from fastfeat.corpus.runner import Runner
from fastfeat.corpus.sources import read_corpus
from fastfeat.corpus.sources.settings import SourceOptions
from fastfeat.gmm.composer import compose
from fastfeat.gmm.mixtures import score_frames
from fastfeat.gmm.model import write_model
from fastfeat.gmm.paths import split_into_phones
from fastfeat.lexicon.dictionary import read_dictionary
from fastfeat.training.data import TrainingInputs, prepare_data
from fastfeat.training.estimation.hmms import frame_contexts
from fastfeat.training.estimation.moments import group_moments
from fastfeat.training.features import Workspace
from fastfeat.training.shards import TrainingSet, _front_end, training_set
from fastfeat.training.stages import monophones, triphones, unknown_words, viterbi
from fastfeat.training.stages.viterbi import ModelSize
from support.toy_speech import DICTIONARY, make_toy_corpus

SIZE = ModelSize(leaves=60, gaussians=90)
ALONE = Runner(1, None, None)


@pytest.fixture(scope="module")
def toy(tmp_path_factory):
    """Monophones for two speakers, and a function that gives their shards afresh."""
    folder = tmp_path_factory.mktemp("toy")
    (folder / "words.txt").write_text(DICTIONARY)
    truth = make_toy_corpus(folder / "corpus", 50, sizes=(0.93, 1.07))
    corpus = read_corpus(folder / "corpus", SourceOptions(), for_kaldi=False)
    inputs = TrainingInputs(corpus, read_dictionary(folder / "words.txt"), False, None, None)
    with pytest.warns(match="only"):
        data = prepare_data(inputs, FeatureSettings(), Workspace(folder, ALONE, None))
    with training_set(data.utterances, data.entries, folder, ALONE) as shards:
        fresh = shards.shards
        model = monophones.train(shards, data.phones, data.features, SIZE)
        yield SimpleNamespace(
            data=data,
            truth=truth,
            model=model,
            aligned=lambda: copy.copy(shards),
            fresh=lambda runner=ALONE: TrainingSet(list(fresh), runner),
        )


def likelihood(shards, model):
    """Of a frame of speech, with the log-determinants of the speakers' transforms."""
    (shard,) = shards.shards
    pdfs = viterbi.speech_pdfs(model, shard)
    scores = score_frames(model.gmm.mixtures, shard.features(model.lda), pdfs)
    if shard.transforms is not None:
        for transform, bounds in zip(shard.transforms, shard.speaker_bounds(), strict=True):
            scores[bounds[0] : bounds[-1]] += np.linalg.slogdet(transform[:, :-1])[1]
    return scores[pdfs >= 0].mean()


def test_the_first_segmentation_finds_the_boundaries_without_a_shift(toy):
    shards = toy.fresh()
    model = monophones._segment(shards, toy.data.phones, toy.data.features, 4)
    errors = []
    for utterance, path in shards.shards[0].paths():
        _, bounds = split_into_phones(model.gmm.transitions, path)
        times = toy.truth[utterance.key.split("-")[-1]]
        errors.append((bounds[1] / 100 - times[0][0], bounds[-2] / 100 - times[-1][1]))
    assert abs(np.mean(errors, axis=0)).max() < 0.012
    assert not np.allclose(*model.gmm.mixtures.means[[15, 19]], atol=0.5)


def test_the_first_gaussians_tell_phones_apart_only_by_their_static_means():
    frames = np.random.default_rng(0).normal([[0]] * 50 + [[5]] * 50, 1, (100, 3))
    by_phone = group_moments(frames.astype(np.float32), np.repeat([0, 1], 50), 2)
    first = monophones._static_gaussians(by_phone, np.array([0, 1, 1]), static_dim=1)
    assert_allclose(first.means, [[0, 0, 0], [5, 0, 0], [5, 0, 0]], atol=0.4)
    assert np.ptp(first.variances, axis=0).max() == 0


def test_sat_reestimates_the_transforms_as_its_model_changes(toy, monkeypatch):
    shards, improve, seen = toy.fresh(), viterbi._improved_transforms, []

    def recorded(model, shard):
        seen.append((model.tree.width, improve(model, shard)))
        return seen[-1][1]

    monkeypatch.setattr(viterbi, "_improved_transforms", recorded)
    model = triphones.train_sat(shards, toy.model, SIZE)
    assert [width for width, _ in seen] == [1, 3, 3, 3]
    assert_array_equal(shards.shards[0].transforms, seen[-1][1])
    reestimated = likelihood(shards, model)
    shards.shards = [replace(shards.shards[0], transforms=seen[0][1])]
    assert reestimated > likelihood(shards, model) + 0.5


def test_a_further_transform_is_joined_to_the_one_before(toy):
    once, twice = toy.aligned(), toy.aligned()
    viterbi.estimate_fmllr(once, toy.model)
    assert likelihood(once, toy.model) > likelihood(twice, toy.model) + 0.5
    skewed = np.tile(np.eye(39, 40, dtype=np.float32), (2, 1, 1))
    skewed[:, :, -1] = 0.3 * np.sqrt(toy.model.gmm.mixtures.variances.mean(axis=0))
    skewed[:, 0, 1] = 0.1
    twice.shards = [replace(twice.shards[0], transforms=skewed)]
    viterbi.estimate_fmllr(twice, toy.model)
    assert likelihood(twice, toy.model) == pytest.approx(likelihood(once, toy.model), abs=0.15)


def test_silence_does_not_count_in_a_speakers_transform(toy, tmp_path):
    (shard,) = toy.aligned().shards
    frames = shard.stored.load()
    is_silence = toy.model.gmm.transitions.by_id.phone[shard.alignment] == 1
    # Deltas reach four frames.
    frames[np.convolve(~is_silence, np.ones(9), "same") == 0] += 20
    frames.tofile(tmp_path / "other")
    other = replace(shard, stored=shard.stored._replace(path=tmp_path / "other"))
    transforms = [viterbi._improved_transforms(toy.model, each) for each in (shard, other)]
    assert_allclose(*transforms, atol=1e-4)


def test_a_sat_model_aligns_new_shards_in_two_passes(toy):
    model, shards = triphones.train_sat(toy.fresh(), toy.model, SIZE), toy.fresh()
    viterbi.realign(first := toy.fresh(), model)
    viterbi.realign(independent := toy.fresh(), replace(model, gmm=model.speaker_independent))
    assert_array_equal(first.shards[0].alignment, independent.shards[0].alignment)
    viterbi.align_new_shards(shards, model)
    assert shards.shards[0].transforms is not None
    assert (shards.shards[0].alignment != first.shards[0].alignment).any()


class Repeating(ThreadPoolExecutor):
    """As Dask may, when it loses a worker."""

    def submit(self, function, *arguments):
        function(*arguments)
        return super().submit(function, *arguments)


def test_jobs_that_run_twice_give_the_same_model(toy):
    with Repeating(1) as executor:
        runners = ALONE, Runner(1, executor, None)
        models = [triphones.train_sat(toy.fresh(each), toy.model, SIZE) for each in runners]
    assert compose(write_model, models[0].gmm) == compose(write_model, models[1].gmm)


def test_spn_learns_speech_from_real_words(toy):
    shards = toy.aligned()
    model = unknown_words.train(shards, toy.model)
    (shard,), transitions = shards.shards, model.gmm.transitions
    features, is_silence = shard.features(None), transitions.by_id.phone[shard.alignment] == 1
    spn = transitions.pdfs_of([model.phones.ids["spn"]])
    middle = np.full(len(features), spn[2], np.int32)
    own = viterbi.frame_pdfs(transitions, shard.transition_ids())
    before, after = (score_frames(m.gmm.mixtures, features, middle) for m in (toy.model, model))
    assert (after - before)[~is_silence].mean() > 5
    assert (after - before)[is_silence].mean() < 0
    others = [score_frames(m.gmm.mixtures, features, own) for m in (toy.model, model)]
    assert_array_equal(*others)
    assert (others[1] - after)[~is_silence].mean() > 3  # Or it would win over known words.


def test_the_speaker_independent_spn_is_that_of_unadapted_features(toy):
    shards, shift = toy.aligned(), np.tile(np.eye(39, 40, dtype=np.float32), (2, 1, 1))
    shift[:, 0, -1] = 7
    shards.shards = [replace(shards.shards[0], transforms=shift)]
    model = unknown_words.train(shards, replace(toy.model, speaker_independent=toy.model.gmm))
    own = model.gmm.mixtures.gaussians_of(12)
    adapted, unadapted = model.gmm.mixtures.means, model.speaker_independent.mixtures.means
    assert_allclose((adapted - unadapted)[own, 0], 7, atol=1)


def test_a_few_long_phones_among_squeezed_ones_are_a_collapse():
    rng = np.random.default_rng(0)
    assert not monophones.is_collapsed(np.round(rng.lognormal(2.2, 0.5, 1000)))
    assert monophones.is_collapsed(rng.choice([3, 4, 10, 45], 1000, p=[0.3, 0.3, 0.3, 0.1]))


def test_after_a_collapse_phones_cannot_be_squeezed(toy, monkeypatch):
    def skips(model):
        return sum(len(state.targets) for state in model.gmm.transitions.topology.hmms[1]) - 6

    monkeypatch.setattr(monophones, "is_collapsed", lambda durations: True)
    with pytest.warns(match="at least 50 ms"):
        recovered = monophones.train(toy.fresh(), toy.data.phones, toy.data.features, SIZE)
    assert (skips(toy.model), skips(recovered)) == (2, 0)


def test_a_wrong_transcript_gives_no_statistics(toy):
    shards = toy.fresh()
    (shard,) = shards.shards
    wrong, *others = shard.utterances
    wrong = wrong._replace(words=others[0].words)
    shards.shards, shards.widens_beam = [replace(shard, utterances=[wrong, *others])], True
    viterbi.realign(shards, toy.model)
    assert shards.left_out == {wrong.key: viterbi.POOR_FIT}
    frames = shards.sum(viterbi.model_stats, toy.model).gaussians.counts.sum()
    assert frames == pytest.approx(sum(each.frames for each in others))


def test_mllt_turns_the_means_with_the_features(toy):
    deltas = _front_end(None, 13)[0].astype(np.float32)
    shards, before = toy.aligned(), replace(toy.model, front_end=mfa_front_end(deltas))
    after = triphones._estimate_mllt(shards, before)
    volume = np.linalg.slogdet(after.lda @ np.linalg.pinv(deltas))[1]
    assert likelihood(shards, after) + volume > likelihood(shards, before) + 1


def test_a_frames_context_is_the_phones_before_and_after_its_own(toy):
    (_, path), transitions = next(toy.aligned().shards[0].paths()), toy.model.gmm.transitions
    phones, bounds = split_into_phones(transitions, path)
    contexts = frame_contexts(transitions, path)
    assert contexts[bounds[2]].tolist() == [*phones[1:4], 0]
    assert contexts[bounds[1] - 1].tolist() == [0, *phones[:2], 9]
