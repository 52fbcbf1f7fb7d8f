"""Evens out a long recording, in which voices take turns and the channel drifts.

A model is trained on sentences, each with its speaker's mean taken off. One mean for a whole
interview fits none of its voices, and a long pause pulls it towards silence.
"""

import numpy as np
from numpy.typing import NDArray

from fastfeat.postprocess.matrices import Floats

# Shorter audio keeps MFA's normalisation. Corpora that are cut into utterances stay below this.
SHORTEST_LEVELLED = 4000
# Unless less than this share of it is near speech, as where the recorder ran on.
LEAST_SPEECH = 0.6

_PAUSE_KEPT = 20  # Frames on each side of speech, about as much as a sentence comes with.
_WINDOW = 800


def near_speech(energy: Floats) -> NDArray[np.bool_]:
    ordered = np.sort(energy)
    quiet, loud = ordered[len(energy) // 20], ordered[-1 - len(energy) // 50]
    is_loud = energy >= (quiet + loud) / 2
    return np.convolve(is_loud, np.ones(2 * _PAUSE_KEPT + 1))[_PAUSE_KEPT:-_PAUSE_KEPT] > 0


def levelled(features: Floats, columns: int, counted: NDArray[np.bool_]) -> Floats:
    """Give each stretch of the first `columns` the mean of the whole, over the `counted` frames."""
    sums = np.zeros((int(counted.sum()) + 1, columns))
    np.cumsum(features[counted, :columns], axis=0, dtype=np.float64, out=sums[1:])
    total = len(sums) - 1
    width = min(_WINDOW, total)
    offsets = (sums[total] / total - (sums[width:] - sums[:-width]) / width).astype(np.float32)
    window_starts = np.clip(np.cumsum(counted) - width // 2, 0, total - width)
    result = features.copy()
    result[:, :columns] += offsets[window_starts]
    return result
