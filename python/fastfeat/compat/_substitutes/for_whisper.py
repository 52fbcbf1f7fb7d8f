"""openai-whisper, with every conversion of a file left to its own call of ffmpeg."""

import os
import sys
from typing import Any

from fastfeat._base.errors import InputError
from fastfeat.compat import whisper
from fastfeat.compat._arrays import Array, is_tensor, plain_tensor, require_cpu


def load_audio(file: str, sr: int = whisper.SAMPLE_RATE) -> Array:
    from fastfeat.compat._whisper_files import read_unconverted

    if (samples := read_unconverted(os.fspath(file), sr)) is None:
        raise InputError("Only 16-bit mono WAV and FLAC at the wanted rate need no ffmpeg.")
    return samples


def log_mel_spectrogram(audio: Any, n_mels: int = 80, padding: int = 0, device: Any = None) -> Any:
    require_cpu("device", "cpu" if device is None else device)
    if isinstance(audio, str):
        audio = sys.modules["whisper.audio"].load_audio(audio)
    tensor = audio if is_tensor(audio) else sys.modules["torch"].from_numpy(audio)
    return whisper.log_mel_spectrogram(plain_tensor("audio", tensor), n_mels, padding)
