"""fMLLR's statistics and updates, against numpy and Kaldi."""

import numpy as np
import pytest

import fastfeat
from fastfeat.align.models.model_dir import read_model_dir
from fastfeat.gmm.fmllr import IGNORED, BlindAdapter, FmllrStats, SpeakerAdapter
from fastfeat.gmm.mixtures import Mixtures
from fastfeat.gmm.model import read_model
from fastfeat.gmm.parser import parse_file
from fastfeat.lexicon.lang import Lang
from support import DATA, assert_same_bits, shell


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


@pytest.mark.parametrize("update_type", ["full", "diag"])
def test_a_known_distortion_is_undone(update_type):
    """Without the log-determinant, the best transform would shrink the frames onto the means."""
    mixtures = Mixtures(np.arange(3), np.ones(2), np.array([[-0.5, 0], [0.5, 1]]), np.ones((2, 2)))
    pdfs = np.arange(20_000) % 2
    drawn = np.random.default_rng(0).normal(mixtures.means[pdfs])
    stats = FmllrStats(mixtures)
    stats.add(distorted := np.float32(drawn / 2 + 3), pdfs)
    restored = fastfeat.transform(distorted, stats.estimate(update_type))
    assert abs(restored - drawn).mean() < 0.05


def test_noise_is_noticed_and_undone_without_an_alignment():
    rng = np.random.default_rng(0)
    means = rng.normal(0, 3, (12, 6))
    adapter = BlindAdapter(
        Mixtures(np.arange(13), np.ones(12), means, np.ones((12, 6))), np.arange(1, 12)
    )
    drawn, rows = np.float32(rng.normal(means[np.arange(6000) % 12])), np.arange(6000)
    noisy = 0.6 * drawn
    assert adapter.is_noisy(noisy, rows)
    assert not adapter.is_noisy(drawn, rows)
    adapter.adapt(noisy, [rows])
    assert abs(noisy - drawn).mean() < 0.1


class TestSpeakerAdapter:
    model, lang = read_model_dir(DATA / "tiny/model"), Lang(DATA / "tiny/lang")
    ids = np.concatenate([v for _, v in fastfeat.read_table(f"ark:{DATA}/tiny/ali.ark")] * 20)
    is_silent = np.isin(model.gmm.transitions.by_id.phone[ids], lang.silences)

    def drawn(self):
        transitions, mixtures = self.model.gmm
        rng, pdfs = np.random.default_rng(0), transitions.by_id.pdf[self.ids]
        own = rng.integers(mixtures.first_gaussians[pdfs], mixtures.first_gaussians[pdfs + 1])
        return np.float32(rng.normal(mixtures.means[own], mixtures.variances[own] ** 0.5))

    def adapted(self, features, *speakers, ids=ids):
        result, rows = features.copy(), np.arange(len(features))
        adapter = SpeakerAdapter(self.model, self.lang.silences)
        adapter.adapt(result, ids, [rows[each] for each in speakers or [slice(None)]])
        return result

    def test_each_speakers_scale_and_offset_are_undone(self):
        drawn, half = self.drawn(), len(self.ids) // 2
        distorted = np.concatenate([1.2 * drawn[:half] + 2, drawn[half:] - 1])
        left = self.adapted(distorted, slice(half), slice(half, None)) - drawn
        assert abs(left[~self.is_silent]).mean() < 0.5 * abs(distorted - drawn).mean()

    def test_silence_and_unaligned_frames_do_not_count(self):
        drawn, ids = self.drawn(), self.ids.copy()
        ids[:500] = 0
        counts = ~self.is_silent & (ids > 0)
        changed = np.where(counts[:, None], drawn, 50)
        assert_same_bits(*(self.adapted(each, ids=ids)[counts] for each in (drawn, changed)))

    def test_a_little_speech_leans_on_the_model_and_on_the_other_speakers(self):
        drawn, few = self.drawn(), slice(60)
        assert abs(self.adapted(drawn, few) - drawn)[few].mean() < 0.3 * drawn.std(axis=0).mean()
        alone, among = (self.adapted(drawn + 3, few, *more) for more in ([], [slice(60, None)]))
        assert abs(among - drawn)[few].mean() < 0.8 * abs(alone - drawn)[few].mean()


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
