"""Each update against its formula."""

import dataclasses

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastfeat.gmm.fmllr import IGNORED
from fastfeat.gmm.mixtures import collapsed, score_frames
from fastfeat.gmm.transitions import initial_transitions
from fastfeat.lexicon.phone_set import make_phone_set
from fastfeat.training.estimation import gaussians
from fastfeat.training.estimation.hmms import (
    make_topology,
    reestimate_transitions,
    states_by_position,
)
from fastfeat.training.estimation.moments import Moments, group_moments
from fastfeat.training.estimation.pronunciations import estimate_probabilities
from fastfeat.training.estimation.transforms import (
    estimate_lda,
    estimate_mllt,
    lda_stats,
    scatters_around_means,
)
from fastfeat.training.estimation.tree import (
    TreeLimits,
    build_tree,
    cluster_questions,
    context_stats,
    monophone_tree,
    pdfs_of_contexts,
)
from support.trained import draw_frames, joint_densities, random_mixtures

TOPOLOGY = make_topology(make_phone_set("abcd"))
A, B, C, D = range(3, 7)
ROOTS = 10 + 5 * 5  # The states of silence, and those of spn and the four phones.


@pytest.mark.parametrize("dim", [1, 13, 40])
def test_frames_are_shared_by_their_posteriors(dim):
    mixtures = random_mixtures([1, 3, 16, 17, 40], dim)
    frames, pdfs = draw_frames(mixtures, 403)
    other = frames[::-1].copy()
    joint = joint_densities(mixtures, frames, pdfs)
    assert_allclose(score_frames(mixtures, frames, pdfs), np.log(joint.sum(1)), atol=1e-4)
    pdfs[::7] = IGNORED
    joint, kept = joint[pdfs >= 0], other[pdfs >= 0]
    shares = joint / joint.sum(axis=1, keepdims=True)
    moments, log_likelihood = gaussians.accumulate(mixtures, frames, pdfs, summed=other)
    assert_allclose(moments.table, shares.T @ Moments.of_frames(kept).table, atol=1e-3, rtol=1e-4)
    assert log_likelihood == pytest.approx(np.log(joint.sum(axis=1)).sum(), rel=1e-6)


def test_a_pdf_beyond_the_model_is_refused():
    mixtures = random_mixtures([2], 3)
    with pytest.raises(ValueError, match="no such pdf"):
        gaussians.accumulate(mixtures, np.zeros((1, 3), np.float32), np.ones(1, np.int32))


def test_the_update_gives_means_variances_and_weights_and_drops_rare_gaussians():
    old = random_mixtures([3, 2, 2], 2)
    frames = np.random.default_rng(0).normal(0, 1, (104, 2)).astype(np.float32)
    frames[60:90, 0] = 0.5
    moments = group_moments(frames, np.repeat([0, 1, 2, 4], [60, 30, 10, 4]), 7)
    new = gaussians.reestimate(old, moments)
    assert_array_equal(new.first_gaussians, [0, 2, 3, 4])
    assert_allclose(new.weights, [2 / 3, 1 / 3, 1, 1], rtol=1e-4)
    assert_allclose(new.means[0], frames[:60].mean(axis=0), atol=1e-6)
    assert_allclose(new.variances[0], frames[:60].var(axis=0), rtol=1e-5)
    assert new.variances[1, 0] == pytest.approx(0.01 * frames[:, 0].var(), rel=1e-5)
    assert_array_equal(new.means[2:], old.means[[4, 5 + old.weights[5:].argmax()]])
    every = gaussians.reestimate(old, moments, drop_rare=False)
    assert_array_equal(every.first_gaussians, old.first_gaussians)
    assert_allclose(every.weights[5:], old.weights[5:], rtol=1e-5)


def test_frames_that_never_vary_give_usable_gaussians():
    moments = group_moments(np.ones((50, 2), np.float32), np.zeros(50, int), 2)
    first = gaussians.single_gaussians(moments)
    for mixtures in (first, gaussians.reestimate(first, moments)):
        assert_allclose(mixtures.variances, 1e-3)
        assert_allclose(mixtures.means, 1)


def test_a_collapsed_mixture_has_the_mean_and_variance_of_its_frames():
    mixtures = random_mixtures([3, 5], 2)
    moments = group_moments(*draw_frames(mixtures, 40_000), 2)
    assert_allclose(collapsed(mixtures).means, moments.means, atol=0.04)
    assert_allclose(collapsed(mixtures).variances, moments.variances, rtol=0.04)


def test_adapted_means_lie_between_the_old_ones_and_the_frames():
    old = random_mixtures([1, 1], 2)
    moments = group_moments(np.full((60, 2), 4, np.float32), np.zeros(60, int), 2)
    new = gaussians.adapt_means(old, moments, 20)
    assert_allclose(new.means, [old.means[0] / 4 + 3, old.means[1]])
    assert new.variances is old.variances


def test_gaussians_are_shared_out_by_the_fourth_root_of_the_frames():
    assert_array_equal(gaussians.share_out(np.array([1e4, 16e4, 0, 50]), 33), [10, 20, 1, 2])


def test_mixing_up_splits_the_heaviest_and_keeps_each_mixtures_mean():
    old = dataclasses.replace(random_mixtures([2, 1], 5), weights=np.array([0.2, 0.8, 1]))
    new = gaussians.mix_up(old, np.array([70, 1e6]), 11)
    assert_array_equal(new.first_gaussians, [0, 2, 12])  # Shares of 1 and 10, but none is lost.
    new = gaussians.mix_up(old, np.array([1e4, 1e4]), 6)
    assert_allclose(new.weights, [0.2, 0.4, 0.4, 0.25, 0.25, 0.5])
    assert_allclose(abs(new.means[1] - old.means[1]), 0.2 * np.sqrt(old.variances[1]))
    assert_allclose(new.weights @ new.means, old.weights @ old.means)


def test_transitions_follow_their_counts_above_a_floor():
    old = initial_transitions(TOPOLOGY, monophone_tree(TOPOLOGY))
    first = old.first_ids[12]  # The middle state of a phone, the two after it, and the next phone.
    counts = np.zeros(len(old.log_probs), np.int64)
    counts[first : first + 7] = [45, 5, 0, 5, 5, 1, 3]
    new = np.exp(reestimate_transitions(old, counts).log_probs)
    assert_allclose(new[first : first + 7], [0.9 / 1.01, 0.1 / 1.01, 0.01 / 1.01, 1, 1, 0.5, 0.5])


@pytest.mark.parametrize("shortest", [3, 4, 5])
def test_a_phone_has_its_shortest_length_and_loops_only_in_the_middle(shortest):
    topology = make_topology(make_phone_set("a"), shortest)
    states = topology.hmms[topology.hmm_of_phone[A]]
    assert [number for number, state in enumerate(states) if number in state.targets] == [2]
    number, frames = 0, 0
    while states[number].targets:
        number, frames = max(states[number].targets), frames + 1
    assert frames == shortest


def test_the_states_at_the_edges_of_a_phone_take_one_frame_each():
    is_silence, is_first = np.array([[1, 0, 1], [1, 0, 0]], bool)
    states = states_by_position(np.array([6, 7, 10]), is_silence, is_first)
    assert states.tolist() == [0, 6, 7, 7, 8, 9, 0, 1, 2, 2, 2, 3, 4, 0, 1, 2, 3, 4, 5, 7, 8, 8, 9]


def triphone_frames(shift_of, count=6000):
    rng = np.random.default_rng(0)
    contexts = np.column_stack([rng.integers(A, D + 1, (count, 3)), rng.integers(0, 3, count)])
    shifts = np.array([shift_of(*context) for context in contexts.tolist()])
    frames = rng.normal(shifts[:, None], 1, (count, 4)).astype(np.float32)
    return frames, contexts.astype(np.int32)


def test_questions_join_the_phones_that_sound_alike():
    frames, contexts = triphone_frames(lambda left, phone, right, state: 3 * (phone in (A, C)))
    questions = cluster_questions(group_moments(frames, contexts[:, 1], 7))
    sets = {tuple(np.flatnonzero(row)) for row in questions}
    assert sets == {(A,), (B,), (C,), (D,), (A, C), (B, D), (A, B, C, D)}


def test_the_tree_splits_where_the_context_matters_and_joins_leaves_that_are_alike():
    def shift_of(left, phone, right, state):
        if (phone, state) == (B, 2):
            return 9 * (right == D)
        return 6 * (left in (A, C)) if (phone, state) == (A, 0) else 0

    frames, contexts = triphone_frames(shift_of)
    stats = context_stats(frames[:99], contexts[:99]) + context_stats(frames[99:], contexts[99:])
    assert_allclose(stats.moments.table, context_stats(frames, contexts).moments.table)
    singles = np.eye(7, dtype=bool)

    def pdfs_of_state(limits, phone, state):
        pdfs = pdfs_of_contexts(build_tree(stats, singles, TOPOLOGY, limits), contexts)
        own = (contexts[:, 1] == phone) & (contexts[:, 3] == state)
        return {(pdf, shift_of(*row)) for pdf, row in zip(pdfs[own], contexts[own], strict=True)}

    assert build_tree(stats, singles, TOPOLOGY, TreeLimits(99, 50)).num_pdfs == ROOTS + 2
    assert len(pdfs_of_state(TreeLimits(99, 50), A, 0)) == 2
    assert len({pdf for pdf, _ in pdfs_of_state(TreeLimits(ROOTS + 1, 50), B, 2)}) == 2
    assert len({pdf for pdf, _ in pdfs_of_state(TreeLimits(ROOTS + 1, 50), A, 0)}) == 1
    assert build_tree(stats, singles, TOPOLOGY, TreeLimits(99, 1e4)).num_pdfs == ROOTS
    assert build_tree(stats, singles, TOPOLOGY, TreeLimits(99, 50, 400)).num_pdfs == ROOTS


def test_lda_whitens_the_classes_and_orders_the_directions():
    mixtures = random_mixtures([1] * 9, 6)
    frames, classes = draw_frames(mixtures, 3000)
    frames = frames @ np.random.default_rng(1).normal(0, 1, (6, 6)).astype(np.float32)
    stats = lda_stats(frames[:50], classes[:50], 9) + lda_stats(frames[50:], classes[50:], 9)
    projected = frames @ estimate_lda(stats, 6).T
    centres = np.array([projected[classes == each].mean(axis=0) for each in range(9)])[classes]
    assert_allclose(np.cov((projected - centres).T, bias=True), np.eye(6), atol=1e-3)
    between = np.cov(centres.T, bias=True)
    assert_allclose(between, np.diag(sorted(np.diag(between), reverse=True)), atol=1e-4)
    assert_array_equal(estimate_lda(stats, 2), estimate_lda(stats, 6)[:2])


def test_mllt_undoes_a_mixing_of_independent_dimensions():
    source = random_mixtures([1] * 8, 3)
    frames, pdfs = draw_frames(source, 8000)
    frames = frames @ np.array([[1, 0.5, 0], [0.3, 1, 0.4], [0, -0.4, 1]], np.float32)
    moments = group_moments(frames, pdfs, 8)
    mixtures = gaussians.single_gaussians(moments)
    precisions, centred = 1 / mixtures.variances[pdfs], frames - mixtures.means[pdfs]
    products = np.einsum("td,ti,tj->dij", precisions, frames, frames)
    scatters = scatters_around_means(mixtures, moments, products)
    assert_allclose(scatters, np.einsum("td,ti,tj->dij", precisions, centred, centred), atol=1e-6)
    rotated = centred @ estimate_mllt(scatters, len(frames)).T
    assert abs(np.corrcoef(centred.T) - np.eye(3)).max() > 0.5
    assert abs(np.corrcoef(rotated.T) - np.eye(3)).max() < 0.05
    assert_allclose((rotated**2 * precisions).mean(axis=0), 1, rtol=1e-4)


def test_pronunciations_and_silences_get_the_papers_probabilities():
    # "1 (pause) 3" three times and "2 3" once, each with a pause before it. 1 and 2 are one word.
    junctions = np.array(3 * [[0, 1, 1], [1, 3, 1], [3, 0, 0]] + [[0, 2, 1], [2, 3, 0], [3, 0, 0]])
    found = estimate_probabilities(junctions, np.array([0, 1, 1, 2]))
    assert found.silence == pytest.approx(7 / 12)
    assert_allclose(found.pronunciation[1:], [1, 2 / 4, 1])
    after = [(4 + 7 / 6) / 6, (3 + 7 / 6) / 5, (7 / 6) / 3, (7 / 6) / 6]
    assert_allclose(found.silence_after, after)
    expected = 3 * after[1] + after[2]
    assert found.silence_before_correction[3] == pytest.approx((3 + 2) / (expected + 2))
    assert found.speech_before_correction[3] == pytest.approx((1 + 2) / (4 - expected + 2))
