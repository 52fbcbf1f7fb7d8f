"""The computation behind `torchaudio.compliance.kaldi`'s three features."""

import dataclasses
from typing import Any

import numpy as np

from fastfeat._base.errors import InputError
from fastfeat.compat._arrays import Array, cached, like, random_seed, to_array, torch_noise
from fastfeat.compat._plans import kaldi_plan
from fastfeat.features import utterance
from fastfeat.features.engine import Engine
from fastfeat.features.options import FrameOptions


@cached
def _engine(cls: type[FrameOptions], names: tuple[str, ...], values: tuple[Any, ...]) -> Engine:
    options = dict(zip(names, values, strict=True))
    rate = options.pop("sample_frequency")
    length, shift = (int(rate * options.pop(n) * 0.001) for n in ("frame_length", "frame_shift"))
    return Engine(kaldi_plan(cls, rate, length, shift, **options))


@cached
def _for_cut_frames(engine: Engine) -> Engine:
    """The same features, of frames that are dithered already and stand end to end."""
    plan = engine.plan
    return Engine(dataclasses.replace(plan, shift=len(plan.window), offset=0, slack=0, dither=0))


def _with_torch_dither(engine: Engine, signal: Array) -> Array:
    plan, length = engine.plan, len(engine.plan.window)
    count = plan.num_frames(len(signal))
    padded = np.pad(signal, length + plan.shift, "symmetric")[length + plan.shift + plan.offset :]
    frames = torch_noise(signal, (count, length))
    frames *= plan.dither
    frames += np.lib.stride_tricks.sliding_window_view(padded, length)[:: plan.shift][:count]
    return _for_cut_frames(engine).compute(frames.ravel())


def compute(
    cls: type[FrameOptions],
    waveform: Any,
    channel: int,
    min_duration: float,
    subtract_mean: bool,
    torch_dither: bool = False,
    **options: Any,
) -> Any:
    """With `torch_dither`, the noise is the original's own, which takes most of the time."""
    engine = _engine(cls, tuple(options), tuple(options.values()))
    samples, channel = to_array("waveform", waveform), max(channel, 0)
    if samples.ndim != 2 or channel >= len(samples):
        raise InputError(
            f"`waveform` must be (channels, samples) and have the `channel` {channel}, "
            f"but its shape is {samples.shape}."
        )
    signal, window = samples[channel], len(engine.plan.window)
    if len(signal) < window:
        raise InputError(f"`waveform` has {len(signal)} samples, fewer than a window of {window}.")
    dtype = np.float64 if samples.dtype == np.float64 else np.float32
    if len(signal) < min_duration * options["sample_frequency"]:
        return like(waveform, np.empty(0, dtype))
    if torch_dither:
        features = _with_torch_dither(engine, signal)
    else:
        features = engine.compute(signal, seed=random_seed(waveform) if options["dither"] else 0)
    if subtract_mean:
        utterance.subtract_mean(features)
    return like(waveform, features.astype(dtype, copy=False))
