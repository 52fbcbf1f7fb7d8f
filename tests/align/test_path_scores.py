"""The search takes each frame's score from the right pdf, wherever in a block the frame lies."""

import numpy as np
import pytest

from fastfeat.align.engine.search import GraphCompiler, Search, SearchOptions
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
        parts = np.hstack([features, features**2]) @ mixtures.coefficients.T + mixtures.constants
        scores = np.logaddexp.reduceat(parts, mixtures.first_gaussians[:-1], axis=1)
        expected = scores[np.arange(frames), model.transitions.by_id.pdf[path.ids]].sum()
        assert path.log_likelihood == pytest.approx(expected, abs=0.01)
