"""Which columns hold a row's times, and what part of its audio they pick."""

import math
import re
from collections.abc import Callable, Collection, Mapping
from itertools import chain
from typing import Any, NamedTuple

from fastfeat._base.errors import InputError
from fastfeat.corpus.sources.manifests import ManifestError
from fastfeat.corpus.sources.rows import Span, words_in
from fastfeat.io.audio.probe import AudioInfo
from fastfeat.io.audio.segments import MAX_OVERSHOOT

# Gives the header of a row's audio. If the argument is true, it must have the length.
Measure = Callable[[bool], AudioInfo]

ROUNDING = 0.1  # Seconds. Manifests round a file's duration, some to one decimal.
_ROLES = {
    "start": ("offset", "start", "begin", "onset", "tmin", "xmin"),
    "end": ("end", "stop", "finish", "tmax", "xmax"),
    "duration": ("duration", "dur"),
}
_TIME = re.compile(
    rf"(?:(?:seg|segment|audio|time|t)_)?(?P<word>{'|'.join(chain(*_ROLES.values()))})"
    r"(?:_?time|_?timestamp|_ts)?"
    r"(?:_s|_?secs?|_?seconds|_?(?P<ms>ms|msecs?|millis(?:econds)?)|_?(?P<samples>samples?)"
    r"|_?(?P<frames>frames?))?"
)
_CLOCK = re.compile(r"(?:(\d+):)?(\d+):(\d+(?:[.,]\d+)?)")
LOOKS_LIKE_A_TIME = re.compile(r"(\d+:){0,2}\d+([.,]\d*)?( ?(s|sec|ms))?")
_CHANNEL = re.compile(r"(?:ch(?:annel)?[-_ ]?)?(\d{1,5})(?:\.0)?")
_SIDES = {"a": 0, "b": 1, "l": 0, "r": 1, "left": 0, "right": 1}


class Time(NamedTuple):
    column: str
    unit: str  # seconds, ms, samples or frames.


class Times(NamedTuple):
    start: Time | None = None
    end: Time | None = None
    duration: Time | None = None

    def require_whole(self, where: object) -> None:
        """Half of a pair would put a sentence's text with the rest of its recording."""
        if self.end and not (self.start or self.duration):
            raise InputError(
                f"{where} has {self.end.column}, but no start. Add one, in seconds, as start."
            )
        for time in (self.start, self.end, self.start and not self.end and self.duration):
            if time and time.unit == "frames":
                raise InputError(
                    f"{where} counts {time.column} in frames, whose length it does not give. "
                    "Give the times in seconds, as start and end."
                )


def times_among(spelled: Mapping[str, str]) -> Times:
    """`spelled` has each column's own name, by its plain one. Seconds are preferred."""
    found: dict[str, list[Time]] = {}
    for plain, column in spelled.items():
        if name := _TIME.fullmatch(plain):
            unit = next(filter(name.group, ("ms", "samples", "frames")), "seconds")
            found.setdefault(name["word"], []).append(Time(column, unit))
    if "onset" in found and "offset" in found:
        found.setdefault("end", []).extend(found.pop("offset"))
    units = ("seconds", "ms", "samples", "frames")

    def best(words: tuple[str, ...]) -> Time | None:
        times = [time for word in words for time in found.get(word, ())]
        return min(times, key=lambda time: units.index(time.unit), default=None)

    return Times(*map(best, _ROLES.values()))


def number_in(values: Mapping[str, Any], column: str | None) -> float | None:
    if not (text := words_in(values, column)):
        return None
    try:
        number = float(text)
    except ValueError:
        number = math.nan
        if clock := _CLOCK.fullmatch(text):
            hours, minutes, seconds = (float(x.replace(",", ".")) for x in clock.groups("0"))
            number = 3600 * hours + 60 * minutes + seconds
    if not 0 <= number < math.inf:
        hint = " Write decimals with a point." if "," in text else ""
        raise InputError(f"{column} must be a number, 0 or more, not {text!r}.{hint}")
    return number


def _seconds(values: Mapping[str, Any], time: Time | None, measure: Measure) -> float | None:
    if time is None or (number := number_in(values, time.column)) is None:
        return None
    if time.unit == "samples":
        return number / measure(False).sample_rate
    return number / 1000 if time.unit == "ms" else number


def stretch_in(values: Mapping[str, Any], times: Times, measure: Measure) -> tuple[float, float]:
    """The start and the end, which is -1 for the recording's own."""
    start, end = (_seconds(values, time, measure) for time in times[:2])
    if times.end and times.end.column.lower() == "stop" and None not in (start, end):
        return _speechbrain_stretch(start or 0, end or 0, measure)
    if start is not None and end is not None:
        return start, end
    if duration := _seconds(values, times.duration, measure):
        start = (start or 0) if end is None else max(end - duration, 0)
        return start, start + duration
    if end is not None or (start and times.end):
        raise InputError("The row has only one of its start and its end.")
    return start or 0, -1


def _speechbrain_stretch(start: float, stop: float, measure: Measure) -> tuple[float, float]:
    """Its start and stop count samples, and are equal for the whole file. Others write seconds."""
    if start == stop == 0:
        return 0, -1
    if start % 1 or stop % 1 or stop <= (audio := measure(True)).duration + 1:
        return start, stop
    return start / audio.sample_rate, stop / audio.sample_rate


def channel_in(values: Mapping[str, Any], column: str | None, measure: Measure) -> int | None:
    """From 0. None is all of them, as for the name of a broadcaster's channel."""
    value = values.get(column) if column else None
    if isinstance(value, list):
        if len(value) != 1 and len(value) != measure(False).channels:
            raise InputError(f"{column} must name one of the audio's channels, or all of them.")
        value = value[0] if len(value) == 1 else None
    text = "" if value is None else str(value).strip().lower()
    channel = int(number[1]) if (number := _CHANNEL.fullmatch(text)) else _SIDES.get(text)
    # Each side of a call may be a file of its own, and then the column only tells which.
    if channel is None or (count := measure(False).channels) == 1:
        return None
    if channel == count:  # Every other row would get its neighbour's channel.
        raise ManifestError(
            f"The column {column} has {text} for audio with {count} channels, so it counts from 1. "
            "Number the channels from 0, or call them A and B."
        )
    return channel


def span_in(
    values: Mapping[str, Any], times: Times, channel: int | None, measure: Measure
) -> Span | None:
    """None stands for the whole file."""
    start, end = stretch_in(values, times, measure) if any(times) else (0, -1)
    if 0 <= end <= start:
        raise InputError(f"It ends at {end:g} s, which is not after its start at {start:g} s.")
    is_offset = times.start is not None and times.start.column == "offset"
    # NeMo takes a duration as an upper bound. An end far outside the audio is in another unit.
    overshoot = MAX_OVERSHOOT if times.end else math.inf
    if end >= 0 and not (start and is_offset) and _is_whole(start, end, overshoot, measure):
        start, end = 0, -1
    return Span(start, end, channel) if start or end >= 0 or channel is not None else None


def _is_whole(start: float, end: float, overshoot: float, measure: Measure) -> bool:
    """Whether the times describe all of the audio, or tell where this clip was cut from."""
    try:
        audio = measure(not start)
    except InputError:
        return not start  # The job will report it.
    if not start:
        return -ROUNDING <= end - audio.duration <= overshoot
    if audio.length is None:
        return False
    return abs(end - start - audio.duration) <= ROUNDING < end - audio.duration


def unread_among(values: Mapping[str, Any], used: Collection[str]) -> list[str]:
    """The other columns that hold what could be a time."""
    texts = {name: str(value).strip() for name, value in values.items() if name not in used}
    return [name for name, text in texts.items() if LOOKS_LIKE_A_TIME.fullmatch(text)]


def suffix_for(span: Span | None) -> str:
    """What tells the parts of one recording apart: their starts, in milliseconds, and channels."""
    if span is None:
        return ""
    start = f"-{span.start * 1000:08.0f}" if span.start or span.end >= 0 else ""
    return start if span.channel is None else f"{start}-ch{span.channel}"
