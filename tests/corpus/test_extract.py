import os
import shutil

import numpy as np
import pytest
import soundfile

import fastfeat
from support import SAMPLE, assert_same_bits, cli, flags, lines, noise

# Two files of the tree have the same id.
pytestmark = pytest.mark.filterwarnings("ignore:Ids that were taken")


@pytest.fixture
def tree(here):
    for name in ("Ann Lee/take 1.wav", "Ann Lee/take_1.FLAC", "说/话 $(x) |.wav", "top.wav"):
        (path := here / "in put" / name).parent.mkdir(exist_ok=True, parents=True)
        soundfile.write(path, noise(4000), 8000)
        path.with_suffix(".txt").write_bytes("\ufeffone\t\xa0two\r\nthree\r\n".encode())
    (here / "in put/._top.wav").write_text("a resource fork")
    return here / "in put"


def test_a_tree_becomes_a_valid_data_directory_at_its_own_rate(tree):
    cli(
        "extract",
        tree,
        "o ut",
        "--feature-type",
        "fbank",
        "--num-mel-bins=20",
        "--deltas",
        "--dither",
        "0",
    )
    assert fastfeat.validate_data_dir("o ut") == []
    assert lines("o ut/spk2utt") == [
        "Ann_Lee Ann_Lee-take_1 Ann_Lee-take_1-2",
        "top top",
        "说 说-话_$(x)_|",
    ]
    assert lines("o ut/text")[2] == "top one two three"
    fbank = fastfeat.Fbank.from_config("o ut/conf/fbank.conf")
    assert fbank == fastfeat.Fbank(sample_frequency=8000, num_mel_bins=20, dither=0)
    for _, got in fastfeat.read_table("scp:o ut/feats.scp"):
        assert_same_bits(got, fastfeat.add_deltas(fbank(noise(4000))))
    assert fastfeat.open_table("scp:o ut/cmvn.scp")["Ann_Lee"][0, -1] == 2 * 48


def test_mixed_rates_are_named_and_can_be_resampled(tree):
    shutil.copy(SAMPLE, tree)
    said = cli("extract", tree, "out", status=1).stderr
    assert "4 at 8000 Hz" in said
    assert "1 at 16000 Hz" in said
    with pytest.warns(fastfeat.FastfeatWarning, match="no transcript.*speech|got a number"):
        assert fastfeat.extract(tree, "out", sample_frequency=8000, allow_downsample=True).done == 5


def test_npy_files_replace_an_earlier_run(tree, speech):
    fastfeat.extract(tree, "out")
    fastfeat.extract(SAMPLE, "out", format="npy", dither=0, overwrite=True)
    assert_same_bits(np.load("out/npy/speech.npy"), fastfeat.mfcc(speech, dither=0))
    assert fastfeat.validate_data_dir("out", no_feats=True, no_text=True) == []
    assert fastfeat.extract(SAMPLE, "out", format="npy", dither=0).reused == 1


def test_a_data_directory_is_left_alone_and_failures_are_dropped(corpus):
    soundfile.write("audio/s3-39.wav", noise(100), 16000)
    before = sorted(corpus.iterdir())
    assert list(fastfeat.extract(corpus, "out").failed) == ["s3-39"]
    assert fastfeat.validate_data_dir("out") == []
    assert sorted(corpus.iterdir()) == before


def test_an_id_cannot_lead_out_of_the_folder(here):
    (here / "wav.scp").write_text(f"../../x {SAMPLE}\n")
    fastfeat.extract(here, "out", format="npy")
    assert sorted(path.parent.name for path in here.rglob("*.npy")) == ["data", "npy"]
    assert (here / "out/npy/%2E.%2F..%2Fx.npy").is_file()


def test_plot(tree):
    from matplotlib.image import imread

    fastfeat.extract(tree, "out")
    cli("plot", "--utterance", "top", "out", "a.png")
    assert len(np.unique(imread("a.png")[100:300, 200:800, 0])) > 50
    assert "Did you mean top" in cli("plot", "--utterance=tip", "out", "a.png", status=1).stderr


def test_one_file_in_many_at_another_rate_fails_alone(corpus):
    soundfile.write("audio/s0-00.wav", noise(4000), 8000)
    report = fastfeat.extract(corpus, "out")
    assert list(report.failed) == ["s0-00"]
    assert "8000 Hz" in report.failed["s0-00"]


@pytest.mark.parametrize(
    ("feature_type", "extractor", "options"),
    [
        ("plp", "Plp", {"dither": 0}),
        ("pitch", "Pitch", {}),
        ("vad", "Vad", {"dither": 0}),
        ("whisper", "WhisperMel", {}),
    ],
)
def test_every_feature_type(here, speech, feature_type, extractor, options):
    cli("extract", "--feature-type", feature_type, *flags(options), SAMPLE, "out")
    wanted = getattr(fastfeat, extractor)(**options)(speech)
    assert_same_bits(fastfeat.open_table("scp:out/feats.scp")["speech"], wanted)


def test_pitch_beside_other_features(here, speech):
    fastfeat.extract(SAMPLE, "out", add_pitch=True, dither=0)
    got = fastfeat.open_table("scp:out/feats.scp")["speech"]
    assert_same_bits(got[:, :13].copy(), fastfeat.mfcc(speech, dither=0)[: len(got)])
    pitch = fastfeat.Pitch(process=True)(speech)
    assert (got[:, 13:15] == pitch[: len(got), :2]).all()  # The third column has noise.


def test_channels_are_mixed_down_unless_one_is_chosen(here):
    samples = noise(4000)
    soundfile.write("a.wav", np.stack([0 * samples, samples], axis=1), 16000)
    for out, options, wanted in (("mixed", {}, samples / 2), ("one", {"channel": 1}, samples)):
        fastfeat.extract("a.wav", out, dither=0, **options)
        got = fastfeat.open_table(f"scp:{out}/feats.scp")["a"]
        assert_same_bits(got, fastfeat.mfcc(wanted, dither=0, scale=1))


def test_a_cut_file_with_a_transcript_fails_alone(corpus):
    os.truncate("audio/s1-15.wav", 5000)
    os.rename(corpus / "text", "later")
    with pytest.warns(fastfeat.FastfeatWarning, match="is shorter than"):
        assert not fastfeat.extract(corpus, "out").failed
    os.rename("later", corpus / "text")
    assert list(fastfeat.extract(corpus, "out", overwrite=True).failed) == ["s1-15"]


@pytest.mark.parametrize("options", [{}, {"deltas": True, "add_pitch": True, "stack_count": 2}])
def test_the_report_gives_the_features_kind(here, options):
    report = fastfeat.extract(SAMPLE, "out", sample_rate=8000, **options)
    dim = fastfeat.open_table("scp:out/feats.scp")["speech"].shape[1]
    assert (report.feature_type, report.sample_rate, report.dim) == ("mfcc", 8000, dim)


def test_a_wav_scp_for_kaldi_names_commands(tree):
    fastfeat.extract(tree, "out", kaldi_wav_scp=True)
    for line in lines("out/wav.scp"):
        assert line.endswith("|") == (".FLAC" in line)
