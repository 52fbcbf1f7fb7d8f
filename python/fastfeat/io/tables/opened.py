"""What the two ways of reading a table share: where it is, and how it survives a fork."""

import contextlib
import os
import threading
import weakref
from collections.abc import Callable, Generator, Iterator
from typing import Any, NamedTuple, TypeVar

from fastfeat._base.errors import FastfeatError, InputError, warn
from fastfeat.io.objects.kinds import Decoder, decoder_for
from fastfeat.io.streams import NotAllowedError, Reader, current_folder, pipes_allowed
from fastfeat.io.tables import entries
from fastfeat.io.tables.specifiers import ReadSpecifier, parse_rspecifier

T = TypeVar("T")
R = TypeVar("R", bound="OpenTable")


class TableOrigin(NamedTuple):
    """All that is needed to open a table, now or again."""

    spec: ReadSpecifier
    decoder: Decoder
    allow_pipes: bool | None  # With None, a command runs in the specifier but not in an scp.
    cwd: str | None  # Relative paths keep meaning what they did when the table was opened.

    def open(self) -> contextlib.AbstractContextManager[Reader]:
        return entries.open_table_file(self.spec.source, self.allow_pipes is not False, self.cwd)

    def loader(self) -> entries.Loader:
        return entries.Loader(self.decoder, bool(self.allow_pipes), self.cwd)

    def script_lines(self) -> Generator[tuple[str, str, int], None, None]:
        return self._items(lambda file: entries.script_lines(file, self.spec.source))

    def archive_entries(self) -> Generator[tuple[str, Any], None, None]:
        items = self._items(
            lambda file: entries.archive_entries(file, self.spec.source, self.decoder)
        )
        return _until_damage(items) if self.spec.permissive else items

    def _items(self, read: Callable[[Reader], Iterator[T]]) -> Generator[T, None, None]:
        """Opens the table now, so that a missing file is an error before any work starts."""

        def generate() -> Generator[Any, None, None]:
            with self.open() as file:
                yield None
                yield from read(file)

        items = generate()
        next(items)
        return items


def _until_damage(items: Iterator[T]) -> Generator[T, None, None]:
    try:
        yield from items
    except FastfeatError as error:
        warn(f"{error} The rest of the archive is skipped.")


def report(spec: ReadSpecifier, error: FastfeatError) -> None:
    """Raise the error of one entry, unless the table is permissive."""
    if not spec.permissive or (isinstance(error, NotAllowedError) and pipes_allowed()):
        raise error from None
    warn(f"{error} (skipped)")


def interrupted(spec: ReadSpecifier, error: BaseException) -> FastfeatError:
    """What a table raises from now on, so that it never seems to have reached its end."""
    if isinstance(error, FastfeatError):
        return error
    return InputError(f"{spec.source}: reading was cut off by {error!r}. Open the table again.")


class ForkGuard:
    """The lock of one table, and whether its open files are still those of a parent process."""

    def __init__(self) -> None:
        self.lock, self.inherited = threading.RLock(), False
        _guards.add(self)


def _after_fork() -> None:
    for guard in _guards:
        # A thread that the child lacks may have held the lock.
        guard.lock, guard.inherited = threading.RLock(), True


_guards: "weakref.WeakSet[ForkGuard]" = weakref.WeakSet()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


class OpenTable:
    """A table that opens its files anew in each process: a fork shares file positions."""

    def __init__(
        self, rspecifier: str, kind: str | Decoder, allow_pipes: bool | None, cwd: str | None
    ) -> None:
        self._rspecifier, self._kind = rspecifier, kind
        self._spec = parse_rspecifier(rspecifier)
        if not (cwd and os.path.isdir(cwd)):  # A pickle may have moved, along with its files.
            cwd = current_folder()
        self._origin = TableOrigin(self._spec, decoder_for(kind), allow_pipes, cwd)
        self._guard = ForkGuard()

    def _leave_parent(self) -> None:
        """Call this with the lock, before using the files."""
        if self._guard.inherited:
            self._refuse_stdin()
            self._reopen()
            self._guard.inherited = False

    def _reopen(self) -> None:
        raise NotImplementedError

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
