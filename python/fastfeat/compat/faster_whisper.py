"""Stands in for faster-whisper's `FeatureExtractor` and `pad_or_trim`."""

from typing import Any

import numpy as np

from fastfeat._base.declared import require, whole_number
from fastfeat.compat import whisper
from fastfeat.compat._arrays import Array, to_array
from fastfeat.features import weights
from fastfeat.features.plan import MAX_BANDS, check_fft_size
from fastfeat.features.whisper_mel import RATE

__all__ = ["FeatureExtractor", "pad_or_trim"]


class FeatureExtractor:
    """Whisper's input, as (feature_size, frames), from samples in [-1, 1]."""

    def __init__(
        self,
        feature_size: int = 80,
        sampling_rate: int = 16000,
        hop_length: int = 160,
        chunk_length: int = 30,
        n_fft: int = 400,
    ) -> None:
        require(hop_length > 0, "hop_length", hop_length, "positive")
        require(sampling_rate > 0, "sampling_rate", sampling_rate, "positive")
        self.n_fft, self.hop_length = n_fft, hop_length
        self.sampling_rate, self.chunk_length = sampling_rate, chunk_length
        self.n_samples = chunk_length * sampling_rate
        self.nb_max_frames = self.n_samples // hop_length
        self.time_per_frame = hop_length / sampling_rate
        filters = self.get_mel_filters(sampling_rate, n_fft, feature_size)
        self.mel_filters = filters.astype(np.float32)

    @staticmethod
    def get_mel_filters(sr: int, n_fft: int, n_mels: int = 128) -> Array:
        """They end at 8 kHz, whatever the rate."""
        check_fft_size(n_fft)
        count = whole_number("n_mels", int(n_mels), 1, MAX_BANDS)
        corners = weights.slaney_corners(count, 0, RATE / 2)
        return weights.linear_filters(corners, n_fft, sr, equal_area=True)

    def __call__(self, waveform: Any, padding: int = 160, chunk_length: int | None = None) -> Array:
        if chunk_length is not None:
            self.n_samples = chunk_length * self.sampling_rate
            self.nb_max_frames = self.n_samples // self.hop_length
        require(not padding or padding > 0, "padding", padding, "0 or more")
        engine = whisper.engine_with(self.mel_filters, self.n_fft, self.hop_length)
        signal = to_array("waveform", waveform)
        require(signal.ndim == 1, "waveform", signal.shape, "of the shape (samples,)")
        return whisper.log_mels(engine, signal, padding or 0)


def pad_or_trim(array: Array, length: int = 3000, *, axis: int = -1) -> Array:
    """Features that are `length` long on `axis`: cut, or with zeros appended."""
    if array.shape[axis] == length:
        return array
    return whisper.pad_or_trim(np.asarray(array), length, axis=axis)
