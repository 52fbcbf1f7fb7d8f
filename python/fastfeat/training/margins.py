"""Gives a corpus of tightly cut clips the pauses that it lacks.

Without them, the model of silence learns the edges of words, and words take in the pauses of other
audio.
"""

import zlib

import numpy as np

from fastfeat.io.audio.clip import Audio, mix_down
from fastfeat.postprocess.matrices import Floats
from fastfeat.training.stages.monophones import SHORTEST_PAUSE, find_pauses

_LONGEST_CLIP = 1000  # In frames.
_BLOCKS_A_SECOND = 100
_MARGIN_SECONDS = 0.25
_CHANCE = 0.5  # For each edge, so that a pause there stays optional.
_BELOW_THE_PEAK, _SPREAD = 30, 20  # In dB. How quiet other rooms are is unknown.


def is_tight(features: Floats) -> bool:
    """Whether it is a short clip with less quiet than makes one pause."""
    if len(features) > _LONGEST_CLIP:
        return False
    return bool(np.count_nonzero(find_pauses(features[:, 0])) < SHORTEST_PAUSE)


def with_margins(audio: Audio) -> Audio:
    """With noise around it that is no louder than its quietest part. The samples seed it."""
    samples = np.ravel(mix_down(audio).samples).astype(np.float32)
    rng = np.random.default_rng(zlib.crc32(samples.tobytes()))
    blocks = max(len(samples) * _BLOCKS_A_SECOND // int(audio.sample_rate), 1)
    levels = samples[: len(samples) // blocks * blocks].reshape(blocks, -1).std(axis=1)
    loudest = min(levels.min(), levels.max() / 10 ** (_BELOW_THE_PEAK / 20))
    level = max(loudest / 10 ** (rng.uniform(0, _SPREAD) / 20), 1)
    lengths = int(_MARGIN_SECONDS * audio.sample_rate) * (rng.random(2) < _CHANCE)
    before, after = (rng.normal(samples.mean(), level, length) for length in lengths)
    return Audio(np.concatenate([before, samples, after], dtype=np.float32), audio.sample_rate)
