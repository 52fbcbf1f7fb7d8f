"""Kaldi and MFA use a trained model, and Dask trains the same one."""

import os
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest

import fastfeat
from fastfeat.align.models.acoustic_model import read_acoustic_model
from support import cli, shell
from support.toy_speech import DICTIONARY, make_toy_corpus, mean_word_error

pytestmark = pytest.mark.oracle


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    (folder / "words.txt").write_text(DICTIONARY)
    make_toy_corpus(folder / "corpus", 400, sizes=(0.95, 1.0, 1.05, 0.98))
    cli("train-aligner", "--nj=1", "corpus", "words.txt", "toy.zip", cwd=folder)
    return folder


def test_kaldi_aligns_with_the_files_inside(trained, here):
    zipfile.ZipFile(trained / "toy.zip").extractall()
    model = read_acoustic_model(trained / "toy.zip")
    for name in ("final.mdl", "final.alimdl"):
        info = shell(f"gmm-info model/{name}").decode()
        assert f"number of pdfs {model.tree.num_pdfs}\n" in info
    ((name, times),) = make_toy_corpus(here / "new", 1, seed=3, sizes=[1.0]).items()
    words = (here / f"new/s0/{name}.lab").read_text().split()
    found = fastfeat.Aligner(trained / "toy.zip", trained / "toy.dict", fmllr=False)
    audio = fastfeat.read_audio(f"new/s0/{name}.wav")
    ours = found.align(audio, " ".join(words)).phones
    phones = [model.phones.ids[each.label or "sil"] for each in ours]
    # Each phone is a word of this lexicon.
    loops = "".join(f"0 0 {phone} {phone}\n" for phone in set(phones))
    (here / "L.txt").write_text(loops + "0\n")
    (here / "text").write_text(f"{name} {' '.join(map(str, phones))}\n")
    (here / "wav.scp").write_text(f"{name} new/s0/{name}.wav\n")
    printed = shell(
        "fstcompile L.txt | fstarcsort --sort_type=olabel > L.fst;"
        "compute-mfcc-feats --snip-edges=false --dither=0 --use-energy=false --high-freq=7800 "
        "scp:wav.scp ark:mfcc; compute-cmvn-stats ark:mfcc ark:cmvn;"
        "compile-train-graphs model/tree model/final.alimdl L.fst ark:text ark:graphs;"
        "apply-cmvn ark:cmvn ark:mfcc ark:- | splice-feats --left-context=3 --right-context=3 "
        "ark:- ark:- | transform-feats model/lda.mat ark:- ark:- | gmm-align-compiled "
        "--acoustic-scale=0.1 --self-loop-scale=0.1 model/final.alimdl ark:graphs ark:- ark:- |"
        "ali-to-phones --ctm-output model/final.alimdl ark:- -"
    )
    starts = [float(line.split()[2]) for line in printed.splitlines()]
    assert len(ours) > 2 * len(times)
    np.testing.assert_allclose(starts, [each.start for each in ours], atol=0.011)


def test_mfa_aligns_with_the_zip_and_the_dictionary(trained, here):
    if not (program := shutil.which("mfa")):
        pytest.skip("MFA is not on PATH.")
    truth = make_toy_corpus(here / "new", 15, seed=3, sizes=[1.02])
    places = {"MFA_ROOT_DIR": str(here / "mfa"), "PATH": f"{Path(program).parent}:{os.defpath}"}
    command = f"mfa align new {trained}/toy.dict {trained}/toy.zip out --num_jobs 1"
    shell(command, env=os.environ | places)
    assert mean_word_error(here / "out", truth) < 0.015


def test_dask_trains_the_same_model(trained):
    from distributed import LocalCluster

    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        flag = f"--scheduler={cluster.scheduler_address}"
        cli("train-aligner", flag, "corpus", "words.txt", "dask.zip", cwd=trained)
    assert (trained / "dask.zip").read_bytes() == (trained / "toy.zip").read_bytes()
