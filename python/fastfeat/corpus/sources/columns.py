"""Finds the audio, text, speaker, id and times among a manifest's named columns or keys."""

import contextlib
import functools
import itertools
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from fastfeat._base import locations
from fastfeat._base.errors import FastfeatError, InputError, OptionError, examples
from fastfeat._base.locations import RemoteError, Url
from fastfeat._base.textfile import read_text
from fastfeat.corpus.runner import Runner
from fastfeat.corpus.sources import splits, times
from fastfeat.corpus.sources.manifests import Finder, ManifestError
from fastfeat.corpus.sources.rows import (
    CorpusBuilder,
    Row,
    file_entry,
    speaker_in,
    stem_of,
    words_in,
)
from fastfeat.corpus.sources.settings import SourceOptions
from fastfeat.corpus.sources.times import Measure, Times
from fastfeat.io.audio.probe import AudioInfo, probe

Values = Mapping[str, Any]

# In order of preference, in lower case.
USUAL = {
    "audio": "audio_filepath audio_filename file_name audio_file_name audio wav path audio_path "
    "audio_file wav_path wav_filename wav_file file_path filepath filename file",
    "text": "text sentence transcription transcript txt normalized_text text_normalized text_tn "
    "wrd words raw_transcription raw_text",
    "speaker": "speaker speaker_id client_id spk spk_id spkid speaker_name",
    "id": "id key utt_id utterance_id uttid utt segment_id sid audio_id",
    "text_file": "text_filepath",
    "channel": "channel channel_selector",
    "split": "split subset partition set",
}
_NEMO = ("audio_filepath", "audio_filename")
_ROWS_AT_ONCE, _REQUESTS_AT_ONCE = 512, 16


class Columns(NamedTuple):
    """Each one's name as the manifest spells it."""

    audio: str | None
    text: str | None
    speaker: str | None
    id: str | None
    text_file: str | None
    channel: str | None
    split: str | None
    times: Times

    def by_role(self) -> dict[str, str]:
        names = self._asdict() | {role: t and t.column for role, t in self.times._asdict().items()}
        return {role: name for role, name in names.items() if isinstance(name, str)}


def _plain(name: str) -> str:
    return re.sub(r"[\W_]+", "_", name.lower()).strip("_")


def chosen_names(options: SourceOptions) -> dict[str, str]:
    """By role, the columns that the user named."""
    chosen = {
        role: getattr(options, f"{role}_column") for role in ("audio", "text", "speaker", "id")
    }
    return {role: name for role, name in chosen.items() if name}


def columns_among(names: Iterable[str], chosen: Mapping[str, str]) -> Columns:
    names = list(names)
    spelled = {_plain(name): name for name in reversed(names)}
    found: dict[str, Any] = {
        role: name if name in names else spelled.get(_plain(name)) for role, name in chosen.items()
    }
    free = {plain: name for plain, name in spelled.items() if name not in found.values()}
    for role, usual in USUAL.items():
        found.setdefault(role, next((free[name] for name in usual.split() if name in free), None))
    if found["audio"] in _NEMO and not (found["speaker"] or "speaker" in chosen):
        found["speaker"] = free.get("label")  # Elsewhere a label is a class, such as an emotion.
    own_times = times.times_among(free)
    if not (own_times.start or own_times.end or found["audio"] in _NEMO):
        own_times = Times()  # Only NeMo cuts at a lone duration. Elsewhere it is often rounded.
    return Columns(**found, times=own_times)


class RowReader:
    """Turns the rows of one manifest into the corpus's. Each line of JSON has keys of its own."""

    def __init__(self, where: str, options: SourceOptions, builder: CorpusBuilder) -> None:
        self.where, self._builder, self.chosen = where, builder, chosen_names(options)
        self._keys: dict[str, None] = {}  # Of all the rows so far.
        self._headers: dict[str, AudioInfo] = {}
        self._shortened: list[str] = []
        self._last_texts: dict[tuple[str, int | None], str | None] = {}  # Of each file's channel.
        self.finder = Finder.beside(where, options)
        self.among = functools.lru_cache(64)(self._among)
        self.split_of_audio: Mapping[str, str] = {}  # Where the folders of the audio tell.

    def _among(self, names: tuple[str, ...]) -> Columns:
        self._keys.update(dict.fromkeys(names))
        return columns_among(names, self.chosen)

    def require(self, names: Iterable[str]) -> Columns:
        """With a column of audio, all that the user named, and both ends of any times."""
        names = tuple(names)
        columns, listed = self.among(names), examples(names, 20)
        for role, name in self.chosen.items():
            if getattr(columns, role) is None:
                raise OptionError(f"`{role}_column` is {name}, but {self.where} has only {listed}.")
        if columns.audio is None:
            raise InputError(
                f"{self.where} has no usual column of audio, such as path or audio_filepath. Its "
                f"columns are {listed}: name one with `audio_column`. A table's first line must "
                "name its columns."
            )
        return columns

    def finish(self, columns: Columns | None = None, *, has_text: bool = False) -> None:
        """Note what was taken for what, and what seems to be missing."""
        if not (self._keys or (columns and self.chosen)):
            return
        if columns is None:
            columns = self.require(self._keys)
            columns.times.require_whole(self.where)
        self._builder.note_columns(columns.by_role())
        for role, name in self.chosen.items():
            if getattr(columns, role) is None:
                self._builder.say(
                    f"{self.where} has no key {name}, so `{role}_column` gives nothing."
                )
        unused = [name for name in self._keys if name and name not in columns.by_role().values()]
        if unused and not (has_text or columns.text or columns.text_file or "text" in self.chosen):
            self._builder.say(
                f"{self.where} has no usual column of text. If one of {examples(unused, 20)} "
                "holds the transcripts, name it with `text_column`."
            )
        what = "Rows with no offset whose duration is less than their file's"
        self._builder.count(what, self._shortened, "As in NeMo, the rest of the file is not used.")

    def all_columns(self) -> Columns:
        return self.among(tuple(self._keys))

    def is_wanted(self, values: Values, columns: Columns) -> bool:
        if columns.split is None or self._builder.splits.are_known:
            return True
        if columns.split.lower() == "split":
            return self._builder.splits.takes(words_in(values, columns.split))
        # A subset may as well be a dialect or a source.
        return self._builder.splits.takes(splits.in_folders([str(values.get(columns.split))]))

    def described(self, values: Values, columns: Columns, row: Row) -> Row:
        """The row, with whatever the values say of its id, speaker and text."""
        text, transcript = words_in(values, columns.text), ""
        if text is None and (name := words_in(values, columns.text_file)):
            transcript = self.finder.path_of(name)
            if not locations.is_file(transcript):  # To read a device or a pipe might never end.
                raise InputError(f"There is no transcript {transcript}.")
            text = read_text(transcript)
        others = None
        if self._builder.with_columns:
            used = columns.by_role().values()
            others = {name: value for name, value in values.items() if name not in used}
            others |= {columns.split: values.get(columns.split)} if columns.split else {}
        name = words_in(values, columns.id) or row.name
        speaker = speaker_in(values, columns.speaker) or row.speaker
        return Row(name, row.audio, speaker, text, row.span, row.place, others, transcript)

    def _measure(self, path: str, decode: bool) -> AudioInfo:
        known = self._headers.get(path)
        if known is None or (decode and known.length is None):
            try:
                known = probe(path if isinstance(path, Url) else Path(path), decode=decode)
            except RemoteError:
                raise
            except FastfeatError as error:
                raise InputError(str(error)) from None
            if len(self._headers) > 1 << 16:
                self._headers.clear()
            self._headers[path] = known
        return known

    def row_of(self, values: Values, columns: Columns, place: str) -> Row | None:
        """For a row that names an audio file. None if it is of another split."""
        audio = values.get(columns.audio or "")
        if isinstance(audio, dict) and "file" in audio:  # SpeechBrain's, with start and stop.
            values, audio = {**values, **audio}, audio["file"]
            columns = columns._replace(times=self.among(tuple(values)).times)
        name = audio.get("path") if isinstance(audio, dict) else audio  # As Hugging Face has it.
        if not isinstance(name, str) or not name.strip():
            raise InputError("The row names no audio file.")
        path = file_entry(self.finder.path_of(name.strip()))
        if path in self.split_of_audio and not self._builder.splits.takes(
            self.split_of_audio[path]
        ):
            return None
        measure: Measure = functools.partial(self._measure, path)
        channel = times.channel_in(values, columns.channel, measure)
        span = times.span_in(values, columns.times, channel, measure)
        if span and span.end >= 0 and not (columns.times.start or columns.times.end):
            self._shortened.append(place)
        row = Row(stem_of(path) + times.suffix_for(span), path, span=span, place=place)
        row = self.described(values, columns, row)
        has_no_end = not (columns.times.end or columns.times.duration)
        if has_no_end and self._last_texts.setdefault((path, channel), row.text) != row.text:
            self._refuse_unread_times(values, columns, row)
        return row

    def _refuse_unread_times(self, values: Values, columns: Columns, row: Row) -> None:
        """Two texts reach the end of one file. They are its parts, or else versions of its text."""
        unread = times.unread_among(values, columns.by_role().values())
        if columns.times.start or len(unread) > 1:
            perhaps = f" If they are among {examples(unread, 10)}, rename those." * bool(unread)
            raise ManifestError(
                f"{row.place}: {row.audio} has another text in an earlier row, but no columns tell "
                f"where each starts and ends. Give the seconds as start and end.{perhaps}"
            )

    def add(self, rows: Iterable[tuple[str, Values]], columns: Columns | None = None) -> None:
        """Each row comes with its place. Without `columns`, each has its own."""

        def attempt(item: tuple[str, Values]) -> Row | FastfeatError | None:
            place, values = item
            try:
                own = columns or self.among(tuple(values))
                return self.row_of(values, own, place) if self.is_wanted(values, own) else None
            except FastfeatError as error:
                return error

        def add_one(place: str, row: Row | FastfeatError | None) -> None:
            try:
                if isinstance(row, FastfeatError):
                    raise row
                if row:
                    self._builder.add(row)
            except FastfeatError as error:
                self._builder.fail(place, error)

        rows = iter(rows)
        if not self.finder.allow_urls:
            for item in rows:
                add_one(item[0], attempt(item))
        # A row may need its audio's header, and a server takes long to answer.
        while batch := list(itertools.islice(rows, _ROWS_AT_ONCE)):
            results = Runner(_REQUESTS_AT_ONCE, None, None).stream(attempt, batch, threads=True)
            with contextlib.closing(results):
                for (place, _), row in zip(batch, results, strict=True):
                    add_one(place, row)
