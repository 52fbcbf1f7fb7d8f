"""Turns a function into a command: its parameters are the arguments and the flags.

A keyword-only parameter is a flag, annotated as `Annotated[type, "help"]`; one whose
default is `()` may be repeated, and gets all its values. The first parameter receives the Console.
The function returns the exit status, or None for 0.
"""

import inspect
import math
import os
import shlex
import typing
from collections.abc import Callable, Mapping
from typing import Any

from fastfeat._base.config import (
    STANDARD_OPTIONS,
    flag_name,
    flag_value,
    parse_flag,
    read_config,
    reject_typographic_dash,
    split_flag,
)
from fastfeat._base.declared import Option, plain_type
from fastfeat._base.errors import FastfeatError, OptionError, located
from fastfeat._base.instruction_set import isa
from fastfeat._base.textfile import file_lines
from fastfeat.cli.console import Console, flush_output
from fastfeat.io.streams import NO_PIPES_VARIABLE

Function = Callable[..., int | None]

_ALLOW_PIPES = Option("allow_pipes", bool, True, "Run the commands in specifiers and scp files.")


class UsageError(FastfeatError):
    """The arguments do not fit the command."""


class Command:
    """A command with the flag rules and exit statuses of Kaldi's programs."""

    error_status = 255
    standard = (*STANDARD_OPTIONS.values(), _ALLOW_PIPES)

    def __init__(
        self, function: Function, more_options: Mapping[str, Option], usage: str = ""
    ) -> None:
        """`usage` names the arguments, where the function's parameters would mislead."""
        self.name = function.__name__.replace("_", "-")
        self._function, self._arguments = function, usage
        parameters = list(inspect.signature(function).parameters.values())[1:]
        self._positionals = [p for p in parameters if p.kind is p.POSITIONAL_OR_KEYWORD]
        self._repeated = [p for p in parameters if p.kind is p.VAR_POSITIONAL]
        self._own = dict(more_options)
        for each in parameters:
            if each.kind is each.KEYWORD_ONLY:
                kind, help = typing.get_args(each.annotation)
                self._own[each.name] = Option(each.name, plain_type(kind), each.default, help)
        self.options = {
            **self._own,
            **{o.name: o for o in self.standard if o.name not in self._own},
        }

    def main(self, arguments: list[str]) -> int:
        console = Console(self.name, self.options)
        with console.showing_warnings():
            try:
                return self._run(console, arguments)
            except UsageError as error:
                console.say(self._usage())
                console.error(f"{error} See fastfeat {self.name} --help.")
                return 1
            except FastfeatError as error:
                console.error(str(error))
            except OSError as error:
                console.error(str(located(str(error.filename or "output"), error)))
            except MemoryError:
                console.error("There is not enough memory for this input.")
        console.discard_output()
        return self.error_status

    def _run(self, console: Console, arguments: list[str]) -> int:
        flags, positionals = self._split(arguments)
        if any(flag in ("--help", "--help=true", "-h") for flag in flags):
            print(self._help())
            return 0
        values = self._values(flags)
        required = sum(each.default is each.empty for each in self._positionals)
        most = math.inf if self._repeated else len(self._positionals)
        if not required <= len(positionals) <= most:
            for word in positionals:
                reject_typographic_dash(word)
            late = any(word.startswith("--") for word in positionals)
            hint = " Options go before the arguments, as --name=value." if late else ""
            raise UsageError(f"Got {len(positionals)} arguments.{hint}")

        if values.get("print_args", "print_args" in self.options):
            console.say(shlex.join([self.name, *arguments]))
        if not values.get("allow_pipes", True):
            os.environ[NO_PIPES_VARIABLE] = "1"
        console.verbose = values.get("verbose", 0)
        isa()
        own = {name: value for name, value in values.items() if name in self._own}
        status = self._function(console, *positionals, **own)
        flush_output()
        return status or 0

    def _values(self, flags: list[str]) -> dict[str, Any]:
        """The command line wins over config files, and of equal flags the last."""
        values: dict[str, Any] = {}
        given = [parse_flag(flag, self.options) for flag in flags]
        for name, path in given:
            if name == "config" and name not in self._own and path:
                values |= self._read_config(path)
        repeated: dict[str, tuple[Any, ...]] = {
            name: (value,) for name, value in values.items() if self._repeats(name)
        }
        for name, value in given:
            if self._repeats(name):
                repeated[name] = (*repeated.get(name, ()), value)
        return values | dict(given) | repeated

    def _repeats(self, name: str) -> bool:
        return self.options[name].default == ()

    def _split(self, arguments: list[str]) -> tuple[list[str], list[str]]:
        """Options end at the first argument that is none, or at `--`."""
        for at, word in enumerate(arguments):
            if word == "--" or not (word.startswith("--") or word == "-h"):
                return arguments[:at], arguments[at + (word == "--") :]
        return arguments, []

    def _read_config(self, path: str) -> dict[str, Any]:
        return read_config(path, {n: o for n, o in self.options.items() if n != "config"})

    def _usage(self) -> str:
        names = [(each.name.upper(), each.default is each.empty) for each in self._positionals]
        words = [name if required else f"[{name}]" for name, required in names]
        words += [f"[{each.name.upper()} ...]" for each in self._repeated]
        return f"usage: fastfeat {self.name} [options] {self._arguments or ' '.join(words)}"

    def _help(self) -> str:
        import textwrap

        lines = [self._usage(), "", inspect.getdoc(self._function) or "", "", "options:"]
        for name, each in self.options.items():
            shown = each.default not in (None, "", ())
            text = each.help + (f" Default: {flag_value(each.default)}." if shown else "")
            label = f"  {flag_name(name):<26} "
            lines += textwrap.wrap(text, 100, initial_indent=label, subsequent_indent=" " * 29)
        return "\n".join(lines)


class Script(Command):
    """A command with the flag rules and exit statuses of Kaldi's shell scripts."""

    error_status = 1
    standard = (Option("config", str, "", "A file of name=value lines."), _ALLOW_PIPES)

    def _split(self, arguments: list[str]) -> tuple[list[str], list[str]]:
        """Options may stand anywhere, as `--name value` or `--name=value`."""
        flags: list[str] = []
        positionals: list[str] = []
        rest = arguments[::-1]
        while rest and (word := rest.pop()) != "--":
            if not (word.startswith("--") or word == "-h"):
                positionals.append(word)
                continue
            name, text = split_flag(word) if word != "-h" else ("help", None)
            known = self.options.get(name) if text is None and rest else None
            if known and (known.kind is not bool or rest[-1].lower() in ("true", "false")):
                word += f"={rest.pop()}"
            flags.append(word)
        return flags, positionals + rest[::-1]

    def _read_config(self, path: str) -> dict[str, Any]:
        values = {}
        for number, line in file_lines(path):
            try:
                for word in shlex.split(line, comments=True):
                    name, value = parse_flag("--" + word.removeprefix("--"), self.options)
                    values[name] = value
            except ValueError as error:
                raise OptionError(f"{path}:{number}: {error}") from None
        return values


def tool(more_options: Mapping[str, Option] | None = None) -> Callable[[Function], Command]:
    return lambda function: Command(function, more_options or {})


def script(
    more_options: Mapping[str, Option] | None = None, usage: str = ""
) -> Callable[[Function], Command]:
    return lambda function: Script(function, more_options or {}, usage)
