"""Reading a table by key."""

import copy
import os
from collections.abc import Iterator, Mapping
from typing import Any

from fastfeat._base.errors import FastfeatError, InputError, located
from fastfeat._base.pickling import public
from fastfeat._base.textfile import encode
from fastfeat.io.objects.kinds import Decoder
from fastfeat.io.streams import READ_ERRORS, Reader
from fastfeat.io.tables.entries import Loader, open_table_file, script_lines
from fastfeat.io.tables.reader import OpenTable, report, table_entries
from fastfeat.io.tables.specifiers import ReadSpecifier, parse_location

_GONE = object()


class _ScriptIndex:
    def __init__(self, spec: ReadSpecifier, decoder: Decoder, allow_pipes: bool) -> None:
        self._spec, self._decoder, self._allow_pipes = spec, decoder, allow_pipes
        self.entries: dict[str, str] = {}
        self.reopen()
        with open_table_file(spec.source, allow_pipes) as file:
            for key, location, number in script_lines(file, spec.source):
                if self.entries.setdefault(key, location) != location:
                    raise InputError(
                        f"{spec.source}:{number}: {key} has a second, different entry."
                    )

    def reopen(self) -> None:
        self._loader = Loader(self._decoder, self._allow_pipes)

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

    def __init__(self, spec: ReadSpecifier, decoder: Decoder, allow_pipes: bool) -> None:
        self._spec, self._loader = spec, Loader(decoder)
        self._path = parse_location(spec.source).source
        self._seekable = os.path.isfile(self._path) and not self._path.endswith(".gz")

        def note_offset(file: Reader, name: str, in_archive: bool) -> int:
            offset = file.tell()
            decoder(file, name, in_archive)
            return offset

        self._rest = table_entries(spec, note_offset if self._seekable else decoder, allow_pipes)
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
        except FastfeatError as error:
            self._failure = error  # Later keys are unknown, not absent.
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

    _index: _ScriptIndex | _ArchiveIndex

    def __init__(self, rspecifier: str, kind: str | Decoder, allow_pipes: bool) -> None:
        super().__init__(rspecifier, kind, allow_pipes)
        self._enter_process()

    def _open(self) -> None:
        if self._spec.is_archive:
            self._index = _ArchiveIndex(self._spec, self._decoder, self._allow_pipes)
        elif self._process is None:
            self._index = _ScriptIndex(self._spec, self._decoder, self._allow_pipes)
        elif isinstance(self._index, _ScriptIndex):
            self._index.reopen()

    def _ask(self, question: str, *key: str) -> Any:
        if self._process != os.getpid():
            self._enter_process()
        if not self._spec.is_archive:
            return getattr(self._index, question)(*key)
        with self._lock:
            return getattr(self._index, question)(*key)

    def __getitem__(self, key: str) -> Any:
        if not isinstance(key, str):
            raise KeyError(key)
        if self._process == os.getpid() and not self._spec.is_archive:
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
        self._index.close()

    def __reduce__(self) -> tuple[Any, ...]:
        self._refuse_stdin()
        return Table, (self._rspecifier, self._kind, self._allow_pipes)


@public
def open_table(rspecifier: str, *, kind: str = "auto", allow_pipes: bool = True) -> Table:
    """Open a Kaldi table as a lazy mapping from keys to values. Arguments are `read_table`'s."""
    return Table(rspecifier, kind, allow_pipes)
