"""fix-data-dir and validate-data-dir."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastfeat
from fastfeat import FastfeatWarning, InputError
from fastfeat.datadir.idfile import IdFile
from support import cli, lines, write_files

CLEAN = {
    "utt2spk": "Z-1 Z\nb-10 b\nb-2 b\né-1 é\n",
    "spk2utt": "Z Z-1\nb b-10 b-2\né é-1\n",
    "text": "Z-1\nb-10 a  b\nb-2 c\né-1 说话\n",
    "segments": "Z-1 r1 0 1 0\nb-10 r1 1 -1 1\nb-2 r2 0 1\né-1 r2 1 2 0\n",
    "wav.scp": "r1 my file.wav\nr2 cat 'a b' |\n",
    "utt2dur": "Z-1 1 \nb-10 1 \nb-2 1 \né-1 1 \n",
    "spk2gender": "Z m\nb f\né f\n",
}
UNTIDY = {
    "unsorted": lambda text: "".join(text.splitlines(True)[::-1]),
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "bom": lambda text: "\ufeff" + text,
    "blank lines": lambda text: "\n \n" + text.replace("\n", "\n\n"),
    "no final newline": lambda text: text[:-1],
    "twice": lambda text: text * 2,
}


def problems(folder):
    with pytest.warns(FastfeatWarning, match="Kaldi's scripts stop at"):
        return fastfeat.validate_data_dir(folder, no_feats=True)


def contents(folder):
    return {path.name: path.read_bytes().decode() for path in folder.iterdir() if path.is_file()}


@pytest.mark.parametrize("how", UNTIDY)
def test_untidy_files_become_clean_and_are_backed_up(here, how):
    untidy = {name: UNTIDY[how](text) for name, text in CLEAN.items()}
    write_files(here, **untidy)
    for _ in range(2):
        assert fastfeat.fix_data_dir(here) == fastfeat.RepairReport(4, {})
        assert contents(here) == CLEAN
        assert contents(here / ".backup") == untidy
    assert problems(here) == []


@pytest.mark.parametrize(
    ("name", "content", "dropped"),
    [
        ("text", "Z-1\nb-2 c\né-1 d\n", ["b-10"]),
        ("wav.scp", "r2 a\nr9 b\n", ["Z-1", "b-10"]),
        ("spk2gender", "Z m\né f\n", ["b-10", "b-2"]),
        ("utt2dur", "Z-1 0\nb-10 1\nb-2 1\né-1 1\n", ["Z-1"]),
    ],
)
def test_the_file_that_drops_an_id_is_named(here, name, content, dropped):
    write_files(here, **{**CLEAN, name: content}, extra=CLEAN["text"])
    said = cli("fix-data-dir", "--utt-extra-files", "extra", ".").stderr
    assert f"in {name}: {', '.join(dropped)}." in said
    assert len(lines("utt2spk")) == len(lines("extra")) == 4 - len(dropped)
    assert problems(here) == []


def test_the_first_of_conflicting_lines_is_kept_and_no_backup_is_lost(here):
    for first in ("x", "y"):
        write_files(here, **{**CLEAN, "text": f"b-2 {first}\n" + CLEAN["text"]})
        with pytest.warns(FastfeatWarning, match=r"b-2 \(line 4\)"):
            fastfeat.fix_data_dir(here)
        assert f"b-2 {first}" in lines("text")
    assert (lines(".backup/text.1")[0], lines(".backup/text")[0]) == ("b-2 x", "b-2 y")


def test_text_in_an_old_encoding_passes_through(here):
    write_files(here, utt2spk=b"\xe9 s\na s\n", text=b"\xe9 caf\xe9\na \xa0\n")
    fastfeat.fix_data_dir(here)
    assert (here / "text").read_bytes() == b"a \xa0\n\xe9 caf\xe9\n"


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"utt2spk": "a_001 a\n", "text": "a_0001 x\n"}, "text has a_0001; utt2spk has a_001"),
        ({"utt2spk": "1_2 1\n13_1 13\n"}, "speaker order disagree"),
        ({"utt2spk": "a a\nb b c\n"}, "utt2spk:2: the line needs two fields"),
    ],
)
def test_what_cannot_be_fixed_changes_nothing(here, files, message):
    write_files(here, **files)
    with pytest.raises(InputError, match=message):
        fastfeat.fix_data_dir(here)
    assert contents(here) == files


def test_every_problem_is_reported_with_its_line(here):
    faults = {
        "text": "Z-01\nb-2 <s>\nb-10 a\x07\né-1 a\u3000b\n",
        "segments": CLEAN["segments"].replace("r2 1 2", "r2 2 1"),
        "spk2gender": "Z m\nZ m\nb x\né f\n",
        "spk2utt": "Z Z-1\nb b-10\né é-1\n",
    }
    write_files(here, **CLEAN | faults)
    said = cli("validate-data-dir", ".", status=1).stderr
    for problem in (
        "feats.scp is missing. If that is meant, pass --no-feats",
        "it has Z-01, where utt2spk has Z-1",
        "utt2spk:1: Z-1 is missing from text",
        "text:2: <s> is a reserved",
        "text:3: b-10 is not in sorted order",
        "text:3: the text has the control character",
        "text:4: the space U+3000",
        "segments:4: The segment ends at 1",
        "spk2gender:2: Z is a duplicate",
        "spk2gender:3: The line needs an id and m or f",
        "spk2utt:2: this does not match",
    ):
        assert problem in said


def test_untidy_line_ends_are_valid_with_a_warning(here):
    write_files(here, **CLEAN | {"text": UNTIDY["crlf"](CLEAN["text"])})
    assert "Windows line ends" in cli("validate-data-dir", "--no-feats", ".").stderr


@pytest.mark.parametrize("name", ["vad.scp", "utt2uniq", "reco2dur", "reco2file_and_channel"])
def test_a_file_that_does_not_decide_in_kaldi_drops_nothing(here, name):
    write_files(here, **CLEAN, **{name: "Z-1 1\nr1 1\n"})
    with pytest.warns(FastfeatWarning, match=f"{name} has no line for"):
        assert fastfeat.fix_data_dir(here) == fastfeat.RepairReport(4, {})
    assert len(lines(name)) == 1


def test_what_only_kaldi_stops_at_is_warned_of(here):
    changes = {
        "text": "Z-1 a#0\nb-10 (<s>)\nb-2\né-1\n",
        "utt2spk": CLEAN["utt2spk"].replace(" b", "\tb"),
    }
    write_files(here, **CLEAN | changes)
    said = cli("validate-data-dir", "--no-feats", ".").stderr
    for warning in (
        "segments:2: Kaldi's scripts stop at an end time of -1",
        "segments:1: Kaldi's scripts stop at a fifth field",
        "text:2: Kaldi's scripts stop at <s>",
        "uneven spacing",
    ):
        assert warning in said


def test_one_very_long_id_is_kept_whole(here):
    keys = [f"a{number:04}" for number in range(5000)] + ["b" * 70_000]
    write_files(here, utt2spk="".join(f"{key} s\n" for key in reversed(keys)), text="\n".join(keys))
    assert fastfeat.fix_data_dir(here).kept == len(keys)
    assert lines("spk2utt") == [" ".join(["s", *keys])]


_WORDS = st.text("ab\x01é", min_size=1, max_size=20) | st.sampled_from(["x" * 40, "y" * 300])
_GAPS = st.sampled_from([" ", "\t", "  \f"])


@given(st.lists(st.tuples(_WORDS, st.lists(st.tuples(_GAPS, _WORDS | st.just("")), max_size=3))))
def test_the_bulk_reader_agrees_with_splitting_each_line(rows):
    made = [(key + "".join(map("".join, rest)) + "\n").encode() for key, rest in rows]
    firsts = dict(sorted({line.split()[0]: line for line in reversed(made)}.items()))
    file = IdFile.of(Path("f"), b"".join(made))
    assert file.ids.tolist() == list(firsts)
    assert file.text() == b"".join(firsts.values())
    rests = [line[len(key) :].strip() for key, line in firsts.items()]
    assert [rest.encode() for rest in file.rests_as_text()] == list(file.rests()) == rests
    pairs = file.where(lambda rest: len(rest.split()) == 1)
    assert pairs.second_fields((2,), "").tolist() == list(pairs.rests())
    if len(pairs) < len(file):
        with pytest.raises(InputError, match="needs two"):
            file.second_fields((2,), "two")
