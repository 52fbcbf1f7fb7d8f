"""What a command says on stderr."""

import contextlib
import os
import re
import sys
import warnings
from collections.abc import Callable, Collection, Iterator
from typing import Any

from fastfeat._base.config import flag_name
from fastfeat._base.errors import FastfeatError, FastfeatWarning


def say_on_stderr(line: str) -> None:
    """A log that nobody can read is no reason to stop."""
    with contextlib.suppress(OSError):
        print(line, file=sys.stderr, flush=True)


def flush_output() -> None:
    if sys.stdout:
        sys.stdout.flush()


class Console:
    def __init__(self, command: str, flags: Collection[str]) -> None:
        self.verbose = 0
        self.say: Callable[[str], None] = say_on_stderr
        self._command, self._flags = command, flags
        self._done = self._skipped = 0
        self._last_cause = ""

    def respell(self, message: str) -> str:
        """Write the library's option names as flags."""
        return re.sub(
            r"`(\w+)`",
            lambda name: flag_name(name[1]) if self._is_flag(name[1]) else name[0],
            message,
        )

    def _is_flag(self, name: str) -> bool:
        return name in self._flags or "_" in name

    def log(self, message: str) -> None:
        self.say(f"LOG ({self._command}) {message}")

    def warn(self, message: str) -> None:
        self.say(f"WARNING ({self._command}) {self.respell(message)}")

    def error(self, message: str) -> None:
        self.say(f"ERROR ({self._command}) {self.respell(message)}")

    @contextlib.contextmanager
    def showing_warnings(self) -> Iterator[None]:
        def show(message: Warning | str, *_: Any, **__: Any) -> None:
            self._last_cause = str(message)
            self.warn(str(message))

        with warnings.catch_warnings():
            warnings.simplefilter("always", FastfeatWarning)
            warnings.showwarning = show
            yield

    def discard_output(self) -> None:
        """After a failed write, Python would report it again as it exits."""
        try:
            flush_output()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())

    def done(self, key: str) -> None:
        self._done += 1
        if self.verbose >= 2:
            self.log(f"Done with {key}.")

    def skip(self, key: str, cause: FastfeatError | str) -> None:
        self._skipped += 1
        self._last_cause = f"{key}: {cause}"
        self.warn(f"Skipping {self._last_cause}")

    def finish(self, *, empty_is_fine: bool = False) -> int:
        """Sum up, and return Kaldi's exit status: 0 if any utterance succeeded."""
        summary = f"Done {self._done} of {self._done + self._skipped} utterances."
        if self._done or (empty_is_fine and not self._skipped):
            self.log(summary)
        else:
            self.error(f"{summary} {self._last_cause or 'The input has no entries.'}")
        return 0 if self._done or empty_is_fine else 1


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"
