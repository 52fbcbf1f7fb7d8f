"""The one way in which a command writes a folder. It keeps four rules.

- Archives are immutable. Their names follow from their content (see `corpus/sinks`), so an old
  index cannot read new data.
- A run commits whole or not at all. Its files wait in .fastfeat/JOB, and the index goes in last.
- Only what the manifest lists, unedited, is replaced or removed, and never one of the run's inputs.
- Paths stay inside. No link in the folder is followed.
"""

import contextlib
import errno
import itertools
import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from fastfeat._base import files, locations, manifest, old_records
from fastfeat._base.errors import FileError, OptionError, examples, warn
from fastfeat._base.files import Content
from fastfeat._base.manifest import Entry, Manifest
from fastfeat._base.textfile import StrPath, encode

_LONGEST_NAME = 255  # In bytes, on all common file systems.


class _Staged(NamedTuple):
    path: str
    content: Content | None = None  # None while it may still grow.


def read_manifest(folder: Path) -> Manifest:
    """For a folder that is only read. Older records are understood, and left as they are."""
    found = manifest.load(folder)
    old_records.migrate(folder, old_records.find(folder), found)
    return found


def _identity(path: StrPath) -> tuple[int, int] | None:
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return status.st_dev, status.st_ino


def _fitted(stem: str, ending: str) -> str:
    """A name that is too long gives up the end of its stem for a digest of it."""
    if len(encode(stem + ending)) <= _LONGEST_NAME:
        return stem + ending
    ending = f"~{files.digest(stem)[:8]}{ending}"
    return encode(stem)[: _LONGEST_NAME - len(encode(ending))].decode(errors="ignore") + ending


def _move(source: str, target: str) -> None:
    try:
        os.replace(source, target)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        # Another disk is mounted.
        with open(source, "rb") as old, files.writing(Path(target)) as new:
            shutil.copyfileobj(old, new)
        os.unlink(source)


class OutputDir:
    """A folder that a job writes, as a context manager. Names are paths from it, with slashes.

    When the block ends well, the staged files are put in place, and those of the job's last run
    that were neither written nor kept are removed. After an exception, nothing has changed.

    A user's file under one of the names stops the commit. With `overwrite`, it goes to .backup
    instead, unless it is among the `inputs`. A `shared` folder admits other jobs meanwhile.
    The commit also stops if one of the `inputs` has changed, or a file given to `watch`.
    """

    def __init__(
        self,
        folder: StrPath,
        job: str,
        *,
        inputs: Iterable[StrPath] = (),
        overwrite: bool = False,
        shared: bool = False,
        announce_backups: bool = True,
    ) -> None:
        self.folder, self.job, self.overwrite = files.require_local(folder), job, overwrite
        self.work = self.folder / files.STATE / job
        """For what the job keeps to resume with, and for the files that its workers stage."""
        self.manifest = Manifest()
        self.earlier: set[str] = set()
        """The names that the job's last run wrote."""
        self.notes: dict[str, Any] = {}
        """Plain values that are committed with the files, for the job's next run."""
        self.displaced: list[str] = []
        """The names that `free_name` gave in place of those that were wanted."""
        self.after_commit: list[Callable[[], object]] = []
        """They are called, still under the lock, when the block has ended well."""
        self._input_paths, self._shared = list(inputs), shared
        self._stamps: dict[str, locations.Stamp] = {}
        for path in self._input_paths:
            locations.note_stamp(os.fspath(path), self._stamps)
        self._announces_backups = announce_backups
        self._inputs: set[tuple[int, int] | None] | None = None
        self.staging = self.work / "staged"
        """Whatever is left in it when the block ends is removed."""
        self._numbers = itertools.count()
        self._staged: dict[str, _Staged] = {}
        self._kept: set[str] = set()
        self._removed: set[str] = set()
        self._edited: set[str] = set()
        self._given: set[str] = set()
        self._index: str | None = None
        self._checked_folders = {""}

    def __enter__(self) -> "OutputDir":
        with contextlib.ExitStack() as stack:
            made = [path for path in (self.folder, *self.folder.parents) if not path.exists()]
            stack.callback(_remove_if_empty, made)
            files.make_folder(self.folder)
            if not self._shared:
                stack.enter_context(files.locked(self.folder))
            for folder in (self.work.parent, self.work):
                files.require_no_link(folder)
            stack.callback(_remove_if_empty, [files.make_folder(self.work), self.work.parent])
            stack.enter_context(files.locked(self.work, quiet=not self._shared))
            self._clear_work()
            stack.callback(shutil.rmtree, self.staging, ignore_errors=True)
            files.make_folder(self.staging)
            self._open_manifest()
            self._closing = stack.pop_all()
        return self

    def __exit__(self, failure: type | None, *_: object) -> None:
        with self._closing:
            if failure is None:
                self.commit()
                for function in self.after_commit:
                    function()

    def _clear_work(self) -> None:
        """Remove links from the work folder, and whatever a killed run had staged."""
        with files.blaming(self.work):
            for entry in list(os.scandir(self.work)):
                if entry.is_symlink():
                    os.unlink(entry)
        shutil.rmtree(self.staging, ignore_errors=True)

    def _open_manifest(self) -> None:
        with files.locked(self.work.parent, wait=True, quiet=True):
            self.manifest, records = manifest.load(self.folder), old_records.find(self.folder)
            listed = len(self.manifest.files)
            old_records.migrate(self.folder, records, self.manifest)
            if records or len(self.manifest.files) > listed:
                manifest.save(self.folder, self.manifest)
                old_records.remove(records)
        self.earlier = {name for name, each in self.manifest.files.items() if each.job == self.job}
        self.notes = dict(self.manifest.notes.get(self.job, {}))

    def path(self, name: str) -> Path:
        """Raises if the name leads out of the folder, or through a link."""
        return Path(self._place(name))

    def _place(self, name: str) -> str:
        """`path` as text, which costs less where there is a file for each utterance."""
        if not manifest.is_inside(name):
            raise OptionError(f"{name!r} cannot be the name of a file in {self.folder}.")
        parent = name.rpartition("/")[0]
        if parent not in self._checked_folders:
            files.require_no_link(self.path(parent))
            self._checked_folders.add(parent)
        return f"{self.folder}{os.sep}{name}"

    def owner(self, name: str) -> str | None:
        """The job that wrote a file, if it is there and unedited."""
        return self.manifest.owner(self.folder, name)

    def is_users(self, name: str) -> bool:
        """Whether something is there that we did not write, or that was edited since."""
        return os.path.lexists(self.folder / name) and not self.owner(name)

    def is_input(self, name: str) -> bool:
        if (identity := _identity(self.folder / name)) and self._inputs is None:
            self._inputs = set(map(_identity, self._input_paths))
        return identity is not None and identity in (self._inputs or ())

    def watch(self, stamps: Mapping[str, locations.Stamp]) -> None:
        """Files that were read before the folder was opened, as they were then."""
        self._stamps.update(stamps)

    def free_name(self, name: str, tag: str = "_aligned") -> str:
        """`name`, or one beside it if that is a user's, another job's, an input or given out."""
        folder, slash, own = name.rpartition("/")
        stem, suffix = os.path.splitext(own)
        for ending in itertools.chain(["", tag], (f"{tag}{n}" for n in itertools.count(2))):
            free = folder + slash + _fitted(stem, ending + suffix)
            if free in self._given or free in self._staged:
                continue
            is_absent = not self._exists(free)
            if is_absent or (self.owner(free) == self.job and not self.is_input(free)):
                break
        if ending:
            self.displaced.append(free)
        self._given.add(free)
        return free

    def _next_path(self, name: str) -> str:
        self._place(name)
        return f"{self.staging}{os.sep}{next(self._numbers)}"

    def write(self, name: str, data: bytes) -> None:
        self._staged.pop(name, None)
        self.append(name, data)

    def append(self, name: str, data: bytes) -> None:
        """Add to what this run has written under the name."""
        if name not in self._staged:
            self._staged[name] = _Staged(self._next_path(name))
        try:
            with open(self._staged[name].path, "ab") as file:
                file.write(data)
        except OSError as error:
            raise FileError(f"{self.folder / name}: {error.strerror}") from None

    @contextlib.contextmanager
    def open(self, name: str) -> Iterator[files.NewFile]:
        with files.writing(Path(self._next_path(name)), durable=False) as file:
            yield file
        self._staged[name] = _Staged(str(file.path))

    def add(self, name: str, path: StrPath, content: Content) -> None:
        """Stage a file that was written into `work`. It is taken to be durable already."""
        self._place(name)
        self._staged[name] = _Staged(os.fspath(path), content)

    def add_copy(self, name: str, path: StrPath, content: Content) -> None:
        """Stage a second name for a file. It takes no room where there are hard links."""
        if not content.is_at(copy := self._place(name)):
            try:
                os.link(path, copy := self._next_path(name))
            except OSError:
                with files.blaming(self.folder / name):
                    shutil.copyfile(path, copy)
        self.add(name, copy, content)

    def write_index(self, name: str, data: bytes) -> None:
        """The file that marks a whole result. It is absent while any that it goes with changes."""
        self.write(name, data)
        self._index = name

    def edit(self, name: str, data: bytes) -> None:
        """Change a file at the user's wish. It is backed up, and stays whose it was."""
        self.write(name, data)
        self._edited.add(name)

    def unstage(self, names: Iterable[str]) -> None:
        """Take back what was written under the names."""
        for name in names:
            self._staged.pop(name, None)

    def keep(self, name: str) -> None:
        """Leave a file of the last run as it is, and as ours."""
        self._kept.add(name)

    def remove(self, name: str) -> None:
        """A file that must not stay beside the new ones, whoever wrote it."""
        self._removed.add(name)

    def stale(self) -> set[str]:
        """The files of the last run that a commit would now remove."""
        return self.earlier - self._kept - self._staged.keys()

    def commit(self, keep_earlier: bool = False) -> None:
        """Put what is staged in place now. With `keep_earlier`, the last run's files stay until
        the next commit, since an index in another folder may still name them."""
        locations.require_unchanged(self._stamps)
        self._stamps = {}  # The commit itself may change them.
        with files.locked(self.work.parent, wait=True, quiet=True):
            self.manifest = manifest.load(self.folder)  # Another job may have added to it.
            new = {
                name: each.content or Content.of(each.path) for name, each in self._staged.items()
            }
            moving = [name for name in new if not self._holds(name, new[name])]
            leaving = [name for name in self._removed - new.keys() if self._exists(name)]
            in_the_way = [name for name in moving if self._exists(name)] + leaving
            users = self._check_the_way(moving, in_the_way)
            stale = set() if keep_earlier else self.stale()
            leaving += [name for name in stale - self._removed if self._is_removable(name)]
            outgoing = self._record(new, moving, [*leaving, *stale])
            if outgoing or moving:
                manifest.save(self.folder, self.manifest, outgoing)
            self._rearrange(moving, leaving, users)
            if self.manifest.files or (self.work.parent / manifest.NAME).exists():
                manifest.save(self.folder, self.manifest)
        self.earlier -= stale
        self._kept.update(new)
        self._staged, self._removed, self._edited, self._index = {}, set(), set(), None
        if users and self._announces_backups:
            warn(
                f"{self.folder}: fastfeat did not write {examples(sorted(users))} as it stood. "
                f"What was there is now in {files.BACKUP}, beside each."
            )

    def _exists(self, name: str) -> bool:
        return os.path.lexists(self._place(name))

    def _holds(self, name: str, content: Content) -> bool:
        """A file that is right already is not touched: another program may have it mapped."""
        return self._exists(name) and content.is_at(os.path.realpath(self.folder / name))

    def _is_removable(self, name: str) -> bool:
        behind_link = (self.folder / name).parent.resolve() != (self.folder.resolve() / name).parent
        return not behind_link and bool(self.owner(name)) and not self.is_input(name)

    def _check_the_way(self, moving: list[str], in_the_way: list[str]) -> set[str]:
        """Raises unless all can go ahead. Returns the user's files that are to be backed up."""
        replaced = [name for name in in_the_way if name not in self._edited]
        if inputs := [name for name in replaced if self.is_input(name)]:
            raise OptionError(
                f"{self.folder / inputs[0]} is an input, and this run would replace or remove it. "
                "Choose another place for the output."
            )
        users = sorted(name for name in replaced if not self.owner(name))
        if users and not self.overwrite:
            raise FileError(
                f"{self.folder} holds {examples(users)}, which fastfeat did not write or which was "
                "edited since, so nothing was changed. Move that away or choose another folder; "
                f"a command that takes `overwrite` then moves it to {files.BACKUP}."
            )
        for name in [*users, *self._edited]:
            files.require_no_link((self.folder / name).parent / files.BACKUP)
        for parent in {name.rpartition("/")[0] for name in moving}:
            files.make_folder(self.folder / parent)
        return set(users)

    def _record(
        self, new: dict[str, Content], moving: list[str], gone: list[str]
    ) -> dict[str, Entry]:
        """Bring the manifest up to date. Returns the entries that it has lost."""
        listed, is_moving = self.manifest.files, set(moving)
        outgoing = {name: listed[name] for name in (*moving, *gone) if name in listed}
        for name, content in new.items():
            if name in self._edited:
                if owner := self.owner(name):
                    listed[name] = Entry(owner, content)
            elif name in is_moving:
                listed[name] = Entry(self.job, content)
            elif not self.is_input(name):
                mtime = content.mtime_ns and os.stat(self.folder / name).st_mtime_ns
                listed[name] = Entry(self.job, content._replace(mtime_ns=mtime))
        for name in gone:
            listed.pop(name, None)
        self.manifest.notes[self.job] = self.notes
        return outgoing

    def _rearrange(self, moving: list[str], leaving: list[str], users: set[str]) -> None:
        index = [self._index] if self._index and (moving or leaving) else []
        others = [name for name in moving if name not in index]
        replacing = dict.fromkeys(name for name in others if self._exists(name))
        with files.blaming(self.folder):
            for name in (*replacing, *index):
                if self._staged[name].content is None and self._exists(name):
                    with open(self._staged[name].path, "ab") as file:
                        os.fsync(file.fileno())  # Or a power cut could lose the old and the new.
            for name in self._edited.intersection(moving):
                files.back_up(self.folder / name)
            # New archives are no part of the old result, so the index can stay until they are in.
            archives = {n for n in others if self._staged[n].content and n not in replacing}
            for name in archives:
                _move(self._staged[name].path, self._place(name))
            for name in (*index, *leaving, *users.intersection(others)):
                if name in users:
                    os.replace(self.folder / name, files.free_backup(self.folder / name))
                else:
                    (self.folder / name).unlink(missing_ok=True)
            for name in (*others, *index):
                if name not in archives:
                    _move(self._staged[name].path, self._place(name))
        emptied = {parent for name in leaving for parent in Path(name).parents[:-1]}
        _remove_if_empty([self.folder / parent for parent in sorted(emptied, reverse=True)])


def _remove_if_empty(folders: list[Path]) -> None:
    for folder in folders:
        with contextlib.suppress(OSError):
            folder.rmdir()
