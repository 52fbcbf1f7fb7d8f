"""`--format lhotse` writes cuts that plain lhotse validates, loads and trains on."""

import gzip
import json
import os
import sysconfig
from pathlib import Path

import numpy as np
import pytest
import soundfile

import fastfeat
from fastfeat.corpus import native_loop
from support import ROOT, SAMPLE, assert_same_bits, cli, noise
from support.corpora import json_lines, put, tar_bytes


def cuts(folder="out"):
    with gzip.open(f"{folder}/cuts.jsonl.gz") as file:
        return {cut["id"]: cut for cut in map(json.loads, file)}


def features_of(cut):
    return np.load(Path(cut["features"]["storage_path"], cut["features"]["storage_key"]))


def test_the_defaults_are_lhotses_and_a_cut_is_whole(here, speech):
    put({"in/ann/a.wav": SAMPLE.read_bytes(), "in/ann/a.txt": "Grüße, all"})
    cli("extract", "--format", "lhotse", "in", "out")
    cut = cuts()["ann-a"]
    assert_same_bits(features_of(cut), fastfeat.fbank(speech, preset="lhotse"))
    assert (cut["features"]["type"], cut["duration"]) == ("kaldi-fbank", len(speech) / 16000)
    [supervision], [source] = cut["supervisions"], cut["recording"]["sources"]
    assert (supervision["text"], supervision["speaker"]) == ("Grüße, all", "ann")
    assert source == {"type": "file", "channels": [0], "source": f"{here}/in/ann/a.wav"}
    assert fastfeat.extract("in", "out", format="lhotse").reused == 1
    assert cuts()["ann-a"] == cut


def test_other_values_get_neither_lhotses_label_nor_the_old_names(here):
    fastfeat.extract(SAMPLE, "out", format="lhotse")
    before = cuts()["speech"]
    fastfeat.extract(SAMPLE, "out", format="lhotse", preset="wenet", overwrite=True)
    assert "kaldi" not in cuts()["speech"]["features"]["type"]
    with pytest.raises(FileNotFoundError):
        features_of(before)


@pytest.mark.parametrize("options", [{"subtract_mean": True}, {"use_log_fbank": False}], ids=str)
def test_values_that_are_no_log_energies_do_not_get_lhotses_label(here, options):
    fastfeat.extract(SAMPLE, "out", format="lhotse", **options)
    assert cuts()["speech"]["features"]["type"] == "fastfeat-other-fbank"


@pytest.fixture
def awkward(here, speech):
    """Each source of audio that a cut may have."""
    soundfile.write("a.flac", fastfeat.resample(speech, 16000, 44100) / 32768, 44100)
    soundfile.write("b.wav", np.stack([noise(len(speech)) // 8, speech], axis=1), 16000)
    soundfile.write("c.mp3", speech, 16000)
    soundfile.write("d.opus", speech, 16000, format="OGG", subtype="OPUS")
    rows = [{"id": name, "audio_filepath": name} for name in ("a.flac", "b.wav", "c.mp3", "d.opus")]
    put({"e.wav.gz": gzip.compress(SAMPLE.read_bytes())})
    rows += [
        {"id": "gzipped", "audio_filepath": "e.wav.gz"},
        {"id": "part", "audio_filepath": "a.flac", "offset": 1.003, "duration": 1.5049},
        {"id": "right", "audio_filepath": "b.wav", "offset": 0.5, "duration": 2, "channel": 1},
    ]
    members = {"m.wav": SAMPLE.read_bytes(), "n.flac": Path("a.flac").read_bytes()}
    members |= {"m.txt": "words", "n.txt": "words"}
    put({"files.jsonl": json_lines(*(row | {"text": "words"} for row in rows))})
    put({"a.tar": tar_bytes(members), "b.tar.gz": tar_bytes(members, "w:gz")})


@pytest.mark.parametrize("options", [{"speed": (0.9, 1, 1.1)}, {"snip_edges": True}], ids=str)
def test_durations_give_the_number_of_frames_as_lhotse_counts(awkward, options):
    fastfeat.extract("files.jsonl", "out", format="lhotse", nj=1, **options)
    for cut in cuts().values():
        frames = (round(cut["duration"] * 16000) + 80) // 160
        assert frames == cut["features"]["num_frames"] == len(features_of(cut))
        assert cut["start"] + cut["duration"] <= cut["recording"]["duration"] + 1e-9


def test_cuts_are_the_same_whether_the_core_or_python_reads_the_headers(awkward, monkeypatch):
    def recordings(folder):
        fastfeat.extract("files.jsonl", folder, format="lhotse", nj=1)
        return {key: cut["recording"] for key, cut in cuts(folder).items()}

    from_the_core = recordings("core")
    monkeypatch.setattr(native_loop, "_content", lambda *_: None)
    assert recordings("python") == from_the_core


def test_a_cut_says_how_to_get_the_audio_that_its_features_are_of(awkward):
    fastfeat.extract("files.jsonl", "out", format="lhotse", speed=0.5, nj=1)
    part, mixed, right = (cuts()[f"sp0.5-{key}"] for key in ("part", "b.wav", "right"))
    assert (part["start"], part["duration"]) == pytest.approx((2.006, 3.0098), abs=1e-3)
    assert [each["name"] for each in part["recording"]["transforms"]] == ["Resample", "Speed"]
    assert "--mix-down" in mixed["recording"]["sources"][0]["source"]
    assert (right["channel"], right["recording"]["channel_ids"]) == (1, [0, 1])


@pytest.mark.parametrize("suffix", ["mp3", "ogg"])
def test_audio_that_libsndfile_would_cut_short_comes_through_our_decoder(here, speech, suffix):
    soundfile.write(f"one.{suffix}", speech, 16000)
    part = Path(f"one.{suffix}").read_bytes()
    soundfile.write(f"two.{suffix}", speech[::-1], 16000)
    joined = part + Path(f"two.{suffix}").read_bytes()
    put({f"in/plain.{suffix}": part, f"in/joined.{suffix}": joined})
    fastfeat.extract("in", "out", format="lhotse", nj=1)
    sources = {key: cut["recording"]["sources"][0] for key, cut in cuts().items()}
    assert sources["plain"]["type"] == "file"
    assert sources["joined"]["source"].startswith("fastfeat wav-copy")


@pytest.mark.parametrize("source", ["files.jsonl", "a.tar"])
def test_our_own_cuts_are_an_input_that_needs_no_permission(awkward, source):
    fastfeat.extract(source, "out", format="lhotse", nj=1)
    fastfeat.extract("out/cuts.jsonl.gz", "again", format="lhotse", nj=1)
    for key, cut in cuts().items():
        assert np.median(np.abs(features_of(cuts("again")[key]) - features_of(cut))) < 0.1


@pytest.mark.oracle
def test_the_example_loader_takes_any_rate(here, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")
    import shard_dataset

    soundfile.write("a.flac", noise((24000, 2)), 24000)
    put({"a.tar": tar_bytes({"a.flac": Path("a.flac").read_bytes(), "a.txt": "words"})})
    [batch] = shard_dataset.batches("a.tar", workers=0)
    assert batch["features"].shape == (1, 98, 80)


@pytest.mark.oracle
@pytest.mark.filterwarnings("ignore:You requested a subset")
@pytest.mark.parametrize("source", ["files.jsonl", "a.tar", "b.tar.gz"])
def test_lhotse_validates_the_cuts_and_finds_the_same_features(awkward, source, monkeypatch):
    from bench.inputs import plain_torchaudio

    plain_torchaudio()
    import lhotse
    from lhotse.dataset import K2SpeechRecognitionDataset

    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    fastfeat.extract(source, "out", format="lhotse", speed=(0.9, 1), volume=(0.5, 1), nj=1)
    loaded = lhotse.load_manifest("out/cuts.jsonl.gz")
    lhotse.validate(loaded, read_data=True)
    for cut in loaded:
        ours, theirs = cut.load_features(), cut.compute_features(lhotse.Fbank())
        # The resamplers differ at the top, and decoders in silence.
        is_loud = theirs[:, :60] > np.median(theirs[:, :60])
        assert np.median(np.abs(ours - theirs)[:, :60][is_loud]) < 0.1, cut.id
    first, second = loaded.sample(2)
    mixed = lhotse.CutSet.from_cuts([first.mix(second, snr=10)])
    assert np.isfinite(mixed[0].load_features()).all()
    assert K2SpeechRecognitionDataset()[loaded]["inputs"].shape[::2] == (len(loaded), 80)
