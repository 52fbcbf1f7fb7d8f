"""Writes a data directory that is made from others, over whatever its folder held."""

from collections.abc import Container, Iterable, Mapping
from pathlib import Path

from fastfeat._base import files
from fastfeat._base.errors import OptionError, warn
from fastfeat._base.output_dir import OutputDir, read_manifest
from fastfeat._base.textfile import StrPath
from fastfeat.datadir.layout import FILES
from fastfeat.datadir.loaded import DataDir

DATA_DIR_JOB = "data-dir"
UNKEYED_FILES = ("frame_shift", "stm", "glm", "ctm")


def require_other_folder(destination: Path, sources: Iterable[Path]) -> None:
    for source in sources:
        if destination.exists() and source.exists() and destination.samefile(source):
            raise OptionError(f"{destination} is also a source. Choose another folder to write.")


def files_of(sources: Iterable[DataDir]) -> list[Path]:
    """They may be links into the folder that is to be written."""
    return [file.path for data in sources for file in data.files.values()]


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


def write_data_dir(
    folder: Path, contents: Mapping[str, bytes], inputs: Iterable[StrPath] = ()
) -> None:
    """Replace the folder's data files, as Kaldi's scripts do. A user's first go to .backup.

    utt2spk is the index, so a killed run never leaves a mixture that passes for a data directory.
    """
    with OutputDir(folder, DATA_DIR_JOB, inputs=inputs, overwrite=True) as out:
        for name in _outdated(folder, contents):
            out.remove(name)
        for name, content in contents.items():
            (out.write_index if name == "utt2spk" else out.write)(name, content)


def derived_lists(folder: Path) -> set[str]:
    """The lists that `extract` made up when the folder was its own input, if they are unedited."""
    if not (folder / files.STATE).is_dir():
        return set()
    manifest = read_manifest(folder)
    names = manifest.notes.get("extract", {}).get("derived", ())
    return {name for name in names if manifest.owner(folder, name) == "extract"}
