"""subset-data-dir: the very utterances that utils/subset_data_dir.sh would choose."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from fastfeat._base.errors import InputError, OptionError, examples, warn
from fastfeat._base.pickling import public
from fastfeat._base.textfile import StrPath, decode
from fastfeat.datadir import idfile, layout, output
from fastfeat.datadir.idfile import IdFile, Mask, as_text
from fastfeat.datadir.layout import Level
from fastfeat.datadir.loaded import DataDir
from fastfeat.io.objects.kinds import DECODERS
from fastfeat.io.tables.entries import Loader


def _spread(data: DataDir, count: int) -> Any:
    """Halve the list and the count together, the larger halves last, down to single utterances."""
    firsts, sizes, counts = np.array([0]), np.array([len(data)]), np.array([count])
    while sizes.max() > 1:
        firsts = np.concatenate([firsts, firsts + sizes // 2])
        sizes = np.concatenate([sizes // 2, sizes - sizes // 2])
        counts = np.concatenate([counts // 2, counts - counts // 2])
        wanted = counts > 0
        firsts, sizes, counts = firsts[wanted], sizes[wanted], counts[wanted]
    return np.sort(firsts)


def _first(data: DataDir, count: int) -> Any:
    return slice(count)


def _last(data: DataDir, count: int) -> Any:
    return slice(-count, None)


def _per_speaker(data: DataDir, count: int) -> Any:
    chosen = []
    for rows in data.rows_by_speaker():
        step = max(len(rows) // count, 1)
        chosen.append(rows[::step][:count])
    return np.sort(np.concatenate(chosen))


def _perl_draws() -> Iterator[str]:
    """POSIX's drand48 from seed 0, as Perl prints it. Kaldi shuffles by sorting these as text."""
    state = 0x330E
    while True:
        state = (state * 0x5DEECE66D + 0xB) % 2**48
        yield f"{state / 2**48:.15g}"


def _whole_speakers(data: DataDir, count: int) -> Any:
    drawn = zip(_perl_draws(), data.rows_by_speaker(), strict=False)
    chosen: list[int] = []
    for _, rows in sorted(drawn, key=lambda pair: pair[0]):
        if len(chosen) >= count:
            break
        chosen.extend(rows)
    return np.sort(chosen)


def _shortest(data: DataDir, count: int) -> Any:
    layout.require_files(data.folder, "feats.scp")
    counted = "utt2num_frames" in data.files
    file = data.file("utt2num_frames" if counted else "feats.scp")
    loader = Loader(DECODERS["matrix"], allow_pipes=True)
    lengths = []
    for line, rest in zip(file.lines(), file.rests(), strict=True):
        try:
            lengths.append(int(rest) if counted else len(loader.load(decode(rest))))
        except (ValueError, OSError) as error:
            cause = "the line needs a number of frames." if counted else error
            raise InputError(f"{file.place_of(line)}: {cause}") from None
    if len(file) < len(data):
        warn(f"{file.path} lacks {len(data) - len(file)} utterances, which cannot be chosen.")
    shortest = np.sort(np.argsort(lengths, kind="stable")[:count])
    return idfile.rows_of(file.ids[shortest], data.utterances)


def _listed(data: DataDir, level: Level, path: StrPath) -> Mask:
    listed = IdFile.read(Path(path))
    unknown = listed.ids[idfile.rows_of(listed.ids, data.ids_at(level)) < 0]
    if len(unknown):
        warn(f"{path}: {data.folder} has no {level} {examples(as_text(unknown))}.")
    return listed.has(data.owners(level))


_CHOOSERS = {
    "first": _first,
    "last": _last,
    "per_spk": _per_speaker,
    "speakers": _whole_speakers,
    "shortest": _shortest,
}


def _stm(data: DataDir) -> bytes:
    """The comments, and then the lines of the recordings that are left."""
    lines = idfile.tidy_content(data.folder / "stm").splitlines(keepends=True)
    recordings = set(data.recordings.tolist())
    comments = [line for line in lines if line.startswith(b";;")]
    return b"".join(comments + [line for line in lines if line.split()[0] in recordings])


@public
def subset_data_dir(
    source: StrPath,
    out: StrPath,
    num_utt: int | None = None,
    *,
    first: bool = False,
    last: bool = False,
    per_spk: bool = False,
    speakers: bool = False,
    shortest: bool = False,
    spk_list: StrPath | None = None,
    utt_list: StrPath | None = None,
) -> int:
    """Write part of a data directory, as utils/subset_data_dir.sh does, and count its utterances.

    It has `num_utt` utterances: spread evenly, or the `first`, `last` or `shortest`, or that
    many `per_spk`, or whole `speakers` until there are that many. In place of a number,
    `spk_list` or `utt_list` is a file whose lines start with the ids to keep.
    """
    switches = (first, last, per_spk, speakers, shortest)
    ways = [name for name, chosen in zip(_CHOOSERS, switches, strict=True) if chosen]
    lists = [name for name, path in (("spk_list", spk_list), ("utt_list", utt_list)) if path]
    if len(ways + lists) > 1:
        raise OptionError(f"Give only one of `{'` and `'.join(ways + lists)}`.")
    if bool(lists) == (num_utt is not None):
        raise OptionError("Give either a number of utterances, or `spk_list` or `utt_list`.")
    output.require_other_folder(Path(out), [Path(source)])
    data = DataDir.load(source)

    if spk_list:
        data = data.take(_listed(data, "speaker", spk_list))
    elif utt_list:
        data = data.take(_listed(data, "utterance", utt_list))
    elif isinstance(num_utt, int | np.integer) and 1 <= num_utt <= len(data):
        choose = _CHOOSERS[ways[0]] if ways else _spread
        data = data.take(choose(data, num_utt))
    else:
        raise OptionError(f"{source} has {len(data)} utterances, so {num_utt} cannot be chosen.")

    contents = {name: data.content(name) for name in data.names()}
    contents |= output.copies(data.folder, ["frame_shift"])
    if (data.folder / "stm").is_file():
        contents["stm"] = _stm(data)
    inputs = [*output.files_of([data]), *filter(None, (spk_list, utt_list))]
    output.write_data_dir(Path(out), contents, inputs)
    return len(data)
