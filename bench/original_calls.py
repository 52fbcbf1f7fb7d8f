"""Calls of the libraries that fastfeat.compat covers, as a program would make them.

The benchmark times each with and without the hook, and the tests compare the results.
"""

import importlib
import inspect
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from bench import inputs
from bench.inputs import RATE

Calls = dict[str, Callable[[], Any]]


def _torchaudio(audio: np.ndarray) -> Calls:
    import torch

    kaldi, wave = inputs.torchaudio_kaldi(), torch.from_numpy(audio)[None]
    from torchaudio import transforms

    speech = {"n_fft": 400, "hop_length": 160, "n_mels": 80}
    mel, mfcc = transforms.MelSpectrogram(**speech), transforms.MFCC(melkwargs=speech)
    spectrogram = transforms.Spectrogram()
    return {
        "torchaudio `kaldi.fbank`, 80 bins": lambda: kaldi.fbank(wave, num_mel_bins=80),
        "torchaudio `kaldi.mfcc`": lambda: kaldi.mfcc(wave),
        "torchaudio `kaldi.spectrogram`": lambda: kaldi.spectrogram(wave),
        "torchaudio `MelSpectrogram`, 80 bins": lambda: mel(wave),
        "torchaudio `MFCC`, 80 bins": lambda: mfcc(wave),
        "torchaudio `Spectrogram`": lambda: spectrogram(wave),
    }


def _whispers(audio: np.ndarray, path: str) -> Calls:
    import faster_whisper
    import whisper

    extractor = faster_whisper.feature_extractor.FeatureExtractor()
    long_audio, long_features = np.resize(audio, 40 * RATE), np.resize(audio, (80, 4000))
    return {
        "openai-whisper `log_mel_spectrogram`": lambda: whisper.log_mel_spectrogram(audio),
        "openai-whisper `log_mel_spectrogram`, a FLAC file, padded": lambda: (
            whisper.log_mel_spectrogram(path, padding=30 * RATE)
        ),
        "openai-whisper `load_audio`, FLAC": lambda: whisper.load_audio(path),
        "openai-whisper `pad_or_trim`, 40 s": lambda: whisper.pad_or_trim(long_audio),
        "faster-whisper `FeatureExtractor`": lambda: extractor(audio),
        "faster-whisper `pad_or_trim`, 40 s": lambda: faster_whisper.audio.pad_or_trim(
            long_features
        ),
    }


def _numpy_libraries(audio: np.ndarray) -> Calls:
    import librosa
    import python_speech_features as psf
    from transformers import audio_utils

    window = audio_utils.window_function(400, "hann")
    filters = audio_utils.mel_filter_bank(201, 80, 0, 8000, RATE, "slaney", "slaney")
    whisper_like = {"power": 2.0, "mel_filters": filters, "log_mel": "log10"}
    speech = {"sr": RATE, "n_fft": 512, "hop_length": 160, "n_mels": 80}
    frames, cepstra = psf.sigproc.framesig(audio, 400, 160), psf.mfcc(audio)
    return {
        "transformers `spectrogram`, 80 log mels": lambda: audio_utils.spectrogram(
            audio, window, 400, 160, **whisper_like
        ),
        "librosa `melspectrogram`": lambda: librosa.feature.melspectrogram(y=audio, **speech),
        "librosa `mfcc`": lambda: librosa.feature.mfcc(y=audio, sr=RATE),
        "python_speech_features `logfbank`, 80 bins": lambda: psf.logfbank(audio, nfilt=80),
        "python_speech_features `fbank`": lambda: psf.fbank(audio),
        "python_speech_features `mfcc`": lambda: psf.mfcc(audio),
        "python_speech_features `ssc`": lambda: psf.ssc(audio),
        "python_speech_features `delta`": lambda: psf.delta(cepstra, 2),
        "python_speech_features `get_filterbanks`": lambda: psf.get_filterbanks(80),
        "python_speech_features `sigproc.framesig`": lambda: psf.sigproc.framesig(audio, 400, 160),
        "python_speech_features `sigproc.magspec`": lambda: psf.sigproc.magspec(frames, 512),
        "python_speech_features `sigproc.powspec`": lambda: psf.sigproc.powspec(frames, 512),
        "python_speech_features `sigproc.logpowspec`": lambda: psf.sigproc.logpowspec(frames, 512),
    }


def _kaldi_native_fbank(audio: np.ndarray) -> Calls:
    import kaldi_native_fbank as knf

    fbank, mfcc, whisper = knf.FbankOptions(), knf.MfccOptions(), knf.WhisperFeatureOptions()
    fbank.mel_opts.num_bins, fbank.frame_opts.dither, mfcc.frame_opts.dither = 80, 0, 0

    def stream(online: Any, chunk: int = len(audio)) -> list[np.ndarray]:
        frames: list[np.ndarray] = []
        for start in range(0, len(audio), chunk):
            online.accept_waveform(RATE, audio[start : start + chunk])
            frames += map(online.get_frame, range(len(frames), online.num_frames_ready))
        return frames

    return {
        "kaldi-native-fbank `OnlineFbank`, 80 bins": lambda: stream(knf.OnlineFbank(fbank)),
        "kaldi-native-fbank `OnlineFbank`, 100 ms chunks": lambda: stream(
            knf.OnlineFbank(fbank), RATE // 10
        ),
        "kaldi-native-fbank `OnlineMfcc`": lambda: stream(knf.OnlineMfcc(mfcc)),
        "kaldi-native-fbank `OnlineWhisperFbank`": lambda: stream(knf.OnlineWhisperFbank(whisper)),
    }


def _lhotse(audio: np.ndarray) -> Calls:
    import lhotse

    extractors = {name: getattr(lhotse, name)() for name in ("Fbank", "Mfcc", "WhisperFbank")}
    return {
        f"lhotse `{name}`": lambda extractor=extractor: extractor.extract(audio, RATE)
        for name, extractor in extractors.items()
    }


def function_calls(audio: np.ndarray, scratch: Path) -> Calls:
    """`audio` is float32 in [-1, 1] at 16 kHz."""
    import soundfile

    soundfile.write(path := str(scratch / "speech.flac"), audio, RATE)
    calls = _torchaudio(audio) | _whispers(audio, path) | _numpy_libraries(audio)
    return calls | _kaldi_native_fbank(audio) | _lhotse(audio)


def extractor_classes() -> Iterator[type]:
    """Every audio extractor of the installed transformers whose source speaks of a spectrum."""
    inputs.plain_torchaudio()
    import transformers

    for path in sorted(Path(transformers.__file__).parent.glob("models/*/feature_extraction_*.py")):
        source = path.read_text("utf-8")
        if any(word in source for word in ("mel_filter", "spectrogram(", "stft(", "fbank(")):
            module = importlib.import_module(f"transformers.models.{path.parent.name}.{path.stem}")
            for _, cls in inspect.getmembers(module, inspect.isclass):
                if cls.__module__ == module.__name__:
                    yield cls


def extract(extractor: Any, clips: list[np.ndarray], **keywords: Any) -> Any:
    """The whole call, with what each kind needs to give mel features, and the same ones twice."""
    match type(extractor).__name__:
        case "GraniteSpeechFeatureExtractor":
            return extractor(clips)
        case "Pop2PianoFeatureExtractor":  # Its call tracks beats first, with essentia.
            return {"input_features": extractor.mel_spectrogram(clips[:1])}
        case "SpeechT5FeatureExtractor":
            return extractor(audio_target=clips, sampling_rate=extractor.sampling_rate, **keywords)
        case "UnivNetFeatureExtractor":
            keywords["generator"] = np.random.default_rng(0)
    return extractor(clips, sampling_rate=extractor.sampling_rate, **keywords)


def make_extractor(cls: type, **settings: Any) -> Any:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Several have empty filters by default.
        return cls(**settings)
