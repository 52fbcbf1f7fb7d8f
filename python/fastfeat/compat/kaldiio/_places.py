"""Where entries are: files and commands, places in archives, and specifiers."""

import contextlib
import io
import os
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from fastfeat._base.errors import InputError, OptionError, warn
from fastfeat._base.textfile import stream_lines
from fastfeat.io.streams import open_input, open_output

_RANGE = r"(?:\s*-?\d+(?::-?\d+){0,2}|\s*:?)"
_PLACE = re.compile(rf"(.*?)(?::(\d+))?(?:\[({_RANGE}(?:,{_RANGE})*)\s*\])?", re.DOTALL)
_FLAGS = ("t", "o", "p", "f", "s", "cs")


def is_command(name: str) -> bool:
    return name.strip().endswith("|") or name.strip().startswith("|")


def is_text_file(target: Any) -> bool:
    """Those of `codecs` and `tempfile` only wrap one."""
    return isinstance(target, io.TextIOBase) or hasattr(target, "encoding")


def open_plain(target: Any, mode: str) -> contextlib.AbstractContextManager[Any]:
    """A path is opened as it is, even one that ends in .gz. The caller's own file stays open."""
    if isinstance(target, str | os.PathLike):
        return open(target, mode)
    return contextlib.nullcontext(getattr(target, "buffer", target))


def open_as_kaldi(target: Any, mode: str) -> contextlib.AbstractContextManager[Any]:
    """Also takes `-`, `command |` and `| command`."""
    if isinstance(target, str) and (target == "-" or is_command(target)):
        return open_input(target.strip()) if mode == "rb" else open_output(target.strip())
    return open_plain(target, mode)


def split_lines(source: Any, separator: str | None, most: int = -1) -> Iterator[list[str]]:
    """The fields of each line that is not blank."""
    is_text = is_text_file(source)
    with contextlib.nullcontext(source) if is_text else open_as_kaldi(source, "rb") as file:
        lines = file if is_text else (line for _, line in stream_lines(file, str(source)))
        yield from (line.strip().split(separator, most) for line in lines if line.strip())


def scp_lines(source: Any, separator: str | None) -> Iterator[tuple[str, str]]:
    for fields in split_lines(source, separator, 1):
        if len(fields) != 2:
            raise InputError(f"{source}: The line {fields[0]!r} has a key but no place.")
        yield fields[0], fields[1]


class Place(NamedTuple):
    """`archive:offset[first:last,first:last]`, where the ends of ranges are included."""

    archive: str
    offset: int | None = None
    part: tuple[slice, ...] | None = None


def parse_place(text: str) -> Place:
    if is_command(text) or not (match := _PLACE.fullmatch(text)):
        return Place(text)
    archive, offset, ranges = match.groups()
    try:
        part = None if ranges is None else tuple(map(_parse_range, ranges.split(",")))
        return Place(archive, None if offset is None else int(offset), part)
    except ValueError:
        raise InputError(f"A number in {text[:40]!r} is too long.") from None


def _parse_range(text: str) -> slice:
    if text.strip() in ("", ":"):
        return slice(None)
    numbers = [int(word) for word in text.split(":")]
    return slice(numbers[0], numbers[:2][-1] + 1, numbers[2] if len(numbers) == 3 else None)


def name_in_scp(archive: Any) -> str:
    name = os.fsdecode(archive)
    if "\n" in name or "\r" in name:
        raise OptionError(f"The archive's name, {name!r}, would break its lines in the scp.")
    return name


class KaldiioSpecifier(NamedTuple):
    ark: str | None
    scp: str | None
    flags: frozenset[str]


def parse_specifier(text: str, heeded: str) -> KaldiioSpecifier:
    """Flags other than the letters `heeded` have no effect in kaldiio, which says so."""
    words, colon, rest = text.partition(":")
    kinds = [word for word in words.split(",") if word in ("ark", "scp")]
    flags = frozenset(words.split(",")) - set(kinds)
    names = rest.split(",", len(kinds) - 1)
    if not (colon and 0 < len(set(kinds)) == len(kinds) == len(names) and flags <= set(_FLAGS)):
        raise OptionError(
            f"{text!r} is no specifier, such as ark:FILE, scp:FILE or ark,scp,t:ARK,SCP."
        )
    if idle := sorted(flags - set(heeded)):
        warn(f"In {text!r}, these flags have no effect: {', '.join(idle)}.")
    files = dict(zip(kinds, names, strict=True))
    return KaldiioSpecifier(files.get("ark"), files.get("scp"), flags)
