"""lhotse's cuts: for each utterance its recording, its supervision and its features.

The features are numpy files, the one kind of storage that lhotse reads with no further package.
"""

import gzip
import json
import math
import os
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple, cast

from fastfeat._base.files import absolute
from fastfeat._base.locations import Url
from fastfeat._base.output_dir import OutputDir
from fastfeat._base.textfile import in_byte_order
from fastfeat.corpus.features import AudioFacts
from fastfeat.corpus.perturb import Copy
from fastfeat.corpus.recipe import Recipe
from fastfeat.corpus.records import Corpus, Utterance
from fastfeat.corpus.resume import ShardRecord
from fastfeat.corpus.sinks.features import NpySink

CUTS = "cuts.jsonl.gz"

_LHOTSE_TYPES = {"fbank": "kaldi-fbank", "mfcc": "kaldi-mfcc", "whisper": "whisper-fbank"}

Values = dict[str, Any]


class LhotseSink(NpySink):
    format = "lhotse"


class _Stored(NamedTuple):
    """What a worker found and wrote for an utterance."""

    name: str
    frames: int
    seconds: float


def write_cuts(
    out: OutputDir, folder: Path, corpus: Corpus, recipe: Recipe, records: list[ShardRecord]
) -> None:
    """`folder` is that of the features."""
    with out.open(CUTS) as file, gzip.GzipFile("", "wb", 3, cast(Any, file), mtime=0) as packed:
        for cut in _cuts(str(absolute(folder)), corpus, recipe, records):
            packed.write(json.dumps(cut).encode() + b"\n")


def _feature_type(recipe: Recipe) -> str:
    """lhotse mixes features by their type, so only its own values may go under its names."""
    extractor, kind = recipe.extractor, recipe.feature_type
    is_unit = getattr(extractor, "unit_scale", kind == "whisper")
    is_scaled = math.isclose((extractor.scale or 1) * (1 if is_unit else 32768), 1, rel_tol=1e-3)
    is_log = getattr(extractor, "use_log_fbank", True)
    is_centred = getattr(extractor, "subtract_mean", False)
    is_plain = is_log and not (is_centred or recipe.needs_finishing or recipe.pitch)
    return (
        _LHOTSE_TYPES[kind]
        if is_scaled and is_plain and kind in _LHOTSE_TYPES
        else f"fastfeat-other-{kind}"
    )


def _cuts(
    folder: str, corpus: Corpus, recipe: Recipe, records: list[ShardRecord]
) -> Iterator[Values]:
    copies = recipe.perturbation.copies
    originals = {c.prefix + each.key: (each, c) for each in corpus.utterances for c in copies}
    stored: dict[str, _Stored] = {}
    audio: dict[str, AudioFacts] = {}
    for each in records:
        stored |= zip(each.keys, map(_Stored, each.files, each.frames, each.seconds), strict=True)
        audio |= each.audio
    rate = round(recipe.extractor.sample_frequency)
    hop = round(recipe.seconds_per_frame * rate)
    common = {
        "type": _feature_type(recipe),
        "num_features": recipe.dim,
        "frame_shift": hop / rate,
        "sampling_rate": rate,
        "storage_type": "numpy_files",
        "storage_path": folder,
    }
    for key in in_byte_order(stored):
        (utterance, copy), (name, frames, seconds) = originals[key], stored[key]
        channel = _channel(utterance, recipe)
        recording = _recording(utterance, copy, recipe, audio[utterance.key], channel is None)
        first = round(utterance.segment.start / copy.speed * rate) if utterance.segment else 0
        length = min(round(seconds * rate), recording["num_samples"] - first)
        # lhotse derives the number of frames from the duration, as Kaldi does without snip_edges.
        shortest = frames * hop - hop // 2
        length = min(max(length, shortest), shortest + hop - 1)
        recording["num_samples"] = max(recording["num_samples"], first + length)
        recording["duration"] = recording["num_samples"] / rate

        place = {"start": first / rate, "duration": length / rate}
        owner, channel = {"recording_id": recording["id"]}, channel or 0
        supervision = {
            "id": key,
            **owner,
            "start": 0,
            "duration": length / rate,
            "channel": channel,
        }
        if utterance.text is not None:
            supervision["text"] = utterance.text
        if utterance.speaker:
            supervision["speaker"] = copy.prefix + utterance.speaker
        own = {"num_frames": frames, "storage_key": name, "channels": channel}
        yield {
            "id": key,
            **place,
            "channel": channel,
            "supervisions": [supervision],
            "features": common | place | owner | own,
            "recording": recording,
            "type": "MonoCut",
        }


def _channel(utterance: Utterance, recipe: Recipe) -> int | None:
    """None if all are mixed."""
    if utterance.segment and utterance.segment.channel is not None:
        return utterance.segment.channel
    return None if recipe.mix_down else max(recipe.utterance.channel, 0)


def _recording(
    utterance: Utterance, copy: Copy, recipe: Recipe, audio: AudioFacts, mixes: bool
) -> Values:
    rate = round(recipe.extractor.sample_frequency)
    source = _source(utterance, audio, mixes and audio.channels > 1)
    changes: dict[str, Values] = {}
    if audio.rate != rate:
        changes["Resample"] = {"source_sampling_rate": audio.rate, "target_sampling_rate": rate}
    if copy.speed != 1:
        changes["Speed"] = {"factor": copy.speed}
    if recipe.perturbation.volume:
        changes["Volume"] = {"factor": recipe.perturbation.gain(copy, utterance)}
    transforms = [{"name": name, "kwargs": arguments} for name, arguments in changes.items()]
    return {
        "id": copy.prefix + utterance.recording,
        "sources": [source],
        "sampling_rate": rate,
        "num_samples": round(audio.seconds / copy.speed * rate),
        "channel_ids": source["channels"],
        **({"transforms": transforms} if transforms else {}),
    }


def _source(utterance: Utterance, audio: AudioFacts, mixes: bool) -> Values:
    """What lhotse cannot open, or mix down, comes through a command of ours."""
    entry = utterance.entry
    is_file = not (isinstance(entry, Url) or entry.endswith("|"))
    entry = os.path.abspath(entry) if is_file else entry
    if mixes or not audio.is_plain:
        flags = "--print-args=false --mix-down" if mixes else "--print-args=false"
        kind, source = "command", f"fastfeat wav-copy {flags} -- {shlex.quote(str(entry))} -"
    elif entry.endswith("|"):
        kind, source = "command", entry[:-1].rstrip()
    else:
        kind, source = "file" if is_file else "url", str(entry)
    return {"type": kind, "channels": list(range(1 if mixes else audio.channels)), "source": source}
