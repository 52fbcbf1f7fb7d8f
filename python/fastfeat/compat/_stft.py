"""Plans for other libraries' spectra, from their windows and filters, and batches through them."""

import math
from typing import Any, NamedTuple

import numpy as np

from fastfeat._base.declared import one_of, require, whole_number
from fastfeat._base.errors import InputError, OptionError
from fastfeat.compat._arrays import Array, Frozen, cached
from fastfeat.features import weights
from fastfeat.features.engine import Engine, FrameSpan
from fastfeat.features.kaldi_plans import plan_for
from fastfeat.features.options import MAX_SHIFT, FrameOptions
from fastfeat.features.plan import MAX_BANDS, Plan, check_fft_size
from fastfeat.features.samples import to_native
from fastfeat.features.weights import Doubles

# numpy's names for the kinds of padding that the core does itself.
EDGES = {"constant": "zeros", "reflect": "reflect", "symmetric": "symmetric"}
# A thread is started for no fewer frames than these.
_FRAMES_PER_THREAD = 4096
_FILTERS_PER_GROUP = 16


def kaldi_plan(
    cls: type[FrameOptions], rate: float, length: int, shift: int, **options: Any
) -> Plan:
    """Kaldi's plan for frames of exactly these sizes: each library rounds in its own way."""
    require(rate > 0, "sample_frequency", rate, "positive")
    length_ms, shift_ms = ((samples + 0.5) * 1000 / rate for samples in (length, shift))
    options |= {"sample_frequency": rate, "frame_length": length_ms, "frame_shift": shift_ms}
    return plan_for(cls(**options))


def mel_corners(count: int, low: float, high: float, slaney: bool) -> Doubles:
    """The corners of `count` filters, evenly spaced in mel, in Hz."""
    whole_number("n_mels", count, 1, MAX_BANDS)
    if not 0 <= low < high:
        raise OptionError(f"The filters' lowest frequency, {low}, must be from 0 to below {high}.")
    if slaney:
        return weights.slaney_corners(count, low, high)
    return weights.to_hertz(weights.mel_corners(count, low, high))


def snapped_filters(corners: Doubles, fft_size: int, rate: float) -> Doubles:
    """Triangles whose corners are rounded down to bins, as python_speech_features makes them."""
    bins, at = np.floor((fft_size + 1) * corners / rate), np.arange(fft_size // 2 + 1)
    left, centre, right = bins[:-2, None], bins[1:-1, None], bins[2:, None]
    rising = (at - left) / np.maximum(centre - left, 1)
    falling = (right - at) / np.maximum(right - centre, 1)
    return np.maximum(np.where(at < centre, rising, falling), 0)


class Framing(NamedTuple):
    """A plan's fields that say where the frames lie."""

    fft_size: int
    shift: int
    slack: int
    offset: int = 0
    edges: str = "zeros"


@cached
def centred_window(span: int, hop: int, length: int, pad_mode: str | None) -> Framing:
    """Frames of `span` samples with the window in their middle. No `pad_mode` is no padding."""
    check_fft_size(span)
    hop, pad = whole_number("hop_length", hop, 1, MAX_SHIFT), span // 2 if pad_mode else 0
    margin = (span - whole_number("win_length", length, 1, span)) // 2
    one_of("pad_mode", pad_mode or "constant", tuple(EDGES))
    return Framing(span, hop, 2 * pad - span + hop, margin - pad, EDGES[pad_mode or "constant"])


def torch_framing(fft_size: int, hop: int, length: int, center: bool, pad_mode: str) -> Framing:
    """As torch.stft cuts frames."""
    if center:
        one_of("pad_mode", pad_mode, ("constant", "reflect"))
    return centred_window(fft_size, hop, length, pad_mode if center else None)


def hifigan_framing(fft_size: int, hop: int, length: int) -> Framing:
    """Reflected so that each hop of samples has a frame."""
    framing = centred_window(fft_size, hop, length, None)
    require(hop <= fft_size, "hop_length", hop, "at most the FFT's size")
    pad = (fft_size - hop) // 2
    return Framing(fft_size, hop, framing.slack + 2 * pad, framing.offset - pad, "reflect")


def whole_windows(fft_size: int, hop: int, span: int) -> Framing:
    """A frame wherever `span` samples fit."""
    return Framing(fft_size, hop, slack=hop - span)


@cached
def named_window(name: str, length: int, periodic: bool) -> Array:
    return weights.periodic(name, length) if periodic else weights.window(name, length)


def stft_engine(
    framing: Framing,
    window: Array,
    filters: Array | Frozen | None = None,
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
    _fill(engine, signals, out.swapaxes(1, 2), threads)
    return out.reshape(*signals.shape[:-1], *out.shape[1:])


def _fill(engine: Engine, signals: Array, outs: Array, threads: int, scale: float = 1.0) -> None:
    """`outs` is (signals, frames, bins)."""
    rows, start = signals.reshape(len(outs), signals.shape[-1]), engine.plan.offset
    spans = [FrameSpan(to_native(rows[i]), outs[i], start, 0, 0, scale) for i in range(len(outs))]
    worthwhile = len(outs) * outs.shape[1] // _FRAMES_PER_THREAD
    engine.run(spans, max(min(threads, worthwhile), 1))


def magnitude_bands(engine: Engine, signals: Array, eps: float, filters: Array | Frozen) -> Array:
    """As (..., bands, frames), with `eps` added to each power, which a plan cannot do."""
    powers = frames_by_bins(engine, signals)
    powers += np.float32(eps)
    return banded_product(np.sqrt(powers, out=powers), filters).swapaxes(-1, -2).copy()


def banded_product(spectra: Array, filters: Array | Frozen) -> Array:
    """(..., bins) through (bands, bins) filters, without multiplying by most of their zeros."""
    frozen = Frozen(filters)
    bands = np.empty((*spectra.shape[:-1], len(frozen.thaw())), np.float32)
    for group in _filter_groups(frozen):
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
