"""The tools of pitch, PLP and voice activity: their flags, values and exit statuses."""

import struct

import numpy as np
import soundfile

import fastfeat
from support import SAMPLE, assert_same_bits, cli, noise, write_files


def table(path):
    return dict(fastfeat.read_table(f"ark:{path}"))


def write(path, **entries):
    with fastfeat.write_table(f"ark:{path}") as archive:
        for key, value in entries.items():
            archive[key] = np.float32(value)


def test_pitch_in_one_step_or_two(here, speech):
    soundfile.write("short.wav", noise(300), 16000)
    soundfile.write("stereo.wav", np.stack([speech, noise(len(speech))], axis=1), 16000)
    write_files(here, wav=f"a {SAMPLE}\nb stereo.wav\nc short.wav\n", conf="--max-f0=300\n")
    said = cli("compute-kaldi-pitch-feats", "--config=conf", "scp:wav.scp", "ark:raw").stderr
    assert "b: The audio has 2 channels" in said
    assert "c: The audio is shorter" in said
    for key in "ab":
        assert_same_bits(table("raw")[key], fastfeat.pitch(speech, max_f0=300))

    cli("process-kaldi-pitch-feats", "--srand=3", "--pov-scale=1", "ark:raw", "ark:two")
    both = ["--config=conf", "--seed=3", "--pov-scale=1"]
    cli("compute-and-process-kaldi-pitch-feats", *both, "scp:wav.scp", "ark:one")
    assert (here / "one").read_bytes() == (here / "two").read_bytes()
    a, b, c = table("one").values()
    assert_same_bits(a[:, :2], fastfeat.pitch(speech, max_f0=300, process=True, pov_scale=1)[:, :2])
    assert (a[:, 2] != b[:, 2]).mean() > 0.9
    assert c.size == 0


def test_pitch_stops_at_another_rate_and_at_other_features(here):
    write_files(here, wav=f"a {SAMPLE}\n")
    tool, files = ["compute-kaldi-pitch-feats", "--sample-frequency=8000"], ["scp:wav.scp", "ark:x"]
    assert "--sample-frequency=16000" in cli(*tool, *files, status=255).stderr
    cli(*tool, "--allow-downsample", *files)
    write("three", u=np.ones((4, 3)))
    said = cli("process-kaldi-pitch-feats", "ark:three", "ark:x", status=255).stderr
    assert "u: Raw pitch has 2 columns" in said


def test_plp_with_kaldis_htk_header(here, speech):
    write_files(here, wav=f"u {SAMPLE}\n")
    flags = ["--dither=0", "--lpc-order=14", "--output-format=htk"]
    entry = cli("compute-plp-feats", *flags, "scp:wav.scp", "ark:-").stdout
    wanted = fastfeat.plp(speech, dither=0, lpc_order=14)
    assert (
        entry
        == b"u " + struct.pack(">iihh", 408, 100000, 52, 0o20013) + wanted.astype(">f4").tobytes()
    )


def test_compute_vad_counts_what_it_leaves_out(here):
    write("feats", a=[[0], [30]], b=[[0], [0]], c=np.zeros((0, 0)), d=[[np.nan]])
    said = cli("compute-vad", "ark:feats", "ark:all").stderr
    assert {key: list(value) for key, value in table("all").items()} == {"a": [0, 1], "b": [0, 0]}
    for text in ("b: None of its frames", "Skipping c", "Skipping d", "1 of 4 frames"):
        assert text in said
    cli("compute-vad", "--omit-unvoiced-utts", "ark:feats", "ark:some")
    assert list(table("some")) == ["a"]
    said = cli("compute-vad", "--vad-energy-threshold=99", "ark:feats", "ark:none", status=1).stderr
    assert "lower --vad-energy-threshold" in said
    assert list(table("none")) == ["a", "b"]


def test_select_voiced_frames_skips_what_does_not_fit(here):
    write("feats", **dict.fromkeys("abcd", ((1, 2), (3, 4))))
    write("vad", a=[0, 1], b=[0, 0], c=[1, 1, 1])
    said = cli("select-voiced-frames", "ark:feats", "ark:vad", "ark:out").stderr
    assert {key: value.tolist() for key, value in table("out").items()} == {"a": [[3, 4]]}
    for text in ("b: None", "c: It has 2 frames, but 3", "d: It is not in ark:vad"):
        assert text in said
    cli("select-voiced-frames", "ark:feats", "ark:vad", "ark:vad", status=255)
    write("vad", b=[0, 0])
    cli("select-voiced-frames", "ark:feats", "ark:vad", "ark:out", status=1)
