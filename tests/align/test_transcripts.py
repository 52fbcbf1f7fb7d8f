"""Who speaks, and TextGrids as transcripts."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
from praatio import textgrid

import fastfeat
from fastfeat.align.dictionary_form.transcripts import TranscriptRules, read_transcribed
from fastfeat.corpus.sources.settings import SourceOptions
from support.corpora import put
from support.mfa_models import labels, read_tiers, set_up

DURATION = 4.0
TIERS = {
    "Ann Lée": [(0.5, 2.34, "So, so no\nso sin.")],
    "Bob": [(0.25, 1.71, '"Oh yen yes"'), (2.5, 3.45, "yen no")],
    "notes": [(0.0, 1.0, "a door")],
}


def write_grid(path, tiers, form="long_textgrid", encoding="utf-8"):
    grid = textgrid.Textgrid(0, DURATION)
    for name, entries in tiers.items():
        grid.addTier(textgrid.IntervalTier(name, entries, 0, DURATION))
    grid.addTier(textgrid.PointTier("tones", [(1.0, "H")], 0, DURATION))
    grid.save(str(path), form, includeBlankSpaces=True)
    path.write_bytes(path.read_text(encoding="utf-8").encode(encoding))


@pytest.fixture
def talk(here):
    """Two people speak at once, each on a channel."""
    set_up(here)
    channels = np.zeros((int(8000 * DURATION), 2), np.int16)
    for name, channel, start in (("f2/01", 0, 4000), ("m1/00", 1, 2000), ("m1/02", 1, 20000)):
        samples = fastfeat.read_audio(f"corpus/{name}.flac").samples
        channels[start : start + len(samples), channel] = samples
    Path("talks").mkdir()
    soundfile.write("talks/a b.wav", channels, 8000)
    return Path("talks/a b.TextGrid")


def align(corpus="talks", out="out"):
    return fastfeat.align_corpus(corpus, "words.dict", "model.zip", out, nj=1)


@pytest.mark.parametrize(
    ("form", "encoding"),
    [("long_textgrid", "utf-16"), ("long_textgrid", "utf-8-sig"), ("short_textgrid", "utf-8")],
)
def test_each_tier_is_a_speaker_on_a_channel(talk, form, encoding):
    write_grid(talk, TIERS, form, encoding)
    assert align().aligned == ["a b.wav"]
    found = read_tiers("out/a b.TextGrid")
    assert list(found) == ["Ann Lée - words", "Ann Lée - phones", "Bob - words", "Bob - phones"]
    assert labels(found["Bob - words"]) == "oh yen yes yen no"
    align("corpus", "alone")
    for tier, name, offset in (("Ann Lée", "f2/01", 0.5), ("Bob", "m1/00", 0.25)):
        alone = [start + offset for start, _, _ in read_tiers(f"alone/{name}.TextGrid")["words"]]
        starts = [start for start, _, _ in found[f"{tier} - words"]]
        assert starts[: len(alone)] == pytest.approx(alone, abs=0.021)


def test_one_bad_interval_fails_alone_and_the_transcript_is_kept(talk):
    samples, rate = soundfile.read("talks/a b.wav", dtype="int16")
    samples[28000:29600, 1] = samples[4000:5600, 1]
    soundfile.write("talks/a b.wav", samples, rate)
    write_grid(talk, {**TIERS, "Bob": [*TIERS["Bob"], (3.5, 3.7, "yes " * 9), (3.8, 3.9, "?")]})
    before = talk.read_bytes()
    with pytest.warns(fastfeat.FastfeatWarning, match="a b_aligned.TextGrid"):
        summary = align(out="talks")
    assert summary.failed["a b.wav"].startswith("2 of its 5 utterances failed. Bob at 3.5 s: No")
    assert talk.read_bytes() == before
    assert labels(read_tiers("talks/a b_aligned.TextGrid")["Bob - words"]) == "oh yen yes yen no"


def read(path, depth=None, characters=0):
    rules = TranscriptRules(speaker_characters=characters)
    return read_transcribed(Path(path), SourceOptions(speaker_depth=depth), rules)


def test_an_unusable_textgrid_is_named_with_the_cause(talk):
    for tiers, encoding, cause in (
        (TIERS, "latin-1", "neither UTF-8 nor UTF-16"),
        ({"words": TIERS["Bob"]}, "utf-8", "no speaker's tier"),
        ({"Bob": []}, "utf-8", "no interval with text"),
    ):
        write_grid(talk, tiers, encoding=encoding)
        assert cause in read("talks").failed["a b.wav"]
    talk.write_text("File type")
    assert "damaged" in read("talks").failed["a b.wav"]
    write_grid(talk, TIERS, "short_textgrid")
    talk.write_bytes(talk.read_bytes().partition(b"yen no")[0])
    with pytest.warns(fastfeat.FastfeatWarning, match="cut short: tier Bob stops at 2.5 s"):
        read("talks")


def test_the_speaker_is_the_folder_or_the_start_of_the_name(here):
    set_up(here)
    shutil.copytree("corpus/m1", "corpus/f2/later")

    def speakers(path="corpus", **rules):
        return [each.speaker for each in read(path, **rules).utterances]

    assert speakers() == ["f2", "f2", "f2/later", "f2/later", "m1", "m1"]
    assert speakers("corpus/m1") == ["m1", "m1"]
    assert speakers(depth=1) == ["f2"] * 4 + ["m1"] * 2
    assert speakers(characters=2) == ["01", "03", "00", "02", "00", "02"]


def test_files_of_one_name_get_their_own_ids_and_outputs(here):
    set_up(here)
    shutil.copy("corpus/m1/00.flac", "corpus/m1/00.wav")
    shutil.copytree("corpus/m1", "corpus/m2")
    recordings = read("corpus").recordings
    assert [each.stem for each in recordings[2:5]] == ["m1/00", "m1/00-2", "m1/02"]
    assert len({each.key for each in recordings}) == 8


def short_grid(intervals, start=0, end=DURATION):
    rows = [f'{first}\n{last}\n"{text}"' for first, last, text in intervals]
    head = f'File type = "ooTextFile"\nObject class = "TextGrid"\n\n{start}\n{end}\n<exists>\n1\n'
    return head + "\n".join([f'"IntervalTier"\n"Bob"\n{start}\n{end}\n{len(rows)}', *rows])


def said(path="talks", **rules):
    return [(u.segment.start, u.segment.end, u.text) for u in read(path, **rules).utterances]


@pytest.mark.parametrize("form", ["long_textgrid", "short_textgrid"])
def test_a_textgrid_is_read_as_praat_reads_it(talk, form):
    text = 'yes, "item [2]" ! xmin = 3\nno'
    write_grid(talk, {"Bob": [(0.125, 1.0, text)]}, form)
    talk.write_text(talk.read_text().replace("0.125", "6.25e-05"))
    assert said() == [(6.25e-05, 1.0, text)]


def test_the_slips_of_scripts_that_write_textgrids_lose_no_utterance(talk):
    talk.write_text(short_grid([(0, 0, ""), (0, 1.0000001, "yes"), (1, DURATION, "no")]))
    assert said() == [(0, 1.0000001, "yes"), (1, DURATION, "no")]


@pytest.mark.parametrize("start", [0.25, 600, -2])
def test_a_part_that_kept_its_times_is_timed_from_the_start_of_its_audio(talk, start):
    intervals = [(start, start + 1, "yes"), (start + 1, start + DURATION, "no")]
    talk.write_text(short_grid(intervals, start, start + DURATION) + "\n")
    assert said() == [(0, 1, "yes"), (1, DURATION, "no")]


def test_a_textgrid_of_a_stretch_of_the_audio_keeps_its_times(talk):
    talk.write_text(short_grid([(1, 2, "yes")], 1, 2) + "\n")
    assert said() == [(1, 2, "yes")]
    talk.write_text(short_grid([(-0.5, 2, "yes")], -0.5) + "\n")
    assert said() == [(0, 2, "yes")]


def test_a_depth_keeps_apart_the_tiers_of_one_name(talk):
    write_grid(talk, {"utterances": TIERS["Bob"]})
    shutil.copytree("talks", "all/ann")
    shutil.copytree("talks", "all/bob")
    for depth, count in ((None, 1), (0, 2), (1, 2)):
        assert len({each.speaker for each in read("all", depth).utterances}) == count


def test_a_speaker_whose_channel_is_silent_fails(talk):
    samples, rate = soundfile.read("talks/a b.wav", dtype="int16")
    samples[:, 0] = 0
    soundfile.write("talks/a b.wav", samples, rate)
    write_grid(talk, TIERS)
    assert "Ann_Lée at 0.5 s: The audio is silent" in align().failed["a b.wav"]
    assert labels(read_tiers("out/a b.TextGrid")["Bob - words"]) == "oh yen yes yen no"


def test_transcripts_in_a_folder_without_audio_are_counted_but_not_notes_or_results(here):
    put({"in/ann/a.wav": 0, "in/ann/a.lab": "yes", "in/bob/b.lab": "no", "in/README.txt": ""})
    put({"in/out/ann/a.TextGrid": "", "in/out/unknown_words.txt": ""})
    with pytest.warns(fastfeat.FastfeatWarning, match=r"^1 transcripts have no audio.*b\.lab"):
        read("in")


@pytest.mark.parametrize("names", [("caf\xe9", "cafe\u0301"), ("cafe\u0301", "caf\xe9")])
def test_a_transcript_is_found_however_its_accents_are_stored(here, names):
    put({f"in/{names[0]}.wav": 0, f"in/{names[1]}.lab": "yes"})
    [recording] = read("in").recordings
    assert recording.utterances[0].text == "yes"


def test_a_result_may_have_the_longest_name_that_a_file_can(here):
    set_up(here)
    stem = "\u1000" * 82  # With .TextGrid, 255 bytes.
    for suffix in ("flac", "txt"):
        shutil.copy(f"corpus/m1/00.{suffix}", f"corpus/m1/{stem}.{suffix}")
    assert not fastfeat.align_corpus("corpus", "words.dict", "model.zip", "out", nj=1).failed
    assert Path(f"out/m1/{stem}.TextGrid").is_file()
