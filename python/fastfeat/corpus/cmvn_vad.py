"""make-cmvn and make-vad: what Kaldi's steps derive from a data directory's features."""

import contextlib
import functools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fastfeat._base import files
from fastfeat._base.config import read_config
from fastfeat._base.declared import options_of
from fastfeat._base.errors import FastfeatError, InputError, examples, located, warn
from fastfeat._base.pickling import public
from fastfeat._base.textfile import StrPath, in_byte_order
from fastfeat.corpus import shards
from fastfeat.corpus.decode import Access
from fastfeat.corpus.outputs import Logs, archive_folder, open_data_dir, write_derived
from fastfeat.corpus.runner import Runner
from fastfeat.corpus.workers import stop_if_abandoned
from fastfeat.datadir import archives, layout
from fastfeat.datadir.layout import IdMap
from fastfeat.features.plan import Floats
from fastfeat.features.vad_computer import ALL_UNVOICED, VadTableOptions, decisions_for
from fastfeat.io.objects.kinds import DECODERS, ENCODERS
from fastfeat.io.tables.entries import Loader
from fastfeat.postprocess.cmvn import Stats, add_stats, cmvn_stats, neutralise

if TYPE_CHECKING:
    from concurrent.futures import Executor

Load = Callable[[str], Floats]

_FEWEST_IN_A_JOB, _MOST_IN_A_JOB = 64, 1024
_QUIETER_CHANNEL_WEIGHT = 0.01


class _Stored(NamedTuple):
    """The features of some utterances."""

    keys: list[str]
    speakers: list[str]
    locations: list[str]


def _batches(keys: list[str]) -> Iterator[list[str]]:
    return shards.batches(keys, shards.batch_size(len(keys), _FEWEST_IN_A_JOB, _MOST_IN_A_JOB))


def over_shards(
    speakers: Sequence[Sequence[str]], sums: Iterable[dict[str, Stats]]
) -> Iterator[tuple[str, Stats]]:
    """Each speaker's total, as soon as their last shard is in. Both arguments are by shard."""
    shards_left = Counter(speaker for own in speakers for speaker in own)
    totals: dict[str, Stats] = {}
    for own, part in zip(speakers, sums, strict=True):
        for speaker in own:
            try:
                if speaker in part:
                    totals[speaker] = add_stats(totals.get(speaker), part[speaker])
            except InputError as error:
                raise located(f"The speaker {speaker}", error) from None
            shards_left[speaker] -= 1
            if not shards_left[speaker] and speaker in totals:
                yield speaker, totals.pop(speaker)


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
        for keys in _batches([key for own in by_speaker for key in own if key in index])
    ]


def _speaker_stats(utt2spk: IdMap, index: IdMap, runner: Runner) -> Iterator[tuple[str, Stats]]:
    jobs = _jobs(utt2spk, index)
    sums = runner.stream(functools.partial(_sums_by_speaker, Access.here()), jobs)
    with contextlib.closing(sums):
        yield from over_shards([list(dict.fromkeys(job.speakers)) for job in jobs], sums)


def _louder_side_stats(folder: Path, index: IdMap, load: Load) -> Iterator[tuple[str, Stats]]:
    """For the two sides of a call, each frame counts mostly toward the side that is louder."""
    layout.require_files(folder, layout.RECO2FILE_AND_CHANNEL)
    sides = layout.read_table_file(folder / layout.RECO2FILE_AND_CHANNEL)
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


def encoded_stats(stats: Iterable[tuple[str, Stats]]) -> Iterator[tuple[str, list[Any]]]:
    return ((speaker, ENCODERS["double_matrix"](sums, False)) for speaker, sums in stats)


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
    lists = Path(data, layout.FEATS), Path(data, layout.UTT2SPK)
    with open_data_dir(data, "cmvn", lists) as out, archive_folder(out, cmvn_dir) as target:
        folder, logs = out.folder, Logs(out.folder, log_dir, "cmvn")
        logs.check()
        layout.require_files(folder, layout.FEATS, layout.UTT2SPK)
        index, utt2spk = layout.read_files(folder, (layout.FEATS, layout.UTT2SPK)).values()
        load = Loader(DECODERS["matrix"], allow_pipes=True).load
        if fake:
            stats = _fake_stats(utt2spk, index, load)
        elif two_channel:
            stats = _louder_side_stats(folder, index, load)
        else:
            stats = _speaker_stats(utt2spk, index, Runner(nj, executor, None))
        if len(fake_dims):
            stats = ((key, neutralise(sums, fake_dims)) for key, sums in stats)
        origin = archives.names_of(index.values())
        count = write_derived(out, target, layout.CMVN, encoded_stats(stats), origin)
    log = f"cmvn_{files.absolute(folder).name}.log"
    logs.write({log: [f"Wrote the CMVN statistics of {count} speakers."]})
    return count


class _Decided(NamedTuple):
    decisions: dict[str, Floats]
    left_out: IdMap  # The causes.


def _decide(options: VadTableOptions, access: Access, locations: IdMap) -> _Decided:
    load = Loader(DECODERS["matrix"], access.allow_pipes, access.cwd).load
    result = _Decided({}, {})
    for key, location in locations.items():
        stop_if_abandoned()
        try:
            result.decisions[key] = decisions_for(options, load(location))
        except FastfeatError as error:
            result.left_out[key] = str(error)
    return result


def _entries(results: Iterator[_Decided], logs: Logs) -> Iterator[tuple[str, list[Any]]]:
    """Ends with the log, and with an error if no frame at all is voiced."""
    left_out: IdMap = {}
    unvoiced, voiced = [], 0
    for result in results:
        left_out |= result.left_out
        for key, decisions in result.decisions.items():
            if decisions.any():
                voiced += 1
            else:
                unvoiced.append(key)
            yield key, ENCODERS["vector"](decisions, False)
    lines = [f"{key} was left out: {cause}" for key, cause in left_out.items()]
    lines += [f"{key} has no voiced frame." for key in unvoiced]
    name = f"vad_{files.absolute(logs.data).name}.log"
    [log] = logs.write({name: [*lines, f"{voiced} utterances are voiced."]})
    if left_out:
        warn(f"vad.scp lacks {examples(left_out)}; {log} says why. Run fix-data-dir to drop them.")
    if not voiced:
        raise InputError(ALL_UNVOICED)
    if unvoiced:
        warn(f"There is no voiced frame in {examples(unvoiced)}.")


@public
def make_vad(
    data: StrPath,
    log_dir: StrPath | None = None,
    vad_dir: StrPath | None = None,
    *,
    vad_config: StrPath | None = "conf/vad.conf",
    nj: int | None = None,
    executor: "Executor | None" = None,
    **options: Any,
) -> int:
    """Write DATA/vad.scp from the features, as Kaldi's steps/compute_vad_decision.sh does.

    `options` are `compute_vad`'s, with `omit_unvoiced_utts`; they override `vad_config`, which may
    be None. `nj` and `executor` are as for `make_mfcc`. Returns the number of utterances written;
    those left out get a warning, and are listed in `log_dir`.
    """
    configured = read_config(vad_config, options_of(VadTableOptions)) if vad_config else {}
    decide = functools.partial(_decide, VadTableOptions(**(configured | options)), Access.here())
    lists = [Path(data, layout.FEATS)]
    with open_data_dir(data, "vad", lists) as out, archive_folder(out, vad_dir) as target:
        logs = Logs(out.folder, log_dir, "vad")
        logs.check()
        layout.require_files(out.folder, layout.FEATS)
        index = layout.read_table_file(out.folder / layout.FEATS)
        jobs = [{key: index[key] for key in keys} for keys in _batches(in_byte_order(index))]
        origin = archives.names_of(index.values())
        with contextlib.closing(Runner(nj, executor, None).stream(decide, jobs)) as results:
            return write_derived(out, target, layout.VAD, _entries(results, logs), origin)
