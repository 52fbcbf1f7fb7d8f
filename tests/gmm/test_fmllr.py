"""fMLLR's statistics and updates, against numpy and Kaldi."""

import numpy as np
import pytest

import fastfeat
from fastfeat.gmm.fmllr import IGNORED, FmllrStats
from fastfeat.gmm.mixtures import Mixtures
from fastfeat.gmm.model import read_model
from fastfeat.gmm.parser import parse_file
from support import DATA, shell


def random_mixtures(rng, dim):
    firsts = np.array([0, 1, 4, 23])
    return Mixtures(
        firsts, rng.uniform(0.1, 1, 23), rng.normal(size=(23, dim)), rng.uniform(1, 3, (23, dim))
    )


@pytest.mark.parametrize("dim", [1, 7, 40])
def test_the_statistics_are_the_textbooks(dim):
    rng = np.random.default_rng(dim)
    first, target = random_mixtures(rng, dim), random_mixtures(rng, dim)
    features, pdfs = np.float32(rng.normal(size=(300, dim))), rng.integers(IGNORED, 3, 300)
    stats = FmllrStats(target, first)
    stats.add(features[:200], pdfs[:200])
    stats.add(features[200:], pdfs[200:])
    linear, quadratic = 0, 0
    for frame, pdf in zip(features[pdfs >= 0], pdfs[pdfs >= 0], strict=True):
        own, extended = first.gaussians_of(pdf), np.append(frame, 1)
        distances = (frame - first.means[own]) ** 2 / first.variances[own]
        shares = first.weights[own] * np.exp(-(distances + np.log(first.variances[own])).sum(1) / 2)
        scaled = (shares / shares.sum())[:, None] / target.variances[own]
        linear += np.outer((scaled * target.means[own]).sum(0), extended)
        quadratic += scaled.sum(0)[:, None, None] * np.outer(extended, extended)
    sums = stats.sums()
    assert sums.frames == (pdfs >= 0).sum()
    np.testing.assert_allclose(sums.linear, linear, atol=1e-3)
    np.testing.assert_allclose(sums.quadratic, quadratic, atol=1e-3)


@pytest.mark.parametrize("update_type", ["full", "diag", "offset"])
def test_no_nearby_transform_of_its_type_is_better(update_type):
    rng, dim = np.random.default_rng(0), 3
    mixtures, pdfs = random_mixtures(rng, dim), rng.integers(0, 3, 2000)
    features = 3 * mixtures.means[mixtures.first_gaussians[pdfs]] + rng.normal(size=(2000, dim))
    stats = FmllrStats(mixtures)
    stats.add(np.float32(features[:500]), pdfs[:500])
    assert stats.estimate(update_type) is None
    stats.add(np.float32(features[500:]), pdfs[500:])
    found, objective = stats.estimate(update_type), stats.sums()
    square = {"full": np.ones((dim, dim)), "diag": np.eye(dim), "offset": np.zeros((dim, dim))}
    free = np.column_stack([square[update_type], np.ones(dim)]) > 0
    assert (found[~free] == np.eye(dim, dim + 1)[~free]).all()
    for row, column in np.argwhere(free):
        for step in (-0.01, 0.01):
            moved = found.copy()
            moved[row, column] += step
            assert objective(moved) < objective(found)
    assert stats.estimate("none") is None


@pytest.mark.oracle
@pytest.mark.parametrize("update_type", ["full", "diag", "offset"])
def test_against_kaldi(here, update_type):
    path = DATA / "tiny/model/final.mdl"
    transitions, mixtures = parse_file(path, read_model)
    ids = np.tile(
        np.concatenate([v for _, v in fastfeat.read_table(f"ark:{DATA}/tiny/ali.ark")]), 3
    )
    pdfs = transitions.by_id.pdf[ids]
    own = mixtures.first_gaussians[pdfs]
    drawn = np.random.default_rng(0).normal(mixtures.means[own], mixtures.variances[own] ** 0.5)
    features = np.float32(1.2 * drawn + 0.5)
    for name, value in (("feats", features), ("ali", ids)):
        with fastfeat.write_table(f"ark:{name}") as archive:
            archive["u"] = value
    shell(
        f"ali-to-post ark:ali ark:post; gmm-est-fmllr --fmllr-update-type={update_type} "
        f"{path} ark:feats ark:post ark:trans"
    )
    stats = FmllrStats(mixtures)
    stats.add(features, pdfs)
    wanted = dict(fastfeat.read_table("ark:trans"))["u"]
    np.testing.assert_allclose(stats.estimate(update_type), wanted, atol=2e-3)
