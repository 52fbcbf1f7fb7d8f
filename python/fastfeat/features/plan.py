"""The plan: everything that decides a feature's value, as choices and float32 tables.

The C++ core and `fastfeat.reference` both execute it.
"""

import dataclasses
import functools
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastfeat._base.errors import OptionError

Floats = NDArray[np.float32]

MAX_FFT_SIZE = 1 << 16
# A prime factor p costs p operations a sample.
MAX_PRIME_FACTOR = 1 << 13
MAX_BANDS = 1024

EPSILON = float(np.finfo(np.float32).eps)
SMALLEST_NORMAL = float(np.finfo(np.float32).tiny)


class Log(NamedTuple):
    """scale * log(floor if y < threshold else y) + offset, where y = x + add."""

    floor: float
    threshold: float
    add: float = 0.0
    scale: float = 1.0
    offset: float = 0.0

    @classmethod
    def floored(cls, floor: float, **rest: float) -> "Log":
        floor = max(floor, SMALLEST_NORMAL)
        return cls(floor, floor, **rest)


class Energy(NamedTuple):
    """The floored log energy of the frame, which replaces one column of the output."""

    raw: bool
    floor: float
    column: int


class Noise(NamedTuple):
    """Dither: s * (linear + cubic * s * s), for an alternating sum s of four hashed bytes."""

    salts: NDArray[np.uint32]
    linear: float
    cubic: float


def split_mix(x: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """SplitMix64, a well-mixed hash of 64-bit numbers."""
    x = x + np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return x ^ (x >> np.uint64(31))


def gaussian_noise(length: int, deviation: float) -> Noise | None:
    """For frames of `length` samples."""
    if not deviation:
        return None
    salts = split_mix(np.arange(length, dtype=np.uint64)).astype(np.uint32)
    # These give the sum of four bytes a Gaussian's variance and kurtosis.
    return Noise(salts, deviation * 6.4210406128e-3, deviation * 5.7739542823e-9)


def roots_of_unity(size: int) -> Floats:
    """exp(-2 pi i k / size), as rows of real and imaginary parts."""
    angles = np.arange(size) * (-2 * np.pi / size)
    # Rounding makes the roots on the axes exact, whatever the system's sine gives there.
    return np.stack([np.cos(angles), np.sin(angles)], axis=1).round(14).astype(np.float32)


def smallest_factor(size: int) -> int:
    return next((p for p in range(2, int(size**0.5) + 1) if size % p == 0), size)


def check_fft_size(size: int) -> None:
    if not 1 <= size <= MAX_FFT_SIZE:
        raise OptionError(f"A frame or FFT has {size} samples; the limit is 1 to {MAX_FFT_SIZE}.")
    rest = size
    while (factor := smallest_factor(rest)) < rest:
        rest //= factor
    if rest > MAX_PRIME_FACTOR:
        raise OptionError(
            f"The FFT size {size} has the prime factor {rest}, above the limit of "
            f"{MAX_PRIME_FACTOR}. Use a rounder size."
        )


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Plan:
    """Tables may be given in float64; they are rounded once, here."""

    # Frame f covers len(window) samples from offset + f * shift.
    shift: int
    offset: int = 0
    slack: int  # n samples give (n + slack) // shift frames.
    edges: Literal["zeros", "symmetric", "reflect"] = "zeros"
    signal_preemphasis: float = 0.0
    dither: float = 0.0
    remove_dc: bool = False
    preemphasis: float = 0.0
    window: NDArray[Any]
    fft_size: int
    spectrum: Literal["power", "magnitude", "complex"] = "power"
    filterbank: NDArray[Any] | None = None  # (bands, fft_size // 2 + 1)
    log: Log | None = None
    output: NDArray[Any] | None = None  # (dim, bands)
    energy: Energy | None = None

    def __post_init__(self) -> None:
        check_fft_size(self.fft_size)
        for name in ("window", "filterbank", "output"):
            if (table := getattr(self, name)) is not None:
                object.__setattr__(self, name, np.array(table, dtype=np.float32, order="C"))

    @functools.cached_property
    def dim(self) -> int:
        for matrix in (self.output, self.filterbank):
            if matrix is not None:
                return len(matrix)
        return self.fft_size if self.spectrum == "complex" else self.fft_size // 2 + 1

    def num_frames(self, num_samples: int) -> int:
        return max((num_samples + self.slack) // self.shift, 0)

    @property
    def roots(self) -> Floats:
        return roots_of_unity(self.fft_size)

    @property
    def noise(self) -> Noise | None:
        return gaussian_noise(len(self.window), self.dither)
