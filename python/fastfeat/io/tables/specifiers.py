"""Kaldi's names for tables (`ark,t:file`) and for single objects (`file:123[0:9]`)."""

import re
from typing import NamedTuple

from fastfeat._base.errors import InputError, OptionError

# Each modifier sets one field; those that change nothing here map to None.
_READ_MODIFIERS = {
    "s": ("sorted", True),
    "ns": ("sorted", False),
    "cs": ("called_sorted", True),
    "ncs": ("called_sorted", False),
    "o": ("once", True),
    "no": ("once", False),
    "p": ("permissive", True),
    "np": ("permissive", False),
    **dict.fromkeys(("t", "b", "bg", "nbg", "f", "nf")),
}
_WRITE_MODIFIERS = {
    "t": ("text", True),
    "b": ("text", False),
    "f": ("flush", True),
    "nf": ("flush", False),
    "p": ("permissive", True),
    "np": ("permissive", False),
}
_SPAN = r"(?:[0-9]{1,10}:[0-9]{1,10}|:)"
_RANGE = re.compile(rf"\[({_SPAN}(?:,{_SPAN})?)\]\Z")
_MAX_OFFSET_DIGITS = 18


class ReadSpecifier(NamedTuple):
    is_archive: bool
    source: str
    sorted: bool = False
    called_sorted: bool = False
    once: bool = False
    permissive: bool = False


class WriteSpecifier(NamedTuple):
    archive: str | None
    script: str | None
    text: bool = False
    flush: bool = False
    permissive: bool = False


def _words(specifier: str) -> tuple[list[str], str]:
    prefix, colon, rest = specifier.partition(":")
    return [word.strip() for word in prefix.split(",")] if colon else [], rest


def is_table(specifier: str) -> bool:
    words, _ = _words(specifier)
    return "ark" in words or "scp" in words


def _parse(
    specifier: str, modifiers: dict[str, tuple[str, bool] | None] | dict[str, tuple[str, bool]]
) -> tuple[list[str], str, dict[str, bool]]:
    if not isinstance(specifier, str) or not is_table(specifier):
        raise OptionError(
            f"{specifier} lacks the prefix ark: or scp:. Write ark:{specifier} for an archive, "
            f"or scp:{specifier} for a list of locations."
        )
    words, rest = _words(specifier)
    settings = {}
    for word in words:
        if word not in (*modifiers, "ark", "scp"):
            known = ", ".join(modifiers)
            raise OptionError(f"{specifier}: the modifier {word!r} is not one of {known}.")
        if setting := modifiers.get(word):
            settings[setting[0]] = setting[1]
    return [word for word in words if word in ("ark", "scp")], rest.strip() or "-", settings


def parse_rspecifier(specifier: str) -> ReadSpecifier:
    kinds, source, settings = _parse(specifier, _READ_MODIFIERS)
    if len(kinds) > 1:
        raise OptionError(f"{specifier}: a table is read from ark: or from scp:, not from both.")
    return ReadSpecifier(kinds == ["ark"], source, **settings)


def parse_wspecifier(specifier: str) -> WriteSpecifier:
    kinds, target, settings = _parse(specifier, _WRITE_MODIFIERS)
    if kinds == ["ark"]:
        return WriteSpecifier(target, None, **settings)
    if kinds == ["scp"]:
        return WriteSpecifier(None, target, **settings)
    archive, _, script = (part.strip() for part in target.partition(","))
    if kinds != ["ark", "scp"] or not archive or not script:
        raise OptionError(f"{specifier}: write both as ark,scp:FILE.ark,FILE.scp, in that order.")
    if archive == "-" or archive.startswith("|") or archive.endswith(".gz"):
        raise OptionError(f"{specifier}: an scp can point only into a plain archive file.")
    if "\n" in archive or "\r" in archive:
        raise OptionError(f"An scp cannot hold the line break in {archive!r}. Choose another name.")
    return WriteSpecifier(archive, script, **settings)


class Location(NamedTuple):
    """A file, `-` or `command |`, with the place and the part of the object in it."""

    source: str
    offset: int | None = None
    part: str | None = None

    @property
    def is_file(self) -> bool:
        return self.source != "-" and not self.source.endswith("|")


def parse_location(text: str) -> Location:
    return Location(*split_location(text))


def split_location(text: str) -> tuple[str, int | None, str | None]:
    """As a plain tuple, which is quicker to make."""
    part = None
    if text.endswith("]") and (found := _RANGE.search(text)):
        text, part = text[: found.start()], found[1]
    source, colon, digits = text.rpartition(":")
    if colon and digits.isdigit() and digits.isascii() and len(digits) <= _MAX_OFFSET_DIGITS:
        return source, int(digits), part
    return text, None, part


def part_slices(part: str, shape: tuple[int, ...]) -> tuple[slice, ...]:
    """The slices for a range such as `0:9,3:5`. It includes both ends."""
    spans = part.split(",")
    slices = []
    for axis, span in enumerate(spans[: len(shape)]):
        first, last = (0, shape[axis] - 1) if span == ":" else map(int, span.split(":"))
        # Rows come from rounded times, so Kaldi lets them overshoot a little.
        slack = 3 if axis == 0 else 0
        if span == ":" or (first <= last < shape[axis] + slack and first < shape[axis]):
            slices.append(slice(first, last + 1))
    if len(slices) < len(spans):
        size = " x ".join(map(str, shape)) or "no array"
        raise InputError(f"The range [{part}] is outside the matrix or vector, which is {size}.")
    return tuple(slices)
