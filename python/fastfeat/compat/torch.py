"""`torch.stft`, for the hook. The mel spectra of HiFi-GAN, VITS and their kin start with it."""

import math
from typing import Any

import numpy as np
import torch

from fastfeat._base.declared import require
from fastfeat.compat import _stft
from fastfeat.compat._arrays import plain_tensor


def hooked_stft(
    input: Any,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Any = None,
    center: bool = True,
    pad_mode: str = "reflect",
    normalized: bool = False,
    onesided: bool | None = None,
    return_complex: bool | None = None,
    align_to_window: bool | None = None,
) -> Any:
    signals, weights = plain_tensor("input", input), plain_tensor("window", window)
    length = n_fft if win_length is None else win_length
    require(signals.ndim in (1, 2), "input", signals.shape, "(samples,) or (batch, samples)")
    require(weights.shape == (length,), "window", "a tensor", "`win_length` long")
    require(n_fft % 2 == 0 and n_fft >= length, "n_fft", n_fft, "even, and at least `win_length`")
    require(onesided is not False, "onesided", onesided, "true")
    require(return_complex is not None, "return_complex", None, "given")
    require(align_to_window is None, "align_to_window", align_to_window, "None")
    hop = n_fft // 4 if hop_length is None else hop_length
    # The window is padded here, since the phases depend on where it stands.
    padded = np.zeros(n_fft, np.float32)
    padded[(n_fft - length) // 2 :][:length] = weights / math.sqrt(n_fft) if normalized else weights
    framing = _stft.torch_framing(n_fft, hop, n_fft, center, pad_mode)
    engine = _stft.stft_engine(framing, padded, spectrum="complex")
    frames = _stft.require_frames(engine, signals)
    out = np.empty((*signals.shape[:-1], frames, n_fft + 2), np.float32)
    packed = out.reshape(-1, frames, n_fft + 2)[..., :n_fft]
    _stft.fill(engine, signals, packed, torch.get_num_threads())
    # The core packs the last bin, which is real, into the first one's imaginary part.
    out[..., n_fft] = out[..., 1]
    out[..., 1::n_fft] = 0
    spectra = torch.from_numpy(out.view(np.complex64).swapaxes(-1, -2))
    return spectra if return_complex else torch.view_as_real(spectra)
