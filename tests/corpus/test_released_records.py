"""What release 0.1.0 left is reused only where it is right, and removed when it is stale."""

import json
import os
import shutil
from pathlib import Path

import pytest

import fastfeat
from support import DATA, lines


@pytest.fixture(autouse=True)
def released(here):
    shutil.copytree(DATA / "released/0.1.0/corpus", here, dirs_exist_ok=True)
    for path in [*here.rglob("*.scp"), *here.rglob("owner.json")]:
        path.write_text(path.read_text().replace("/corpus/", f"{here}/"))
    os.remove("train/cmvn.scp")
    for path in here.glob("audio/*"):
        os.utime(path, (1_700_000_000, 1_700_000_000))
    for record in here.glob("*/*/.fastfeat/*/*.json"):
        for name, (_, time) in json.loads(record.read_text()).get("stamps", {}).items():
            os.utime(record.parents[2] / name, ns=(time, time))


def keep_lines(*numbers):
    for name in ("wav.scp", "utt2spk"):
        kept = [lines(f"train/{name}")[number] for number in numbers]
        Path("train", name).write_text("\n".join(kept))


def test_a_migrated_shard_stays_reusable():
    assert [fastfeat.make_mfcc("train", mfcc_config=None).reused for _ in "12"] == [3, 3]


def test_a_shard_whose_audio_the_release_read_at_another_length_is_redone():
    record = next(Path("train/data/.fastfeat/raw_mfcc_train").glob("c6b5*.json"))
    record.write_text(record.read_text().replace("0.15000000596046448", "0.125"))
    assert fastfeat.make_mfcc("train", mfcc_config=None).reused == 2


def test_a_shard_whose_warning_the_release_did_not_keep_is_redone():
    with open("audio/a-1.wav", "r+b") as file:
        file.seek(40)
        file.write((9000).to_bytes(4, "little"))
    os.utime("audio/a-1.wav", (1_700_000_000, 1_700_000_000))
    with pytest.warns(fastfeat.FastfeatWarning, match="a-1.wav is shorter"):
        assert fastfeat.make_mfcc("train", mfcc_config=None).reused == 2


def test_its_stale_archives_are_removed_and_the_rest_reused():
    keep_lines(1, 2)
    assert fastfeat.make_mfcc("train", mfcc_config=None).reused == 2
    assert not list(Path("train/data").glob("*.1.*"))


def test_its_stale_numpy_files_are_removed_even_those_that_it_forgot(here):
    Path("npy/npy/gone.npy").write_text("an earlier run's")
    Path("npy/npy/mine.npy").write_text("the user's")
    Path("npy/.backup").mkdir()
    Path("npy/.backup/npy.scp").write_text(f"gone {here}/npy/npy/gone.npy\n")
    keep_lines(0, 1)
    fastfeat.extract("train", "npy", format="npy", feature_type="fbank")
    assert sorted(path.stem for path in Path("npy/npy").glob("*.npy")) == ["a-1", "a-2", "mine"]


def test_its_list_of_failures_is_ours_to_remove():
    Path("train/log").mkdir(exist_ok=True)
    Path("train/log/make_mfcc_train.failed").write_text("a It was missing.\n")
    fastfeat.make_mfcc("train", mfcc_config=None)
    assert not list(Path("train/log").rglob("*.failed"))
