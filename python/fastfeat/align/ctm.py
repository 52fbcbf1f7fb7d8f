"""CTM files: a name, a channel, a start, a duration and a label on each line."""

from collections.abc import Iterable
from pathlib import Path

from fastfeat._base.errors import InputError
from fastfeat._base.textfile import fields, file_lines
from fastfeat.align.engine.intervals import Interval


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


def recording_lines(file: str, channel: str, intervals: Iterable[Interval]) -> list[str]:
    """In order of time, as scoring tools want, even where utterances overlap."""
    return [
        f"{file} {channel} {start:.2f} {end - start:.2f} {label}\n"
        for label, start, end in sorted(intervals, key=lambda each: each.start)
    ]
