"""Loading, resampling and convolution under the hook, against the installed libraries."""

import random
from pathlib import Path

import numpy as np
import pytest
import soundfile

from fastfeat import compat
from fastfeat.compat._hook import report
from support import shell

pytestmark = [pytest.mark.oracle, pytest.mark.filterwarnings("ignore::UserWarning")]

RATES = (8000, 16000, 22050, 24000, 32000, 44100, 48000)
ENCODERS = {
    "ffmpeg.mp3": "ffmpeg -v error -i in.wav -ar 48000 -b:a 64k ffmpeg.mp3",
    "stereo.mp3": "ffmpeg -v error -i in.wav -ar 44100 -ac 2 -q:a 4 stereo.mp3",
    "bare.mp3": "ffmpeg -v error -i in.wav -ar 32000 -write_xing 0 bare.mp3",
    "bare-vbr.mp3": "ffmpeg -v error -i in.wav -write_xing 0 -q:a 4 bare-vbr.mp3",
    "low.mp3": "ffmpeg -v error -i in.wav -ar 8000 low.mp3",
    "piped.mp3": "ffmpeg -v error -i in.wav -f mp3 - > piped.mp3",
    "deep.flac": "ffmpeg -v error -i in.wav -ar 44100 -ac 2 -sample_fmt s32 deep.flac",
    "piped.wav": "ffmpeg -v error -i in.wav -f wav - > piped.wav",
    "six.wav": "ffmpeg -v error -i in.wav -ac 6 six.wav",
    "a.ogg": "ffmpeg -v error -i in.wav a.ogg",
}


@pytest.fixture
def audio(real_speech):
    return real_speech[20_000:68_123] / np.float32(32768)


def assert_same_under_the_hook(call, outcomes=None):
    """To 1e-5 of the peak. With `outcomes`, fastfeat must have made the call."""
    wanted = call()
    with compat.install():
        call()
        outcomes and outcomes.clear()
        got = call()
    assert outcomes is None or set(outcomes) == {report.RAN}
    if isinstance(wanted, tuple):
        assert got[1] == wanted[1]
        got, wanted = got[0], wanted[0]
    assert (type(got), got.shape, got.dtype) == (type(wanted), wanted.shape, wanted.dtype)
    got, wanted = np.asarray(got), np.asarray(wanted)
    np.testing.assert_allclose(got, wanted, rtol=0, atol=1e-5 * abs(wanted).max(initial=0))


@pytest.fixture(params=ENCODERS)
def path(request, here, audio):
    soundfile.write("in.wav", audio, 16000)
    shell(ENCODERS[request.param])
    return request.param


def test_librosa_loads(path):
    import librosa

    assert_same_under_the_hook(lambda: soundfile.read(path))
    assert_same_under_the_hook(lambda: librosa.load(path))
    assert_same_under_the_hook(lambda: librosa.load(path, sr=None, mono=False, dtype=np.float64))
    assert_same_under_the_hook(lambda: librosa.load(path, sr=16000, duration=1.2345))
    if not path.endswith(".mp3"):  # libsndfile's seeking is not exact there.
        assert_same_under_the_hook(lambda: librosa.load(path, offset=2.3456, duration=9))


def test_torchaudio_and_lhotse_load(path):
    import torchaudio
    from lhotse import AudioSource

    assert_same_under_the_hook(lambda: torchaudio.load(path))
    assert_same_under_the_hook(lambda: torchaudio.load(path, 999, 5000, channels_first=False))
    assert_same_under_the_hook(lambda: torchaudio.load(path, 10**6))
    offset = 0 if path.endswith(".mp3") else 0.5
    for kind, source in (("file", path), ("memory", Path(path).read_bytes())):
        load = AudioSource(kind, [0], source).load_audio
        assert_same_under_the_hook(lambda load=load: load(offset, 1.23456))


def test_lhotses_other_backends_stay_in_force(audio, here, outcomes):
    import lhotse

    soundfile.write("a.flac", audio, 16000)
    recording = lhotse.Recording.from_file("a.flac").resample(8000)
    assert_same_under_the_hook(recording.load_audio, outcomes)
    with compat.install(), lhotse.audio_backend("TorchcodecBackend"):
        outcomes.clear()
        recording.load_audio()
    assert outcomes[0] == "declined"


@pytest.mark.parametrize("orig_sr", RATES)
def test_librosa_resamples(audio, outcomes, orig_sr):
    import librosa

    rng = random.Random(orig_sr)
    for target_sr in (16000, 22050, 24000):
        y = np.stack([audio, -audio / 3])[:, : rng.choice([1, 77, 4410, rng.randrange(48_000)])]
        y = rng.choice([y, y[0], y.astype(float)])
        options = {"orig_sr": orig_sr, "target_sr": target_sr, "scale": rng.random() < 0.3}
        assert_same_under_the_hook(lambda y=y, o=options: librosa.resample(y, **o), outcomes)
    assert_same_under_the_hook(lambda: librosa.resample(audio, orig_sr=orig_sr, target_sr=15999))


@pytest.mark.parametrize("seed", range(20))
def test_torchaudio_resamples(audio, outcomes, seed):
    import torch
    from torchaudio import functional, transforms

    rng = random.Random(seed)
    rates, wave = rng.sample(RATES, 2), torch.from_numpy(audio[: rng.choice([1, 441, 48_001])])
    wave = rng.choice([wave, wave[None], torch.stack([wave, wave / 2])[None]])
    options = rng.choice(
        [
            {},
            {"lowpass_filter_width": 64, "rolloff": 0.9475},
            {"lowpass_filter_width": 16, "resampling_method": "sinc_interp_kaiser", "beta": 8.5},
        ]
    )
    assert_same_under_the_hook(lambda: functional.resample(wave, *rates, **options), outcomes)
    layer, speed = transforms.Resample(*rates, **options), transforms.Speed(16000, 0.8 + seed / 50)
    assert_same_under_the_hook(lambda: layer(wave), outcomes)
    assert_same_under_the_hook(lambda: speed(wave), outcomes)


def test_a_long_result_has_torchaudios_rounded_length(outcomes):
    import torch
    from torchaudio import functional

    wave = torch.ones(13_200_000 + 10)
    assert_same_under_the_hook(lambda: functional.resample(wave, 11, 10), outcomes)


@pytest.mark.parametrize("mode", ["full", "same", "valid"])
@pytest.mark.parametrize(
    "shapes", [((3000,), (33,)), ((2, 1, 100), (1, 3, 999)), ((2, 9000), (2, 400))]
)
def test_torchaudio_convolves(outcomes, mode, shapes):
    import torch
    from torchaudio import transforms

    x, y = (torch.randn(shape, generator=torch.Generator().manual_seed(0)) for shape in shapes)
    for layer in (transforms.Convolve(mode), transforms.FFTConvolve(mode)):
        assert_same_under_the_hook(lambda layer=layer: layer(x, y), outcomes)
