"""Writing a table."""

import contextlib
import os
import threading
import weakref
from types import TracebackType
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple

from fastfeat._base.declared import one_of, whole_number
from fastfeat._base.errors import FastfeatError, InputError, OptionError, located
from fastfeat._base.pickling import public
from fastfeat._base.textfile import encode
from fastfeat.io.objects.kinds import ENCODERS, Encoder, compressing_encoder
from fastfeat.io.objects.scalars import encode_token
from fastfeat.io.streams import CommandError, current_folder, open_output
from fastfeat.io.tables.entries import open_table_file, script_lines, write_object
from fastfeat.io.tables.specifiers import parse_wspecifier

if TYPE_CHECKING:
    from fastfeat._base.files import NewFile


class EntrySizes(NamedTuple):
    key: int  # With its space.
    value: int


def write_entry(file: "BinaryIO | NewFile", key: str, buffers: list[Any]) -> EntrySizes:
    """Append to an archive."""
    label = encode_token(key, "key") + b" "
    file.write(label)
    return EntrySizes(len(label), sum(map(file.write, buffers)))


def _leave_files_to_parent() -> None:
    """A fork would write its copy of each buffer as it exits, and would hold pipes open."""
    for file in list(_open_files):
        if not file.closed:
            with open(os.devnull, "wb") as nowhere:
                os.dup2(nowhere.fileno(), file.fileno(), inheritable=False)


_open_files: "weakref.WeakSet[BinaryIO]" = weakref.WeakSet()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_leave_files_to_parent)


@public
class TableWriter:
    """Writes the entries of a Kaldi table, made by `write_table`. Threads may share it."""

    def __init__(self, wspecifier: str, encoder: Encoder, allow_pipes: bool | None = True) -> None:
        self._spec = spec = parse_wspecifier(wspecifier)
        self._name = ",".join(filter(None, (spec.archive, spec.script)))
        self._encoder, self._allow_pipes = encoder, bool(allow_pipes)
        self._files: list[BinaryIO] = []
        self._targets: dict[str, str] = {}
        self._position = 0
        self._last_key: str | None = None
        self._refusal: str | None = None
        self._cwd, self._process, self._lock = current_folder(), os.getpid(), threading.Lock()
        with contextlib.ExitStack() as stack:
            if spec.archive:
                for target in filter(None, (spec.archive, spec.script)):
                    try:
                        output = open_output(target, allow_pipes=allow_pipes is not False)
                        self._files.append(stack.enter_context(output))
                    except (FastfeatError, OSError) as error:
                        raise located(target, error) from None
                    if target != "-":
                        _open_files.add(self._files[-1])
            else:
                with open_table_file(self._name, allow_pipes is not False) as file:
                    self._targets = {k: target for k, target, _ in script_lines(file, self._name)}
            self._stack = stack.pop_all()

    def write(self, key: str, value: Any) -> None:
        """Add one entry. `writer[key] = value` does the same."""
        spec = self._spec
        try:
            if spec.archive:
                self._append(key, self._encoder(value, spec.text))
            elif self._refusal:
                raise InputError(self._refusal)
            elif target := self._targets.get(key):
                pipes, cwd = self._allow_pipes, self._cwd
                write_object(target, value, self._encoder, spec.text, allow_pipes=pipes, cwd=cwd)
            elif not spec.permissive:
                raise InputError("The scp names no file for this key.")
        except (FastfeatError, OSError) as error:
            raise located(f"{self._name}, entry {key!s:.200}", error) from None
        self._last_key = key

    __setitem__ = write

    def _append(self, key: str, buffers: list[Any]) -> None:
        if os.getpid() != self._process:
            raise InputError("A forked process cannot share the archive. Give each its own.")
        label = encode_token(key, "key") + b" "
        with self._lock:
            if self._refusal:
                raise InputError(self._refusal)
            self._refusal = "An earlier entry was written only in part, so none can follow it."
            self._position += self._files[0].write(label)
            start = self._position
            self._position += sum(map(self._files[0].write, buffers))
            if self._spec.script:
                self._files[1].write(label + encode(f"{self._spec.archive}:{start}\n"))
            if self._spec.flush:
                for file in self._files:
                    file.flush()
            self._refusal = None

    def close(self) -> None:
        """Finish writing. A full disk or a failed pipe may show only now."""
        self._finish(None)

    def _finish(self, interrupt: KeyboardInterrupt | None) -> None:
        if os.getpid() != self._process:
            return  # The files are the parent's to finish.
        try:
            with self._lock:
                self._refusal = "The table is closed."
                self._stack.__exit__(type(interrupt) if interrupt else None, interrupt, None)
        except (FastfeatError, OSError) as error:
            place = f", at or before entry {self._last_key}" if self._last_key else ""
            raise located(self._name + place, error) from None

    def __enter__(self) -> "TableWriter":
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        try:
            self._finish(error if isinstance(error, KeyboardInterrupt) else None)
        except FastfeatError as failure:
            # A broken pipe is only the symptom of the failed command that closing reports.
            if error is None or (isinstance(error, OSError) and isinstance(failure, CommandError)):
                raise


@public
def write_table(
    wspecifier: str,
    *,
    compress: bool | int = False,
    kind: str = "auto",
    allow_pipes: bool | None = None,
) -> TableWriter:
    """Open a Kaldi table for writing, such as "ark,scp:feats.ark,feats.scp". Use it in `with`.

    `compress` is True for Kaldi's automatic compression of matrices, or one of its methods from
    1 to 7. Each value's type decides how it is stored, unless `kind` is one of `read_table`'s.
    """
    one_of("kind", kind, ENCODERS)
    if not (method := whole_number("compress", compress, 0, 7)):
        return TableWriter(wspecifier, ENCODERS[kind], allow_pipes)
    if kind not in ("auto", "matrix"):
        raise OptionError(f"`compress` applies to matrices, not to the kind {kind!r}.")
    return TableWriter(wspecifier, compressing_encoder(method), allow_pipes)
