"""The core's FFT: split-radix, by decimation in frequency.

A complex array is (2, values, frames): real parts, then imaginary ones. numpy's own complex
product may fuse a multiply with an add, and so would not give the same bits everywhere.
`roots` holds exp(-2 pi i k / size) for the size at hand, as rows of (real, imaginary).
"""

import numpy as np

from fastfeat.features.plan import Floats, smallest_factor


def real_fft(x: Floats, roots: Floats) -> Floats:
    size = len(x)
    if size % 4:
        return complex_fft(np.stack([x, np.zeros_like(x)]), roots)
    a, b, c, d = np.split(x, 4)
    bins = np.empty((2, *x.shape), np.float32)
    bins[:, 0::2] = real_fft(np.concatenate([a + c, b + d]), roots[::2])
    bins[:, 1::4] = complex_fft(rotate(np.stack([a - c, d - b]), roots, 1), roots[::4])
    # A real signal's bin size - k is the conjugate of its bin k.
    bins[0, :2:-4], bins[1, :2:-4] = bins[0, 1::4], -bins[1, 1::4]
    return bins


def power_spectrum(x: Floats, roots: Floats) -> Floats:
    size = len(x)
    is_coprime = size > 16 and size % 32 == 16
    return (coprime_power(x, roots) if is_coprime else power(real_fft(x, roots)))[: size // 2 + 1]


def power(z: Floats) -> Floats:
    return z[0] * z[0] + z[1] * z[1]


def coprime_power(x: Floats, roots: Floats) -> Floats:
    """Good and Thomas's algorithm, for 16 times an odd size: columns, and then rows."""
    size, odd = len(x), len(x) // 16
    steps = np.arange(odd)
    order = np.empty((16, odd), int)
    order[:, 16 * steps % odd] = (odd * np.arange(16)[:, None] + 16 * steps) % size
    rows = real_fft(x[order].reshape(16, -1), roots[::odd]).reshape(2, 16, odd, -1)

    powers = np.empty((16, *rows.shape[2:]), np.float32)
    for row in (1, 5, 9, 13, 2, 10, 4):
        powers[row] = power(complex_fft(rows[:, row], roots[::16]))
        powers[-row] = powers[row, -steps]
    # Rows 0 and 8 are real. They share a transform, and its symmetry tells them apart.
    both = complex_fft(rows[0, ::8], roots[::16])
    sums, differences = both + both[:, -steps], both - both[:, -steps]
    powers[0] = power(np.stack([sums[0], differences[1]])) * np.float32(0.25)
    powers[8] = power(np.stack([differences[0], sums[1]])) * np.float32(0.25)
    bins = np.arange(size)
    return powers[bins % 16, bins * pow(16, -1, odd) % odd]


def complex_fft(z: Floats, roots: Floats) -> Floats:
    size = z.shape[1]
    if size == 1:
        return z
    bins = np.empty_like(z)
    if size % 4 == 0:
        a, b, c, d = np.split(z, 4, axis=1)
        bins[:, 0::2] = complex_fft(np.concatenate([a + c, b + d], axis=1), roots[::2])
        bins[:, 1::4] = complex_fft(rotate((a - c) - times_i(b - d), roots, 1), roots[::4])
        bins[:, 3::4] = complex_fft(rotate((a - c) + times_i(b - d), roots, 3), roots[::4])
        return bins
    radix = smallest_factor(size)
    for j, part in enumerate(prime_dft(np.split(z, radix, axis=1), roots[:: size // radix])):
        bins[:, j::radix] = complex_fft(rotate(part, roots, j), roots[::radix])
    return bins


def prime_dft(parts: list[Floats], roots: Floats) -> list[Floats]:
    """The DFT across `parts`, pairing each part with its mirror image."""
    radix, first = len(parts), parts[0]
    if radix == 2:
        return [first + parts[1], first - parts[1]]
    outputs = np.arange(1, radix // 2 + 1)
    total, cosines, sines = first, first[:, None], np.zeros_like(first[:, None])
    for m in outputs:
        pair_sum, difference = parts[m] + parts[-m], parts[m] - parts[-m]
        cos, sin = roots[outputs * m % radix].T[..., None, None]
        total = total + pair_sum
        cosines = cosines + pair_sum[:, None] * cos
        sines = sines + difference[:, None] * sin
    lower, upper = cosines + times_i(sines), cosines - times_i(sines)
    return [total, *lower.swapaxes(0, 1), *upper.swapaxes(0, 1)[::-1]]


def times_i(z: Floats) -> Floats:
    return np.stack([-z[1], z[0]])


def rotate(z: Floats, roots: Floats, speed: int) -> Floats:
    """Multiply value n by root number speed * n."""
    cos, sin = roots[speed * np.arange(z.shape[1])].T[..., None]
    return np.stack([z[0] * cos - z[1] * sin, z[0] * sin + z[1] * cos])
