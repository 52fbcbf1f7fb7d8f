"""The four rules of an output folder, and the migration of older records."""

import errno
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

import fastfeat
from fastfeat._base import files
from fastfeat._base.output_dir import OutputDir, read_manifest
from support import DATA, lines, write_files


def write(folder, contents, job="job", **keywords):
    with OutputDir(folder, job, **keywords) as out:
        for name, text in contents.items():
            (out.write_index if name == "index" else out.write)(name, text.encode())


def visible(folder):
    paths = (path for path in Path(folder).rglob("*") if path.is_file())
    found = {path.relative_to(folder).as_posix(): path for path in paths}
    return {name: path.read_text() for name, path in found.items() if ".fastfeat" not in name}


def test_a_rerun_removes_what_it_no_longer_writes_unless_that_was_edited(here):
    write(write_files(here / "a", mine="0"), {"kept": "1", "sub/stale": "2", "edited": "3"})
    write("a", {"others": "6"}, job="other")
    folder = write_files(shutil.copytree(here / "a", here / "copy"), edited="4")
    write(folder, {"kept": "5"})
    assert visible(folder) == {"mine": "0", "kept": "5", "edited": "4", "others": "6"}
    assert not (folder / "sub").exists()


def test_a_kept_file_stays_ours(here):
    write("out", {"a": "1"})
    with OutputDir("out", "job") as out:
        out.keep("a")
    assert visible("out") == {"a": "1"}
    write("out", {})
    assert visible("out") == {}


def test_a_users_file_in_the_way_stops_the_run_or_is_backed_up(here):
    write_files(here / "out", a="mine")
    with pytest.raises(fastfeat.FileError, match="holds a, which fastfeat did not write"):
        write("out", {"b": "ours", "a": "ours"})
    assert os.listdir("out") == ["a"]
    with pytest.warns(fastfeat.FastfeatWarning, match="now in .backup"):
        write("out", {"a": "ours"}, overwrite=True)
    assert visible("out") == {"a": "ours", ".backup/a": "mine"}


def test_a_failed_run_changes_nothing(here):
    write("out", {"a": "1", "b": "2"})
    for folder in ("out", "new/out"):
        with pytest.raises(KeyError), OutputDir(folder, "job") as out:  # noqa: PT012
            out.write("a", b"3")
            raise KeyError
    assert (visible("out"), os.listdir()) == ({"a": "1", "b": "2"}, ["out"])


@pytest.mark.parametrize("renames", range(5))
def test_a_kill_leaves_no_index_over_a_mixture_and_all_files_ours(here, monkeypatch, renames):
    old, new = ({name: name + run for name in ("a", "b", "index")} for run in "12")
    write("out", old)
    real, left = os.replace, iter(range(renames))

    def replace(*paths):
        if next(left, None) is None:
            raise KeyboardInterrupt
        real(*paths)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(os, "replace", replace)
        write("out", new)
        raise KeyboardInterrupt
    assert visible("out") in (old, new) or "index" not in visible("out")
    write("out", {"a": "3"})
    assert visible("out") == {"a": "3"}


def test_an_input_is_neither_replaced_nor_removed(here):
    write("out", {"a": "1"})
    os.symlink("out/a", "link")
    with pytest.raises(fastfeat.OptionError, match="out/a is an input"):
        write("out", {"a": "2"}, inputs=["link"], overwrite=True)
    write("out", {}, inputs=["link"])
    assert visible("out") == {"a": "1"}


def test_free_names_pass_by_whatever_is_not_this_jobs(here):
    write("out", {"own.x": "", "edited.x": "", "input.x": ""})
    write("out", {"other.x": ""}, job="other")
    write_files(here / "out", **{"edited.x": "1", "edited_aligned.x": "1"})
    with OutputDir("out", "job", inputs=["out/input.x"]) as out:
        found = [out.free_name(f"{stem}.x") for stem in ("own", "edited", "input", "other", "own")]
        long = [out.free_name("é" * 126 + end + ".TextGrid") for end in "ab"]
        for name in long:
            out.write(name, b"")
    wanted = ["edited_aligned2.x", "input_aligned.x", "other_aligned.x", "own_aligned.x"]
    assert (found, out.displaced) == (["own.x", *wanted], wanted)
    assert len(list(Path("out").glob("é*.TextGrid"))) == 2


def test_a_file_that_is_right_already_is_not_replaced(here):
    write("out", {"a": "1", "b": "1"})
    before = os.stat("out/a").st_ino
    write("out", {"a": "1", "b": "2"})
    assert os.stat("out/a").st_ino == before


@pytest.mark.parametrize("link", [".fastfeat", ".fastfeat/job", ".backup", "sub"])
def test_nothing_is_written_or_removed_through_a_link(here, link):
    write_files(here / "mine/staged", a="precious")
    write_files(here / "out", b="in the way")
    Path("out", link).parent.mkdir(exist_ok=True)
    os.symlink(here / "mine", Path("out", link))
    with pytest.raises(fastfeat.FileError, match="is a link"):
        write("out", {"sub/a": "ours", "b": "ours"}, overwrite=True)
    assert (visible("mine"), lines("out/b")) == ({"staged/a": "precious"}, ["in the way"])


def test_a_link_under_a_files_name_is_set_aside_and_its_target_left(here):
    write_files(here, mine="precious")
    os.mkdir("out"), os.symlink("../mine", "out/a")
    with pytest.warns(fastfeat.FastfeatWarning):
        write("out", {"a": "ours"}, overwrite=True)
    assert (lines("mine"), lines("out/a")) == (["precious"], ["ours"])


def test_a_folder_that_became_a_link_is_not_cleared(here):
    write("out", {"sub/a": "1"})
    os.rename("out/sub", "mine"), os.symlink("../mine", "out/sub")
    write("out", {})
    assert visible("mine") == {"a": "1"}


def test_a_manifest_cannot_lead_out_of_its_folder(here):
    write("out", {"a": "1"})
    write_files(here, a="1")
    path = here / "out/.fastfeat/manifest.json"
    path.write_text(path.read_text().replace('"a"', '"../a"'))
    write("out", {})
    assert lines("a") == ["1"]
    with pytest.raises(fastfeat.OptionError, match="cannot be the name"):
        write("out", {"../a": "2"})
    path.write_text(json.dumps({"version": 2}))
    with pytest.raises(fastfeat.InputError, match="later fastfeat"):
        write("out", {})


@pytest.mark.parametrize("url", ["s3://bucket/out", Path("gs://bucket"), "simplecache::s3://b/o"])
def test_a_url_is_no_folder(here, url):
    with pytest.raises(fastfeat.OptionError, match="outputs must be local"):
        write(url, {"a": "1"})
    assert not os.listdir()


def test_an_empty_name_is_not_the_current_folder(here):
    with pytest.raises(fastfeat.OptionError, match="is empty"):
        write("", {"a": "1"})


def test_jobs_that_share_a_folder_keep_each_others_records(here):
    with OutputDir("out", "one", shared=True) as out:
        write("out", {"b": "2"}, job="two", shared=True)
        out.write("a", b"1")
    assert {name: each.job for name, each in read_manifest(here / "out").files.items()} == {
        "a": "one",
        "b": "two",
    }


def test_a_short_write_is_an_error_even_for_numpy(here):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(fastfeat.FileError, match="too large"), files.writing(here / "a") as f:
            np.save(f, np.zeros(200))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not os.listdir()


def test_a_file_system_without_locks_gets_a_warning(here, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", refuse)
    with pytest.warns(fastfeat.FastfeatWarning, match="has no locks") as caught:
        write(here, {"a": "done"})
    assert (visible(here), len(caught)) == ({"a": "done"}, 1)


LISTS = {"spk2utt", "utt2spk", "wav.scp"}


@pytest.mark.parametrize(
    ("folder", "users"),
    [
        ("0.1.0/corpus/npy", {*LISTS, "conf/fbank.conf"}),
        ("0.1.0/corpus/train", {*LISTS, "conf/mfcc.conf", "log/cmvn_train.log"}),
        (
            "0.2.0/corpus/train",
            {*LISTS, "conf/mfcc.conf", "log/cmvn_train.log", "log/vad_train.log"},
        ),
        *((f"0.2.0/corpus/{name}", set()) for name in ("ark", "npy", "subset", "ali/data")),
        *((f"0.2.0/corpus/{name}", set()) for name in ("aligned", "trained")),
    ],
)
def test_what_a_release_wrote_becomes_ours_once_and_stays_whole(here, folder, users):
    shutil.copytree(DATA / "released" / folder, "out")
    paths = [path for path in Path("out").rglob("*") if ".fastfeat" not in path.parts]
    before = {path: path.read_bytes() for path in paths if path.is_file()}
    write("out", {})
    assert [path.name for path in Path("out").rglob(".fastfeat/*")] == ["manifest.json"]
    with OutputDir("out", "job") as out:
        names = [path.relative_to("out").as_posix() for path in before]
        assert set(filter(out.is_users, names)) == users
    assert {path: path.read_bytes() for path in before} == before


def test_a_textgrid_that_was_corrected_under_a_release_is_the_users(here):
    shutil.copytree(DATA / "released/0.2.0/corpus/ali", "out")
    write_files(here / "out/textgrids", **{"f2-01.TextGrid": "corrected"})
    with OutputDir("out", "align") as out:
        assert {"ali.1.gz", "textgrids/f2-03.TextGrid"} <= out.earlier
    assert os.listdir("out/textgrids") == ["f2-01.TextGrid"]
    assert Path("out/data/.fastfeat/extract.written").exists()


def test_the_first_releases_alignments_are_known_without_a_record(here):
    shutil.copytree(DATA / "released/0.2.0/corpus/ali", "out", ignore=lambda *_: [".fastfeat"])
    with OutputDir("out", "other") as out:
        assert (out.owner("words.ctm"), out.owner("textgrids/f2-01.TextGrid")) == ("align", None)
