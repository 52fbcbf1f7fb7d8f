"""Byte streams from and to files, gzip files, shell commands and the standard streams."""

import contextlib
import io
import os
import signal
import stat
import sys
import weakref
import zlib
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, BinaryIO, TextIO, cast

import numpy as np
from numpy.typing import NDArray

from fastfeat._base.errors import FastfeatError, FileError, InputError
from fastfeat._base.locations import Url, open_ranges

if TYPE_CHECKING:
    import subprocess

Reader = io.BufferedReader

# What reading can raise when the input, rather than the program, is at fault.
READ_ERRORS = (FastfeatError, OSError, EOFError, zlib.error)
NO_PIPES_VARIABLE = "FASTFEAT_NO_PIPES"

# A size from a header is believed only up to this; beyond it, the bytes must be seen to exist.
TRUSTED_BYTES = 1 << 22
_KILLED_BY_SIGPIPE = (-13, 128 + 13)


class CommandError(FileError):
    """A shell command failed. That is the cause of any broken pipe or cut data seen before."""


class NotAllowedError(InputError):
    """Data holds a command or a URL, and no permission was given. It stops a job, not one item."""


class Command(str):
    """A line of a wav.scp that the shell may run. A source makes one only with permission."""

    __slots__ = ()


def refusal(command: str) -> NotAllowedError:
    shown = command if command.isprintable() else repr(command)
    way_out = "If you trust it, set `allow_pipes`"
    if not pipes_allowed():
        way_out += f", and unset {NO_PIPES_VARIABLE}"
    return NotAllowedError(
        f"Pipes are switched off, so this shell command was not run: {shown[:500]}\n{way_out}."
    )


def pipes_allowed() -> bool:
    return os.environ.get(NO_PIPES_VARIABLE, "") in ("", "0")


def _start(command: str, allowed: bool, **streams: Any) -> "subprocess.Popen[bytes]":
    import subprocess

    if not (allowed and pipes_allowed()):
        raise refusal(command)
    if "\0" in command:
        raise InputError("A command cannot hold a NUL character.")
    if hasattr(signal, "SIGCHLD") and signal.getsignal(signal.SIGCHLD) == signal.SIG_IGN:
        return _start_reporting(command, **streams)
    return subprocess.Popen(command, shell=True, **streams)


def _start_reporting(command: str, **streams: Any) -> "subprocess.Popen[bytes]":
    """While SIGCHLD is ignored, every child seems to succeed, so a shell tells us the status."""
    import shlex
    import subprocess

    reading, writing = os.pipe()
    os.set_blocking(reading, False)

    class Reporting(subprocess.Popen[bytes]):
        def wait(self, timeout: float | None = None) -> int:
            super().wait(timeout)
            with contextlib.suppress(BlockingIOError, ValueError):  # It was killed, or has told.
                self.returncode = int(os.read(reading, 8))
            return cast(int, self.returncode)

    try:
        script = f"/bin/sh -c {shlex.quote(command)}; echo $? >/dev/fd/{writing}"
        process = Reporting(script, shell=True, pass_fds=[writing], **streams)
    finally:
        os.close(writing)
    weakref.finalize(process, os.close, reading)
    return process


def _check_status(process: "subprocess.Popen[bytes]", harmless: tuple[int, ...] = ()) -> None:
    if (status := process.wait()) not in (0, *harmless):
        raise CommandError(f"The command failed with status {status}.") from None


def _standard_stream(stream: TextIO | None, name: str) -> BinaryIO:
    if stream is None:
        raise FileError(f"Standard {name} is closed. Name a file instead.")
    return stream.buffer


def current_folder() -> str | None:
    """None if it has been deleted, where absolute paths still work."""
    try:
        return os.getcwd()
    except FileNotFoundError:
        return None


def in_folder(cwd: str | None, path: str) -> str:
    # os.path.join is slow, and most lists have absolute paths.
    is_whole = not cwd or path.startswith("/") or isinstance(path, Url)
    return path if is_whole else os.path.join(cwd or "", path)


def open_file(path: str) -> Reader:
    if "\0" in path:
        raise InputError("A file name cannot hold a NUL character.")
    if isinstance(path, Url):
        return open_ranges(path)
    if path.endswith(".gz"):
        import gzip

        return io.BufferedReader(cast(io.RawIOBase, gzip.open(path)))
    return open(path, "rb")


@contextlib.contextmanager
def open_input(
    source: str, *, allow_pipes: bool = True, share_stdin: bool = True, cwd: str | None = None
) -> Iterator[Reader]:
    """Open a file, `-` or `command |`. A command that fails is an error when the block ends."""
    if source == "-":
        yield cast(Reader, _standard_stream(sys.stdin, "input"))
    elif source.endswith("|"):
        yield from _read_command(source[:-1].strip(), allow_pipes, share_stdin, cwd)
    else:
        with open_file(in_folder(cwd, source)) as file:
            yield file


def _read_command(
    command: str, allowed: bool, share_stdin: bool, cwd: str | None
) -> Iterator[Reader]:
    import subprocess

    stdin = None if share_stdin else subprocess.DEVNULL
    process = _start(command, allowed, stdin=stdin, stdout=subprocess.PIPE, cwd=cwd)
    file, owner = cast(Reader, process.stdout), os.getpid()
    try:
        yield file
        while file.read(1 << 16):
            pass
    except READ_ERRORS:
        # If the command failed, that is the cause of whatever was wrong with its output.
        file.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(timeout=1)
            _check_status(process, _KILLED_BY_SIGPIPE)
        raise
    else:
        _check_status(process)
    finally:
        file.close()
        if os.getpid() == owner:  # After a fork, the command is still the parent's.
            process.kill()
            process.wait()


@contextlib.contextmanager
def open_output(
    target: str, *, allow_pipes: bool = True, cwd: str | None = None
) -> Iterator[BinaryIO]:
    """Open a file, `-` or `| command` for writing."""
    if "\0" in target:
        raise InputError("A file name cannot hold a NUL character.")
    if target == "-":
        yield (file := _standard_stream(sys.stdout, "output"))
        file.flush()
    elif target.startswith("|"):
        yield from _write_command(target[1:].strip(), allow_pipes, cwd)
    elif target.endswith("|"):
        raise InputError("A command to write to starts with |; this one ends with it.")
    elif target.endswith(".gz"):
        import gzip

        with gzip.GzipFile(in_folder(cwd, target), "wb", compresslevel=6, mtime=0) as packed:
            yield cast(BinaryIO, packed)
    else:
        with open(in_folder(cwd, target), "wb", buffering=1 << 16) as file:
            yield file


def _write_command(command: str, allowed: bool, cwd: str | None) -> Iterator[BinaryIO]:
    import subprocess

    process = _start(command, allowed, stdin=subprocess.PIPE, cwd=cwd)
    file = cast(io.BufferedWriter, process.stdin)
    try:
        try:
            yield file
            file.close()
        except (Exception, GeneratorExit):
            with contextlib.suppress(OSError):
                file.close()
            _check_status(process)
            raise
        _check_status(process)
    finally:
        # After Ctrl-C the command may be hung, so neither flush to it nor wait for its end.
        file.raw.close()
        process.kill()
        process.wait()


def bytes_left(file: Reader) -> int | None:
    """The bytes up to the end, if this is a plain file."""
    if not isinstance(file.raw, io.FileIO):
        return None
    status = os.fstat(file.fileno())
    return max(status.st_size - file.tell(), 0) if stat.S_ISREG(status.st_mode) else None


def read_at_most(file: Reader, size: int) -> NDArray[np.uint8]:
    """Read `size` bytes or to the end, without allocating much more than really arrives."""
    left = size if size <= TRUSTED_BYTES else bytes_left(file)
    if left is not None:
        data = np.empty(min(size, left), np.uint8)
        return data[: file.readinto(data.data)]
    grown = bytearray()
    while len(grown) < size and (chunk := file.read(min(size - len(grown), 1 << 20))):
        grown += chunk
    return np.frombuffer(grown, np.uint8)


def cut_short() -> InputError:
    return InputError("The data ends inside an object: the file is cut short.")


def read_exactly(file: Reader, size: int) -> bytes:
    """For sizes that the format fixes."""
    if len(data := file.read(size)) < size:
        raise cut_short()
    return data


def read_array(file: Reader, shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
    """For shapes that a header claims."""
    if min(shape) < 0:
        raise InputError("The header gives a negative size: the file is corrupt.")
    size = shape[0] * (shape[1] if len(shape) > 1 else 1) * dtype.itemsize
    if size <= TRUSTED_BYTES:
        array: Any = np.empty(shape, dtype)
        if size and file.readinto(array) < size:
            raise cut_short()
        return array
    left = bytes_left(file)
    if (left is not None and left < size) or len(data := read_at_most(file, size)) < size:
        raise cut_short()
    return data.view(dtype).reshape(shape)


def next_byte(file: Reader) -> bytes:
    """Without consuming it; empty at the end."""
    return file.peek(1)[:1]


def skip_spaces(file: Reader, spaces: bytes = b" \t\r\n") -> bytes:
    """Returns the next other byte, without consuming it."""
    while ahead := file.peek(1)[:256]:
        rest = ahead.lstrip(spaces)
        file.read(len(ahead) - len(rest))
        if rest:
            return rest[:1]
    return b""
