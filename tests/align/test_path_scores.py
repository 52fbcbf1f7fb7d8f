"""The scores of paths, boundaries and the phone loop, against plain numpy."""

import itertools

import numpy as np
import pytest

from fastfeat.align.engine.scoring import Scorer
from fastfeat.align.engine.search import BestPath, GraphCompiler, Search, SearchOptions, _stay_odds
from fastfeat.gmm.mixtures import Mixtures
from fastfeat.gmm.model import GmmHmm
from fastfeat.gmm.topology import NO_PDF, HmmState, Topology
from fastfeat.gmm.transitions import TiedState, Transitions
from fastfeat.gmm.tree import LEAF, PDF_CLASS, TABLE, Node, Tree
from fastfeat.lexicon.lang import Lang
from support import DATA

PHONES = 34


def random_model(rng, dim):
    """Each phone has one state, which is entered by one pdf and loops on another."""
    hmm = [HmmState(0, 1, [0, 1], [0.5, 0.5]), HmmState(NO_PDF, NO_PDF, [], [])]
    topology = Topology([hmm], dict.fromkeys(range(1, PHONES), 0))
    states = [TiedState(phone, 0, 2 * phone, 2 * phone + 1) for phone in range(1, PHONES)]
    transitions = Transitions(topology, states, np.full(2 * len(states) + 1, np.log(0.5)))
    nodes = [Node(TABLE, 0, [], list(range(1, 3 * PHONES, 3)))]
    for phone in range(PHONES):
        nodes.append(Node(TABLE, PDF_CLASS, [], [len(nodes) + 1, len(nodes) + 2]))
        nodes += [Node(LEAF, 0, [pdf], []) for pdf in (2 * phone, 2 * phone + 1)]
    firsts = np.cumsum([0, *rng.integers(1, 24, 2 * PHONES)])
    shape = (firsts[-1], dim)
    mixtures = Mixtures(
        firsts, rng.uniform(0.1, 1, shape[0]), rng.normal(size=shape), rng.uniform(0.5, 2, shape)
    )
    return GmmHmm(transitions, mixtures), Tree(1, 0, nodes)


@pytest.mark.parametrize("dim", [3, 13])
def test_a_paths_likelihood_is_that_of_its_frames(dim):
    rng, lang = np.random.default_rng(dim), Lang(DATA / "tiny/lang")
    model, tree = random_model(rng, dim)
    # The last words are first within reach in the second half of a block.
    words, _ = lang.to_ids(["oh"] * 21 + ["yes", "no"])
    (graph,) = GraphCompiler(tree, model.transitions).compile(lang.transducer, [words])
    search, mixtures = Search(model, SearchOptions(beam=1e5)), model.mixtures
    for frames in range(26, 70, 3):
        features = rng.normal(size=(frames, dim)).astype(np.float32)
        (path,) = search.best_paths([graph], [features])
        scores = every_score(mixtures, features)
        expected = scores[np.arange(frames), model.transitions.by_id.pdf[path.ids]].sum()
        assert path.log_likelihood == pytest.approx(expected, abs=0.01)


def every_score(mixtures, features):
    parts = np.hstack([features, features**2]) @ mixtures.coefficients.T + mixtures.constants
    return np.logaddexp.reduceat(parts, mixtures.first_gaussians[:-1], axis=1)


def test_boundaries_are_the_medians_over_every_path():
    rng, lang, frames, dim = np.random.default_rng(0), Lang(DATA / "tiny/lang"), 13, 8
    model, tree = random_model(rng, dim)
    (graph,) = GraphCompiler(tree, model.transitions).compile(
        lang.transducer, [lang.to_ids(["yes"])[0]]
    )
    features, odds = (
        np.float32(rng.normal(size=(frames, dim))),
        np.float32(rng.uniform(0.2, 5, frames)),
    )
    search = Search(model, SearchOptions())
    (path,) = search.best_paths([graph], [features])
    medians, deviations, scores = search.place_boundaries(path, features, odds)

    pdfs = model.transitions.by_id.pdf[path.ids[path.bounds[:-1]]]
    table = every_score(model.mixtures, features)
    cuts = np.array(
        [(0, *each, frames) for each in itertools.combinations(range(1, frames), len(pdfs) - 1)]
    )
    totals = [table[np.arange(frames), np.repeat(pdfs, np.diff(each))].sum() for each in cuts]
    weights = np.exp(3.2 / dim * np.array(totals)) * odds[cuts[:, 1:-1]].prod(axis=1)
    for at, starts in enumerate(cuts.T):
        below = np.cumsum([0, *np.bincount(starts, weights / weights.sum(), frames + 1)])
        assert medians[at] == pytest.approx(
            np.interp(0.5, below, np.arange(frames + 2) - 0.5), abs=1e-3
        )
        assert deviations[at] ** 2 == pytest.approx(
            np.cov(starts, aweights=weights, ddof=0), abs=1e-3
        )
    own = np.repeat(pdfs, np.diff(medians.round().astype(int)))
    assert scores == pytest.approx(table[np.arange(frames), own], abs=1e-3)


def test_the_phone_loop_finds_the_best_path_through_any_phones():
    rng, cost = np.random.default_rng(0), 2.0
    mixtures, features = random_model(rng, 3)[0].mixtures, np.float32(rng.normal(size=(7, 3)))
    table, ways = every_score(mixtures, features), {0: (0, 1), 1: (1,), 2: (2,)}
    best = -np.inf
    for path in itertools.product(range(3), repeat=len(features)):  # Phones 0 1, and 2.
        total = table[np.arange(len(path)), path].sum() if path[0] != 1 else -np.inf
        for before, after in itertools.pairwise(path):
            if after not in ways[before]:
                total -= cost if before and after != 1 else np.inf
        best = max(best, total)
    found = mixtures.native.phone_loop(features, [0, 2, 3], cost, lambda: None)
    assert found.sum() == pytest.approx(best, abs=1e-3)


def test_a_boundary_is_drawn_to_a_change_of_the_spectrum():
    rng, lang = np.random.default_rng(0), Lang(DATA / "tiny/lang")
    model, _ = random_model(rng, 3)
    alike = Mixtures(np.arange(2 * PHONES + 1), np.ones(2 * PHONES), *np.ones((2, 2 * PHONES, 3)))
    model = model._replace(mixtures=alike)
    scorer = Scorer(model, SearchOptions(), lang.optional_silence, is_fine=True)
    first, second = model.transitions.first_ids[[3, 4]]
    ids, features = (
        np.int32([first + 1, *[first] * 9, second + 1, *[second] * 9]),
        np.zeros((20, 3), np.float32),
    )
    path = BestPath(ids, 0.0, 0.0, False, [4, 5], [0, 10, 20])
    for step in (6, 15):
        cepstra = np.float32(np.arange(20)[:, None] >= step) * 50
        assert scorer.judge(path, [(0, 2)], features, cepstra).path.bounds[1] == pytest.approx(
            step, abs=0.2
        )
    # Without a change the boundary may lie anywhere, which lowers the confidence.
    sharp, vague = (scorer.judge(path, [(0, 1)], features, each) for each in (cepstra, features))
    assert vague.confidences[0] < sharp.confidences[0] - 0.01


def test_the_states_of_a_phone_that_cannot_loop_share_one_allowance_to_stretch():
    hmm = [
        HmmState(n, n, [n, n + 1] if n == 2 else [n + 1], [0.5] * 2 if n == 2 else [1])
        for n in range(5)
    ]
    topology = Topology([[*hmm, HmmState(NO_PDF, NO_PDF, [], [])]], {1: 0, 2: 0})
    states = [TiedState(phone, n, 0, 0) for phone in (1, 2) for n in range(5)]
    odds = _stay_odds(Transitions(topology, states, np.zeros(13)), pauses=[1])
    assert odds[1:].tolist() == [1] * 6 + [0.5, 0.5, 1, 1, 0.5, 0.5]
