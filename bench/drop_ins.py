"""The libraries that fastfeat.compat covers, with the hook against without it."""

import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from bench import inputs, original_calls
from bench.measure import Row, race, race_processes, run
from fastfeat import compat

SECONDS, ROUNDS = 10, 3
NO_MEL = ("LiquidCodec", "MusicgenMelody")  # A complex spectrum, and chroma.


def _speech(seconds: float) -> np.ndarray:
    return inputs.speech(seconds) / np.float32(32768)


def _hooked_row(work: str, call: Callable[[], Any], note: str = "") -> Row:
    theirs = race({"call": call}, ROUNDS)["call"]
    with compat.install():
        ours = race({"call": call}, ROUNDS)["call"]
    return Row(work, 1e3 * ours, "ms", "the original", 1e3 * theirs, note)


def _raced_row(work: str, ours: Callable[[], Any], theirs: Callable[[], Any], peer: str) -> Row:
    times = race({"ours": ours, "theirs": theirs}, ROUNDS)
    return Row(work, 1e3 * times["ours"], "ms", peer, 1e3 * times["theirs"])


def _torchaudio_kaldi() -> Iterator[Row]:
    import torch

    original, ours = inputs.torchaudio_kaldi(), compat.torchaudio_kaldi
    for seconds, energy in ((1, False), (15, False), (15, True), (30, False)):
        wave = torch.from_numpy(_speech(seconds))[None]
        options = {"num_mel_bins": 80, "use_energy": energy}
        yield _raced_row(
            f"`torchaudio_kaldi.fbank`, 80 bins{' and energy' * energy}, {seconds} s",
            *(lambda m=m, w=wave, o=options: m.fbank(w, **o) for m in (ours, original)),
            "the original",
        )
    wave = torch.from_numpy(_speech(SECONDS))[None]
    yield _hooked_row(
        "torchaudio `kaldi.fbank`, 80 bins, dithered",
        lambda: original.fbank(wave, num_mel_bins=80, dither=1e-5),
        "torch draws the noise",
    )


def _declined(scratch: Path) -> Iterator[Row]:
    """Ordinary calls whose slow part stays the original's. The clock includes ffmpeg's process."""
    import kaldi_native_fbank as knf
    import soundfile
    import whisper

    path, audio = str(scratch / "stereo.flac"), _speech(SECONDS)
    soundfile.write(path, np.repeat(audio, 3 * 2).reshape(-1, 2), 3 * inputs.RATE)
    yield _hooked_row(
        "openai-whisper `log_mel_spectrogram`, a 48 kHz stereo FLAC file, padded",
        lambda: whisper.log_mel_spectrogram(path, padding=30 * inputs.RATE),
        "ffmpeg converts it on both sides",
    )
    yield _hooked_row(
        "kaldi-native-fbank `OnlineFbank`, with its default dither",
        lambda: knf.OnlineFbank(knf.FbankOptions()).accept_waveform(inputs.RATE, audio),
        "left to the original",
    )


def _extractors() -> Iterator[Row]:
    for cls in original_calls.extractor_classes():
        if not cls.__name__.startswith(NO_MEL):
            extractor = original_calls.make_extractor(cls)
            clips = [_speech(SECONDS * extractor.sampling_rate / inputs.RATE)]
            yield _hooked_row(
                f"transformers `{cls.__name__}`",
                lambda e=extractor, clips=clips: original_calls.extract(e, clips),
                "without its beat tracking" if cls.__name__.startswith("Pop2Piano") else "",
            )


def _kaldiio(scratch: Path) -> Iterator[Row]:
    import kaldiio

    features = compat.torchaudio_kaldi.fbank(_speech(SECONDS)[None], num_mel_bins=80)
    ark, scp = str(scratch / "a.ark"), str(scratch / "a.scp")
    for kind, value, options in (
        ("matrices", features, {}),
        ("compressed matrices", features, {"compression_method": 2}),
        ("alignments", np.arange(len(features), dtype=np.int32), {}),
    ):
        table = {f"utterance-{number}": value for number in range(20)}
        yield _hooked_row(
            f"kaldiio `save_ark`, 20 {kind}",
            lambda t=table, o=options: kaldiio.save_ark(ark, t, scp, **o),
            note := "left to the original" if kind == "matrices" else "",
        )
        yield _hooked_row(
            f"kaldiio `load_scp`, 20 {kind}",
            lambda: sum(1 for _ in kaldiio.load_scp(scp).values()),
            note,
        )


def _tts_mel() -> Iterator[Row]:
    """The peer is the usual recipe in torch, with its window and filters made beforehand."""
    import librosa
    import torch

    wave, window = (
        torch.from_numpy(_speech(SECONDS * 22050 / inputs.RATE))[None],
        torch.hann_window(1024),
    )
    filters = torch.from_numpy(librosa.filters.mel(sr=22050, n_fft=1024, n_mels=80, fmax=8000))

    def in_torch() -> Any:
        padded = torch.nn.functional.pad(wave, (384, 384), "reflect")
        bins = torch.stft(padded, 1024, 256, window=window, center=False, return_complex=True)
        return (filters @ (bins.real**2 + bins.imag**2 + 1e-9).sqrt()).clamp(min=1e-5).log()

    def ours() -> Any:
        return compat.hifigan.mel_spectrogram(wave, 1024, 80, 22050, 256, 1024, 0, 8000)

    assert (ours() - in_torch()).abs().max() < 2e-2
    yield _raced_row("`hifigan.mel_spectrogram`", ours, in_torch, "torch")


def _start_up() -> Row:
    commands = {"ours": ["-m", "fastfeat.compat", "-c", "pass"], "python": ["-c", "pass"]}
    runs = {name: lambda w=words: run([sys.executable, *w]) for name, words in commands.items()}
    times = race_processes(runs, 3 * ROUNDS)
    added = 1e3 * (times["ours"].wall - times["python"].wall)
    return Row("Start-up that `python -m fastfeat.compat` adds", added, "ms")


def measure(scratch: Path) -> Iterator[Row]:
    yield _start_up()
    yield from _torchaudio_kaldi()
    for work, call in original_calls.function_calls(_speech(SECONDS), scratch).items():
        yield _hooked_row(work, call)
    yield from _tts_mel()
    yield from _declined(scratch)
    yield from _extractors()
    yield from _kaldiio(scratch)
