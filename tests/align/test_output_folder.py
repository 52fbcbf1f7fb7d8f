"""align with a dictionary loses no earlier result, no input and no file of the user's."""

import os
import shutil
from pathlib import Path

import pytest
import soundfile

import fastfeat
from fastfeat import FastfeatWarning, InputError
from support import DATA, editing, lines, write_files
from support.mfa_models import TINY, labels, read_tiers, set_up


@pytest.fixture(autouse=True)
def _inputs(here):
    set_up(here)


def align(corpus="corpus", out="out", **options):
    # Speakers this short lean on each other, which moves fine boundaries when one of them goes.
    options |= {"nj": 1, "fine_boundaries": False}
    return fastfeat.align_corpus(corpus, "words.dict", "model.zip", out, **options)


def contents(pattern="*"):
    paths = (path for path in Path("out").rglob(pattern) if ".fastfeat" not in path.parts)
    return {path.as_posix()[4:]: path.read_bytes() for path in sorted(paths) if path.is_file()}


def first_fields(path):
    return sorted({line.split()[0] for line in lines(path)} - {"file"})


def test_files_that_we_did_not_write_are_never_touched():
    align()
    fresh = Path("out/m1/00.TextGrid").read_bytes()
    mine = ["out/m1/00.TextGrid", "out/m1/mine.TextGrid", "out/summary.tsv", "out/f2/03.TextGrid"]
    for name in mine:
        Path(name).write_text("corrected")
    for name in ("m1/02", "f2/03"):
        Path(f"corpus/{name}.txt").unlink()
    with pytest.warns(FastfeatWarning, match="_aligned"):
        align()
    assert [Path(name).read_text() for name in mine] == ["corrected"] * 4
    assert Path("out/m1/00_aligned.TextGrid").read_bytes() == fresh
    assert len(lines("out/summary_aligned.tsv")) == 5
    assert not Path("out/m1/02.TextGrid").exists()


def test_a_run_that_fails_changes_nothing():
    align()
    before = contents()
    for path in Path("corpus").rglob("*.flac"):
        path.write_text("no audio")
    with pytest.raises(InputError, match="Nothing could be aligned"):
        align()
    assert contents() == before


@pytest.mark.parametrize("output_format", ["textgrid", "ctm"])
@pytest.mark.parametrize("name", ["00.flac", "00.txt"])
def test_a_recording_that_fails_keeps_its_earlier_result(output_format, name):
    align(output_format=output_format)
    before = contents()
    Path("corpus/m1", name).write_bytes(b"\xff")
    assert list(align(output_format=output_format).failed) == ["m1/00.flac"]
    after = contents()
    assert after.keys() == before.keys()
    for name in before.keys() - {"summary.tsv", "doubts.tsv"}:
        own = [
            [x for x in c[name].splitlines() if x.startswith((b"00", b"m1/00"))]
            for c in (before, after)
        ]
        assert after[name] == before[name] if name == "m1/00.TextGrid" else own[0] == own[1]


def test_the_results_of_a_folder_that_is_gone_stay():
    align()
    before = contents("*.TextGrid")
    shutil.rmtree("corpus/m1")
    with pytest.warns(FastfeatWarning, match="no longer has audio in m1"):
        align()
    assert contents("*.TextGrid").keys() == before.keys()
    assert contents("m1/*.TextGrid").items() <= before.items()


def test_the_lines_of_a_folder_that_is_gone_stay():
    def lines_of_00(name, key):
        return [line.split()[1:] for line in lines(f"out/{name}") if line.split()[0] == key]

    align(output_format="ctm")
    before = lines_of_00("words.ctm", "00"), lines_of_00("words.tsv", "m1/00.flac")
    shutil.move("corpus/m1", "m1")
    for key in ("00", "00", "m1/00"):
        if key == "m1/00":  # A new recording takes its name.
            for suffix in (".flac", ".txt"):
                shutil.copy(f"m1/02{suffix}", f"corpus/f2/00{suffix}")
        with pytest.warns(FastfeatWarning, match="no longer has audio in m1"):
            align(output_format="ctm")
        assert (lines_of_00("words.ctm", key), lines_of_00("words.tsv", "m1/00.flac")) == before
    assert all(before)
    shutil.move("m1", "corpus/m1")
    align(output_format="ctm")
    assert len(lines_of_00("words.ctm", "m1/00")) == len(before[0])


def test_corpora_with_other_names_share_a_folder_and_its_table_of_words():
    for corpus in ("corpus/m1", "corpus/f2", "corpus/m1"):
        align(corpus)
    assert list(contents("*.TextGrid")) == [f"0{n}.TextGrid" for n in range(4)]
    assert first_fields("out/words.tsv") == [f"0{n}.flac" for n in range(4)]
    assert len(lines("out/words.tsv")) == 1 + 12


@pytest.mark.parametrize("output_format", ["textgrid", "ctm"])
def test_a_second_corpus_goes_beside_the_first(output_format):
    shutil.copytree("corpus", "other")
    Path("other/m1/00.txt").write_text("oh yen")
    align(output_format=output_format)
    first = contents()
    for _ in range(2):
        with pytest.warns(FastfeatWarning, match="another corpus's results"):
            align("other", output_format=output_format)
    kept = first.keys() - {"summary.tsv", "doubts.tsv", "unknown_words.txt"}
    assert all(contents()[name] == first[name] for name in kept)
    assert len(contents("*_aligned*")) == len(kept)


def test_a_corpus_that_was_moved_with_its_results_is_the_same(monkeypatch):
    align()
    Path("moved").mkdir()
    for name in ("corpus", "out", "words.dict", "model.zip"):
        shutil.move(name, "moved")
    monkeypatch.chdir("moved")
    Path("corpus/m1/00.txt").write_text("oh yen yess")
    align()
    assert labels(read_tiers("out/m1/00.TextGrid")["words"]).endswith("yess")


def test_a_folder_of_the_last_release_is_aligned_into_again():
    shutil.copytree(DATA / "released/0.2.0/corpus/aligned", "out")
    shutil.copy(TINY / "audio/m1/00.flac", "corpus/m1/02.flac")  # As another corpus has it.
    shutil.copy(TINY / "audio/m1/00.txt", "corpus/m1/02.txt")
    with pytest.warns(FastfeatWarning, match="1 names are taken.*m1/02_aligned"):
        align(extra_tiers=["utterances"])
    assert "utterances" in read_tiers("out/m1/00.TextGrid")
    assert labels(read_tiers("out/m1/02.TextGrid")["words"]) == "yen no"


def test_a_transcript_that_we_wrote_is_not_replaced_when_it_is_the_input():
    align("corpus/m1/00.flac", "a.srt")
    before = Path("a.srt").read_bytes()
    with pytest.warns(FastfeatWarning, match="a_aligned.srt"):
        align("corpus/m1/00.flac", "a.srt", transcript="a.srt")
    assert Path("a.srt").read_bytes() == Path("a_aligned.srt").read_bytes() == before


def test_our_subtitles_do_not_hide_those_that_they_were_made_from():
    shutil.copy("corpus/m1/00.flac", "talk.flac")
    for text in ("oh yen yes", "Oh, yen. Yes!"):
        Path("talk.vtt").write_text(f"WEBVTT\n\n00:00.500 --> 00:02.000\n{text}\n")
        align("talk.flac", "talk.srt")
    assert "Yes!" in Path("talk.srt").read_text()


def test_results_may_lie_beside_the_audio():
    for _ in range(2):
        assert len(align(out="corpus").aligned) == 4
    assert len(list(Path("corpus").rglob("*.TextGrid"))) == 4


@pytest.mark.parametrize("length", [246, 248])
def test_a_long_name_gets_a_result(length):
    stem = "a" * length  # With .TextGrid, 255 bytes and more.
    for suffix in ("flac", "txt"):
        shutil.copy(f"corpus/m1/00.{suffix}", f"corpus/m1/{stem}.{suffix}")
    assert not align().failed
    [result] = Path("out/m1").glob("aaa*.TextGrid")
    assert (result.stem == stem) == (length == 246)


def test_a_cut_file_fails_alone():
    samples, rate = soundfile.read("corpus/m1/00.flac", dtype="int16")
    os.remove("corpus/m1/00.flac")
    soundfile.write("corpus/m1/00.wav", samples, rate)
    os.truncate("corpus/m1/00.wav", 20_000)
    summary = align()
    assert (list(summary.failed), len(summary.aligned)) == (["m1/00.wav"], 3)


def test_names_stay_text_in_the_reports():
    for suffix in ("flac", "txt"):
        shutil.copy(f"corpus/m1/00.{suffix}", f"corpus/=1+1.{suffix}")
    align()
    for report in ("summary.tsv", "words.tsv"):
        assert "'=1+1.flac" in first_fields(f"out/{report}")


def test_a_url_is_not_taken_for_a_folder():
    with pytest.raises(fastfeat.OptionError, match="is a URL"):
        align(out="nosuch://bucket/out")


def test_the_lists_of_extract_do_not_hide_the_folder():
    fastfeat.extract("corpus", "corpus", nj=1)
    shutil.copytree("corpus/m1", "corpus/m2")
    Path("corpus/m1/00.txt").write_text("oh yen yess")
    assert len(align().aligned) == 6
    assert labels(read_tiers("out/m1/00.TextGrid")["words"]).endswith("yess")


def test_a_command_in_a_list_runs_only_with_permission():
    write_files(Path("data"), wav="a touch ran; cat corpus/m1/02.flac |\n", text="a yen no\n")
    with pytest.raises(fastfeat.FastfeatError, match="allow_pipes"):
        align("data")
    assert not {"ran", "out"} & {*os.listdir()}
    assert align("data", allow_pipes=True).aligned == ["a"]


def test_files_whose_names_differ_only_by_suffix_or_case_get_a_result_each():
    shutil.copy("corpus/m1/00.flac", "corpus/m1/00.wav")
    shutil.copytree("corpus/f2", "corpus/F2")
    align()
    found = [name.lower().removesuffix(".textgrid") for name in contents("*.TextGrid")]
    assert sorted(found) == ["f2/01", "f2/01-2", "f2/03", "f2/03-2", "m1/00", "m1/00-2", "m1/02"]


def test_each_split_keeps_its_results():
    for split, name, text in (("train", "m1/02", "yen no"), ("test", "f2/03", "sin yes")):
        write_files(
            Path("hub", split), **{"metadata.csv": f"file_name,text\n{split}.flac,{text}\n"}
        )
        shutil.copy(f"corpus/{name}.flac", f"hub/{split}/{split}.flac")
    for split in ("train", "test"):
        align("hub", split=split)
    assert list(contents("*.TextGrid")) == ["test/test.TextGrid", "train/train.TextGrid"]


@pytest.mark.parametrize("edited", ["corpus/m1/00.txt", "corpus/m1/00.flac", "words.dict"])
def test_an_input_that_changes_during_a_run_stops_it(edited):
    with pytest.raises(fastfeat.FileError, match=f"{edited} changed during the run"):
        align(progress=editing(edited))
    assert not contents()
