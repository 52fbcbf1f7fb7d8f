"""Checks on the samples that users pass, and their conversion for the core."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastfeat._base.errors import InputError
from fastfeat._base.pickling import public

Samples = NDArray[Any]

_INT16, _FLOAT32 = np.dtype(np.int16), np.dtype(np.float32)
_MOST_CHANNELS = 16
_SCAN = 1 << 16


@public
class Audio(NamedTuple):
    """Samples on the int16 scale, as (samples,) or (channels, samples), and their rate in Hz.

    They are int16 where that loses nothing, and float32 otherwise. Feature functions never
    guess at the scale of an Audio.
    """

    samples: NDArray[Any]
    sample_rate: int

    @property
    def duration(self) -> float:
        """In seconds."""
        return self.samples.shape[-1] / self.sample_rate


def as_array(samples: ArrayLike) -> Samples:
    if isinstance(samples, Audio):
        raise InputError("This takes samples alone: pass the Audio's `samples`.")
    try:
        return np.asarray(samples)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"The samples cannot be made into an array: {error}") from None


def as_signal(samples: ArrayLike) -> Samples:
    """One channel as a one-dimensional array of real numbers, copied only if it was no array."""
    signal = as_array(samples)
    if signal.dtype.kind not in "iuf":
        hint = " To read a file, call fastfeat.read_audio." if signal.ndim == 0 else ""
        raise InputError(f"Samples must be real numbers, not {signal.dtype}.{hint}")
    if signal.ndim != 1:
        if signal.ndim == 2 and len(signal) == 1:
            return signal.reshape(-1)
        raise InputError(
            f"Samples must be one-dimensional or (1, samples), but have the shape {signal.shape}. "
            "Pick one channel, or pass several utterances to batch() or padded()."
        )
    return signal


def as_mono(samples: ArrayLike) -> Samples:
    """As `as_signal`, but it also takes (samples, 1), and says what to do with stereo."""
    signal = as_array(samples)
    if signal.ndim == 2 and signal.shape[1] == 1:
        signal = signal[:, 0]
    if signal.ndim == 2 and 1 < min(signal.shape) <= _MOST_CHANNELS:
        raise several_channels(signal, "Pass several utterances to batch() or padded().")
    return as_signal(signal)


def is_interleaved(array: Samples) -> bool:
    """Whether it has the shape in which soundfile gives channels, (samples, channels)."""
    return array.ndim == 2 and 0 < array.shape[1] <= _MOST_CHANNELS < len(array)


def several_channels(array: Samples, otherwise: str) -> InputError:
    return InputError(
        f"The samples have the shape {array.shape}, as if they were channels of one recording. "
        f"Pick one, or mix them down with fastfeat.read_audio(path, mono=True). {otherwise}"
    )


def is_native(signal: Samples) -> bool:
    """Whether the core can read it in place."""
    flags = signal.flags
    return signal.dtype in (_INT16, _FLOAT32) and flags.c_contiguous and flags.aligned


def to_native(signal: Samples) -> Samples:
    if is_native(signal):
        return signal
    with np.errstate(over="ignore"):  # What overflows is reported as not finite.
        return signal.astype(_INT16 if signal.dtype == _INT16 else _FLOAT32, order="C")


def check_finite(signal: Samples, begin: int = 0) -> None:
    if signal.dtype.kind != "f":
        return
    for start in range(begin, len(signal), _SCAN):
        finite = np.isfinite(signal[start : start + _SCAN])
        if not finite.all():
            at = start + int(finite.argmin())
            what = "NaN" if np.isnan(signal[at]) else "infinite"
            raise InputError(f"Sample {at} is {what}; samples must be finite.")


def overflow_error() -> InputError:
    return InputError("The samples are so large that their power overflows float32. Scale them.")
