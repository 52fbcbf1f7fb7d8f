"""Kaldi's tools: their flags, values and exit statuses."""

import os
import re
import shlex
import subprocess

import kaldiio
import numpy as np
import pytest
import soundfile

import fastfeat
from fastfeat.cli import KALDI_TOOLS, MODULES
from fastfeat.io.tables.entries import read_object
from support import DATA, FASTFEAT, SAMPLE, assert_same_bits, cli, lines, noise, shell
from support.recorded import TOOLS


def table(path):
    return dict(fastfeat.read_table(f"ark:{path}"))


@pytest.fixture
def wavs(here):
    soundfile.write("b.wav", noise((16000, 2)), 16000)
    (here / "wav.scp").write_text(f"a {SAMPLE}\nb b.wav\n")
    return "scp:wav.scp"


@pytest.mark.parametrize("name", TOOLS)
def test_kaldis_recorded_output(name, tmp_path):
    got, wanted = cli(*shlex.split(TOOLS[name]), cwd=DATA / "kaldi").stdout, DATA / "kaldi" / name
    if TOOLS[name].startswith(("copy-feats", "feat-to", "splice")):
        assert got == wanted.read_bytes()
        return
    (tmp_path / name).write_bytes(got)
    offset = ":2" * name.endswith(".ark")
    ours, theirs = (read_object(f"{path}{offset}", "auto") for path in (tmp_path / name, wanted))
    assert ours.dtype == theirs.dtype
    np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=1e-6 * abs(theirs).max())


def test_features_from_standard_input_to_an_archive_that_kaldiio_reads(here, speech):
    cli(
        "compute-fbank-feats",
        "--dither=0",
        "scp:-",
        "ark,scp:a,a.scp",
        input=f"u {SAMPLE}".encode(),
    )
    assert_same_bits(kaldiio.load_scp("a.scp")["u"], fastfeat.fbank(speech, dither=0))


def test_dither_depends_on_seed_and_key_but_not_on_order(here):
    (here / "s").write_text(f"a {SAMPLE}\nb {SAMPLE}\n")
    cli("compute-mfcc-feats", "scp:s", "ark:1")
    cli("compute-mfcc-feats", "scp:sort -r s |", "ark:2")
    cli("compute-mfcc-feats", "--seed=1", "scp:s", "ark:3")
    assert_same_bits(table(1)["b"], table(2)["b"])
    assert (table(1)["a"] != table(1)["b"]).any()
    assert (table(1)["a"] != table(3)["a"]).any()


def test_the_command_line_wins_over_config_files(here, wavs):
    (here / "1").write_text("--num-ceps=5\n--use-energy=false\n--channel=1\n")
    done = cli("compute-mfcc-feats", "--NUM_CEPS=4", "--config=1", "--dither=0", wavs, "ark:out")
    assert "WARNING (compute-mfcc-feats) Skipping a: Channel 1 is out of range" in done.stderr
    wanted = fastfeat.mfcc(noise((16000, 2))[:, 1], num_ceps=4, use_energy=False, dither=0)
    assert_same_bits(table("out")["b"], wanted)


def test_warps_durations_and_the_shortest_duration(here, wavs, speech):
    (here / "warps").write_text("s 0.9\n")
    (here / "utt2spk").write_text("a s\nb s\n")
    tables = ["--vtln-map=ark:warps", "--utt2spk=ark:utt2spk", "--write-utt2dur=ark,t:dur"]
    cli("compute-fbank-feats", *tables, "--min-duration=1.5", "--dither=0", wavs, "ark:out")
    assert_same_bits(table("out")["a"], fastfeat.fbank(speech, dither=0, vtln_warp=0.9))
    assert lines("dur") == [f"a {np.float32(len(speech) / 16000):.7g} "]


def test_htk_output(here, wavs):
    cli("compute-mfcc-feats", "--output-format=htk", wavs, "ark:htk")
    assert (here / "htk").read_bytes()[6:14] == bytes.fromhex("000186a0 0034 0046")
    cli("copy-feats", "--htk-in", "ark:htk", "ark:out")
    assert table("out")["b"].shape == (98, 13)


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["scp:wav.scp"], 1, "usage"),
        (["scp:wav.scp", "ark:out", "--dither=0"], 1, "Options go before"),
        (["--ditter=0", "scp:wav.scp", "ark:out"], 255, "Did you mean --dither"),
        (["--dither", "0", "scp:wav.scp", "ark:out"], 255, "--dither=VALUE"),
        (["--sample-frequency=8000", "scp:wav.scp", "ark:out"], 1, "--allow-downsample"),
        (["scp:absent", "ark:out"], 255, "absent: No such file"),
        (["--allow-pipes=false", "scp:cat wav.scp |", "ark:out"], 255, "switched off"),
        (["scp:wav.scp", "ark,scp:out,wav.scp"], 255, "both input and output"),
    ],
)
def test_exit_statuses(wavs, words, status, message):
    assert message in cli("compute-mfcc-feats", *words, status=status).stderr
    assert len(lines("wav.scp")) == 2


def test_a_closed_pipe_is_one_error(wavs):
    command = shlex.join([*FASTFEAT, "compute-spectrogram-feats", wavs, "ark,t:-"])
    said = subprocess.run(f"{command} | head -c 9", shell=True, capture_output=True).stderr.decode()
    assert said.splitlines()[-1].startswith("ERROR")
    assert "Exception" not in said


def test_segments(here, wavs, speech):
    (here / "segments").write_bytes(
        b"round a 0.10004 0.30004\r\nend\ta\t1\t-1\nright b 0.5 1.4 1\n"
        b"far b 0.5 1.6 0\nshort a 0 0.1\nback a 2 1\nlost c 0 1\n"
    )
    said = cli("extract-segments", wavs, "segments", "ark:out").stderr
    assert re.findall(r"Skipping segments:\d: (\w+)", said) == ["far", "short", "back", "lost"]
    wanted = [speech[1601:4801], speech[16000:], noise((16000, 2))[8000:, 1]]
    for got, samples in zip(table("out").values(), wanted, strict=True):
        assert_same_bits(got.samples, samples)
    (here / "segments").write_text("u b 0 1\n")
    assert "2 channels" in cli("extract-segments", wavs, "segments", "ark:out", status=255).stderr


def test_copying_audio_and_measuring_a_streamed_file(here):
    whole = SAMPLE.read_bytes()
    (here / "a.wav").write_bytes(whole[:40] + b"\0\xf0\xff\x7f" + whole[44:32044])
    assert cli("wav-to-duration", "scp:echo u a.wav |", "ark,t:-").stdout == b"u 1 \n"
    assert cli("wav-copy", SAMPLE, "-").stdout == whole


def test_single_vectors(here):
    assert cli("copy-int-vector", "-", "v", input=b"[ 1 2 ]").returncode == 0
    assert cli("copy-int-vector", "--binary=false", "v", "-").stdout == b"[ 1 2 ]\n"
    words = ["copy-vector", "--change-dim=3", "--scale=2", "ark:-", "ark,t:-"]
    assert cli(*words, input=b"u [ 1 2 ]").stdout == b"u  [ 2 4 0 ]\n"


def test_cmvn_by_speaker_skips_who_has_no_statistics(here):
    (here / "feats").write_text("a [ 1\n 3 ]\nb [ 8 ]\nc [ 5 ]\n")
    (here / "utt2spk").write_text("a s\nb s\nc t\n")
    cli("compute-cmvn-stats", "--spk2utt=ark:echo s a b gone |", "ark:feats", "ark:stats")
    done = cli("apply-cmvn", "--utt2spk=ark:utt2spk", "ark:stats", "ark:feats", "ark,t:-")
    assert done.stdout == b"a  [\n  -3 \n  -1 ]\nb  [\n  4 ]\n"
    assert "no statistics for t" in done.stderr


@pytest.mark.parametrize("name", MODULES)
def test_help(name):
    assert cli(name, "--help").stdout.startswith(f"usage: fastfeat {name} ".encode())


def test_linked_tools_run_under_their_bare_names(here, wavs):
    (here / "numpy.py").write_text("raise SystemExit(9)")
    subprocess.run([*FASTFEAT, "link-tools", here / "my bin"], check=True, cwd=DATA)
    env = {**os.environ, "PATH": f"{here}/my bin:{os.environ['PATH']}"}
    pipeline = f"compute-mfcc-feats {wavs} ark:- | feat-to-dim ark:- ark,t:-"  # It reads them all.
    assert shell(pipeline, env=env).split()[:2] == [b"a", b"13"]
    for name in ("split_data.sh", "split-data"):
        assert shell(f"{name} --help", env=env).startswith(b"usage: fastfeat split-data")
    (here / "my bin" / "copy-feats").write_text("Kaldi's own")
    assert "copy-feats" in cli("link-tools", here / "my bin", status=1, cwd=DATA).stderr
    assert lines("my bin/copy-feats") == ["Kaldi's own"]


@pytest.mark.oracle
@pytest.mark.parametrize("name", [name for group in KALDI_TOOLS.values() for name in group])
def test_every_flag_of_kaldis_exists_with_its_default(name):
    theirs = shell(f"{name} --help 2>&1").decode()
    ours = " ".join(cli(name, "--help").stdout.decode().split()) + " --"
    for flag, default in re.findall(r"(?m)^  (--[\w-]+) .*default = \"?([^\")]*)\"?\)$", theirs):
        if flag != "--help":
            said = re.search(rf" {flag.replace('_', '-')} (.*?) --", ours)[1]
            assert not default or re.search(rf"Default: {default}(\.0)?\.$", said), (flag, said)


@pytest.mark.oracle
@pytest.mark.parametrize("mode", ["ark", "ark,t"])
def test_kaldi_reads_and_rewrites_our_archives_unchanged(here, mode):
    values = {
        "matrix": np.float32([[1.5, 2]]),
        "vector": np.float32([3]),
        "int-vector": np.int32([4]),
    }
    for kind, value in values.items():
        with fastfeat.write_table(f"{mode},scp:a,a.scp") as archive:
            archive["u"] = archive["v"] = value
        assert shell(f"copy-{kind} scp:a.scp {mode}:-") == (here / "a").read_bytes()


def test_weighted_global_statistics_pass_over_an_empty_utterance(here):
    (here / "feats").write_text("a [ 1\n 3 ]\nb [ ]\n")
    (here / "weights").write_text("a [ 2 1 ]\nb [ ]\n")
    done = cli("compute-cmvn-stats", "--weights=ark:weights", "--binary=false", "ark:feats", "-")
    assert done.stdout.split() == b"[ 5 3 11 0 ]".split()


def test_sliding_cmvn_counts_floored_variances():
    done = cli("apply-cmvn-sliding", "--norm-vars", "ark:-", "ark:-", input=b"a [ 1\n 1 ]")
    assert "a: a variance was floored in 2 frames" in done.stderr


def test_copying_writes_lengths(here):
    cli("copy-feats", "--write-num-frames=ark,t:n", "ark:-", "ark:-", input=b"a [ 1\n 1 ]")
    assert lines("n") == ["a 2 "]


def test_the_log_of_a_matrix_has_a_floor():
    done = cli("copy-matrix", "--apply-log", "ark:-", "ark,t:-", input=b"a [ 0 1 ]")
    assert done.stdout.split() == b"a [ -46.0517 0 ]".split()
