"""What users pickled with a release opens in every later one."""

import dataclasses
import importlib.util
import pickle
import pickletools
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import fastfeat
from fastfeat.compat import faster_whisper
from support import DATA, assert_same_bits, noise

RELEASED = DATA / "released"


def pickled(name, version="0.1.0"):
    content = (RELEASED / version / "pickles" / f"{name}.pickle").read_bytes()
    if b"numpy._core" in content and not importlib.util.find_spec("numpy._core"):
        pytest.skip("this numpy cannot read the arrays that numpy 2 pickles")
    return content


def load(name, version="0.1.0"):
    return pickle.loads(pickled(name, version))


@pytest.fixture
def tiny_folder(here):
    """The pickles of tables and of the aligner name files in it."""
    shutil.copytree(DATA / "tiny", here, dirs_exist_ok=True)


@pytest.mark.parametrize(
    "name", ["audio", "alignment", "extraction_report", "alignment_report", "errors"]
)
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


@pytest.mark.parametrize("version", ["0.1.0", "0.2.0"])
def test_pickled_errors_open(version):
    *public, keyword_error = load("errors", version)
    assert all(type(each) is getattr(fastfeat, type(each).__name__) for each in public)
    assert isinstance(keyword_error, fastfeat.OptionError)
    assert isinstance(keyword_error, TypeError)


@pytest.mark.parametrize("name", sorted(set(fastfeat.__all__) - {"compat", "reference"}))
def test_public_names_pickle_as_such(name):
    stored = pickle.dumps(getattr(fastfeat, name))
    texts = [argument for _, argument, _ in pickletools.genops(stored) if isinstance(argument, str)]
    assert texts == ["fastfeat", name]


def test_the_second_release_s_names_and_extractors_open():
    assert all(each is getattr(fastfeat, each.__name__) for each in load("names", "0.2.0"))
    assert load("extractors", "0.2.0") == [
        fastfeat.Fbank(num_mel_bins=40),
        fastfeat.Mfcc(num_ceps=10),
        fastfeat.Spectrogram(frame_shift=5),
        fastfeat.Plp(lpc_order=14),
        fastfeat.Pitch(min_f0=60),
        fastfeat.Vad(vad_energy_threshold=4),
        fastfeat.WhisperMel(num_mel_bins=128),
    ]
    assert load("knf_options", "0.2.0").num_ceps == 10
    samples = noise(4000, dtype=np.float32) / 32768
    fresh = faster_whisper.FeatureExtractor(feature_size=8)
    assert_same_bits(load("faster_whisper", "0.2.0")(samples), fresh(samples))


@pytest.mark.parametrize(
    ("name", "some_fields"),
    [
        ("extraction_report", {"done": 3, "failure_file": Path("ark/log/failed.txt")}),
        ("alignment_summary", {"failed": {}, "seconds": 6.186249999999999}),
        ("alignment_report", {"retried": [], "seconds": 6.1}),
        ("training_report", {"stages": ["monophones", "probabilities"], "utterances": 10}),
        ("training_progress", {"stage": "probabilities", "iteration": 1}),
        ("repair_report", {"kept": 2, "dropped": {"text": ["a-1"]}}),
        ("progress", {"done": 1, "total": 2}),
        ("record", {"id": "a-1", "text": "yes", "speaker": "a"}),
    ],
)
def test_the_second_release_s_records_open_with_every_field(name, some_fields):
    stored = load(name, "0.2.0")
    is_dataclass = dataclasses.is_dataclass(stored)
    found = dataclasses.asdict(stored) if is_dataclass else stored._asdict()
    assert {field: found[field] for field in some_fields} == some_fields
    assert repr(stored).startswith(type(stored).__name__)


def load_aligner(name):
    """It names files in /corpus/tiny. A path of the same length keeps the pickle well formed."""
    return pickle.loads(pickled(name, "0.2.0").replace(b"/corpus/tiny/", b".////////////"))


def test_the_second_release_s_aligners_open(tiny_folder):
    shutil.copy(RELEASED / "0.2.0/corpus/words.dict", ".")
    stored = load("alignment", "0.2.0")
    assert stored.words[0] == fastfeat.Interval("oh", 0.14, 0.35)
    assert repr(stored).startswith("Alignment(")
    fresh = load_aligner("aligner").align("audio/m1/00.flac", "Oh, yen: yes!")
    assert [word.label for word in fresh.words] == ["oh", "yen", "yes"]
    features = fastfeat.Mfcc.from_config("mfcc.conf")(fastfeat.read_audio("audio/m1/00.flac"))
    assert len(load_aligner("lang_aligner").align(features, "oh yen yes").words) == 3


def test_the_second_release_s_tables_open(here):
    shutil.copytree(RELEASED / "0.2.0/corpus/ark", "ark")
    index = Path("ark/feats.scp")
    index.write_text(index.read_text().replace("/corpus/", ""))
    with load("table", "0.2.0") as table, load("table_reader", "0.2.0") as reader:
        assert len(table) == 3
        assert [key for key, _ in reader] == list(table)[1:]
