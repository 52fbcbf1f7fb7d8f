"""What is in a Kaldi archive or its scp."""

import contextlib
import math
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from fastfeat._base.errors import FastfeatError, InputError
from fastfeat.inspection.corpora import Description, commonest_first
from fastfeat.io.audio.clip import Audio
from fastfeat.io.objects.kinds import DECODERS
from fastfeat.io.tables.entries import Loader, open_table_file, script_lines
from fastfeat.io.tables.reader import read_table
from fastfeat.io.tables.specifiers import parse_rspecifier

MOST_ENTRIES = 5000  # Of a longer scp, only so many are loaded.

_Entries = Iterator[tuple[str, Any]]  # An error stands in for a value that cannot be read.


def _archive_entries(specifier: str) -> _Entries:
    """After damage, the next entry cannot be found."""
    key = None
    try:
        with read_table(specifier) as table:
            for key, value in table:
                yield key, value
    except FastfeatError as error:
        if key is None:
            raise
        yield f"after {key}", error


def _script_entries(locations: list[tuple[str, str]], allow_pipes: bool) -> _Entries:
    with contextlib.closing(Loader(DECODERS["auto"], allow_pipes)) as loader:
        for key, location in locations:
            try:
                yield key, loader.load(location)
            except FastfeatError as error:
                yield key, error


def _problem(array: Any) -> tuple[str, str] | None:
    if not array.size:
        return "empty", "It has no values."
    if not np.isfinite(array).all():
        return "not_finite", "It holds NaN or infinite values."
    return None


def describe_archive(specifier: str, check: bool, allow_pipes: bool) -> Description:
    """An archive has no index, and so is read whole."""
    parsed, listed = parse_rspecifier(specifier), None
    if parsed.is_archive:
        entries = _archive_entries(specifier)
    else:
        with open_table_file(parsed.source, allow_pipes=True) as file:  # The user typed it.
            listed = [(key, place) for key, place, _ in script_lines(file, parsed.source)]
        step = 1 if check else max(math.ceil(len(listed) / MOST_ENTRIES), 1)
        entries = _script_entries(listed[::step], allow_pipes)
    types, lengths = [], []
    dimensions: list[int] = []
    keys: Counter[str] = Counter()
    unreadable: dict[str, str] = {}
    problems: dict[str, dict[str, str]] = {"empty": {}, "not_finite": {}}
    for key, value in entries:
        if isinstance(value, FastfeatError):
            unreadable[key] = str(value)
            continue
        is_audio = isinstance(value, Audio)
        array = value.samples.T if is_audio else value
        shape = "audio" if is_audio else "matrix" if array.ndim == 2 else "vector"
        keys[key] += 1
        types.append(f"{array.dtype} {shape}")
        lengths.append(len(array))
        dimensions += array.shape[1:] if array.size else ()
        if check and (problem := _problem(array)):
            problems[problem[0]][key] = problem[1]
    if unreadable and not lengths:
        raise InputError(
            f"{parsed.source} has no entry that can be read: {min(unreadable.values())}"
        )
    count = len(lengths) if listed is None else len(listed)
    read = len(lengths) + len(unreadable) * (listed is not None)
    description = {
        "kind": "archive",
        "entries": count,
        "sampled": read < count,
        "entries_read": read,
        "types": commonest_first(types),
        "dimensions": commonest_first(dimensions),
        "frames": round(sum(lengths) * count / max(read, 1)),
        "shortest": min(lengths, default=0),
        "longest": max(lengths, default=0),
        "unreadable": unreadable,
    }
    if check:
        repeated = {key: f"It occurs {times} times." for key, times in keys.items() if times > 1}
        description["problems"] = problems | {"duplicated": repeated}
    return description
