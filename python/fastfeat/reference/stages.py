"""A plan, stage by stage. Arrays are (values, frames): a column is what one SIMD lane holds.

Every operation is one float32 operation of the core, in the same order.
"""

import numpy as np
from numpy import float32 as f32
from numpy.typing import NDArray

from fastfeat.features.plan import Floats, Log, Noise, Plan, split_mix
from fastfeat.features.sinc import TAP_GROUP, SincFilter
from fastfeat.reference.fft import power_spectrum, real_fft

Indices = NDArray[np.int64]

_GOLDEN_RATIO = 0x9E3779B97F4A7C15
_VALUES_AT_ONCE = 1 << 18


def run(plan: Plan, signal: Floats, seed: int = 0, scale: float = 1.0) -> Floats:
    signal = np.concatenate([signal[:1], signal[1:] - f32(plan.signal_preemphasis) * signal[:-1]])
    features = np.empty((plan.num_frames(len(signal)), plan.dim), f32)
    step = _VALUES_AT_ONCE // plan.fft_size
    for first in range(0, len(features), step):
        numbers = np.arange(first, min(first + step, len(features)))
        frames = cut_frames(plan, signal, numbers) * f32(scale)
        if noise := plan.noise:
            frames = frames + dither(noise, seed, numbers)
        features[numbers] = frame_features(plan, frames).T
    return features


def frame_features(plan: Plan, frames: Floats) -> Floats:
    if plan.remove_dc:
        frames = frames - total(frames) / f32(len(frames))
    previous = np.concatenate([frames[:1], frames[:-1]])
    windowed = (frames - f32(plan.preemphasis) * previous) * plan.window[:, None]
    values = spectrum(plan, windowed)
    if plan.filterbank is not None:
        values = multiply(plan.filterbank, values)
    if plan.log:
        values = compress(plan.log, values)
    if plan.output is not None:
        values = multiply(plan.output, values)
    if plan.energy:
        source = frames if plan.energy.raw else windowed
        values[plan.energy.column] = log(np.maximum(total(source * source), f32(plan.energy.floor)))
    return values


def cut_frames(plan: Plan, signal: Floats, numbers: Indices) -> Floats:
    size = len(signal)
    times = plan.offset + numbers * plan.shift + np.arange(len(plan.window))[:, None]
    if plan.edges == "zeros" or not size:
        return np.append(signal, f32(0))[np.where((times >= 0) & (times < size), times, size)]
    # Kaldi repeats the edge sample; numpy's "reflect" does not.
    repeat = plan.edges == "symmetric"
    period = max(2 * (size - 1 + repeat), 1)
    times %= period
    return signal[np.where(times < size, times, period - repeat - times)]


def dither(noise: Noise, seed: int, numbers: Indices) -> Floats:
    stream = split_mix(np.array([seed], np.uint64))
    keys = split_mix(stream + numbers.astype(np.uint64) * np.uint64(_GOLDEN_RATIO))
    mask, multiplier = keys.astype(np.uint32), (keys >> np.uint64(32)).astype(np.uint32) | 1
    words = (mask ^ noise.salts[:, None]) * multiplier
    words = (words ^ (words >> 16)) * np.uint32(_GOLDEN_RATIO >> 32)
    a, b, c, d = (((words >> shift) & 255).astype(f32) for shift in (0, 8, 16, 24))
    bell = a - b + c - d
    return bell * (f32(noise.linear) + f32(noise.cubic) * (bell * bell))


def total(values: Floats) -> Floats:
    """The sum of each column, as four interleaved partial sums."""
    sums = np.zeros((4, values.shape[1]), f32)
    for start in range(0, len(values), 4):
        group = values[start : start + 4]
        sums[: len(group)] += group
    return (sums[0] + sums[1]) + (sums[2] + sums[3])


def spectrum(plan: Plan, windowed: Floats) -> Floats:
    padded = np.pad(windowed, ((0, plan.fft_size - len(windowed)), (0, 0)))
    if plan.spectrum == "complex":
        re, im = real_fft(padded, plan.roots)[:, : plan.fft_size // 2 + 1]
        # Kaldi's packing: the last bin is real, and takes the place of the first one's zero.
        im[0] = re[-1]
        return np.stack([re[:-1], im[:-1]], axis=1).reshape(plan.fft_size, -1) + f32(0)  # No -0.
    power = power_spectrum(padded, plan.roots)
    return power if plan.spectrum == "power" else np.sqrt(power)


def multiply(matrix: Floats, values: Floats) -> Floats:
    """matrix @ values, with each sum taken from its first term to its last."""
    sums = np.zeros((len(matrix), values.shape[1]), f32)
    for weights, row in zip(matrix.T, values, strict=True):
        used = np.flatnonzero(weights)
        sums[used] += weights[used, None] * row
    return sums


def compress(how: Log, values: Floats) -> Floats:
    values = values + f32(how.add)
    floored = np.where(values < f32(how.threshold), f32(how.floor), values)
    return f32(how.scale) * log(floored) + f32(how.offset)


def log(x: Floats) -> Floats:
    """With x = m * 2**e and m in [sqrt(1/2), sqrt(2)): e log 2 + 2 atanh((m - 1) / (m + 1))."""
    exponent = (x.view(np.int32) - np.sqrt(f32(0.5)).view(np.int32)) >> 23
    m = np.ldexp(x, -exponent)
    s = (m - 1) / (m + 1)
    s2 = s * s
    log_m = s * (f32(2.00000083) + s2 * (f32(0.666440785) + s2 * f32(0.415177047)))
    return exponent.astype(f32) * f32(np.log(2)) + log_m


def exp(x: Floats) -> Floats:
    """With x = n log 2 + rest: 2**n times the Taylor series of the rest."""
    x = x.clip(f32(-87), f32(88))
    twos = np.rint(x * f32(1.44269504))
    rest = (x - twos * f32(0.693359375)) - twos * f32(-2.12194440e-4)
    series = np.ones_like(x)
    for n in range(7, 0, -1):
        series = 1 + rest * (f32(1) / f32(n)) * series
    return np.ldexp(series, twos.astype(np.int32))


def resample(signal: Floats, sinc: SincFilter) -> Floats:
    """Each output sample is a dot product, taken as eight interleaved partial sums."""
    steps, phases = np.divmod(np.arange(sinc.output_size(len(signal))), len(sinc.firsts))
    taps = sinc.weights.shape[1]
    padded = np.pad(signal, taps + 1)
    firsts = steps * sinc.step + sinc.firsts[phases] + taps + 1
    sums = np.zeros((TAP_GROUP, len(firsts)), f32)
    for tap in range(taps):
        sums[tap % TAP_GROUP] += padded[firsts + tap] * sinc.weights[phases, tap]
    folded = sums[:4] + sums[4:]
    return (folded[0] + folded[2]) + (folded[1] + folded[3])
