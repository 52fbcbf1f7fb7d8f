"""fix-data-dir: sort a data directory, and keep only the ids that all its files share."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fastfeat._base import files, locations
from fastfeat._base.errors import InputError, OptionError, examples, warn
from fastfeat._base.output_dir import OutputDir
from fastfeat._base.pickling import public
from fastfeat._base.textfile import StrPath, in_byte_order
from fastfeat.datadir import archives, layout
from fastfeat.datadir.idfile import IdFile, as_text
from fastfeat.datadir.layout import FILES, FileKind, Level
from fastfeat.datadir.loaded import DataDir
from fastfeat.datadir.moved import Move, with_paths_repaired

# In these, a bad value marks an utterance as unusable; elsewhere it is left for the validator.
_DROP_UNLESS_POSITIVE = ("utt2dur", "utt2num_frames")


@public
@dataclass(frozen=True)
class RepairReport:
    """What `fix_data_dir` did."""

    kept: int
    """The number of utterances left."""
    dropped: dict[str, list[str]]
    """For each file, the utterances that were dropped because it had no usable line for them."""
    moved: int = 0
    """The number of entries whose paths were repaired."""


class Repair(NamedTuple):
    data: DataDir
    report: RepairReport


def _is_positive(rest: bytes) -> bool:
    try:
        return float(rest) > 0
    except ValueError:
        return False


def _without_speaker(data: DataDir) -> list[str]:
    """Utterances that other files list, but utt2spk does not."""
    audio = "segments" if "segments" in data.files else "wav.scp"
    strays = set()
    for name in {"text", audio, "feats.scp"} & data.files.keys():
        ids = data.files[name].ids
        strays.update(as_text(ids[~data.files["utt2spk"].has(ids)]))
    return in_byte_order(strays)


def _nothing_left(data: DataDir, file: IdFile, level: Level) -> InputError:
    source = "segments" if level == "recording" and "segments" in data.files else "utt2spk"
    [wanted] = as_text(data.owners(level)[:1])
    [found] = as_text(file.ids[:1]) or ["no lines"]
    return InputError(
        f"No utterances would remain, so nothing was changed: {file.path} shares no usable id "
        f"with what is left of {source}. {file.path.name} has {found}; {source} has {wanted}."
    )


def _warn_of_gaps(data: DataDir) -> None:
    for name, file in data.files.items():
        if data.kinds[name].decides or name == "utt2spk":
            continue
        ids = data.ids_at(data.kinds[name].level)
        if lacking := as_text(ids[~file.has(ids)]):
            warn(
                f"{file.path} has no line for {examples(lacking)}. They are kept, as in Kaldi. "
                "Complete the file or remove it."
            )


def repaired(data: DataDir) -> Repair:
    """Keep the utterances that every deciding file has a usable line for."""
    if not len(data):
        raise InputError(f"{data.folder / 'utt2spk'} is empty, so nothing was changed.")
    dropped = {}
    if strays := _without_speaker(data):
        dropped["utt2spk"] = strays
    for name, file in data.files.items():
        kind = data.kinds[name]
        if not kind.decides:
            continue
        usable = file.where(_is_positive) if name in _DROP_UNLESS_POSITIVE else file
        found = usable.has(data.owners(kind.level))
        if not np.any(found):
            raise _nothing_left(data, file, kind.level)
        if not np.all(found):
            dropped[name] = as_text(data.utterances[~found])
            data = data.take(found)
    data.require_speaker_order("Nothing was changed.")
    _warn_of_gaps(data)
    return Repair(data, RepairReport(len(data), dropped))


def _rewrite(data: DataDir, out: OutputDir) -> None:
    changed = False
    for name in data.names():
        if not files.holds(data.folder / name, content := data.content(name)):
            out.edit(name, content)
            changed = True
        del content
    for name in data.names():
        # A run that changes nothing must not displace the backup of one that did.
        if changed or not (data.folder / files.BACKUP / name).exists():
            files.back_up(data.folder / name)


@public
def fix_data_dir(
    data: StrPath,
    *,
    utt_extra_files: Iterable[str] = (),
    spk_extra_files: Iterable[str] = (),
    moved_from: StrPath | None = None,
    moved_to: StrPath | None = None,
) -> RepairReport:
    """Sort and filter a data directory, as Kaldi's utils/fix_data_dir.sh does.

    The files as they were go to DATA/.backup, where no earlier backup is overwritten. The extra
    files are further ones to filter, by utterance or by speaker.

    If the directory was moved with its archives, the paths in its scp files are repaired. Where
    the files went cannot always be seen: every path in the folder `moved_from` then becomes one
    in `moved_to`.
    """
    told = None
    if moved_from and moved_to:
        new = archives.require_listable(files.absolute(layout.existing_folder(moved_to, "folder")))
        told = Move.between(os.fspath(moved_from), str(new))
    elif moved_from or moved_to:
        raise OptionError("`moved_from` and `moved_to` go together.")
    folder = layout.existing_folder(data)
    layout.require_files(folder, "utt2spk")
    if (folder / "segments").exists():
        layout.require_files(folder, "wav.scp")
    kinds = dict(FILES)
    for name in layout.extra_file_names(utt_extra_files):
        kinds.setdefault(name, FileKind("utterance"))
    for name in layout.extra_file_names(spk_extra_files):
        kinds.setdefault(name, FileKind("speaker"))
    with OutputDir(folder, "fix") as out:
        with locations.noting_reads() as stamps:
            repair = repaired(DataDir.load(folder, kinds))
        out.watch(stamps)  # Or an edit that was saved meanwhile would be written over.
        fixed, moved = with_paths_repaired(repair.data, told)
        _rewrite(fixed, out)
    return replace(repair.report, moved=moved)
