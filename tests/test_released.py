"""What a release computed and stored stays valid. Nothing expected here is ever edited."""

import hashlib
import importlib.util
import json
import os
import pickle
import pickletools
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import fastfeat
from fastfeat._released_paths import PATHS
from support import DATA, assert_same_bits

RELEASED = DATA / "released" / "0.1.0"
PICKLES = RELEASED / "pickles"

CALLS = {
    "fbank": lambda x: fastfeat.fbank(x),
    "fbank-80": lambda x: fastfeat.fbank(x, num_mel_bins=80, dither=0),
    "fbank-400": lambda x: fastfeat.fbank(x, round_to_power_of_two=False, snip_edges=False),
    "fbank-energy": lambda x: fastfeat.fbank(x, use_energy=True, use_power=False, seed=7),
    "fbank-float": lambda x: fastfeat.fbank(x / np.float32(32768), scale=32768, dither=0),
    "fbank-vtln": lambda x: fastfeat.fbank(x, vtln_warp=0.9, window_type="hamming"),
    "mfcc": lambda x: fastfeat.mfcc(x),
    "mfcc-8k": lambda x: fastfeat.mfcc(x, sample_frequency=8000, dither=0, raw_energy=False),
    "mfcc-hires": lambda x: fastfeat.mfcc(x, num_mel_bins=40, num_ceps=40, use_energy=False),
    "mfcc-htk": lambda x: fastfeat.mfcc(x, htk_compat=True, subtract_mean=True),
    "mfcc-resampled": lambda x: fastfeat.Mfcc(allow_downsample=True)(x, sample_rate=44100),
    "spectrogram": lambda x: fastfeat.spectrogram(x),
    "spectrogram-48k": lambda x: fastfeat.spectrogram(x, sample_frequency=48000, dither=0),
    "resample-48-16": lambda x: fastfeat.resample(x, 48000, 16000),
    "resample-44-16": lambda x: fastfeat.resample(x, 44100, 16000),
    "resample-22-16": lambda x: fastfeat.resample(x, 22050, 16000),
    "resample-16-8": lambda x: fastfeat.resample(x, 16000, 8000),
    "resample-8-16": lambda x: fastfeat.resample(x, 8000, 16000),
    "resample-odd": lambda x: fastfeat.resample(x[:999], 16000, 17777),
}


def checksum(array):
    return hashlib.sha256(repr(array.shape).encode() + array.tobytes()).hexdigest()[:16]


@pytest.mark.parametrize("name", CALLS)
def test_results_keep_their_bits(name, speech):
    pinned = json.loads((RELEASED / "checksums.json").read_text())
    assert checksum(CALLS[name](speech)) == pinned[name]


def pickled(name):
    content = (PICKLES / f"{name}.pickle").read_bytes()
    if b"numpy._core" in content and not importlib.util.find_spec("numpy._core"):
        pytest.skip("this numpy cannot read the arrays that numpy 2 pickles")
    return content


def load(name):
    return pickle.loads(pickled(name))


@pytest.fixture
def tiny_folder(here):
    """The pickles of tables and of the aligner name files in it."""
    shutil.copytree(DATA / "tiny", here, dirs_exist_ok=True)


@pytest.mark.parametrize("name", ["audio", "alignment", "extraction_report", "errors", "functions"])
def test_a_pickle_opens_before_fastfeat_is_imported(name):
    code = "import pickle, sys; print(pickle.load(sys.stdin.buffer))"
    done = subprocess.run([sys.executable, "-c", code], input=pickled(name), capture_output=True)
    assert done.returncode == 0, done.stderr


def test_pickled_audio_and_extractors_open():
    audio = load("audio")
    assert type(audio) is fastfeat.Audio
    assert (audio.samples.tolist(), audio.sample_rate) == ([1, -2, 3], 8000)
    assert load("fbank") == fastfeat.Fbank(num_mel_bins=40, dither=0)
    assert load("mfcc") == fastfeat.Mfcc(num_ceps=10)
    assert load("spectrogram") == fastfeat.Spectrogram(frame_shift=5)
    assert load("knf_options").mel_opts.num_bins == 40


def test_a_pickled_aligner_gives_the_pickled_alignment(tiny_folder):
    features = fastfeat.Mfcc.from_config("mfcc.conf")(fastfeat.read_audio("audio/m1/00.flac")[0])
    stored, fresh = load("alignment"), load("aligner").align(features, "oh yen yes")
    assert type(stored) is fastfeat.Alignment
    assert stored.words[0] == fastfeat.Interval("oh", 0.14, 0.35)
    assert (fresh.words, fresh.phones) == (stored.words, stored.phones)
    assert_same_bits(fresh.transition_ids, stored.transition_ids)
    assert fresh.score == pytest.approx(stored.score, rel=1e-5)
    assert repr(stored).startswith("Alignment(")


def test_pickled_tables_open(tiny_folder):
    with load("table") as table, load("table_reader") as reader:
        assert list(table) == ["f2-01", "f2-03", "m1-00", "m1-02"]
        assert [key for key, _ in reader] == ["f2-03", "m1-00", "m1-02"]


def test_pickled_reports_open():
    failure_file = Path("train/log/make_mfcc_train.failed")
    extraction = fastfeat.ExtractionReport(3, 0, 0.45000001788139343, {}, failure_file)
    assert load("extraction_report") == extraction
    assert load("repair_report") == fastfeat.RepairReport(2, {"text": ["a-1"]})
    assert load("progress") == fastfeat.Progress(1, 2, 0.5)
    report = load("alignment_report")
    assert report == fastfeat.AlignmentReport(report.scores, 6.1, [], {}, {})
    assert report.scores["m1-02"] == -362.12930412287824


def test_pickled_errors_and_functions_open():
    *public, keyword_error = load("errors")
    assert all(type(each) is getattr(fastfeat, type(each).__name__) for each in public)
    assert isinstance(keyword_error, fastfeat.OptionError)
    assert isinstance(keyword_error, TypeError)
    assert all(each is getattr(fastfeat, each.__name__) for each in load("functions"))


@pytest.mark.parametrize("name", sorted(set(fastfeat.__all__) - {"reference"}))
def test_public_names_pickle_as_such(name):
    stored = pickle.dumps(getattr(fastfeat, name))
    texts = [argument for _, argument, _ in pickletools.genops(stored) if isinstance(argument, str)]
    assert texts == ["fastfeat", name]


@pytest.fixture
def released_corpus(here):
    """The stored corpus as if it had been made here: git keeps neither its times nor its place."""
    shutil.copytree(RELEASED / "corpus", here, dirs_exist_ok=True)
    for path in [*here.rglob("*.scp"), *here.rglob("owner.json")]:
        path.write_text(path.read_text().replace("/corpus/", f"{here}/"))
    for path in here.glob("audio/*"):
        os.utime(path, (1_700_000_000, 1_700_000_000))
    for record in here.glob("*/*/.fastfeat/*/*.json"):
        for name, (_, time) in json.loads(record.read_text()).get("stamps", {}).items():
            os.utime(record.parents[2] / name, ns=(time, time))
    return here


def test_released_archives_are_resumed(released_corpus):
    before = dict(fastfeat.read_table("scp:train/feats.scp"))
    report = fastfeat.make_mfcc("train", mfcc_config=None)
    assert (report.done, report.reused) == (3, 3)
    for key, features in fastfeat.read_table("scp:train/feats.scp"):
        assert_same_bits(features, before[key])
    assert fastfeat.make_cmvn("train") == 2
    assert fastfeat.validate_data_dir("train", no_text=True) == []


def test_released_npy_files_are_resumed(released_corpus):
    report = fastfeat.extract("train", "npy", format="npy", feature_type="fbank")
    assert (report.done, report.reused) == (3, 3)


@pytest.mark.parametrize("path", PATHS)
def test_released_paths_offer_their_names(path):
    module = importlib.import_module(f"fastfeat.{path}")
    assert all(getattr(module, name) is getattr(fastfeat, name) for name in PATHS[path])
