"""Each update against the Kaldi program that does the same, on the same frames and alignments."""

import re
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastfeat
from fastfeat.gmm.composer import compose
from fastfeat.gmm.fmllr import FmllrStats
from fastfeat.gmm.front_end import read_transform
from fastfeat.gmm.model import GmmHmm, read_model, write_model
from fastfeat.gmm.parser import parse_file
from fastfeat.gmm.topology import write_topology
from fastfeat.gmm.transitions import initial_transitions
from fastfeat.gmm.tree import read_tree, write_tree
from fastfeat.lexicon.phone_set import make_phone_set
from fastfeat.training.estimation import gaussians, hmms
from fastfeat.training.estimation import tree as tying
from fastfeat.training.estimation.hmms import reestimate_transitions
from fastfeat.training.estimation.transforms import (
    estimate_lda,
    estimate_mllt,
    lda_stats,
    scatters_around_means,
)
from fastfeat.training.estimation.tree import cluster_questions, context_stats
from support import shell
from support.trained import random_mixtures

pytestmark = pytest.mark.oracle

DIM = 6
TOPOLOGY = hmms.make_topology(make_phone_set("abcdef"))
PHONES = range(3, 9)
INPUTS = "0.mdl ark:feats.ark"
POSTERIORS = "'ark:ali-to-post ark:ali.ark ark:- |'"


def random_path(transitions, rng):
    """Twenty phones. As in Kaldi, a state's self-loops follow the transition that leaves it."""
    ids = []
    for phone in rng.choice(PHONES, 20):
        for at, state in enumerate(transitions.states):
            if state.phone == phone and state.number == 0:
                start, skip, second, loop, go_on, leap, fourth, end = transitions.first_ids[
                    at
                ] + np.arange(8)
                loops = [loop] * rng.integers(0, 6)
                ids += [start, second] if rng.random() < 0.8 else [skip]
                ids += [go_on, *loops, fourth, end] if rng.random() < 0.8 else [leap, *loops, end]
    return np.array(ids, np.int32)


@pytest.fixture
def case(here):
    """Phones come in three pairs that sound alike, and their neighbours colour their edges."""
    rng = np.random.default_rng(0)
    tree = tying.monophone_tree(TOPOLOGY)
    transitions = initial_transitions(TOPOLOGY, tree)
    model = GmmHmm(transitions, random_mixtures([3] * tree.num_pdfs, DIM))
    paths = [random_path(transitions, rng) for _ in range(200)]
    contexts = np.vstack([hmms.frame_contexts(transitions, path) for path in paths])
    left, phone, right, state = contexts.T
    sounds = np.repeat(rng.normal(0, 1.5, (5, DIM)), 2, axis=0)[1:] + rng.normal(0, 0.3, (9, DIM))
    frames = sounds[phone] + rng.normal(0, 1, (len(phone), DIM)) @ (np.eye(DIM) + 0.2)
    frames += (
        0.6 * sounds[left] * (state == 0)[:, None] + 0.5 * sounds[right] * (state == 4)[:, None]
    )
    frames = frames.astype(np.float32)
    pieces = np.split(frames, np.cumsum([len(path) for path in paths])[:-1])
    with fastfeat.write_table("ark:feats.ark") as writer:
        for number, piece in enumerate(pieces):
            writer[f"u{number:03}"] = piece
    (here / "ali.ark").write_text(
        "".join(f"u{n:03} {' '.join(map(str, path))}\n" for n, path in enumerate(paths))
    )
    (here / "0.mdl").write_bytes(compose(write_model, model))
    (here / "0.tree").write_bytes(compose(write_tree, tree))
    (here / "topo").write_bytes(compose(write_topology, TOPOLOGY))
    ids = np.concatenate(paths)
    pdfs = transitions.by_id.pdf[ids]
    moments = gaussians.accumulate(model.mixtures, frames, pdfs).moments
    shell(f"gmm-acc-stats-ali {INPUTS} ark:ali.ark acc")
    return SimpleNamespace(
        model=model, frames=frames, ids=ids, pdfs=pdfs, contexts=contexts, moments=moments
    )


def assert_same_speech_gaussians(ours, theirs):
    """Silence and spn have no frames here, and the two treat such pdfs differently."""
    for pdf in range(15, ours.num_pdfs):
        for part in ("weights", "means", "variances"):
            wanted = getattr(theirs, part)[theirs.gaussians_of(pdf)]
            assert_allclose(getattr(ours, part)[ours.gaussians_of(pdf)], wanted, 1e-3, 1e-4)


def test_gaussians_and_transitions(case):
    shell("gmm-est 0.mdl acc 1.mdl")
    theirs = parse_file("1.mdl", read_model)
    ours = gaussians.reestimate(case.model.mixtures, case.moments)
    assert_same_speech_gaussians(ours, theirs.mixtures)
    counts = np.bincount(case.ids, minlength=len(theirs.transitions.log_probs))
    log_probs = reestimate_transitions(case.model.transitions, counts).log_probs
    assert_allclose(log_probs, theirs.transitions.log_probs, atol=1e-5)


def test_the_speaker_independent_model_from_two_kinds_of_features(case):
    other = "'ark:apply-cmvn-sliding --cmn-window=1000 --center ark:feats.ark ark:- |'"
    shell(f"copy-feats {other} ark:other.ark")
    shell(f"gmm-acc-stats-twofeats {INPUTS} ark:other.ark {POSTERIORS} two")
    shell("gmm-est --remove-low-count-gaussians=false 0.mdl two 1.mdl")
    summed = np.vstack([matrix for _, matrix in fastfeat.read_table("ark:other.ark")])
    moments = gaussians.accumulate(case.model.mixtures, case.frames, case.pdfs, summed).moments
    ours = gaussians.reestimate(case.model.mixtures, moments, drop_rare=False)
    assert_same_speech_gaussians(ours, parse_file("1.mdl", read_model).mixtures)


def test_mixing_up(case):
    shell("gmm-est --mix-up=200 --power=0.25 --write-occs=occs 0.mdl acc 1.mdl")
    shell("gmm-mixup --mix-up=200 --power=0.25 0.mdl occs 1.mdl")
    frames = gaussians.frames_of_pdfs(case.model.mixtures, case.moments)
    ours = gaussians.mix_up(case.model.mixtures, frames, 200)
    assert len(ours.weights) > 200
    assert_array_equal(
        ours.first_gaussians, parse_file("1.mdl", read_model).mixtures.first_gaussians
    )


def test_map_adaptation(case):
    shell("gmm-est-map --mean-tau=20 --update-flags=m 0.mdl acc 1.mdl")
    ours = gaussians.adapt_means(case.model.mixtures, case.moments, 20)
    assert_same_speech_gaussians(ours, parse_file("1.mdl", read_model).mixtures)


def test_lda(case):
    shell(f"acc-lda {INPUTS} {POSTERIORS} lda.acc; est-lda --dim=4 lda.mat lda.acc")
    theirs = parse_file("lda.mat", read_transform)
    ours = estimate_lda(lda_stats(case.frames, case.pdfs, case.pdfs.max() + 1), 4)
    assert_allclose(ours * np.sign(ours[:, :1] * theirs[:, :1]), theirs, atol=1e-4)


def test_mllt(case):
    shell(f"gmm-acc-mllt --rand-prune=0 {INPUTS} {POSTERIORS} m.acc; est-mllt m.mat m.acc")
    fmllr = FmllrStats(case.model.mixtures)
    fmllr.add(case.frames, case.pdfs)
    products = fmllr.sums().quadratic[:, :-1, :-1]
    scatters = scatters_around_means(case.model.mixtures, case.moments, products)
    ours = estimate_mllt(scatters, len(case.frames), sweeps=200)
    assert_allclose(ours, parse_file("m.mat", read_transform), atol=1e-3)


def partition(labels):
    return {tuple(np.flatnonzero(labels == each)) for each in np.unique(labels)}


@pytest.mark.parametrize("leaves", [51, 500])
def test_questions_tree_and_converted_alignments(case, here, leaves):
    (here / "sets").write_text("".join(f"{phone}\n" for phone in PHONES))
    shell(f"acc-tree-stats {INPUTS} ark:ali.ark stats")
    shell("cluster-phones --pdf-class-list=2 stats sets theirs")
    stats = context_stats(case.frames, case.contexts)
    middles = stats.contexts[:, 3] == 2
    questions = cluster_questions(stats.moments[middles].pooled(stats.contexts[middles, 1], 9))
    sets = {" ".join(map(str, np.flatnonzero(row))) for row in questions[:-1]}
    assert sets == set(re.findall(r"\d[\d ]*\d|\d", (here / "theirs").read_text()))

    (here / "roots").write_text("".join(f"not-shared split {phone}\n" for phone in range(1, 9)))
    shell("compile-questions topo theirs qst")
    # By default, rounding decides whether Kaldi's merging undoes its last split.
    flags = "--round-num-leaves=false --cluster-thresh=300"
    shell(f"build-tree {flags} --max-leaves={leaves} stats roots qst topo 1.tree")
    ours = tying.build_tree(stats, questions, TOPOLOGY, tying.TreeLimits(leaves, least_frames=1))
    theirs = parse_file("1.tree", read_tree)
    assert ours.num_pdfs >= 51
    pdfs = tying.pdfs_of_contexts(ours, case.contexts)
    assert partition(pdfs) == partition(tying.pdfs_of_contexts(theirs, case.contexts))

    new = initial_transitions(TOPOLOGY, ours)
    model = GmmHmm(new, random_mixtures([1] * ours.num_pdfs, DIM))
    (here / "2.mdl").write_bytes(compose(write_model, model))
    (here / "2.tree").write_bytes(compose(write_tree, ours))
    converted = shell("convert-ali 0.mdl 2.mdl 2.tree ark:ali.ark ark,t:-").split()
    wanted = [int(word) for word in converted if word.isdigit()]
    assert_array_equal(hmms.convert_ids(case.ids, case.model.transitions, new, pdfs), wanted)
