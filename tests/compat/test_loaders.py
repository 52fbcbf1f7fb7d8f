"""Loading, resampling and convolution as the hook does them, with only soundfile as an oracle."""

import functools
import io
import os
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile

import fastfeat
from fastfeat import compat
from fastfeat.compat import _filters, librosa
from fastfeat.compat._hook import report
from fastfeat.compat.soundfile import hooked_read
from support import noise
from support.stand_ins import compat_module, tensor

AUDIO = noise(30_000, dtype=np.float32) / np.float32(32768)
STEREO = np.stack([AUDIO, AUDIO[::-1] / 2], axis=1)
STRETCHES = [
    {},
    {"dtype": "float32", "always_2d": True},
    {"start": 12_345, "frames": 999},
    {"start": 5000, "stop": 5001, "dtype": "float32"},
    {"start": 20_000},
]


def assert_same_audio(got, wanted, tolerance=0):
    assert (got[0].shape, got[0].dtype, got[1]) == (wanted[0].shape, wanted[0].dtype, wanted[1])
    assert got[0].flags.c_contiguous
    assert got[0].flags.writeable
    np.testing.assert_allclose(got[0], wanted[0], rtol=0, atol=tolerance)


@pytest.mark.parametrize("samples", [AUDIO, STEREO], ids=["mono", "stereo"])
@pytest.mark.parametrize(
    ("name", "subtype"),
    [("a.wav", "PCM_16"), ("a.flac", "PCM_16"), ("a.flac", "PCM_24"), ("a.mp3", None)],
)
def test_files_and_stretches_are_soundfiles(here, samples, name, subtype):
    soundfile.write(name, samples, 24000, subtype)
    tolerance, original = 0 if subtype else 2e-6, name
    if name == "a.mp3":  # After a seek, libsndfile can lose the bits that earlier frames hold.
        soundfile.write(original := "decoded.wav", *soundfile.read(name), "FLOAT")
    for arguments in STRETCHES + [{"dtype": "int16"}] * ((name, subtype) == ("a.flac", "PCM_16")):
        wanted = soundfile.read(original, **arguments)
        assert_same_audio(hooked_read(name, **arguments), wanted, tolerance)
    arguments = {"start": 29_000, "frames": 2000, "fill_value": 0.5}
    got = hooked_read(io.BytesIO((here / name).read_bytes()), **arguments)
    assert_same_audio(got, soundfile.read(original, **arguments), tolerance)


def test_other_files_and_arguments_go_to_soundfile(here, outcomes):
    for name, subtype in (("a.flac", "PCM_24"), ("a.wav", "FLOAT"), ("a.ogg", None)):
        soundfile.write(name, AUDIO, 16000, subtype)
    (here / "cut.flac").write_bytes((here / "a.flac").read_bytes()[:40_000])
    calls = [
        lambda: soundfile.read("a.wav"),
        lambda: soundfile.read("a.ogg"),
        lambda: soundfile.read("a.flac", dtype="int16"),
        lambda: soundfile.read("a.flac", dtype="int32"),
        lambda: soundfile.read("a.flac", start=-100),
        lambda: soundfile.read("a.flac", stop=-100),
        lambda: soundfile.read("a.flac", frames=0),
        lambda: soundfile.read("a.flac", start=40_000),
        lambda: soundfile.read("a.flac", out=np.zeros(50)),
    ]
    wanted = [call() for call in calls]
    with compat.install():
        outcomes.clear()
        for call, result in zip(calls, wanted, strict=True):
            assert_same_audio(call(), result)
        for name in ("cut.flac", "missing.flac", "echo hello |"):
            with pytest.raises(soundfile.LibsndfileError):
                soundfile.read(name)
        assert set(outcomes) == {"declined"}
        soundfile.read("a.flac"), soundfile.read("a.flac")
    assert outcomes[-1] == report.RAN


def test_an_mp3_in_which_libsndfile_finds_another_length_is_declined(here, monkeypatch):
    soundfile.write("a.mp3", AUDIO, 16000)
    monkeypatch.setattr(soundfile.SoundFile, "frames", len(AUDIO) + 1105)
    with pytest.raises(fastfeat.InputError, match="another length"):
        hooked_read("a.mp3")


def test_torchaudio_keeps_the_mp3_that_ffmpeg_decodes_differently(here, monkeypatch):
    soundfile.write("a.mp3", STEREO, 24000)
    assert hooked_read("a.mp3")[1] == 24000
    with pytest.raises(fastfeat.InputError, match="24 kHz"):
        compat_module("torchaudio.functional", monkeypatch).hooked_load("a.mp3")


def test_kaldiios_plain_matrices_never_reach_the_hook(here, outcomes):
    import kaldiio

    matrix = STEREO[:20]
    for value, method, calls in ((matrix, None, 0), (matrix, 2, 2), (np.int32([1, 2]), None, 2)):
        with compat.install():
            outcomes.clear()
            kaldiio.save_ark("a.ark", {"key": value}, compression_method=method)
            np.testing.assert_allclose(dict(kaldiio.load_ark("a.ark"))["key"], value, atol=0.01)
        assert outcomes == [report.RAN] * calls


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="This system has no named pipes.")
def test_a_pipe_is_not_touched(here):
    os.mkfifo("a.wav")
    with pytest.raises(fastfeat.InputError, match="regular file"):
        hooked_read("a.wav")


def test_librosa_and_lhotse_round_times_in_their_own_ways(here, monkeypatch):
    soundfile.write("a.flac", STEREO, 16000)
    stored, times = (
        soundfile.read("a.flac", dtype="float32")[0],
        {"offset": 0.10005, "duration": 0.20005},
    )
    samples, rate = librosa.hooked_load("a.flac", sr=None, **times)
    assert (samples.tolist(), rate) == (stored[1600:4800].mean(axis=1).tolist(), 16000)
    assert librosa.hooked_load("a.flac", sr=16000, mono=False)[0].tolist() == stored.T.tolist()
    load, source = (
        compat_module("lhotse", monkeypatch).hooked_load_audio,
        SimpleNamespace(type="file", source="a.flac"),
    )
    assert load(source, **times).tolist() == stored[1601:4802].T.tolist()
    with pytest.raises(fastfeat.InputError, match="ends before"):
        load(source, 1.0, 1.0)


@pytest.mark.parametrize(
    ("size", "taps"), [(1, 1), (5, 300), (1000, 999), (30_000, 129), (30_000, 2048), (9000, 8000)]
)
def test_convolution(size, taps):
    signal, response = AUDIO[:size], AUDIO[::-1][:taps]
    wanted = np.convolve(signal.astype(float), response.astype(float))
    got = _filters.convolve(signal, response)
    np.testing.assert_allclose(got, wanted, rtol=0, atol=1e-6 * abs(wanted).max())


def test_a_response_of_more_parts_than_lanes():
    response = np.zeros(200_000, np.float32)
    response[[3, 199_999]] = 1, -2
    signal = np.tile(AUDIO, 8)
    wanted = np.pad(signal, (3, 199_996)) - 2 * np.pad(signal, (199_999, 0))
    np.testing.assert_allclose(_filters.convolve(signal, response), wanted, rtol=0, atol=1e-6)


def test_convolution_is_the_same_without_wide_vectors():
    code = """if True:
        import numpy as np
        from fastfeat.compat._filters import convolve
        x = np.sin(np.arange(20000, dtype="f4"))
        assert np.allclose(convolve(x, x[:1999]), np.convolve(x.astype(float), x[:1999]), atol=2e-3)
    """
    environment = os.environ | {"FASTFEAT_ISA": "baseline"}
    subprocess.run([sys.executable, "-c", code], env=environment, check=True)


@pytest.mark.parametrize("mode", ["full", "same", "valid"])
def test_torchaudios_convolutions_broadcast_and_keep_silence(monkeypatch, mode):
    functional = compat_module("torchaudio.functional", monkeypatch)
    signal, responses = AUDIO[:900] * (np.arange(900) % 400 > 150), STEREO[:50].T
    wanted = np.array([np.convolve(signal, response, mode) for response in responses])
    for convolve in (functional.hooked_fftconvolve, functional.hooked_convolve):
        got = convolve(tensor(signal[None]), tensor(responses), mode).numpy()
        np.testing.assert_allclose(got, wanted, rtol=0, atol=1e-6)
    assert ((got == 0) == (wanted == 0)).all()
    with pytest.raises(fastfeat.InputError, match="finite"):
        convolve(tensor(signal * np.nan), tensor(signal))
    with pytest.raises(fastfeat.InputError, match="taps"):
        convolve(tensor(signal), tensor(signal[:5]))


def interpolated(signal, step, phases, reach, cutoff):
    """By a windowed sinc, as a matrix on (samples,) or (samples, channels)."""
    times = np.arange(int(len(signal) * phases / step + 0.5)) * step / phases
    offsets = (np.arange(len(signal)) - times[:, None]) * min(phases / step, 1)
    weights, near = np.zeros(offsets.shape), abs(offsets) < reach
    window = np.exp(14 * (np.sqrt(1 - (offsets[near] / reach) ** 2) - 1))
    weights[near] = cutoff * min(phases / step, 1) * np.sinc(cutoff * offsets[near]) * window
    return (weights @ signal).astype(np.float32)


@pytest.mark.parametrize(("step", "phases"), [(3, 1), (11, 10), (9, 10)])
def test_torchaudios_kernel_is_applied_without_its_zeros(monkeypatch, step, phases):
    forward, width = (
        compat_module("torchaudio.functional", monkeypatch).hooked_resample_forward,
        2 * step * 5,
    )
    matrix = interpolated(np.eye(2 * width + step), step, phases, 6, 0.99)
    kernel = tensor(matrix[width // step * phases :][:phases, None])
    layer = SimpleNamespace(orig_freq=100 * step, new_freq=100 * phases, kernel=kernel, width=width)
    got = forward(layer, tensor(STEREO[:1000].T)).numpy()
    assert got.shape == (2, -(-1000 * phases // step))
    wanted = interpolated(np.pad(STEREO[:1000], ((0, 9), (0, 0))), step, phases, 6, 0.99).T
    np.testing.assert_allclose(got, wanted[:, : got.shape[1]], rtol=0, atol=1e-6)


@pytest.fixture
def soxr(monkeypatch):
    """A stand-in with as sharp a filter, and with a start of its own."""

    def resample(signal, in_rate, out_rate, quality):
        result = interpolated(signal, in_rate, out_rate, module.reach, 0.94)
        result[0] *= 0.9
        return result

    module = SimpleNamespace(resample=resample, reach=100)
    monkeypatch.setitem(sys.modules, "soxr", module)
    monkeypatch.setattr(librosa, "_resampler", functools.cache(librosa._resampler.__wrapped__))
    return module


@pytest.mark.parametrize(("rates", "size"), [((3, 2), 1001), ((5, 7), 2102)])
def test_librosas_resampler_takes_soxrs_response_and_length(soxr, rates, size):
    samples, arguments = STEREO[:1501], {"orig_sr": rates[0], "target_sr": rates[1], "axis": 0}
    wanted = soxr.resample(samples, *rates, "HQ")
    got = librosa.hooked_resample(samples, **arguments)
    padded = np.pad(wanted, ((0, size - len(wanted)), (0, 0)))
    np.testing.assert_allclose(got, padded, rtol=0, atol=1e-6)
    got = librosa.hooked_resample(samples, **arguments, fix=False, scale=True)
    np.testing.assert_allclose(got, wanted * (rates[0] / rates[1]) ** 0.5, rtol=0, atol=1e-6)
    long = np.tile(AUDIO[:1500], 60)  # Enough for several rounds of blocks, and periodic.
    periods = librosa.hooked_resample(long, **arguments).reshape(60, -1)
    np.testing.assert_allclose(periods[2:-1], periods[1:-2], rtol=0, atol=1e-6)


def test_a_filter_that_cannot_be_reproduced_is_declined(soxr):
    soxr.reach = 4  # It lets aliases through.
    for rates in ((2, 1), (16000, 15999)):
        with pytest.raises(fastfeat.OptionError, match="Hz"):
            librosa.hooked_resample(AUDIO, orig_sr=rates[0], target_sr=rates[1])
