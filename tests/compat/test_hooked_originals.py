"""The installed libraries give the same results with the hook as without it."""

import functools
import importlib.util
import random
import subprocess
import sys
from unittest import mock

import numpy as np
import pytest
import soundfile

from bench import loaders, original_calls
from bench.inputs import plain_torchaudio
from fastfeat import compat
from fastfeat.compat._hook import report
from fastfeat.compat._hook.dispatch import find_substitute, takes_same_calls
from fastfeat.compat._hook.targets import TARGETS, TESTED_VERSIONS
from support.drop_ins import assert_close

pytestmark = [
    pytest.mark.oracle,
    pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning"),
    pytest.mark.filterwarnings("ignore::FutureWarning"),
]

POWERS = ("Spectrogram`", "melspectrogram", "`fbank`", "ssc", ".powspec", "OnlineWhisper")


@pytest.fixture
def audio(real_speech):
    return real_speech[20_000:68_123] / np.float32(32768)


def compare(call, context, power=0):
    """Returns both results. The random numbers that follow the call must not change either."""
    torch = sys.modules.get("torch")

    def seeded():
        random.seed(1), np.random.seed(1), torch and torch.manual_seed(1)
        return call(), (random.random(), np.random.rand(), torch and torch.rand(()).item())

    wanted, their_next = seeded()
    with compat.install():
        got, our_next = seeded()
    assert our_next == their_next, context
    assert_close(got, wanted, context, power)
    return got, wanted


@pytest.mark.parametrize("library", TESTED_VERSIONS)
def test_each_target_has_the_signature_that_we_know(library):
    installed = getattr(importlib.import_module(library), "__version__", "").partition("+")[0]
    if importlib.util.find_spec("torch"):  # Without it, these are the newest releases.
        assert installed in TESTED_VERSIONS[library]
    elif library == "transformers":
        pytest.skip("Most of its extractors need torch.")
    for target in (target for target in TARGETS if target.library == library):
        module = importlib.import_module(target.module)
        theirs = functools.reduce(getattr, target.name.split("."), module)
        assert isinstance(theirs, type) or takes_same_calls(find_substitute(target), theirs), target


@pytest.mark.parametrize("library", original_calls.LIBRARIES)
def test_each_function(audio, tmp_path, outcomes, library):
    for name, call in original_calls.function_calls(audio, tmp_path, library).items():
        if "kaldi.spectrogram" not in name and "logpowspec" not in name:  # See test_originals.py.
            compare(call, name, 2 if "magspec" in name else any(word in name for word in POWERS))
            with compat.install():
                call()  # An untested version's first call is only compared.
                outcomes.clear()
                call()
            assert set(outcomes) == {report.RAN}, name


@pytest.mark.parametrize("make_loader", loaders.LOADERS.values())
def test_whole_loaders(tmp_path, outcomes, make_loader):
    load = make_loader()
    for paths in loaders.write_clips(tmp_path, 3).values():
        compare(lambda paths=paths: list(map(load, paths)), paths)
    assert report.RAN in outcomes
    assert "declined" not in outcomes


def test_every_mel_extractor_of_transformers(audio, engine_runs):
    left_alone = []
    for cls in original_calls.extractor_classes():
        extractor = original_calls.make_extractor(cls)
        padding = {"padding": True} if "Speech2Text" in cls.__name__ else {}
        for clips in ([audio], [audio[:20_011], audio, np.pad(audio[:9000], (0, 4000))]):
            engine_runs.clear()
            compare(lambda: original_calls.extract(extractor, clips, **padding), cls)  # noqa: B023
        left_alone += [] if engine_runs else [cls.__name__]
    assert left_alone == ["LiquidCodecFeatureExtractor"]  # Its features are a complex spectrum.


@pytest.mark.parametrize(
    ("name", "settings", "keywords"),
    [
        ("Whisper", {"dither": 1e-3, "feature_size": 128}, {"do_normalize": True}),
        ("Whisper", {"n_fft": 401, "hop_length": 100}, {"padding": "longest"}),
        ("Whisper", {}, {"return_attention_mask": True, "return_tensors": "pt"}),
        ("Whisper", {}, {"return_attention_mask": True, "max_length": 20_001}),
        ("Whisper", {}, {"return_attention_mask": True, "padding": True, "truncation": False}),
        ("Whisper", {"return_attention_mask": True, "chunk_length": 2}, {}),
        ("Whisper", {"padding_value": 0.1}, {}),
        ("VoxtralRealtime", {"global_log_mel_max": None}, {"center": False}),
        ("NemotronAsrStreaming", {"win_length": 321}, {"center": False}),
        ("Gemma3nAudio", {"preemphasis_htk_flavor": False, "dither": 1e-3}, {}),
        ("Gemma3nAudio", {"per_bin_mean": [2] * 128, "per_bin_stddev": [3] * 128}, {}),
        ("Gemma4Audio", {"preemphasis": 0.9, "input_scale_factor": 3.0}, {}),
        ("Gemma4Audio", {"preemphasis": 0.9, "preemphasis_htk_flavor": False}, {}),
        ("GraniteSpeech5", {"delta_win_length": 5, "logmel_floor_db": 5.0}, {}),
        ("CohereAsr", {"dither": 0, "n_fft": 511}, {"return_tensors": "np"}),
        ("CohereAsr", {}, {"pad_to_multiple_of": 999}),
        ("Xcodec2", {"hop_length": 481}, {"return_tensors": "np"}),
        ("NeuCodec", {}, {"max_length": 20_000, "truncation": True}),
        ("Inkling", {"n_fft": 2048}, {}),
        ("Speech2Text", {"dither": 4.0}, {}),
        ("UnivNet", {"hop_length": 301, "compression_factor": 2.0}, {}),
    ],
)
def test_extractors_with_other_settings(audio, engine_runs, name, settings, keywords):
    import transformers

    if name != "Whisper" or settings.get("dither") or keywords.get("return_tensors"):
        importlib.import_module("torch")
    cls = getattr(transformers, f"{name}FeatureExtractor")
    extractor, clips = original_calls.make_extractor(cls, **settings), [audio, audio[:7777]]
    compare(lambda: original_calls.extract(extractor, clips, **keywords), name)
    assert engine_runs


@pytest.mark.parametrize("seed", range(40))
def test_torchaudios_transforms(audio, engine_runs, seed):
    import torch
    from torchaudio import transforms

    rng = random.Random(seed)
    choices = {
        "n_fft": [401, 512, 1024],
        "win_length": [301, 400],
        "hop_length": [160, 700],
        "pad": [33],
        "window_fn": [torch.hamming_window],
        "power": [1.0],
        "normalized": [True, "window", "frame_length"],
        "center": [False],
        "pad_mode": ["constant"],
    }
    settings = {name: rng.choice(values) for name, values in choices.items() if rng.random() < 0.5}
    kind, mel = ("Spectrogram", "MelSpectrogram", "MFCC")[seed % 3], {"n_mels": 40}
    if kind == "MFCC":
        settings = {"melkwargs": settings | mel, "n_mfcc": 13, "log_mels": rng.random() < 0.3}
    elif kind == "MelSpectrogram":
        settings |= mel | {"mel_scale": rng.choice(["htk", "slaney"])}
    shape = rng.choice([(), (1,), (3,), (2, 3), (2, 1, 3)])
    gains = torch.logspace(0, -2, int(np.prod(shape))).reshape(*shape, 1)
    wave, transform = torch.from_numpy(audio) * gains, getattr(transforms, kind)(**settings)
    power = 0 if kind == "MFCC" else 2 / transform.power
    got, wanted = compare(lambda: transform(wave), settings, power)
    assert engine_runs
    assert got.transpose(-1, -2).is_contiguous() >= wanted.transpose(-1, -2).is_contiguous()
    assert torch.equal(getattr(compat.torchaudio_transforms, kind)(**settings)(wave), got)


def test_what_torch_must_see_is_left_to_it(audio, engine_runs):
    import torch
    from torch.fx.experimental.proxy_tensor import make_fx
    from torchaudio import transforms
    from torchaudio.compliance import kaldi

    wave, mel = torch.from_numpy(audio[:4000])[None], transforms.MelSpectrogram(n_mels=40)
    watched = transforms.MelSpectrogram(n_mels=40)
    watched.mel_scale.register_forward_hook(lambda _, __, result: result + 1)

    def gradient():
        leaf = wave.clone().requires_grad_()
        (mel(leaf).sum() + kaldi.fbank(leaf).sum()).backward()
        return leaf.grad

    def hooked_everywhere():
        with torch.nn.modules.module.register_module_forward_hook(lambda _, __, out: out + 1):
            return mel(wave)

    class Louder(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            result = function(*args, **(kwargs or {}))
            return 2 * result if function is torch.stft else result

    def in_a_function_mode():
        with Louder():
            return mel(wave)

    def draw_after_dithered_nan():
        torch.manual_seed(0)
        kaldi.fbank(wave * torch.nan, dither=1.0)
        return torch.rand(3)

    calls = [
        gradient,
        hooked_everywhere,
        in_a_function_mode,
        draw_after_dithered_nan,
        lambda: make_fx(mel)(wave)(wave * 2),
        lambda: torch.func.jvp(mel, (wave,), (wave,))[1],
        lambda: torch.vmap(mel)(wave),
        lambda: torch.jit.script(mel)(wave),
        lambda: torch.jit.trace(mel, wave, check_trace=False)(wave * 2),
        lambda: torch.compile(mel, backend="eager")(wave),
        lambda: torch.export.export(mel, (wave,)).module()(wave * 2),
        lambda: torch.autocast("cpu")(mel)(wave),
        lambda: watched(wave),
        lambda: mel(wave * torch.nan).isnan(),
        lambda: transforms.Spectrogram(power=None)(wave),
        lambda: torch.tensor(kaldi.fbank(wave.to("meta")).shape),
    ]
    with compat.install():  # First, since TorchScript and the compiler remember what they saw.
        results = [call() for call in calls]
        with pytest.raises(AssertionError, match="window size"):
            kaldi.fbank(wave[:, :9])
    assert not engine_runs
    for result, call in zip(results, calls, strict=True):
        assert torch.equal(result, call())


@pytest.mark.parametrize(
    ("name", "value", "work"),
    [
        ("whisper.audio.HOP_LENGTH", 320, "openai-whisper `log_mel_spectrogram`"),
        ("python_speech_features.sigproc.preemphasis", lambda x, _: x, "features `mfcc`"),
        ("torchaudio.transforms.MelScale.forward", lambda _, x: x, "`MelSpectrogram`"),
        ("torchaudio.functional.amplitude_to_DB", lambda x, *_: x, "`MFCC`"),
    ],
)
def test_a_programs_changes_to_a_library_take_effect(audio, tmp_path, name, value, work):
    calls = original_calls.function_calls(audio, tmp_path)
    call = next(call for label, call in calls.items() if work in label)
    with mock.patch(name, value):
        wanted = call()
    with compat.install(), mock.patch(name, value):
        np.testing.assert_array_equal(call(), wanted, strict=True)


def test_a_programs_changes_to_a_lhotse_layer_take_effect(audio, engine_runs):
    import torch
    from lhotse.features.kaldi.layers import Wav2LogFilterBank, Wav2Win

    class Louder(Wav2Win):
        def forward(self, x):
            return super().forward(2 * x)

    replaced, watched, floored = (Wav2LogFilterBank() for _ in range(3))
    replaced.wav2win = Louder(pad_length=512)
    watched.wav2win.register_forward_pre_hook(lambda _, inputs: 2 * inputs[0])
    floored._eps.fill_(1e-3)
    wave = torch.from_numpy(audio)[None]
    for layer in (replaced, watched, floored):
        with torch.device("cpu"):  # A function mode, but one that changes no result.
            compare(lambda layer=layer: layer(wave), layer)
    assert len(engine_runs) == 1


@pytest.mark.parametrize("options", [{}, {"snip_edges": False}, {"frame_shift": 40.0}])
def test_dither_is_the_originals_own(audio, engine_runs, options):
    import lhotse
    import torch
    from torchaudio.compliance import kaldi

    wave = torch.from_numpy(audio)[None]
    compare(lambda: kaldi.fbank(wave, dither=0.01, use_energy=True, **options), options)
    compare(lambda: kaldi.mfcc(wave.double(), 0.42, 22.0, -1, 0.01, **options), options)
    config = lhotse.FbankConfig(dither=0.01, use_energy=True, snip_edges=not options)
    compare(lambda: lhotse.Fbank(config).extract_batch([audio, audio[:999]], 16000), options)
    assert len(engine_runs) == 3


@pytest.mark.parametrize(
    ("name", "rate", "channels", "subtype"),
    [("a.wav", 16000, 1, "PCM_16"), ("a.flac", 44100, 2, "PCM_24"), ("a.ogg", 16000, 1, "VORBIS")],
)
def test_whisper_reads_any_file_to_the_same_samples(audio, tmp_path, name, rate, channels, subtype):
    import whisper

    path = str(tmp_path / name)
    soundfile.write(path, audio[:48_000].reshape(-1, channels), rate, subtype)
    wanted = whisper.load_audio(path)
    np.testing.assert_array_equal(compat.whisper.load_audio(path), wanted, strict=True)
    _, wanted = compare(lambda: whisper.log_mel_spectrogram(path, 128, 480_000), name)
    assert_close(compat.whisper.log_mel_spectrogram(path, 128, 480_000), wanted, name)


def test_a_spawned_data_loader_and_joblib_are_covered(here):
    (here / "train.py").write_text(
        "import joblib, torch\n"
        "from torchaudio.compliance.kaldi import fbank\n"
        "def collate(batch):\n"
        "    return fbank(torch.stack(batch))\n"
        "if __name__ == '__main__':\n"
        "    options = dict(num_workers=1, collate_fn=collate, multiprocessing_context='spawn')\n"
        "    list(torch.utils.data.DataLoader(torch.ones(3, 800), **options))\n"
        "    joblib.Parallel(2)([joblib.delayed(fbank)(torch.ones(1, 800))])\n"
    )
    (here / "torchaudio").symlink_to(f"{plain_torchaudio()}/torchaudio")
    command = [sys.executable, "-m", "fastfeat.compat", "--report", "train.py"]
    shown = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "torchaudio.compliance.kaldi.fbank 4 ran on fastfeat" in " ".join(shown.split())


def test_untested_versions_pass_their_comparison(audio, tmp_path, monkeypatch, outcomes):
    calls = list(original_calls.function_calls(audio, tmp_path).values())
    for cls in original_calls.extractor_classes():
        extractor = original_calls.make_extractor(cls)
        calls.append(lambda extractor=extractor: original_calls.extract(extractor, [audio]))
    for library in TESTED_VERSIONS:
        monkeypatch.setitem(TESTED_VERSIONS, library, ())
    with compat.install():
        for call in calls * 2:
            call()
    assert set(outcomes) == {"compared with the original", report.RAN}
