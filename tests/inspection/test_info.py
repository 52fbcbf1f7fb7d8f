"""`info` on each kind of input."""

import json
import shutil
import tarfile
import zipfile

import numpy as np
import pytest
import soundfile

import fastfeat
from fastfeat.cli.steps.info import info
from fastfeat.inspection import archives, corpora
from support import DATA, cli


def put(path, seconds=1.0, rate=16000, channels=1, level=2000, seed=0):
    path.parent.mkdir(parents=True, exist_ok=True)
    noise = np.random.default_rng(seed).normal(0, level, (int(seconds * rate), channels))
    soundfile.write(path, noise.clip(-32768, 32767).astype(np.int16), rate)
    return path


def printed(*arguments):
    return cli("info", *arguments).stdout.decode()


def names(listed):
    return [key.split("-")[-1] for key in listed]


@pytest.fixture
def folder(here):
    put(here / "in/ana/a.wav", 0.5).with_suffix(".lab").write_text("yes")
    put(here / "in/ana/b.flac", 3, 8000, seed=1)
    put(here / "in/ben/c.wav", 4, channels=2, seed=2)
    return "in"


def test_a_folder_is_described_from_its_headers(folder, monkeypatch):
    monkeypatch.setattr(corpora, "_examine", None)
    found = fastfeat.info(folder, nj=1)
    assert (found["kind"], found["layout"], found["sampled"]) == ("corpus", "folder", False)
    assert (found["utterances"], found["speakers"], found["with_text"]) == (3, 2, 1)
    assert (found["seconds"], found["hours"]) == (7.5, 7.5 / 3600)
    assert found["sample_rates"] == {"16000": 2, "8000": 1}
    assert (found["channels"], found["formats"]) == ({"1": 2, "2": 1}, {"wav": 2, "flac": 1})
    bins = [tuple(each.values()) for each in found["lengths"]["histogram"]]
    assert bins == [(0, 1, 1), (1, 2, 0), (2, 5, 2)]
    assert found["recordings_decoded"] == 0


def test_the_command_prints_the_same_as_text_or_json(folder):
    assert json.loads(printed("--json", folder)) == fastfeat.info(folder)
    shown = [line.split() for line in printed(folder).splitlines()]
    assert ["with", "text", "1", "(33%)"] in shown
    assert ["2-5", "s", "2", "#" * 30] in shown


def test_a_manifest_shows_its_columns_splits_and_segments(here):
    put(here / "long.wav", 10)
    rows = ["path,sentence,client_id,start,end,split", "long.wav,a,x,0,2,train"]
    (here / "m.csv").write_text("\n".join([*rows, "long.wav,b,N/A,2,5,test"]))
    found = fastfeat.info("m.csv")
    wanted = {"audio": "path", "text": "sentence", "speaker": "client_id"}
    assert found["columns"].items() >= wanted.items()
    assert sorted(found["splits"]) == ["test", "train"]
    assert (found["recordings"], found["seconds"], found["without_speaker"]) == (1, 5, 1)
    assert fastfeat.info("m.csv", split="test")["seconds"] == 3


def test_a_tar_and_a_list_of_paths_are_corpora(folder, here):
    with tarfile.open("shard.tar", "w") as tar:
        tar.add("in/ben/c.wav", "c.wav")
    assert fastfeat.info("shard.tar")["seconds"] == 4
    assert fastfeat.info(["in/ana/a.wav", "in/ben/c.wav"])["seconds"] == 4.5
    (here / "list.txt").write_text("a in/ana/a.wav\n")
    assert fastfeat.info("list.txt")["seconds"] == 0.5


def test_a_large_corpus_is_sampled_and_says_so(here, monkeypatch, capsys):
    monkeypatch.setattr(corpora, "MOST_HEADERS", 2)
    for number in range(5):
        put(here / f"in/{number}.wav", seed=number)
    found = fastfeat.info("in", nj=1)
    assert (found["sampled"], found["recordings_opened"], found["seconds"]) == (True, 2, 5)
    assert info.main(["--nj=1", "in"]) == 0
    assert "3 lengths estimated" in capsys.readouterr().out
    assert not fastfeat.info("in", check=True, nj=1)["sampled"]


def test_check_lists_each_problem_by_id(here):
    put(here / "in/fine.wav").with_suffix(".lab").write_text("a few words are said")
    shutil.copy("in/fine.wav", "in/twice.wav")
    soundfile.write("in/twice_flac.flac", *soundfile.read("in/fine.wav", dtype="int16"))
    put(here / "in/loud.wav", level=20000, seed=1)
    tone = np.sin(np.arange(16000) / 20) * 25000
    soundfile.write("in/tone.wav", tone.astype(np.int16), 16000)
    soundfile.write("in/flat.wav", tone.clip(-15000, 15000).astype(np.int16), 16000)
    put(here / "in/quiet.wav", level=1)
    put(here / "in/soft.wav", level=30)
    put(here / "in/wordy.wav", seed=2).with_suffix(".lab").write_text("word " * 10)
    cut = put(here / "in/cut.wav", seed=3)
    cut.write_bytes(cut.read_bytes()[:20000])
    cut.with_suffix(".lab").write_text("yes")
    (here / "in/junk.wav").write_bytes(b"no audio here")
    with pytest.warns(fastfeat.FastfeatWarning):
        found = fastfeat.info("in", check=True, nj=1)
    assert {kind: names(listed) for kind, listed in found["problems"].items()} == {
        "cut": ["cut"],
        "silent": ["quiet"],
        "clipped": ["flat", "loud"],
        "duplicated": ["twice", "twice_flac"],
        "too_short": ["wordy"],
    }
    assert names(found["unreadable"]) == ["junk"]
    assert "twice: It has the same samples as fine." in printed("--check", "in")


def test_a_command_in_a_list_is_not_run(here):
    (here / "wav.scp").write_text("a touch ran |\n")
    (here / "feats.scp").write_text("a x.ark:2\nb touch ran |\n")
    for name in ("wav.scp", "feats.scp"):
        cli("info", name, status=1)
    assert not (here / "ran").exists()


@pytest.fixture
def archive(here):
    matrices = {f"u{n}": np.ones((n, 3), np.float32) for n in range(4)}
    matrices["u2"][0, 0] = np.nan
    with fastfeat.write_table("ark,scp:f.ark,f.scp") as table:
        for key, matrix in matrices.items():
            table[key] = matrix


@pytest.mark.parametrize("name", ["f.ark", "f.scp", "ark:f.ark", "scp:f.scp"])
def test_an_archive_shows_its_entries_and_faults(archive, name):
    found = fastfeat.info(name, check=True)
    assert (found["kind"], found["entries"], found["frames"]) == ("archive", 4, 6)
    assert (found["dimensions"], found["types"]) == ({"3": 3}, {"float32 matrix": 4})
    problems = {kind: list(listed) for kind, listed in found["problems"].items()}
    assert problems == {"empty": ["u0"], "not_finite": ["u2"], "duplicated": []}


def test_a_long_scp_is_sampled_and_a_cut_archive_is_reported(archive, here, monkeypatch):
    monkeypatch.setattr(archives, "MOST_ENTRIES", 2)
    found = fastfeat.info("f.scp")
    assert (found["sampled"], found["entries"], found["entries_read"]) == (True, 4, 2)
    (here / "f.ark").write_bytes((here / "f.ark").read_bytes()[:-4])
    assert list(fastfeat.info("f.ark")["unreadable"]) == ["after u2"]
    assert list(fastfeat.info("f.scp", check=True)["unreadable"]) == ["u3"]


def test_a_data_directory_shows_its_features_too(folder):
    cli("extract", "--feature-type=fbank", "--sample-rate=16000", folder, "out")
    found = fastfeat.info("out")
    assert (found["layout"], found["features"]["dimensions"]) == ("kaldi", {"23": 3})
    assert "23 (3)" in printed("out")


def test_models_of_each_form(here):
    kaldi = fastfeat.info(DATA / "tiny/model")
    assert (kaldi["format"], kaldi["pdfs"], kaldi["gaussians"]) == ("kaldi", 32, 120)
    assert fastfeat.info(DATA / "tiny/model/final.mdl")["pdfs"] == 32
    mfa = fastfeat.info(path := DATA / "released/0.2.0/corpus/trained/model.zip")
    assert (mfa["format"], mfa["context"], mfa["sample_rate"]) == ("mfa", "monophones", 16000)
    assert mfa["phone_names"] == ["a", "i", "k", "m", "s", "sil", "spn", "u"]
    with zipfile.ZipFile(path) as zipped:
        zipped.extractall("unpacked")
    assert fastfeat.info("unpacked") == mfa
    assert "a i k m s sil spn u" in printed(path)


@pytest.mark.parametrize("name", ["words.dict", "lexicon.txt"])
def test_a_dictionary_counts_its_words_and_phones(here, name):
    text = "\ufeff;;; note\r\nthe\tð ə\r\nthe\t0.5\tð i\r\n\r\na ə\r\na ə\r\nbad 2.5 ə\r\n"
    (here / name).write_text(text, encoding="utf-8")
    found = fastfeat.info(name, check=True)
    assert (found["kind"], found["words"], found["pronunciations"]) == ("dictionary", 2, 3)
    assert (found["phone_counts"], found["with_probability"]) == ({"ə": 3, "ð": 2, "i": 1}, 1)
    assert (list(found["unreadable"]), list(found["problems"]["duplicated"])) == (["bad"], ["a"])


@pytest.mark.parametrize(
    "content", ["path\ttext\nwavs/a.wav\tgood day\n", "wavs/a.wav|good day\n", "a|good day\n"]
)
def test_a_manifest_of_short_words_is_no_dictionary(here, content):
    put(here / "wavs/a.wav")
    (here / "list.txt").write_text(content)
    assert fastfeat.info("list.txt", nj=1)["with_text"] == 1


def test_a_flac_file_that_is_cut_is_listed_as_cut(here):
    put(here / "in/fine.flac")
    cut = put(here / "in/cut.flac", seed=1)
    cut.write_bytes(cut.read_bytes()[:20000])
    found = fastfeat.info("in", check=True, nj=1)
    assert (names(found["problems"]["cut"]), found["unreadable"]) == (["cut"], {})


def test_a_segment_outside_its_recording_adds_no_hours(here):
    put(here / "a.wav", 3)
    (here / "m.csv").write_text("id,path,start,end\nms,a.wav,1000,2000\nfine,a.wav,1,2\n")
    found = fastfeat.info("m.csv", nj=1)
    assert (found["seconds"], list(found["unreadable"])) == (1, ["ms"])


def test_a_bad_rows_place_is_shown_once(here):
    put(here / "a.wav")
    (here / "m.csv").write_text("path,start,end\na.wav,0,0.5\na.wav,2,1\n")
    assert printed("m.csv").count("m.csv:3") == 1
