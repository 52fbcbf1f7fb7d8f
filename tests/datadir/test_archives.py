"""validate-data-dir looks into the archives, and fix-data-dir follows them when they move."""

import os
import shutil
from pathlib import Path

import pytest

import fastfeat
from fastfeat.datadir import archives
from support import cli, lines
from support.corpora import put

pytestmark = pytest.mark.filterwarnings("ignore:.*older than the features")


@pytest.fixture(autouse=True)
def made(here):
    put({f"top/all/{speaker}/{n}.wav": n for speaker in "ab" for n in range(2)})
    fastfeat.extract("top/all", "top/all", nj=1)


def problems(folder="top/all"):
    return "\n".join(fastfeat.validate_data_dir(folder, no_text=True, no_feats=True))


def file_of(index):
    return lines(index)[-1].split()[1].partition(":")[0]


@pytest.mark.parametrize("index", ["feats.scp", "cmvn.scp", "vad.scp", "npy.scp"])
def test_an_archive_that_is_cut_or_gone(index):
    fastfeat.make_vad("top/all", vad_config=None, nj=1)
    if index == "npy.scp":
        fastfeat.extract("top/all", "top/all", format="npy", overwrite=True, nj=1)
    assert not problems()
    path = file_of(f"top/all/{index}")
    os.truncate(path, os.path.getsize(path) - 1)
    assert f"{index}:{len(lines(f'top/all/{index}'))}: {path} is cut short" in problems()
    os.remove(path)
    assert f"there is no {path}" in problems()
    cli("validate-data-dir", "--no-text", "--no-feats", "--no-archives", "top/all")


def test_statistics_and_vad_of_earlier_features():
    fastfeat.make_vad("top/all", vad_config=None, nj=1)
    fastfeat.make_mfcc("top/all", mfcc_config=None, seed=1, nj=1)
    assert "cmvn.scp:1: the entries of a, b were made from other features" in problems()
    assert "Run make-vad again" in problems()


def test_outdated_statistics_are_told_from_their_origin():
    def is_outdated():
        cmvn, feats = (
            [line.split()[1] for line in lines(f"top/all/{n}.scp")] for n in ("cmvn", "feats")
        )
        return archives.is_outdated(cmvn, feats)

    assert not is_outdated()
    fastfeat.make_mfcc("top/all", mfcc_config=None, seed=1, nj=1)
    assert is_outdated()


@pytest.mark.parametrize(
    ("options", "cause"), [({"num_ceps": 5}, "for 13 columns"), ({"use_energy": False}, "of other")]
)
def test_statistics_without_an_origin_are_summed_anew(options, cause):
    cli(
        "compute-cmvn-stats",
        "--spk2utt=ark:top/all/spk2utt",
        "scp:top/all/feats.scp",
        "ark,scp:c,s",
    )
    shutil.copy("s", "top/all/cmvn.scp")
    assert not problems()
    fastfeat.make_mfcc("top/all", mfcc_config=None, nj=1, **options)
    assert f"a's statistics are {cause}" in problems()


@pytest.mark.parametrize("options", [{}, {"fake": True}, {"fake_dims": [1]}], ids=str)
def test_subsets_and_renamed_copies_keep_valid_statistics(options):
    fastfeat.make_cmvn("top/all", **options)
    fastfeat.subset_data_dir("top/all", "part", 3)
    fastfeat.copy_data_dir("part", "copy", spk_prefix="x", utt_prefix="x")
    fastfeat.combine_data("both", ["part", "copy"])
    assert not problems("both")


@pytest.mark.parametrize("moved", ["top", "top/all"])
def test_a_moved_directory_is_recognised_and_repaired(moved):
    fastfeat.make_cmvn("top/all", None, f"{moved}/cmvn")
    os.rename(moved, "new")
    folder = "top/all".replace(moved, "new")
    assert "Run fix-data-dir to repair the paths" in problems(folder)
    with pytest.raises(fastfeat.FileError, match="was moved, fix-data-dir repairs"):
        next(iter(fastfeat.read_table(f"scp:{folder}/feats.scp")))
    assert "paths of 10 entries" in cli("fix-data-dir", folder).stderr
    assert not problems(folder)
    assert Path(file_of(f"{folder}/wav.scp")).exists()
    assert fastfeat.extract(folder, folder, nj=1).done == 4


def test_the_user_can_say_where_files_went(here):
    fastfeat.subset_data_dir("top/all", "part", 2)
    os.rename("top/all", "top/renamed")
    assert "`moved_from` and `moved_to`" in problems("part")
    assert fastfeat.fix_data_dir("part", moved_from=here / "top/al", moved_to="top").moved == 0
    cli("fix-data-dir", f"--moved-from={here}/top/all", "--moved-to=top/renamed", "part")
    assert not problems("part")
