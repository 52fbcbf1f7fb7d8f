"""Each step gives what its script's pipeline of tools gives."""

from pathlib import Path

import numpy as np
import pytest

import fastfeat
from fastfeat import FastfeatWarning, InputError, OptionError
from support import LIBRIVOX, assert_near_kaldi, assert_same_bits, cli, lines, shell, write_files

CONFIGS = {
    "plp.conf": "--lpc-order=14\n",
    "pitch.conf": "--max-f0=300\n",
    "process.conf": "--add-raw-log-pitch=true\n",
    "vad.conf": "--vad-energy-threshold=0\n--vad-energy-mean-scale=1\n",
}


def table(rspecifier):
    return dict(fastfeat.read_table(rspecifier))


def assert_same_tables(got, wanted):
    assert list(got) == list(wanted)
    for key in wanted:
        assert_same_bits(got[key], wanted[key], key)


@pytest.fixture
def data(corpus, here):
    write_files(here / "conf", **CONFIGS)
    return corpus


def test_make_plp(data):
    cli("make-plp", "--compress", "false", "--cepstral-scale", "2", "train")
    flags = ["--config=conf/plp.conf", "--cepstral-scale=2"]
    cli("compute-plp-feats", *flags, "scp:train/wav.scp", "ark:wanted")
    assert_same_tables(table("scp:train/feats.scp"), table("ark:wanted"))
    assert list(data.glob("data/raw_plp_train.*.ark"))
    assert lines(data / "conf/plp.conf") == ["--lpc-order=14", "--cepstral-scale=2.0"]


@pytest.mark.parametrize("kind", ["mfcc", "fbank"])
def test_features_with_pitch(data, kind):
    Path("conf/process.conf").write_text("--add-raw-log-pitch=true\n--srand=5\n")
    flags = ["--pitch-postprocess-config=conf/process.conf", "--frame-shift=12", "--compress=false"]
    cli(f"make-{kind}-pitch", *flags, "train")
    shared, audio = ["--frame-shift=12", "--seed=5"], "scp:train/wav.scp"
    cli(f"compute-{kind}-feats", f"--config=conf/{kind}.conf", *shared, audio, "ark:left")
    flags = ["--config=conf/pitch.conf", "--add-raw-log-pitch", *shared]
    cli("compute-and-process-kaldi-pitch-feats", *flags, audio, "ark:right")
    left, right = table("ark:left"), table("ark:right")
    wanted = {key: np.hstack([left[key], right[key][: len(left[key])]]) for key in left}
    assert_same_tables(table("scp:train/feats.scp"), wanted)
    assert list(data.glob(f"data/raw_{kind}_pitch_train.*.ark"))
    assert lines(data / "conf/pitch.conf") == ["--max-f0=300", "--frame-shift=12.0"]


def test_other_pitch_options_are_computed_afresh(data):
    assert fastfeat.make_mfcc_pitch("train").reused == 0
    assert fastfeat.make_mfcc_pitch("train").reused == 40
    assert fastfeat.make_mfcc_pitch("train", pitch_config=None).reused == 0


def test_parts_that_do_not_fit(data):
    Path("conf/pitch.conf").write_text("--frame-shift=12\n")
    with pytest.raises(OptionError, match="10 ms for fbank, but 12 for pitch"):
        fastfeat.make_fbank_pitch("train")
    Path("conf/pitch.conf").write_text("--snip-edges=false\n")
    assert fastfeat.make_fbank_pitch("train", paste_length_tolerance=3).done == 40
    cli("make-fbank-pitch", "--paste-length-tolerance=0", "train", status=1)


def test_a_rate_that_only_one_config_sets_needs_resampling(data):
    Path("conf/pitch.conf").write_text("--sample-frequency=8000\n")
    with pytest.raises(OptionError, match="16000 Hz for mfcc, but 8000 for pitch"):
        fastfeat.make_mfcc_pitch("train", mfcc_config=None)
    assert fastfeat.make_mfcc_pitch("train", mfcc_config=None, allow_downsample=True).done == 40


def test_make_vad(data):
    fastfeat.make_mfcc("train", use_energy=True)
    write_files(data, **{"vad.scp": "old somewhere\n"})
    said = cli("make-vad", "--vad-frames-context", "1", "train", "logs", "vad").stderr
    assert "40 utterances" in said
    flags = ["--config=conf/vad.conf", "--vad-frames-context=1"]
    cli("compute-vad", *flags, "scp:train/feats.scp", "ark:wanted")
    assert_same_tables(table("scp:train/vad.scp"), table("ark:wanted"))
    assert "/vad/vad_train." in lines(data / "vad.scp")[0]
    assert lines(data / ".backup/vad.scp") == ["old somewhere"]


def test_make_vad_names_what_it_leaves_out_and_fails_if_nothing_is_voiced(here):
    write_files(here / "d")
    with fastfeat.write_table("ark,scp:feats.ark,d/feats.scp") as archive:
        for key, energies in {"a": [0, 30], "b": [0, 0], "c": []}.items():
            archive[key] = np.float32(energies).reshape(-1, 1)
    with open("d/feats.scp", "a") as index:
        index.write("d lost.ark:2\n")
    with pytest.warns(FastfeatWarning, match="lacks b, c, d;"):
        assert fastfeat.make_vad("d", vad_config=None, omit_unvoiced_utts=True) == 1
    with pytest.warns(FastfeatWarning) as caught:
        assert fastfeat.make_vad("d", vad_config=None) == 2
    assert "no voiced frame in b" in str(caught[-1].message)
    assert lines("d/log/vad_d.log")[0] == "c was left out: It has no frames."
    with pytest.warns(FastfeatWarning), pytest.raises(InputError, match="vad_energy_threshold"):
        fastfeat.make_vad("d", vad_config=None, vad_energy_threshold=99)
    assert table("scp:d/vad.scp")["a"].tolist() == [0, 1]


@pytest.mark.oracle
def test_against_kaldis_pipelines(here):
    paths = {f"u{number}": path for number, path in enumerate(sorted(LIBRIVOX.glob("*.wav")))}
    wav = "".join(f"{key} {path}\n" for key, path in paths.items())
    write_files(here / "d", wav=wav, utt2spk="".join(f"{key} {key}\n" for key in paths))
    quiet = {"mfcc.conf": "--dither=0\n", "process.conf": "--delta-pitch-noise-stddev=0\n"}
    write_files(here / "conf", **(CONFIGS | quiet))
    fastfeat.make_mfcc_pitch("d", pitch_postprocess_config="conf/process.conf", compress=False)
    fastfeat.make_vad("d")
    shell(
        "compute-mfcc-feats --config=conf/mfcc.conf scp:d/wav.scp ark:mfcc; "
        "compute-kaldi-pitch-feats --config=conf/pitch.conf scp:d/wav.scp ark:- | "
        "process-kaldi-pitch-feats --config=conf/process.conf ark:- ark:- | "
        "paste-feats --length-tolerance=2 ark:mfcc ark:- ark:feats; "
        "compute-vad --config=conf/vad.conf scp:d/feats.scp ark:vad"
    )
    got, wanted = (np.vstack([*table(t).values()]) for t in ("scp:d/feats.scp", "ark:feats"))
    assert_near_kaldi(got, wanted)
    assert_same_tables(table("scp:d/vad.scp"), table("ark:vad"))
