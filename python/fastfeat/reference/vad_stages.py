"""Voice activity from log energies."""

import numpy as np
from numpy import float32 as f32

from fastfeat.features.plan import Floats
from fastfeat.features.vad_options import VoicingOptions


def decide(options: VoicingOptions, log_energies: Floats) -> Floats:
    count = len(log_energies)
    if not count:
        return log_energies
    total = f32(np.cumsum(log_energies, dtype=float)[-1])
    share_of_mean = f32(options.vad_energy_mean_scale) * total / f32(count)
    loud = log_energies > f32(options.vad_energy_threshold) + share_of_mean
    loud_before = np.concatenate([[0], np.cumsum(loud)])
    begins = np.maximum(np.arange(count) - options.vad_frames_context, 0)
    ends = np.minimum(np.arange(count) + options.vad_frames_context + 1, count)
    votes, voters = loud_before[ends] - loud_before[begins], ends - begins
    needed = voters.astype(f32) * f32(options.vad_proportion_threshold)
    return (votes.astype(f32) >= needed).astype(f32)
