"""What a rerun replaces is ours, and whoever else reads it is named."""

import os
import shutil
import warnings
from pathlib import Path

import pytest

import fastfeat
from fastfeat import FastfeatWarning
from support import lines, write_files
from support.corpora import put


def as_bytes(index):
    return {key: matrix.tobytes() for key, matrix in fastfeat.read_table(f"scp:{index}")}


def said_by(function, *arguments, **keywords):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        function(*arguments, **keywords)
    return "\n".join(str(each.message) for each in caught)


@pytest.mark.parametrize("is_rerun", [False, True])
@pytest.mark.parametrize(
    "name",
    [
        "data/raw_mfcc_out.1.ark",
        "data/raw_mfcc_out.1.scp",
        "data/cmvn_out.ark",
        "data/cmvn_out.scp",
        "log/failed.txt",
        "log/extract.warnings",
    ],
)
def test_a_users_file_under_any_of_our_names_is_kept(here, name, is_rerun):
    put({"in/a.wav": 0})
    if is_rerun:
        fastfeat.extract("in", "out")
    put({f"out/{name}": "mine"})
    with pytest.warns(FastfeatWarning, match=Path(name).name):
        fastfeat.extract("in", "out", seed=1)
    assert lines(Path("out", name).parent / ".backup" / Path(name).name) == ["mine"]
    assert not said_by(fastfeat.extract, "in", "out", seed=2)


def test_an_edited_numpy_file_is_kept(here):
    put({"in/a.wav": 0})
    fastfeat.extract("in", "out", format="npy")
    edited = Path("out/npy/a.npy").read_bytes()[:-4] + bytes(4)
    put({"out/npy/a.npy": edited})
    os.utime("out/npy/a.npy", (1, 1))
    assert "a.npy" in said_by(fastfeat.extract, "in", "out", format="npy")
    assert Path("out/npy/.backup/a.npy").read_bytes() == edited


def test_a_replaced_list_of_statistics_is_backed_up(corpus):
    fastfeat.make_mfcc(corpus)
    put({corpus / "cmvn.scp": "s0 elsewhere.ark:3\n"})
    fastfeat.make_cmvn(corpus)
    assert lines(corpus / ".backup/cmvn.scp") == ["s0 elsewhere.ark:3"]


def test_a_copy_with_new_times_is_redone_without_backups_or_warnings(here):
    put({"in/a.wav": 0})
    fastfeat.extract("in", "a/out")
    shutil.copytree("a", "b", copy_function=shutil.copy)
    shutil.rmtree("a")
    os.rename("b", "a")
    assert not said_by(fastfeat.make_mfcc, "a/out", mfcc_config=None, compress=False)
    assert not Path("a/out/data/.backup").exists()


def test_a_folder_of_features_is_known_through_a_link(corpus):
    fastfeat.make_mfcc(corpus, None, "mfcc")
    fastfeat.make_cmvn(corpus, None, "mfcc")
    os.symlink("mfcc", "link")
    other = shutil.copytree(corpus, "b/train")
    with pytest.raises(fastfeat.OptionError, match="holds the features of"):
        fastfeat.make_mfcc(other, None, "link")
    before = as_bytes(corpus / "cmvn.scp")
    with pytest.warns(FastfeatWarning, match="cmvn_train.ark may belong to another"):
        fastfeat.make_cmvn(other, None, "link", fake=True)
    assert as_bytes(corpus / "cmvn.scp") == before


def test_a_copy_is_named_if_the_archives_that_it_reads_change(here):
    put({"in/a.wav": 0, "in/b.wav": 1})
    fastfeat.extract("in", "data/train")
    fastfeat.copy_data_dir("data/train", "data/copy")
    os.utime("in/a.wav")
    assert not said_by(fastfeat.extract, "in", "data/train")
    said = said_by(fastfeat.extract, "in", "data/train", seed=1)
    assert "copy/feats.scp" in said
    assert "copy/cmvn.scp" in said


@pytest.mark.parametrize("change", [{}, {"feature_type": "fbank"}], ids=str)
def test_archives_stay_for_as_long_as_a_copy_reads_them(here, change):
    put({"in/a.wav": 0, "in/b.wav": 1})
    fastfeat.extract("in", "data/train")
    fastfeat.copy_data_dir("data/train", "data/copy")
    before = as_bytes("data/copy/feats.scp")
    os.remove("in/b.wav")
    os.remove("data/copy/cmvn.scp")
    fastfeat.extract("in", "data/train", **change)
    assert as_bytes("data/copy/feats.scp") == before
    shutil.rmtree("data/copy")
    fastfeat.extract("in", "data/train", **change)
    assert not Path("data/train/data/raw_mfcc_train.2.ark").exists()


def test_a_shards_own_index_follows_a_moved_folder_and_comes_back_if_lost(corpus, here):
    fastfeat.make_mfcc(corpus)
    moved = Path(shutil.move(corpus, here / "audio"))
    assert fastfeat.make_mfcc(moved).reused == 40
    fastfeat.make_cmvn(moved)
    os.remove(moved / "data/raw_mfcc_train.2.scp")
    assert not said_by(fastfeat.make_mfcc, moved)
    own = [lines(moved / f"data/raw_mfcc_train.{number}.scp")[0] for number in (1, 2)]
    assert own == lines(moved / "feats.scp")[:2]


def test_what_was_made_from_older_features_is_named(corpus):
    fastfeat.extract(corpus, corpus, global_cmvn=True)
    write_files(corpus, **{"vad.scp": ""})
    said = said_by(fastfeat.make_mfcc, corpus, frame_shift=20, write_utt2num_frames=False)
    for name in ("cmvn.scp", "vad.scp", "global.cmvn", "utt2num_frames"):
        assert f"{name} is older" in said
    assert "vad.scp is older" in said_by(fastfeat.extract, corpus, corpus)


def test_a_list_that_cannot_be_written_beside_the_audio_is_named(here):
    put({"in/s/a.wav": 0, "in/spk2utt": "someone else\n"})
    assert "spk2utt is yours" in said_by(fastfeat.extract, "in", "in")
    assert lines("in/spk2utt") == ["someone else"]
