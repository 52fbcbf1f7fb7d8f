"""Checks on the samples that users pass, and their conversion for the core."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastfeat._base.errors import InputError, warn

Samples = NDArray[Any]

_INT16, _FLOAT32 = np.dtype(np.int16), np.dtype(np.float32)
# Decoders and resamplers overshoot 1 a little.
_NORMALISED_PEAK = 1.5
_SCAN = 1 << 16


def as_array(samples: ArrayLike) -> Samples:
    if isinstance(samples, tuple) and hasattr(samples, "sample_rate"):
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


def as_matrix(features: ArrayLike) -> NDArray[np.float32]:
    """Features that users pass back in, as float32."""
    matrix = as_array(features)
    if matrix.ndim != 2 or matrix.dtype.kind not in "iuf":
        found = f"{matrix.dtype} of shape {matrix.shape}"
        raise InputError(f"Features must be a matrix of real numbers, but are {found}.")
    with np.errstate(over="ignore"):  # What overflows is reported as not finite.
        return matrix.astype(np.float32, copy=False)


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


def looks_normalised(signal: Samples) -> bool | None:
    """Whether it seems to be audio in [-1, 1]; None if it is too quiet to tell."""
    if signal.dtype.kind != "f":
        return False
    # Audio on the int16 scale nearly always gives itself away in a few samples.
    if any(abs(x) > _NORMALISED_PEAK for x in signal[:: len(signal) // 8 + 1].tolist()):
        return False
    verdict = None
    for start in range(0, len(signal), _SCAN):
        part = signal[start : start + _SCAN]
        if not (part.min() >= -_NORMALISED_PEAK and part.max() <= _NORMALISED_PEAK):
            return False
        if verdict is None and (part != np.rint(part)).any():
            verdict = True
    return verdict


def warn_normalised() -> None:
    warn(
        "The samples look like audio in [-1, 1], but Kaldi's features expect the int16 scale. "
        "Pass scale=32768, or scale=1 if you mean them as they are."
    )
