"""The layers under lhotse's extractors, from the weights that each one holds."""

from typing import Any

import numpy as np
import torch
from lhotse.features.kaldi.layers import Wav2LogFilterBank, Wav2MFCC, Wav2Win

from fastfeat._base.errors import InputError
from fastfeat.compat import _stft, _whisper_frames
from fastfeat.compat._arrays import Array, plain_layer, plain_tensor, require_cpu, torch_noise
from fastfeat.compat.lhotse import ENERGY_GUARD
from fastfeat.features.engine import Engine
from fastfeat.features.plan import Energy, Log


def _weights(layer: Any, name: str) -> Array:
    return plain_tensor(name, getattr(layer, name))


def _framing(frames: Any, length: int) -> _stft.Framing:
    shift = int(frames.frame_shift * frames.sampling_rate)
    if frames.snip_edges:
        return _stft.whole_windows(frames.pad_length, shift, length)
    if shift > length:
        raise InputError("`frame_shift` is above `frame_length`.")
    offset = -((length - shift) // 2)
    return _stft.Framing(frames.pad_length, shift, shift // 2, offset, "symmetric")


def _engine(layer: Any) -> Engine:
    frames, is_mfcc = plain_layer(layer.wav2win, Wav2Win), type(layer) is Wav2MFCC
    if type(layer) not in (Wav2LogFilterBank, Wav2MFCC) or (is_mfcc and layer.use_energy):
        raise InputError(f"This {type(layer).__name__} is no fbank, nor an MFCC without energy.")
    window, filters = _weights(frames, "_window"), _weights(layer, "_fb").T
    output = energy = None
    if is_mfcc:
        lifter = _weights(layer, "_lifter") if layer.cepstral_lifter > 0 else 1
        output = (_weights(layer, "_dct") * lifter).T
    if layer.use_energy:
        energy = Energy(frames.raw_energy, max(frames.energy_floor, ENERGY_GUARD), column=0)
        filters = np.insert(filters, 0, 0, axis=0)
    return _stft.stft_engine(
        _framing(frames, len(window)),
        window,
        filters,
        output,
        remove_dc=frames.remove_dc_offset,
        preemphasis=frames.preemph_coeff,
        spectrum="magnitude" if layer.use_fft_mag else "power",
        log=Log.floored(layer._eps.item()),  # noqa: SLF001
        energy=energy,
    )


def forward(self: Any, x: Any) -> Any:
    engine, signals = _engine(self), plain_tensor("x", x)
    if signals.ndim != 2 or signals.shape[1] < len(engine.plan.window):
        raise InputError("The audio is shorter than a frame, or is not (batch, samples).")
    if dither := self.wav2win.dither:
        signals = signals + dither * torch_noise(signals)
    return torch.from_numpy(_stft.frames_by_bins(engine, signals, torch.get_num_threads()))


def log_mel_spectrogram(
    audio: Any,
    filters: Any,
    n_mels: int = 80,
    n_fft: int = 400,
    window: Any = None,
    hop_length: int = 160,
    sampling_rate: int = 16000,
    device: Any = None,
) -> Any:
    require_cpu("device", "cpu" if device is None else device)
    filters, window = plain_tensor("filters", filters), plain_tensor("window", window)
    engine = _whisper_frames.engine_with(filters, n_fft, hop_length, window=window)
    samples = plain_tensor("audio", torch.as_tensor(audio))
    return torch.from_numpy(_whisper_frames.lhotse_frames(engine, samples))
