"""The parts of plans that several of the replaced libraries share."""

from typing import Any

import numpy as np

from fastfeat._base.declared import require, whole_number
from fastfeat._base.errors import OptionError
from fastfeat.features import weights
from fastfeat.features.kaldi_plans import plan_for
from fastfeat.features.options import MAX_SHIFT, FrameOptions
from fastfeat.features.plan import MAX_BANDS, Plan, check_fft_size
from fastfeat.features.weights import Doubles

# numpy's names for the kinds of padding that the core does itself.
EDGES = {"constant": "zeros", "reflect": "reflect", "symmetric": "symmetric"}


def kaldi_plan(
    cls: type[FrameOptions], rate: float, length: int, shift: int, **options: Any
) -> Plan:
    """Kaldi's plan for frames of exactly these sizes: each library rounds in its own way."""
    require(rate > 0, "sample_frequency", rate, "positive")
    length_ms, shift_ms = ((samples + 0.5) * 1000 / rate for samples in (length, shift))
    options |= {"sample_frequency": rate, "frame_length": length_ms, "frame_shift": shift_ms}
    return plan_for(cls(**options))


def stft_framing(span: int, hop: int, centred: bool, pad_mode: object) -> dict[str, Any]:
    """Frames of `span` samples, as numpy-based libraries cut them."""
    check_fft_size(span)
    hop, pad = whole_number("hop_length", hop, 1, MAX_SHIFT), span // 2 if centred else 0
    edges = EDGES[str(pad_mode)] if centred else "zeros"
    return {"shift": hop, "offset": -pad, "slack": 2 * pad - span + hop, "edges": edges}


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
