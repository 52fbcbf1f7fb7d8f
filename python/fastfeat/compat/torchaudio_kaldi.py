"""Stands in for `torchaudio.compliance.kaldi`. Tensors give tensors, and arrays give arrays."""

from typing import Any

import numpy as np

from fastfeat._base.errors import InputError
from fastfeat.compat._arrays import cached, like, random_seed, to_array
from fastfeat.compat._plans import kaldi_plan
from fastfeat.features import options as _options
from fastfeat.features.engine import Engine
from fastfeat.features.utterance import subtract_mean as _subtract_mean

__all__ = ["fbank", "mfcc", "spectrogram"]


@cached
def _engine(
    cls: type[_options.FrameOptions],
    sample_frequency: float,
    frame_length: float,
    frame_shift: float,
    **options: Any,
) -> Engine:
    length, shift = (int(sample_frequency * ms * 0.001) for ms in (frame_length, frame_shift))
    return Engine(kaldi_plan(cls, sample_frequency, length, shift, **options))


def _compute(
    cls: type[_options.FrameOptions],
    waveform: Any,
    channel: int,
    min_duration: float,
    subtract_mean: bool,
    **options: Any,
) -> Any:
    engine, samples = _engine(cls, **options), to_array("waveform", waveform)
    if samples.ndim != 2 or max(channel, 0) >= len(samples):
        raise InputError(
            f"`waveform` must be (channels, samples) and have the `channel` {max(channel, 0)}, "
            f"but its shape is {samples.shape}."
        )
    signal, window = samples[max(channel, 0)], len(engine.plan.window)
    if len(signal) < window:
        raise InputError(f"`waveform` has {len(signal)} samples, fewer than a window of {window}.")
    dtype = np.float64 if samples.dtype == np.float64 else np.float32
    if len(signal) < min_duration * options["sample_frequency"]:
        return like(waveform, np.empty(0, dtype))
    features = engine.compute(signal, seed=random_seed(waveform) if options["dither"] else 0)
    if subtract_mean:
        _subtract_mean(features)
    return like(waveform, features.astype(dtype, copy=False))


def spectrogram(
    waveform: Any,
    blackman_coeff: float = 0.42,
    channel: int = -1,
    dither: float = 0.0,
    energy_floor: float = 1.0,
    frame_length: float = 25.0,
    frame_shift: float = 10.0,
    min_duration: float = 0.0,
    preemphasis_coefficient: float = 0.97,
    raw_energy: bool = True,
    remove_dc_offset: bool = True,
    round_to_power_of_two: bool = True,
    sample_frequency: float = 16000.0,
    snip_edges: bool = True,
    subtract_mean: bool = False,
    window_type: str = "povey",
) -> Any:
    """The log power spectrum of a (channels, samples) waveform, as (frames, dim)."""
    return _compute(_options.SpectrogramOptions, **locals())


def fbank(
    waveform: Any,
    blackman_coeff: float = 0.42,
    channel: int = -1,
    dither: float = 0.0,
    energy_floor: float = 1.0,
    frame_length: float = 25.0,
    frame_shift: float = 10.0,
    high_freq: float = 0.0,
    htk_compat: bool = False,
    low_freq: float = 20.0,
    min_duration: float = 0.0,
    num_mel_bins: int = 23,
    preemphasis_coefficient: float = 0.97,
    raw_energy: bool = True,
    remove_dc_offset: bool = True,
    round_to_power_of_two: bool = True,
    sample_frequency: float = 16000.0,
    snip_edges: bool = True,
    subtract_mean: bool = False,
    use_energy: bool = False,
    use_log_fbank: bool = True,
    use_power: bool = True,
    vtln_high: float = -500.0,
    vtln_low: float = 100.0,
    vtln_warp: float = 1.0,
    window_type: str = "povey",
) -> Any:
    """Mel filterbank features of a (channels, samples) waveform, as (frames, dim)."""
    return _compute(_options.FbankOptions, **locals())


def mfcc(
    waveform: Any,
    blackman_coeff: float = 0.42,
    cepstral_lifter: float = 22.0,
    channel: int = -1,
    dither: float = 0.0,
    energy_floor: float = 1.0,
    frame_length: float = 25.0,
    frame_shift: float = 10.0,
    high_freq: float = 0.0,
    htk_compat: bool = False,
    low_freq: float = 20.0,
    num_ceps: int = 13,
    min_duration: float = 0.0,
    num_mel_bins: int = 23,
    preemphasis_coefficient: float = 0.97,
    raw_energy: bool = True,
    remove_dc_offset: bool = True,
    round_to_power_of_two: bool = True,
    sample_frequency: float = 16000.0,
    snip_edges: bool = True,
    subtract_mean: bool = False,
    use_energy: bool = False,
    vtln_high: float = -500.0,
    vtln_low: float = 100.0,
    vtln_warp: float = 1.0,
    window_type: str = "povey",
) -> Any:
    """Mel-frequency cepstral coefficients of a (channels, samples) waveform, as (frames, dim)."""
    return _compute(_options.MfccOptions, **locals())
