"""Stands in for `kaldiio`, and writes the same bytes. Pickled entries are refused."""

import contextlib
import io
from typing import Any

from fastfeat._base.errors import FastfeatError, InputError, OptionError, warn
from fastfeat.compat._arrays import Array
from fastfeat.compat.kaldiio import _decoding, _encoding
from fastfeat.compat.kaldiio._encoding import check_endian, check_write_function
from fastfeat.compat.kaldiio._functions import (
    Entries,
    load_ark,
    load_mat,
    load_scp,
    load_scp_sequential,
    save_ark,
    save_mat,
)
from fastfeat.compat.kaldiio._places import open_as_kaldi, parse_specifier

__all__ = [
    "ReadHelper",
    "WriteHelper",
    "load_ark",
    "load_mat",
    "load_scp",
    "load_scp_sequential",
    "save_ark",
    "save_mat",
]

# Pickles name these by their public path, wherever their code moves.
for _function in (load_ark, load_mat, load_scp, load_scp_sequential, save_ark, save_mat):
    _function.__module__ = __name__


class ReadHelper:
    """Each key and entry of `ark:FILE` or `scp:FILE`. With the flag `p`, a fault ends the table."""

    def __init__(self, wspecifier: str, segments: Any = None) -> None:
        specifier = parse_specifier(wspecifier, heeded="p")
        if specifier.ark is not None and (specifier.scp is not None or segments is not None):
            raise OptionError(f"{wspecifier!r} must be one scp, or one ark without `segments`.")
        self.permissive, self.closed = "p" in specifier.flags, False
        self._files = contextlib.ExitStack()
        if specifier.ark is None:
            self._entries = load_scp_sequential(specifier.scp, segments=segments)
        else:
            self._entries = load_ark(self._files.enter_context(open_as_kaldi(specifier.ark, "rb")))

    def __iter__(self) -> Entries:
        try:
            # Unlike `yield from`, this leaves the rest for a later loop if this one is broken off.
            while entry := next(self._entries, None):
                yield entry
            self._files.close()  # A command that failed says so here.
        except (FastfeatError, OSError) as error:
            self.close()
            if not self.permissive:
                raise
            warn(f"The rest of the table is left unread: {error}")

    def close(self) -> None:
        # To the files this is an interruption, so a command is stopped rather than read to its end.
        self._files.__exit__(GeneratorExit, GeneratorExit(), None)
        self.closed = True

    def __enter__(self) -> "ReadHelper":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class WriteHelper:
    """Writes entries to `ark:FILE` or `ark,scp:ARK,SCP`, by a call or by `helper[key] = array`."""

    def __init__(
        self,
        wspecifier: str,
        compression_method: int | None = None,
        write_function: str | None = None,
    ) -> None:
        specifier = parse_specifier(wspecifier, heeded="tf")
        if specifier.ark is None:
            raise OptionError(f"{wspecifier!r} names no archive. Write ark,scp:ARK,SCP.")
        check_write_function(write_function)
        self.compression_method, self.write_function = compression_method, write_function
        self.text, self.flush, self.closed = "t" in specifier.flags, "f" in specifier.flags, False
        with contextlib.ExitStack() as files:
            self._ark = files.enter_context(open_as_kaldi(specifier.ark, "wb"))
            self._scp = None
            if specifier.scp is not None:
                self._scp = files.enter_context(open_as_kaldi(specifier.scp, "wb"))
            self._files = files.pop_all()

    def __call__(self, key: str, array: Any) -> None:
        if self.closed:
            raise _ClosedError("This WriteHelper is closed.")
        save_ark(
            self._ark,
            {key: array},
            self._scp,
            text=self.text,
            compression_method=self.compression_method,
            write_function=self.write_function,
        )
        if self.flush:
            for file in filter(None, (self._ark, self._scp)):
                file.flush()

    def __setitem__(self, key: str, value: Any) -> None:
        self(key, value)

    def close(self) -> None:
        self.closed = True
        self._files.close()

    def __enter__(self) -> "WriteHelper":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class _ClosedError(FastfeatError, RuntimeError):
    pass


def hooked_read_kaldi(
    fd: Any, endian: str = "<", audio_loader: str = "soundfile", load_kwargs: Any = None
) -> Any:
    if not fd.seekable():
        raise InputError("The original could not start again on this stream.")
    start = fd.tell()
    try:
        return _decoding.read_entry(fd, check_endian(endian))
    except Exception:
        fd.seek(start)
        raise


def hooked_write_array(
    fd: Any, array: Array, endian: str = "<", compression_method: int | None = None
) -> int:
    if not isinstance(fd, io.BytesIO | io.BufferedWriter):
        raise InputError("The original could not start again on this stream.")
    return fd.write(_encoding.binary_entry(array, endian, compression_method))
