"""A model is plain data that is read, built and written back."""

import pickle

import numpy as np
import pytest

from fastfeat import InputError
from fastfeat.gmm.composer import compose
from fastfeat.gmm.front_end import read_transform, write_transform
from fastfeat.gmm.model import read_model, write_model
from fastfeat.gmm.parser import parse_bytes, parse_file
from fastfeat.gmm.transitions import initial_transitions, write_transitions
from fastfeat.gmm.tree import read_tree, write_tree
from support import DATA, shell

TINY = DATA / "tiny"


@pytest.mark.parametrize("form", ["model", "text"])
def test_a_tree_is_written_as_kaldi_wrote_it(form):
    tree = parse_file(TINY / form / "tree", read_tree)
    assert compose(write_tree, tree) == (TINY / "model/tree").read_bytes()


def test_a_model_is_written_as_kaldi_wrote_it():
    stored = (TINY / "model/final.mdl").read_bytes()
    model = parse_bytes(stored, "model", read_model)
    assert model.mixtures.native  # What the core holds must not stop it from pickling.
    written = compose(write_model, pickle.loads(pickle.dumps(model)))
    assert stored.startswith(compose(write_transitions, model.transitions))
    # Only the constants are computed anew, and they round differently.
    assert len(written) == len(stored)
    differing = np.frombuffer(written, np.uint8) != np.frombuffer(stored, np.uint8)
    assert differing.sum() <= 2 * len(model.mixtures.weights)
    again = parse_bytes(written, "model", read_model).mixtures
    for name in ("first_gaussians", "weights", "means", "variances"):
        np.testing.assert_array_equal(getattr(again, name), getattr(model.mixtures, name))


def test_a_tree_gives_the_states_that_kaldi_made_from_it():
    trained = parse_file(TINY / "model/final.mdl", read_model).transitions
    fresh = initial_transitions(trained.topology, parse_file(TINY / "model/tree", read_tree))
    assert fresh.states == trained.states
    totals = np.bincount(fresh.by_id.state[1:], np.exp(fresh.log_probs[1:]))
    np.testing.assert_allclose(totals, 1, rtol=1e-6)


def test_a_transform_must_be_finite():
    matrix = np.arange(6, dtype=np.float32).reshape(2, 3)
    assert (parse_bytes(compose(write_transform, matrix), "lda", read_transform) == matrix).all()
    with pytest.raises(InputError, match=r"lda: .*not usable"):
        parse_bytes(compose(write_transform, matrix * np.nan), "lda", read_transform)


@pytest.mark.oracle
def test_kaldi_reads_a_written_model(here):
    model = parse_file(TINY / "text/final.mdl", read_model)
    (here / "final.mdl").write_bytes(compose(write_model, model))
    assert shell("gmm-info final.mdl") == shell(f"gmm-info {TINY}/model/final.mdl")
