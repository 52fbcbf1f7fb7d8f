"""make-cmvn: each speaker's CMVN statistics, where Kaldi's script puts them."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fastfeat._base import files
from fastfeat._base.errors import FastfeatError, examples, located, warn
from fastfeat._base.pickling import public
from fastfeat._base.textfile import StrPath, in_byte_order
from fastfeat.corpus.decode import Access
from fastfeat.corpus.publishing.derived import Derived, batches, write_derived
from fastfeat.corpus.runner import Runner, stop_if_abandoned
from fastfeat.corpus.speaker_sums import over_shards
from fastfeat.datadir import layout
from fastfeat.datadir.layout import IdMap
from fastfeat.features.plan import Floats
from fastfeat.io.objects.kinds import DECODERS, ENCODERS
from fastfeat.io.tables.entries import Loader
from fastfeat.postprocess.cmvn import Stats, add_stats, cmvn_stats, neutralise

if TYPE_CHECKING:
    from concurrent.futures import Executor

Load = Callable[[str], Floats]

_CMVN = Derived("cmvn", "", "No speaker has any features.")
_QUIETER_CHANNEL_WEIGHT = 0.01


class _Stored(NamedTuple):
    """The features of some utterances."""

    keys: list[str]
    speakers: list[str]
    locations: list[str]


def _sums_by_speaker(access: Access, stored: _Stored) -> dict[str, Stats]:
    load = Loader(DECODERS["matrix"], access.allow_pipes, access.cwd).load
    sums: dict[str, Stats] = {}
    for key, speaker, location in zip(*stored, strict=True):
        stop_if_abandoned()
        try:
            if len(features := load(location)):
                sums[speaker] = add_stats(sums.get(speaker), cmvn_stats(features))
        except FastfeatError as error:
            raise located(f"The features of {key}", error) from None
    return sums


def _jobs(utt2spk: IdMap, index: IdMap) -> list[_Stored]:
    if missing := [key for key in utt2spk if key not in index]:
        warn(f"There are no features for {examples(missing)}. Run fix-data-dir to drop them.")
    if unused := [key for key in index if key not in utt2spk]:
        warn(f"utt2spk lacks {examples(unused)}, whose features count for no speaker.")
    by_speaker = layout.utterances_by_speaker(utt2spk).values()
    return [
        _Stored(keys, [utt2spk[key] for key in keys], [index[key] for key in keys])
        for keys in batches([key for own in by_speaker for key in own if key in index])
    ]


def _speaker_stats(utt2spk: IdMap, index: IdMap, runner: Runner) -> Iterator[tuple[str, Stats]]:
    jobs = _jobs(utt2spk, index)
    sums = runner.stream(functools.partial(_sums_by_speaker, Access.here()), jobs)
    with contextlib.closing(sums):
        yield from over_shards([list(dict.fromkeys(job.speakers)) for job in jobs], sums)


def _louder_side_stats(folder: Path, index: IdMap, load: Load) -> Iterator[tuple[str, Stats]]:
    """For the two sides of a call, each frame counts mostly toward the side that is louder."""
    layout.require_files(folder, "reco2file_and_channel")
    sides = layout.read_table_file(folder / "reco2file_and_channel")
    calls = {key: layout.first_word(rest) for key, rest in sides.items() if key in index}
    found = {}
    for keys in layout.utterances_by_speaker(calls).values():
        features = [load(index[key]) for key in keys]
        weights: list[Floats | None] = [None] * len(keys)
        if len(keys) == 2 and features[0].shape == features[1].shape and features[0].size:
            first = features[0][:, 0] > features[1][:, 0]
            weights = [np.where(side, 1, _QUIETER_CHANNEL_WEIGHT) for side in (first, ~first)]
        for key, frames, weight in zip(keys, features, weights, strict=True):
            found[key] = cmvn_stats(frames, weights=weight)
    return ((key, found[key]) for key in in_byte_order(found))


def _fake_stats(utt2spk: IdMap, index: IdMap, load: Load) -> Iterator[tuple[str, Stats]]:
    dim = next((load(each).shape[1] for each in index.values() if len(load(each))), 0)
    stats = np.array([[0] * dim + [1], [1] * dim + [0]], np.float64)
    return ((speaker, stats) for speaker in layout.utterances_by_speaker(utt2spk))


def write_stats(folder: Path, cmvn_dir: StrPath | None, stats: Iterator[tuple[str, Stats]]) -> int:
    encode = ENCODERS["double_matrix"]
    return write_derived(_CMVN, folder, cmvn_dir, ((key, encode(s, False)) for key, s in stats))


@public
def make_cmvn(
    data: StrPath,
    log_dir: StrPath | None = None,
    cmvn_dir: StrPath | None = None,
    *,
    fake: bool = False,
    fake_dims: Sequence[int] = (),
    two_channel: bool = False,
    nj: int | None = None,
    executor: "Executor | None" = None,
) -> int:
    """Compute each speaker's CMVN statistics, as Kaldi's steps/compute_cmvn_stats.sh does.

    `fake` writes statistics that change nothing, and `fake_dims` does so for some columns.
    `two_channel` is for unsegmented telephone calls. `nj` and `executor` are as for `make_mfcc`.
    Returns the number of speakers written.
    """
    folder = layout.existing_folder(data)
    layout.require_files(folder, "feats.scp", "utt2spk")
    with files.locked(folder):
        tables = layout.read_files(folder, ("feats.scp", "utt2spk"))
        utt2spk, index = tables["utt2spk"], tables["feats.scp"]
        load = Loader(DECODERS["matrix"]).load
        if fake:
            stats = _fake_stats(utt2spk, index, load)
        elif two_channel:
            stats = _louder_side_stats(folder, index, load)
        else:
            stats = _speaker_stats(utt2spk, index, Runner(nj, executor, None))
        if len(fake_dims):
            stats = ((key, neutralise(sums, fake_dims)) for key, sums in stats)
        count = write_stats(folder, cmvn_dir, stats)
        logs = files.make_folder(Path(log_dir or folder / "log"))
        log = logs / f"cmvn_{files.absolute(folder).name}.log"
        files.write_atomically(log, f"Wrote the CMVN statistics of {count} speakers.\n".encode())
    return count
