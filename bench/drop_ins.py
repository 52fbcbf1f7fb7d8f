"""Each module of fastfeat.compat against its original: speed, and the largest difference."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from bench import inputs
from bench.measure import race
from fastfeat import compat

HEADER = ["Module", "Call", "Against", "30 s", "1 s", "Mean difference", "Largest difference"]

# The module, the call, the original, and a function of (library, samples in [-1, 1]).
Case = tuple[str, str, Any, Callable[[Any, np.ndarray], Any]]


def _stream(library: Any, audio: np.ndarray) -> Any:
    options = library.FbankOptions()
    options.mel_opts.num_bins, options.frame_opts.dither = 80, 0
    online, frames = library.OnlineFbank(options), []
    for start in range(0, len(audio), 1600):
        online.accept_waveform(inputs.RATE, audio[start : start + 1600])
        frames += [online.get_frame(at) for at in range(len(frames), online.num_frames_ready)]
    return frames


def _cases() -> list[Case]:
    import kaldi_native_fbank
    import lhotse
    import librosa
    import python_speech_features
    import torch
    from transformers import audio_utils

    window = audio_utils.window_function(400, "hann")
    filters = audio_utils.mel_filter_bank(201, 80, 0, 8000, inputs.RATE, "slaney", "slaney")
    whisper_like = {"power": 2.0, "mel_filters": filters, "log_mel": "log10"}
    speech = {"sr": inputs.RATE, "n_fft": 512, "hop_length": 160, "n_mels": 80}
    extractors = {library: (library.Fbank(), library.Mfcc()) for library in (lhotse, compat.lhotse)}
    torchaudio, psf = inputs.torchaudio_kaldi(), python_speech_features
    return [
        (
            "torchaudio_kaldi",
            "fbank, 80 bins",
            torchaudio,
            lambda m, x: m.fbank(torch.from_numpy(x)[None], num_mel_bins=80),
        ),
        ("torchaudio_kaldi", "mfcc", torchaudio, lambda m, x: m.mfcc(torch.from_numpy(x)[None])),
        ("python_speech_features", "logfbank, 80 bins", psf, lambda m, x: m.logfbank(x, nfilt=80)),
        ("python_speech_features", "mfcc", psf, lambda m, x: m.mfcc(x)),
        (
            "transformers",
            "spectrogram, 80 log mels",
            audio_utils,
            lambda m, x: m.spectrogram(x, window, 400, 160, **whisper_like),
        ),
        (
            "librosa",
            "melspectrogram, 80 bins",
            librosa,
            lambda m, x: m.feature.melspectrogram(y=x, **speech),
        ),
        ("librosa", "mfcc", librosa, lambda m, x: m.feature.mfcc(y=x, sr=inputs.RATE)),
        ("kaldi_native_fbank", "OnlineFbank, 100 ms chunks", kaldi_native_fbank, _stream),
        ("lhotse", "Fbank", lhotse, lambda m, x: extractors[m][0].extract(x, inputs.RATE)),
        ("lhotse", "Mfcc", lhotse, lambda m, x: extractors[m][1].extract(x, inputs.RATE)),
    ]


def _row(module: str, call: str, against: str, ours: Any, theirs: Any) -> list[str]:
    ratios = []
    for seconds in (1, 30):
        audio = inputs.speech(seconds) / np.float32(32768)
        times = race({"ours": lambda x=audio: ours(x), "theirs": lambda x=audio: theirs(x)})
        ratios.append(f"{times['theirs'] / times['ours']:.1f}x")
    got, wanted = (np.asarray(each(audio)) for each in (ours, theirs))
    errors = abs(np.log(got / wanted) if call.startswith("melspectrogram") else got - wanted)
    return [
        f"`{module}`",
        call,
        against,
        *ratios[::-1],
        f"{errors.mean():.0e}",
        f"{errors.max():.0e}",
    ]


def measure() -> Iterator[list[str]]:
    import asrfront

    for module, call, original, function in _cases():
        ours, theirs = (
            lambda audio, library=library, function=function: function(library, audio)
            for library in (getattr(compat, module), original)
        )
        yield _row(module, call, "the original", ours, theirs)
    yield _row(
        "whisper",
        "log_mel_spectrogram",
        "asrfront",
        compat.whisper.log_mel_spectrogram,
        lambda audio: asrfront.whisper.log_mel(audio, pad_or_trim=False),
    )
