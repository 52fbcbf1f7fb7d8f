"""make-cmvn: each speaker's CMVN statistics, where Kaldi's script puts them."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np

from fastfeat._base import files
from fastfeat._base.errors import FastfeatError, InputError, examples, located, warn
from fastfeat._base.pickling import public
from fastfeat._base.textfile import StrPath, in_byte_order
from fastfeat.datadir import layout
from fastfeat.datadir.layout import Table
from fastfeat.features.plan import Floats
from fastfeat.io.objects.kinds import DECODERS, ENCODERS
from fastfeat.io.tables.entries import Loader
from fastfeat.io.tables.writer import write_entry
from fastfeat.postprocess.cmvn import Stats, add_stats, cmvn_stats, neutralise

Load = Callable[[str], Floats]

_QUIETER_CHANNEL_WEIGHT = 0.01


def speaker_stats(utt2spk: Table, index: Table, load: Load) -> Iterator[tuple[str, Stats]]:
    """`index` gives each utterance's location, and `load` reads one."""
    if missing := [key for key in utt2spk if key not in index]:
        warn(f"There are no features for {examples(missing)}. Run fix-data-dir to drop them.")
    for speaker, utterances in layout.utterances_by_speaker(utt2spk).items():
        total = None
        for key in filter(index.__contains__, utterances):
            try:
                total = add_stats(total, cmvn_stats(load(index[key])))
            except FastfeatError as error:
                raise located(f"The features of {key}", error) from None
        if total is not None and total[0, -1]:
            yield speaker, total


def _louder_side_stats(folder: Path, index: Table, load: Load) -> Iterator[tuple[str, Stats]]:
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


def _fake_stats(utt2spk: Table, index: Table, load: Load) -> Iterator[tuple[str, Stats]]:
    dim = next((load(each).shape[1] for each in index.values() if len(load(each))), 0)
    stats = np.array([[0] * dim + [1], [1] * dim + [0]], np.float64)
    return ((speaker, stats) for speaker in layout.utterances_by_speaker(utt2spk))


def write_stats(folder: Path, cmvn_dir: StrPath | None, stats: Iterator[tuple[str, Stats]]) -> int:
    target = files.make_folder(files.absolute(cmvn_dir or folder / "data"))
    name = f"cmvn_{files.absolute(folder).name}"
    archive, lines = target / f"{name}.ark", []
    with files.Transaction() as transaction:
        with transaction.open(archive) as file:
            for speaker, sums in stats:
                _, size = write_entry(file, speaker, ENCODERS["double_matrix"](sums, False))
                lines.append(f"{speaker} {archive}:{file.tell() - size}")
        if not lines:
            raise InputError(f"No speaker of {folder} has any features.")
        for index in (target / f"{name}.scp", folder / "cmvn.scp"):
            transaction.withdraw(index)
            transaction.write(index, files.join_lines(lines))
    return len(lines)


@public
def make_cmvn(
    data: StrPath,
    log_dir: StrPath | None = None,
    cmvn_dir: StrPath | None = None,
    *,
    fake: bool = False,
    fake_dims: Sequence[int] = (),
    two_channel: bool = False,
) -> int:
    """Compute each speaker's CMVN statistics, as Kaldi's steps/compute_cmvn_stats.sh does.

    `fake` writes statistics that change nothing, and `fake_dims` does so for some columns.
    `two_channel` is for unsegmented telephone calls. Returns the number of speakers written.
    """
    folder = layout.existing_folder(data)
    layout.require_files(folder, "feats.scp", "utt2spk")
    with files.locked(folder):
        tables = layout.read_files(folder, ("feats.scp", "utt2spk"))
        utt2spk, index, load = (
            tables["utt2spk"],
            tables["feats.scp"],
            Loader(DECODERS["matrix"]).load,
        )
        if fake:
            stats = _fake_stats(utt2spk, index, load)
        elif two_channel:
            stats = _louder_side_stats(folder, index, load)
        else:
            stats = speaker_stats(utt2spk, index, load)
        count = write_stats(folder, cmvn_dir, ((k, neutralise(s, fake_dims)) for k, s in stats))
        logs = files.make_folder(Path(log_dir or folder / "log"))
        log = logs / f"cmvn_{files.absolute(folder).name}.log"
        files.write_atomically(log, f"Wrote the CMVN statistics of {count} speakers.\n".encode())
    return count
