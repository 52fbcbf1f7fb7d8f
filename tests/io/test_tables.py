"""Specifiers, random access, processes and threads, and what goes wrong."""

import os
import pickle
import struct
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from fastfeat import (
    FastfeatWarning,
    FileError,
    InputError,
    OptionError,
    open_table,
    read_table,
    write_table,
)
from fastfeat.io.tables.entries import MAX_OPEN_FILES
from support import lines

MATRICES = {f"u{n:02}": np.arange(n, n + 600, dtype=np.float32).reshape(-1, 6) for n in range(50)}
SOURCES = ["ark:a.ark", "scp:a.scp", "ark:a.ark.gz", "ark:cat a.ark |", "scp,bg,t:cat a.scp|"]


def fill(wspecifier, matrices=MATRICES):
    with write_table(wspecifier) as archive:
        for key, matrix in matrices.items():
            archive.write(key, matrix)


def is_right(entries):
    return all((value == MATRICES[key]).all() for key, value in entries)


@pytest.fixture(autouse=True)
def _archives(here):
    fill("ark,scp:a.ark,a.scp")
    fill("ark:a.ark.gz")


@pytest.mark.parametrize("source", SOURCES)
def test_reading_in_order_and_by_key(source):
    entries = list(read_table(source))
    assert [key for key, _ in entries] == list(MATRICES)
    assert is_right(entries)
    with open_table(source) as table:
        table["u30"][:] = 0
        assert is_right((key, table[key]) for key in ("u30", "u02", "u30", "u49"))
        assert ("u07" in table, "absent" in table, len(table)) == (True, False, 50)
        with pytest.raises(KeyError):
            table["absent"]


def test_writing_to_a_pipe_and_through_an_scp(here):
    fill("ark,f:| cat > piped.ark")
    assert (here / "piped.ark").read_bytes() == (here / "a.ark").read_bytes()
    (here / "to.scp").write_text("u01 my file.mat\n")
    fill("scp,p:to.scp")
    assert is_right([("u01", open_table("scp:to.scp")["u01"])])
    with pytest.raises(InputError, match="u00"):
        fill("scp:to.scp")


def test_an_scp_as_people_save_it(here):
    first, second = lines("a.scp")[:2]
    (here / "b.scp").write_bytes(
        f"\ufeff{first} \r\n\r\n\ufeff{second.replace(' ', chr(9))}".encode()
    )
    assert [key for key, _ in read_table("scp:b.scp")] == ["u00", "u01"]
    (here / "c.scp").write_text(first, encoding="utf-16")
    with pytest.raises(InputError, match=r"c.scp:1.*UTF-8"):
        list(read_table("scp:c.scp"))


def test_a_text_archive_with_bare_carriage_returns_is_not_misread(here):
    (here / "spk2utt").write_bytes(b"a a1 a2\rb b1\r")
    with pytest.raises(InputError, match="carriage returns"):
        list(read_table("ark:spk2utt", kind="token_vector"))


def test_only_ascii_white_space_separates(here):
    (here / "b.scp").write_text("\x1f\nkey\x1cend\tnowhere\n")
    assert list(open_table("scp:b.scp")) == ["\x1f", "key\x1cend"]


@pytest.mark.parametrize(
    ("part", "wanted"),
    [
        ("2:4", np.s_[2:5]),
        (":,1:2", np.s_[:, 1:3]),
        ("98:102,0:0", np.s_[98:, :1]),
        ("98:103", None),
        (":,0:6", None),
        ("4:2", None),
    ],
)
def test_ranges(part, wanted):
    entries = read_table(f"scp:echo 'u a.ark:4[{part}]' |")
    if wanted is None:
        with pytest.raises(InputError, match="outside the matrix"):
            next(entries)
    else:
        np.testing.assert_array_equal(next(entries)[1], MATRICES["u00"][wanted])


def test_an_offset_beyond_4_gib(here):
    with open("big.ark", "wb") as sparse:
        sparse.seek(5 << 30)
        sparse.write((here / "a.ark").read_bytes())
    assert is_right(read_table(f"scp:echo u00 big.ark:{(5 << 30) + 4} |"))
    os.remove("big.ark")


def test_sorted_tables_hold_little_and_check_their_promise():
    table = open_table("ark,s,cs:cat a.ark |")
    assert "u05x" not in table
    assert is_right((key, table[key]) for key in ("u06", "u06", "u09"))
    with pytest.raises(InputError, match="out of order"):
        table["u06"]
    fill("ark:b.ark", dict(reversed(MATRICES.items())))
    with pytest.raises(InputError, match="out of order"):
        open_table("ark,s:b.ark")["zzz"]


@pytest.mark.parametrize("source", SOURCES)
def test_pickles_and_threads(source):
    reader = read_table(source)
    next(reader)
    assert next(pickle.loads(pickle.dumps(reader)))[0] == next(reader)[0] == "u01"
    table, keys = pickle.loads(pickle.dumps(open_table(source))), list(MATRICES)[::-1] * 20
    with ThreadPoolExecutor(8) as pool:
        assert is_right(zip(keys, pool.map(table.__getitem__, keys), strict=True))
        shares = list(pool.map(list, [reader] * 4))
    assert sum(map(len, shares)) == 48
    assert all(map(is_right, shares))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.parametrize("source", SOURCES)
def test_forked_readers_do_not_disturb_each_other(source):
    reader, table = read_table(source), open_table(source)
    next(reader), table["u03"]

    def all_is_right():
        rest = list(reader)
        return len(rest) == 49 and is_right(rest) and is_right(table.items())

    if (child := os.fork()) == 0:
        try:
            os._exit(int(not all_is_right()))
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0
    assert all_is_right()


@pytest.mark.skipif(not os.path.isdir("/proc/self/fd"), reason="counts files in /proc")
def test_open_files_are_bounded(here):
    for key, matrix in MATRICES.items():
        fill(f"ark:{key}.ark", {key: matrix})
    (here / "b.scp").write_text("".join(f"{key} {key}.ark:4\n" for key in MATRICES))
    before, table = len(os.listdir("/proc/self/fd")), open_table("scp:b.scp")
    assert is_right(table.items())
    assert len(os.listdir("/proc/self/fd")) <= before + MAX_OPEN_FILES


@pytest.mark.parametrize(
    ("kept", "message"), [(-9, "entry u49.*cut short"), (2421, "inside a key")]
)
def test_a_cut_archive(here, kept, message):
    (here / "b.ark").write_bytes((here / "a.ark").read_bytes()[:kept])
    with pytest.raises(InputError, match=f"b.ark.*{message}"):
        list(read_table("ark:b.ark"))
    table = open_table("ark:b.ark")
    for _ in range(2):
        with pytest.raises(InputError, match=message):
            table["zzz"]
    with pytest.warns(FastfeatWarning, match=message):
        assert is_right(read_table("ark,p:b.ark"))


@pytest.mark.parametrize(
    ("location", "error", "message"),
    [
        ("a.ark:9", InputError, "no Kaldi object"),
        ("a.ark:999999", InputError, "past the end"),
        ("moved.ark:4", FileError, "No such file"),
        ("exit 3 |", FileError, "status 3"),
        ("", InputError, "no file"),
    ],
)
def test_a_bad_entry_is_named_or_skipped(here, location, error, message):
    (here / "b.scp").write_text(f"u00 a.ark:4\nbad {location}\n")
    with pytest.raises(error, match=f"b.scp:2: bad: .*{message}"):
        list(read_table("scp:b.scp", kind="matrix", allow_pipes=True))
    with pytest.warns(FastfeatWarning, match=message):
        assert list(open_table("scp,p:b.scp", kind="matrix", allow_pipes=True)) == ["u00"]


@pytest.mark.parametrize("source", ["ark:b.ark", "ark:cat b.ark |"])
def test_a_headers_size_is_not_allocated(here, source):
    (here / "b.ark").write_bytes(
        b"u \0BFM " + struct.pack("<bibi", 4, 40_000, 4, 10_000) + bytes(99)
    )
    tracemalloc.start()
    with pytest.raises(InputError, match="cut short"):
        list(read_table(source))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5_000_000


def test_failed_pipes():
    with pytest.raises(FileError, match="status 1"):
        list(read_table("ark:cat a.ark; false |"))
    with pytest.raises(FileError, match="status 4"):
        fill("ark:| exit 4")
    with read_table("ark:while cat a.ark; do :; done |") as endless:
        assert next(endless)[0] == "u00"


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_full_disk():
    with pytest.raises(FileError, match=r"/dev/full.*entry u\d+.*No space"):
        fill("ark:/dev/full")


def test_pipes_can_be_refused(here, monkeypatch):
    (here / "b.scp").write_text("u touch ran |\n")
    with pytest.raises(InputError, match="Pipes are switched off"):
        list(read_table("scp:b.scp", allow_pipes=False))
    monkeypatch.setenv("FASTFEAT_NO_PIPES", "1")
    with pytest.raises(InputError, match="Pipes are switched off"):
        open_table("scp:b.scp")["u"]
    assert not (here / "ran").exists()


@pytest.mark.parametrize("specifier", ["a.ark", "ark,x:a.ark", "scp,ark:a,b", "ark,scp:-,b"])
def test_bad_specifiers(specifier):
    for function in (read_table, write_table):
        with pytest.raises(OptionError, match=specifier):
            function(specifier)


def test_the_flush_modifier_shows_each_entry_at_once(here):
    with write_table("ark,t,f:a") as writer:
        writer["u"] = 1
        assert (here / "a").read_text() == "u 1 \n"


def test_the_targets_of_an_scp_are_in_the_folder_where_it_was_opened(here, monkeypatch):
    (here / "other").mkdir()
    (here / "targets").write_text("u u.txt\n")
    with write_table("scp,t:targets") as writer:
        monkeypatch.chdir("other")
        writer["u"] = 1
    assert (here / "u.txt").read_text() == "1 \n"


def test_a_piped_table_forgets_what_is_asked_for_once(here):
    table = open_table("ark,o:echo u 1 2 |")
    assert table["u"].tolist() == [1, 2]
    with pytest.raises(InputError, match="asked for again"):
        table["u"]


@pytest.mark.parametrize(("rows", "token"), [(8, b"CM2 "), (9, b"CM ")])
def test_automatic_compression_has_column_headers_from_nine_rows(here, rows, token):
    with write_table("ark:a", compress=True) as writer:
        writer["u"] = np.ones((rows, 2), np.float32)
    assert (here / "a").read_bytes().startswith(b"u \0B" + token)


def test_an_htk_checksum_is_passed_over(here):
    entry = bytes.fromhex("00000001 000186a0 0004 1009 3f800000 abcd")
    (here / "a").write_bytes(b"u " + entry + b"v " + entry)
    found = {key: value.tolist() for key, value in read_table("ark:a", kind="htk")}
    assert found == {"u": [[1]], "v": [[1]]}
