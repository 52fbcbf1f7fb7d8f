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
Files = dict[str, str]  # The same audio in each format.


def _room() -> np.ndarray:
    noise = np.random.default_rng(0).standard_normal(RATE // 2, np.float32)
    return noise * np.geomspace(0.03, 3e-5, len(noise), dtype=np.float32)


def _soundfile(audio: np.ndarray, files: Files) -> Calls:
    import soundfile

    calls: Calls = {}
    for kind, path in files.items():
        calls[f"`soundfile.read`, {kind}"] = lambda path=path: soundfile.read(path, dtype="float32")
    calls["`soundfile.read`, 1 s of FLAC"] = lambda: soundfile.read(files["FLAC"], RATE, RATE)
    return calls


def _torchaudio(audio: np.ndarray, files: Files) -> Calls:
    import torch

    kaldi, wave = inputs.torchaudio_kaldi(), torch.from_numpy(audio)[None]
    import torchaudio
    from torchaudio import functional, transforms

    speech = {"n_fft": 400, "hop_length": 160, "n_mels": 80}
    mel, mfcc = transforms.MelSpectrogram(**speech), transforms.MFCC(melkwargs=speech)
    spectrogram, speed = transforms.Spectrogram(), transforms.Speed(RATE, 1.1)
    room = torch.from_numpy(_room())[None]
    return {
        "torchaudio `load`, FLAC": lambda: torchaudio.load(files["FLAC"]),
        "torchaudio `load`, MP3": lambda: torchaudio.load(files["MP3"]),
        "torchaudio `resample`, 44.1 to 16 kHz": lambda: functional.resample(wave, 44100, RATE),
        "torchaudio `Speed`": lambda: speed(wave)[0],
        "torchaudio `fftconvolve`, 0.5 s": lambda: functional.fftconvolve(wave, room),
        "torchaudio `convolve`, 256 samples": lambda: functional.convolve(wave, room[:, :256]),
        "torchaudio `kaldi.fbank`, 80 bins": lambda: kaldi.fbank(wave, num_mel_bins=80),
        "torchaudio `kaldi.mfcc`": lambda: kaldi.mfcc(wave),
        "torchaudio `kaldi.spectrogram`": lambda: kaldi.spectrogram(wave),
        "torchaudio `MelSpectrogram`, 80 bins": lambda: mel(wave),
        "torchaudio `MFCC`, 80 bins": lambda: mfcc(wave),
        "torchaudio `Spectrogram`": lambda: spectrogram(wave),
    }


def _whisper(audio: np.ndarray, files: Files) -> Calls:
    import faster_whisper
    import whisper

    path = files["FLAC"]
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


def _transformers(audio: np.ndarray, files: Files) -> Calls:
    from transformers import audio_utils

    window = audio_utils.window_function(400, "hann")
    filters = audio_utils.mel_filter_bank(201, 80, 0, 8000, RATE, "slaney", "slaney")
    whisper_like = {"power": 2.0, "mel_filters": filters, "log_mel": "log10"}
    return {
        "transformers `spectrogram`, 80 log mels": lambda: audio_utils.spectrogram(
            audio, window, 400, 160, **whisper_like
        )
    }


def _librosa(audio: np.ndarray, files: Files) -> Calls:
    import librosa

    speech = {"sr": RATE, "n_fft": 512, "hop_length": 160, "n_mels": 80}
    return {
        "librosa `load`, FLAC to 22 kHz": lambda: librosa.load(files["FLAC"]),
        "librosa `resample`, 44.1 to 16 kHz": lambda: librosa.resample(
            audio, orig_sr=44100, target_sr=RATE
        ),
        "librosa `melspectrogram`": lambda: librosa.feature.melspectrogram(y=audio, **speech),
        "librosa `mfcc`": lambda: librosa.feature.mfcc(y=audio, sr=RATE),
    }


def _python_speech_features(audio: np.ndarray, files: Files) -> Calls:
    import python_speech_features as psf

    frames, cepstra = psf.sigproc.framesig(audio, 400, 160), psf.mfcc(audio)
    return {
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


def _kaldi_native_fbank(audio: np.ndarray, files: Files) -> Calls:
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


def _lhotse(audio: np.ndarray, files: Files) -> Calls:
    import lhotse
    import soundfile

    soundfile.write(path := f"{files['WAV']}.room.wav", _room(), RATE)
    room, recording = map(lhotse.Recording.from_file, (path, files["FLAC"]))
    extractors = {name: getattr(lhotse, name)() for name in ("Fbank", "Mfcc", "WhisperFbank")}
    return {
        f"lhotse `{name}`": lambda extractor=extractor: extractor.extract(audio, RATE)
        for name, extractor in extractors.items()
    } | {
        "lhotse `load_audio`, FLAC": recording.load_audio,
        "lhotse `load_audio`, FLAC at another speed": recording.perturb_speed(0.9).load_audio,
        "lhotse `load_audio`, FLAC in a room": recording.reverb_rir(room).load_audio,
    }


LIBRARIES = {
    make.__name__.removeprefix("_"): make
    for make in (
        _soundfile,
        _torchaudio,
        _whisper,
        _transformers,
        _librosa,
        _python_speech_features,
        _kaldi_native_fbank,
        _lhotse,
    )
}


def function_calls(audio: np.ndarray, scratch: Path, *libraries: str) -> Calls:
    """Of some libraries, or of all. `audio` is float32 in [-1, 1] at 16 kHz."""
    import soundfile

    files = {kind: str(scratch / f"speech.{kind.lower()}") for kind in ("WAV", "FLAC", "MP3")}
    for path in files.values():
        soundfile.write(path, audio, RATE)
    calls: Calls = {}
    for library in libraries or LIBRARIES:
        calls |= LIBRARIES[library](audio, files)
    return calls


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
