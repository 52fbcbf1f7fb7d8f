"""NeMo's tarred sets: audio_0.tar and on, with tarred_audio_manifest.json beside them.

A row names a member and its shard_id. Further rows for one member add -sub1, -sub2 to its name.
sharded_manifests/manifest_0.json has the rows of one shard again.
"""

import functools
import re

from fastfeat._base import locations
from fastfeat._base.errors import InputError
from fastfeat.corpus.sources import times
from fastfeat.corpus.sources.columns import RowReader, Values
from fastfeat.corpus.sources.corpus_path import CorpusPath
from fastfeat.corpus.sources.json_lines import first_objects, objects_in
from fastfeat.corpus.sources.rows import CorpusBuilder, Row, Span, stem_of, words_in
from fastfeat.corpus.sources.settings import SourceOptions
from fastfeat.corpus.sources.tar_scan import Listed, ShardSet
from fastfeat.corpus.sources.tar_shards import tar_source
from fastfeat.io.packed import TAR_SUFFIXES

_SHARD = re.compile(r"audio_(\d+)\.tar")
_MANIFEST = re.compile(r"tarred_audio_manifest(?:_version_(\d+))?\.jsonl?")

RowsByShard = dict[str | None, dict[str, list[Row]]]


def _manifest_for(shard: str) -> str | None:
    """A set that was added to has numbered manifests, and the last has all the rows."""
    if not (number := _SHARD.fullmatch(locations.name_of(shard))):
        return None
    found = filter(None, map(_MANIFEST.fullmatch, locations.names_in(locations.parent(shard))))
    latest = max(found, key=lambda name: int(name[1] or 0), default=None)
    names = [latest[0] if latest else "tarred_audio_manifest.json"]
    names += [f"sharded_manifests/manifest_{number[1]}.json"]
    return next(filter(locations.is_file, (locations.beside(shard, n) for n in names)), None)


def _row(values: Values, reader: RowReader, place: str) -> Row:
    columns = reader.among(tuple(values))
    if not (name := stem_of(words_in(values, columns.audio) or "")):
        raise InputError("The row names no audio file.")
    start, duration = times.number_in(values, "offset"), times.number_in(values, "duration")
    span = None
    if start is not None:
        span = Span(start, start + duration if duration else -1, None, _member_of(name))
    return reader.described(values, columns, Row(name, "", span=span, place=place))


def _member_of(name: str) -> str:
    return re.sub(r"-sub\d+$", "", name)


def _rows_in(path: str, options: SourceOptions, builder: CorpusBuilder) -> RowsByShard:
    reader, shards = RowReader(path, options, builder), RowsByShard()
    for place, values in objects_in(path, builder):
        with builder.failing_alone(place):
            row = _row(values, reader, place)
            member = _member_of(stem_of(str(values[reader.among(tuple(values)).audio or ""])))
            shards.setdefault(words_in(values, "shard_id"), {}).setdefault(member, []).append(row)
    reader.finish(reader.all_columns())
    return shards


def _home_of_manifest(given: CorpusPath) -> str | None:
    """The folder of the shards, if the input is their manifest."""
    if not any("shard_id" in values for values in first_objects(given)):
        return None
    home = locations.parent(given.path)
    home = locations.parent(home) if locations.name_of(home) == "sharded_manifests" else home
    first = f"audio_{first_objects(given)[0].get('shard_id')}.tar"
    return (
        home if _SHARD.fullmatch(first) and locations.is_file(locations.join(home, first)) else None
    )


def _recognises(given: CorpusPath) -> bool:
    if not given.has_shards(TAR_SUFFIXES):
        return bool(_home_of_manifest(given))
    if given.is_shard_list and not given.listed:  # Nothing is fetched before it is allowed.
        return bool(re.search(r"(^|/)audio_[^/]*\d[^/]*\.tar$", given.shards[0]))
    return bool(_manifest_for(given.shards[0]))


def _tars(given: CorpusPath, options: SourceOptions, builder: CorpusBuilder) -> ShardSet:
    rows_in = functools.lru_cache(1)(lambda path: _rows_in(path, options, builder))
    if home := _home_of_manifest(given):
        numbers = [each for each in rows_in(given.path) if each and each.isdecimal()]
        paths = [locations.join(home, f"audio_{number}.tar") for number in numbers]
    else:
        paths = given.chosen_shards(TAR_SUFFIXES, options, builder)

    def listed(shard: str) -> Listed | None:
        number = _SHARD.fullmatch(locations.name_of(shard))
        if not (number and (manifest := given.path if home else _manifest_for(shard))):
            return None
        shards = rows_in(manifest)
        if None in shards:  # Early versions did not say which shard holds a row.
            return Listed(shards[None], is_complete=True, is_shared=True)
        return Listed(shards.get(number[1], {}), is_complete=True)

    return ShardSet(paths, listed)


SOURCE = tar_source("nemo_tarred", "NeMo's tarred sets, or their manifest", _recognises, _tars)
