import errno
import json
import shutil

import pytest

import fastfeat
from fastfeat._base import files
from fastfeat._base.written import RecordedTransaction
from support import lines, write_files


def write(folder, **contents):
    with RecordedTransaction(folder, "job") as transaction:
        for name, text in contents.items():
            transaction.write(folder / name, text.encode())


def test_a_rerun_removes_what_it_no_longer_writes_unless_that_was_edited(here):
    write(write_files(here / "a", mine="0"), kept="1", stale="2", edited="3")
    folder = write_files(shutil.copytree(here / "a", here / "copy"), edited="4")
    write(folder, kept="5")
    assert sorted(path.name for path in folder.glob("[!.]*")) == ["edited", "kept", "mine"]


def test_a_file_in_the_way_is_backed_up(here):
    write_files(here, a="mine")
    with pytest.warns(fastfeat.FastfeatWarning, match="no record shows"):
        write(here, a="ours")
    assert (lines("a"), lines(".backup/a")) == (["ours"], ["mine"])


def test_a_record_cannot_lead_out_of_its_folder(here):
    write(write_files(here / "out"), a="1")
    write_files(here, a="1")
    path = here / "out/.fastfeat/job.written"
    path.write_text(path.read_text().replace('"a"', '"../a"'))
    write(here / "out")
    assert lines("a") == ["1"]
    path.write_text(json.dumps({"version": 2, "files": {}}))
    with pytest.raises(fastfeat.InputError, match="later fastfeat"):
        write(here / "out")


def test_a_file_system_without_locks_gets_a_warning(here, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", refuse)
    with pytest.warns(fastfeat.FastfeatWarning, match="has no locks"), files.locked(here):
        write_files(here, a="done")
    assert [path.name for path in here.iterdir()] == ["a"]
