"""An index reads what it always did or fails, and only a finished result replaces one."""

import os
import shutil
import warnings
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import soundfile

import fastfeat
from fastfeat import FastfeatWarning
from support import cli, editing, lines, write_files
from support.corpora import put


def as_bytes(index):
    return {key: matrix.tobytes() for key, matrix in fastfeat.read_table(f"scp:{index}")}


def snapshot(folder):
    paths = (path for path in Path(folder).rglob("*") if path.is_file())
    return {p: p.read_bytes() for p in paths if not {".fastfeat", "log"} & {*p.parts}}


def said_by(function, *arguments, **keywords):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        function(*arguments, **keywords)
    return "\n".join(str(each.message) for each in caught)


@pytest.mark.filterwarnings("ignore:.*older than the features")
@pytest.mark.parametrize("index", ["feats.scp", "cmvn.scp", "vad.scp"])
def test_a_stale_index_never_reads_another_utterance(here, index):
    put({f"in/{n:02}.wav": n for n in range(64)})

    def run():
        fastfeat.extract("in", "data/all", nj=1)
        fastfeat.make_vad("data/all", vad_config=None, nj=1)

    run()
    fastfeat.subset_data_dir("data/all", "far/dev", 4, first=True)
    before = as_bytes(f"far/dev/{index}")
    os.remove("in/00.wav")
    run()
    with pytest.raises(fastfeat.FileError, match="No such file"):
        fastfeat.open_table(f"scp:far/dev/{index}")["00"]
    if index == "feats.scp":
        assert fastfeat.open_table("scp:far/dev/feats.scp")["03"].tobytes() == before["03"]


@pytest.mark.parametrize("has_links", [True, False])
def test_a_stale_index_of_numpy_files_reads_what_it_did_or_fails(here, monkeypatch, has_links):
    if not has_links:
        monkeypatch.setattr(os, "link", mock.Mock(side_effect=PermissionError))
    put({"in/a.wav": 0, "in/b.wav": 1})
    fastfeat.extract("in", "data/all", format="npy")
    before = np.load("data/all/npy/a.npy")
    for subset in ("data/near", "far/dev"):
        fastfeat.subset_data_dir("data/all", subset, 1, first=True)
    stale = lines("far/dev/npy.scp")[0].removeprefix("a ")
    put({"in/a.wav": 2})
    fastfeat.extract("in", "data/all", format="npy")
    assert np.array_equal(np.load(stale), before)  # Since the neighbour reads it too.
    newest = np.load(lines("data/all/npy.scp")[0].removeprefix("a "))
    assert np.array_equal(np.load("data/all/npy/a.npy"), newest)
    assert not np.array_equal(newest, before)
    shutil.rmtree("data/near")
    fastfeat.extract("in", "data/all", format="npy")
    assert sorted(os.listdir("data/all/npy")) == ["a.npy", "b.npy"]
    assert "there is no" in str(fastfeat.validate_data_dir("far/dev", no_text=True, no_feats=True))


@pytest.mark.parametrize("row", ['{"audio": "audio/gone/s0-00.wav"}', '{"audio": "audio/s0-'])
def test_an_utterance_that_fails_now_keeps_its_features(corpus, row):
    rows = [f'{{"audio": "{path}"}}' for path in sorted(Path("audio").iterdir())]
    put({"m.jsonl": "\n".join(rows)})
    fastfeat.extract("m.jsonl", "out", nj=1)
    before = snapshot("out")
    put({"m.jsonl": "\n".join([*rows[1:], row])})
    said = cli("extract", "--nj=1", "m.jsonl", "out", status=1).stderr
    assert "would be lost for s0-00," in said
    assert "--overwrite" in said
    assert snapshot("out") == before
    assert fastfeat.extract("m.jsonl", "out", nj=1, overwrite=True).dropped == 1
    put({"m.jsonl": "\n".join([*rows[2:], row])})  # One that is taken out may go.
    assert fastfeat.extract("m.jsonl", "out", nj=1).dropped == 1


def test_the_same_features_keep_their_names(here):
    put({"in/a.wav": 0})
    fastfeat.extract("in", "out")
    before = snapshot("out")
    os.utime("in/a.wav", (1, 1))
    assert fastfeat.extract("in", "out").reused == 0
    assert snapshot("out") == before


@pytest.mark.parametrize("change", [{"seed": 1}, {"feature_type": "fbank"}], ids=str)
def test_archives_stay_for_as_long_as_a_neighbour_reads_them(here, change):
    put({"in/a.wav": 0, "in/b.wav": 1})
    fastfeat.extract("in", "data/train")
    fastfeat.copy_data_dir("data/train", "data/copy")
    before = as_bytes("data/copy/feats.scp"), as_bytes("data/copy/cmvn.scp")
    fastfeat.extract("in", "data/train", overwrite=True, **change)
    assert (as_bytes("data/copy/feats.scp"), as_bytes("data/copy/cmvn.scp")) == before
    shutil.rmtree("data/copy")
    fastfeat.extract("in", "data/train", **change)
    assert len(list(Path("data/train/data").glob("*.ark"))) == 3


@pytest.mark.parametrize(
    "run",
    [
        lambda **more: fastfeat.extract("train", "out", **more),
        lambda **more: fastfeat.extract("train", "out", format="npy", **more),
        lambda **more: fastfeat.extract("train", "out", overwrite=True, **more),
        lambda **more: fastfeat.make_mfcc("train", None, "out", **more),
    ],
)
def test_a_run_that_fails_leaves_the_earlier_result_whole(corpus, here, run):
    run(nj=1)
    os.mkdir("away")
    for path in Path("audio").glob("s[01]*"):
        path.rename(f"away/{path.name}")
    before = snapshot(here)
    with pytest.raises(fastfeat.InputError, match=r"Only 20 of 40 .* left as they were"):
        run(nj=1)
    assert snapshot(here) == before


def test_a_first_run_that_fails_leaves_what_it_has_for_a_better_one_to_replace(corpus):
    for key in ("s0-00", "s0-01", "s0-02", "s0-03"):
        os.rename(f"audio/{key}.wav", key)
    for done in (36, 37):
        with pytest.raises(fastfeat.InputError, match=f"Only {done} of 40"):
            fastfeat.extract(corpus, "out", seed=done)
        assert len(lines("out/feats.scp")) == done
        os.rename(f"s0-0{done - 36}", f"audio/s0-0{done - 36}.wav")
    os.remove("audio/s1-10.wav")
    with pytest.raises(fastfeat.InputError, match="left as they were"):
        fastfeat.extract(corpus, "out", seed=37)


@pytest.mark.parametrize(
    ("flags", "shown"),
    [
        ("--feature-type=fbank", "--feature-type: was fbank, is now mfcc"),
        ("--num-ceps=5", "--num-ceps: was 5, is now the default"),
        ("--deltas=true", "--deltas: was true"),
        ("--speed=0.9,1.0", "--speed: was 0.9,1.0"),
        ("--format=npy", "--format: was npy, is now ark"),
        ("--stack-step=2", "--stack-step: was 2"),
        ("--mix-down=false", "--mix-down: was false"),
    ],
)
def test_a_forgotten_flag_stops_the_run_and_is_shown(here, flags, shown):
    put({"in/a.wav": 0})
    cli("extract", flags, "in", "out")
    before = snapshot("out")
    said = cli("extract", "in", "out", status=1).stderr
    assert shown in said
    assert "--overwrite" in said
    assert snapshot("out") == before
    assert "16000 Hz, mfcc of dimension 13, in" in cli("extract", "--overwrite", "in", "out").stderr
    assert len(list(Path("out").rglob("*.ark"))) == 2


def test_a_users_list_stays_where_it_is(here):
    put({"in/a.wav": 0, "in/a.txt": "typed", "out/text": "a mine\n", "out/spk2gender": "a f\n"})
    with pytest.raises(fastfeat.FileError, match="holds text, which fastfeat did not write"):
        fastfeat.extract("in", "out")
    os.remove("in/a.txt")
    fastfeat.extract("in", "out")
    assert (lines("out/text"), lines("out/spk2gender")) == (["a mine"], ["a f"])
    with pytest.warns(FastfeatWarning, match="spk2gender, text"):
        fastfeat.extract("in", "out", overwrite=True)
    assert lines("out/.backup/text") == ["a mine"]


def test_anothers_features_are_not_replaced_unasked(here):
    put({"in/a.wav": 0, "out/feats.scp": "a kaldis.ark:2\n"})
    with pytest.raises(fastfeat.OptionError, match="scp was not written by fastfeat"):
        fastfeat.extract("in", "out", format="npy")


def test_a_log_goes_beside_a_users_file(corpus):
    put({"out/log/failed.txt": "mine", "audio/s0-00.wav": "not audio"})
    report = fastfeat.extract(corpus, "out")
    assert (lines("out/log/failed.txt"), len(lines(report.failure_file))) == (["mine"], 1)


def test_an_edited_numpy_file_is_kept(here):
    put({"in/a.wav": 0})
    fastfeat.extract("in", "out", format="npy")
    np.save("out/npy/a.npy", np.load("out/npy/a.npy") + 1)
    os.utime("out/npy/a.npy", (1, 1))
    with pytest.raises(fastfeat.FileError, match=r"npy/a\.npy"):
        fastfeat.extract("in", "out", format="npy")


@pytest.mark.parametrize("name", ["utt2dur", "global.cmvn"])
def test_an_input_under_one_of_our_names_is_never_replaced(here, name):
    put({"a.wav": 0, f"out/{name}": "--dither=0\n"})
    with pytest.raises(fastfeat.OptionError, match="is an input"):
        fastfeat.extract("a.wav", "out", config=f"out/{name}", global_cmvn=True, overwrite=True)
    assert lines(f"out/{name}") == ["--dither=0"]


@pytest.mark.parametrize("link", ["data", "log", "conf", ".backup", ".fastfeat", ".fastfeat/mfcc"])
def test_a_link_in_a_data_directory_is_not_followed(corpus, here, link):
    put({"mine/staged/thesis": "precious", "mine/a.record": "too", corpus / "utt2dur": "old"})
    (corpus / link).parent.mkdir(exist_ok=True)
    os.symlink(here / "mine", corpus / link)
    before = snapshot("mine")
    with pytest.raises(fastfeat.FileError, match="is a link"):
        fastfeat.make_mfcc(corpus, nj=1)
    assert snapshot("mine") == before


def test_a_link_that_the_user_names_is_followed(corpus, here):
    os.mkdir("disk"), os.symlink(here / "disk", corpus / "data")
    fastfeat.make_mfcc(corpus, None, corpus / "data", nj=1)
    assert list(Path("disk").glob("*.ark"))


def test_no_step_takes_a_url_for_a_folder(corpus, here):
    fastfeat.make_mfcc(corpus, nj=1)
    url = "s3://bucket/out"
    for run in (
        lambda: fastfeat.extract(corpus, url),
        lambda: fastfeat.make_mfcc(corpus, url),
        lambda: fastfeat.make_mfcc(corpus, None, url),
        lambda: fastfeat.make_cmvn(corpus, None, url),
        lambda: fastfeat.subset_data_dir(corpus, url, 1),
        lambda: fastfeat.combine_data(url, [corpus]),
    ):
        with pytest.raises(fastfeat.OptionError, match="outputs must be local"):
            run()
    assert not Path("s3:").exists()


def test_a_replaced_list_of_statistics_is_backed_up(corpus):
    fastfeat.make_mfcc(corpus)
    put({corpus / "cmvn.scp": "s0 elsewhere.ark:3\n"})
    fastfeat.make_cmvn(corpus)
    assert lines(corpus / ".backup/cmvn.scp") == ["s0 elsewhere.ark:3"]


def test_kaldis_steps_keep_features_of_another_type(corpus):
    fastfeat.make_mfcc(corpus, nj=1)
    before = as_bytes(corpus / "feats.scp")
    fastfeat.make_fbank(corpus, nj=1)
    assert as_bytes(corpus / ".backup/feats.scp") == before


def test_a_copy_with_new_times_is_still_ours(here):
    put({"in/a.wav": 0})
    fastfeat.extract("in", "out", format="npy")
    shutil.copytree("out", "copy", copy_function=shutil.copy)
    assert fastfeat.extract("in", "copy", format="npy").reused == 1
    assert lines("copy/npy.scp")[0].startswith(f"a {here}/copy/data/a.")


def test_directories_of_one_name_share_a_folder_of_archives(corpus):
    other = shutil.copytree(corpus, "b/train")
    for data in (corpus, other):
        fastfeat.make_mfcc(data, "log", "mfcc", nj=1)
    before = as_bytes(corpus / "feats.scp")
    fastfeat.make_mfcc(other, "log", "mfcc", nj=1, seed=1)
    assert as_bytes(corpus / "feats.scp") == before
    assert len(list(Path("mfcc").glob("*.ark"))) == 80


def test_old_archives_go_only_once_the_index_has_stopped_naming_them(corpus, here):
    fastfeat.make_mfcc(corpus, None, "mfcc", nj=1)
    before = as_bytes(corpus / "feats.scp")
    put({corpus / "frame_shift": "in the way"})
    os.symlink(here, corpus / ".backup")  # Which stops the data directory's commit.
    (corpus / "feats.scp").write_text((corpus / "feats.scp").read_text() + "\n")
    with pytest.raises(fastfeat.FileError, match="is a link"):
        fastfeat.make_mfcc(corpus, None, "mfcc", nj=1, seed=1)
    assert as_bytes(corpus / "feats.scp") == before


def test_what_was_made_from_older_features_is_named(corpus):
    fastfeat.extract(corpus, corpus, global_cmvn=True)
    write_files(corpus, **{"vad.scp": ""})
    said = said_by(fastfeat.make_mfcc, corpus, frame_shift=20, write_utt2num_frames=False)
    for name in ("cmvn.scp", "vad.scp", "global.cmvn", "utt2num_frames"):
        assert f"{name} is older" in said


def test_a_users_file_beside_the_audio_is_not_taken_into_the_result(here):
    put({"in/s/a.wav": 0, "in/spk2utt": "someone else\n"})
    with pytest.raises(fastfeat.FileError, match="holds spk2utt"):
        fastfeat.extract("in", "in")
    assert lines("in/spk2utt") == ["someone else"]


@pytest.mark.parametrize("speed", [None, (0.9, 1.1)])
def test_another_corpus_replaces_features_only_when_told_to(here, speed):
    put({"train/a.wav": 0, "train/b.wav": 1, "test/c.wav": 2})
    fastfeat.extract("train", "out", speed=speed)
    before = snapshot("out")
    with pytest.raises(fastfeat.FileError, match=r"another corpus or split.*`overwrite`"):
        fastfeat.extract("test", "out", speed=speed)
    assert snapshot("out") == before
    os.rename("train", "moved")
    assert not fastfeat.extract("moved", "out", speed=speed).dropped
    assert fastfeat.extract("test", "out", speed=speed, overwrite=True).dropped


def test_a_shared_id_makes_the_same_corpus_only_if_its_audio_may_be_a_copy(here):
    put({"train/0.wav": 0})
    shutil.copytree("train", "copy"), os.mkdir("test")
    soundfile.write("test/0.wav", np.ones(12_345, np.int16), 16000)
    fastfeat.extract("train", "out")
    fastfeat.extract("copy", "out")
    with pytest.raises(fastfeat.FileError, match="another corpus or split"):
        fastfeat.extract("test", "out")


@pytest.mark.parametrize("speed", [None, (0.9, 1.1)])
def test_the_same_files_under_other_ids_are_the_same_corpus(here, speed):
    put({"in/a.wav": 0, "old.csv": "id,audio\nx,in/a.wav\n", "new.csv": "id,audio\ny,in/a.wav\n"})
    fastfeat.extract("old.csv", "out", speed=speed)
    fastfeat.extract("new.csv", "out", speed=speed)
    assert {key[-1] for key in as_bytes("out/feats.scp")} == {"y"}


def test_a_link_to_a_drive_that_is_not_mounted_is_named_on_a_first_run(here):
    put({"in/a.wav": 0})
    os.symlink("/no/such/drive", "in/drive")
    assert "lead nowhere (1)" in said_by(fastfeat.extract, "in", "out")


@pytest.mark.filterwarnings("ignore:.*passed over")
@pytest.mark.parametrize("is_link", [False, True])
def test_a_folders_drive_that_is_not_mounted_costs_no_features(here, is_link):
    put({"in/a/0.wav": 0} | {f"in/drive/b/{n}.wav": n for n in range(10)})
    if is_link:
        os.rename("in/drive", "disk"), os.symlink("../disk", "in/drive")
    fastfeat.extract("in", "out", nj=1)
    os.rename("disk" if is_link else "in/drive/b", "away")
    with pytest.raises(fastfeat.FileError, match="in/drive held 10 of the recordings"):
        fastfeat.extract("in", "out", nj=1)
    assert len(as_bytes("out/feats.scp")) == 11
    assert fastfeat.extract("in", "out", nj=1, overwrite=True).dropped == 10


@pytest.mark.parametrize(
    ("function", "arguments", "edited"),
    [
        (fastfeat.extract, ("in", "out"), "in/a.txt"),
        (fastfeat.extract, ("m.csv", "out"), "m.csv"),
        (fastfeat.extract, ("Libri", "out"), "Libri/1/2/1-2.trans.txt"),
        (fastfeat.extract, ("train", "out"), "train/text"),
        (fastfeat.make_mfcc, ("train",), "train/wav.scp"),
    ],
)
def test_a_list_or_transcript_that_changes_during_a_run_stops_it(
    corpus, function, arguments, edited
):
    put({"in/a.wav": 0, "in/a.txt": "old", "m.csv": "audio,text\nin/a.wav,old\n"})
    put({"Libri/1/2/1-2-0.flac": 0, "Libri/1/2/1-2.trans.txt": "1-2-0 OLD\n"})
    with pytest.raises(fastfeat.FileError, match=f"{edited} changed during the run"):
        function(*arguments, nj=1, progress=editing(edited))
    assert not Path(arguments[-1], "feats.scp").exists()
    assert function(*arguments, nj=1).reused
