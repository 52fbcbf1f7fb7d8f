"""Cepstral mean and variance normalisation."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastfeat import _core
from fastfeat._base.declared import whole_number
from fastfeat._base.errors import InputError, OptionError, warn
from fastfeat._base.matrices import Floats, as_matrix
from fastfeat._base.pickling import public

Stats = NDArray[np.float64]

_VARIANCE_FLOOR = 1e-20


@public
def cmvn_stats(features: ArrayLike, *, weights: ArrayLike | None = None) -> Stats:
    """Kaldi's statistics of (frames, dim) features: float64, (2, dim + 1).

    The first row holds the sums and the count of frames, the second the sums of squares. Add
    the statistics of utterances to get those of a speaker or a corpus. `weights` has one
    weight for each frame.
    """
    frames = as_matrix(features)
    if weights is None:
        return _core.cmvn_stats(frames, None)
    each = np.asarray(weights, np.float32)
    if each.shape != (len(frames),):
        raise InputError(f"There are {len(frames)} frames, but {each.size} weights.")
    return _core.cmvn_stats(frames, each)


def add_stats(total: Stats | None, stats: Stats) -> Stats:
    """Add up. Utterances without frames have no dimension in an archive, and count for nothing."""
    if total is None or total.shape[1] == 1:
        return stats
    if stats.shape[1] == 1:
        return total
    if total.shape != stats.shape:
        raise InputError(
            f"The features have {stats.shape[1] - 1} dimensions, "
            f"but earlier ones had {total.shape[1] - 1}."
        )
    return total + stats


def parse_dims(text: str) -> list[int]:
    try:
        return [int(dim) for dim in text.split(":")] if text else []
    except ValueError:
        raise OptionError(f"Expected dimensions such as 13:14:15, not {text!r}.") from None


def neutralise(stats: Stats, dims: Iterable[int]) -> Stats:
    """Statistics that leave these dimensions as they are."""
    dims = [whole_number("skip_dims", dim, 0, stats.shape[1] - 2) for dim in dims]
    stats = stats.copy()
    stats[0, dims], stats[1:, dims] = 0, stats[0, -1]
    return stats


@public
def apply_cmvn(
    features: ArrayLike,
    stats: ArrayLike | None = None,
    *,
    norm_vars: bool = False,
    reverse: bool = False,
    skip_dims: Sequence[int] = (),
) -> Floats:
    """Subtract the mean and, with `norm_vars`, divide by the standard deviation.

    `stats` comes from `cmvn_stats`; the default is the features' own. `reverse` undoes the
    normalisation, and `skip_dims` are columns to leave alone.
    """
    frames = as_matrix(features)
    if not len(frames):
        return frames.copy()
    sums = cmvn_stats(frames) if stats is None else as_matrix(stats, "Statistics", np.float64)
    if sums.shape[1] != frames.shape[1] + 1 or len(sums) not in (1 + norm_vars, 2):
        raise InputError(
            f"Features of dimension {frames.shape[1]} need CMVN statistics of shape "
            f"(2, {frames.shape[1] + 1}), but these are {sums.shape}."
        )
    if not (count := sums[0, -1]) >= 1 or not np.isfinite(sums).all():
        raise InputError(f"The CMVN statistics are unusable: {count:g} frames, or not finite.")
    if len(skip_dims):
        sums = neutralise(sums, skip_dims)
    mean = sums[0, :-1] / count
    deviation = _deviation(sums[1, :-1] / count - mean**2) if norm_vars else np.ones(len(mean))
    scale, shift = (deviation, mean) if reverse else (1 / deviation, -mean / deviation)
    return _core.scale_and_shift(frames, scale.astype(np.float32), shift.astype(np.float32))


def _deviation(variance: Stats) -> Stats:
    if variance.size and variance.min() < _VARIANCE_FLOOR:
        warn(f"Dimension {variance.argmin()} of the features is constant; its variance is floored.")
    return np.sqrt(np.maximum(variance, _VARIANCE_FLOOR))


class Normalised(NamedTuple):
    features: Floats
    floored: int  # The number of frames in which a variance was floored.


class SlidingWindow(NamedTuple):
    size: int
    least: int
    centred: bool
    scales_variance: bool

    @classmethod
    def checked(cls, size: int, least: int, center: bool, norm_vars: bool) -> "SlidingWindow":
        size = whole_number("cmn_window", size, 1, 1 << 31)
        least = whole_number("min_cmn_window", least, 0, 1 << 31)
        return cls(size, least, bool(center), bool(norm_vars))

    def normalise(self, frames: Floats) -> Normalised:
        return Normalised(*_core.normalise_sliding(frames, self))


@public
def sliding_cmvn(
    features: ArrayLike,
    *,
    cmn_window: int = 600,
    min_cmn_window: int = 100,
    center: bool = False,
    norm_vars: bool = False,
) -> Floats:
    """Normalise each frame by a window of frames, as Kaldi's apply-cmvn-sliding does.

    The window is centred on the frame, or ends with it but holds at least `min_cmn_window`.
    """
    window = SlidingWindow.checked(cmn_window, min_cmn_window, center, norm_vars)
    return window.normalise(as_matrix(features)).features
