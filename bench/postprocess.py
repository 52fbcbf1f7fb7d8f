"""Resampling against soxr, and CMVN against the same sums in numpy."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import fastfeat
from bench import inputs
from bench.measure import Row, race

SECONDS = 30


def _resampling(rate: int) -> Row:
    import soxr

    samples = fastfeat.resample(inputs.speech(SECONDS), inputs.RATE, rate)
    ours, theirs = (partial(f, samples, rate, 16000) for f in (fastfeat.resample, soxr.resample))
    times = race({"ours": ours, "soxr": theirs})
    ns = {name: seconds * 1e7 / SECONDS for name, seconds in times.items()}
    work, note = f"resample {rate / 1000:g} to 16 kHz", "soxr's default filter is sharper"
    return Row(work, ns["ours"], "ns/frame", "soxr", ns["soxr"], note)


def _cmvn() -> Iterator[Row]:
    frames = fastfeat.fbank(inputs.speech(SECONDS), num_mel_bins=80)
    stats, mean, scale = fastfeat.cmvn_stats(frames), frames.mean(axis=0), 1 / frames.std(axis=0)
    pairs = {
        "cmvn_stats, 80 bins": {
            "ours": lambda: fastfeat.cmvn_stats(frames),
            "numpy": lambda: [x.sum(axis=0, dtype=np.float64) for x in (frames, frames * frames)],
        },
        "apply_cmvn, 80 bins": {
            "ours": lambda: fastfeat.apply_cmvn(frames, stats, norm_vars=True),
            "numpy": lambda: (frames - mean) * scale,
        },
    }
    for work, calls in pairs.items():
        ns = {name: seconds * 1e9 / len(frames) for name, seconds in race(calls).items()}
        yield Row(work, ns["ours"], "ns/frame", "numpy", ns["numpy"])
    cepstra = fastfeat.mfcc(inputs.speech(SECONDS))
    seconds = race({"ours": lambda: fastfeat.sliding_cmvn(cepstra)})["ours"]
    yield Row("sliding_cmvn, 13 columns", seconds * 1e9 / len(cepstra), "ns/frame")


def measure(scratch: Path) -> Iterator[Row]:
    yield from map(_resampling, (48000, 44100))
    yield from _cmvn()
