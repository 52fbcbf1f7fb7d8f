"""What the library raises and warns.

Messages put option names in backticks, so that the command line can respell them as flags.
"""

import contextlib
import os
import sys
import warnings
from collections.abc import Iterable, Iterator
from contextvars import ContextVar

from fastfeat._base.pickling import public


@public
class FastfeatError(Exception):
    """The base of every error that fastfeat raises on purpose."""


@public
class OptionError(FastfeatError, ValueError):
    """An option or argument is unknown, impossible or at odds with another."""


@public
class InputError(FastfeatError, ValueError):
    """Samples, features or the contents of a file cannot be used."""


@public
class FileError(FastfeatError, OSError):
    """A file or a pipe could not be opened, read or written."""


@public
class FastfeatWarning(UserWarning):
    """Something was skipped, or is probably not what was meant."""


class KeywordError(OptionError, TypeError):
    """A wrong keyword or type, for which Python itself would raise TypeError."""


_collected: ContextVar[list[str] | None] = ContextVar("collected", default=None)


@contextlib.contextmanager
def collecting_warnings() -> Iterator[list[str]]:
    """Gather this thread's warnings instead of issuing them, as `catch_warnings` cannot."""
    messages: list[str] = []
    token = _collected.set(messages)
    try:
        yield messages
    finally:
        _collected.reset(token)


def warn(message: str) -> None:
    """Warn, blaming the nearest caller outside this package."""
    if (messages := _collected.get()) is not None:
        messages.append(message)
        return
    package = os.path.dirname(os.path.dirname(__file__)) + os.sep
    frame, level = sys._getframe(), 1  # noqa: SLF001 (documented, despite its name)
    while frame.f_back and frame.f_code.co_filename.startswith((package, "<string>")):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, FastfeatWarning, stacklevel=level)


def located(place: str, error: Exception) -> FastfeatError:
    """The same kind of error, with the place where it happened in front."""
    if isinstance(error, FastfeatError):
        return type(error)(f"{place}: {error}")
    return FileError(f"{place}: {getattr(error, 'strerror', None) or error}")


def did_you_mean(word: str, choices: Iterable[str], quote: str = "`") -> str:
    """A sentence that suggests the closest choice, or nothing."""
    import difflib

    close = difflib.get_close_matches(word.lower(), list(choices), n=1)
    return f" Did you mean {quote}{close[0]}{quote}?" if close else ""


def missing_extra(what: str, package: str, extra: str) -> FastfeatError:
    return FastfeatError(
        f"{what} needs {package}. Install it, or install fastfeat with its [{extra}] extra."
    )


def with_key(key: str, cause: str) -> str:
    """A row that has no id is listed under its place, with which its cause starts already."""
    return cause if cause.startswith(f"{key}:") else f"{key}: {cause}"


def examples(names: Iterable[str], most: int = 3) -> str:
    """The first few names, for a message."""
    names = list(names)
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")
