"""The align command's times and counts are true, and it touches only its own files."""

import gzip
import json
import os
import shutil
from pathlib import Path

import pytest
import soundfile

import fastfeat
from fastfeat import FastfeatWarning, InputError
from fastfeat.align.outputs.ctm import read_ctm
from support import DATA, cli, editing, lines, write_files

FOLDERS = ("data", "lang", "model", "out")


def from_audio(source="audio", config="mfcc.conf", **options):
    return fastfeat.align_data_dir(source, *FOLDERS[1:], mfcc_config=config, **options)


def names(folder):
    return sorted(path.name for path in Path(folder).iterdir() if path.name[0] != ".")


def contents(folder="out"):
    return {path: path.read_bytes() for path in Path(folder).glob("[!.]*") if path.is_file()}


def test_only_our_own_stale_files_are_removed(tiny):
    from_audio(textgrid=True, nj=2)
    write_files(tiny / "out/textgrids", **{"mine.TextGrid": "mine", "f2-01.TextGrid": "corrected"})
    with pytest.warns(FastfeatWarning, match=r"textgrids/f2-01_aligned.TextGrid"):
        from_audio(textgrid=True, nj=2)
    from_audio(nj=1)
    assert names("out/textgrids") == ["f2-01.TextGrid", "mine.TextGrid"]
    assert lines("out/textgrids/f2-01.TextGrid") == ["corrected"]
    assert "ali.2.gz" not in names("out")


@pytest.mark.parametrize("name", ["trans.1", "ali.1.gz"])
def test_a_file_that_kaldi_would_take_for_ours_stops_the_run(tiny, name):
    write_files(tiny / "out", **{name: "Kaldi's"})
    with pytest.raises(fastfeat.FileError, match="overwrite"):
        fastfeat.align_data_dir(*FOLDERS, nj=1)
    assert names("out") == [name]
    with pytest.warns(FastfeatWarning, match=r"\.backup"):
        fastfeat.align_data_dir(*FOLDERS, nj=1, overwrite=True)
    assert lines(f"out/.backup/{name}") == ["Kaldi's"]


@pytest.mark.parametrize("has_record", [True, False])
def test_a_folder_of_an_earlier_release_is_aligned_into_again(tiny, has_record):
    shutil.copytree(DATA / "released/0.2.0/corpus/ali", "out")
    if not has_record:  # As 0.1.0 left it.
        shutil.rmtree("out/.fastfeat")
    before = names("out")
    from_audio(nj=1, textgrid=has_record, acoustic_scale=0.2)
    assert (names("out"), len(names("out/textgrids"))) == (before, 4)
    assert lines("out/scores.txt") != lines(DATA / "released/0.2.0/corpus/ali/scores.txt")
    assert not Path("out/.backup").exists()


@pytest.mark.parametrize(("suffix", "content"), [(".txt", "yes " * 99), (".flac", "no audio")])
def test_a_run_that_wholly_fails_leaves_the_earlier_alignments(tiny, suffix, content):
    from_audio(nj=1)
    before = contents()
    for path in tiny.glob(f"audio/*/*{suffix}"):
        path.write_text(content)
    with pytest.raises(InputError):
        from_audio(nj=1)
    assert contents() == before


def test_a_first_run_that_fails_leaves_only_the_causes(tiny):
    write_files(tiny / "data", text="".join(f"{x} {'yes ' * 99}\n" for x in ("f2-01", "m1-00")))
    with pytest.raises(InputError, match="No utterance could be aligned"):
        fastfeat.align_data_dir(*FOLDERS, nj=1)
    assert names("out") == ["failed.txt", "unknown_words.txt"]


def test_alignments_of_features_that_are_out_of_reach_are_not_dropped(tiny):
    fastfeat.align_data_dir(*FOLDERS, nj=1)
    before, index = contents(), Path("data/feats.scp")
    index.write_text(index.read_text().replace("m1-00 ", "m1-00 unmounted"))
    with pytest.raises(fastfeat.FileError, match=r"cannot be read now.*m1-00"):
        fastfeat.align_data_dir(*FOLDERS, nj=1)
    assert contents() == before
    assert list(fastfeat.align_data_dir(*FOLDERS, nj=1, overwrite=True).failed) == ["m1-00"]


def test_alignments_of_audio_that_is_out_of_reach_are_not_dropped(tiny):
    from_audio(nj=1)
    before = contents(), contents("out/data")
    Path("audio/m1/00.flac").unlink()
    Path("audio/m1/00.flac").symlink_to("unmounted")
    with pytest.raises(InputError, match="left as they were"):
        from_audio(nj=1)
    assert (contents(), contents("out/data")) == before
    assert list(from_audio(nj=1, overwrite=True).failed) == ["m1-00"]


def test_a_second_corpus_does_not_replace_the_first(tiny):
    shutil.copytree("audio", "other")
    from_audio(nj=1)
    before = contents(), contents("out/data")
    with pytest.raises(fastfeat.FileError, match=r"another corpus.*`overwrite`"):
        from_audio("other", nj=1)
    assert (contents(), contents("out/data")) == before
    fastfeat.align_data_dir("out/data", *FOLDERS[1:], nj=1)
    from_audio(nj=1)
    assert len(from_audio("other", nj=1, overwrite=True).scores) == 4


def test_features_that_extract_left_in_a_folder_do_not_hide_it(tiny):
    fastfeat.extract("audio", "audio", config="mfcc.conf", nj=1)
    shutil.copytree("audio/m1", "audio/m2")
    assert len(fastfeat.align_data_dir("audio", *FOLDERS[1:], nj=1).scores) == 6


def test_a_command_in_an_index_runs_only_with_permission(tiny):
    with fastfeat.open_table("scp:data/feats.scp") as table:
        fastfeat.write_matrix("f2.mat", table["f2-01"])
    index = ["f2-01 touch ran; cat f2.mat |", *lines("data/feats.scp")[1:]]
    Path("data/feats.scp").write_text("\n".join(index))
    assert "--allow-pipes" in cli("align", *FOLDERS, status=1).stderr
    assert not {"ran", "out"} & {*os.listdir()}
    cli("align", "--allow-pipes", *FOLDERS)
    assert len(lines("out/scores.txt")) == 4


def test_an_utterance_that_fails_keeps_its_textgrid(tiny):
    from_audio(textgrid=True, nj=1)
    Path("audio/m1/00.txt").write_text("yes " * 99)
    assert list(from_audio(textgrid=True, nj=1).failed) == ["m1-00"]
    assert len(names("out/textgrids")) == 4


def test_confidences_are_on_offer(tiny):
    Path("audio/m1/00.txt").write_text("oh sin yes")
    from_audio(textgrid=True, confidence=True, nj=1)
    rows = [line.split() for line in lines("out/words.tsv") if line.startswith("m1-00")]
    ctm = [line.split() for line in lines("out/words.ctm") if line.startswith("m1-00")]
    assert [(row[1], row[4]) for row in rows] == [(row[4], row[5]) for row in ctm]
    right = [float(line.split()[4]) for line in lines("out/words.tsv") if line.startswith("f2")]
    assert float(rows[1][4]) < sum(right) / len(right)
    assert '"confidence"' in Path("out/textgrids/m1-00.TextGrid").read_text()


def test_times_follow_the_real_frame_shift(tiny):
    """At 8,070 Hz, frames are 80 samples apart and not 80.7."""
    samples, text = soundfile.read("audio/f2/01.flac")[0], lines("audio/f2/01.txt")[0]
    write_files(tiny / "odd", **{"a.txt": f"{text} " * 10})
    soundfile.write("odd/a.wav", list(samples) * 10, 8070)
    Path("odd.conf").write_text(Path("mfcc.conf").read_text().replace("8000", "8070"))
    from_audio("odd", "odd.conf")
    Path("out/data/frame_shift").write_text("0.01\n")  # As Kaldi's script has it.
    fastfeat.align_data_dir("out/data", "lang", "model", "again")
    for out in ("out", "again"):
        end = read_ctm(Path(out, "phones.ctm"), "a")[-1].end
        assert end == pytest.approx(10 * len(samples) / 8070 - 0.02, abs=0.01)


def test_a_config_that_is_given_wins_over_stored_features(tiny):
    write_files(tiny / "conf", **{"mfcc.conf": Path("mfcc.conf").read_text() + "--frame-shift=5\n"})
    frames = []
    for flags in ([], ["--mfcc-config=conf/mfcc.conf"]):
        cli("align", "--nj=1", *flags, *FOLDERS)
        frames.append(len(gzip.decompress(Path("out/ali.1.gz").read_bytes()).split()))
    assert frames[1] == pytest.approx(2 * frames[0], rel=0.03)


def test_times_follow_a_stored_frame_shift(tiny):
    fastfeat.align_data_dir(*FOLDERS, nj=1)
    key = lines("out/phones.ctm")[0].split()[0]
    usual = read_ctm(Path("out/phones.ctm"), key)[-1].end
    Path("data/frame_shift").write_text("0.03\n")
    fastfeat.align_data_dir(*FOLDERS, nj=1)
    assert read_ctm(Path("out/phones.ctm"), key)[-1].end == pytest.approx(3 * usual)


def test_lists_in_any_order_give_each_utterance_its_own_lines(tiny):
    expected = fastfeat.align_data_dir(*FOLDERS, nj=1).scores
    for name in ("utt2spk", "text", "feats.scp"):
        Path("data", name).write_text("\r\n".join(lines(f"data/{name}")[::-1]))
    assert fastfeat.align_data_dir(*FOLDERS, nj=1).scores == expected
    Path("data/cmvn.scp").unlink()
    expected = fastfeat.align_data_dir(*FOLDERS, nj=1).scores
    # Speakers that sort against their utterances.
    pairs = [line.split() for line in lines("data/utt2spk")]
    Path("data/utt2spk").write_text("".join(f"{u} {200 - ord(s[0])}{s}\n" for u, s in pairs))
    scores = fastfeat.align_data_dir(*FOLDERS, nj=1).scores
    assert scores == expected
    assert list(scores) != list(expected)


def test_an_id_with_two_transcripts_is_refused(tiny):
    text = lines("data/text")
    Path("data/text").write_text("\n".join([*text, f"{text[0]} yes"]))
    with pytest.raises(InputError, match=rf"text:{len(text) + 1}: .* listed twice"):
        fastfeat.align_data_dir(*FOLDERS, nj=1)


def test_an_empty_transcript_is_not_counted_as_aligned(tiny):
    Path("audio/f2/01.txt").write_text("\n")
    report = from_audio(nj=1)
    assert report.failed == {"f2-01": "Its transcript is empty or missing."}
    assert len(report.scores) == 3
    assert gzip.decompress(Path("out/ali.1.gz").read_bytes()).startswith(b"f2-01 ")


def test_prose_gets_advice(tiny):
    for path in tiny.glob("audio/*/*.txt"):
        path.write_text(path.read_text().upper())
    with pytest.raises(InputError, match=r"Every word .* it has so for SO"):
        from_audio()
    Path("audio/f2/03.txt").write_text("sin yes")
    with pytest.warns(FastfeatWarning, match="10 of the 12 words"):
        from_audio()


def test_audio_without_transcripts(tiny):
    for path in tiny.glob("audio/*/*.txt"):
        path.unlink()
    with pytest.raises(InputError, match="audio has audio but no transcripts"):
        from_audio()


def test_overlapping_segments_give_a_sorted_ctm(tiny):
    text = lines("audio/m1/00.txt")[0]
    write_files(
        tiny / "cut",
        wav="r audio/m1/00.flac\nq audio/m1/00.flac\n",
        segments="a r 0.1 -1\nb r 0.05 -1\nc q 0 -1\n",
        utt2spk="a s\nb s\nc s\n",
        text="".join(f"{key} {text}\n" for key in "abc"),
    )
    from_audio("cut")
    for tier in ("words", "phones"):
        rows = [
            (row[0], float(row[2])) for row in map(str.split, lines(f"out/{tier}_recording.ctm"))
        ]
        assert rows == sorted(rows)
        assert len(rows) == len(lines(f"out/{tier}.ctm"))


def test_a_manifest_is_aligned_as_its_files_are(tiny):
    rows = [
        {"audio_filepath": str(path), "text": lines(path.with_suffix(".txt"))[0]}
        for path in sorted(tiny.glob("audio/*/*.flac"))
    ]
    Path("list.json").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    assert len(from_audio("list.json").scores) == 4
    said = sorted(word for row in rows for word in row["text"].split())
    assert sorted(line.split()[4] for line in lines("out/words.ctm")) == said


@pytest.mark.parametrize(
    ("first", "end", "wanted"),
    [
        (0, 30, "1 16 ; 18 9 ; 27 5"),
        (25, 60, "27 15 ; 18 9 ; 27 11"),
        (33, 62, "27 7 ; 18 9 ; 27 13"),
        (39, 45, "27 1 ; 18 5"),
    ],
)
def test_ali_to_phones_takes_part_of_an_alignment(tiny, first, end, wanted):
    ids = dict(fastfeat.read_table("ark:ali.ark"))["f2-01"][first:end]
    text = f"u {' '.join(map(str, ids))}\n".encode()
    done = cli(
        "ali-to-phones", "--write-lengths", "model/final.mdl", "ark:-", "ark,t:-", input=text
    )
    assert done.stdout.decode() == f"u {wanted} \n"


def test_a_transcript_that_changes_during_a_run_stops_it(tiny):
    with pytest.raises(fastfeat.FileError, match="data/text changed during the run"):
        fastfeat.align_data_dir(*FOLDERS, nj=1, progress=editing("data/text"))


def test_features_are_not_written_through_a_link(tiny):
    os.mkdir("mine"), os.mkdir("out"), os.symlink("../mine", "out/data")
    with pytest.raises(fastfeat.FileError, match="out/data is a link"):
        from_audio()
    assert not os.listdir("mine")


def test_channels_are_mixed_down_though_the_first_is_silent(tiny):
    samples, rate = soundfile.read("audio/m1/00.flac", dtype="int16")
    soundfile.write("audio/m1/00.flac", [(0, each) for each in samples / 32768], rate)
    assert not from_audio().failed
