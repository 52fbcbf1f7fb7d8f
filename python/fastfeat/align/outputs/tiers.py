"""A recording's words and phones as tiers, and the formats in which MFA writes them."""

import functools
import json
from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

from fastfeat._base.textfile import table_text
from fastfeat.align.recordings import AlignedRecording, Timed, TimedWord, Turn

EXTRA_TIERS = ("utterances", "confidence")


class Tier(NamedTuple):
    name: str
    kind: str  # "words", "phones", or one of EXTRA_TIERS.
    speaker: str
    intervals: Sequence[Timed]  # In order. Gaps are pauses.


def _extent(turn: Turn) -> tuple[float, float]:
    """Phones cover the words, and with a lang directory the pauses too."""
    return turn.phones[0].start, turn.phones[-1].end


def _in_layers(turns: Iterable[Turn]) -> list[list[Turn]]:
    """Share turns among as few layers as keep them from overlapping."""
    layers: list[list[Turn]] = []
    for turn in sorted(turns, key=_extent):
        free = (each for each in layers if _extent(each[-1])[1] <= _extent(turn)[0])
        if (layer := next(free, None)) is None:
            layers.append(layer := [])
        layer.append(turn)
    return layers


def _line_of(turn: Turn) -> Timed:
    return (
        " ".join(turn.text[turn.first : turn.last].split()),
        turn.said[0].start,
        turn.said[-1].end,
    )


def _intervals(kind: str, turn: Turn) -> Sequence[Timed]:
    if kind == "words":
        return [word[:3] for word in turn.said]
    if kind == "confidence":
        return [(f"{word.confidence or 0:.2f}", word.start, word.end) for word in turn.said]
    return turn.phones if kind == "phones" else [_line_of(turn)]


def tiers_of(aligned: AlignedRecording, extras: Collection[str] = ()) -> list[Tier]:
    """A set of tiers for each speaker, and another wherever that speaker's turns overlap."""
    tiers, speakers = [], aligned.speakers
    turns: dict[str, list[Turn]] = {speaker: [] for speaker in speakers}
    for turn in aligned.turns:
        turns[turn.speaker] += [turn] if turn.phones else []
    for speaker in speakers:
        prefix = f"{speaker} - " if len(speakers) > 1 else ""
        for number, layer in enumerate(_in_layers(turns[speaker]) or [[]], 1):
            for kind in ("words", "phones", *extras):
                intervals = [each for turn in layer for each in _intervals(kind, turn)]
                name = f"{prefix}{kind} {number}" if number > 1 else f"{prefix}{kind}"
                tiers.append(Tier(name, kind, speaker, intervals))
    return tiers


def duration_of(aligned: AlignedRecording) -> float:
    return max([aligned.duration, *(_extent(turn)[1] for turn in aligned.turns if turn.phones)])


# Spelling a float is the slowest part of writing, and the same times recur in every file.
_spelled = functools.lru_cache(maxsize=1 << 13, typed=True)(str)


def _with_gaps(intervals: Sequence[Timed], duration: float) -> list[tuple[str, str, str]]:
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
def long_textgrid(duration: float, tiers: Sequence[Tier]) -> str:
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


def short_textgrid(duration: float, tiers: Sequence[Tier]) -> str:
    parts = [f"{_TEXTGRID_HEADER}0\n{duration}\n<exists>\n{len(tiers)}\n"]
    for tier in tiers:
        name, intervals = tier.name.replace('"', '""'), _with_gaps(tier.intervals, duration)
        parts.append(f'"IntervalTier"\n"{name}"\n0\n{duration}\n{len(intervals)}\n')
        parts += [f'{start}\n{end}\n"{label}"\n' for label, start, end in intervals]
    return "".join(parts)


def as_textgrid(aligned: AlignedRecording, extras: Collection[str] = ()) -> str:
    return long_textgrid(duration_of(aligned), tiers_of(aligned, extras))


def as_short_textgrid(aligned: AlignedRecording, extras: Collection[str] = ()) -> str:
    return short_textgrid(duration_of(aligned), tiers_of(aligned, extras))


def as_csv(aligned: AlignedRecording, extras: Collection[str] = ()) -> str:
    rows = [
        [start, end, label, tier.kind, tier.speaker]
        for tier in tiers_of(aligned, extras)
        for label, start, end in tier.intervals
    ]
    return table_text(["Begin", "End", "Label", "Type", "Speaker"], rows, ",", "\r\n")


def _word_as_json(word: TimedWord, turn: Turn, transcript: int) -> dict[str, Any]:
    return {
        "word": word.label,
        "start": word.start,
        "end": word.end,
        "confidence": word.confidence and round(word.confidence, 3),
        "speaker": turn.speaker,
        "typed": turn.text[word.first : word.last],
        "offsets": [word.first, word.last],
        "transcript": transcript,
    }


def as_json(aligned: AlignedRecording, extras: Collection[str] = ()) -> str:
    """MFA's keys, and then each word with its place in the text as typed."""
    tiers = {
        tier.name: {"type": "interval", "entries": [[a, b, text] for text, a, b in tier.intervals]}
        for tier in tiers_of(aligned, extras)
    }
    texts = {turn.utterance.key: turn.text for turn in aligned.turns}
    numbers = {key: number for number, key in enumerate(texts)}
    said, unsaid = [], []
    for turn in aligned.turns:
        for word in turn.words:
            if word.said:
                said.append(_word_as_json(word, turn, numbers[turn.utterance.key]))
            elif not word.optional:
                unsaid.append(_word_as_json(word, turn, numbers[turn.utterance.key]))
    document = {
        "start": 0,
        "end": duration_of(aligned),
        "tiers": tiers,
        "words": said,
        "unsaid": unsaid,
        "untyped": [{"start": each.start, "end": each.end} for _, each in aligned.untyped],
        "transcripts": list(texts.values()),
    }
    return json.dumps(document, ensure_ascii=False)
