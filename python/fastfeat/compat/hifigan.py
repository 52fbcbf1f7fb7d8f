"""Stands in for the `mel_spectrogram` that HiFi-GAN, VITS, BigVGAN and their kin each copy.

The hook leaves `torch.stft` alone: at these models' sizes ours is only 1.5 times as fast, since
writing the complex bins takes as long as computing them.
"""

from typing import Any

import numpy as np

from fastfeat._base.declared import require
from fastfeat._base.errors import InputError
from fastfeat.compat import _stft, librosa
from fastfeat.compat._arrays import like, to_array

__all__ = ["mel_spectrogram"]


def mel_spectrogram(
    y: Any,
    n_fft: int,
    num_mels: int,
    sampling_rate: int,
    hop_size: int,
    win_size: int,
    fmin: float,
    fmax: float | None,
    center: bool = False,
    *,
    eps: float = 1e-9,
) -> Any:
    """The log mel spectrum that HiFi-GAN and VITS train on.

    Parameters
    ----------
    y
        Samples in [-1, 1], as (..., samples): an array, or a CPU tensor without gradients.
    n_fft, num_mels, sampling_rate, hop_size, win_size, fmin, fmax
        As in the model's configuration.
    center
        It must be false, as it is in those models.
    eps
        What is added to each bin's power before its root: 1e-9 in HiFi-GAN, and 1e-6 in VITS.

    Returns
    -------
    tensor or array
        As (..., num_mels, frames), with a frame for each `hop_size` samples.
    """
    require(not center, "center", center, "false")
    signals, framing = to_array("y", y), _stft.hifigan_framing(n_fft, hop_size, win_size)
    if signals.dtype.kind != "f":
        raise InputError(f"`y` must be floats in [-1, 1], not {signals.dtype}.")
    window = _stft.named_window("hanning", win_size, True)
    filters = librosa.mel_filters(sampling_rate, n_fft, num_mels, fmin, fmax, False, "slaney")
    bands = _stft.magnitude_bands(_stft.stft_engine(framing, window), signals, eps, filters)
    return like(y, np.log(np.maximum(bands, np.float32(1e-5), out=bands), out=bands))
