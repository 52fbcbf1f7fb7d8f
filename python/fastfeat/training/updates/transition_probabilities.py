"""Estimates the probabilities of staying in an HMM state and of each way out."""

import dataclasses

import numpy as np
from numpy.typing import NDArray

from fastfeat.gmm.transitions import Transitions

LEAST_FRAMES = 5  # A state with fewer keeps its probabilities.
LEAST_PROBABILITY = 0.01


def reestimate_transitions(transitions: Transitions, counts: NDArray[np.int64]) -> Transitions:
    """`counts` says how often each transition-id occurred."""
    states = transitions.by_id.state[1:]
    frames = np.bincount(states, counts[1:])[states]
    probabilities = np.maximum(counts[1:] / np.maximum(frames, 1), LEAST_PROBABILITY)
    probabilities /= np.bincount(states, probabilities)[states]
    log_probs = np.where(frames >= LEAST_FRAMES, np.log(probabilities), transitions.log_probs[1:])
    return dataclasses.replace(transitions, log_probs=np.append(0.0, log_probs))
