"""Writes a data directory that is made from others, over whatever its folder held."""

from collections.abc import Container, Iterable, Mapping
from pathlib import Path

from fastfeat._base import files
from fastfeat._base.errors import OptionError, warn
from fastfeat._base.written import RecordedTransaction
from fastfeat.datadir.layout import FILES
from fastfeat.datadir.loaded import DataDir

UNKEYED_FILES = ("frame_shift", "stm", "glm", "ctm")


def require_other_folder(destination: Path, sources: Iterable[Path]) -> None:
    for source in sources:
        if destination.exists() and source.exists() and destination.samefile(source):
            raise OptionError(f"{destination} is also a source. Choose another folder to write.")


def copies(folder: Path, names: Iterable[str]) -> dict[str, bytes]:
    """The contents of those of the files that exist."""
    with files.blaming(folder):
        return {name: (folder / name).read_bytes() for name in names if (folder / name).is_file()}


def warn_of_files_left_behind(data: DataDir, taken: Container[str]) -> None:
    if names := [name for name in data.files if name not in taken]:
        warn(f"{data.folder}: left out {', '.join(names)}, as Kaldi's script does.")


def _outdated(folder: Path, contents: Mapping[str, bytes]) -> list[str]:
    others = [name for name in (*FILES, *UNKEYED_FILES) if name not in contents]
    return [name for name in others if (folder / name).is_file()]


def is_up_to_date(folder: Path, contents: Mapping[str, bytes]) -> bool:
    is_same = all(files.holds(folder / name, contents[name]) for name in contents)
    return is_same and not _outdated(folder, contents)


def write_data_dir(folder: Path, contents: Mapping[str, bytes]) -> None:
    """Replace the folder's data files. Those that we did not write first go to .backup.

    utt2spk is withdrawn first and put back last, so a run that is killed never leaves a mixture
    of old and new that passes for a data directory.
    """
    with files.locked(files.make_folder(folder)), RecordedTransaction(folder, "data-dir") as change:
        for name in ("utt2spk", *_outdated(folder, contents)):
            change.withdraw(folder / name)
        for name in contents:
            if name != "utt2spk":
                change.write(folder / name, contents[name])
        change.write(folder / "utt2spk", contents["utt2spk"])
