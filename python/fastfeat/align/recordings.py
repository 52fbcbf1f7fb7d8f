"""A corpus as recordings, and their aligned utterances as the turns that outputs show."""

import itertools
import os
import re
import unicodedata
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from fastfeat._base import files
from fastfeat.align.results import Interval
from fastfeat.corpus.records import Corpus, TypedText, Utterance
from fastfeat.corpus.sources import naming
from fastfeat.corpus.sources.walking import is_audio_name
from fastfeat.io.objects.scalars import Ints

Timed = tuple[str, float, float]  # As an Interval, but quicker to make.
_LAST_SPACE = re.compile(r".*\s", re.DOTALL)


class TimedWord(NamedTuple):
    """A word of a transcript. One that is not said has the time between those around it."""

    label: str
    start: float
    end: float
    confidence: float | None = None
    first: int = 0  # With `last`, its place in the transcript as typed, in characters.
    last: int = 0
    said: bool = True
    optional: bool = False  # Whether it need not be said, as words in parentheses.

    @property
    def interval(self) -> Interval:
        return Interval(self.label, self.start, self.end, self.confidence)


class AlignedUtterance(NamedTuple):
    """Times are in seconds from its start."""

    words: Iterable[TimedWord]
    phones: Iterable[Timed]
    untyped: Sequence[Timed] = ()
    transition_ids: Ints | None = None  # For Kaldi's files.
    recording_seconds: float = 0.0  # If known.


class Recording(NamedTuple):
    name: str  # What reports call it.
    stem: str  # Where its result goes in the output folder, less the suffix.
    ctm_name: str
    utterances: list[Utterance]
    speakers: Mapping[str | None, str]  # The name to show for each speaker of the utterances.
    ctm_channel: str = ""  # If its segments do not say.
    fault: str = ""  # Why it has no utterances, if the corpus could not be read here.


class Turn(NamedTuple):
    """A line of a transcript. Times are in seconds from the start of the recording."""

    utterance: Utterance
    speaker: str
    text: str  # The utterance's whole transcript, as typed.
    first: int  # With `last`, the line's place in that.
    last: int
    words: list[TimedWord]
    phones: list[Interval]

    @property
    def said(self) -> list[TimedWord]:
        return [word for word in self.words if word.said]

    @property
    def channel(self) -> int:
        return (self.utterance.segment.channel or 0) if self.utterance.segment else 0

    def typed_words(self) -> list[str]:
        """The line cut into a piece for each word, with the punctuation and spaces around it."""
        inner = [_cut(self.text, a.last, b.first) for a, b in itertools.pairwise(self.words)]
        return [self.text[a:b] for a, b in itertools.pairwise([self.first, *inner, self.last])]


class AlignedRecording(NamedTuple):
    recording: Recording
    duration: float
    turns: list[Turn]
    untyped: list[tuple[Utterance, Interval]]  # Speech that an utterance's transcript lacks.
    failed: list[tuple[Utterance, str]]  # With the cause.

    @property
    def speakers(self) -> list[str]:
        """In the corpus's order, with those whose every utterance failed."""
        own: dict[str, list[str]] = {each.key: [] for each in self.recording.utterances}
        for turn in self.turns:
            own[turn.utterance.key].append(turn.speaker)
        for utterance, _ in self.failed:
            own[utterance.key].append(speaker_of(utterance, self.recording))
        return list(dict.fromkeys(itertools.chain.from_iterable(own.values())))


def _cut(text: str, start: int, end: int) -> int:
    """Where to part two words that have text[start:end] between them. Opening marks go right."""
    gap = text[start:end]
    spaces = _LAST_SPACE.match(gap)
    opening = (
        at for at, mark in enumerate(gap) if unicodedata.category(mark) == "Ps" or mark == "«"
    )
    return min(start + min(next(opening, len(gap)), spaces.end() if spaces else len(gap)), end)


def typed_text(utterance: Utterance) -> TypedText:
    return utterance.typed or TypedText.of(utterance.text or "")


def start_of(utterance: Utterance) -> float:
    return utterance.segment.start if utterance.segment else 0.0


def speaker_of(utterance: Utterance, recording: Recording) -> str:
    """Its tier's name, or else the corpus's name for its speaker."""
    tier = utterance.segment and utterance.typed and utterance.typed.lines[0].speaker
    return tier or recording.speakers.get(utterance.speaker, "")


def _rounded(seconds: float) -> float:
    """To the microsecond, so that times print briefly and neighbours meet exactly."""
    return round(seconds * 1e6) / 1e6


def _shifted(intervals: Iterable[Timed], by: float) -> list[Interval]:
    return [Interval(label, _rounded(by + a), _rounded(by + b)) for label, a, b in intervals]


def _turns(utterance: Utterance, found: AlignedUtterance, speaker: str) -> Iterator[Turn]:
    """`speaker` speaks until a line names another."""
    (text, lines), offset = typed_text(utterance), start_of(utterance)
    words = [
        TimedWord(word.label, _rounded(offset + word.start), _rounded(offset + word.end), *word[3:])
        for word in found.words
    ]
    phones = _shifted(found.phones, offset)
    word_places, phone_starts = [word.first for word in words], [phone.start for phone in phones]
    cuts = [0, *(bisect_left(word_places, line.start) for line in lines[1:]), len(words)]
    first_phone = 0
    for line, (first_word, end_word) in zip(lines, itertools.pairwise(cuts), strict=True):
        own, first = words[first_word:end_word], line.start
        label = [word for word in own if word.first < (line.label_end or 0)]
        if line.speaker and not any(word.said for word in label):
            speaker, own, first = line.speaker, own[len(label) :], line.label_end or line.start
        if own:
            is_last = end_word == len(words)
            end_phone = len(phones) if is_last else bisect_left(phone_starts, words[end_word].start)
            yield Turn(
                utterance, speaker, text, first, line.end, own, phones[first_phone:end_phone]
            )
            first_phone = end_phone


def assemble(
    recording: Recording, results: Mapping[str, AlignedUtterance | str]
) -> AlignedRecording:
    """`results` has each utterance's alignment, or the cause of its failure."""
    turns: list[Turn] = []
    untyped, failed, duration = [], [], 0.0
    for utterance in recording.utterances:
        if isinstance(found := results[utterance.key], str):
            failed.append((utterance, found))
        else:
            turns += _turns(utterance, found, speaker_of(utterance, recording))
            untyped += [(utterance, each) for each in _shifted(found.untyped, start_of(utterance))]
            duration = max(duration, found.recording_seconds)
    return AlignedRecording(recording, _rounded(duration), turns, untyped, failed)


def _distinct(names: Sequence[str]) -> list[str]:
    """Numbers tell apart those that are equal, or that a file system may take for equal."""
    unique, lower = naming.UniqueNames(), [name.lower() for name in names]
    firsts = {name: at for at, name in reversed(list(enumerate(lower)))}
    for name in firsts:
        unique.take(name)
    return [
        name if firsts[low] == at else name + unique.take(low).removeprefix(low)
        for at, (name, low) in enumerate(zip(names, lower, strict=True))
    ]


def _place_under(root: str | None, path: object) -> str | None:
    """With slashes, if it is a file in the corpus's own tree."""
    prefix = os.path.join(root, "") if root else None
    if prefix and isinstance(path, str) and path.startswith(prefix) and is_audio_name(path):
        place = os.path.normpath(path[len(prefix) :]).replace(os.sep, "/")
        return None if place.startswith((".", "/")) else place
    return None


def _ctm_names(stems: Sequence[str]) -> list[str]:
    """A file's bare name where no other has it, and otherwise its path."""
    counts = Counter(map(os.path.basename, stems))
    names = [os.path.basename(s) if counts[os.path.basename(s)] == 1 else s for s in stems]
    return _distinct(list(map(naming.as_id, names)))


def list_recordings(corpus: Corpus) -> list[Recording]:
    """Those in which the corpus failed come last. A plain folder's files go by their paths."""
    is_folder = corpus.layout == "folder"
    groups: dict[str, list[Utterance]] = defaultdict(list)
    for utterance in corpus.utterances:
        groups[utterance.recording].append(utterance)
    recordings = []
    for key, own in groups.items():
        place = _place_under(corpus.root, own[0].audio)
        unknown = os.path.basename(corpus.root or key) if is_folder else key
        shown = {u.speaker: corpus.speaker_names.get(u.speaker or "", u.speaker) for u in own}
        speakers = {speaker: name or unknown for speaker, name in shown.items()}
        stem = os.path.splitext(place)[0] if place else files.file_name_for(key)
        recordings.append(
            Recording(place if place and is_folder else key, stem, key, own, speakers)
        )
    for key, cause in corpus.failed.items():
        name = corpus.failed_places.get(key, key)
        place = _place_under(corpus.root, name)
        stem = os.path.splitext(place)[0] if place else files.file_name_for(key)
        recordings.append(Recording(place or name, stem, key, [], {}, fault=cause))
    stems = _distinct([each.stem for each in recordings])
    names = _ctm_names(stems) if is_folder else [each.ctm_name for each in recordings]
    return [
        each._replace(stem=stem, ctm_name=name)
        for each, stem, name in zip(recordings, stems, names, strict=True)
    ]
