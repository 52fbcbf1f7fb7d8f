"""Writing a table."""

import contextlib
from types import TracebackType
from typing import Any, BinaryIO

from fastfeat._base.declared import one_of, whole_number
from fastfeat._base.errors import FastfeatError, InputError, OptionError, located
from fastfeat._base.pickling import public
from fastfeat._base.textfile import encode
from fastfeat.io.objects.kinds import ENCODERS, Encoder, compressing_encoder
from fastfeat.io.objects.scalars import encode_token
from fastfeat.io.streams import open_output
from fastfeat.io.tables.entries import open_table_file, script_lines, write_object
from fastfeat.io.tables.specifiers import parse_wspecifier


def write_entry(file: BinaryIO, key: str, buffers: list[Any]) -> tuple[int, int]:
    """Append to an archive. Returns the sizes of the key with its space, and of the object."""
    label = encode_token(key, "key") + b" "
    file.write(label)
    return len(label), sum(map(file.write, buffers))


@public
class TableWriter:
    """Writes the entries of a Kaldi table, made by `write_table`."""

    def __init__(self, wspecifier: str, encoder: Encoder, allow_pipes: bool = True) -> None:
        self._spec = spec = parse_wspecifier(wspecifier)
        self._name = ",".join(filter(None, (spec.archive, spec.script)))
        self._encoder, self._allow_pipes = encoder, allow_pipes
        self._files: list[BinaryIO] = []
        self._targets: dict[str, str] = {}
        self._position = 0
        self._last_key: str | None = None
        self._closed = False
        with contextlib.ExitStack() as stack:
            if spec.archive:
                for target in filter(None, (spec.archive, spec.script)):
                    try:
                        output = open_output(target, allow_pipes=allow_pipes)
                        self._files.append(stack.enter_context(output))
                    except (FastfeatError, OSError) as error:
                        raise located(target, error) from None
            else:
                with open_table_file(self._name, allow_pipes) as file:
                    self._targets = {k: target for k, target, _ in script_lines(file, self._name)}
            self._stack = stack.pop_all()

    def write(self, key: str, value: Any) -> None:
        """Add one entry. `writer[key] = value` does the same."""
        spec = self._spec
        try:
            if self._closed:
                raise InputError("The table is closed.")
            if spec.archive:
                self._append(key, self._encoder(value, spec.text))
            elif target := self._targets.get(key):
                write_object(target, value, self._encoder, spec.text, self._allow_pipes)
            elif not spec.permissive:
                raise InputError("The scp names no file for this key.")
        except (FastfeatError, OSError) as error:
            raise located(f"{self._name}, entry {key}", error) from None
        self._last_key = key

    __setitem__ = write

    def _append(self, key: str, buffers: list[Any]) -> None:
        key_size, size = write_entry(self._files[0], key, buffers)
        if self._spec.script:
            line = f"{key} {self._spec.archive}:{self._position + key_size}\n"
            self._files[1].write(encode(line))
        self._position += key_size + size
        if self._spec.flush:
            for file in self._files:
                file.flush()

    def close(self) -> None:
        """Finish writing. A full disk or a failed pipe may show only now."""
        self._closed = True
        try:
            self._stack.close()
        except (FastfeatError, OSError) as error:
            place = f", at or before entry {self._last_key}" if self._last_key else ""
            raise located(self._name + place, error) from None

    def __enter__(self) -> "TableWriter":
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        try:
            self.close()
        except FastfeatError as failure:
            # A broken pipe is only the symptom of the failed command that closing reports.
            if error is None or (isinstance(error, OSError) and "command" in str(failure)):
                raise


@public
def write_table(
    wspecifier: str, *, compress: bool | int = False, kind: str = "auto", allow_pipes: bool = True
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
