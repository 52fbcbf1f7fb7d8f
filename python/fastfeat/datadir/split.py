"""split-data: the parts that utils/split_data.sh makes.

Kaldi's later stages read ali.N.gz beside the Nth part, so the parts must be the very same.
"""

import itertools
from pathlib import Path
from typing import Any

import numpy as np

from fastfeat._base import files
from fastfeat._base.errors import OptionError, warn
from fastfeat._base.pickling import public
from fastfeat._base.textfile import StrPath
from fastfeat.datadir import output
from fastfeat.datadir.layout import FILES
from fastfeat.datadir.loaded import DataDir

_NOT_SPLIT = ("utt2uniq", "utt2warp", "reco2dur")


def split_speakers(sizes: list[int], parts: int) -> list[range]:
    """Runs of speakers, given each one's number of utterances. There are at most `parts` runs.

    Kaldi starts with equally many speakers in each, and sweeps over the parts, handing a speaker
    across a border wherever that brings the two neighbours' sizes closer, until none moves.
    """
    parts = min(parts, len(sizes))
    totals = [0, *itertools.accumulate(sizes)]
    cuts = [-(-part * len(sizes) // parts) for part in range(parts + 1)]

    def try_to_move(border: int, step: int) -> bool:
        middle = totals[cuts[border - 1]] + totals[cuts[border + 1]]
        old, new = cuts[border], cuts[border] + step
        if abs(2 * totals[new] - middle) < abs(2 * totals[old] - middle):
            cuts[border] = new
        return cuts[border] != old

    moves = [m for part in range(parts) for m in ((part + 1, -1), (part, 1)) if 0 < m[0] < parts]
    while sum(try_to_move(*move) for move in moves):
        pass
    return [range(first, end) for first, end in itertools.pairwise(cuts)]


def _rows_of_parts(data: DataDir, parts: int, per_utt: bool) -> list[Any]:
    speakers = data.rows_by_speaker()
    available = len(data) if per_utt else len(speakers)
    if parts > available:
        what = "utterances." if per_utt else "speakers. `per_utt` splits speakers too."
        raise OptionError(f"{data.folder} cannot give {parts} parts: it has {available} {what}")
    if per_utt:
        return np.array_split(np.arange(len(data)), parts)
    speakers.sort(key=lambda rows: rows[0])  # As they first appear.
    runs = split_speakers([len(rows) for rows in speakers], parts)
    return [np.sort(np.concatenate(speakers[run.start : run.stop])) for run in runs]


@public
def split_data(data: StrPath, num_split: int, *, per_utt: bool = False) -> list[Path]:
    """Split a data directory, as utils/split_data.sh does, and return the parts' folders.

    They are DATA/splitN/1 to N, and keep each speaker whole. With `per_utt` they are in
    DATA/splitNutt, and differ in size by one utterance at most.
    """
    if not isinstance(num_split, int | np.integer) or num_split < 1:
        raise OptionError(f"The number of parts must be 1 or more, not {num_split!r}.")
    whole = DataDir.load(data, {name: FILES[name] for name in FILES if name not in _NOT_SPLIT})
    names = whole.names()
    if "segments" not in names and "reco2file_and_channel" in names:
        names.remove("reco2file_and_channel")
    for name in ("feats.scp", "text"):
        if name in names and not np.array_equal(whole.files[name].ids, whole.utterances):
            warn(f"{whole.folder / name} and utt2spk differ in their ids. Run fix-data-dir.")

    home = whole.folder / (f"split{num_split}utt" if per_utt else f"split{num_split}")
    files.require_no_link(home)
    folders = []
    for number, rows in enumerate(_rows_of_parts(whole, num_split, per_utt), 1):
        part = whole.take(rows)
        folders.append(files.require_no_link(home / str(number)))
        contents = {name: part.content(name) for name in names}
        if not output.is_up_to_date(folders[-1], contents):  # Other jobs may be reading it.
            output.write_data_dir(folders[-1], contents)
    return folders
