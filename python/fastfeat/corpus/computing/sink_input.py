"""An utterance's features on their way to a sink."""

from typing import Any, NamedTuple

from fastfeat.features.plan import Floats
from fastfeat.io.objects.compressed import AUTOMATIC, encode_compressed
from fastfeat.io.objects.kinds import decode_buffers
from fastfeat.postprocess.cmvn import Stats, cmvn_stats


class Wanted(NamedTuple):
    """What is to be made of the features while they are still in the CPU's caches."""

    compressed: bool = False
    stats: bool = False
    keep_empty: bool = True  # Kaldi counts audio shorter than a frame as a success.


class Computed(NamedTuple):
    key: str
    frames: int
    seconds: float
    values: Floats | list[Any]  # The features, or the buffers of a compressed matrix.
    stats: Stats | None  # Of the values as a reader will get them.


def package(key: str, features: Floats, seconds: float, wanted: Wanted) -> Computed:
    values = encode_compressed(features, AUTOMATIC) if wanted.compressed else features
    stats = None
    if wanted.stats and len(features):
        stats = cmvn_stats(decode_buffers(values) if isinstance(values, list) else values)
    return Computed(key, len(features), seconds, values, stats)
