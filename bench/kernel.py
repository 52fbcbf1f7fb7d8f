"""The kernel against asrfront, the fastest peer, with each wide instruction set.

A process keeps the set that it first chose, so each gets a process of its own.
"""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

import fastfeat
from bench import inputs
from bench.measure import Row, race, set_label, wide_sets


def _row(work: str, samples: np.ndarray, ours: Callable, theirs: Callable) -> Row:
    calls = {"ours": lambda: ours(samples), "asrfront": lambda: theirs(samples)}
    times, frames = race(calls, rounds=40, pick=min), len(ours(samples))
    ns = {name: best * 1e9 / frames for name, best in times.items()}
    return Row(work, ns["ours"], "ns/frame", "asrfront", ns["asrfront"], "best of many")


def _rows() -> Iterator[Row]:
    import asrfront

    fbank, whisper = fastfeat.Fbank(num_mel_bins=80, dither=0), fastfeat.WhisperMel()
    for seconds in (30, 1, 300):
        samples = inputs.speech(seconds)
        yield _row(f"fbank, {seconds} s", samples, fbank, asrfront.sensevoice.fbank_raw)
    samples, log_mel = inputs.speech(30), asrfront.whisper.log_mel
    yield _row("Whisper's log-mel, 30 s", samples.astype(np.float32) / 32768, whisper, log_mel)
    yield _row("Whisper's log-mel, 30 s, from int16", samples, whisper, log_mel)


def measure(scratch: Path) -> Iterator[Row]:
    for name in wide_sets():
        command = [sys.executable, "-m", "bench.kernel"]
        printed = subprocess.check_output(command, env={**os.environ, "FASTFEAT_ISA": name})
        for work, *rest in json.loads(printed):
            yield Row(work + set_label(name), *rest)


if __name__ == "__main__":
    print(json.dumps(list(_rows())))
