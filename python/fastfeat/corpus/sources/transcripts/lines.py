"""Tells the speech in a transcript from the speaker labels and time stamps that start its lines."""

import itertools
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from fastfeat._base.punctuation import ends_sentence
from fastfeat.corpus.records import Line, TypedText
from fastfeat.corpus.sources.transcripts.subtitles import Cue

_CLOCK = r"(?:\d{1,2}:)?\d{1,3}:[0-5]\d(?:[.,]\d{1,3})?"
_FRAMES = r"(?<=\d\d:\d\d:\d\d)[:;]\d\d"  # Of a video's time code.
_TIME = rf"{_CLOCK}(?:{_FRAMES})?"
_SECONDS = r"\d{1,6}\.\d{1,3}"
_TIMES = rf"(?:{_TIME}(?: ?(?:--?>|[-\u2013]) ?{_TIME})?|{_SECONDS}s? ?--?> ?{_SECONDS}s?)"
_STAMP = rf"(?:[\[(#]{_TIMES}[\])#]|{_TIMES}(?=[:\s]|$))"
_NAME = r"[^\W\d_][\w.'\u2019-]{0,29}(?: [\w#][\w.'\u2019-]{0,29}){0,3}?"
_COLON = r"(?::(?=\s|$|[A-Z][a-z ])|\uff1a)"
_LEADING_STAMP = re.compile(rf"\s*(?P<stamp>{_STAMP})(?:\s?[-:\u2013](?=\s))?")
_STAMP_AFTER_LABEL = re.compile(rf"\s*(?P<stamp>[\[(#]{_TIMES}[\])#]|{_TIMES}\s*$)")
_LABEL = re.compile(
    rf"\s*(?:>>\s?|-\s?)?\*{{0,2}}\[?(?P<name>{_NAME})\]?\*{{0,2}}"
    rf"(?:(?: [-|\u2013])?\s{{0,4}}(?P<stamp>{_STAMP})(?:{_COLON}|\s*$)"
    rf"|(?: \([^\d()]{{1,30}}\))?\s?{_COLON}|:\*\*)"
)
_BRACKETED_LABEL = re.compile(rf"\s*[\[<](?P<name>{_NAME})[\]>](?P<stamp>)(?=\s+\S)")
_PARTICLES = frozenset(("van", "von", "de", "der", "den", "da", "del", "la", "le", "al", "bin"))
_SHORTEST_WRAPPED_LINE = 40
_OPENING_LINES = 4  # In a dialogue, a label comes this soon, even after a title.


class _RawLine(NamedTuple):
    """A line of the file, with whatever looks like a stamp or a label at its start."""

    start: int
    text: str
    follows_gap: bool  # Whether a blank line, or the start of the text, comes before it.
    stamp: re.Match[str] | None
    label: re.Match[str] | None


def _seconds(stamp: str) -> float:
    parts = re.findall(f"{_CLOCK}|{_SECONDS}", stamp)[0].replace(",", ".").split(":")
    return sum(float(part) * 60**power for power, part in enumerate(reversed(parts)))


def _is_capitalised(name: str) -> bool:
    """True of scripts without case too."""
    return not any(word[0].islower() and word not in _PARTICLES for word in name.split())


def _raw_lines(text: str) -> list[_RawLine]:
    lines, start, follows_gap, end_of_text = [], 0, True, len(text.rstrip())
    for line in text.split("\n"):
        if line.strip():
            stamp = _LEADING_STAMP.match(line)
            label = _LABEL.match(line, stamp.end() if stamp else 0)
            if label and start + label.end() >= end_of_text:  # Then nobody speaks after it.
                label = None
            lines.append(_RawLine(start, line, follows_gap, stamp, label))
        start, follows_gap = start + len(line) + 1, not line.strip()
    return _with_bracketed_labels(lines)


def _with_bracketed_labels(lines: list[_RawLine]) -> list[_RawLine]:
    """[Mary] looks like [Music]. It is a label where most lines start so, with several names."""
    found = [
        _BRACKETED_LABEL.match(each.text, each.stamp.end() if each.stamp else 0) for each in lines
    ]
    names = [each["name"] for each in found if each and _is_capitalised(each["name"])]
    if 2 * len(names) <= len(lines) or len(set(names)) < 2 or any(each.label for each in lines):
        return lines
    return [line._replace(label=label) for line, label in zip(lines, found, strict=True)]


def _without_cue_numbers(lines: list[_RawLine]) -> list[_RawLine]:
    """Subtitles may have been saved as plain text."""
    return [
        line
        for line, after in itertools.zip_longest(lines, lines[1:])
        if not (line.text.strip().isdecimal() and after and after.stamp and "-->" in after.stamp[0])
    ]


def _without_spoken_times(lines: list[_RawLine]) -> list[_RawLine]:
    """A line may start "10:30 suits me". Bare times are stamps only in a rising series."""
    times = [_seconds(line.stamp["stamp"]) for line in lines if line.stamp]
    if len(times) > 1 and times == sorted(times) and 10 * len(times) >= len(lines):
        return lines

    def is_spoken(line: _RawLine) -> bool:
        if not line.stamp or line.label or not re.fullmatch(r"\d+:\d+", line.stamp["stamp"]):
            return False
        return len(lines) == 1 or bool(line.text[line.stamp.end() :].strip())

    return [line._replace(stamp=None) if is_spoken(line) else line for line in lines]


def _sure_names(lines: list[_RawLine]) -> set[str]:
    """The labels that are plainly speakers. "Warning:" alone might as well be spoken."""
    labels = [(line, line.label["name"]) for line in lines if line.label]
    counts = Counter(name for _, name in labels)
    paragraphs = sum(line.follows_gap for line in lines)
    turns = paragraphs if paragraphs > 1 else len(lines)
    is_dialogue = len(labels) > 1 and any(line.label for line in lines[:_OPENING_LINES])
    sure = set()
    for line, name in labels:
        assert line.label
        if _is_capitalised(name):
            is_usual = is_dialogue and (counts[name] > 1 or 2 * len(labels) >= turns)
            has_stamp = line.stamp or (line.label["stamp"] and len(lines) > 1)
            if is_usual or has_stamp:
                sure.add(name)
        elif is_dialogue and len(labels) >= turns and len(name.split()) <= 2:
            sure.add(name)
    return sure


def _line(raw: _RawLine, sure_names: set[str]) -> Line:
    speech, speaker, seconds, maybe_label = 0, None, None, None
    if raw.stamp:
        speech, seconds = raw.stamp.end(), _seconds(raw.stamp["stamp"])
    if (label := raw.label) and label["name"] in sure_names:
        speech, speaker = label.end(), label["name"]
        if stamp := label if label["stamp"] else _STAMP_AFTER_LABEL.match(raw.text, speech):
            speech, seconds = stamp.end(), _seconds(stamp["stamp"])
    elif label and _is_capitalised(label["name"]) and not label["stamp"]:
        speaker, maybe_label = label["name"], raw.start + label.end()
    end = raw.start + len(raw.text.rstrip())
    start = min(raw.start + len(raw.text) - len(raw.text[speech:].lstrip()), end)
    return Line(start, end, speaker, seconds, maybe_label)


def _is_wrapped(before: str, after: str) -> bool:
    is_unfinished = not ends_sentence(before.rsplit(None, 1)[-1])
    return is_unfinished and (len(before) >= _SHORTEST_WRAPPED_LINE or after[:1].islower())


def parse_plain(text: str) -> TypedText:
    """A sentence that was wrapped over several lines of the file is one line."""
    raw_lines = _without_spoken_times(_without_cue_numbers(_raw_lines(text)))
    sure_names = _sure_names(raw_lines)
    is_prose = len(raw_lines) > 1 and any(ends_sentence(each.text[-8:]) for each in raw_lines)
    lines: list[Line] = []
    for previous, raw in zip(raw_lines[:1] + raw_lines, raw_lines, strict=False):
        line, last = _line(raw, sure_names), lines[-1] if lines else None
        if last and last.start == last.end:  # A label or a stamp on a line of its own.
            seconds = last.seconds if line.seconds is None else line.seconds
            lines[-1] = line._replace(speaker=line.speaker or last.speaker, seconds=seconds)
        elif (
            last
            and is_prose
            and not (raw.follows_gap or line.speaker or line.seconds is not None)
            and _is_wrapped(previous.text, raw.text)
        ):
            lines[-1] = last._replace(end=line.end)
        else:
            lines.append(line)
    return TypedText(text, tuple(line for line in lines if line.start < line.end))


def parse_cues(cues: Sequence[Cue]) -> TypedText:
    """Each cue is a line, or several where labels show that the speaker changes in it."""
    shown = sorted((cue for cue in cues if cue.text.strip()), key=lambda cue: cue.start)
    texts = ["\n".join(filter(None, map(str.strip, cue.text.split("\n")))) for cue in shown]
    text = "\n\n".join(texts)
    raw_lines = [
        each._replace(stamp=None, label=None) if each.stamp else each for each in _raw_lines(text)
    ]
    sure_names, waiting = _sure_names(raw_lines), iter(shown)
    lines: list[Line] = []
    for raw in raw_lines:
        line = _line(raw, sure_names)
        if raw.follows_gap:
            cue = next(waiting)
            lines.append(line._replace(speaker=line.speaker or cue.speaker, seconds=cue.start))
        elif line.speaker:
            lines.append(line)
        else:
            start = lines[-1].start if lines[-1].start < lines[-1].end else line.start
            lines[-1] = lines[-1]._replace(start=start, end=line.end)
    return TypedText(text, tuple(line for line in lines if line.start < line.end))
