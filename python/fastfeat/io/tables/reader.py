"""Reading a table from its first entry to its last."""

import contextlib
from collections.abc import Generator
from typing import Any

from fastfeat._base.errors import FastfeatError, collecting_warnings, located
from fastfeat._base.pickling import public
from fastfeat.io.objects.kinds import Decoder
from fastfeat.io.tables.opened import OpenTable, interrupted, report


@public
class TableReader(OpenTable):
    """An iterator over (key, value), made by `read_table`.

    Threads that share it each get different entries. A forked or unpickled copy goes on from
    the same entry, independently. After an error, an scp goes on with its next line; an archive,
    whose next entry cannot be found, raises the same error again.
    """

    _entries: Generator[Any, None, None]  # Of an archive its entries, of an scp its lines.

    def __init__(
        self,
        rspecifier: str,
        kind: str | Decoder,
        allow_pipes: bool | None,
        position: int = 0,
        cwd: str | None = None,
    ) -> None:
        super().__init__(rspecifier, kind, allow_pipes, cwd)
        self._position = position  # Entries given or raised. Those that `p` skips do not count.
        self._reopen()

    def _reopen(self) -> None:
        origin, spec = self._origin, self._spec
        self._entries = origin.archive_entries() if spec.is_archive else origin.script_lines()
        self._loader = origin.loader()
        self._failure: FastfeatError | None = None
        passed = self._position
        # Only loading an entry tells whether `p` skipped it.
        advance = self._next_entry if spec.permissive else self._entries.__next__
        with contextlib.suppress(StopIteration), collecting_warnings():
            for _ in range(passed):
                advance()
        self._position = passed

    def __iter__(self) -> "TableReader":
        return self

    def __next__(self) -> tuple[str, Any]:
        with self._guard.lock:
            self._leave_parent()
            if self._failure:
                raise self._failure
            return self._next_entry()

    def _next_entry(self) -> tuple[str, Any]:
        while not self._spec.is_archive:
            key, location, number = self._next_raw()
            try:
                value = self._loader.load(location)
            except FastfeatError as error:
                self._position += not self._spec.permissive
                report(self._spec, located(f"{self._spec.source}:{number}: {key}", error))
            except BaseException as error:
                self._failure = interrupted(self._spec, error)
                raise
            else:
                self._position += 1
                return key, value
        entry = self._next_raw()
        self._position += 1
        return entry

    def _next_raw(self) -> Any:
        try:
            return next(self._entries)
        except StopIteration:
            self._loader.close()
            raise
        except BaseException as error:
            self._failure = interrupted(self._spec, error)
            raise

    def close(self) -> None:
        """Close the table's files and pipes."""
        with self._guard.lock:
            if not self._guard.inherited:
                self._entries.close()
                self._loader.close()

    def __reduce__(self) -> tuple[Any, ...]:
        self._refuse_stdin()
        pipes, cwd = self._origin.allow_pipes, self._origin.cwd
        return TableReader, (self._rspecifier, self._kind, pipes, self._position, cwd)


@public
def read_table(
    rspecifier: str, *, kind: str = "auto", allow_pipes: bool | None = None
) -> TableReader:
    """Iterate over the (key, value) pairs of a Kaldi table, such as "scp:data/feats.scp".

    Matrices, vectors, vectors of integers and audio are recognised, text or binary. For other
    objects, or to convert, pass `kind`: "matrix", "double_matrix", "vector", "double_vector",
    "int_vector", "int", "float", "double", "token", "token_vector", "wav" or "htk".

    A specifier that ends in `|` runs as a shell command, unless `allow_pipes` is False. A command
    inside an scp file runs only if it is True.
    """
    return TableReader(rspecifier, kind, allow_pipes)
