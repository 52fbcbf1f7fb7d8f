"""Transcripts in Praat's TextGrids: a tier for each speaker, and an interval for each utterance."""

import codecs
import math
import re
from collections import Counter
from collections.abc import Iterator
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
_SAME_SECONDS = 0.01


class SpeakerTier(NamedTuple):
    speaker: str
    utterances: list[Interval]


class SpeakerTiers(NamedTuple):
    start: float
    end: float
    tiers: list[SpeakerTier]

    def timed_for(self, seconds: float) -> list[SpeakerTier]:
        """Praat can cut out a part and keep its times, but the part's audio file starts at 0."""
        if abs(self.end - self.start - seconds) > _SAME_SECONDS:
            return self.tiers
        return [
            SpeakerTier(
                name, [Interval(text, a - self.start, b - self.start) for text, a, b in own]
            )
            for name, own in self.tiers
        ]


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


def _interval_tiers(values: _Values, path: Path) -> Iterator[SpeakerTier]:
    """Of a file that was cut, as much as there is."""
    name, reached, said = "", 0.0, []
    try:
        for _ in values.count():
            kind, name, reached, _end = (
                values.text(),
                values.text(),
                values.number(),
                values.number(),
            )
            if kind != "IntervalTier":
                for _ in values.count():
                    reached, _mark = values.number(), values.text()
                continue
            for _ in values.count():
                start, end, text = values.number(), values.number(), values.text()
                said += [Interval(text, start, end)] if text else []
                reached = end
            yield SpeakerTier(name, said)
            said = []
    except EOFError:
        warn(f"{path} seems cut short: tier {name} stops at {reached} s.")
        if said:
            yield SpeakerTier(name, said)
    if not values.are_used_up():
        raise ValueError("it has more tiers or intervals than its sizes say.")


def _holds_speech(tier_name: str) -> bool:
    """As in MFA, the others are notes or an earlier alignment."""
    return tier_name.lower() != "notes" and not tier_name.endswith(("words", "phones"))


def read_speaker_tiers(path: Path) -> SpeakerTiers:
    values = _Values(_read_text(path))
    try:
        if not values.text().startswith("ooTextFile") or values.text() != "TextGrid":
            raise ValueError("its first lines name another kind of file.")
        start, end = values.number(), values.number()
        found = list(_interval_tiers(values, path))
    except (EOFError, ValueError) as error:
        raise InputError(
            f"{path} is damaged, or is not a TextGrid that Praat saved as text: {error}"
        ) from None
    tiers = []
    copies: Counter[str] = Counter()
    for name, utterances in found:
        if _holds_speech(name):
            copies[name] += 1
            speaker = name if copies[name] == 1 else f"{name}_{copies[name]}"
            tiers.append(SpeakerTier(speaker, utterances))
    if not tiers:
        raise InputError(
            f"{path} has no speaker's tier. Point tiers are passed over, as are those named notes "
            "or ending in words or phones: name the tier after its speaker."
        )
    return SpeakerTiers(start, end, tiers)
