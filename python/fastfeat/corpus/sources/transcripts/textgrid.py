"""Reads the labelled intervals of a TextGrid that Praat saved as text."""

import math
import re
from typing import NamedTuple

from fastfeat._base.errors import InputError, warn
from fastfeat._base.textfile import StrPath, read_text
from fastfeat.corpus.sources.transcripts.tiers import Annotation, Tier

# To Praat, the long and the short form are one row of texts and numbers; all else is comment.
# praatio drops minus signs and a last line without its end, and refuses times such as 6.25e-05.
_VALUE = re.compile(
    r'"(?P<text>[^"]*(?:""[^"]*)*)"'
    r"|(?<![^\s=])(?P<number>[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?)(?!\S)"
    r'|\[[ \d]*\]|!.*|(?P<unclosed>")',
    re.ASCII,
)


class TextGrid(NamedTuple):
    start: float
    end: float
    tiers: list[Tier]  # Point tiers are left out.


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


def _interval_tiers(values: _Values, path: StrPath) -> list[Tier]:
    """Of a file that was cut, as much as there is."""
    tiers = []
    name, reached = "", 0.0
    labelled: list[Annotation] = []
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
                    labelled.append(Annotation(label, start, end))
                reached = end
            tiers.append(Tier(name, labelled))
            labelled = []
    except EOFError:
        warn(f"{path} seems cut short: tier {name} stops at {reached} s.")
        if labelled:
            tiers.append(Tier(name, labelled))
    if not values.are_used_up():
        raise ValueError("it has more tiers or intervals than its sizes say.")
    return tiers


def read_textgrid(path: StrPath) -> TextGrid:
    return parse_textgrid(read_text(path, strict=True, utf16=True), path)


def parse_textgrid(text: str, path: StrPath) -> TextGrid:
    values = _Values(text)
    try:
        if not values.text().startswith("ooTextFile") or values.text() != "TextGrid":
            raise ValueError("its first lines name another kind of file.")
        return TextGrid(values.number(), values.number(), _interval_tiers(values, path))
    except (EOFError, ValueError) as error:
        raise InputError(
            f"{path} is damaged, or is not a TextGrid that Praat saved as text: {error}"
        ) from None
