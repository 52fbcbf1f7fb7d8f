"""Kaldi's spelling of options: `--name=value`, on the command line or in a config file."""

import os
from collections.abc import Mapping
from typing import Any

from fastfeat._base.declared import Option, check_names
from fastfeat._base.errors import OptionError, located, warn
from fastfeat._base.textfile import StrPath, file_lines

_TYPOGRAPHIC_DASHES = ("\u2010", "\u2011", "\u2012", "\u2013", "\u2014", "\u2212")
_TYPOGRAPHIC_QUOTES = ("\u2018", "\u2019", "\u201c", "\u201d")

# Every Kaldi tool takes these.
STANDARD_OPTIONS = {
    each.name: each
    for each in (
        Option("config", str, "", "A file of options; the command line wins. May be repeated."),
        Option("print_args", bool, True, "Print the command line to stderr."),
        Option("verbose", int, 0, "From 2 up, name each utterance on stderr."),
    )
}


def flag_name(name: str) -> str:
    return "--" + name.replace("_", "-")


def flag_value(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def reject_typographic_dash(word: str) -> None:
    if word.startswith(_TYPOGRAPHIC_DASHES):
        raise OptionError(f"{word} starts with a typographic dash. Type two hyphens (--) instead.")


def split_flag(flag: str) -> tuple[str, str | None]:
    """The keyword and the text of `--some-name=text`; the text is None without `=`."""
    reject_typographic_dash(flag)
    if not flag.startswith("--"):
        raise OptionError(f"Expected --name=value, as Kaldi's programs take, but found {flag!r}.")
    name, equals, text = flag[2:].partition("=")
    if len(words := name.split()) > 1:
        raise OptionError(f"An option needs =value: write --{words[0]}={' '.join(words[1:])}.")
    return name.strip().lower().replace("-", "_"), text if equals else None


def parse_flag(flag: str, known: Mapping[str, Option]) -> tuple[str, Any]:
    name, text = split_flag(flag)
    check_names([name], known)
    return name, known[name].parse(text)


def read_config(path: StrPath, known: Mapping[str, Option]) -> dict[str, Any]:
    """The options in a config file. If one is repeated, the last wins."""
    values = {}
    accepted = {**STANDARD_OPTIONS, **known}
    for number, line in file_lines(path):
        place = f"{os.fspath(path)}:{number}"
        if not (flag := line.partition("#")[0].strip()):
            continue
        try:
            if flag.endswith((*_TYPOGRAPHIC_QUOTES, '"', "'")):
                kind = "curly quotes" if flag.endswith(_TYPOGRAPHIC_QUOTES) else "quotes"
                raise OptionError(f"The value in {flag} is in {kind}. Remove them.")
            name, value = parse_flag(flag, accepted)
        except OptionError as error:
            raise located(place, error) from None
        if name == "config":
            warn(f"{place}: --config inside a config file is ignored, as in Kaldi.")
        elif name in known:
            values[name] = value
    return values
