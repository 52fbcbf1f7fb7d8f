"""The lines of a wav.scp that we decode ourselves. They start nothing, so need no permission.

They are `flac` and `sph2pipe` as Kaldi's recipes use them, and all that fastfeat itself writes.
"""

import functools
import itertools
import os
import re
import shlex
from collections.abc import Sequence
from typing import Literal, NamedTuple

from fastfeat._base.errors import InputError
from fastfeat.io.streams import in_folder, pipes_allowed

# Words in which the shell expands and redirects nothing.
_WORD = r"""(?:[\w@%+=:,./-]|[^\0-\x7f]|'[^'\0]*'|"[^"$`\\\0]*")+"""
_PLAIN_PIPELINE = rf"(?a)(?:[ \t]*{_WORD}(?:[ \t]+{_WORD})*[ \t]*\|)+"
_TOKEN = rf"(?a){_WORD}|\|"
_NUMBER = re.compile(r"[0-9]{1,18}")
_FLAC_LETTERS = re.compile(r"-[cdsf]+")
_FLAC_NAMES = {
    "--stdout": "-c",
    "--decode": "-d",
    "--silent": "-s",
    "--totally-silent": "-s",
    "--force": "-f",
}
_SPH2PIPE_OPTION = re.compile(r"-p|-f ?(?:wav|rif|sph)|-c ?([12])")
_EFFECT = re.compile(r"(speed|vol) (\d[\d.]*(?:e-?\d+)?) |(rate) (\d+) |(remix) ((?:\d+ )+)")
_MOST_EFFECTS = 8
_LONGEST_LINE = 1 << 15
_DECOMPRESSORS = ("gzip", "bzip2", "xz")


class Effect(NamedTuple):
    """One of sox's, or mix, which is wav-copy's --mix-down."""

    name: str  # speed, vol, rate, or remix, whose values are channels from 1.
    values: tuple[float, ...]


class TarPlace(NamedTuple):
    decompressor: str
    offset: int
    size: int


class ParquetPlace(NamedTuple):
    column: str
    row: int  # From 1, through the whole file.


class KnownCommand(NamedTuple):
    path: str  # Or, with no member, a place in an archive.
    channel: int | None = None  # From 0. As in sph2pipe, it does not apply to a mono file.
    format: Literal["flac", "sphere", "any"] = "any"  # The first two are whole and unchanged.
    member: TarPlace | ParquetPlace | None = None
    effects: tuple[Effect, ...] = ()


class Parsed(str):
    """A line with what it stands for, which may be more than it shows: a URL that was allowed."""

    command: KnownCommand

    @classmethod
    def of(cls, line: str, command: KnownCommand) -> "Parsed":
        parsed = cls(line)
        parsed.command = command
        return parsed


def checked_effect(name: str, values: Sequence[float]) -> Effect:
    from fastfeat.features.sinc import MAX_RATE

    ranges = {"speed": (0.25, 4), "vol": (0, 1000), "rate": (1, MAX_RATE), "remix": (1, 1 << 16)}
    low, high = ranges[name]
    if not low <= min(values) <= max(values) <= high:
        raise InputError(f"The effect {name} must be from {low} to {high}.")
    return Effect(name, tuple(values))


def with_effects(entry: str, effects: Sequence[Effect]) -> str:
    """The line for an entry's audio after these, which Kaldi can run."""
    words = (word for each in effects for word in (each.name, *(f"{x:.12g}" for x in each.values)))
    source = f"fastfeat wav-copy --print-args=false -- {shlex.quote(entry)} - |"
    line = f"{source} sox -t wav - -t wav - {' '.join(words)} |"
    if entry.endswith("|"):
        return line
    return Parsed.of(line, KnownCommand(entry, effects=tuple(effects)))


def known_command(entry: str) -> KnownCommand | None:
    if isinstance(entry, Parsed):
        return entry.command
    return _parse(str(entry)) if entry.endswith("|") else None


def is_for_the_program(command: KnownCommand, cwd: str | None) -> bool:
    """Where commands may run as in Kaldi: whether this one should, after all."""
    if not pipes_allowed():
        return False
    if command.effects and not command.member:
        import shutil

        return bool(shutil.which("sox"))  # Its filter is not ours, and Kaldi's numbers are its.
    return command.format == "flac" and _needs_flac_program(in_folder(cwd, command.path))


def _needs_flac_program(path: str) -> bool:
    """Only PyAV, which is an extra, could stand in for `flac` beyond 24 bits."""
    from fastfeat.io.audio.flac import bits_per_sample

    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return False
    with open(path, "rb", buffering=0) as file:
        if bits_per_sample(file.read(22)) <= 24:
            return False
    from fastfeat.io.audio import pyav

    return not pyav.is_installed()


@functools.lru_cache(maxsize=1024)  # A shard's lines are parsed for its stamps and for decoding.
def _parse(entry: str) -> KnownCommand | None:
    if len(entry) > _LONGEST_LINE or not re.fullmatch(_PLAIN_PIPELINE, entry):
        return None
    runs = itertools.groupby(re.findall(_TOKEN, entry), key=lambda token: token == "|")
    stages = [list(map(_unquoted, words)) for is_bar, words in runs if not is_bar]
    for stage in stages:
        if "=" in stage[0]:  # It sets a variable.
            return None
        stage[0] = stage[0].rpartition("/")[2]
    words: list[str] = []
    while len(stages) > 1 and stages[-1][:7] == ["sox", "-t", "wav", "-", "-t", "wav", "-"]:
        words[:0] = stages.pop()[7:]
    command = _source(stages)
    if not command or command.path == "-" or (effects := _effects(words)) is None:
        return None
    if len(effects := command.effects + effects) > _MOST_EFFECTS:
        return None
    return command._replace(format="any", effects=effects) if effects else command


def _unquoted(word: str) -> str:
    return shlex.split(word)[0] if "'" in word or '"' in word else word


def _source(stages: list[list[str]]) -> KnownCommand | None:
    match stages:
        case [["flac", *words]]:
            return _flac(words)
        case [["sph2pipe", *words]]:
            return _sph2pipe(words)
        case [["sox", "-t", "wav", path, "-t", "wav", "-", *words]] if effects := _effects(words):
            return KnownCommand(path, effects=effects)
        case [["fastfeat", "wav-copy", "--print-args=false", "--", entry, "-"]]:
            return _parse(entry) if entry.endswith("|") else KnownCommand(entry)
        case [["fastfeat", "wav-copy", "--print-args=false", "--mix-down", "--", entry, "-"]]:
            inner = _parse(entry) if entry.endswith("|") else KnownCommand(entry)
            effects = (*inner.effects, Effect("mix", ())) if inner else ()
            return inner and inner._replace(format="any", effects=effects)
        case [["fastfeat", "parquet-audio", path, column, row]] if _NUMBER.fullmatch(row):
            return KnownCommand(path, member=ParquetPlace(column, int(row)))
        case [["fastfeat", "tar-audio", path, "plain", offset, size]]:
            return _tar_member(path, "", offset, size)
        case [["fastfeat", "tar-audio", path, program, offset, size]] if program in _DECOMPRESSORS:
            return _tar_member(path, program, offset, size)
        case [["tail", "-c", first, path], ["head", "-c", size]] if first.startswith("+"):
            return _tar_member(path, "", first[1:], size, origin=1)
        case [[program, "-dc", path], ["tail", "-c", first], ["head", "-c", size]] if (
            program in _DECOMPRESSORS and first.startswith("+")
        ):
            return _tar_member(path, program, first[1:], size, origin=1)
    return None


def _tar_member(
    path: str, program: str, first: str, size: str, origin: int = 0
) -> KnownCommand | None:
    if not (_NUMBER.fullmatch(first) and _NUMBER.fullmatch(size)) or int(first) < origin:
        return None
    return KnownCommand(path, member=TarPlace(program, int(first) - origin, int(size)))


def _effects(words: list[str]) -> tuple[Effect, ...] | None:
    """None if any is not one of ours."""
    text, at, effects = "".join(f"{word} " for word in words), 0, []
    while found := _EFFECT.match(text, at):
        name, numbers = filter(None, found.groups())
        try:
            effects.append(checked_effect(name, list(map(float, numbers.split()))))
        except ValueError:
            return None
        at = found.end()
    return tuple(effects) if at == len(text) else None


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
