"""Where a data directory's archives and logs go: into it, or into folders that others share."""

import contextlib
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from fastfeat._base import files
from fastfeat._base.errors import InputError, warn
from fastfeat._base.manifest import job_for
from fastfeat._base.output_dir import OutputDir
from fastfeat._base.textfile import StrPath
from fastfeat.datadir import archives, layout
from fastfeat.io.tables.writer import write_entry


class Subfolder(NamedTuple):
    out: OutputDir
    start: str  # Of the names in `out`: nothing, or a folder and a slash.

    @property
    def path(self) -> Path:
        return self.out.path(f"{self.start}*").parent


def _own_subfolder(data: Path, given: StrPath | None, usual: str) -> str | None:
    """None if the folder that was given is neither the data directory nor the usual one in it."""
    if not given:
        return f"{usual}/"
    inside = {data.resolve(): "", data.resolve() / usual: f"{usual}/"}
    return inside.get(files.require_local(given).resolve())


def open_data_dir(data: StrPath, job: str, inputs: Iterable[StrPath] = ()) -> OutputDir:
    """For one of Kaldi's steps, which back up the lists that they replace as a matter of course."""
    folder = layout.existing_folder(data)
    return OutputDir(folder, job, inputs=inputs, overwrite=True, announce_backups=False)


@contextlib.contextmanager
def archive_folder(data: OutputDir, given: StrPath | None = None) -> Iterator[Subfolder]:
    """When the block ends, the new archives go in, then the index, and then the old ones go."""
    archives.require_listable(
        files.absolute(given or data.folder) / files.absolute(data.folder).name
    )
    start = _own_subfolder(data.folder, given, "data")
    if start is not None:
        yield Subfolder(data, start)
        return
    assert given
    job = job_for(data.job, data.folder, Path(given))
    with OutputDir(given, job, overwrite=True, shared=True) as out:
        yield Subfolder(out, "")
        out.commit(keep_earlier=True)
        data.commit()


def retire_archives(data: OutputDir, folder: Subfolder, prefix: str) -> None:
    """Call it once the new ones are staged. Those that a neighbour still reads are kept."""
    out = folder.out
    if out is data:  # Another of our commands may have written them.
        start = f"{folder.start}{prefix}."
        out.earlier.update(name for name in out.manifest.files if name.startswith(start))
    suffixes = ".ark", ".npy", archives.ORIGIN_SUFFIX
    if stale := [name for name in out.stale() if name.endswith(suffixes)]:
        needed = archives.read_by_neighbours(data.folder)
        for name in stale:
            if name.rpartition("/")[2] in needed:
                out.keep(name)


def write_derived(
    data: OutputDir,
    folder: Subfolder,
    index: str,
    entries: Iterable[tuple[str, list[Any]]],
    feature_archives: Collection[str],
) -> int:
    """Stage what is made from features, as CMVN is, in one archive. Returns the entries' number.

    Each entry is an id, with the buffers of its object.
    """
    prefix = f"{index.removesuffix('.scp')}_{files.absolute(data.folder).name}"
    offsets, origin = {}, archives.origin_text(feature_archives)
    with files.writing(folder.out.work / "derived.staged") as file:
        for key, buffers in entries:
            size = write_entry(file, key, buffers).value
            offsets[key] = file.tell() - size
        if not offsets:
            raise InputError(f"{data.folder}: there are no features to make {index} from.")
        content = file.content()
    name = archives.name_for(prefix, folder.out.job, content.checksum, origin.decode())
    folder.out.add(folder.start + name, file.path, content)
    folder.out.write(folder.start + archives.origin_name(name), origin)
    path = files.absolute(folder.path / name)
    locations = {key: f"{path}:{offset}" for key, offset in offsets.items()}
    data.write(index, files.join_lines(layout.table_lines(locations)))
    retire_archives(data, folder, prefix)
    return len(offsets)


class Logs(NamedTuple):
    """They are committed by themselves, since a run that fails needs them most."""

    data: Path
    given: StrPath | None
    job: str

    def _open(self) -> Subfolder:
        start = _own_subfolder(self.data, self.given, "log")
        folder = self.data if start is not None else files.make_folder(Path(self.given or ""))
        job = job_for(f"{self.job}-log", self.data, folder)
        return Subfolder(OutputDir(folder, job, shared=start is None), start or "")

    def check(self) -> None:
        """Raises now what writing would raise after the work."""
        _ = self._open().path

    def write(self, logs: Mapping[str, Collection[str]]) -> list[Path]:
        """Those without lines are left out. Returns the paths, which pass by a user's files."""
        (out, start), paths = self._open(), []
        with out:
            for own_name, lines in logs.items():
                name = start + own_name
                if out.is_users(name):
                    name = out.free_name(name, tag=".new")
                if lines:
                    out.write(name, files.join_lines(line.replace("\n", " ") for line in lines))
                elif out.owner(name):
                    out.remove(name)
                paths.append(out.folder / name)
        return paths


def warn_of_older(data: Path, remedies: Mapping[str, str]) -> None:
    """Call it when the features have changed, with the way to renew each file made from them."""
    for name, remedy in remedies.items():
        if (data / name).exists():
            warn(f"{data / name} is older than the features. {remedy}")
