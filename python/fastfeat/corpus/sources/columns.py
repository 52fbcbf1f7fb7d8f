"""Finds the audio, text, speaker, id and times among a manifest's named columns or keys."""

import functools
import math
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from fastfeat._base.errors import InputError, OptionError, examples
from fastfeat.corpus.sources import row_times
from fastfeat.corpus.sources.manifests import Finder
from fastfeat.corpus.sources.rows import CorpusBuilder, Row, Span, file_entry, stem_of
from fastfeat.corpus.sources.settings import SourceOptions

# In order of preference, in lower case.
USUAL = {
    "audio": "audio_filepath file_name audio_file_name audio wav path audio_path audio_file "
    "wav_path wav_filename wav_file file_path filepath filename file",
    "text": "text sentence transcription transcript txt normalized_text text_normalized wrd words "
    "raw_transcription raw_text",
    "speaker": "speaker speaker_id client_id spk spk_id spkid speaker_name",
    "id": "id key utt_id utterance_id uttid utt audio_id segment_id",
    "offset": "offset start start_time",
    "duration": "duration",
    "end": "end end_time",
}
# What they mean cannot be told: SpeechBrain's stop counts samples, and GigaSpeech's begin_time is
# where a clip was cut from.
_OTHER_TIMES = re.compile(
    r"begin|stop|(start|begin|end|stop|offset)_?(time|m?s|m?secs?|seconds|samples?|frames?)"
)


class Columns(NamedTuple):
    """Each one's name as the manifest spells it."""

    audio: str | None
    text: str | None
    speaker: str | None
    id: str | None
    offset: str | None
    duration: str | None
    end: str | None


def _plain(name: str) -> str:
    return name.strip().lower().replace(" ", "_")


def chosen_names(options: SourceOptions) -> dict[str, str]:
    """By role, the columns that the user named."""
    chosen = {
        "audio": options.audio_column,
        "text": options.text_column,
        "speaker": options.speaker_column,
        "id": options.id_column,
    }
    return {role: name for role, name in chosen.items() if name}


class ColumnFinder:
    """Remembers its answers, since each line of JSON has keys of its own."""

    def __init__(self, options: SourceOptions) -> None:
        self._chosen = chosen_names(options)
        self.among = functools.lru_cache(64)(self._among)

    def _among(self, names: tuple[str, ...]) -> Columns:
        spelled = {_plain(name): name for name in reversed(names)}
        found = {}
        for role, usual in USUAL.items():
            wanted = [_plain(self._chosen[role])] if role in self._chosen else usual.split()
            found[role] = next((spelled[name] for name in wanted if name in spelled), None)
        return Columns(**found)

    def require(self, names: tuple[str, ...], where: object) -> Columns:
        """With a column of audio, and all that the user named."""
        columns, listed = self.among(names), examples(names, 20)
        for role, name in self._chosen.items():
            if getattr(columns, role) is None:
                raise OptionError(f"`{role}_column` is {name}, but {where} has only {listed}.")
        if columns.audio is None:
            raise InputError(
                f"{where} has no usual column of audio, such as path or audio_filepath. Its "
                f"columns are {listed}: name one with `audio_column`. A table's first line must "
                "name its columns."
            )
        return columns

    def remark_on_chosen(self, names: tuple[str, ...], where: str, builder: CorpusBuilder) -> None:
        """In place of `require`, where the rest of the corpus may be yet to come."""
        for role, name in self._chosen.items():
            if getattr(self.among(names), role) is None:
                builder.say(f"{where} has no key {name}, so `{role}_column` gives nothing.")

    def remark_on_text(self, names: tuple[str, ...], where: object, builder: CorpusBuilder) -> None:
        columns = self.among(names)
        unused = [name for name in names if name and name not in columns]
        if columns.text is None and unused:
            builder.say(
                f"{where} has no usual column of text. If one of {examples(unused, 20)} holds the "
                "transcripts, name it with `text_column`."
            )


def remark_on_times(
    names: tuple[str, ...], columns: Columns, where: object, builder: CorpusBuilder
) -> None:
    """Unread times would put a sentence's text with the rest of its recording."""
    if columns.offset and (columns.end or columns.duration):
        return
    unread = [name for name in names if name not in columns]
    if times := [name for name in unread if _OTHER_TIMES.fullmatch(_plain(name))]:
        builder.say(
            f"The times in {examples(times)} of {where} are not used. If they pick a part of the "
            "audio, give them in seconds, as start and end."
        )


def words_in(values: Mapping[str, Any], column: str | None) -> str | None:
    value = values.get(column) if column is not None else None
    if isinstance(value, list | dict | bytes):
        raise InputError(f"{column} must be text or a number, not a {type(value).__name__}.")
    is_missing = value is None or (isinstance(value, float) and math.isnan(value))  # As in pandas.
    return None if is_missing else str(value).strip()


def seconds_in(values: Mapping[str, Any], column: str | None) -> float | None:
    if not (text := words_in(values, column)):
        return None
    try:
        seconds = float(text)
    except ValueError:
        seconds = math.nan
    if not 0 <= seconds < math.inf:
        hint = " Write decimals with a point." if "," in text else ""
        raise InputError(f"{column} must be a number of seconds, 0 or more, not {text!r}.{hint}")
    return seconds


def _span(values: Mapping[str, Any], columns: Columns, path: str) -> Span | None:
    start = seconds_in(values, columns.offset) or 0.0
    end = seconds_in(values, columns.end)
    if end is None and (duration := seconds_in(values, columns.duration)):
        end = start + duration
    return row_times.span_of(path, start, end)


def row_of(values: Mapping[str, Any], columns: Columns, finder: Finder, place: str) -> Row:
    """For a row that names an audio file."""
    audio = values.get(columns.audio or "")
    name = audio.get("path") if isinstance(audio, dict) else audio  # As Hugging Face exports it.
    if not isinstance(name, str) or not name.strip():
        raise InputError("The row names no audio file.")
    path = file_entry(finder.path_of(name.strip()))
    span = _span(values, columns, path)
    key = words_in(values, columns.id) or stem_of(path) + row_times.suffix_for(span)
    speaker, text = words_in(values, columns.speaker), words_in(values, columns.text)
    return Row(key, path, speaker, text, span, place)
