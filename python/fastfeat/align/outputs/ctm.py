"""CTM files: a name, a channel, a start, a duration, a label and perhaps a confidence a line."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from fastfeat import _core
from fastfeat._base.errors import InputError
from fastfeat._base.textfile import encode, fields, file_lines
from fastfeat.align.outputs.folder import Piece
from fastfeat.align.recordings import AlignedRecording
from fastfeat.align.results import Interval

CTM_FILES = ("words.ctm", "phones.ctm")


def ctm_lines(name: str, channel: str, intervals: Iterable[Any], decimals: int = 3) -> bytes:
    """Each interval is a tuple of a label, a start, an end and perhaps a confidence."""
    return _core.ctm_lines(encode(f"{name} {channel} "), intervals, decimals)


def recording_ctm(
    aligned: AlignedRecording, names: Sequence[str] = CTM_FILES, decimals: int = 3
) -> list[Piece]:
    """Sorted by recording, channel and time, as scoring tools want."""
    recording, (words, phones) = aligned.recording, names
    lines: dict[tuple[str, str], list[Any]] = defaultdict(list)
    for turn in aligned.turns:
        channel = recording.ctm_channel or str(turn.channel + 1)
        lines[words, channel] += turn.said
        lines[phones, channel] += turn.phones
    pieces = []
    for (name, channel), intervals in lines.items():
        intervals.sort(key=lambda each: each.start)
        data = ctm_lines(recording.ctm_name, channel, intervals, decimals)
        pieces.append(Piece(name, data, (encode(recording.ctm_name), encode(channel))))
    return pieces


def read_ctm(path: Path, name: str) -> list[Interval]:
    """The lines of one utterance or recording."""
    intervals = []
    for number, line in file_lines(path):
        if (words := fields(line))[0] == name:
            try:
                start, duration = float(words[2]), float(words[3])
                intervals.append(Interval(words[4], start, start + duration))
            except (IndexError, ValueError):
                raise InputError(f"{path}:{number}: this is not a line of a CTM file.") from None
    return intervals
