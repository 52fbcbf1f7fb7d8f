"""Windows, mel filters and the DCT, in float64."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Doubles = NDArray[np.floating[Any]]

# Each is a function of the angle 2 pi i / (length - 1) and of the Blackman coefficient.
WINDOWS: dict[str, Callable[[Doubles, float], Doubles]] = {
    "hamming": lambda a, _: 0.54 - 0.46 * np.cos(a),
    "hanning": lambda a, _: 0.5 - 0.5 * np.cos(a),
    "povey": lambda a, _: (0.5 - 0.5 * np.cos(a)) ** 0.85,
    "rectangular": lambda a, _: np.ones_like(a),
    "sine": lambda a, _: np.sin(a / 2),
    "blackman": lambda a, c: c - 0.5 * np.cos(a) + (0.5 - c) * np.cos(2 * a),
}

# Slaney's mel scale is linear up to this frequency, and logarithmic from there.
_KNEE_HERTZ, _KNEE_MEL, _MELS_PER_LOG = 1000.0, 15.0, 27 / np.log(6.4)


def window(name: str, length: int, blackman_coeff: float = 0.42) -> Doubles:
    return WINDOWS[name](np.linspace(0, 2 * np.pi, length), blackman_coeff)


def periodic(name: str, length: int) -> Doubles:
    return window(name, length + 1)[:-1]


def to_mel(hertz: Doubles) -> Doubles:
    return 1127 * np.log1p(hertz / 700)


def to_hertz(mel: Doubles) -> Doubles:
    return 700 * np.expm1(mel / 1127)


def mel_corners(count: int, low: float, high: float) -> Doubles:
    """The corners, in mel, of `count` filters between two frequencies in Hz."""
    ends = to_mel(np.array([low, high], float))
    return np.linspace(ends[0], ends[1], count + 2)


def slaney_corners(count: int, low: float, high: float) -> Doubles:
    """The corners, in Hz, of `count` filters evenly spaced on Slaney's mel scale."""
    knees = np.array([low, high]) / _KNEE_HERTZ
    first, last = np.minimum(knees, 1) * _KNEE_MEL + np.log(np.maximum(knees, 1)) * _MELS_PER_LOG
    mels = np.linspace(first, last, count + 2)
    growth = np.exp(np.maximum(mels - _KNEE_MEL, 0) / _MELS_PER_LOG)
    return _KNEE_HERTZ * np.minimum(mels / _KNEE_MEL, 1) * growth


def triangles(corners: Doubles, points: Doubles) -> Doubles:
    """Filter i rises from corners[i] to 1 at corners[i + 1], and is 0 again at corners[i + 2]."""
    left, centre, right = corners[:-2, None], corners[1:-1, None], corners[2:, None]
    rising, falling = (points - left) / (centre - left), (right - points) / (right - centre)
    return np.maximum(np.minimum(rising, falling), 0)


def mel_filters(corners: Doubles, fft_size: int, rate: float) -> Doubles:
    """Triangles on the mel scale. Kaldi leaves the Nyquist bin unused."""
    filters = triangles(corners, to_mel(np.arange(fft_size // 2 + 1) * (rate / fft_size)))
    filters[:, -1] = 0
    return filters


def linear_filters(corners: Doubles, fft_size: int, rate: float, equal_area: bool) -> Doubles:
    """Triangles in Hz."""
    filters = triangles(corners, np.arange(fft_size // 2 + 1) * (rate / fft_size))
    return filters * (2 / (corners[2:] - corners[:-2]))[:, None] if equal_area else filters


def dct(num_ceps: int, num_bands: int) -> Doubles:
    """The first rows of the orthonormal DCT-II."""
    angles = np.outer(np.arange(num_ceps), np.arange(num_bands) + 0.5) * (np.pi / num_bands)
    matrix = np.sqrt(2 / num_bands) * np.cos(angles)
    matrix[0] = np.sqrt(1 / num_bands)
    return matrix


def lifter(num_ceps: int, coefficient: float) -> Doubles:
    if not coefficient:
        return np.ones(num_ceps)
    return 1 + coefficient / 2 * np.sin(np.pi * np.arange(num_ceps) / coefficient)
