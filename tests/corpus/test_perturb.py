import numpy as np
import pytest
import soundfile

import fastfeat
from support import assert_same_bits, cli, lines, noise, shell, write_files

PLAIN = {"feature_type": "fbank", "dither": 0}


def features(data):
    return dict(fastfeat.read_table(f"scp:{data}/feats.scp"))


def test_three_speeds_have_the_ids_and_files_of_kaldis_script(here):
    soundfile.write("r.wav", noise(32000), 16000)
    data = write_files(
        here / "d",
        wav="r r.wav\n",
        segments="a-1 r 0.5 -1\n",
        utt2spk="a-1 a\n",
        text="a-1 word\n",
        spk2gender="a f\n",
        reco2dur="r 2\n",
    )
    cli("extract", "--speed", "0.9,1.0,1.1", data, "out")
    assert fastfeat.validate_data_dir("out") == []
    assert lines("out/utt2spk") == ["a-1 a", "sp0.9-a-1 sp0.9-a", "sp1.1-a-1 sp1.1-a"]
    assert lines("out/utt2uniq") == ["a-1 a-1", "sp0.9-a-1 a-1", "sp1.1-a-1 a-1"]
    assert lines("out/segments")[0] == "a-1 r 0.5 2"
    assert lines("out/segments")[1].startswith("sp0.9-a-1 sp0.9-r 0.56 2.22")
    assert lines("out/wav.scp")[2] == f"sp1.1-r sox -t wav {here}/r.wav -t wav - speed 1.1 |"
    assert lines("out/reco2dur")[1] == "sp0.9-r 2.222222"
    assert lines("out/utt2num_frames") == ["a-1 148 ", "sp0.9-a-1 165 ", "sp1.1-a-1 134 "]
    assert (lines("out/spk2gender")[2], lines("out/text")[2]) == ("sp1.1-a f", "sp1.1-a-1 word")


@pytest.mark.parametrize("rate", [16000, 44100])
def test_a_faster_copy_has_a_higher_tone(here, rate):
    tone = 9000 * np.sin(2 * np.pi * 1000 * np.arange(rate) / rate)
    soundfile.write("a.wav", tone.astype(np.int16), rate)
    fastfeat.extract("a.wav", "out", feature_type="spectrogram", speed=1.25, sample_rate=16000)
    assert features("out")["sp1.25-a"][10, 1:].argmax() + 1 == 1250 / 16000 * 512


def test_each_recording_gets_its_own_seeded_gain(corpus):
    def gains(seed):
        fastfeat.extract(corpus, "out", volume=(0.125, 2), seed=seed, **PLAIN, overwrite=True)
        return [float(line.split()[-2]) for line in lines("out/wav.scp")]

    drawn = gains(0)
    assert len(set(drawn)) == 40
    assert 0.125 <= min(drawn) < 0.5 < 1.6 < max(drawn) <= 2
    unchanged = fastfeat.fbank(noise(3000, 0), dither=0)
    np.testing.assert_allclose(
        features("out")["s0-00"] - unchanged, 2 * np.log(drawn[0]), atol=1e-3
    )
    assert gains(1) != drawn
    assert gains(0) == drawn


def test_a_failure_counts_for_each_copy(corpus):
    write_files(corpus.parent / "audio", **{"s0-01.wav": "not audio"})
    report = fastfeat.extract(corpus, "out", speed=(0.9, 1.0))
    assert (report.done, list(report.failed)) == (78, ["s0-01", "sp0.9-s0-01"])
    assert fastfeat.validate_data_dir("out") == []


def test_ids_that_would_not_sort_all_get_a_prefix(here):
    soundfile.write("a.wav", noise(3000), 16000)
    data = write_files(here / "d", wav="u a.wav\n", utt2spk="u a\n")
    with pytest.warns(fastfeat.FastfeatWarning, match="sp1.0-"):
        fastfeat.extract(data, "out", speed=(0.9, 1))
    assert lines("out/utt2spk") == ["sp0.9-u sp0.9-a", "sp1.0-u sp1.0-a"]


@pytest.mark.parametrize(
    "wrong",
    [{"speed": "0.9,0.9"}, {"speed": "fast"}, {"speed": 0}, {"volume": 2}, {"volume": "2,1"}],
    ids=str,
)
def test_impossible_factors_are_refused(corpus, wrong):
    with pytest.raises(fastfeat.OptionError, match=next(iter(wrong))):
        fastfeat.extract(corpus, "out", **wrong)


def test_mixing_down_resampling_and_stacking(here):
    stereo = noise((24000, 2))
    soundfile.write("a.wav", stereo, 48000)
    flags = ["--mix-down", "--sample-rate=16000", "--stack-count=7", "--stack-step=6"]
    cli("extract", "--feature-type=fbank", "--dither=0", "--threads", "2", *flags, "a.wav", "out")
    mono = fastfeat.resample(stereo.mean(axis=1), 48000, 16000)
    assert_same_bits(features("out")["a"], fastfeat.stack_frames(fastfeat.fbank(mono, dither=0)))
    assert lines("out/frame_shift") == ["0.06"]


@pytest.mark.oracle
def test_the_copies_are_what_their_lines_of_wav_scp_give(here, speech):
    soundfile.write("a.flac", speech, 16000)
    fastfeat.extract("a.flac", "out", speed=(0.9, 1.1), volume=(0.2, 0.5), **PLAIN)
    shell("compute-fbank-feats --dither=0 scp:out/wav.scp ark:sox.ark")
    for key, theirs in fastfeat.read_table("ark:sox.ark"):
        ours = features("out")[key]
        assert abs(len(ours) - len(theirs)) <= 1
        frames = min(len(ours), len(theirs))
        # The two resamplers roll off differently, in the top bins.
        assert np.median(abs(ours[:frames, :19] - theirs[:frames, :19])) < 0.02


def test_the_segments_of_a_recording_share_its_gain(here):
    soundfile.write("r.wav", noise(4000), 16000)
    write_files(here / "d", wav="r r.wav\n", utt2spk="a s\nb s\n", segments="a r 0 .2\nb r 0 .2\n")
    fastfeat.extract("d", "out", volume=(0.125, 2), **PLAIN)
    assert_same_bits(*features("out").values())


def test_float32_speeds_give_the_usual_ids(here):
    soundfile.write("a.wav", noise(8000), 16000)
    fastfeat.extract("a.wav", "out", speed=np.float32([0.9, 1.1]), nj=1)
    assert list(features("out")) == ["sp0.9-a", "sp1.1-a"]
