"""Each option, and each optional file of a model, has its effect."""

import dataclasses
import math
import shutil
from pathlib import Path

import numpy as np
import pytest

import fastfeat
from fastfeat import InputError
from fastfeat.align.engine.forced import ForcedAligner, Speech
from fastfeat.align.engine.search import SearchOptions
from fastfeat.align.models.model_dir import read_model_dir
from fastfeat.gmm.composer import compose
from fastfeat.gmm.fmllr import FmllrStats
from fastfeat.gmm.front_end import write_transform
from fastfeat.gmm.model import read_model, write_model
from fastfeat.gmm.parser import parse_file
from fastfeat.lexicon.lang import Lang
from support import lines, write_files

FOLDERS = ("data", "lang", "model", "out")
WORDS = "so so no so sin"


@pytest.fixture
def features(tiny):
    return dict(fastfeat.read_table("scp:data/feats.scp"))["f2-01"]


def align(features, words=WORDS, **options):
    return fastfeat.Aligner("model", "lang", **options)(features, words)


def assert_alike(got, wanted):
    assert got.transition_ids.tolist() == wanted.transition_ids.tolist()
    assert got.score == pytest.approx(wanted.score, rel=1e-5)


def test_an_lda_matrix_that_computes_deltas_gives_their_alignment(features):
    long, words = np.tile(features, (25, 1)), " ".join([WORDS] * 25)
    wanted = align(long, words)
    kernels = [[0, 0, 0, 1, 0, 0], [0, -0.2, -0.1, 0, 0.1, 0.2]]
    Path("model/final.mat").write_bytes(compose(write_transform, np.kron(kernels, np.eye(8))))
    write_files(Path("model"), splice_opts="--left-context=3 --right-context=2\n", delta_opts="")
    assert_alike(align(long, words), wanted)


def test_cmvn_opts_are_applied(features):
    usual, centred = align(features), fastfeat.apply_cmvn(features)
    write_files(Path("model"), cmvn_opts="--norm-means=false\n")
    assert_alike(align(centred), usual)
    assert align(centred + 3).score < usual.score - 1
    scaled = align(fastfeat.apply_cmvn(features, norm_vars=True), beam=1e5)
    write_files(Path("model"), cmvn_opts="--norm-vars=true\n")
    assert_alike(align(features, beam=1e5), scaled)


def test_boost_silence_raises_the_score_of_each_silent_frame(features):
    usual, boosted = align(features), align(features, boost_silence=1.01)
    silent = sum(end - start for label, start, end in usual.phones if label == "sil") * 100
    assert silent > 10
    assert boosted.score - usual.score == pytest.approx(0.1 * silent * math.log(1.01), abs=1e-3)


def test_transition_scale_weighs_where_a_state_leads(features):
    usual, model = align(features), parse_file("model/final.mdl", read_model)
    is_move = ~model.transitions.by_id.is_loop
    costly = dataclasses.replace(
        model.transitions, log_probs=model.transitions.log_probs - is_move / 100
    )
    Path("model/final.mdl").write_bytes(compose(write_model, model._replace(transitions=costly)))
    moves = is_move[usual.transition_ids].sum()
    for scale in (0, 3):
        found = align(features, transition_scale=scale)
        assert usual.score - found.score == pytest.approx(scale * moves / 100, abs=1e-3)


def test_careful_refuses_a_transcript_that_ends_too_early(features):
    twice = np.tile(features, (2, 1))
    assert len(align(twice).words) == 5
    assert_alike(align(features, careful=True), align(features))
    with pytest.raises(InputError, match="No path"):
        align(twice, careful=True)


def test_the_retry_beam_saves_what_the_first_beam_loses(tiny):
    write_files(
        tiny / "data", text="\n".join([f"f2-01 {WORDS} yes yes yes", *lines("data/text")[1:]])
    )
    assert list(fastfeat.align_data_dir(*FOLDERS, retry_beam=0).failed) == ["f2-01"]
    report = fastfeat.align_data_dir(*FOLDERS, retry_beam=1e4)
    assert (report.failed, report.retried, lines("out/retried.txt")) == ({}, ["f2-01"], ["f2-01"])


def test_fine_boundaries_move_by_less_than_a_frame_and_toward_the_truth(tiny):
    """Audio that is delayed by a part of a frame has its boundaries that much later."""
    samples, mfcc = (
        fastfeat.read_audio("audio/f2/01.flac").samples,
        fastfeat.Mfcc.from_config("mfcc.conf"),
    )
    spreads = {}
    for fine in (False, True):
        starts = []
        for cut in range(0, 80, 10):
            phones = align(mfcc(samples[cut:]), fine_boundaries=fine).phones
            starts.append([phone.start + cut / 8000 for phone in phones if phone.label != "sil"])
        spreads[fine] = np.array(starts)
    assert 0 < abs(spreads[True] - spreads[False]).max() < 0.01
    assert spreads[True].std(axis=0).mean() < 0.9 * spreads[False].std(axis=0).mean()


@pytest.fixture
def sat(tiny):
    """final.mdl wants features that are 20 higher, and each speaker has enough speech to adapt."""
    shutil.copy("model/final.mdl", "model/final.alimdl")
    model = parse_file("model/final.mdl", read_model)
    moved = dataclasses.replace(model.mixtures, means=model.mixtures.means + 20)
    Path("model/final.mdl").write_bytes(compose(write_model, model._replace(mixtures=moved)))
    tiled = {
        key: np.tile(value, (6, 1)) for key, value in fastfeat.read_table("scp:data/feats.scp")
    }
    with fastfeat.write_table("ark,scp:tiled.ark,data/feats.scp") as archive:
        for key, value in tiled.items():
            archive[key] = value
    rows = map(str.split, lines("data/text"))
    write_files(tiny / "data", text="".join(f"{key} {' '.join(w * 6)}\n" for key, *w in rows))


def test_the_first_pass_uses_the_speaker_independent_model(sat):
    shutil.copytree("model", "plain")
    shutil.move("plain/final.alimdl", "plain/final.mdl")
    found = []
    for model in ("plain", "model"):
        fastfeat.align_data_dir(
            "data", "lang", model, "out", fmllr=True, fmllr_update_type="offset", nj=1
        )
        found.append(np.array([matrix for _, matrix in fastfeat.read_table("ark:out/trans.1")]))
    assert (found[1][..., :-1] == np.eye(16)).all()
    np.testing.assert_allclose(found[1][..., -1], found[0][..., -1] + 20, atol=1e-3)


def test_silence_does_not_count_towards_a_speakers_transform(tiny):
    model, lang = read_model_dir("model"), Lang("lang")
    aligner, stats = ForcedAligner(model, lang, SearchOptions()), FmllrStats(model.gmm.mixtures)
    features = dict(fastfeat.read_table("scp:data/feats.scp"))["f2-01"]
    prepared = aligner.prepare([Speech(features, lang.to_ids(WORDS.split())[0])])
    aligner.add_to_fmllr_stats(stats, prepared)
    ((path, spans, *_),) = aligner.align(prepared)
    in_words = sum(path.bounds[end] - path.bounds[first] for first, end in spans)
    assert stats.sums().frames == in_words < len(features)


def test_a_sat_model_adapts_unless_told_not_to(sat):
    adapted = fastfeat.align_data_dir(*FOLDERS, fmllr=True, nj=1)
    assert fastfeat.align_data_dir(*FOLDERS, nj=1) == adapted
    plain = fastfeat.align_data_dir(*FOLDERS, fmllr=False, beam=1e5, nj=1)
    assert all(score < adapted.scores[key] for key, score in plain.scores.items())
    assert not {"final.alimdl", "trans.1"} & {path.name for path in Path("out").iterdir()}


def test_an_aligner_adapts_or_else_uses_the_speaker_independent_model(sat):
    long = dict(fastfeat.read_table("scp:data/feats.scp"))["f2-01"]
    short, words = long[: len(long) // 6], " ".join([WORDS] * 6)
    found = align(short), align(long, words)
    assert align(short, fmllr=False, beam=1e5).score < found[0].score
    shutil.move("model/final.alimdl", "model/final.mdl")
    assert_alike(found[0], align(short))
    unadapted = align(long, words)
    assert found[1].score != unadapted.score
    ends = [[word.end for word in each.words] for each in (found[1], unadapted)]
    assert ends[0] == pytest.approx(ends[1], abs=0.05)


def test_stage_3_uses_the_stored_transforms(sat):
    with pytest.raises(InputError, match="no transform of f2"):
        fastfeat.align_data_dir(*FOLDERS, fmllr=True, stage=3)
    first = fastfeat.align_data_dir(*FOLDERS, fmllr=True, fmllr_update_type="diag", nj=2)
    assert fastfeat.align_data_dir(*FOLDERS, fmllr=True, stage=3, nj=1) == first
    assert fastfeat.align_data_dir(*FOLDERS, fmllr=True, stage=2, nj=1) != first


def test_a_speaker_too_large_to_keep_in_memory_gives_the_same(sat, monkeypatch):
    wanted = fastfeat.align_data_dir(*FOLDERS, fmllr=True, fmllr_update_type="diag", nj=1)
    monkeypatch.setattr("fastfeat.align.engine.forced._FRAMES_AT_ONCE", 1)
    monkeypatch.setattr("fastfeat.align.engine.forced._FRAMES_KEPT", 1)
    got = fastfeat.align_data_dir(*FOLDERS, fmllr=True, fmllr_update_type="diag", nj=1)
    assert list(got.scores) == list(wanted.scores)
    assert got.scores == pytest.approx(wanted.scores, rel=1e-4)
