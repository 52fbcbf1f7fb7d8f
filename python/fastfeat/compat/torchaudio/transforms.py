"""Stands in for three of `torchaudio.transforms`. They are torchaudio's own, but for `forward`.

Results lie frame by frame in memory, as the originals' do, since callers `view` them.
"""

import math
from typing import Any

import numpy as np
import torch
from torchaudio import transforms

from fastfeat._base.declared import require
from fastfeat.compat import _stft
from fastfeat.compat._arrays import Array, plain_layer, plain_tensor
from fastfeat.features.plan import Log

__all__ = ["MFCC", "MelSpectrogram", "Spectrogram"]

_PARTS = (
    *(transforms.Spectrogram, transforms.MelSpectrogram),
    *(transforms.MelScale, transforms.AmplitudeToDB),
)


def part(module: Any) -> Any:
    return plain_layer(module, *_PARTS)


def _scaled_window(stft: Any) -> Array:
    window, normalized = plain_tensor("window", stft.window), stft.normalized
    require(window.shape == (stft.win_length,), "window", "a tensor", "`win_length` long")
    if normalized is False:
        return window
    if normalized == "frame_length":
        return window / math.sqrt(stft.n_fft)
    known = normalized is True or normalized == "window"
    require(known, "normalized", normalized, 'a bool, "window" or "frame_length"')
    return window / math.sqrt(window @ window)


def _spectra(stft: Any, waveform: Any, filters: Array | None = None, **stages: Any) -> Array:
    """As (..., frames, bins or bands), for the settings of the Spectrogram `stft`."""
    require(stft.power in (1, 2), "power", stft.power, "1 or 2")
    require(stft.onesided, "onesided", stft.onesided, "true")
    signals = plain_tensor("waveform", waveform)
    if stft.pad > 0:
        signals = np.pad(signals, [(0, 0)] * (signals.ndim - 1) + [(stft.pad, stft.pad)])
    sizes = stft.n_fft, stft.hop_length, stft.win_length
    framing = _stft.torch_framing(*sizes, stft.center, stft.pad_mode)
    spectrum = "power" if stft.power == 2 else "magnitude"
    engine = _stft.stft_engine(framing, _scaled_window(stft), filters, spectrum=spectrum, **stages)
    return _stft.frames_by_bins(engine, signals, torch.get_num_threads())


def mel_bands(mel: Any, waveform: Any, **stages: Any) -> Array:
    """As (..., frames, bands), for the MelSpectrogram `mel` and any later stages of a plan."""
    filters = plain_tensor("fb", part(mel.mel_scale).fb).T
    return _spectra(part(mel.spectrogram), waveform, filters, **stages)


def _frames_last(features: Array) -> Any:
    return torch.from_numpy(features.swapaxes(-1, -2))


class Spectrogram(transforms.Spectrogram):  # type: ignore[misc]
    """The power or magnitude spectrum of a CPU tensor (..., samples), as (..., bins, frames)."""

    def forward(self, waveform: Any) -> Any:
        return _frames_last(_spectra(self, waveform))


class MelSpectrogram(transforms.MelSpectrogram):  # type: ignore[misc]
    """The mel spectrum of a CPU tensor (..., samples), as (..., n_mels, frames)."""

    def forward(self, waveform: Any) -> Any:
        return _frames_last(mel_bands(self, waveform))


class MFCC(transforms.MFCC):  # type: ignore[misc]
    """The cepstra of a CPU tensor (..., samples), as (..., n_mfcc, frames)."""

    def forward(self, waveform: Any) -> Any:
        mel, dct = part(self.MelSpectrogram), plain_tensor("dct_mat", self.dct_mat)
        if self.log_mels:
            return _frames_last(
                mel_bands(mel, waveform, log=Log.floored(1e-6, add=1e-6), output=dct.T)
            )
        to_db = part(self.amplitude_to_DB)
        scale, offset = to_db.multiplier / math.log(10), -to_db.multiplier * to_db.db_multiplier
        decibels = mel_bands(mel, waveform, log=Log.floored(to_db.amin, scale=scale, offset=offset))
        if to_db.top_db is not None:
            # The last of the leading axes counts as channels, which share one peak.
            for channels in decibels.reshape(-1, math.prod(decibels.shape[-3:])):
                channels.clip(channels.max() - np.float32(to_db.top_db), np.inf, out=channels)
        return _frames_last(decibels @ dct)
