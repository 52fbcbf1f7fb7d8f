"""Short-time spectra of batches, from a window and filters that another library holds."""

import math
from typing import Any, NamedTuple

import numpy as np

from fastfeat._base.declared import one_of, whole_number
from fastfeat._base.errors import InputError
from fastfeat.compat import _plans
from fastfeat.compat._arrays import Array, Frozen, cached
from fastfeat.features import weights
from fastfeat.features.engine import Engine, FrameSpan
from fastfeat.features.plan import Plan
from fastfeat.features.samples import to_native

# A thread is started for no fewer frames than these.
_FRAMES_PER_THREAD = 4096
_FILTERS_PER_GROUP = 16


class Framing(NamedTuple):
    """A plan's fields that say where the frames lie."""

    fft_size: int
    shift: int
    slack: int
    offset: int = 0
    edges: str = "zeros"


@cached
def centred_window(fft_size: int, hop: int, length: int, pad_mode: str | None) -> Framing:
    """As torch.stft cuts frames: the window is in their middle. No `pad_mode` is no padding."""
    if pad_mode is not None:
        one_of("pad_mode", pad_mode, ("constant", "reflect"))
    fields = _plans.stft_framing(fft_size, hop, pad_mode is not None, pad_mode)
    fields["offset"] += (fft_size - whole_number("win_length", length, 1, fft_size)) // 2
    return Framing(fft_size, **fields)


def whole_windows(fft_size: int, hop: int, span: int) -> Framing:
    """A frame wherever `span` samples fit."""
    return Framing(fft_size, hop, slack=hop - span)


@cached
def named_window(name: str, length: int, periodic: bool) -> Array:
    return weights.periodic(name, length) if periodic else weights.window(name, length)


def stft_engine(
    framing: Framing,
    window: Array,
    filters: Array | None = None,
    output: Array | None = None,
    **stages: Any,
) -> Engine:
    """`filters` is (bands, bins), and `stages` are fields of a plan. The engine is cached."""
    tables = (None if table is None else Frozen(table) for table in (window, filters, output))
    return _engine(framing, *tables, **stages)


@cached
def _engine(framing: Framing, *tables: Frozen | None, **stages: Any) -> Engine:
    names = (*Framing._fields, "window", "filterbank", "output")
    values = (*framing, *(table and table.thaw() for table in tables))
    fields: dict[str, Any] = dict(zip(names, values, strict=True))
    return Engine(Plan(**fields, **stages))


def require_frames(engine: Engine, signals: Array, dropped: int = 0) -> int:
    """The number of frames, less `dropped`, of signals that are long enough for torch.stft."""
    plan = engine.plan
    size = signals.shape[-1] if signals.ndim else 0
    frames = plan.num_frames(size) - dropped
    if frames < 1 or not signals.size or (plan.edges == "reflect" and size <= plan.fft_size // 2):
        raise InputError(f"The audio, of shape {signals.shape}, is too short for a frame.")
    return frames


def frames_by_bins(engine: Engine, signals: Array, threads: int = 1, scale: float = 1.0) -> Array:
    """The features of (..., samples), as (..., frames, bins)."""
    frames = require_frames(engine, signals)
    out = np.empty((*signals.shape[:-1], frames, engine.plan.dim), np.float32)
    _fill(engine, signals, out.reshape(-1, *out.shape[-2:]), threads, scale)
    return out


def bins_by_frames(engine: Engine, signals: Array, threads: int = 1) -> Array:
    """The features of (..., samples), as (..., bins, frames)."""
    if 0 in signals.shape[:-1]:
        raise InputError(f"There is no audio in an array of shape {signals.shape}.")
    plan, rows = engine.plan, math.prod(signals.shape[:-1])
    out = np.empty((rows, plan.dim, plan.num_frames(signals.shape[-1])), np.float32)
    _fill(engine, signals, out.swapaxes(1, 2), threads, 1.0)
    return out.reshape(*signals.shape[:-1], *out.shape[1:])


def _fill(engine: Engine, signals: Array, outs: Array, threads: int, scale: float) -> None:
    rows, start = signals.reshape(len(outs), signals.shape[-1]), engine.plan.offset
    spans = [FrameSpan(to_native(rows[i]), outs[i], start, 0, 0, scale) for i in range(len(outs))]
    worthwhile = len(outs) * outs.shape[1] // _FRAMES_PER_THREAD
    engine.run(spans, max(min(threads, worthwhile), 1))


def banded_product(spectra: Array, filters: Array) -> Array:
    """(..., bins) through (bands, bins) filters, without multiplying by most of their zeros."""
    bands = np.empty((*spectra.shape[:-1], len(filters)), np.float32)
    for group in _filter_groups(Frozen(filters)):
        bands[..., group.bands] = spectra[..., group.bins] @ group.weights
    return bands


class _FilterGroup(NamedTuple):
    bands: slice
    bins: slice
    weights: Array


@cached
def _filter_groups(frozen: Frozen) -> list[_FilterGroup]:
    filters, groups = frozen.thaw(), []
    for first in range(0, len(filters), _FILTERS_PER_GROUP):
        bands = slice(first, first + _FILTERS_PER_GROUP)
        used = np.flatnonzero(filters[bands].any(axis=0))
        bins = slice(used[0], used[-1] + 1) if len(used) else slice(0)
        groups.append(_FilterGroup(bands, bins, filters[bands, bins].T.astype(np.float32, "C")))
    return groups
