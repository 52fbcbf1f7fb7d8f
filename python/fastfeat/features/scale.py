"""Tells the scale of samples from their values. Kaldi's features expect the int16 scale."""

import enum
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from fastfeat._base.errors import InputError

FULL_SCALE = 32768
# Decoders and resamplers overshoot 1 a little.
PLAINLY_UNIT = 1.5
# Speech that was normalised to unit variance has peaks of 10 to 50.
PLAINLY_INT16, _PLAINLY_INT16_RMS = 128, 4
_PLAINLY_WIDER = 16 * FULL_SCALE  # Gain and mixing may take samples some way beyond the range.
_SHARE_OF_GLITCHES = 0.001  # So few loud samples do not outvote the rest.
_SCAN = 1 << 16


class Scale(enum.Enum):
    UNIT = enum.auto()  # In [-1, 1].
    INT16 = enum.auto()
    BETWEEN = enum.auto()
    SILENT = enum.auto()  # No values but -1, 0 and 1, as in silence on the int16 scale.


def peak(samples: NDArray[Any]) -> float:
    """The greatest magnitude. It is NaN or infinite if a sample is."""
    return max(float(samples.max(initial=0)), -float(samples.min(initial=0)))


def are_whole(samples: NDArray[Any]) -> bool:
    return samples.dtype.kind != "f" or bool((samples == np.rint(samples)).all())


def _glimpse(samples: NDArray[Any]) -> list[float]:
    return cast(list[float], samples[:: len(samples) // 16 + 1].tolist())


def implied_scale(floats: NDArray[Any]) -> Scale:
    """Of one-dimensional floats. It makes no whole copy of them."""
    # Audio on the int16 scale nearly always gives itself away in a few samples.
    glimpse = _glimpse(floats)
    if sum(PLAINLY_INT16 < abs(sample) < np.inf for sample in glimpse) > 1:
        return Scale.INT16
    highest = peak(floats)
    if not np.isfinite(highest):
        return Scale.SILENT  # They are refused later, with the place.
    parts = [floats[start : start + _SCAN] for start in range(0, len(floats), _SCAN)]
    is_whole = not any(sample % 1 for sample in glimpse) and all(map(are_whole, parts))
    if highest <= PLAINLY_UNIT:
        return Scale.SILENT if is_whole else Scale.UNIT
    if is_whole:
        return Scale.INT16
    loud = sum(np.count_nonzero(abs(part) > PLAINLY_UNIT) for part in parts)
    if loud < _SHARE_OF_GLITCHES * np.count_nonzero(floats):
        return Scale.BETWEEN
    if highest > PLAINLY_INT16:
        return Scale.INT16
    power = sum(np.square(part, dtype=np.float64).sum() for part in parts) / len(floats)
    return Scale.INT16 if power > _PLAINLY_INT16_RMS**2 else Scale.BETWEEN


def _too_wide(samples: NDArray[Any]) -> InputError:
    return InputError(
        f"The samples are {samples.dtype} and reach {peak(samples):.10g}, beyond the int16 scale "
        "that features expect. Pass `scale`: 1/65536 for 32-bit audio, 1/256 for 24-bit "
        "audio in the low bits, or 1 to take them as they are."
    )


def factor_for(samples: NDArray[Any]) -> float:
    """What takes these samples to the int16 scale. Raises if they do not plainly show it."""
    if samples.dtype.kind != "f":
        if samples.itemsize > 2 and peak(samples) > FULL_SCALE:
            raise _too_wide(samples)
        return 1.0
    scale = implied_scale(samples)
    if (
        scale is Scale.INT16
        and sum(_PLAINLY_WIDER < abs(x) <= 2**31 for x in _glimpse(samples)) > 1
    ):
        raise _too_wide(samples)
    if scale is Scale.BETWEEN:
        raise InputError(
            f"The samples reach {peak(samples):.3g}, so they are neither plainly in [-1, 1] nor "
            "plainly on the int16 scale that features expect. Pass `scale`: 32768 if their full "
            "scale is 1, or 1 to take them as they are."
        )
    return FULL_SCALE if scale is Scale.UNIT else 1.0
