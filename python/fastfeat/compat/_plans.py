"""The parts of plans that several of the replaced libraries share."""

from typing import Any

import numpy as np

from fastfeat._base.declared import require, whole_number
from fastfeat._base.errors import OptionError
from fastfeat.features import weights
from fastfeat.features.options import MAX_SHIFT, FrameOptions
from fastfeat.features.plan import MAX_BANDS, Plan, check_fft_size
from fastfeat.features.weights import Doubles

# numpy's names for the kinds of padding that the core does itself.
EDGES = {"constant": "zeros", "reflect": "reflect", "symmetric": "symmetric"}

# Slaney's mel scale is linear up to this frequency, and logarithmic from there.
_KNEE_HERTZ, _KNEE_MEL, _MELS_PER_LOG = 1000.0, 15.0, 27 / np.log(6.4)


def kaldi_plan(
    cls: type[FrameOptions], rate: float, length: int, shift: int, **options: Any
) -> Plan:
    """Kaldi's plan for frames of exactly these sizes: each library rounds in its own way."""
    require(rate > 0, "sample_frequency", rate, "positive")
    length_ms, shift_ms = ((samples + 0.5) * 1000 / rate for samples in (length, shift))
    options |= {"sample_frequency": rate, "frame_length": length_ms, "frame_shift": shift_ms}
    return cls(**options)._build_plan()


def stft_framing(span: int, hop: int, centred: bool, pad_mode: object) -> dict[str, Any]:
    """Frames of `span` samples, as numpy-based libraries cut them."""
    check_fft_size(span)
    hop, pad = whole_number("hop_length", hop, 1, MAX_SHIFT), span // 2 if centred else 0
    edges = EDGES[str(pad_mode)] if centred else "zeros"
    return {"shift": hop, "offset": -pad, "slack": 2 * pad - span + hop, "edges": edges}


def periodic(name: str, length: int) -> Doubles:
    return weights.window(name, length + 1)[:-1]


def mel_corners(count: int, low: float, high: float, slaney: bool) -> Doubles:
    """The corners of `count` filters, evenly spaced in mel, in Hz."""
    whole_number("n_mels", count, 1, MAX_BANDS)
    if not 0 <= low < high:
        raise OptionError(f"The filters' lowest frequency, {low}, must be from 0 to below {high}.")
    if not slaney:
        return weights.to_hertz(weights.mel_corners(count, low, high))
    knees = np.array([low, high]) / _KNEE_HERTZ
    first, last = np.minimum(knees, 1) * _KNEE_MEL + np.log(np.maximum(knees, 1)) * _MELS_PER_LOG
    mels = np.linspace(first, last, count + 2)
    growth = np.exp(np.maximum(mels - _KNEE_MEL, 0) / _MELS_PER_LOG)
    return _KNEE_HERTZ * np.minimum(mels / _KNEE_MEL, 1) * growth


def linear_filters(corners: Doubles, fft_size: int, rate: float, equal_area: bool) -> Doubles:
    """Triangles in Hz."""
    filters = weights.triangles(corners, np.arange(fft_size // 2 + 1) * (rate / fft_size))
    return filters * (2 / (corners[2:] - corners[:-2]))[:, None] if equal_area else filters


def snapped_filters(corners: Doubles, fft_size: int, rate: float) -> Doubles:
    """Triangles whose corners are rounded down to bins, as python_speech_features makes them."""
    bins, at = np.floor((fft_size + 1) * corners / rate), np.arange(fft_size // 2 + 1)
    left, centre, right = bins[:-2, None], bins[1:-1, None], bins[2:, None]
    rising = (at - left) / np.maximum(centre - left, 1)
    falling = (right - at) / np.maximum(right - centre, 1)
    return np.maximum(np.where(at < centre, rising, falling), 0)
