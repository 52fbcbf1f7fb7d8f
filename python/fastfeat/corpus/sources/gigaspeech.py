"""GigaSpeech.json and WenetSpeech.json: long recordings, each with its segments.

{"audios": [{"aid", "path", "segments": [{"sid", "begin_time", "end_time", "text_tn", "subsets"}]}]}
They are gigabytes, so one recording is parsed at a time. Subsets overlap, and are the splits.
"""

import re
from typing import Any

from fastfeat._base import locations
from fastfeat._base.errors import InputError
from fastfeat.corpus.records import Corpus
from fastfeat.corpus.sources import manifests
from fastfeat.corpus.sources.columns import RowReader
from fastfeat.corpus.sources.corpus_path import CorpusPath, Source
from fastfeat.corpus.sources.rows import CorpusBuilder, Row, Span, file_entry, words_in
from fastfeat.corpus.sources.settings import SourceOptions
from fastfeat.corpus.sources.times import number_in

_NAMES = ("GigaSpeech.json", "WenetSpeech.json")
_AUDIOS = re.compile(rb'\s*\{.*?"audios"\s*:\s*\[\s*[{\]]', re.DOTALL)


def _manifest(given: CorpusPath) -> str | None:
    if not given.is_folder:
        # A recording's whole transcript may stand before its segments.
        has_keys = re.search(rb'"(segments|aid|md5)"', given.start)
        is_known = has_keys or locations.name_of(given.path) in _NAMES
        return given.path if _AUDIOS.match(given.start) and is_known else None
    found = given.tree.paths_named(*_NAMES)
    return found[0] if len(found) == 1 else None


def _subsets(segment: dict[str, Any], recording: dict[str, Any]) -> list[str]:
    """GigaSpeech writes XL as {XL}."""
    names = segment.get("subsets", recording.get("subsets")) or []
    return [str(name).strip("{}") for name in (names if isinstance(names, list) else [names])]


def _add_recording(values: Any, place: str, reader: RowReader, builder: CorpusBuilder) -> None:
    segments = values.get("segments") or [] if isinstance(values, dict) else None
    if not isinstance(segments, list) or not all(isinstance(each, dict) for each in segments):
        raise InputError("A recording must be an object with a list of segments.")
    wanted = [each for each in segments if builder.splits.takes(*_subsets(each, values))]
    if not wanted:
        return
    if not (name := words_in(values, "path")):
        raise InputError("The recording has no path.")
    path, recording = file_entry(reader.finder.path_of(name)), words_in(values, "aid") or ""
    for segment in wanted:
        with builder.failing_alone(own_place := f"{place}:{segment.get('sid')}"):
            start, end = number_in(segment, "begin_time"), number_in(segment, "end_time")
            if start is None or end is None or end <= start:
                raise InputError("The segment needs a begin_time, and a later end_time.")
            row = Row("", path, span=Span(start, end, None, recording), place=own_place)
            builder.add(reader.described(segment, reader.among(tuple(segment)), row))


def _read(given: CorpusPath, options: SourceOptions) -> Corpus:
    path, builder = _manifest(given), given.builder(options)
    assert path
    builder.note_input(locations.absolute(path))
    reader = RowReader(path, options, builder)
    for number, (_, recording) in enumerate(manifests.json_values(path, under="audios"), 1):
        with builder.failing_alone(place := f"{path}:{number}"):
            _add_recording(recording, place, reader, builder)
    reader.finish(reader.all_columns()._replace(audio="path", split="subsets"))
    return builder.build()


SOURCE = Source(
    name="gigaspeech",
    description="GigaSpeech.json or WenetSpeech.json, or its folder",
    recognises=lambda given: _manifest(given) is not None,
    read=_read,
    options=("text_column", "speaker_column"),
)
