"""From what a layout says of each utterance to a corpus that makes a valid data directory."""

import contextlib
import math
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from fastfeat._base import locations
from fastfeat._base.errors import FastfeatError, InputError, OptionError, examples
from fastfeat._base.textfile import SPACES
from fastfeat.corpus.records import Corpus, Packed, TypedText, Utterance
from fastfeat.corpus.sources import naming
from fastfeat.corpus.sources.manifests import STOPS_THE_JOB
from fastfeat.corpus.sources.splits import Splits
from fastfeat.io.audio.segments import Segment
from fastfeat.io.tables.specifiers import Location, parse_location

MAX_ID = 8192
MAX_TEXT = 1 << 24
# Na and Nan are names. NeMo writes infer.
_NOBODY = re.compile(
    r"[<(\[#]?(NA|na|nan|NaN|NAN|(?i:n/a|n\.a\.|none|null|nil|unk|unknown([ _-]?speaker)?|undefined"
    r"|unspecified|unidentified|missing|infer))[>)\]]?|[-?_.]+|-1(\.0)?|\\N"
)
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\ufeff]")
_HALF_A_CHARACTER = re.compile(r"[\ud800-\udc7f\udd00-\udfff]")  # JSON can spell these.
_NOT_FOR_KALDI = re.compile(r"[\udc80-\udcff]|(?<!\S)(</?s>|#0)(?!\S)")


class Span(NamedTuple):
    """A part of a recording, in seconds."""

    start: float
    end: float  # -1 is the recording's end.
    channel: int | None = None
    recording: str = ""  # Its id, if the corpus has one for it.


class Row(NamedTuple):
    name: str  # Its id, as the corpus spells it.
    audio: str | Packed
    speaker: str | None = None
    text: str | None = None
    span: Span | None = None
    place: str = ""
    columns: Mapping[str, Any] | None = None
    transcript: str = ""
    speaker_is_folder: bool = False
    typed: TypedText | None = None

    @property
    def entry(self) -> str:
        return self.audio if isinstance(self.audio, str) else self.audio.entry


def file_entry(path: str) -> str:
    """An absolute path that a wav.scp reads back as one: not as a command, offset or two lines."""
    is_plain = path[-1].isalnum() and ":" not in path and path.isprintable()
    if not is_plain and (
        re.search("[\n\r\0]", path)
        or path[-1] in SPACES + "|"
        or parse_location(path) != Location(path)
    ):
        raise InputError(f"A wav.scp cannot hold the file name {path!r}. Rename the file.")
    return path


def stem_of(path: str) -> str:
    return os.path.splitext(locations.name_of(path))[0]


def words_in(values: Mapping[str, Any], column: str | None) -> str | None:
    value = values.get(column) if column is not None else None
    if isinstance(value, list | dict | bytes):
        raise InputError(f"{column} must be text or a number, not a {type(value).__name__}.")
    is_missing = value is None or (isinstance(value, float) and math.isnan(value))  # As in pandas.
    return None if is_missing else str(value).strip()


def known_speaker(name: str | None) -> str | None:
    """None for the words that stand in for a speaker whom nobody knows."""
    return None if not name or _NOBODY.fullmatch(name) else name


def speaker_in(values: Mapping[str, Any], column: str | None) -> str | None:
    return known_speaker(words_in(values, column))


def _one_line(text: str) -> str:
    if text.isprintable() and "  " not in text:
        return text.strip()
    # Unlike Kaldi's files, prose has no-break and ideographic spaces between words.
    return " ".join(_CONTROL.sub(" ", text).split())


def _printable(text: str) -> str:
    return text if text.isprintable() else text.encode("unicode_escape").decode()


def _utterance(row: Row, key: str, segment: Segment | None) -> Utterance:
    return Utterance(key, row.audio, row.speaker, row.text, segment, row.place, None, *row[6:])


def lone_utterance(row: Row, key: str) -> Utterance:
    """For a row that is used before the rest of its corpus is known."""
    span = row.span
    return _utterance(row, key, span and Segment(naming.as_id(span.recording) or key, *span[:3]))


class CorpusBuilder:
    """Gathers rows, and what failed or was passed over on the way."""

    def __init__(
        self, splits: Splits | None = None, *, for_kaldi: bool = True, with_columns: bool = False
    ) -> None:
        self.splits = splits or Splits()
        self.for_kaldi = for_kaldi  # Whether ids must sort as their speakers do.
        self.with_columns = with_columns  # Whether a row's other columns are wanted.
        self._rows: list[Row] = []
        self._corpus = Corpus([])
        self._speaker_ids: dict[str, str] = {}
        self._taken_by_speakers = naming.UniqueNames()

    def checked(self, row: Row) -> Row:
        """With names that can be ids, and its text on one line."""
        if len(row.text or "") > MAX_TEXT:
            raise InputError("Its text is over the limit of 16 Mi characters.")
        said = f"{row.name}{row.speaker or ''}{row.text or ''}{row.entry}"
        if not said.isascii() and _HALF_A_CHARACTER.search(said):
            raise InputError("It holds half of a Unicode character.")
        if not 0 < len(row.name) <= MAX_ID - len(row.speaker or ""):
            raise InputError(f"Its id must have from 1 to {MAX_ID} characters.")
        speaker = self._speaker_id(row.speaker) if row.speaker else None
        text = row.text and _one_line(row.text)
        return Row(naming.as_id(row.name), row.audio, speaker, text, *row[4:])

    def add(self, row: Row) -> None:
        self._rows.append(self.checked(row))

    def extend(self, checked: Iterable[Row]) -> None:
        self._rows += checked

    def drop_repeated_audio(self) -> None:
        """For splits that overlap."""
        self._rows = list({row.audio: row for row in self._rows}.values())

    def note_columns(self, by_role: Mapping[str, str]) -> None:
        self._corpus.columns.update(by_role)

    def note_input(self, path: str) -> None:
        self._corpus.inputs.append(locations.absolute(path))

    def _speaker_id(self, name: str) -> str:
        """`Ann B` and `Ann_B` are two speakers, though an id can hold no space."""
        if name not in self._speaker_ids:
            self._speaker_ids[name] = key = self._taken_by_speakers.take(naming.as_id(name))
            if key != name:
                self._corpus.speaker_names[key] = name
        return self._speaker_ids[name]

    def fail(self, place: str, cause: object) -> None:
        """`cause` is shown as it is if it starts with the place."""
        if isinstance(cause, (OptionError, *STOPS_THE_JOB)):
            raise cause
        place, cause = _printable(place), _printable(str(cause))
        placed = cause if cause.startswith(place) else f"{place}: {cause}"
        self._corpus.failed[naming.as_id(place)] = placed
        self._corpus.failed_places[naming.as_id(place)] = place

    def fail_many(self, place: str, cause: object) -> None:
        """For a shard or a folder that could not be read to its end."""
        self.fail(place, cause)
        self._corpus.is_partial = True

    @contextlib.contextmanager
    def failing_alone(self, place: str) -> Iterator[None]:
        try:
            yield
        except FastfeatError as error:
            self.fail(place, error)

    def count(self, what: str, names: Sequence[str], way_out: str = "") -> None:
        """Tell the user of these, if there are any."""
        if names:
            shown = _printable(examples(names))
            self._corpus.passed_over.append(f"{what} ({len(names)}): {shown}. {way_out}".rstrip())

    def say(self, sentence: str) -> None:
        self._corpus.passed_over.append(sentence)

    def count_unlisted(self, audio: Iterable[str], manifest: str) -> None:
        listed = {row.audio for row in self._rows}
        self.count(
            f"Audio files that {manifest} does not list", [p for p in audio if p not in listed]
        )

    def take_remarks(self) -> tuple[dict[str, str], list[str]]:
        """The failures and the sentences since this was last called, where nothing is built."""
        corpus, self._corpus = self._corpus, Corpus([])
        return corpus.failed, corpus.passed_over

    def _speakers(self, keys: list[str]) -> list[str]:
        return [row.speaker or key for row, key in zip(self._rows, keys, strict=True)]

    def _keys(self) -> list[str]:
        """The corpus's own ids where Kaldi takes them; otherwise they start with the speaker."""
        names = [row.name for row in self._rows]
        keys = naming.made_unique(names)
        if self.for_kaldi and not naming.sorts_by_speaker(keys, self._speakers(keys)):
            names = [naming.under_speaker(row.name, row.speaker) for row in self._rows]
            keys = naming.made_unique(names)
        repeated = [key for key, name in zip(keys, names, strict=True) if key != name]
        self.count("Ids that were taken, and got a number", repeated if self.for_kaldi else [])
        return keys

    def _segments(self, keys: list[str]) -> list[Segment | None]:
        """Rows with the same audio share a recording. One without a span is its own."""
        unique = naming.UniqueNames()
        for key, row in zip(keys, self._rows, strict=True):
            if row.span is None:
                unique.take(key)
        recordings: dict[str | Packed, str] = {}
        segments: list[Segment | None] = []
        for row in self._rows:
            if row.span and row.audio not in recordings:
                is_file = isinstance(row.audio, str) and not row.audio.endswith("|")
                name = naming.as_id(stem_of(str(row.audio))) if is_file else ""
                recordings[row.audio] = unique.take(
                    naming.as_id(row.span.recording) or name or row.name
                )
            segments.append(row.span and Segment(recordings[row.audio], *row.span[:3]))
        return segments

    def _count_odd_texts(self, utterances: list[Utterance]) -> None:
        without = [each.key for each in utterances if each.text is None]
        if len(without) < len(utterances):
            self.count("Utterances with no transcript, whose text is empty", without)
        odd = [each.key for each in utterances if each.text and _NOT_FOR_KALDI.search(each.text)]
        what = "Transcripts that are not UTF-8, or hold <s>, </s> or #0"
        self.count(what, odd, "They are kept as they are, and validate-data-dir will refuse them.")

    def build(self) -> Corpus:
        self.splits.check()
        self._corpus.splits = self.splits.names
        keys = self._keys()
        speakers = self._speakers(keys)
        if self.for_kaldi and not naming.sorts_by_speaker(keys, speakers):
            keys = naming.keys_in_speaker_order(keys, speakers)
            if not naming.sorts_by_speaker(keys, self._speakers(keys)):
                # Unknown speakers can be put in order only under their old ids.
                self._rows = [
                    r._replace(speaker=s) for r, s in zip(self._rows, speakers, strict=True)
                ]
        pairs = zip(self._rows, keys, strict=True)
        if moved := [f"{row.name} is {key}" for row, key in pairs if not key.startswith(row.name)]:
            self.count("Ids changed so that they sort as their speakers do, as Kaldi needs", moved)
        self._corpus.utterances = list(map(_utterance, self._rows, keys, self._segments(keys)))
        if self.for_kaldi:
            self._count_odd_texts(self._corpus.utterances)
        return self._corpus
