"""Whole data loaders, from a file to features, with the hook against without it."""

import functools
import random
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import soundfile

from bench import inputs
from bench.inputs import RATE
from bench.measure import Row
from fastfeat import compat

CLIPS, ROUNDS = 20, 3
Loader = Callable[[Path], Any]


def write_clips(folder: Path, count: int = CLIPS) -> dict[str, list[Path]]:
    """Speech of 7 to 13 s, as LibriSpeech and Common Voice store it."""
    import soxr

    clips: dict[str, list[Path]] = {"16 kHz FLAC": [], "48 kHz MP3": []}
    for number, seconds in enumerate(np.linspace(7.01, 12.99, count)):
        speech = inputs.speech(seconds, start=number * RATE) / np.float32(32768)
        flac, mp3 = folder / f"{number}.flac", folder / f"{number}.mp3"
        soundfile.write(flac, speech, RATE)
        about_64_kbits = {"bitrate_mode": "CONSTANT", "compression_level": 0.88}
        soundfile.write(mp3, soxr.resample(speech, RATE, 48000), 48000, **about_64_kbits)
        for paths, path in zip(clips.values(), (flac, mp3), strict=True):
            paths.append(path)
    return clips


def librosa_loader() -> Loader:
    import librosa

    def load(path: Path) -> Any:
        y, sr = librosa.load(path)  # Its default rate is 22,050 Hz, as in TTS.
        mel = librosa.feature.melspectrogram(y=y, sr=sr, n_fft=1024, hop_length=256, n_mels=80)
        return np.log(np.maximum(mel, 1e-5))

    return load


def whisper_loader() -> Loader:
    import librosa
    from transformers import WhisperFeatureExtractor

    extractor = WhisperFeatureExtractor()

    def load(path: Path) -> Any:
        samples, rate = librosa.load(path, sr=extractor.sampling_rate)
        return extractor(samples, sampling_rate=rate)["input_features"]

    return load


def augmenting_loader() -> Loader:
    import torch

    kaldi = inputs.torchaudio_kaldi()
    from torchaudio import functional

    rng = np.random.default_rng(0)
    hiss = torch.from_numpy(rng.standard_normal((1, 20 * RATE), np.float32))
    decay = np.geomspace(0.03, 3e-5, RATE // 2, dtype=np.float32)
    room = torch.from_numpy(rng.standard_normal((1, len(decay)), np.float32) * decay)

    def load(path: Path) -> Any:
        samples, rate = soundfile.read(path, dtype="float32", always_2d=True)
        wave = functional.resample(torch.from_numpy(samples.T), rate, RATE)
        wave, _ = functional.speed(wave, RATE, random.choice([0.9, 1.0, 1.1]))
        if random.random() < 0.5:
            wave = functional.fftconvolve(wave, room, "same")
        wave = functional.add_noise(wave, hiss[:, : wave.shape[1]], 10 + 10 * torch.rand(1))
        return kaldi.fbank(32768 * wave, num_mel_bins=80)

    return load


def lhotse_loader() -> Loader:
    import lhotse

    @functools.cache  # A recipe has its manifests before it trains.
    def cut(path: Path) -> Any:
        return lhotse.Recording.from_file(path).resample(RATE).to_cut().perturb_speed(1.1)

    extractor = lhotse.Fbank()
    return lambda path: cut(path).compute_features(extractor)


LOADERS = {
    "`librosa.load` and `melspectrogram`": librosa_loader,
    "`librosa.load` and `WhisperFeatureExtractor`": whisper_loader,
    "`soundfile.read`, torchaudio's speed, reverberation, noise and `fbank`": augmenting_loader,
    "lhotse's cuts, with speed perturbation and `Fbank`": lhotse_loader,
}


def _best_pass(load: Loader, paths: list[Path], passes: int) -> float:
    """In milliseconds of CPU time. The first pass also warms up."""
    times = []
    for _ in range(passes):
        random.seed(0)
        began = time.process_time()
        for path in paths:
            load(path)
        times.append(time.process_time() - began)
    return 1e3 * min(times)


def measure(scratch: Path) -> Iterator[Row]:
    inputs.plain_torchaudio()
    clips = write_clips(scratch)
    for work, make_loader in LOADERS.items():
        load = make_loader()
        for kind, paths in clips.items():
            ours = theirs = float("inf")
            for _ in range(ROUNDS):  # They take turns, so that noise hits both alike.
                theirs = min(theirs, _best_pass(load, paths, 2))
                with compat.install():
                    ours = min(ours, _best_pass(load, paths, 3))
            yield Row(f"{work}, 200 s of {kind}", ours, "ms", "without the hook", theirs)
