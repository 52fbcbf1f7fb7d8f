"""`segment` on a long recording in a toy language."""

import json
import shutil
import tarfile
import warnings
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile

import fastfeat
from support import cli, editing, lines
from support.toy_speech import DICTIONARY, RATE, make_toy_corpus

UNTYPED, UNSAID = 2, 8


@pytest.fixture(scope="module")
def book(tmp_path_factory):
    """Twelve sentences, of which the text lacks one and the audio another."""
    folder = tmp_path_factory.mktemp("book")
    (folder / "words.txt").write_text(DICTIONARY)
    make_toy_corpus(folder / "corpus", 60, sizes=[1])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", fastfeat.FastfeatWarning)
        fastfeat.train_aligner(folder / "corpus", folder / "words.txt", folder / "toy.zip", nj=1)
    truth = make_toy_corpus(folder / "clips", 50, seed=1, sizes=[1])
    parts, texts, sentences = [], [], []
    for number, (name, times) in enumerate(list(truth.items())[:12]):
        start, path = sum(map(len, parts)) / RATE, folder / f"clips/s0/{name}.wav"
        text = path.with_suffix(".lab").read_text().capitalize() + "."
        texts += [text] * (number != UNTYPED)
        parts += [soundfile.read(path, dtype="int16")[0]] * (number != UNSAID)
        if number not in (UNTYPED, UNSAID):
            sentences.append((text, start + times[0][0], start + times[-1][1]))
    (folder / "in").mkdir()
    soundfile.write(folder / "in/book.flac", samples := np.concatenate(parts), RATE)
    (folder / "in/book.txt").write_text(" ".join(texts).replace(" sak ", " sak\n"))
    return SimpleNamespace(
        corpus=folder / "in", model=folder / "toy.zip", sentences=sentences, samples=samples
    )


def rows_in(folder):
    return [json.loads(line) for line in lines(f"{folder}/segments.jsonl")]


def test_the_segments_are_the_sentences_that_are_both_typed_and_said(book, here):
    said = cli("segment", book.corpus / "book.flac", book.model, "out").stderr
    rows = rows_in("out")
    assert [row["text"] for row in rows] == [text for text, _, _ in book.sentences]
    for row, (_, start, end) in zip(rows, book.sentences, strict=True):
        assert 0 < start - row["offset"] < 0.2
        assert 0 < row["offset"] + row["duration"] - end < 0.2
        assert row["audio_filepath"] == str(book.corpus / "book.flac")
        assert 0 < row["confidence"] <= 1
        assert row["speaker"]
    assert "Dropped as unsaid: 8 words" in said
    assert "Dropped as untyped" in said
    assert [line.split("\t")[3] for line in lines("out/dropped.tsv")[1:]] == ["untyped", "unsaid"]


def test_extract_and_train_aligner_read_the_manifest(book, here):
    report = fastfeat.segment(book.corpus, book.model, "out", nj=1)
    assert fastfeat.extract(report.manifest, "feats", nj=1).seconds == pytest.approx(report.seconds)
    assert lines("feats/text")[0].endswith(book.sentences[0][0])
    (here / "words.txt").write_text(DICTIONARY)
    trained = fastfeat.train_aligner(report.manifest, "words.txt", "new.zip", adapt=book.model)
    assert trained.utterances == report.segments == 10


@pytest.mark.parametrize("rate", [0, 22050])
def test_clips_have_whole_frames_that_the_durations_add_up_to(book, here, rate):
    fastfeat.segment(book.corpus, book.model, "out", clips=True, hop_length=256, sample_rate=rate)
    for row, (text, start, _) in zip(rows_in("out"), book.sentences, strict=True):
        samples, found_rate = soundfile.read(row["audio_filepath"], dtype="int16")
        assert (found_rate, row["offset"]) == (rate or RATE, 0)
        assert len(samples) == 256 * sum(row["durations"]) == round(row["duration"] * found_rate)
        assert len(row["phones"]) == len(row["durations"])
        assert row["phones"][:2] == ["sil", text[0].lower()]
        first_sound = row["source_offset"] + row["durations"][0] * 256 / found_rate
        assert first_sound == pytest.approx(start, abs=0.04)
        if not rate:
            first = round(row["source_offset"] * RATE)
            np.testing.assert_array_equal(samples, book.samples[first : first + len(samples)])


def test_without_clips_a_reader_gets_the_frames_of_the_durations(book, here):
    report = fastfeat.segment(book.corpus, book.model, "out", hop_length=160, max_seconds=3, nj=1)
    fastfeat.extract(report.manifest, "feats", snip_edges=False, nj=1)
    frames = [int(line.split()[1]) for line in lines("feats/utt2num_frames")]
    assert frames == [sum(row["durations"]) for row in rows_in("out")]
    assert max(frames) <= 300
    assert not (here / "out/clips").exists()


def test_audio_inside_a_tar_gets_clips_unasked(book, here):
    with tarfile.open("shard.tar", "w") as tar:
        for name in ("book.flac", "book.txt"):
            tar.add(book.corpus / name, name)
    fastfeat.segment("shard.tar", book.model, "out", nj=1)
    assert sorted(map(str, here.glob("out/clips/*"))) == [
        r["audio_filepath"] for r in rows_in("out")
    ]


def test_finished_segments_outlast_another_corpus_and_a_failed_run(book, here):
    shutil.copytree(book.corpus, "two")
    for suffix in ("flac", "txt"):
        shutil.copy(f"two/book.{suffix}", f"two/copy.{suffix}")
    before = fastfeat.segment("two", book.model, "out", nj=1).manifest.read_bytes()
    with pytest.raises(fastfeat.FileError, match="another corpus"):
        fastfeat.segment(book.corpus, book.model, "out", nj=1)
    (here / "two/copy.flac").write_bytes(b"damaged")
    with pytest.raises(fastfeat.FileError, match="fail now"):
        fastfeat.segment("two", book.model, "out", nj=1)
    assert (here / "out/segments.jsonl").read_bytes() == before
    report = fastfeat.segment("two", book.model, "out", overwrite=True, nj=1)
    assert (list(report.failed), report.segments) == (["copy.flac"], 10)


def test_a_forgotten_flag_does_not_remove_the_clips(book, here):
    fastfeat.segment(book.corpus, book.model, "out", clips=True, nj=1)
    assert "made with --clips" in cli("segment", book.corpus, book.model, "out", status=1).stderr
    assert len(list(here.glob("out/clips/*.wav"))) == 10


def test_a_recording_that_changes_after_it_was_aligned_gives_no_clips(book, here):
    shutil.copytree(book.corpus, "in")
    with pytest.raises(fastfeat.FileError, match="flac changed during the run"):
        fastfeat.segment("in", book.model, "out", clips=True, progress=editing("in/book.flac"))
