"""Folders: plain ones, and those of well-known corpora."""

import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fastfeat import InputError, OptionError
from fastfeat.corpus.sources import tree_layout
from fastfeat.corpus.sources.rows import CorpusBuilder, Row
from fastfeat.datadir.layout import speaker_order_faults
from support.corpora import put, read, said

pytestmark = pytest.mark.usefixtures("here")


def test_a_plain_folder_keeps_its_ids_when_new_formats_lie_beside_them():
    put({"in/s/t/a b.wav": 0, "in/s/a.m4a": b"", "in/s/a.wav": 0, "in/top.WAV": 0})
    put({"in/top.TXT": "\ufeffone\u00a0two\r\nthree\x07", "in/s/a.lab": "x"})
    corpus = read("in")
    assert said(corpus) == {
        "s-t-a_b": ("s-t", None),
        "s-a": ("s", "x"),
        "s-a-2": ("s", "x"),
        "top": ("top", "one two three"),
    }
    assert {each.key: each.entry[-3:] for each in corpus.utterances}["s-a"] == "wav"


@pytest.mark.parametrize(
    ("other", "key"), [("Ann-Marie", "Ann+x"), ("Ann(2)", "Ann!x"), ("Ann!", "0-Ann-x")]
)
def test_a_speaker_whose_name_starts_another_is_kept(other, key):
    put({"in/Ann/x.wav": b"", f"in/{other}/x.wav": b"", "in/Bo/x.wav": b""})
    corpus = read("in")
    utt2spk = {each.key: each.speaker_or_key for each in corpus.utterances}
    assert list(utt2spk.values()) == ["Ann", other, "Bo"]
    assert utt2spk[key] == "Ann"
    assert not speaker_order_faults(utt2spk)
    assert f"Ann-x is {key}" in corpus.passed_over[0]


_NAMES = st.text("a-+!_1 é", min_size=1, max_size=4)


@settings(max_examples=300, derandomize=True, database=None, deadline=None)
@given(st.lists(st.tuples(_NAMES, st.none() | _NAMES), max_size=6))
def test_any_names_give_unique_ids_that_sort_as_their_speakers(rows):
    builder = CorpusBuilder()
    for name, speaker in rows:
        builder.add(Row(name, "a.wav", speaker))
    utt2spk = {each.key: each.speaker_or_key for each in builder.build().utterances}
    assert len(utt2spk) == len(rows)
    assert not speaker_order_faults(utt2spk)


def test_a_bad_name_or_transcript_fails_alone():
    latin = os.fsdecode(b"caf\xe9")
    put({"in/a.wav": b"", "in/a.txt": b"h\0i", "in/b\nc.wav": b""})
    put({f"in/{latin}.wav": b""})
    corpus = read("in")
    assert list(said(corpus)) == [latin]
    first, second = corpus.failed.values()
    assert "a.txt: this is binary data or UTF-16" in first
    assert "Rename the file" in second
    assert "\n" not in "".join([*corpus.failed, second])


def test_whatever_is_not_used_is_counted():
    put({"in/a.wav": b"", "in/a.txt": "x", "in/b.wav": b"", "in/B.txt": "y"})
    put({"in/c.pcm": b"", "in/.d.wav": b"", "in/._a.wav": b"", "in/README.md": ""})
    told = "\n".join(read("in").passed_over)
    for part in (".pcm is not audio that fastfeat knows (1)", "B.txt", ".d.wav", "empty (1): b."):
        assert part in told
    assert "README" not in told


@pytest.mark.parametrize(
    ("depth", "key", "speaker"),
    [(0, "dr1-ann-day-x", "dr1-ann-day-x"), (1, "dr1-ann-day-x", "dr1"), (2, "ann-day-x", "ann")],
)
def test_the_speakers_depth_can_be_set(depth, key, speaker):
    put({"in/dr1/ann/day/x.wav": b""})
    assert said(read("in", speaker_depth=depth)) == {key: (speaker, None)}


LAYOUTS = {
    "librispeech": (
        {
            "dev/19/198/19-198-0000.flac": b"",
            "dev/19/198/19-198.trans.txt": "19-198-0000 A B\n19-198-0001 GONE\n",
            "dev/198/7/198-7-0000.flac": b"",
        },
        {"19-198-0000": ("19", "A B"), "198-7-0000": ("198", None)},
    ),
    "libritts": (
        {
            "19/1/19_1_000000_000001.wav": b"",
            "19/1/19_1_000000_000001.original.txt": "Mr. B",
            "19/1/19_1_000000_000001.normalized.txt": "mister B",
            "198/2/198_2_000000_000000.wav": b"",
            "198/2/198_2.trans.tsv": "198_2_000000_000000\t2.\ttwo.\n",
        },
        {
            "19-19_1_000000_000001": ("19", "mister B"),
            "198-198_2_000000_000000": ("198", "two."),
        },
    ),
    "mls": (
        {"dev/audio/48/10/48_10_000000.opus": b"", "dev/transcripts.txt": "48_10_000000\tja so\n"},
        {"48_10_000000": ("48", "ja so")},
    ),
    "ljspeech": (
        {
            "LJ/wavs/LJ001-0001.wav": b"",
            "LJ/wavs/LJ001-0002.wav": b"",
            "LJ/metadata.csv": 'LJ001-0001|"In 1, a|"In one, a\nLJ001-0002|b|\n',
        },
        {"LJ001-0001": ("LJ", '"In one, a'), "LJ001-0002": ("LJ", "b")},
    ),
    "voxceleb": (
        {"aac/id00012/21Uxsk56VDQ/00001.m4a": b"", "aac/id00012/-2DLq_Kkc1r/00001.m4a": b""},
        {
            "id00012-21Uxsk56VDQ-00001": ("id00012", None),
            "id00012--2DLq_Kkc1r-00001": ("id00012", None),
        },
    ),
    "hugging face": (
        {"train/x/a.wav": b"", "train/metadata.csv": 'file_name,transcription\nx/a.wav,"b, c"\n'},
        {"a": ("a", "b, c")},
    ),
    "hugging face, with a named column": (
        {"x/a.wav": b"", "metadata.jsonl": '{"audio_file_name": "x/a.wav", "text": "b"}'},
        {"a": ("a", "b")},
    ),
    "common voice": (
        {"clips/a.mp3": b"", "validated.tsv": "client_id\tpath\tsentence\ns\ta.mp3\tHi\n"},
        {"a": ("s", "Hi")},
    ),
    "plain, with a metadata.csv of its own": (
        {"s/a.wav": b"", "metadata.csv": "speaker,age\ns,30\n"},
        {"s-a": ("s", None)},
    ),
    "plain, numbered like librispeech": ({"1/2/1-2-3.wav": b""}, {"1-2-3": ("1-2", None)}),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_published_layout_gives_its_text_and_speakers(layout):
    files, wanted = LAYOUTS[layout]
    put({f"in/{name}": content for name, content in files.items()})
    assert said(read("in")) == wanted


@pytest.mark.parametrize("layout", ["librispeech", "libritts", "mls", "voxceleb"])
def test_a_list_of_a_published_corpuss_files_gives_what_its_folder_does(layout):
    files, wanted = LAYOUTS[layout]
    put({f"in/{name}": content for name, content in files.items()})
    put({"list": "".join(f"in/{name}\n" for name in files if files[name] == b"")})
    assert said(read("list")) == wanted


def test_a_pipe_in_a_folder_fails_alone_and_links_are_followed_once():
    put({"in/a/x.wav": b"", "elsewhere/y.wav": b""})
    os.mkfifo("in/pipe.wav")
    for name, target in (("b", "a"), ("c", "../elsewhere"), ("gone.wav", "no"), ("loop", "loop")):
        os.symlink(target, f"in/{name}")
    corpus = read("in")
    assert list(said(corpus)) == ["gone", "a-x", "c-y"]
    [message] = corpus.failed.values()
    assert "pipe.wav: It is a pipe" in message
    assert "a link had already led to them (1)" in corpus.passed_over[0]


def test_a_listed_transcript_without_audio_is_named_with_its_line():
    put(LAYOUTS["librispeech"][0])
    assert "19-198.trans.txt:2" in read("dev").passed_over[0]


def test_a_bad_list_of_transcripts_is_read_once_and_fails_only_its_own_files(monkeypatch):
    put(LAYOUTS["librispeech"][0] | {"dev/19/198/19-198-0001.flac": b""})
    put({"dev/19/198/19-198.trans.txt": "19-198-0000 A".encode("utf-16")})
    opened, file_lines = [], tree_layout.file_lines
    monkeypatch.setattr(
        tree_layout, "file_lines", lambda path: opened.append(path) or file_lines(path)
    )
    corpus = read("dev")
    assert list(said(corpus)) == ["198-7-0000"]
    assert ["UTF-16" in cause for cause in corpus.failed.values()] == [True, True]
    assert len(opened) == 1


def test_a_data_directory_counts_the_text_that_matches_nothing():
    put({"d/wav.scp": "a a.wav\nb b.wav\n", "d/text": "a one\nb.wav two\n"})
    for path in ("d", "d/wav.scp"):
        corpus = read(path)
        assert said(corpus) == {"a": ("a", "one"), "b": ("b", None)}
        assert "match no utterance (1): b.wav" in corpus.passed_over[0]


@pytest.mark.parametrize("content", [b"PK\3\4\0\0\0\0", b"Dear reader,\nhello.\n", b"[\n{\n"])
def test_anything_else_is_told_what_is_accepted(content):
    put({"thing": content})
    with pytest.raises(InputError, match=r"(?s)accepted:.*tar shards.*LibriSpeech.*JSON Lines"):
        read("thing")


def test_an_option_that_would_do_nothing_is_refused():
    put({"in/a.wav": b""})
    with pytest.raises(OptionError, match="`text_column` does not apply"):
        read("in", text_column="x")


def test_one_speaker_of_mls_is_not_told_of_the_others_lines():
    put({"audio/48/10/48_10_000000.opus": b""})
    put({"transcripts.txt": "48_10_000000\tja\n50_10_000000\tnein\n"})
    speaker = read("audio/48")
    assert (said(speaker), speaker.passed_over) == ({"48_10_000000": ("48", "ja")}, [])
    assert "match no audio file (1): 50_10_000000" in read("audio").passed_over[0]


def test_audio_that_a_folders_manifest_leaves_out_is_counted():
    put(LAYOUTS["common voice"][0] | {"clips/b.mp3": b""})
    [remark] = read(".").passed_over
    assert "validated.tsv does not list (1)" in remark
    assert "b.mp3" in remark


@pytest.mark.parametrize("name", ["txt/p1/p1_1.txt", "transcripts.txt", "wav/p1/text"])
def test_transcripts_that_do_not_lie_beside_their_audio_are_counted(name):
    put({"in/wav/p1/p1_1.wav": b"", f"in/{name}": "p1_1 x", "in/README.TXT": ""})
    put({"in/out/log/failed.txt": "", "in/out/log/extract.warnings": ""})
    put({"in/out/text": "", "in/out/wav.scp": ""})
    assert read("in").passed_over == [
        f"Transcript files that no audio file uses (1): {os.path.abspath('in/' + name)}."
    ]


def test_a_chapter_that_has_lost_all_its_audio_is_counted():
    put({"1/2/1-2-0.flac": b"", "1/2/1-2.trans.txt": "1-2-0 A", "1/3/1-3.trans.txt": "1-3-0 B"})
    [remark] = read(".").passed_over
    assert "1-3.trans.txt" in remark


def test_a_manifest_in_a_plain_folder_is_pointed_out():
    put({"clips/a.mp3": b"", "train.tsv": "path\tsentence\na.mp3\tx\n"})
    assert read(".").passed_over[0].endswith("give them as the input.")
