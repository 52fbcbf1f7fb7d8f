"""The outputs that gather a recording's utterances: its CTM lines and its TextGrid.

Utterances are aligned in their speakers' order, so their times wait in a file until all are known.
"""

import contextlib
import itertools
import pickle
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from fastfeat._base import files
from fastfeat._base.errors import FastfeatError
from fastfeat._base.textfile import encode, fields
from fastfeat.align.ctm import recording_lines
from fastfeat.align.engine.intervals import Alignment, FrameTiers, Interval
from fastfeat.align.lang_form.textgrid import write_textgrid
from fastfeat.datadir import layout
from fastfeat.datadir.layout import IdMap
from fastfeat.io.audio.probe import probe
from fastfeat.io.audio.segments import Segment, parse_segment
from fastfeat.io.tables.specifiers import parse_location

RECORDING_CTMS = ("words_recording.ctm", "phones_recording.ctm")
_UTTERANCES_IN_A_JOB = 256


class Recording(NamedTuple):
    name: str
    file: str  # What CTM files call it.
    channel: str  # Empty if its segments say.
    audio: str  # Its entry in wav.scp, if it has one.
    offsets: list[int]  # Where each utterance's tiers wait.
    segments: list[str]  # Each utterance's line in `segments`, if there is such a file.
    textgrid: Path | None = None


class RecordingJob(NamedTuple):
    waiting: Path
    frame_shift: float
    recordings: list[Recording]


def list_recordings(tables: Mapping[str, IdMap], offsets: Mapping[str, int]) -> list[Recording]:
    """In the order of the CTM files."""
    segments, sides = tables.get("segments"), tables.get("reco2file_and_channel", {})
    members: dict[str, list[str]] = {}
    for key in offsets:
        members.setdefault(layout.first_word(segments[key]) if segments else key, []).append(key)
    recordings = []
    for name, keys in members.items():
        side = fields(sides.get(name, ""))
        file, channel = side if len(side) == 2 else (name, "")
        audio = tables.get("wav.scp", {}).get(name, "")
        lines = [segments[key] for key in keys] if segments else []
        recordings.append(Recording(name, file, channel, audio, [offsets[k] for k in keys], lines))
    return sorted(recordings, key=lambda each: encode(each.file))


def batches_of_files(recordings: Iterable[Recording]) -> list[list[Recording]]:
    """The channels of one file stay together."""
    batches: list[list[Recording]] = []
    count = _UTTERANCES_IN_A_JOB
    for _, sides in itertools.groupby(recordings, lambda each: each.file):
        if count >= _UTTERANCES_IN_A_JOB:
            batches.append([])
            count = 0
        for recording in sides:
            batches[-1].append(recording)
            count += len(recording.offsets)
    return batches


def _read_tiers(waiting: BinaryIO, offset: int) -> FrameTiers:
    waiting.seek(offset)
    return pickle.load(waiting)


def _write_textgrid(recording: Recording, parts: list[tuple[float, Alignment]]) -> None:
    assert recording.textgrid
    duration = 0.0
    if recording.audio and parse_location(recording.audio).is_file:
        with contextlib.suppress(FastfeatError):  # Features are enough to align.
            duration = probe(recording.audio).duration
    with files.blaming(recording.textgrid):
        write_textgrid(recording.textgrid, parts, duration)


def finish_recordings(job: RecordingJob) -> dict[str, bytes]:
    """Write the TextGrids that are asked for. Returns what to append to each CTM file."""
    shift = job.frame_shift
    timed: dict[str, dict[tuple[str, str], list[Interval]]] = {name: {} for name in RECORDING_CTMS}
    with files.blaming(job.waiting), open(job.waiting, "rb") as waiting:
        for recording in job.recordings:
            utterances = [_read_tiers(waiting, offset) for offset in recording.offsets]
            segments = list(map(parse_segment, recording.segments))
            for tiers, segment in zip(utterances, segments, strict=False):
                side = recording.file, recording.channel or str((segment.channel or 0) + 1)
                for name, tier in zip(RECORDING_CTMS, tiers, strict=True):
                    timed[name].setdefault(side, []).extend(tier.intervals(shift, segment.start))
            if recording.textgrid:
                parts = []
                whole = [Segment(recording.name, 0.0, -1, None)]
                for tiers, segment in zip(utterances, segments or whole, strict=True):
                    words, phones = tiers.words.intervals(shift), tiers.phones.intervals(shift)
                    alignment = Alignment(words, phones, np.zeros(0, np.int32), 0.0, [])
                    parts.append((segment.start, alignment))
                _write_textgrid(recording, parts)
    additions = {}
    for name, sides in timed.items():
        ordered = sorted(sides, key=lambda side: list(map(encode, side)))
        lines = [line for side in ordered for line in recording_lines(*side, sides[side])]
        additions[name] = encode("".join(lines))
    return additions
