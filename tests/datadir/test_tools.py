"""subset-data-dir, copy-data-dir, combine-data and split-data.

The expected ids are those that Kaldi's scripts give, as the last test checks.
"""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest

import fastfeat
from fastfeat import FastfeatWarning, InputError, OptionError
from support import cli, lines, shell, write_files
from support.corpora import put

SIZES = {"a": 7, "b": 1, "c": 3, "d": 2, "e": 4}


def put_data(folder, segments=True, sizes=SIZES):
    keys = [f"{speaker}-{number}" for speaker, size in sizes.items() for number in range(size)]
    recordings = [f"r{speaker}" for speaker in sizes] if segments else keys

    def table(ids, value):
        return "".join(f"{key} {value(at, key)}\n" for at, key in enumerate(ids))

    write_files(
        Path(folder),
        utt2spk=table(keys, lambda at, key: key[0]),
        spk2utt=table(sizes, lambda at, key: " ".join(k for k in keys if k[0] == key)),
        text=table(keys, lambda at, key: f"say  {key}"),
        feats=table(keys, lambda at, key: f"f.ark:{at}"),
        utt2dur=table(keys, lambda at, key: 1.5),
        utt2num_frames=table(keys, lambda at, key: 8 + at * 7 % 5),
        cmvn=table(sizes, lambda at, key: f"{folder}.ark:{at}"),
        spk2gender=table(sizes, lambda at, key: "mf"[at % 2]),
        wav=table(recordings, lambda at, key: f"{key}.wav"),
        reco2dur=table(recordings, lambda at, key: 99),
        stm=";; note\n" + table(recordings * 2, lambda at, key: f"A x {at}"),
        frame_shift="0.01\n",
    )
    if segments:
        write_files(Path(folder), segments=table(keys, lambda at, key: f"r{key[0]} {at} {at + 1}"))


def ids(path):
    return " ".join(line.split()[0] for line in lines(path))


def listing(folder):
    """Kaldi ends some lines with a space."""
    paths = [path for path in Path(folder).rglob("*") if path.is_file() and "/." not in str(path)]
    return {str(path.relative_to(folder)): list(map(str.rstrip, lines(path))) for path in paths}


@pytest.fixture(autouse=True)
def data(here):
    put_data("d")


@pytest.mark.parametrize(
    ("way", "count", "wanted"),
    [
        (None, 5, "a-3 b-0 d-0 e-0 e-3"),
        ("first", 2, "a-0 a-1"),
        ("last", 2, "e-2 e-3"),
        ("per_spk", 2, "a-0 a-3 b-0 c-0 c-1 d-0 d-1 e-0 e-2"),
        ("speakers", 4, "a-0 a-1 a-2 a-3 a-4 a-5 a-6 c-0 c-1 c-2"),
        ("shortest", 5, "a-0 a-3 a-5 c-2 e-2"),
    ],
)
def test_subsets_are_kaldis(way, count, wanted):
    fastfeat.subset_data_dir("d", "out", count, **({way: True} if way else {}))
    assert ids("out/utt2spk") == wanted
    assert fastfeat.validate_data_dir("out", no_archives=True) == []


def test_a_subset_from_a_list():
    put({"list": "c anything\nzz\n"})
    assert "has no speaker zz" in cli("subset-data-dir", "--spk-list", "list", "d", "out").stderr
    assert ids("out/text") == "c-0 c-1 c-2"
    assert lines("out/stm") == [";; note", "rc A x 2", "rc A x 7"]
    assert lines("out/frame_shift") == ["0.01"]


def test_the_shortest_are_measured_where_no_file_says():
    os.remove("d/utt2num_frames")
    keys = ids("d/utt2spk").split()
    with fastfeat.write_table("ark,scp:f.ark,d/feats.scp") as writer:
        for at, key in enumerate(keys):
            writer[key] = np.zeros((1 + abs(at - 7), 2), np.float32)
    fastfeat.subset_data_dir("d", "out", 1, shortest=True)
    assert ids("out/utt2spk") == "b-0"


def test_files_in_the_way_are_kept_but_our_own_are_replaced():
    write_files(Path("out"), text="mine\n", utt2lang="mine\n", notes="mine\n")
    with pytest.warns(FastfeatWarning, match="text, utt2lang"):
        fastfeat.subset_data_dir("d", "out", 3)
    os.remove("d/spk2gender")
    fastfeat.subset_data_dir("d", "out", 2)
    assert sorted(os.listdir("out/.backup")) == ["text", "utt2lang"]
    assert lines("out/.backup/text") == lines("out/notes") == ["mine"]
    assert fastfeat.validate_data_dir("out", no_archives=True) == []


def test_a_run_that_dies_while_renaming_leaves_no_data_directory(monkeypatch):
    fastfeat.subset_data_dir("d", "out", 3)
    replace = os.replace
    monkeypatch.setattr(
        os, "replace", lambda a, b: 1 / 0 if Path(b).name == "wav.scp" else replace(a, b)
    )
    with pytest.raises(ZeroDivisionError):
        fastfeat.subset_data_dir("d", "out", 9)
    assert not Path("out/utt2spk").exists()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fastfeat.subset_data_dir("d", "d/.", 1), "is also a source"),
        (lambda: fastfeat.combine_data("d", ["d"]), "is also a source"),
        (lambda: fastfeat.subset_data_dir("d", "out", 18), "has 17 utterances"),
        (lambda: fastfeat.subset_data_dir("d", "out", 1, first=True, last=True), "only one"),
        (lambda: fastfeat.copy_data_dir("d", "out", utt_prefix="a\nb"), "white space"),
        (lambda: fastfeat.split_data("d", 6), "5 speakers"),
    ],
)
def test_what_cannot_be_done_writes_nothing(call, message):
    before = listing(".")
    with pytest.raises(OptionError, match=message):
        call()
    assert listing(".") == before


@pytest.mark.parametrize("segments", [True, False])
def test_a_copy_renames_all_but_recordings_with_segments(segments):
    put_data("e", segments)
    cli("copy-data-dir", "--spk-prefix", "1-", "--utt-prefix=1-", "--utt-suffix=x", "e", "out")
    firsts = {name: found[0] for name, found in listing("out").items()}
    assert firsts["utt2spk"] == "1-a-0x 1-a"
    assert (firsts["text"], firsts["spk2gender"]) == ("1-a-0x say a-0", "1-a m")
    assert firsts["reco2dur"] == ("ra 99" if segments else "1-a-0x 99")


def test_a_list_that_the_source_links_to_is_not_replaced():
    fastfeat.copy_data_dir("d", "out")
    os.remove("d/text"), os.symlink("../out/text", "d/text")
    with pytest.raises(OptionError, match="out/text is an input"):
        fastfeat.subset_data_dir("d", "out", 2)


def test_a_copy_is_validated():
    for name in ("wav.scp", "segments", "reco2dur", "text"):
        os.remove(f"d/{name}")
    assert "wav.scp is missing" in cli("copy-data-dir", "d", "out", status=1).stderr
    cli("copy-data-dir", "--validate-opts", "--no-wav", "d", "out")


def test_combining_makes_up_segments_and_leaves_out_what_a_source_lacks():
    write_files(
        Path("e"), utt2spk="z z\n", wav="z z.wav\n", utt2uniq="z y\n", text="z\n", more="2\n"
    )
    put({"z.wav": 0, "d/more": "3\n1\n"})
    said = cli("combine-data", "--extra-files", "more", "out", "e", "d").stderr
    assert "feats.scp is left out, because it is missing from e" in said
    assert lines("out/segments")[-1] == "z z 0 0.5"
    assert lines("out/utt2uniq")[-2:] == ["e-3 e-3", "z y"]
    assert lines("out/more") == ["1", "2", "3"]
    assert fastfeat.validate_data_dir("out", no_feats=True) == []


def test_an_utterance_in_two_sources_comes_whole_from_the_first():
    write_files(Path("x"), utt2spk="a a\n", wav="a 2.wav\n", text="a 1\n")
    write_files(Path("y"), utt2spk="a a\n", wav="a 1.wav\n", text="a 2\n")
    with pytest.warns(FastfeatWarning, match="differ for a"):
        assert fastfeat.combine_data("out", ["x", "y"]).kept == 1
    with pytest.warns(FastfeatWarning, match="differ for a"):
        fastfeat.combine_data("raw", ["x", "y"], skip_fix=True)
    assert lines("out/wav.scp") + lines("out/text") == ["a 2.wav", "a 1"]
    assert lines("raw/text") == ["a 1", "a 2"]


def test_features_with_other_frame_shifts_are_not_combined():
    put_data("e")
    put({"e/frame_shift": "0.03\n"})
    with pytest.raises(InputError, match="differ in frame_shift"):
        fastfeat.combine_data("out", ["d", "e"])


def test_splits_are_kaldis_and_follow_an_edit():
    parts = fastfeat.split_data("d", 3)
    assert [ids(part / "spk2utt") for part in parts] == ["a", "b c d", "e"]
    assert ids("d/split3/2/wav.scp") == "rb rc rd"
    put({"d/text": Path("d/text").read_text().replace("say", "new")})
    fastfeat.split_data("d", 3)
    assert lines("d/split3/2/text")[0] == "b-0 new  b-0"
    cli("split-data", "--per-utt", "d", "3")
    assert [len(lines(f"d/split3utt/{n}/text")) for n in (1, 2, 3)] == [6, 6, 5]


def test_an_extra_file_of_the_last_run_goes_when_it_is_no_longer_asked_for():
    put({"d/utt2x": "a-0 1\n"})
    fastfeat.combine_data("out", ["d"], extra_files=["utt2x"])
    assert lines("out/utt2x") == ["a-0 1"]
    fastfeat.combine_data("out", ["d"])
    assert not Path("out/utt2x").exists()


def test_parts_that_are_up_to_date_are_not_written_again():
    part = fastfeat.split_data("d", 2)[0] / "utt2spk"
    os.utime(part, (0, 0))
    fastfeat.split_data("d", 2)
    assert part.stat().st_mtime == 0


def test_a_copy_keeps_the_spaces_in_a_path():
    put({"s/utt2spk": "a a\n", "s/wav.scp": "a my  file.wav\n"})
    fastfeat.copy_data_dir("s", "out", utt_prefix="x-")
    assert lines("out/wav.scp") == ["x-a my  file.wav"]


KALDI_CALLS = [
    *(
        f"subset_data_dir {way} d {n} out"
        for way in ("", "--per-spk", "--speakers")
        for n in (2, 5)
    ),
    *(f"subset_data_dir {way} d 5 out" for way in ("--first", "--last", "--shortest")),
    "subset_data_dir --speakers d 4 out",
    "subset_data_dir --utt-list e/text d out",
    "subset_data_dir --spk-list e/spk2utt d out",
    "subset_data_dir e 3 out",
    "copy_data_dir --spk-prefix x- --utt-prefix x- d out",
    "copy_data_dir --spk-suffix y --utt-suffix z e out",
    "combine_data out d f",
    "combine_data --skip-fix true out f d",
    "combine_data out d g",
    "combine_data --extra_files utt2x out f uniq",
    "copy_data_dir --utt-suffix -z uniq out",
    "copy_data_dir --validate-opts --no-wav e out",
    "subset_data_dir --per-spk uniq 1 out",
    "subset_data_dir --utt-list f/text d out",
    "fix_data_dir --utt_extra_files utt2x uniq",
    "split_data uniq 2",
    "split_data --per-utt d 5",
    "split_data d 3",
    "split_data --per-utt e 4",
    "fix_data_dir gaps",
]


@pytest.mark.oracle
@pytest.mark.skipif("KALDI_ROOT" not in os.environ, reason="conda-forge's Kaldi has no scripts")
@pytest.mark.parametrize("call", KALDI_CALLS)
def test_the_files_are_those_of_kaldis_scripts(call):
    put_data("e", segments=False, sizes={"c": 2, "e": 3})
    put_data("f", segments=False, sizes={"x": 2, "y": 3})
    put_data("g", sizes={"a": 2, "y": 3})
    put_data("uniq", segments=False, sizes={"p": 2, "q": 1})
    put({"uniq/utt2uniq": "p-0 o\np-1 o\nq-0 n\n", "uniq/utt2lang": "p-0 en\np-1 en\nq-0 fr\n"})
    put({"uniq/utt2x": "q-0 1\np-0 2\nr-0 3\n", "f/utt2x": "x-0 4\n"})
    put_data("gaps")
    put({"gaps/vad.scp": "a-0 x\n", "gaps/utt2uniq": "b-0 x\nq x\n", "gaps/reco2dur": "ra 9\n"})
    put({"gaps/spk2gender": "a m\nb f\nc f\n", "path.sh": ""})
    for side in ("kaldi", "ours"):
        shutil.copytree(".", side, ignore=shutil.ignore_patterns("kaldi", "ours"))
    os.symlink(Path(os.environ["KALDI_ROOT"], "egs/wsj/s5/utils"), "kaldi/utils")
    script, *arguments = call.split()
    shell(f"PATH=utils:$PATH utils/{script}.sh {' '.join(arguments)}", cwd="kaldi")
    os.remove("kaldi/utils")
    cli(script.replace("_", "-"), *arguments, cwd="ours")
    assert listing("ours") == listing("kaldi")


def test_the_index_of_numpy_features_follows_the_utterances(here):
    put({f"in/s/{name}.wav": 0 for name in "abc"} | {f"in/s/{name}.txt": "x" for name in "abc"})
    fastfeat.extract("in", "all", format="npy", nj=1)
    index = lines("all/npy.scp")
    put({"all/text": "s-b x\ns-c x\n"})
    fastfeat.fix_data_dir("all")
    assert lines("all/npy.scp") == index[1:]
    cli("subset-data-dir", "--last", "all", 1, "last")
    assert lines("last/npy.scp") == index[2:]
    fastfeat.extract("all", "again", nj=1)
    assert not Path("again/npy.scp").exists()
