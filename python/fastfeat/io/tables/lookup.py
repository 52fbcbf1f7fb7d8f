"""Reading a table by key."""

import copy
import os
from collections.abc import Iterator, Mapping
from typing import Any

from fastfeat._base.errors import FastfeatError, InputError, located
from fastfeat._base.pickling import public
from fastfeat._base.textfile import encode
from fastfeat.io.objects.kinds import Decoder
from fastfeat.io.streams import READ_ERRORS, Reader, in_folder
from fastfeat.io.tables.entries import script_lines
from fastfeat.io.tables.opened import OpenTable, TableOrigin, interrupted, report
from fastfeat.io.tables.specifiers import parse_location

_GONE = object()


class _ScriptIndex:
    def __init__(self, origin: TableOrigin) -> None:
        self._origin, self._spec = origin, origin.spec
        self.entries: dict[str, str] = {}
        self.reopen()
        name = origin.spec.source
        with origin.open() as file:
            for key, location, number in script_lines(file, name):
                if self.entries.setdefault(key, location) != location:
                    raise InputError(f"{name}:{number}: {key} has a second, different entry.")

    def reopen(self) -> None:
        self._loader = self._origin.loader()

    def load(self, key: str) -> Any:
        try:
            return self._loader.load(self.entries[key])
        except FastfeatError as error:
            report(self._spec, located(f"{self._spec.source}: {key}", error))
            raise KeyError(key) from None

    def has(self, key: str) -> bool:
        if key not in self.entries or not self._spec.permissive:
            return key in self.entries
        try:
            self.load(key)
        except KeyError:
            return False
        return True

    def keys(self) -> list[str]:
        return list(filter(self.has, self.entries))

    def close(self) -> None:
        self._loader.close()


class _ArchiveIndex:
    """Reads only as far as it must. It remembers the offsets in a plain file, else the values."""

    def __init__(self, origin: TableOrigin) -> None:
        self._spec, self._loader = origin.spec, origin.loader()
        self._path = parse_location(origin.spec.source).source
        plain = os.path.isfile(in_folder(origin.cwd, self._path))
        self._seekable = plain and not self._path.endswith(".gz")

        def note_offset(file: Reader, name: str, in_archive: bool) -> int:
            offset = file.tell()
            origin.decoder(file, name, in_archive)
            return offset

        scanned = origin._replace(decoder=note_offset) if self._seekable else origin
        self._rest = scanned.archive_entries()
        self._seen: dict[str, Any] = {}
        self._last = b""
        self._in_use: list[str] = []
        self._failure: FastfeatError | None = None

    def _read_on(self, wanted: str | None) -> None:
        if self._failure:
            raise self._failure
        spec, goal = self._spec, None if wanted is None else encode(wanted)
        try:
            while wanted not in self._seen and not (spec.sorted and goal and self._last > goal):
                if not (entry := next(self._rest, None)):
                    return
                key, value = entry
                if key in self._seen:
                    raise InputError(f"{spec.source}: the key {key} appears twice.")
                if spec.sorted and encode(key) < self._last:
                    raise InputError(f"{spec.source}: {key} is out of order. Drop the modifier s.")
                self._last = encode(key)
                passed = spec.called_sorted and not self._seekable and goal and self._last < goal
                self._seen[key] = _GONE if passed else value
        except BaseException as error:
            self._failure = interrupted(spec, error)  # Later keys are unknown, not absent.
            raise

    def has(self, key: str) -> bool:
        if key not in self._seen:
            self._read_on(key)
        return key in self._seen

    def load(self, key: str) -> Any:
        if not self.has(key):
            raise KeyError(key)
        value = self._seen[key]
        if self._seekable:
            try:
                return self._loader.load_at(self._path, value)
            except READ_ERRORS as error:
                raise located(f"{self._path}, entry {key}", error) from None
        if value is _GONE:
            raise InputError(
                f"{self._spec.source}: {key} was asked for again or out of order, and is no longer "
                "held. Drop the modifiers o and cs."
            )
        if self._spec.called_sorted and self._in_use != [key]:
            self._seen.update(dict.fromkeys(self._in_use, _GONE))
            self._in_use = [key]
        if self._spec.once:
            self._seen[key] = _GONE
        return copy.deepcopy(value)

    def keys(self) -> list[str]:
        self._read_on(None)
        return list(self._seen)

    def close(self) -> None:
        self._rest.close()
        self._loader.close()
        self._failure = InputError(f"{self._spec.source} is closed.")


@public
class Table(OpenTable, Mapping[str, Any]):
    """A read-only mapping that loads each value when it is asked for, made by `open_table`.

    It pickles, and is safe to share between threads and with forked processes.
    """

    def __init__(
        self, rspecifier: str, kind: str | Decoder, allow_pipes: bool | None, cwd: str | None = None
    ) -> None:
        super().__init__(rspecifier, kind, allow_pipes, cwd)
        self._index = (
            _ArchiveIndex(self._origin) if self._spec.is_archive else _ScriptIndex(self._origin)
        )

    def _reopen(self) -> None:
        if isinstance(self._index, _ScriptIndex):
            self._index.reopen()
        else:
            self._index = _ArchiveIndex(self._origin)

    def _ask(self, question: str, *key: str) -> Any:
        with self._guard.lock:
            self._leave_parent()
            if self._spec.is_archive:
                return getattr(self._index, question)(*key)
        return getattr(self._index, question)(*key)

    def __getitem__(self, key: str) -> Any:
        if not isinstance(key, str):
            raise KeyError(key)
        if not (self._guard.inherited or self._spec.is_archive):
            return self._index.load(key)
        return self._ask("load", key)

    def __contains__(self, key: object) -> bool:
        return isinstance(key, str) and self._ask("has", key)

    def __iter__(self) -> Iterator[str]:
        return iter(self._ask("keys"))

    def __len__(self) -> int:
        if isinstance(self._index, _ScriptIndex) and not self._spec.permissive:
            return len(self._index.entries)
        return len(self._ask("keys"))

    def close(self) -> None:
        """Close the table's files and pipes."""
        with self._guard.lock:
            if not self._guard.inherited:
                self._index.close()

    def __reduce__(self) -> tuple[Any, ...]:
        self._refuse_stdin()
        return Table, (self._rspecifier, self._kind, self._origin.allow_pipes, self._origin.cwd)


@public
def open_table(rspecifier: str, *, kind: str = "auto", allow_pipes: bool | None = None) -> Table:
    """Open a Kaldi table as a lazy mapping from keys to values. Arguments are `read_table`'s."""
    return Table(rspecifier, kind, allow_pipes)
