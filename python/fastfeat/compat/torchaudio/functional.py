"""torchaudio's loading, resampling and convolution, for the hook."""

import math
import sys
from typing import Any

import numpy as np

from fastfeat import _core
from fastfeat._base.declared import one_of, require
from fastfeat._base.errors import InputError, OptionError
from fastfeat.compat import _filters
from fastfeat.compat._arrays import Array, Frozen, cached, like, plain_tensor
from fastfeat.features.sinc import SincFilter

# torchaudio's kernel holds a weight for each pair of an input and an output in a period.
_MAX_KERNEL = 1 << 22
# Filters this short often count or widen the ones of a mask, where a direct sum is exact.
_LONGEST_DIRECT = 32


def hooked_load(
    uri: Any,
    frame_offset: int = 0,
    num_frames: int = -1,
    normalize: bool = True,
    channels_first: bool = True,
    format: str | None = None,
    buffer_size: int = 4096,
    backend: str | None = None,
) -> tuple[Any, int]:
    from fastfeat.compat import soundfile

    if not normalize or (format, buffer_size, backend) != (None, 4096, None):
        raise OptionError("An argument is one that torchaudio ignores with a warning.")
    count = soundfile.ALL if num_frames < 0 else num_frames
    frames, rate = soundfile.read_frames(uri, lambda _: (frame_offset, count), as_ffmpeg=True)
    samples = sys.modules["torch"].from_numpy(np.ascontiguousarray(frames.T))
    return samples if channels_first else samples.T, rate


@cached
def _banded(kernel: Frozen, step: int, width: int) -> SincFilter:
    return _filters.banded_filter(kernel.thaw()[:, 0], step, width)


def _period(orig_freq: float, new_freq: float) -> tuple[int, int]:
    """The inputs and outputs after which the filter repeats."""
    for name, rate in (("orig_freq", orig_freq), ("new_freq", new_freq)):
        require(rate > 0 and rate == int(rate), name, rate, "a positive whole number")
    unit = math.gcd(int(orig_freq), int(new_freq))
    step, phases = int(orig_freq) // unit, int(new_freq) // unit
    if step * phases > _MAX_KERNEL:
        raise OptionError(f"The ratio of {orig_freq} Hz to {new_freq} Hz is too awkward.")
    return step, phases


@cached
def _designed(orig_freq: float, new_freq: float, *design: Any) -> SincFilter:
    """torchaudio makes its kernel anew at each call, with the rounding of the waveform's type."""
    step, phases = _period(orig_freq, new_freq)
    torch = sys.modules["torch"]
    make = sys.modules["torchaudio.functional.functional"]._get_sinc_resample_kernel  # noqa: SLF001
    kernel, width = make(step, phases, 1, *design, torch.device("cpu"), torch.float32)
    return _filters.banded_filter(kernel.numpy()[:, 0], step, width)


def _resample(signals: Array, design: SincFilter) -> Array:
    length, phases = signals.shape[-1], len(design.firsts)
    # The original rounds its length to a float32 first.
    size = math.ceil(np.float32(phases * length / design.step))
    size = min(size, (length // design.step + 1) * phases)
    return _filters.map_rows(lambda row: _core.resample(*design, row, 0, 0, size), signals)


def resample_as_layer(layer: Any, signals: Array) -> Array:
    """With the kernel that a `Resample` holds."""
    if layer.orig_freq == layer.new_freq:
        return signals
    step, _ = _period(layer.orig_freq, layer.new_freq)
    kernel = Frozen(plain_tensor("kernel", layer.kernel))
    return _resample(signals, _banded(kernel, step, layer.width))


def hooked_resample(
    waveform: Any,
    orig_freq: int,
    new_freq: int,
    lowpass_filter_width: int = 6,
    rolloff: float = 0.99,
    resampling_method: str = "sinc_interp_hann",
    beta: float | None = None,
) -> Any:
    if orig_freq == new_freq > 0:
        return waveform
    one_of("resampling_method", resampling_method, ("sinc_interp_hann", "sinc_interp_kaiser"))
    design = lowpass_filter_width, rolloff, resampling_method, beta
    signals = plain_tensor("waveform", waveform)
    return like(waveform, _resample(signals, _designed(orig_freq, new_freq, *design)))


def hooked_resample_forward(self: Any, waveform: Any) -> Any:
    """`Speed` and `SpeedPerturbation` hold a `Resample` too."""
    if self.orig_freq == self.new_freq:
        return waveform
    return like(waveform, resample_as_layer(self, plain_tensor("waveform", waveform)))


def _convolve(x: Any, y: Any, mode: str, keep_silence: bool) -> Any:
    first, second = plain_tensor("x", x), plain_tensor("y", y)
    one_of("mode", mode, ("full", "valid", "same"))
    if first.ndim != second.ndim or not (first.size and second.size):
        raise InputError(f"`x` is {first.shape} and `y` is {second.shape}, which do not match.")
    leading = np.broadcast_shapes(first.shape[:-1], second.shape[:-1])
    first, second = (np.broadcast_to(a, (*leading, a.shape[-1])) for a in (first, second))
    rows = []
    for index in np.ndindex(leading):
        rows.append(_filters.convolve(first[index], second[index]))
        if keep_silence:
            _restore_silence(rows[-1], first[index], second[index])
    full = (rows[0] if len(rows) == 1 else np.stack(rows)).reshape(*leading, -1)
    m, n = first.shape[-1], second.shape[-1]
    size = {"full": m + n - 1, "valid": abs(m - n) + 1, "same": m}[mode]
    return like(x, full[..., (m + n - 1 - size) // 2 :][..., :size])


def _restore_silence(result: Array, first: Array, second: Array) -> None:
    """A direct convolution gives exact zeros where an FFT leaves its rounding."""
    response, signal = sorted((first, second), key=len)
    taps, sounds = np.flatnonzero(response != 0), np.flatnonzero(signal != 0)
    if not (len(taps) and len(sounds)):
        return
    starts, ends = sounds + taps[0], sounds + taps[-1] + 1
    result[: starts[0]] = result[ends[-1] :] = 0
    for gap in np.flatnonzero(ends[:-1] < starts[1:]):
        result[ends[gap] : starts[gap + 1]] = 0


def hooked_fftconvolve(x: Any, y: Any, mode: str = "full") -> Any:
    return _convolve(x, y, mode, keep_silence=False)


def hooked_convolve(x: Any, y: Any, mode: str = "full") -> Any:
    if min(x.shape[-1], y.shape[-1]) <= _LONGEST_DIRECT:
        raise InputError(f"The filter has no more than {_LONGEST_DIRECT} taps.")
    return _convolve(x, y, mode, keep_silence=True)
