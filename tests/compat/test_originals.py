"""Each module against its installed original, over seeded random arguments, on real speech."""

import random
from importlib import import_module

import numpy as np
import pytest

import fastfeat
from bench.inputs import torchaudio_kaldi as original_torchaudio
from fastfeat import compat
from fastfeat.compat._hook.dispatch import takes_same_calls
from support.options import random_options

pytestmark = [
    pytest.mark.oracle,
    pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning"),
    pytest.mark.filterwarnings("ignore::RuntimeWarning"),
]


@pytest.fixture(params=range(30))
def rng(request):
    return random.Random(request.param)


@pytest.fixture
def audio(rng, real_speech):
    return real_speech[rng.randrange(300_000) :][: rng.randrange(3000, 60_000)] / np.float32(32768)


def pick(rng, **choices):
    """Each argument is left at its default half of the time."""
    return {name: rng.choice(values) for name, values in choices.items() if rng.random() < 0.5}


def assert_matches(got, wanted, arguments, linear=False):
    assert (type(got), got.dtype, got.shape) == (type(wanted), wanted.dtype, wanted.shape), (
        arguments
    )
    got, wanted = np.asarray(got, float), np.asarray(wanted, float)
    if linear:
        got, wanted = np.log(got + 1e-30), np.log(wanted + 1e-30)
    errors = np.where(np.isnan(got) & np.isnan(wanted), 0, abs(got - wanted))
    assert errors.mean() <= 3e-4, arguments
    assert errors.max() <= 2e-2, arguments


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("torchaudio_kaldi", "torchaudio.compliance.kaldi"),
        ("python_speech_features", "python_speech_features"),
        ("python_speech_features.sigproc", "python_speech_features.sigproc"),
        ("librosa", "librosa.feature"),
        ("transformers", "transformers.audio_utils"),
        ("whisper", "whisper"),
        ("faster_whisper", "faster_whisper.transcribe"),
        ("kaldiio", "kaldiio"),
    ],
)
def test_signatures(ours, theirs):
    ours, theirs = import_module(f"fastfeat.compat.{ours}"), import_module(theirs)
    if ours is compat.torchaudio_kaldi:
        assert sorted(ours.__all__) == sorted(theirs.__all__)
    for name in set(ours.__all__) - {"feature", "sigproc", "patch", "unpatch"}:
        assert takes_same_calls(getattr(ours, name), getattr(theirs, name)), name


def test_torchaudio(rng, audio):
    import torch

    kind = rng.choice(["fbank", "mfcc", "fbank", "spectrogram"])
    arguments = random_options(rng, kind, rng.choice([16000, 22050]))
    arguments["window_type"] = arguments["window_type"].replace("sine", "povey")
    waveform = torch.from_numpy(audio * rng.choice([1, 32768]))[None].to(
        rng.choice([torch.float32, torch.float64])
    )
    if kind == "spectrogram":
        waveform = waveform / waveform.abs().max()  # At this scale, the floor hides empty bins.
    got, wanted = (
        getattr(m, kind)(waveform, **arguments)
        for m in (compat.torchaudio_kaldi, original_torchaudio())
    )
    assert_matches(got, wanted, arguments)


def test_tensors_that_cannot_be_honoured():
    import torch

    for tensor, cause in (
        (torch.zeros(1, 900, requires_grad=True), "requires_grad"),
        (torch.zeros(1, 900, device="meta"), "device meta"),
        (torch.zeros(1, 900, dtype=torch.bfloat16), "bfloat16"),
    ):
        with pytest.raises(fastfeat.InputError, match=cause):
            compat.torchaudio_kaldi.fbank(tensor)


def test_python_speech_features(rng, audio):
    import python_speech_features as original

    ours, signal = compat.python_speech_features, rng.choice([audio, np.int16(audio * 32768)])
    signal = np.concatenate([signal, np.zeros(rng.choice([0, 900]), signal.dtype)])
    shared = pick(
        rng,
        samplerate=[8000, 22050],
        winlen=[0.02, 0.0321],
        winstep=[0.005, 0.04],
        nfilt=[12, 40, 80],
        nfft=[400, 551, 1024],
        lowfreq=[100],
        highfreq=[3700],
        preemph=[0, 0.5],
    )
    assert_matches(ours.logfbank(signal, **shared), original.logfbank(signal, **shared), shared)
    shared |= pick(rng, winfunc=[np.hamming])
    for pair in zip(ours.fbank(signal, **shared), original.fbank(signal, **shared), strict=True):
        assert_matches(*pair, shared, linear=True)
    assert_matches(ours.ssc(signal, **shared), original.ssc(signal, **shared), shared, linear=True)
    shared |= pick(rng, numcep=[5, 20], ceplifter=[0, 9], appendEnergy=[False])
    cepstra = original.mfcc(signal, **shared)
    assert_matches(ours.mfcc(signal, **shared), cepstra, shared)
    cepstra, reach = cepstra.astype(rng.choice([np.float32, float])), rng.randint(1, 9)
    assert_matches(ours.delta(cepstra, reach), original.delta(cepstra, reach), reach)
    assert_matches(ours.lifter(cepstra, reach), original.lifter(cepstra, reach), reach)


def test_transformers(rng, audio):
    from transformers import audio_utils

    length, size = rng.choice([(400, 400), (400, 512), (401, 401), (1024, 1024)])
    arguments = pick(
        rng,
        power=[2.0, 2.0, 1.5],
        center=[False],
        pad_mode=["constant", "symmetric", "edge"],
        onesided=[False],
        preemphasis=[0.97],
        mel_floor=[1e-5, 0.0],
        log_mel=["log", "log10", "dB"],
        reference=[3.0],
        min_value=[1e-4],
        db_range=[60.0],
        remove_dc_offset=[True],
        dtype=[np.float64],
    )
    if arguments.get("power") == 1.5 and arguments.get("log_mel") == "dB":
        del arguments["power"]
    if rng.random() < 0.7:
        filters = audio_utils.mel_filter_bank(size // 2 + 1, 40, 20, 7600, 16000)
        padding = 0 if arguments.get("onesided", True) else size - len(filters)
        arguments["mel_filters"] = np.pad(filters, ((0, padding), (0, 0)), "wrap")
    else:  # A single bin needs a floor: near zero, its log is all rounding.
        arguments |= {"log_mel": "dB", "power": rng.choice([1.0, 2.0]), "db_range": 80.0}
    fixed = (
        audio,
        audio_utils.window_function(length, "hann"),
        length,
        rng.choice([160, 333]),
        size,
    )
    got, wanted = (m.spectrogram(*fixed, **arguments) for m in (compat.transformers, audio_utils))
    assert_matches(got, wanted, arguments, linear="log_mel" not in arguments)


def test_whisper(rng, audio):
    import torch
    from transformers import WhisperFeatureExtractor

    n_mels, padding = rng.choice([80, 128]), rng.choice([0, 1234])
    original = WhisperFeatureExtractor(n_mels)._torch_extract_fbank_features
    got = compat.whisper.log_mel_spectrogram(
        rng.choice([audio, torch.from_numpy(audio)]), n_mels, padding
    )
    assert_matches(got, torch.from_numpy(original(np.pad(audio, (0, padding)))), n_mels)


def test_librosa(rng, audio):
    import librosa

    arguments = pick(
        rng,
        sr=[16000],
        n_fft=[400, 551, 1024],
        hop_length=[160, None],
        win_length=[301, 400],
        window=["hamming", ("kaiser", 4.0), np.hanning],
        center=[False],
        pad_mode=["reflect", "edge"],
        power=[1.0, 1.5],
        n_mels=[20, 64],
        fmin=[50.0],
        fmax=[7000.0],
        htk=[True],
    )
    y = rng.choice([audio, audio.astype(float), np.stack([audio, audio[::-1] / 9])])
    norm = pick(rng, norm=[None, 1, np.inf])
    got, wanted = (
        m.feature.melspectrogram(y=y, **arguments, **norm) for m in (compat.librosa, librosa)
    )
    assert_matches(got, wanted, arguments | norm, linear=True)
    cepstral = pick(rng, n_mfcc=[13], dct_type=[1, 3], lifter=[5], mel_norm=[None])
    if librosa.__version__ >= "1":
        cepstral |= pick(rng, ref=[3.0], top_db=[20.0, 60.0])
    got, wanted = (m.feature.mfcc(y=y, **arguments, **cepstral) for m in (compat.librosa, librosa))
    assert_matches(got, wanted, arguments | cepstral)
    spectra = abs(librosa.stft(y, n_fft=512))
    for name, linear in (("melspectrogram", True), ("mfcc", False)):
        got, wanted = (getattr(m.feature, name)(S=spectra) for m in (compat.librosa, librosa))
        assert_matches(got, wanted, name, linear)


def test_kaldi_native_fbank(rng, audio):
    import kaldi_native_fbank

    kind, flip = rng.choice(["Fbank", "Mfcc"]), [True, False]
    settings = pick(rng, use_energy=flip, energy_floor=[1.0], raw_energy=flip, htk_compat=flip)
    settings |= (
        pick(rng, use_power=flip, use_log_floor=flip, eps=[1e-3])
        if kind == "Fbank"
        else pick(rng, num_ceps=[7], cepstral_lifter=[0])
    )
    settings["frame_opts"] = {"dither": 0} | pick(
        rng,
        frame_shift_ms=[7.5, 40],
        frame_length_ms=[20, 32],
        preemph_coeff=[0],
        remove_dc_offset=flip,
        window_type=["hann", "hanning", "hamming", "sine", "blackman"],
        round_to_power_of_two=flip,
        snip_edges=flip,
    )
    settings["mel_opts"] = {"num_bins": rng.choice([23, 40])} | pick(
        rng,
        low_freq=[0, 100],
        high_freq=[-400],
        htk_mode=flip,
        is_librosa=[True],
        norm=[""],
        use_slaney_mel_scale=flip,
        floor_to_int_bin=flip,
    )
    chunks = np.split(audio * rng.choice([1, 32768]), sorted(rng.sample(range(len(audio)), 9)))

    def run(library):
        options = getattr(library, f"{kind}Options")
        online, counts = getattr(library, f"Online{kind}")(options.from_dict(settings)), []
        for chunk in chunks:
            online.accept_waveform(16000, chunk)
            counts.append(online.num_frames_ready)
        online.input_finished()
        online.pop(1)
        ready = online.num_frames_ready
        frames = np.stack([online.get_frame(frame) for frame in range(1, ready)])
        return frames, (
            counts,
            online.dim,
            online.is_last_frame(ready - 1),
            list(options().as_dict()),
        )

    (got, our_facts), (wanted, their_facts) = (
        run(compat.kaldi_native_fbank),
        run(kaldi_native_fbank),
    )
    assert our_facts == their_facts
    assert_matches(got, wanted, settings)


def test_lhotse(rng, audio):
    import lhotse
    import torch

    kind, flip = rng.choice(["Fbank", "Mfcc"]), [True, False]
    settings = pick(
        rng,
        frame_length=[0.02, 0.032],
        frame_shift=[0.0101, 0.015],
        round_to_power_of_two=flip,
        remove_dc_offset=flip,
        preemph_coeff=[0.0],
        window_type=["hanning", "blackman", "rectangular"],
        snip_edges=flip,
        raw_energy=flip,
        use_fft_mag=flip,
        high_freq=[0, 7000],
        num_filters=[30],
        norm_filters=flip,
        torchaudio_compatible_mel_scale=flip,
        **{"use_energy": [True]} if kind == "Fbank" else {"num_ceps": [9], "cepstral_lifter": [5]},
    )
    config = getattr(lhotse, f"{kind}Config")(**settings)
    theirs = getattr(lhotse, kind)(config)
    ours = getattr(compat.lhotse, kind)(config)
    assert ours.to_dict() == theirs.to_dict()
    samples = rng.choice([audio, audio[None], torch.from_numpy(audio)])
    assert_matches(ours.extract(samples, 16000), theirs.extract(samples, 16000), settings)
    with compat.install():
        hooked = theirs.extract(samples, 16000)
    assert_matches(hooked, theirs.extract(samples, 16000), settings)
    batch = rng.choice([[audio, audio[:2222]], torch.from_numpy(np.stack([audio, audio / 3]))])
    got, wanted = ours.extract_batch(batch, 16000), theirs.extract_batch(batch, 16000)
    assert type(got) is type(wanted)
    for pair in zip(got, wanted, strict=True):
        assert_matches(*pair, settings)
