"""Reads the labelled intervals of a TextGrid that Praat saved as text."""

import codecs
import math
import re
from pathlib import Path
from typing import NamedTuple

from fastfeat._base import files
from fastfeat._base.errors import InputError, warn
from fastfeat.align.engine.intervals import Interval

# To Praat, the long and the short form are one row of texts and numbers; all else is comment.
# praatio drops minus signs and a last line without its end, and refuses times such as 6.25e-05.
_VALUE = re.compile(
    r'"(?P<text>[^"]*(?:""[^"]*)*)"'
    r"|(?<![^\s=])(?P<number>[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?)(?!\S)"
    r'|\[[ \d]*\]|!.*|(?P<unclosed>")',
    re.ASCII,
)


class IntervalTier(NamedTuple):
    name: str
    labelled: list[Interval]


class TextGrid(NamedTuple):
    start: float
    end: float
    tiers: list[IntervalTier]  # Point tiers are left out.


class _Values:
    """Raises EOFError at the end, and ValueError at a value of the other kind."""

    def __init__(self, text: str) -> None:
        self._found = (match for match in _VALUE.finditer(text) if match.lastgroup)

    def _next(self, kind: str) -> str:
        if (match := next(self._found, None)) is None or match["unclosed"]:
            raise EOFError("it ends too soon.")
        if match[kind] is None:
            line = match.string.count("\n", 0, match.start()) + 1
            raise ValueError(f"line {line} has {match[0][:40]} where a {kind} should be.")
        return match[kind]

    def text(self) -> str:
        return self._next("text").replace('""', '"').strip()

    def number(self) -> float:
        if math.isinf(number := float(self._next("number"))):
            raise ValueError("a number is too large.")
        return number

    def count(self) -> range:
        return range(int(self.number()))

    def are_used_up(self) -> bool:
        return next(self._found, None) is None


def _read_text(path: Path) -> str:
    with files.blaming(path):
        data = path.read_bytes()
    is_wide = data.startswith((codecs.BOM_UTF16_BE, codecs.BOM_UTF16_LE))
    try:
        return re.sub("\r\n?", "\n", data.decode("utf-16" if is_wide else "utf-8"))
    except UnicodeError:
        raise InputError(f"{path} is neither UTF-8 nor UTF-16. Save it as one.") from None


def _interval_tiers(values: _Values, path: Path) -> list[IntervalTier]:
    """Of a file that was cut, as much as there is."""
    tiers = []
    name, reached = "", 0.0
    labelled: list[Interval] = []
    try:
        for _ in values.count():
            kind, name = values.text(), values.text()
            reached, _tier_end = values.number(), values.number()
            if kind != "IntervalTier":
                for _ in values.count():
                    reached, _mark = values.number(), values.text()
                continue
            for _ in values.count():
                start, end, label = values.number(), values.number(), values.text()
                if label:
                    labelled.append(Interval(label, start, end))
                reached = end
            tiers.append(IntervalTier(name, labelled))
            labelled = []
    except EOFError:
        warn(f"{path} seems cut short: tier {name} stops at {reached} s.")
        if labelled:
            tiers.append(IntervalTier(name, labelled))
    if not values.are_used_up():
        raise ValueError("it has more tiers or intervals than its sizes say.")
    return tiers


def read_textgrid(path: Path) -> TextGrid:
    values = _Values(_read_text(path))
    try:
        if not values.text().startswith("ooTextFile") or values.text() != "TextGrid":
            raise ValueError("its first lines name another kind of file.")
        return TextGrid(values.number(), values.number(), _interval_tiers(values, path))
    except (EOFError, ValueError) as error:
        raise InputError(
            f"{path} is damaged, or is not a TextGrid that Praat saved as text: {error}"
        ) from None
