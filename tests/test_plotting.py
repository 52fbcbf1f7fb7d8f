from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure
from matplotlib.image import imread

import fastfeat
from fastfeat import InputError, plotting
from support import SAMPLE, cli, write_files
from support.mfa_models import set_up

FEATURES = np.arange(200.0).reshape(100, 2) % 7


def places(png, colour):
    """The rows and columns of that colour, as shares of the picture's height and width."""
    pixels = imread(png)[..., :3]
    rows, columns = np.nonzero((abs(pixels - colour) < 0.02).all(axis=2))
    return rows / pixels.shape[0], columns / pixels.shape[1]


def test_pitch_and_voicing_are_drawn_where_they_are(here):
    # Low and voiced in the first third; high but with no correlation in the last.
    pitch = np.repeat([[1, 100], [1, 390], [0, 390]], [33, 33, 34], axis=0)
    fastfeat.plot(FEATURES, "a.png", pitch=pitch, vad=np.arange(100) < 33)
    rows, columns = places("a.png", (0, 1, 1))
    assert rows[columns < 0.25].min() > 0.6
    assert rows[columns > 0.4].max() < 0.3
    assert columns.max() < 0.65
    rows, columns = places("a.png", (0, 1, 0))
    assert rows.max() < 0.15
    assert columns.min() < 0.1
    assert 0.25 < columns.max() < 0.4


def test_a_command_in_a_wav_scp_needs_permission(here):
    data = write_files(here / "data", wav=f"u cat {SAMPLE} |\n", utt2spk="u u\n")
    with pytest.raises(InputError, match="allow_pipes"):
        fastfeat.plot(data, "a.png", pitch=data)
    assert fastfeat.plot(data, "a.png", pitch=data, allow_pipes=True) == "u"


def test_every_source_of_pitch_and_voicing_gives_the_same_picture(here, speech):
    pitch, vad = fastfeat.pitch(speech), fastfeat.vad(speech)
    for name, value in {"feats": fastfeat.fbank(speech), "pitch": pitch, "vad": vad[:, 0]}.items():
        with fastfeat.write_table(f"ark,scp:{name}.ark,{name}.scp") as archive:
            archive["a"], archive["u"] = value[:9], value
    np.save("vad.npy", vad)
    data = write_files(here / "data", wav=f"a none.wav\nu {SAMPLE}\n", utt2spk="a a\nu u\n")

    def picture(**sources):
        fastfeat.plot("ark:feats.ark", "a.png", utterance="u", **sources)
        return imread("a.png")

    wanted = picture(pitch=pitch, vad=vad)
    assert np.array_equal(picture(pitch="scp:pitch.scp", vad="vad.npy"), wanted)
    cli("plot", "--utterance=u", "--pitch=data", "--vad=data", "ark:feats.ark", "b.png")
    assert np.array_equal(imread("b.png"), wanted)
    with pytest.raises(InputError, match=r"utterance a: .*none\.wav"):
        fastfeat.plot("ark:feats.ark", "a.png", pitch=data)

    with fastfeat.write_table("ark,scp:none.ark,data/vad.scp") as archive:
        archive["u"] = np.zeros(len(vad), np.float32)
    picture(vad=data)
    assert not len(places("a.png", (0, 1, 0))[0])


@pytest.mark.parametrize(
    ("sources", "message"),
    [({"pitch": np.ones((100, 3))}, "2 columns"), ({"vad": FEATURES}, "one value a frame")],
)
def test_what_cannot_be_drawn(here, sources, message):
    with pytest.raises(InputError, match=message):
        fastfeat.plot(FEATURES, "a.png", **sources)


@pytest.fixture
def scenes(here, monkeypatch):
    """What is drawn, in a folder with a corpus, a dictionary and a model."""
    set_up(here)
    drawn = []
    monkeypatch.setattr(plotting, "draw", lambda scene: drawn.append(scene) or Figure((1, 1)))
    return drawn


def words_of(scene):
    return " ".join(each.label for each in next(iter(scene.tiers.values())))


@pytest.mark.parametrize("form", ["textgrid", "csv", "json", "ctm", "srt", "vtt"])
def test_any_result_is_drawn_over_its_audio(scenes, form):
    fastfeat.align_corpus("corpus", "words.dict", "model.zip", "out", output_format=form, nj=1)
    fastfeat.align_corpus("corpus/m1/00.flac", "words.dict", "model.zip", f"one.{form}", nj=1)
    fastfeat.extract("corpus", "data", nj=1)
    fastfeat.plot("corpus/m1/00.flac", "a.png", alignment="out")
    fastfeat.plot("corpus", "a.png", alignment="out", utterance="m1/00.flac")
    fastfeat.plot("data", "a.png", alignment="out", utterance="m1-00")
    fastfeat.plot("out", "a.png", utterance="m1/00")
    fastfeat.plot(f"one.{form}", "a.png")
    for path in Path("out/m1").glob("00.*"):
        fastfeat.plot(path, "a.png")
    for scene in scenes:
        assert words_of(scene) == "oh yen yes"
        assert next(iter(scene.tiers.values()))[0].start == pytest.approx(0.14, abs=0.03)
        assert scene.features.seconds == pytest.approx(1.46, abs=0.03)


def test_a_stretch_is_drawn_with_the_words_in_it(scenes):
    fastfeat.align_corpus("corpus", "words.dict", "model.zip", "out", nj=1)
    fastfeat.plot("out/m1/00.TextGrid", "a.png", start=0.4, end=0.5)
    assert (words_of(scenes[0]), scenes[0].features.start) == ("yen", pytest.approx(0.4, abs=0.005))
    assert scenes[0].features.seconds == pytest.approx(0.1, abs=0.005)
