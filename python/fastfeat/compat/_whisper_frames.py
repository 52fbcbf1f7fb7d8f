"""Whisper's log-mel, for the several libraries that each have their own copy of it."""

import numpy as np

from fastfeat._base.declared import whole_number
from fastfeat._base.errors import InputError
from fastfeat.compat import _stft
from fastfeat.compat._arrays import Array, cached
from fastfeat.features.engine import Engine, FrameSpan
from fastfeat.features.plan import MAX_BANDS
from fastfeat.features.samples import as_signal, to_native
from fastfeat.features.whisper_mel import limit_range, whisper_plan

WHISPER_LOG = whisper_plan(80).log


@cached
def standard_engine(n_mels: int) -> Engine:
    """Like `engine_with`, it counts the last frame, which `log_mels` then drops."""
    plan = whisper_plan(whole_number("n_mels", n_mels, 1, MAX_BANDS))
    assert plan.filterbank is not None
    return engine_with(plan.filterbank, plan.fft_size, plan.shift)


def engine_with(
    filters: Array, n_fft: int, hop: int, centred: bool = True, window: Array | None = None
) -> Engine:
    """Whisper's stages with a library's own (mels, bins) filters and sizes."""
    window = _stft.named_window("hanning", n_fft, True) if window is None else window
    framing = _stft.centred_window(n_fft, hop, len(window), "reflect" if centred else None)
    return _stft.stft_engine(framing, window, filters, log=WHISPER_LOG)


def log_mels(engine: Engine, signals: Array, padding: int = 0) -> Array:
    """Of (..., samples) and `padding` zeros, as (..., mels, frames), before `limit_range`."""
    if padding > 0:
        padded = np.zeros((*signals.shape[:-1], signals.shape[-1] + padding), np.float32)
        padded[..., : signals.shape[-1]] = signals
        signals = padded
    plan, frames = engine.plan, _stft.require_frames(engine, signals, dropped=1)
    features = np.empty((*signals.shape[:-1], plan.dim, frames), np.float32)
    rows = signals.reshape(-1, signals.shape[-1])
    for row, out in zip(rows, features.reshape(-1, plan.dim, frames), strict=True):
        # Clips are padded to 30 s. Of the frames in that silence, the first stands for all.
        sound_ends = (row != 0).tobytes().rfind(1) + 1
        count = min(max(sound_ends - plan.offset, 0) // plan.shift + 2, frames)
        engine.run([FrameSpan(to_native(row), out[:, :count].T, plan.offset, 0, 0, 1.0)])
        out[:, count:] = out[:, count - 1 : count].copy()
    return features


def lhotse_frames(engine: Engine, samples: Array) -> Array:
    """As (frames, mels). lhotse rounds the count of frames, and makes up the last with zeros."""
    if samples.dtype.kind != "f":
        raise InputError(f"`samples` must be floats in [-1, 1], not {samples.dtype}.")
    signal = as_signal(samples[0] if samples.shape[:-1] == (1,) else samples)
    features, hop = log_mels(engine, signal), engine.plan.shift
    limit_range(features)
    if (len(signal) + hop // 2) // hop > features.shape[1]:
        features = np.hstack([features, np.zeros((len(features), 1), np.float32)])
    return features.T
