import os
import shutil
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest
import soundfile

import fastfeat
from fastfeat import FastfeatWarning, InputError
from support import assert_same_bits, cli, lines, noise, write_files


def features(data):
    return dict(fastfeat.read_table(f"scp:{data}/feats.scp"))


def as_bytes(data):
    return {key: matrix.tobytes() for key, matrix in features(data).items()}


def test_the_files_of_kaldis_script_and_the_values_of_its_pipeline(corpus, here):
    cli("make-mfcc", "--nj", "50", "--cmd", "run.pl", "train", "exp/log", "mfcc")
    cli("compute-mfcc-feats", "--config=conf/mfcc.conf", "scp:train/wav.scp", "ark:plain")
    cli("copy-feats", "--compress", "ark:plain", "ark,scp:wanted.ark,feats.scp")
    assert as_bytes(corpus) == as_bytes(here)
    assert lines(corpus / "feats.scp")[0].startswith(f"s0-00 {here}/mfcc/raw_mfcc_train.")
    firsts = [
        lines(corpus / n)[0] for n in ("utt2dur", "utt2num_frames", "frame_shift", "conf/mfcc.conf")
    ]
    assert firsts == ["s0-00 0.1875 ", "s0-00 17 ", "0.01", "--use-energy=false"]


def test_any_number_of_jobs_or_processes_gives_the_same_bits(corpus):
    seen = []
    with ProcessPoolExecutor(2) as pool:
        for how in ({"nj": 1}, {"nj": 7}, {"executor": pool}):
            shutil.rmtree(corpus / "data", ignore_errors=True)
            steps = []
            assert fastfeat.make_fbank(corpus, progress=steps.append, **how).reused == 0
            assert (steps[0].done, steps[-1].done, steps[-1].total) == (0, 40, 40)
            seen.append(as_bytes(corpus))
    assert seen[0] == seen[1] == seen[2]


def test_only_what_changed_is_redone(corpus):
    fastfeat.make_mfcc(corpus)
    assert fastfeat.make_mfcc(corpus, nj=3).reused == 40
    soundfile.write("audio/s1-15.wav", noise(8000), 16000)
    os.truncate(lines(corpus / "feats.scp")[2].split()[1].partition(":")[0], 10)
    assert fastfeat.make_mfcc(corpus).reused == 38
    assert len(features(corpus)["s1-15"]) == 48
    assert fastfeat.make_mfcc(corpus, num_ceps=5).reused == 0
    assert fastfeat.make_mfcc(corpus).reused == 0
    assert features(corpus)["s0-00"].shape[1] == 13


def test_segments_channels_pipes_and_warps(here):
    stereo = noise((32000, 2))
    soundfile.write("call.flac", stereo, 16000)
    data = write_files(
        here / "d",
        wav="\ufeffcall\techo >> runs; cat call.flac |\r\n\r\n",
        segments="b call 1 -1 1\r\na call 0.5 1 0\r\n",
        utt2spk="a a\nb b",
        spk2warp="a 0.9\nb 1.1\n",
    )
    fastfeat.make_fbank(data, fbank_config=None, dither=0, compress=False)
    assert_same_bits(
        features(data)["a"], fastfeat.fbank(stereo[8000:16000, 0], dither=0, vtln_warp=0.9)
    )
    assert_same_bits(
        features(data)["b"], fastfeat.fbank(stereo[16000:, 1], dither=0, vtln_warp=1.1)
    )
    assert len(lines("runs")) == 1


def test_bad_utterances_are_listed_and_too_many_fail_the_run(corpus):
    os.rename("audio/s0-01.wav", "away.wav")
    soundfile.write("audio/s0-02.wav", noise(8000), 8000)
    assert "2 failed, listed in" in cli("make-mfcc", "train").stderr
    missing, wrong_rate = lines("train/log/make_mfcc_train.failed")
    assert missing.startswith("s0-01 audio/s0-01.wav: No such file")
    assert wrong_rate.startswith("s0-02 The audio's sample rate is 8000 Hz")
    write_files(corpus.parent / "audio", **{"s0-03.wav": "not audio"})
    assert "37 of 40" in cli("make-mfcc", "train", status=1).stderr
    assert len(features(corpus)) == 38
    os.rename("away.wav", "audio/s0-01.wav")
    assert "would be lost for s0-03" in cli("make-mfcc", "train", status=1).stderr
    assert fastfeat.make_fbank(corpus).done == 38  # Which leaves the MFCCs' archives.


def test_a_bad_segment_does_not_spoil_those_computed_with_it(here):
    samples = noise(48000, dtype=np.float32) / 32768
    samples[20000] = np.nan
    soundfile.write("r.wav", samples, 16000, "FLOAT")
    data = write_files(
        here / "d",
        wav="r r.wav\n",
        segments="a r 0 1\nb r 1 2\nc r 2 3\n",
        utt2spk="a s\nb s\nc s\n",
    )
    with pytest.raises(InputError, match="the first is b: Sample 4000 is NaN"):
        fastfeat.make_mfcc(data, mfcc_config=None, compress=False, dither=0)
    assert list(features(data)) == ["a", "c"]
    assert_same_bits(features(data)["c"], fastfeat.mfcc(samples[32000:] * 32768, dither=0))


def test_a_run_in_which_nothing_works_keeps_the_old_features(corpus):
    fastfeat.make_mfcc(corpus)
    before = as_bytes(corpus)
    with pytest.raises(InputError, match="Only 0 of 40"):
        fastfeat.make_mfcc(corpus, sample_frequency=8000)
    assert as_bytes(corpus) == before


def test_cmvn_statistics(corpus):
    fastfeat.make_mfcc(corpus)
    own = np.vstack([matrix for key, matrix in features(corpus).items() if key.startswith("s2")])

    def stats(*flags):
        cli("make-cmvn", *flags, "train")
        return fastfeat.open_table("scp:train/cmvn.scp")["s2"]

    np.testing.assert_allclose(stats(), fastfeat.cmvn_stats(own), rtol=1e-12)
    assert (fastfeat.apply_cmvn(own, stats("--fake"), norm_vars=True) == own).all()
    changed = fastfeat.apply_cmvn(own, stats("--fake-dims", "1:2"), norm_vars=True) != own
    assert np.flatnonzero(~changed.any(axis=0)).tolist() == [1, 2]
    with pytest.warns(FastfeatWarning, match="make-cmvn again"):
        fastfeat.make_mfcc(corpus, num_ceps=4)


def test_two_channel_statistics_count_the_louder_side(here):
    write_files(here, a="[ 5\n 1 ]", b="[ 2\n 3 ]", feats="A a\nB b\n", utt2spk="A A\nB B\n")
    write_files(here, reco2file_and_channel="A call A\nB call B\n")
    fastfeat.make_cmvn(here, two_channel=True)
    np.testing.assert_allclose(fastfeat.open_table("scp:cmvn.scp")["B"][0], [3.02, 1.01], rtol=1e-6)
