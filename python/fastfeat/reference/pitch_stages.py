"""Pitch, stage by stage. Every operation is one operation of the core, in the same order."""

import numpy as np
from numpy import float32 as f32
from numpy.typing import NDArray

from fastfeat.features.pitch_plan import Extent, ProcessingPlan, States, TrackerPlan
from fastfeat.features.plan import Floats
from fastfeat.reference.stages import Indices, dither, exp, log, resample

Doubles = NDArray[np.float64]

# The layout of the core's search: see `cheapest_ways_in`.
ANCHORS, GROUP, BLOCK_UNIT = 16, 4, 32
_FRAMES_AT_ONCE = 1024


def track(plan: TrackerPlan, samples: Floats, scale: float = 1.0) -> Floats:
    """(frames, 2): the NCCF, and the pitch in Hz."""
    extent, states = plan.extent(len(samples)), plan.states
    if not extent.frames:
        return np.zeros((0, 2), f32)
    signal = resample(samples, plan.lowpass._replace(weights=plan.lowpass.weights * f32(scale)))
    ballast = ballasts(plan, signal, extent)
    costs = np.empty((extent.frames, len(states.hertz)), f32)
    nccf = np.empty_like(costs)
    for first in range(0, extent.frames, _FRAMES_AT_ONCE):
        numbers = np.arange(first, min(first + _FRAMES_AT_ONCE, extent.frames))
        products, norms = correlate(plan, cut_frames(plan, signal, numbers))
        ballasted = interpolate(states, divide_by_root(products, norms + ballast[numbers])).T
        costs[numbers] = (1 - ballasted) + ballasted * states.handicaps
        nccf[numbers] = interpolate(states, divide_by_root(products, norms)).T
    path = best_path(costs, states.step_cost)
    return np.stack([nccf[np.arange(extent.frames), path], states.hertz[path]], axis=1)


def running_sums(values: Floats | Doubles) -> Doubles:
    """Element n is the sum of the first n values, added one by one."""
    return np.concatenate([[0.0], np.cumsum(values, dtype=float)])


def ballasts(plan: TrackerPlan, signal: Floats, extent: Extent) -> Floats:
    sums, squares = running_sums(signal), running_sums(signal.astype(float) ** 2)

    def variance(counts: Indices) -> Doubles:
        mean = sums[counts] / np.maximum(counts, 1)
        return squares[counts] / np.maximum(counts, 1) - mean * mean

    numbers = np.arange(extent.frames)
    if plan.ballast.online:
        samples_seen = np.minimum(plan.offset + numbers * plan.shift + plan.span, extent.size)
    else:
        early, whole = variance(np.array([extent.early_size, extent.size]))
        poor = abs(early - whole) > 0.01 * (early + whole)
        revised = poor and extent.early_frames < plan.ballast.revised_below
        early_frames = 0 if revised else extent.early_frames
        samples_seen = np.where(numbers < early_frames, extent.early_size, extent.size)
    energy = variance(samples_seen) * plan.window
    return (energy * energy * float(f32(plan.ballast.factor))).astype(f32)


def cut_frames(plan: TrackerPlan, signal: Floats, numbers: Indices) -> Floats:
    """(span, frames), pre-emphasised, less the mean of the window."""
    starts = plan.offset + numbers * plan.shift
    times = starts + np.arange(plan.span)[:, None]
    previous = signal.take(np.maximum(times - 1, starts), mode="clip")
    emphasised = signal.take(times, mode="clip") - f32(plan.preemphasis) * previous
    frames = np.where((times >= 0) & (times < len(signal)), emphasised, f32(0))
    total = np.cumsum(frames[: plan.window] - frames[0], axis=0)[-1]
    return frames - (frames[0] + total / f32(plan.window))


def correlate(plan: TrackerPlan, frames: Floats) -> tuple[Floats, Floats]:
    """For each lag: the window's product with its lagged copy, and that of their energies."""
    window, lags = plan.window, plan.first_lag + np.arange(plan.lags)
    products = np.zeros((plan.lags, frames.shape[1]), f32)
    for i in range(window):
        products += frames[i] * frames[i + lags]
    # Cut into pieces of a window's length, a lagged window is the tail of one piece and the head
    # of the next.
    squares = np.pad(frames * frames, ((0, window - plan.span % window), (0, 0)))
    pieces = squares.reshape(-1, window, frames.shape[1])
    tails = np.cumsum(pieces[:, ::-1], axis=1)[:, ::-1].reshape(squares.shape)
    shifted = np.pad(pieces[:, :-1], ((0, 0), (1, 0), (0, 0)))
    heads = np.cumsum(shifted, axis=1).reshape(squares.shape)
    return products, tails[0] * (tails[lags] + heads[lags + window])


def divide_by_root(products: Floats, norms: Floats) -> Floats:
    return np.divide(products, np.sqrt(norms), out=np.zeros_like(products), where=norms > 0)


def interpolate(states: States, nccf: Floats) -> Floats:
    values = np.zeros((len(states.hertz), nccf.shape[1]), f32)
    for tap, weights in enumerate(states.weights.T):
        values += nccf[states.firsts + tap] * weights[:, None]
    return values


def best_path(costs: Floats, step_cost: float) -> Indices:
    """Viterbi. Each row of `costs` becomes that of the best paths to its frame."""
    states = np.arange(costs.shape[1])
    jumps = ((states[:, None] - states) ** 2).astype(f32) * f32(step_cost)
    before = np.zeros(len(states), f32)
    for row in costs:
        row += cheapest_ways_in(jumps, before)
        row -= row.min()
        before = row
    path = [before.argmin()]
    for row in costs[-2::-1]:
        path.append((jumps[path[-1]] + row).argmin())
    return np.array(path[::-1])


def cheapest_ways_in(jumps: Floats, before: Floats) -> Floats:
    """(jumps + before).min(axis=1), up to rounding.

    A higher state never has a lower best predecessor. So only the middle anchor tries every
    predecessor. The other anchors try the groups on their own side of its winner, and each block
    of states between two anchors tries the groups between their two winners.
    """
    count = len(before)
    block = -(-count // ((ANCHORS - 1) * BLOCK_UNIT)) * BLOCK_UNIT
    anchors = np.minimum(np.arange(ANCHORS) * block, count - 1)
    below, above = np.split(jumps[anchors] + before, 2)
    divide = above[0].argmin() // GROUP * GROUP
    found = [below[:, : divide + GROUP].argmin(axis=1), divide + above[:, divide:].argmin(axis=1)]
    winners = (np.concatenate(found) // GROUP * GROUP).tolist()
    best = np.empty_like(before)
    for number, first in enumerate(range(0, count, block)):
        low, high = sorted(winners[number : number + 2])
        rows, tried = slice(first, first + block), slice(low, high + GROUP)
        best[rows] = (jumps[rows, tried] + before[tried]).min(axis=1)
    return best


def process(plan: ProcessingPlan, raw: Floats, seed: int) -> Floats:
    features = np.empty((len(raw), plan.dim), f32)
    if not len(raw):
        return features
    nccf, log_pitch = raw[:, 0].clip(f32(-1), f32(1)), log(np.ascontiguousarray(raw[:, 1]))
    numbers = np.arange(len(raw))
    if plan.pov_column >= 0:
        warped = exp(f32(0.15) * log((1 - nccf) + f32(1e-4))) - 1
        features[:, plan.pov_column] = f32(plan.pov_scale) * warped + f32(plan.pov_offset)
    if plan.normalised_column >= 0:
        means = weighted_means(plan, log_pitch, voicing_probability(nccf))
        features[:, plan.normalised_column] = f32(plan.pitch_scale) * (log_pitch - means)
    if plan.delta_column >= 0:
        noise = dither(plan.noise, seed, numbers)[0] if plan.noise else f32(0)
        noisy = slopes(log_pitch, plan.delta_window) + noise
        features[:, plan.delta_column] = f32(plan.delta_scale) * noisy
    if plan.raw_column >= 0:
        features[:, plan.raw_column] = log_pitch
    return np.pad(features, ((plan.delay, 0), (0, 0)), "edge")


def voicing_probability(nccf: Floats) -> Floats:
    a = abs(nccf)
    log_odds = f32(-5.2) + f32(5.4) * exp(f32(7.5) * (a - 1)) + f32(4.8) * a
    log_odds = log_odds - 2 * exp(-10 * a) + f32(4.2) * exp(20 * (a - 1))
    return f32(1) / (1 + exp(-log_odds))


def weighted_means(plan: ProcessingPlan, values: Floats, weights: Floats) -> Floats:
    numbers = np.arange(len(values), dtype=np.int64)
    begins = np.maximum(numbers - plan.left_context, 0)
    ends = np.minimum(numbers + plan.right_context + 1, len(values))
    sums, totals = running_sums(weights.astype(float) * values), running_sums(weights)
    return ((sums[ends] - sums[begins]) / (totals[ends] - totals[begins])).astype(f32)


def slopes(values: Floats, window: int) -> Floats:
    numbers = np.arange(len(values))
    sums, norm = np.zeros_like(values), f32(0)
    for k in range(1, window + 1):
        later, earlier = (values.take(numbers + step, mode="clip") for step in (k, -k))
        sums += f32(k) * (later - earlier)
        norm += f32(2 * k * k)
    return sums / norm
