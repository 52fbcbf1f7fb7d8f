"""The align command: its files, its report, and what it refuses."""

import gzip
import shutil

import numpy as np
import pytest
from praatio import textgrid

import fastfeat
from fastfeat import InputError
from fastfeat.datadir.split import split_speakers
from fastfeat.io import packed
from support import cli, lines, write_files
from support.corpora import tar_bytes

FOLDERS = ("data", "lang", "model", "out")


def edit(path, old, new):
    content = path.read_bytes()
    assert old in content
    path.write_bytes(content.replace(old, new, 1))


def test_from_audio_to_ctm_textgrid_and_picture(tiny):
    label = '"说" $x'.replace(" ", "")
    edit(tiny / "lang/words.txt", b"<pause>", label.encode())
    (tiny / "audio/m1/00.txt").write_text(
        f"{label} {lines('audio/m1/00.txt')[0]}", encoding="utf-8"
    )
    cli("align", "--mfcc-config", "mfcc.conf", "--textgrid", "audio", "lang", "model", "out")
    rows = [line.split() for line in lines("out/words.ctm") if line.startswith("m1-00 1 ")]
    assert [row[4] for row in rows] == lines("audio/m1/00.txt")[0].split()
    grid = textgrid.openTextgrid("out/textgrids/m1-00.TextGrid", includeEmptyIntervals=False)
    assert grid.tierNames == ("words", "phones")
    assert [(f"{a:.3f}", f"{b - a:.3f}", word) for a, b, word in grid.getTier("words")] == [
        tuple(row[2:]) for row in rows
    ]
    cli("plot", "--alignment=out", "--utterance=m1-00", "out/data", "a.png")
    assert (tiny / "a.png").read_bytes().startswith(b"\x89PNG")


def test_kaldis_files_for_any_number_of_jobs(tiny):
    seen = []
    for nj, files in ((9, 2), (1, 1)):
        cli(
            "align",
            f"--nj={nj}",
            "--scale-opts",
            "--acoustic-scale=0.2 --self-loop-scale=1",
            *FOLDERS,
        )
        archives = sorted((tiny / "out").glob("ali.*.gz"))
        assert [str(len(archives))] == lines("out/num_jobs") == [str(files)]
        alignments = b"".join(gzip.decompress(path.read_bytes()) for path in archives)
        seen.append((alignments, lines("out/phones.ctm"), lines("out/scores.txt")))
    assert seen[0] == seen[1]
    for name in ("final.mdl", "tree", "delta_opts", "phones.txt"):
        assert (tiny / "out" / name).read_bytes() == (tiny / "model" / name).read_bytes()


@pytest.mark.parametrize(
    ("sizes", "parts", "wanted"),
    [
        ([1, 1, 1, 9], 2, [3, 1]),
        ([10, 10, 10, 10, 10, 1, 10], 3, [3, 2, 2]),
        ([5, 1, 1, 1, 1, 1, 7, 2], 4, [1, 3, 2, 2]),
    ],
)
def test_speakers_are_split_as_kaldi_splits_them(sizes, parts, wanted):
    assert list(map(len, split_speakers(sizes, parts))) == wanted


def test_segments_are_also_timed_from_their_recording(tiny):
    data = write_files(
        tiny / "cut",
        wav="r audio/m1/00.flac\n",
        segments="a r 0.1 -1\nb r 0.05 -1\n",
        utt2spk="a s\nb s\n",
        text="".join(f"{key} {lines('audio/m1/00.txt')[0]}\n" for key in "ab"),
        reco2file_and_channel="r file B\n",
    )
    fastfeat.align_data_dir(data, "lang", "model", "out", mfcc_config="mfcc.conf", textgrid=True)
    _, _, start, duration, word = lines("out/words.ctm")[0].split()
    assert f"file B {float(start) + 0.1:.2f} {float(duration):.2f} {word}" in lines(
        "out/words_recording.ctm"
    )
    assert len(textgrid.openTextgrid("out/textgrids/r.TextGrid", False).tierNames) == 4


def test_word_edges_can_come_from_the_lexicon(tiny):
    fastfeat.align_data_dir(*FOLDERS)
    wanted = lines("out/words.ctm")
    (tiny / "lang/phones/word_boundary.int").unlink()
    (tiny / "data/cmvn.scp").unlink()
    fastfeat.align_data_dir(*FOLDERS)
    assert lines("out/words.ctm") == wanted


def test_failures_and_unknown_words_are_reported(tiny):
    edit(tiny / "data/text", b"f2-01 ", b"f2-01 " + b"yes " * 99)
    edit(tiny / "data/text", b"m1-00 ", "m1-00 零 零 ".encode())
    edit(tiny / "data/feats.scp", b"f2-03 ", b"f2-03 gone")
    said = cli("align", *FOLDERS).stderr
    assert "aligned 2 of 4" in said
    assert "零 (2)" in said
    too_long, unreadable = lines("out/failed.txt")
    assert too_long.startswith("f2-01 No path")
    assert "No such file" in unreadable
    assert lines("out/unknown_words.txt") == ["零 2"]


def test_fmllr_undoes_a_distortion(tiny):
    rng = np.random.default_rng(0)
    with fastfeat.write_table("ark,scp:warped.ark,warped.scp") as archive:
        for key, features in fastfeat.read_table("scp:data/feats.scp"):
            tiled = np.tile(features, (6, 1))
            archive[key] = np.float32(tiled * 1.5 + rng.normal(size=tiled.shape))
    shutil.move("warped.scp", "data/feats.scp")
    rows = map(str.split, lines("data/text"))
    write_files(
        tiny / "data", text="".join(" ".join([key, *words * 6]) + "\n" for key, *words in rows)
    )
    (tiny / "data/cmvn.scp").unlink()
    adapted = fastfeat.align_data_dir(*FOLDERS, fmllr=True, nj=1)
    for _, matrix in fastfeat.read_table("ark:out/trans.1"):
        assert np.diag(matrix).mean() == pytest.approx(1 / 1.5, abs=0.12)
    plain = fastfeat.align_data_dir(*FOLDERS)
    assert all(adapted.scores[key] > score for key, score in plain.scores.items())
    assert not (tiny / "out/trans.1").exists()


@pytest.mark.parametrize(
    ("path", "old", "new", "message"),
    [
        ("model/final.mdl", b"<DIMENSION>", b"<Nnet3>", "neural network"),
        ("model/tree", b"CE \x04\x05", b"CE \x04\x06", "tree beside it do not belong together"),
        ("lang/phones.txt", b"sil_B", b"other", "phones.txt differ"),
        ("lang/words.txt", b"yes 3\n", b"", "L.fst and words.txt do not belong together"),
        ("model/delta_opts", b"1", b"2", "dimension 8, or 24 with deltas.*takes 16"),
        ("model/delta_opts", b"delta-order", b"order", "delta_opts:1"),
    ],
)
def test_what_does_not_belong_together(tiny, path, old, new, message):
    edit(tiny / path, old, new)
    with pytest.raises(fastfeat.FastfeatError, match=message):
        fastfeat.align_data_dir(*FOLDERS)
    assert not list((tiny / "out").glob("*"))


@pytest.mark.parametrize("name", ["model/final.mdl", "model/tree", "lang/L.fst"])
def test_a_cut_file(tiny, name):
    whole = (tiny / name).read_bytes()
    for size in (len(whole) // 7, len(whole) // 2, len(whole) - 3):
        (tiny / name).write_bytes(whole[:size])
        with pytest.raises(InputError, match=f"{name}.*cut short"):
            fastfeat.Aligner("model", "lang")


def test_ali_to_phones_gives_kaldis_output(tiny):
    inputs = ["model/final.mdl", "ark:ali.ark"]
    assert (
        cli("ali-to-phones", "--ctm-output", *inputs, "-").stdout
        == (tiny / "phones.ctm").read_bytes()
    )
    got = cli("ali-to-phones", "--write-lengths", *inputs, "ark,t:-").stdout
    assert got == (tiny / "lengths.txt").read_bytes()
    for ids in (b"u 99999", b"u 2 4 40 42"):
        done = cli("ali-to-phones", inputs[0], "ark:-", "ark:-", input=ids, status=255)
        assert "not made with this model" in done.stderr


def test_a_gzipped_tar_is_read_once(tiny, monkeypatch):
    paths = sorted((tiny / "audio").glob("*/*"))
    members = {f"{path.parent.name}/{path.name}": path.read_bytes() for path in paths}
    (tiny / "a.tar").write_bytes(tar_bytes(members))
    (tiny / "a.tgz").write_bytes(tar_bytes(members, "w:gz"))
    seen, real = [], packed.decompressed
    monkeypatch.setattr(packed, "decompressed", lambda *a: seen.append(a[1]) or real(*a))
    for name in ("tar", "tgz"):
        fastfeat.align_data_dir(f"a.{name}", "lang", "model", name, mfcc_config="mfcc.conf", nj=1)
    assert seen.count("gzip") == 1
    assert lines("tgz/phones.ctm") == lines("tar/phones.ctm") != []
    assert not list(tiny.rglob("*.features"))
