"""The releases' folders stay readable, are known to be ours, and never mix old and new bits."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

import fastfeat
from support import DATA

pytestmark = pytest.mark.filterwarnings("ignore:.*older than the features")


@pytest.fixture(params=["0.1.0", "0.2.0"])
def released(here, request):
    """As if it had been made here: git keeps neither its times nor its place."""
    shutil.copytree(DATA / "released" / request.param / "corpus", here, dirs_exist_ok=True)
    for path in [*here.rglob("*.scp"), *here.rglob("owner.json")]:
        path.write_text(path.read_text().replace("/corpus/", f"{here}/"))
    for record in here.glob("*/*/.fastfeat/*/*.json"):
        stored = json.loads(record.read_text())
        for name, (_, time) in (stored.get("stamps", {}) | stored.get("published", {})).items():
            os.utime(record.parents[2] / name, ns=(time, time))
    return request.param


def test_archives_are_read_and_then_replaced_all_at_once(released):
    assert fastfeat.validate_data_dir("train", no_text=True) == []
    before = dict(fastfeat.read_table("scp:train/feats.scp"))
    assert [fastfeat.make_mfcc("train", mfcc_config=None).reused for _ in "12"] == [0, 3]
    for key, features in fastfeat.read_table("scp:train/feats.scp"):
        np.testing.assert_allclose(features, before[key], atol=0.5)
    assert not list(Path("train/data").glob("raw_mfcc_train.?.ark"))
    assert fastfeat.make_cmvn("train") == 2
    assert not Path("train/data/cmvn_train.ark").exists()


@pytest.mark.filterwarnings("ignore:npy. fastfeat did not write")
def test_stale_numpy_files_are_removed_and_a_users_kept(released, here):
    Path("npy/npy/mine.npy").write_text("the user's")
    if released == "0.1.0":  # It forgot such files.
        Path("npy/npy/gone.npy").write_text("an earlier run's")
        Path("npy/.backup").mkdir()
        Path("npy/.backup/npy.scp").write_text(f"gone {here}/npy/npy/gone.npy\n")
    os.remove("audio/b-1.flac")
    fastfeat.extract("audio", "npy", format="npy", feature_type="fbank", overwrite=released > "0.2")
    assert sorted(path.stem for path in Path("npy/npy").glob("*.npy")) == ["a-1", "a-2", "mine"]


@pytest.mark.parametrize(
    ("options", "shown"),
    [
        ({"format": "npy"}, "was fbank, is now mfcc"),
        ({"feature_type": "fbank"}, "was npy, is now ark"),
        ({"feature_type": "fbank", "format": "npy", "dither": 0}, "--dither"),
        ({"feature_type": "fbank", "format": "npy", "deltas": True}, "was 23, is now 69"),
    ],
)
def test_a_forgotten_flag_is_noticed(released, options, shown):
    with pytest.raises(fastfeat.OptionError, match=shown):
        fastfeat.extract("audio", "npy", **options)


def test_a_subset_keeps_its_archives_when_its_source_is_made_again(here):
    shutil.copytree(DATA / "released/0.2.0/corpus", here, dirs_exist_ok=True)
    for path in [*here.glob("*/[fc]*.scp"), *here.rglob("owner.json")]:
        path.write_text(path.read_text().replace("/corpus/", f"{here}/"))
    before = {key: each.tobytes() for key, each in fastfeat.read_table("scp:subset/feats.scp")}
    assert fastfeat.extract("audio", "ark").done == 3
    assert {k: v.tobytes() for k, v in fastfeat.read_table("scp:subset/feats.scp")} == before
    assert len(list(Path("ark/data").glob("raw_mfcc_ark.?.ark"))) == len(before)
