"""align with a dictionary, from the command's arguments to the files in its output folder."""

import concurrent.futures
import csv
import json
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pyarrow.parquet
import pytest
import soundfile

import fastfeat
from fastfeat.align import with_dictionary
from fastfeat.cli.steps.align import align as command
from support import cli, lines
from support.mfa_models import (
    TINY,
    labels,
    model_files,
    read_tiers,
    set_up,
    write_zip,
)

SAID = {"f2/01": "so so no so sin", "f2/03": "sin yes", "m1/00": "oh yen yes", "m1/02": "yen no"}


@pytest.fixture(autouse=True)
def _inputs(here):
    set_up(here)


def align(corpus="corpus", model="model.zip", out="out", **options):
    return fastfeat.align_corpus(corpus, "words.dict", model, out, **{"nj": 1, **options})


def grids(out="out"):
    paths = sorted(Path(out).rglob("*.TextGrid"))
    return {path.relative_to(out).as_posix()[:-9]: read_tiers(path) for path in paths}


def table(path):
    return list(csv.DictReader(lines(path), delimiter="\t"))


def repeat_corpus(times):
    for path in list(Path("corpus").rglob("0*")):
        for copy in range(times):
            shutil.copy(path, path.with_stem(f"c{copy}-{path.stem}"))


def test_the_command_writes_mfas_tree_and_accounts_for_every_file():
    Path("corpus/m1/00.txt").write_text("not this one")
    Path("corpus/m1/00.lab").write_text("\ufeffOh, Zork\u2026\r\nYES!", encoding="utf-8")
    Path("corpus/m1/02.txt").write_text("zork [laugh]")
    for name, text in (("empty", "..."), ("long", "yes " * 99), ("bare", None), ("latin", "s\xed")):
        shutil.copy("corpus/f2/03.flac", f"corpus/f2/{name}.flac")
        if text:
            Path(f"corpus/f2/{name}.TXT").write_bytes(text.encode("latin-1"))
    Path("corpus/f2/noise.wav").write_bytes(b"no audio")
    Path("corpus/f2/noise.lab").write_text("no")
    Path("corpus/f2/orphan.lab").write_text("no")

    said = cli("align", "corpus", "words.dict", "model.zip", "out").stderr

    found = grids()
    assert {name: labels(tiers["words"]) for name, tiers in found.items()} == {
        **SAID,
        "m1/00": "oh zork yes",
        "m1/02": "zork [laughter]",
    }
    assert list(found["m1/00"]) == ["words", "phones"]
    assert labels(found["m1/00"]["phones"]) == "ow spn y eh s"
    assert lines("out/unknown_words.txt") == ["zork 2"]
    rows = {row["file"]: row for row in table("out/summary.tsv")}
    causes = {"empty.flac": "no words", "long.flac": "too long", "latin.flac": "not UTF-8"}
    for name, cause in {**causes, "noise.wav": "noise.wav"}.items():
        assert rows[f"f2/{name}"]["status"] == "failed"
        assert cause in rows[f"f2/{name}"]["cause"]
        assert f"Failed: f2/{name}" in said
    assert rows["f2/bare.flac"]["status"] == "no transcript"
    assert rows["f2/01.flac"]["status"] == "aligned"
    assert "4 files aligned, 4 failed, 1 without a transcript" in said
    assert all(each in said for each in ("zork (2)", "No transcript: f2/bare.flac", "orphan.lab"))


def kaldi_boundaries():
    names = dict(line.split()[::-1] for line in lines(TINY / "lang/phones.txt"))
    rows = [line.split() for line in lines(TINY / "phones.ctm")]
    return [(key, float(start), names[n][:-2]) for key, _, start, _, n in rows if names[n] != "sil"]


@pytest.mark.parametrize("model", ["lda", "deltas", "kaldi"])
def test_each_kind_of_model_gives_kaldis_boundaries(model):
    write_zip(Path("deltas"), model_files(lda=False))
    write_zip(Path("lda"), model_files())
    shutil.copytree(TINY / "model", "kaldi")
    shutil.copy(TINY / "mfcc.conf", "kaldi")
    repeat_corpus(4)  # So that each speaker has enough for a mean of their own.
    align(model=model, fine_boundaries=False)
    found = [
        (name.replace("/", "-"), start, label)
        for name, tiers in grids().items()
        for start, _, label in tiers["phones"]
        if name in SAID
    ]
    assert found == kaldi_boundaries()


def test_a_sat_model_adapts_unless_told_not_to():
    files = model_files(sat=True)
    write_zip(Path("sat.zip"), files)
    write_zip(Path("model.zip"), model_files() | {"final.mdl": files["final.alimdl"]})
    align(out="plain")
    align(model="sat.zip", out="off", fmllr=False)
    align(model="sat.zip", out="on")
    assert grids("off") == grids("plain")
    assert grids("on") != grids("off")


def test_the_beam_widens_until_a_path_is_found():
    Path("corpus/f2/01.txt").write_text("oh yen yes yen yes no oh")
    assert not align(beam=0.01, retry_beam=0).failed


def test_extra_dictionaries_add_words():
    Path("corpus/m1/02.txt").write_text("Yin nough")
    Path("a.dict").write_text("YIN y eh n\n")
    Path("b.dict").write_text("nough n ow\nnough n AH f\n")
    flags = ("--extra-dictionary", "a.dict", "--extra_dictionary=b.dict")
    said = cli("align", *flags, "corpus", "words.dict", "model.zip", "out").stderr
    assert labels(grids()["m1/02"]["phones"]) == "y eh n n ow"
    assert "the model lacks their phones: AH, f" in said


def test_other_formats_hold_the_same_times():
    align()
    words = grids()["m1/00"]["words"]
    for name in ("csv", "json", "ctm"):
        align(output_format=name)
    align(out="short", output_format="short_textgrid")
    assert grids("short") == grids()
    assert "xmin" not in Path("short/m1/00.TextGrid").read_text()
    rows = list(csv.reader(lines("out/m1/00.csv")))
    assert rows[0] == ["Begin", "End", "Label", "Type", "Speaker"]
    assert rows[1:4] == [[str(a), str(b), word, "words", "m1"] for a, b, word in words]
    stored = json.loads(Path("out/m1/00.json").read_text())
    assert (stored["start"], stored["end"]) == (0, 1.462375)
    assert list(map(tuple, stored["tiers"]["words"]["entries"])) == words
    ctm = [line for line in lines("out/words.ctm") if line.startswith("00 ")]
    assert [line.rsplit(" ", 1)[0] for line in ctm] == [
        f"00 1 {a:.3f} {b - a:.3f} {word}" for a, b, word in words
    ]
    assert len(lines("out/phones.ctm")) == len(kaldi_boundaries())


def test_audio_is_resampled_and_mixed_down_whole_or_in_pieces(monkeypatch):
    align(out="plain")
    samples = fastfeat.resample(fastfeat.read_audio("corpus/m1/00.flac").samples, 8000, 44100)
    hum = 30 * np.sin(np.arange(len(samples)) / 9)
    stereo = np.stack([samples + hum, samples - hum], 1)
    soundfile.write("corpus/m1/00.flac", stereo.round().astype(np.int16), 44100)
    align()
    for ours, plain in zip(*(grids(o)["m1/00"]["words"] for o in ("out", "plain")), strict=True):
        assert ours[:2] == pytest.approx(plain[:2], abs=0.021)
    monkeypatch.setattr(with_dictionary, "_SAMPLES_AT_ONCE", 1000)
    align(out="pieces")
    assert grids("pieces") == grids()


def test_results_are_the_same_wherever_jobs_run(monkeypatch):
    monkeypatch.setattr("fastfeat.align.pools.MOST_SECONDS_IN_A_POOL", 4)
    repeat_corpus(2)
    seen = []
    align(progress=seen.append)
    align(out="two", nj=2)
    with concurrent.futures.ThreadPoolExecutor(2) as executor:
        align(out="pool", executor=executor)
    assert grids() == grids("two") == grids("pool")
    assert lines("out/doubts.tsv") == lines("two/doubts.tsv")
    assert len(seen) > 4
    assert seen == sorted(seen)
    assert seen[-1][:2] == (12, 12)


def test_a_single_file_goes_to_a_folder_or_to_a_named_file():
    align("corpus/m1/00.flac")
    assert labels(grids()["00"]["words"]) == SAID["m1/00"]
    Path("other.txt").write_text("oh yen")
    words = ("--transcript", "other.txt", "corpus/m1/00.flac", "words.dict", "model.zip")
    cli("align", *words, "one/mine.TextGrid")
    assert labels(grids("one")["mine"]["words"]) == "oh yen"
    assert [path.name for path in Path("one").glob("[!.]*")] == ["mine.TextGrid"]


@pytest.mark.parametrize("layout", ["data", "corpus/list.jsonl", "shard.tar.gz"])
def test_the_layouts_of_extract_are_taken(layout):
    fastfeat.extract("corpus", "data", config=TINY / "mfcc.conf")
    rows = [{"audio_filepath": f"{name}.flac", "text": text} for name, text in SAID.items()]
    with tarfile.open("shard.tar.gz", "w:gz") as tar:
        tar.add("corpus", "")
    Path("corpus/list.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    align(layout)
    assert sorted(labels(tiers["words"]) for tiers in grids().values()) == sorted(SAID.values())


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("corpus words.dict gone.zip out", "gone.zip: there is no such model"),
        ("corpus gone.dict model.zip out", "gone.dict: No such file"),
        ("corpus model.zip words.dict out", "words.dict is not a model's zip"),
        ("corpus corpus model.zip out", "needs a dictionary"),
        (f"corpus words.dict {TINY}/model out", "--mfcc-config"),
        ("--mfcc-config=a corpus words.dict model.zip out", "records its own features"),
        ("--stage=3 corpus words.dict model.zip out", "--stage is for a lang directory"),
        (f"--output-format=csv corpus {TINY}/lang {TINY}/model out", "needs a dictionary"),
        ("--output-format=xml corpus words.dict model.zip out", "must be one of"),
        ("--transcript=a corpus words.dict model.zip out", "for a single audio file"),
    ],
)
def test_wrong_arguments_get_a_message(words, message, capsys):
    assert command.main(words.split()) == 1
    assert message in capsys.readouterr().err
    assert not Path("out").exists()


def test_a_corpus_in_which_nothing_aligns_is_an_error():
    for path in Path("corpus").rglob("*.txt"):
        path.write_text("zork " * 6)
    with pytest.raises(fastfeat.InputError, match=r"24 of the transcripts' 24 words.*: zork\."):
        align()
    for path in Path("corpus").rglob("*.txt"):
        path.write_text("")
    with pytest.raises(fastfeat.InputError, match=r"Nothing could be aligned.*no words"):
        align()
    for path in Path("corpus").rglob("*.txt"):
        path.unlink()
    with pytest.raises(fastfeat.InputError, match="has no transcripts"):
        align()


def test_a_swapped_transcript_leads_the_doubts():
    Path("corpus/m1/02.txt").write_text("so sin")
    align()
    assert table("out/doubts.tsv")[0]["file"] == "m1/02.flac"


def test_fine_boundaries_lie_between_frames_in_every_format():
    align(out="plain", fine_boundaries=False)
    align()
    align(output_format="ctm")
    fine, plain = ([w[0] for w in grids(out)["f2/01"]["phones"]] for out in ("out", "plain"))
    assert fine != plain
    assert fine == pytest.approx(plain, abs=0.015)
    starts = [float(line.split()[2]) for line in lines("out/phones.ctm") if line.startswith("01 ")]
    assert starts == pytest.approx(fine, abs=1e-6)


def test_a_word_that_lasts_to_the_last_frame_ends_with_the_audio():
    samples = fastfeat.read_audio("corpus/m1/00.flac").samples
    soundfile.write("corpus/m1/00.flac", samples[:5004], 8000)
    Path("corpus/m1/00.txt").write_text("oh yen")
    align()
    assert [tier[-1][1] for tier in grids()["m1/00"].values()] == [0.6255, 0.6255]


def test_a_published_corpus_is_read_by_its_lab_files_if_it_has_some():
    Path("libri/1/2").mkdir(parents=True)
    shutil.copy("corpus/m1/02.flac", "libri/1/2/1-2-0000.flac")
    Path("libri/1/2/1-2.trans.txt").write_text("1-2-0000 YEN NO\n")
    align("libri")
    assert labels(grids()["1/2/1-2-0000"]["words"]) == "yen no"
    Path("libri/1/2/1-2-0000.lab").write_text("yen know")
    align("libri")
    assert labels(grids()["1/2/1-2-0000"]["words"]) == "yen know"


def test_a_row_whose_audio_fails_is_reported_with_its_line():
    rows = [{"audio_filepath": f"{name}.flac", "text": "yen no"} for name in ("m1/02", "gone")]
    Path("corpus/list.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    assert align("corpus/list.jsonl").failed["gone"].startswith("corpus/list.jsonl:2: ")


def test_the_suffix_of_a_single_result_chooses_the_format():
    starts = {
        "a.csv": "Begin",
        "a.json": "{",
        "a.textgrid": "File",
        "a.srt": "1\n",
        "a.ctm": "02 1",
    }
    for out, start in {**starts, "a.VTT": "WEBVTT"}.items():
        align("corpus/m1/02.flac", out=out)
        assert Path(out).read_text().startswith(start)
    with pytest.raises(fastfeat.OptionError, match="does not suit the format csv"):
        align("corpus/m1/02.flac", out="b.srt", output_format="csv")
    with pytest.raises(fastfeat.OptionError, match="the corpus has 4 recordings"):
        align(out="b.srt")
    assert not Path("b.srt").exists()


@pytest.mark.parametrize("has_ids", [True, False])
def test_results_do_not_depend_on_shards_or_row_groups(monkeypatch, has_ids):
    monkeypatch.setattr("fastfeat.align.pools.MOST_SECONDS_IN_A_POOL", 8)
    rows = [
        {"audio": {"bytes": Path(f"corpus/{name}.flac").read_bytes()}, "text": SAID[name]}
        | ({"id": f"u{number}"} if has_ids else {})
        for number, name in enumerate([*SAID] * 4)
    ]
    found = []
    for size, group in ((16, 16), (11, 2), (1, 1)):
        Path(folder := f"shards{size}").mkdir()
        for first in range(0, len(rows), size):
            shard = pyarrow.Table.from_pylist(rows[first : first + size])
            pyarrow.parquet.write_table(shard, f"{folder}/{first:02}.parquet", row_group_size=group)
        align(folder, out=f"out{size}")
        found.append(sorted([*row.values()][1:] for row in table(f"out{size}/words.tsv")))
    assert found[0] == found[1] == found[2]


def test_rows_are_pooled_in_the_order_of_their_numbers(monkeypatch):
    monkeypatch.setattr("fastfeat.align.pools.MOST_SECONDS_IN_A_POOL", 6)
    passages = [
        with_dictionary._StoredUtterance(f"shard-{n}", None, None, None, 1) for n in range(12)
    ]
    assert with_dictionary.make_pools(passages) == [passages[:6], passages[6:]]
