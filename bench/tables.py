"""Reading archives, in order and at random, against kaldiio and kaldi_native_io."""

import random
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path

import kaldi_native_io as native
import kaldiio

import fastfeat
from bench import inputs
from bench.measure import Row, race

UTTERANCES = 1000


def _readers(ark: Path, scp: Path, keys: list[str]) -> dict[str, dict[str, Callable[[], object]]]:
    def drain(entries: object) -> None:
        deque(entries, maxlen=0)

    def look_up(table: object) -> None:
        drain(map(table.__getitem__, keys))

    return {
        "in order": {
            "ours": lambda: drain(fastfeat.read_table(f"ark:{ark}")),
            "kaldiio": lambda: drain(kaldiio.load_ark(str(ark))),
            "kaldi_native_io": lambda: drain(native.SequentialFloatMatrixReader(f"ark:{ark}")),
        },
        "at random": {
            "ours": lambda: look_up(fastfeat.open_table(f"scp:{scp}")),
            "kaldiio": lambda: look_up(kaldiio.load_scp(str(scp), max_cache_fd=16)),
            "kaldi_native_io": lambda: look_up(native.RandomAccessFloatMatrixReader(f"scp:{scp}")),
        },
    }


def measure(scratch: Path) -> Iterator[Row]:
    ark, scp = scratch / "feats.ark", scratch / "feats.scp"
    keys = [f"utterance-{number:05}" for number in range(UTTERANCES)]
    for extractor in (fastfeat.Mfcc(), fastfeat.Fbank(num_mel_bins=80)):
        for compress in (False, True):
            with fastfeat.write_table(f"ark,scp:{ark},{scp}", compress=compress) as archive:
                for number, key in enumerate(keys):
                    archive[key] = extractor(inputs.speech(2 + number % 9, number * 7919))
            for order, calls in _readers(
                ark, scp, random.Random(0).sample(keys, len(keys))
            ).items():
                times = {name: s * 1e6 / UTTERANCES for name, s in race(calls, rounds=15).items()}
                ours, peer = times.pop("ours"), min(times, key=times.__getitem__)
                form = "compressed" if compress else "plain"
                work = f"read {form} {extractor.dim}-dim features {order}"
                yield Row(work, ours, "µs/matrix", peer, times[peer], "the faster peer")
