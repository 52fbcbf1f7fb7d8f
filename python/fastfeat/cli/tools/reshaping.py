"""paste-feats, select-feats and subsample-feats."""

import contextlib
import re
from typing import Annotated

import numpy as np

from fastfeat._base.declared import require, whole_number
from fastfeat._base.errors import InputError, OptionError
from fastfeat._base.matrices import Floats
from fastfeat.cli.command import tool
from fastfeat.cli.console import Console
from fastfeat.cli.tools.table_loop import SkipError, map_table, refuse_as_output
from fastfeat.io.objects.kinds import ENCODERS
from fastfeat.io.tables.entries import read_object, write_object
from fastfeat.io.tables.lookup import open_table
from fastfeat.io.tables.specifiers import is_table

_MOST_REPEATS = 10_000
_COLUMN_RANGE = re.compile(r"\s*([0-9]{1,9})(?:-([0-9]{1,9}))?\s*")


def _side_by_side(parts: list[Floats], tolerance: int) -> Floats:
    shortest, longest = min(map(len, parts)), max(map(len, parts))
    if not shortest:
        raise SkipError("An input has no frames.")
    if longest - shortest > tolerance:
        raise SkipError(
            f"The inputs have {shortest} to {longest} frames; `length_tolerance` is {tolerance}."
        )
    return np.hstack([part[:shortest] for part in parts])


@tool()
def paste_feats(
    console: Console,
    first: str,
    second: str,
    third: str,
    *more: str,
    length_tolerance: Annotated[int, "Cut to the shortest if lengths differ by at most this."] = 0,
    binary: Annotated[
        bool, "Write a single file in binary. For a table, use ark,t: instead."
    ] = True,
) -> int:
    """Join the columns of two or more tables, or of single matrices. The last is the output."""
    sources = [second, third, *more]
    others, target = sources[:-1], sources[-1]
    if not is_table(first):
        parts = [read_object(source, "matrix") for source in (first, *others)]
        try:
            write_object(
                target, _side_by_side(parts, length_tolerance), ENCODERS["matrix"], not binary
            )
        except SkipError as error:
            console.error(str(error))
            return 1
        return 0

    def paste(key: str, features: Floats) -> Floats:
        for source, table in zip(others, tables, strict=True):
            if key not in table:
                raise SkipError(f"It is not in {source}.")
        return _side_by_side([features, *(table[key] for table in tables)], length_tolerance)

    for source in others:
        refuse_as_output(target, source)
    with contextlib.ExitStack() as stack:
        tables = [
            stack.enter_context(open_table(source, kind="matrix", allow_pipes=True))
            for source in others
        ]
        map_table(console, first, target, paste)
    return 255 if console.finish() else 0


def _parse_selection(selection: str) -> list[range]:
    ranges = []
    for part in selection.rstrip(",").split(","):
        if not (found := _COLUMN_RANGE.fullmatch(part)):
            raise OptionError(f"Expected columns such as 0,24-22,3-12, not {selection!r}.")
        first, last = int(found[1]), int(found[2] or found[1])
        ranges.append(range(first, last + 1) if first <= last else range(first, last - 1, -1))
    return ranges


@tool()
def select_feats(
    console: Console, selection: str, feats_rspecifier: str, feats_wspecifier: str
) -> int:
    """Keep some columns. SELECTION counts from 0 and may run backwards: 0,24-22,3-12."""
    ranges = _parse_selection(selection)
    highest = max(max(each[0], each[-1]) for each in ranges)

    def select(key: str, features: Floats) -> Floats:
        if not len(features):
            return features
        if highest >= features.shape[1]:
            raise InputError(
                f"There is no column {highest} among {features.shape[1]}, counted from 0."
            )
        return features.take([column for each in ranges for column in each], axis=1)

    map_table(console, feats_rspecifier, feats_wspecifier, select)
    return console.finish(empty_is_fine=True)


@tool()
def subsample_feats(
    console: Console,
    feats_rspecifier: str,
    feats_wspecifier: str,
    *,
    n: Annotated[int, "Keep every n-th frame; if negative, repeat each frame that often."] = 1,
    offset: Annotated[int, "The first frame to keep."] = 0,
) -> int:
    """Lower or raise the frame rate."""
    whole_number("n", n, -_MOST_REPEATS, 1 << 31)
    whole_number("offset", offset, 0, 1 << 31)
    require(n != 0, "n", n, "positive or negative")
    if n < 0 and offset:
        console.warn("`offset` has no effect when frames are repeated.")

    def subsample(key: str, features: Floats) -> Floats:
        if n < 0:
            return features.repeat(-n, axis=0)
        if len(features) <= offset:
            raise SkipError(f"None of its {len(features)} frames would remain.")
        return features[offset::n]

    map_table(console, feats_rspecifier, feats_wspecifier, subsample)
    return console.finish()
