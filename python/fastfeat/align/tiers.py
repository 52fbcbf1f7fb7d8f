"""A recording's words and phones as tiers, and the formats in which MFA writes them."""

import csv
import functools
import io
import json
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from fastfeat.align.engine.intervals import Interval


class Tier(NamedTuple):
    name: str
    kind: str  # "words" or "phones".
    speaker: str
    intervals: list[Interval]  # In order. Gaps are pauses.


class Annotation(NamedTuple):
    duration: float
    tiers: list[Tier]


class Turn(NamedTuple):
    """One utterance, timed from the start of its recording."""

    speaker: str
    channel: int
    words: list[Interval]
    phones: list[Interval]


def shifted(intervals: Iterable[Interval], offset: float) -> list[Interval]:
    """To the microsecond, so that times print briefly and neighbours meet exactly."""
    return [
        Interval(label, round((offset + start) * 1e6) / 1e6, round((offset + end) * 1e6) / 1e6)
        for label, start, end in intervals
    ]


def _in_layers(turns: Iterable[Turn]) -> list[list[Turn]]:
    """Share turns among as few layers as keep them from overlapping."""
    layers: list[list[Turn]] = []
    for turn in sorted(turns, key=lambda each: _extent(each).start):
        free = (each for each in layers if _extent(each[-1]).end <= _extent(turn).start)
        if (layer := next(free, None)) is None:
            layers.append(layer := [])
        layer.append(turn)
    return layers


def _extent(turn: Turn) -> Interval:
    both = [*turn.words[:1], *turn.words[-1:], *turn.phones[:1], *turn.phones[-1:]]
    return Interval("", min(each.start for each in both), max(each.end for each in both))


def annotate(turns: Sequence[Turn], speakers: Sequence[str], duration: float) -> Annotation:
    """Two tiers for each speaker, and two more wherever that speaker's turns overlap."""
    tiers = []
    for speaker in speakers:
        prefix = f"{speaker} - " if len(speakers) > 1 else ""
        layers = _in_layers(turn for turn in turns if turn.speaker == speaker)
        for number, layer in enumerate(layers or [[]], 1):
            suffix = f" {number}" if number > 1 else ""
            words = [word for turn in layer for word in turn.words]
            phones = [phone for turn in layer for phone in turn.phones]
            tiers.append(Tier(f"{prefix}words{suffix}", "words", speaker, words))
            tiers.append(Tier(f"{prefix}phones{suffix}", "phones", speaker, phones))
    return Annotation(max([duration, *(_extent(turn).end for turn in turns)]), tiers)


# Spelling a float is the slowest part of writing, and the same times recur in every file.
_spelled = functools.lru_cache(maxsize=1 << 13, typed=True)(str)


def _with_gaps(intervals: list[Interval], duration: float) -> list[tuple[str, str, str]]:
    """Praat wants each tier filled, and the quotes in a label doubled."""
    filled, time = [], 0.0
    for label, start, end in intervals:
        if start > time:
            filled.append(("", _spelled(time), _spelled(start)))
        filled.append((label.replace('"', '""'), _spelled(start), _spelled(end)))
        time = end
    return [*filled, ("", _spelled(time), str(duration))] if time < duration else filled


_TEXTGRID_HEADER = 'File type = "ooTextFile"\nObject class = "TextGrid"\n\n'


# praatio takes as long to write a TextGrid as we do to align its audio.
def long_textgrid(annotation: Annotation) -> str:
    duration, tiers = annotation
    parts = [
        f"{_TEXTGRID_HEADER}xmin = 0 \nxmax = {duration} \ntiers? <exists> \n"
        f"size = {len(tiers)} \nitem []: \n"
    ]
    for place, tier in enumerate(tiers, 1):
        name, intervals = tier.name.replace('"', '""'), _with_gaps(tier.intervals, duration)
        parts.append(
            f'    item [{place}]:\n        class = "IntervalTier" \n        name = "{name}" \n'
            f"        xmin = 0 \n        xmax = {duration} \n"
            f"        intervals: size = {len(intervals)} \n"
        )
        parts += [
            f"        intervals [{number}]:\n            xmin = {start} \n"
            f'            xmax = {end} \n            text = "{label}" \n'
            for number, (label, start, end) in enumerate(intervals, 1)
        ]
    return "".join(parts)


def short_textgrid(annotation: Annotation) -> str:
    duration, tiers = annotation
    parts = [f"{_TEXTGRID_HEADER}0\n{duration}\n<exists>\n{len(tiers)}\n"]
    for tier in tiers:
        name, intervals = tier.name.replace('"', '""'), _with_gaps(tier.intervals, duration)
        parts.append(f'"IntervalTier"\n"{name}"\n0\n{duration}\n{len(intervals)}\n')
        parts += [f'{start}\n{end}\n"{label}"\n' for label, start, end in intervals]
    return "".join(parts)


def as_csv(annotation: Annotation) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(["Begin", "End", "Label", "Type", "Speaker"])
    for tier in annotation.tiers:
        rows = (
            [start, end, label, tier.kind, tier.speaker] for label, start, end in tier.intervals
        )
        writer.writerows(rows)
    return text.getvalue()


def as_json(annotation: Annotation) -> str:
    tiers = {
        tier.name: {
            "type": "interval",
            "entries": [[start, end, label] for label, start, end in tier.intervals],
        }
        for tier in annotation.tiers
    }
    return json.dumps({"start": 0, "end": annotation.duration, "tiers": tiers}, ensure_ascii=False)


class TierFormat(NamedTuple):
    suffix: str
    spell: Callable[[Annotation], str]

    def render(self, annotation: Annotation) -> bytes:
        """Praat refuses a file that is not valid UTF-8, so stray bytes in labels are replaced."""
        return self.spell(annotation).encode(errors="replace")


TIER_FORMATS = {
    "textgrid": TierFormat(".TextGrid", long_textgrid),
    "long_textgrid": TierFormat(".TextGrid", long_textgrid),
    "short_textgrid": TierFormat(".TextGrid", short_textgrid),
    "csv": TierFormat(".csv", as_csv),
    "json": TierFormat(".json", as_json),
}
