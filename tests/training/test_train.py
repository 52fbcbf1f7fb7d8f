"""Whole runs through every stage, on a toy language."""

import itertools
import os
import shutil
import zipfile
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest

import fastfeat
from fastfeat.align.models.acoustic_model import read_acoustic_model
from fastfeat.lexicon.dictionary import read_dictionary
from fastfeat.training import shards
from fastfeat.training.estimation import transforms
from support import lines
from support.toy_speech import DICTIONARY, make_toy_corpus, mean_word_error

STAGES = ["monophones", "lda", "sat", "probabilities"]


class Killed(BaseException):
    pass


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """Four minutes in three shards. A tenth of the transcripts belong to other recordings."""
    folder = tmp_path_factory.mktemp("trained")
    (folder / "words.txt").write_text(DICTIONARY + "unsaid u m i\n")
    truth = make_toy_corpus(folder / "corpus", 245)
    wrong = sorted(folder.glob("corpus/*/*.lab"))[::10]
    texts = [path.read_text() for path in wrong]
    for path, text in zip(wrong, np.roll(texts, 1), strict=True):
        path.write_text(text)
    inputs, told = (folder / "corpus", folder / "words.txt"), []
    estimates = []

    def recorded(estimate):
        def call(*arguments):
            estimates.append(estimate(*arguments))
            return estimates[-1]

        return call

    with pytest.MonkeyPatch.context() as patch:
        for name in ("estimate_lda", "estimate_mllt"):
            patch.setattr(transforms, name, recorded(getattr(transforms, name)))
        patch.setattr(shards, "_FEWEST_FRAMES", 7000)
        with pytest.warns(fastfeat.FastfeatWarning, match="will not align"):
            report = fastfeat.train_aligner(*inputs, folder / "toy.zip", nj=1, progress=told.append)
        yield SimpleNamespace(
            inputs=inputs, truth=truth, wrong=wrong, told=told, estimates=estimates, report=report
        )


def test_the_model_aligns_a_new_speaker(trained, here):
    truth = make_toy_corpus(here / "new", 25, seed=1, sizes=[1.03])
    fastfeat.align_corpus("new", trained.report.dictionary, trained.report.model, "out", nj=1)
    assert mean_word_error(here / "out", truth) < 0.012


def test_just_the_wrong_transcripts_are_left_out_and_named(trained):
    report = trained.report
    assert {key.split("-")[-1] for key in report.left_out} == {path.stem for path in trained.wrong}
    assert report.utterances == len(trained.truth) - len(trained.wrong)
    assert 210 < report.seconds < 230
    listed = lines(report.model.with_suffix(".left_out.txt"))
    assert listed == [f"{key} {cause}" for key, cause in report.left_out.items()]


def test_the_zip_holds_a_sat_model_and_no_work_is_left(trained):
    assert trained.report.stages == STAGES
    names = {os.path.basename(name) for name in zipfile.ZipFile(trained.report.model).namelist()}
    assert names == {
        "meta.json",
        "phones.txt",
        "tree",
        "final.mdl",
        "final.alimdl",
        "lda.mat",
        "default.dict",
    }
    acoustics = read_acoustic_model(trained.report.model)
    adapted, unadapted = acoustics.gmm.mixtures, acoustics.speaker_independent.mixtures
    assert (adapted.dim, acoustics.tree.width) == (24, 3)
    assert 45 < adapted.num_pdfs < len(adapted.weights) / 2
    # Unadapted, the speakers' frames lie further apart.
    assert np.log(unadapted.variances / adapted.variances).mean() > 0.02
    staying = np.exp(acoustics.gmm.transitions.log_probs[acoustics.gmm.transitions.by_id.is_loop])
    assert staying.std() > 0.1
    assert os.listdir(trained.report.model.parent / ".fastfeat") == ["manifest.json"]


def test_the_dictionary_has_what_was_said(trained):
    words = read_dictionary(trained.report.dictionary)
    full, short = words["mas"]
    assert full.probability == 1
    right = set(trained.inputs[0].glob("*/*.lab")) - set(trained.wrong)
    places = [
        n for path in right for n, word in enumerate(path.read_text().split()) if word == "mas"
    ]
    cut_short = sum(place % 4 == 0 for place in places)
    wanted = (cut_short + 1) / (len(places) - cut_short + 1)
    assert short.probability == pytest.approx(wanted, abs=1e-3)
    assert words["aku"][0].silence_after > 0.9 > 0.4 > words["ami"][0].silence_after
    assert words["unsaid"][0].probability is None
    assert read_acoustic_model(trained.report.model).silence.initial > 0.9


def test_progress_tells_of_each_iteration(trained):
    told = trained.told
    assert list(dict.fromkeys(each.stage for each in told)) == STAGES
    assert [each.iteration for each in told[:13]] == [*range(1, 13), 1]
    assert told[0].seconds_left > told[-1].seconds_left == 0
    for stage in STAGES[:-1]:
        own = [each.log_likelihood for each in told if each.stage == stage]
        assert own[-1] > own[0] + 1


def test_the_stored_projection_is_the_lda_turned_by_each_mllt(trained):
    lda, *rotations = trained.estimates[:4]
    assert abs(rotations[0] - np.eye(24)).max() > 0.1
    stored = read_acoustic_model(trained.report.model).front_end.context.matrix
    np.testing.assert_allclose(stored, np.linalg.multi_dot([*rotations[::-1], lda]), atol=1e-5)


def test_silence_has_one_pdf_for_each_state_whatever_its_neighbours(trained):
    model = read_acoustic_model(trained.report.model)
    assert len(model.gmm.transitions.pdfs_of([model.phones.ids["sil"]])) == 10


def test_a_killed_run_goes_on_to_the_same_model_with_other_workers(trained, here):
    def die_in_lda(progress):
        if progress.stage == "lda":
            raise Killed

    (here / "new.zip").write_bytes(b"the old model")
    with pytest.raises(Killed):
        fastfeat.train_aligner(*trained.inputs, "new.zip", nj=2, progress=die_in_lda)
    assert (here / "new.zip").read_bytes() == b"the old model"
    assert os.listdir(".fastfeat/train-new") == ["checkpoint.zip"]
    told = []
    with ThreadPoolExecutor(2) as pool, pytest.warns(fastfeat.FastfeatWarning):
        report = fastfeat.train_aligner(
            *trained.inputs, "new.zip", executor=pool, progress=told.append
        )
    assert (report.resumed_after, told[0].stage) == ("monophones", "lda")
    assert report.model.read_bytes() == trained.report.model.read_bytes()
    assert report.dictionary.read_bytes() == trained.report.dictionary.read_bytes()
    assert (here / ".backup/new.zip").read_bytes() == b"the old model"


def test_adapting_moves_only_the_means_towards_a_new_speaker(trained, here):
    make_toy_corpus(here / "new", 20, seed=2, sizes=[1.1])
    shutil.copy(trained.report.dictionary, "words.txt")
    models, told = [trained.report.model, "once.zip", "twice.zip"], []
    for old, new in itertools.pairwise(models):
        report = fastfeat.train_aligner("new", "words.txt", new, adapt=old, progress=told.append)
    assert report.stages == ["adaptation"]
    assert told[1].log_likelihood > told[0].log_likelihood + 0.2
    before, after = (read_acoustic_model(path) for path in models[:2])
    assert before.tree == after.tree
    for old, new in (
        (before.gmm, after.gmm),
        (before.speaker_independent, after.speaker_independent),
    ):
        assert abs(old.mixtures.means - new.mixtures.means).max() > 0.1
        np.testing.assert_allclose(old.mixtures.variances, new.mixtures.variances, rtol=1e-5)


def test_both_models_of_sat_have_an_spn_that_learned_from_words(trained):
    model = read_acoustic_model(trained.report.model)
    spn = model.gmm.transitions.pdfs_of([model.phones.ids["spn"]])
    for gmm in (model.gmm, model.speaker_independent):
        assert np.diff(gmm.mixtures.first_gaussians)[spn].sum() > 2 * len(spn)
