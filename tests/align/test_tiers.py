"""Recordings with several speakers, and the tiers that each gets."""

from pathlib import Path

import numpy as np
import pytest
import soundfile

import fastfeat
from fastfeat.corpus import decode
from support import lines
from support.mfa_models import labels, read_tiers, set_up
from support.textgrids import write_grid

DURATION = 4.0
TIERS = {
    "Ann Lée": [(0.5, 2.34, "So, so no\nso sin.")],
    "Bob": [(0.25, 1.71, '"Oh yen yes"'), (2.5, 3.45, "yen no")],
}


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


def test_each_tier_is_a_speaker_on_a_channel(talk):
    write_grid(talk, TIERS)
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


def test_a_speaker_whose_channel_is_silent_fails(talk):
    samples, rate = soundfile.read("talks/a b.wav", dtype="int16")
    samples[:, 0] = 0
    soundfile.write("talks/a b.wav", samples, rate)
    write_grid(talk, TIERS)
    assert "Ann Lée at 0.5 s: The audio is silent" in align().failed["a b.wav"]
    assert labels(read_tiers("out/a b.TextGrid")["Bob - words"]) == "oh yen yes yen no"


def test_a_ctm_names_each_speakers_channel(talk):
    write_grid(talk, TIERS)
    fastfeat.align_corpus("talks", "words.dict", "model.zip", "out", output_format="ctm", nj=1)
    rows = [line.split() for line in lines("out/words.ctm")]
    assert [(row[0], row[1]) for row in rows] == [("a_b", "1")] * 5 + [("a_b", "2")] * 5
    assert " ".join(row[4] for row in rows) == "so so no so sin oh yen yes yen no"


def test_tiers_whose_names_differ_by_a_space_stay_apart(talk):
    write_grid(talk, dict(zip(("Ann B", "Ann_B"), TIERS.values(), strict=True)))
    align()
    assert list(read_tiers("out/a b.TextGrid"))[::2] == ["Ann B - words", "Ann_B - words"]


def test_a_recording_is_decoded_once_whatever_its_speakers(talk, monkeypatch):
    write_grid(talk, TIERS)
    opened, open_recording = [], decode.open_recording
    monkeypatch.setattr(decode, "open_recording", lambda *a: opened.append(a) or open_recording(*a))
    assert align().aligned == ["a b.wav"]
    assert len(opened) == 1


def joined(names, lead=0):
    """A recording of some clips, and the time at which each ends."""
    clips = [fastfeat.read_audio(f"corpus/{name}.flac").samples for name in names]
    soundfile.write("talks/a b.wav", np.concatenate([np.zeros(lead, np.int16), *clips]), 8000)
    return (np.cumsum([lead, *map(len, clips)]) / 8000).tolist()


def test_mismatches_are_timed_from_the_start_of_the_recording(talk):
    ends = joined(["m1/02", "f2/01", "m1/00", "f2/03", "f2/01"])
    first, second = "So so no so sin.", "Sin yes. So so no so sin. " + "Oh yen " * 9
    write_grid(talk, {"Ann": [(ends[1], ends[5], f"{first} {second}")]}, seconds=9)
    with pytest.warns(fastfeat.FastfeatWarning, match="left (blank|out)"):
        found = {each.kind: each for each in align().stretches}
    assert ends[2] - 0.3 < found["untyped"].start < found["untyped"].end < ends[3] + 0.3
    assert ends[5] - 0.4 < found["unsaid"].start <= found["unsaid"].end <= ends[5]
    assert found["unsaid"].text.endswith("Oh yen Oh yen")
    rows = [line.split("\t") for line in lines("out/doubts.tsv")]
    assert rows[0] == ["file", "speaker", "start", "end", "doubt", "kind", "text"]
    assert rows[1][:2] + rows[1][5:6] == ["a b.wav", "Ann", "unsaid"]
    assert lines("out/words.tsv")[-1].endswith("\t0.000")


def test_intervals_that_touch_between_two_samples_share_a_tier(talk):
    joined(["m1/00"])
    write_grid(talk, {"Bob": [(0.10006, 0.62557, "oh yen"), (0.62557, 1.4, "yes")]})
    align()
    found = read_tiers("out/a b.TextGrid")
    assert (list(found), found["words"][1][1]) == (["words", "phones"], 0.62557)


def test_a_tier_keeps_its_name_where_a_depth_names_the_speakers(talk):
    write_grid(talk, {**TIERS, "Bob": [(0.25, 1.71, "?")]})
    fastfeat.align_corpus("talks", "words.dict", "model.zip", "out", speaker_depth=0, nj=1)
    assert list(read_tiers("out/a b.TextGrid"))[::2] == ["Ann Lée - words", "Bob - words"]
