"""Gathers each recording's aligned utterances, and makes its output when all have come."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from fastfeat._base.textfile import encode
from fastfeat.align.dictionary_form.transcripts import Transcribed
from fastfeat.align.engine.intervals import Interval
from fastfeat.align.tiers import TIER_FORMATS, Turn, annotate

CTM = "ctm"
OUTPUT_FORMATS = (*TIER_FORMATS, CTM)


class Part(NamedTuple):
    """What became of one utterance."""

    recording: str  # Its key.
    turn: Turn | None  # None if it failed.
    duration: float = 0.0  # Of the whole recording.


class Rendered(NamedTuple):
    """Bytes for a path in the output folder. A CTM file gets some for each recording."""

    path: str
    data: bytes


def _ctm_lines(key: str, channels: Mapping[int, list[Interval]]) -> bytes:
    """By channel and then by time, as scoring tools want."""
    lines = [
        f"{key} {channel} {start:.3f} {end - start:.3f} {label}\n"
        for channel in sorted(channels)
        for label, start, end in sorted(channels[channel], key=lambda each: each.start)
    ]
    return encode("".join(lines))


def _ctm(recording: Transcribed, turns: list[Turn]) -> list[Rendered]:
    words: dict[int, list[Interval]] = defaultdict(list)
    phones: dict[int, list[Interval]] = defaultdict(list)
    for turn in turns:
        words[turn.channel + 1] += turn.words
        phones[turn.channel + 1] += turn.phones
    return [
        Rendered("words.ctm", _ctm_lines(recording.key, words)),
        Rendered("phones.ctm", _ctm_lines(recording.key, phones)),
    ]


def _render(recording: Transcribed, parts: list[Part], output_format: str) -> list[Rendered]:
    if not (turns := [part.turn for part in parts if part.turn]):
        return []
    if output_format == CTM:
        return _ctm(recording, turns)
    named = [turn._replace(speaker=recording.tier_names[turn.speaker]) for turn in turns]
    speakers = list(dict.fromkeys(recording.tier_names.values()))
    annotation = annotate(named, speakers, round(max(part.duration for part in parts), 6))
    form = TIER_FORMATS[output_format]
    return [Rendered(recording.stem + form.suffix, form.render(annotation))]


class Gatherer:
    """A job renders the recordings that it has whole, and the driver those that jobs share."""

    def __init__(self, recordings: Mapping[str, Transcribed], output_format: str) -> None:
        self._recordings, self._format = recordings, output_format
        self._waiting: dict[str, list[Part]] = defaultdict(list)

    def add(self, parts: Iterable[Part]) -> list[Rendered]:
        """Returns the output of the recordings that these complete."""
        rendered = []
        for part in parts:
            self._waiting[part.recording].append(part)
            recording = self._recordings.get(part.recording)
            if recording and len(self._waiting[part.recording]) == len(recording.utterances):
                rendered += _render(recording, self._waiting.pop(part.recording), self._format)
        return rendered

    @property
    def incomplete(self) -> list[Part]:
        return [part for parts in self._waiting.values() for part in parts]
