"""Cepstral mean and variance normalisation."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastfeat._base.declared import whole_number
from fastfeat._base.errors import InputError, OptionError, warn
from fastfeat._base.pickling import public
from fastfeat.postprocess.matrices import Floats, as_matrix

Stats = NDArray[np.float64]

_FRAMES_AT_ONCE = 4096


@public
def cmvn_stats(features: ArrayLike, *, weights: ArrayLike | None = None) -> Stats:
    """Kaldi's statistics of (frames, dim) features: float64, (2, dim + 1).

    The first row holds the sums and the count of frames, the second the sums of squares. Add
    the statistics of utterances to get those of a speaker or a corpus. `weights` has one
    weight for each frame.
    """
    frames = as_matrix(features)
    stats = np.zeros((2, frames.shape[1] + 1))
    if weights is not None:
        weights = np.asarray(weights, np.float32)
        if weights.shape != (len(frames),):
            raise InputError(f"There are {len(frames)} frames, but {weights.size} weights.")
    stats[0, -1] = len(frames) if weights is None else weights.sum(dtype=np.float64)
    for start in range(0, len(frames), _FRAMES_AT_ONCE):
        part = frames[start : start + _FRAMES_AT_ONCE]
        terms = np.stack([part, part * part])  # Kaldi squares in float32.
        if weights is not None:
            terms *= weights[start : start + _FRAMES_AT_ONCE, None]
        stats[:, :-1] += np.ones(len(part)) @ terms.astype(np.float64)
    return stats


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
    if not norm_vars:
        return frames + (mean if reverse else -mean).astype(np.float32)
    variance = sums[1, :-1] / count - mean**2
    if variance.min() < 1e-20:
        warn(f"Dimension {variance.argmin()} of the features is constant; its variance is floored.")
    deviation = np.sqrt(np.maximum(variance, 1e-20))
    scale, offset = (deviation, mean) if reverse else (1 / deviation, -mean / deviation)
    return frames * scale.astype(np.float32) + offset.astype(np.float32)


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
    return normalise_sliding(as_matrix(features), cmn_window, min_cmn_window, center, norm_vars)[0]


def normalise_sliding(
    frames: Floats, window: int, min_window: int, center: bool, norm_vars: bool
) -> tuple[Floats, int]:
    """Also returns the number of frames in which a variance was floored."""
    window = whole_number("cmn_window", window, 1, 1 << 31)
    min_window = whole_number("min_cmn_window", min_window, 0, 1 << 31)
    times = np.arange(len(frames))
    starts = np.maximum(times - (window // 2 if center else window), 0)
    ends = starts + window if center else np.maximum(times + 1, min_window)
    starts = np.maximum(starts - np.maximum(ends - len(frames), 0), 0)
    ends = np.minimum(ends, len(frames))

    out, floored = np.empty_like(frames), 0
    # Running sums restart for each stretch, so that rounding does not build up over hours.
    step = max(_FRAMES_AT_ONCE, window, min_window)
    for first in range(0, len(frames), step):
        here = slice(first, first + step)
        base = starts[first]
        lows, highs = starts[here] - base, ends[here] - base
        origin = frames[first].astype(np.float64)
        around = frames[base : ends[here][-1]] - origin
        mean = _window_means(around, lows, highs)
        result = frames[here] - origin - mean
        if norm_vars:
            variance = _window_means(around**2, lows, highs) - mean**2
            several = highs - lows > 1
            floored += int(((variance < 1e-10).any(axis=1) & several).sum())
            result *= several[:, None] / np.sqrt(np.maximum(variance, 1e-10))
        out[here] = result
    return out, floored


def _window_means(values: Stats, lows: NDArray[np.int64], highs: NDArray[np.int64]) -> Stats:
    sums = np.zeros((len(values) + 1, values.shape[1]))
    np.cumsum(values, axis=0, out=sums[1:])
    return (sums[highs] - sums[lows]) / (highs - lows)[:, None]
