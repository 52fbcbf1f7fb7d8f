"""The align command's times and counts are true, and it touches only its own files."""

import gzip
import json
from pathlib import Path

import pytest
import soundfile

import fastfeat
from fastfeat import FastfeatWarning, InputError
from fastfeat.align.ctm import read_ctm
from support import cli, lines, write_files

FOLDERS = ("data", "lang", "model", "out")


def from_audio(source="audio", config="mfcc.conf", **options):
    return fastfeat.align_data_dir(source, *FOLDERS[1:], mfcc_config=config, **options)


def names(folder):
    return sorted(path.name for path in Path(folder).iterdir() if path.name[0] != ".")


def test_only_our_own_stale_files_are_removed(tiny):
    from_audio(textgrid=True, nj=2)
    write_files(tiny / "out/textgrids", **{"mine.TextGrid": "mine", "f2-01.TextGrid": "corrected"})
    write_files(tiny / "out", **{"trans.7": "Kaldi's"})
    with pytest.warns(FastfeatWarning, match=r"also holds trans\.7"):
        from_audio(nj=1)
    assert names("out/textgrids") == ["f2-01.TextGrid", "mine.TextGrid"]
    assert "ali.2.gz" not in names("out")
    assert lines("out/trans.7") == ["Kaldi's"]


def test_the_files_of_a_release_without_records_are_ours(tiny):
    fastfeat.align_data_dir(*FOLDERS, nj=2)
    Path("out/.fastfeat/align.written").unlink()
    fastfeat.align_data_dir(*FOLDERS, nj=1)
    assert "ali.2.gz" not in names("out")
    assert not Path("out/.backup").exists()


@pytest.mark.parametrize(("suffix", "content"), [(".txt", "yes " * 99), (".flac", "no audio")])
def test_a_run_that_wholly_fails_leaves_no_old_alignments(tiny, suffix, content):
    from_audio()
    for path in tiny.glob(f"audio/*/*{suffix}"):
        path.write_text(content)
    with pytest.raises(InputError):
        from_audio()
    assert set(names("out")) <= {"data", "failed.txt", "unknown_words.txt"}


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


def test_features_of_an_earlier_run_are_named_when_unused(tiny):
    from_audio(nj=1)
    fastfeat.align_data_dir("out/data", *FOLDERS[1:], nj=1)
    with pytest.warns(FastfeatWarning, match="out/data is from an earlier run"):
        fastfeat.align_data_dir(*FOLDERS, nj=1)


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
