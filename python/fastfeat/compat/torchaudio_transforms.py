"""Stands in for three of `torchaudio.transforms`. They are torchaudio's own, but for `forward`."""

from torchaudio import transforms

from fastfeat.compat import _transforms

__all__ = ["MFCC", "MelSpectrogram", "Spectrogram"]


class Spectrogram(transforms.Spectrogram):  # type: ignore[misc]
    """The power or magnitude spectrum of a CPU tensor (..., samples), as (..., bins, frames)."""

    forward = _transforms.spectrogram


class MelSpectrogram(transforms.MelSpectrogram):  # type: ignore[misc]
    """The mel spectrum of a CPU tensor (..., samples), as (..., n_mels, frames)."""

    forward = _transforms.mel_spectrogram


class MFCC(transforms.MFCC):  # type: ignore[misc]
    """The cepstra of a CPU tensor (..., samples), as (..., n_mfcc, frames)."""

    forward = _transforms.mfcc
