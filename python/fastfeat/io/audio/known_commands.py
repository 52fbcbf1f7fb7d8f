"""The wav.scp lines of Kaldi's recipes that only decode one file, and so need no other program."""

import os
import re
import shlex
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from fastfeat.io.audio.clip import Audio, pick_channel
from fastfeat.io.streams import Reader, in_folder, pipes_allowed

# Words in which the shell expands and redirects nothing.
_WORD = r"""(?:[\w@%+=:,./-]|[^\0-\x7f]|'[^'\0]*'|"[^"$`\\\0]*")+"""
_PLAIN_COMMAND = re.compile(rf"[ \t]*{_WORD}(?:[ \t]+{_WORD})*[ \t]*\|", re.ASCII)
_BLANKS = re.compile(r"[ \t]+")
_FLAC_LETTERS = re.compile(r"-[cdsf]+")
_FLAC_NAMES = {
    "--stdout": "-c",
    "--decode": "-d",
    "--silent": "-s",
    "--totally-silent": "-s",
    "--force": "-f",
}
_SPH2PIPE_OPTION = re.compile(r"-p|-f ?(?:wav|rif|sph)|-c ?([12])")


class KnownCommand(NamedTuple):
    path: str
    channel: int | None  # From 0. As in sph2pipe, it does not apply to a mono file.
    format: Literal["flac", "sphere"]


def known_command(entry: str) -> KnownCommand | None:
    """None unless the line is exactly a lossless `flac` or `sph2pipe` command on one file."""
    if not (entry.endswith("|") and _PLAIN_COMMAND.fullmatch(entry)):
        return None
    has_quotes = "'" in entry or '"' in entry
    text = entry[:-1].strip(" \t")
    program, *words = shlex.split(text) if has_quotes else _BLANKS.split(text)
    if "=" in program:  # It sets a variable.
        return None
    name = program.rpartition("/")[2]
    return _flac(words) if name == "flac" else _sph2pipe(words) if name == "sph2pipe" else None


def command_to_read_directly(entry: str, allow_pipes: bool, cwd: str | None) -> KnownCommand | None:
    """Where pipes are refused, these lines are too."""
    if not (entry.endswith("|") and allow_pipes and pipes_allowed()):
        return None
    command = known_command(entry)
    if command and command.format == "flac" and _needs_the_program(in_folder(cwd, command.path)):
        return None
    return command


def _needs_the_program(path: str) -> bool:
    """Only PyAV, which is an extra, could stand in for `flac` beyond 24 bits."""
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return False
    with open(path, "rb", buffering=0) as file:
        start = file.read(22)
    bits = (int.from_bytes(start[20:], "big") >> 4 & 31) + 1  # In STREAMINFO.
    if not start.startswith(b"fLaC") or bits <= 24:
        return False
    from fastfeat.io.audio import pyav

    return not pyav.is_installed()


def decode_known_command(
    command: KnownCommand, decode: Callable[[Reader, str, bool], Any], cwd: str | None
) -> Any:
    """What a table's decoder would make of the command's output."""
    with open(in_folder(cwd, command.path), "rb") as file:
        value = decode(file, command.path, False)
    if isinstance(value, Audio) and command.channel is not None and value.samples.ndim > 1:
        return pick_channel(value, command.channel)
    return value


def _flac(words: list[str]) -> KnownCommand | None:
    options = [_FLAC_NAMES.get(word, word) for word in words if word.startswith("-")]
    paths = [word for word in words if not word.startswith("-")]
    if len(paths) != 1 or not all(map(_FLAC_LETTERS.fullmatch, options)):
        return None
    return KnownCommand(paths[0], None, "flac") if {"c", "d"} <= set("".join(options)) else None


def _sph2pipe(words: list[str]) -> KnownCommand | None:
    rest, paths, channel = iter(words), [], None
    for word in rest:
        option = f"{word} {next(rest, '')}" if word in ("-f", "-c") else word
        if not option.startswith("-"):
            paths.append(word)
        elif not (found := _SPH2PIPE_OPTION.fullmatch(option)):
            return None
        elif found[1]:
            channel = int(found[1]) - 1
    return KnownCommand(paths[0], channel, "sphere") if len(paths) == 1 else None
