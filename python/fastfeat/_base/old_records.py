"""Turns the records of releases 0.1.0 and 0.2.0 into a manifest. No other module knows them.

0.2.0 listed each job's small files, with their CRCs, in .fastfeat/JOB.written. Archives had a
folder .fastfeat/PREFIX beside them, with owner.json and a record for each shard. Version 2 of
owner.json has each archive's size and time; in version 1, from 0.1.0, the shards' records do.
Features have changed in their last bits since, so the files become ours but no shard is reused.
"""

import json
import os
import shutil
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from fastfeat._base import files
from fastfeat._base.files import Content
from fastfeat._base.manifest import Entry, Manifest, from_later_release, is_inside, job_for
from fastfeat._base.textfile import file_lines, key_and_rest

Stamps = dict[str, list[int]]  # The size and the time of each file.

_WRITTEN = ("", "log/")  # The subfolders that had each kind of record.
_OWNED = ("", "data/", "npy/")
_BESIDE_FEATURES = ("utt2dur", "utt2num_frames", "frame_shift")
_ALIGN_REPORTS = ("scores.txt", "retried.txt", "failed.txt", "unknown_words.txt")
_ALIGN_FILES = (
    *("ali.[0-9]*.gz", "trans.[0-9]*", "final.*", "full.mat", "tree", "*_opts", "num_jobs"),
    *("phones.txt", "*.ctm", *_ALIGN_REPORTS),
)


def find(folder: Path) -> list[tuple[str, Path]]:
    """Each old record, with the subfolder that it describes. None lies behind a link."""
    patterns = [(sub, "*.written") for sub in _WRITTEN] + [(sub, "*/owner.json") for sub in _OWNED]
    home = folder.resolve()
    return [
        (sub, path)
        for sub, pattern in patterns
        for path in sorted((home / sub / files.STATE).glob(pattern))
        if path.resolve() == path
    ]


def remove(records: list[tuple[str, Path]]) -> None:
    for sub, path in records:
        state = path.parent if path.suffix == ".written" else path.parent.parent
        with files.blaming(path):
            path.unlink() if path.suffix == ".written" else shutil.rmtree(path.parent)
            if sub and not any(state.iterdir()):
                state.rmdir()


def migrate(folder: Path, records: list[tuple[str, Path]], manifest: Manifest) -> None:
    """Add to the manifest what the records list and nobody has edited."""
    for sub, path in records:
        try:
            stored = json.loads(path.read_bytes())
            is_known = stored["version"] <= (1 if path.suffix == ".written" else 2)
            if is_known and path.suffix == ".written":
                _add_written(folder, sub, path.stem, stored["files"], manifest)
            elif is_known:
                _add_archives(folder, sub, path.parent, stored, manifest)
        except (OSError, ValueError, KeyError, TypeError, AttributeError):
            continue  # What a damaged record listed counts as the user's.
        if not is_known:
            raise from_later_release(path)
    if not manifest.files and all((folder / name).is_file() for name in _ALIGN_REPORTS):
        # 0.1.0's `align` kept no record. Its TextGrids are left out, since people correct them.
        names = [path.name for pattern in _ALIGN_FILES for path in folder.glob(pattern)]
        _adopt(folder, names, "align", manifest)


def _adopt(folder: Path, names: Iterable[str], job: str, manifest: Manifest) -> None:
    for name in names:
        if (folder / name).is_file():
            manifest.files.setdefault(name, Entry(job, Content.of(folder / name)))


def _crc(path: Path) -> str:
    size = crc = 0
    with open(path, "rb") as file:
        while chunk := file.read(1 << 20):
            size, crc = size + len(chunk), zlib.crc32(chunk, crc)
    return f"{size}:{crc:08x}"


def _add_written(
    folder: Path, sub: str, job: str, listed: dict[str, list[str]], manifest: Manifest
) -> None:
    names = [
        sub + name
        for name, sums in listed.items()
        if is_inside(name) and (path := folder / sub / name).is_file() and _crc(path) in sums
    ]
    if job == "extract-in-place":
        job = "extract"
        manifest.notes.setdefault(job, {})["derived"] = names
    _adopt(folder, names, "log" if sub else job, manifest)


def _stamp(path: Path) -> list[int]:
    return [path.stat().st_size, path.stat().st_mtime_ns] if path.is_file() else []


def _named_in(index: Path) -> set[str]:
    """The files that an scp names, without their folders."""
    lines = file_lines(index) if index.is_file() else ()
    names = {os.path.basename(key_and_rest(line)[1]) for _, line in lines}
    return {name.rpartition(":")[0] or name for name in names}


def _first_release_stamps(records: Path) -> Stamps:
    home = records.parents[1]
    found: Stamps = {}
    for path in sorted(records.glob("*.json"), key=lambda path: _stamp(path)[1:]):
        if not path.with_suffix("").exists():  # Such a folder holds a shard that is unpublished.
            found |= json.loads(path.read_bytes()).get("stamps", {})
    for name in [name.removesuffix("ark") + "scp" for name in found if name.endswith(".ark")]:
        found[name] = _stamp(home / name)
    # It forgot the numpy files of utterances that had gone, but backed up the index with them.
    for index in home.parent.glob(f"{files.BACKUP}/npy.scp*") if home.name == "npy" else ():
        for name in _named_in(index):
            if (stamp := _stamp(home / name)) and stamp[1] <= _stamp(index)[1]:
                found.setdefault(name, stamp)
    return found


def _add_archives(
    folder: Path, sub: str, records: Path, ledger: dict[str, Any], manifest: Manifest
) -> None:
    is_first_release = ledger["version"] == 1
    stamps: Stamps = _first_release_stamps(records) if is_first_release else ledger["published"]
    owner = Path(ledger["data"])
    kind = records.name.removeprefix("raw_").removesuffix(f"_{owner.name}")
    if sub and (not owner.is_dir() or (owner / sub).is_dir()):
        owner = folder  # Though it may have been moved or copied.
    by_extract = sub == "npy/" or ledger.get("by_extract")
    job = job_for("extract" if by_extract else kind, owner, folder)

    now = {name: _stamp(folder / sub / name) for name in stamps if is_inside(name)}
    # In a copy of the folder all times have changed, and sizes must do.
    compared = 2 if any(now[name] == stamps[name] for name in now if name[-4:] != ".scp") else 1
    for name, stamp in now.items():
        if stamp and stamp[:compared] == stamps[name][:compared]:
            manifest.files.setdefault(sub + name, Entry(job, Content(stamp[0], "", stamp[1])))

    index = (
        f"{kind}.scp" if kind in ("cmvn", "vad") else "npy.scp" if sub == "npy/" else "feats.scp"
    )
    if owner != folder or not (named := _named_in(folder / index)) or not named <= stamps.keys():
        return
    _adopt(folder, [index], job, manifest)
    if records.name.startswith("raw_"):
        _adopt(folder, _BESIDE_FEATURES, job, manifest)
    if is_first_release:
        cmvn = [f"data/cmvn_{Path(ledger['data']).name}.{suffix}" for suffix in ("ark", "scp")]
        if _named_in(folder / "cmvn.scp") == {os.path.basename(cmvn[0])}:
            _adopt(folder, ["cmvn.scp", *cmvn], "cmvn", manifest)
        logs = [f"log/make_{records.name.removeprefix('raw_')}.failed", "log/failed.txt"]
        _adopt(folder, logs, "log", manifest)
        manifest.notes.setdefault("extract", {})["has_unrecorded_lists"] = True
