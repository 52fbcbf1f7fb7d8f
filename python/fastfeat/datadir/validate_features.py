"""validate-data-dir's look into the archives: are they there, whole, and of the same features?"""

import contextlib
import itertools
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fastfeat._base.errors import FastfeatError, examples
from fastfeat.datadir import archives, layout
from fastfeat.datadir.layout import IdMap
from fastfeat.io.objects.kinds import DECODERS
from fastfeat.io.tables.entries import Loader
from fastfeat.io.tables.specifiers import parse_location, split_location

_SPEAKERS_SUMMED = 3
_KINDS = {layout.FEATS: "matrix", layout.CMVN: "double_matrix", layout.VAD: "vector"}
_REMAKE = {layout.CMVN: "Run make-cmvn again.", layout.VAD: "Run make-vad again."}


class Problem(NamedTuple):
    name: str  # Of the file,
    key: str  # and of its line.
    message: str


def feature_problems(folder: Path, tables: Mapping[str, IdMap]) -> list[Problem]:
    """Entries that are commands are not run, and so not checked."""
    indexes = {name: tables[name] for name in layout.INDEXES if name in tables}
    problems = [each for name in indexes for each in _unreadable(folder, name, indexes[name])]
    if problems or layout.FEATS not in tables:
        return problems
    features, utt2spk = tables[layout.FEATS], tables.get(layout.UTT2SPK, {})
    owners = {layout.CMVN: utt2spk, layout.VAD: {key: key for key in features}}
    for name in sorted(owners.keys() & tables.keys()):
        if outdated := _of_other_archives(tables[name], owners[name], features):
            message = f"the entries of {examples(outdated)} were made from other features."
            problems.append(Problem(name, outdated[0], f"{message} {_REMAKE[name]}"))
    if layout.CMVN in tables and not problems:
        problems += itertools.islice(_misfit_statistics(tables), 1)
    return problems


def _unreadable(folder: Path, name: str, index: IdMap) -> Iterator[Problem]:
    """One problem for each file. If the entry that lies last in it is whole, all are."""
    lasts: dict[str, tuple[int, str]] = {}
    for key, entry in index.items():
        path, offset, _ = split_location(entry)
        if path not in lasts or (offset or 0) > lasts[path][0]:
            lasts[path] = offset or 0, key
    missing: dict[str, list[str]] = {}
    for path, (offset, key) in lasts.items():
        if not path or not parse_location(path).is_file:
            continue
        if not os.path.exists(path):
            missing.setdefault(os.path.dirname(path), []).append(path)
            continue
        try:
            if name == layout.NPY:
                np.load(path, mmap_mode="r")
            elif offset:
                Loader(DECODERS[_KINDS[name]]).load(index[key])
        except (FastfeatError, OSError, ValueError, EOFError) as error:
            yield Problem(name, key, f"{path} is cut short, or is another file. {error}")
    for paths in missing.values():
        from fastfeat.datadir.moved import find_move

        if move := find_move(folder, paths[0]):
            way_out = f"{move.old} was moved to {move.new}. Run fix-data-dir to repair the paths."
        else:
            way_out = (
                "If the features were made again since, make this directory again too. If they "
                "were moved, run fix-data-dir with `moved_from` and `moved_to`."
            )
        yield Problem(name, lasts[paths[0]][1], f"there is no {examples(paths, 1)}. {way_out}")


def _of_other_archives(derived: IdMap, owner_of: IdMap, features: IdMap) -> list[str]:
    """The ids whose features lie in archives of ours that their own was not made from."""
    origin_of = {key: split_location(entry)[0] for key, entry in derived.items()}
    origins = {path: archives.read_origin(path) for path in set(origin_of.values())}
    pairs = {(owner_of.get(key, ""), split_location(entry)[0]) for key, entry in features.items()}
    return sorted(
        {
            owner
            for owner, path in pairs
            if (origin := origins.get(origin_of.get(owner, "")))
            and archives.is_immutable(path)
            and os.path.basename(path) not in origin
        }
    )


def _misfit_statistics(tables: Mapping[str, IdMap]) -> Iterator[Problem]:
    """Sums a few speakers' features anew, which tells for archives that have no origin."""
    features, index = tables[layout.FEATS], tables[layout.CMVN]
    speakers = layout.utterances_by_speaker(tables.get(layout.UTT2SPK, {}))
    load, load_stats = (Loader(DECODERS[_KINDS[name]]).load for name in (layout.FEATS, layout.CMVN))
    for speaker in list(speakers)[:: max(len(speakers) // _SPEAKERS_SUMMED, 1)]:
        entries = [index.get(speaker), *(features.get(key) for key in speakers[speaker])]
        located = [entry for entry in entries if entry and parse_location(entry).is_file]
        if len(located) < len(entries):
            continue
        with contextlib.suppress(FastfeatError):
            if cause := _misfit(load_stats(located[0]), map(load, located[1:])):
                yield Problem(layout.CMVN, speaker, f"{speaker}'s {cause}. Run make-cmvn again.")


def _misfit(stats: Any, matrices: Iterator[Any]) -> str | None:
    frames, squares = 0, np.zeros(max(stats.shape[1] - 1, 0))
    for matrix in filter(len, matrices):
        if matrix.shape[1] != len(squares):
            return f"statistics are for {len(squares)} columns, not for {matrix.shape[1]}"
        frames += len(matrix)
        squares += np.square(matrix, dtype=np.float64).sum(axis=0)
    # A subset keeps the statistics of more frames, and --fake and --two-channel count otherwise.
    if len(stats) != 2 or stats[0, -1] != frames:
        return None
    is_faked = (stats[0, :-1] == 0) & (stats[1, :-1] == frames)
    # The margin allows for features that were compressed afterwards.
    fits = np.isclose(stats[1, :-1], squares, rtol=0.05, atol=1e-3 * frames)
    return None if (fits | is_faked).all() else "statistics are of other features"
