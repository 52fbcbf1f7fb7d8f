"""Reading a table from its first entry to its last."""

import os
import threading
from collections.abc import Generator
from typing import Any, TypeVar

from fastfeat._base.errors import FastfeatError, InputError, located, warn
from fastfeat._base.pickling import public
from fastfeat.io.objects.kinds import Decoder, decoder_for
from fastfeat.io.tables.entries import Loader, archive_entries, open_table_file, script_lines
from fastfeat.io.tables.specifiers import ReadSpecifier, parse_rspecifier

Entries = Generator[tuple[str, Any], None, None]
R = TypeVar("R", bound="OpenTable")


def table_entries(spec: ReadSpecifier, decoder: Decoder, allow_pipes: bool) -> Entries:
    """Opens the table now, so that a missing file is an error before any work starts."""

    def generate() -> Entries:
        with open_table_file(spec.source, allow_pipes) as file:
            yield "", None
            if spec.is_archive:
                yield from archive_entries(file, spec.source, decoder)
                return
            loader = Loader(decoder, allow_pipes)
            for key, location, number in script_lines(file, spec.source):
                try:
                    value = loader.load(location)
                except FastfeatError as error:
                    report(spec, located(f"{spec.source}:{number}: {key}", error))
                else:
                    yield key, value

    def permit(entries: Entries) -> Entries:
        try:
            yield from entries
        except FastfeatError as error:
            warn(f"{error} The rest of the archive is skipped.")

    entries = generate()
    next(entries)
    return permit(entries) if spec.permissive and spec.is_archive else entries


def report(spec: ReadSpecifier, error: FastfeatError) -> None:
    """Raise the error of one entry, unless the table is permissive."""
    if not spec.permissive:
        raise error from None
    warn(f"{error} (skipped)")


class OpenTable:
    """A table that opens its files anew in each process: a fork shares file positions."""

    def __init__(self, rspecifier: str, kind: str | Decoder, allow_pipes: bool) -> None:
        self._rspecifier, self._kind, self._allow_pipes = rspecifier, kind, allow_pipes
        self._spec, self._decoder = parse_rspecifier(rspecifier), decoder_for(kind)
        self._process: int | None = None
        self._lock = threading.RLock()

    def _open(self) -> None:
        raise NotImplementedError

    def _enter_process(self) -> None:
        if self._process is not None:
            self._refuse_stdin()
            self._lock = threading.RLock()  # Another thread may have held it at the fork.
        with self._lock:
            if self._process != os.getpid():
                self._open()
                self._process = os.getpid()

    def _refuse_stdin(self) -> None:
        if self._spec.source == "-":
            raise InputError("A table on standard input can be read by one process only.")

    def close(self) -> None:
        """Close the table's files and pipes."""
        raise NotImplementedError

    def __enter__(self: R) -> R:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._rspecifier!r})"


@public
class TableReader(OpenTable):
    """An iterator over (key, value), made by `read_table`.

    Threads that share it each get different entries. A forked or unpickled copy goes on from
    the same entry, independently.
    """

    def __init__(
        self, rspecifier: str, kind: str | Decoder, allow_pipes: bool, position: int = 0
    ) -> None:
        super().__init__(rspecifier, kind, allow_pipes)
        self._position = position
        self._enter_process()

    def _open(self) -> None:
        self._entries = table_entries(self._spec, self._decoder, self._allow_pipes)
        for _ in range(self._position):
            next(self._entries, None)

    def __iter__(self) -> "TableReader":
        return self

    def __next__(self) -> tuple[str, Any]:
        if self._process != os.getpid():
            self._enter_process()
        with self._lock:
            entry = next(self._entries)
            self._position += 1
            return entry

    def close(self) -> None:
        """Close the table's files and pipes."""
        self._entries.close()

    def __reduce__(self) -> tuple[Any, ...]:
        self._refuse_stdin()
        return TableReader, (self._rspecifier, self._kind, self._allow_pipes, self._position)


@public
def read_table(rspecifier: str, *, kind: str = "auto", allow_pipes: bool = True) -> TableReader:
    """Iterate over the (key, value) pairs of a Kaldi table, such as "scp:data/feats.scp".

    Matrices, vectors, vectors of integers and audio are recognised, text or binary. For other
    objects, or to convert, pass `kind`: "matrix", "double_matrix", "vector", "double_vector",
    "int_vector", "int", "float", "double", "token", "token_vector", "wav" or "htk".

    As in Kaldi, a specifier or an scp entry that ends in `|` is run as a shell command.
    `allow_pipes=False` refuses those.
    """
    return TableReader(rspecifier, kind, allow_pipes)
