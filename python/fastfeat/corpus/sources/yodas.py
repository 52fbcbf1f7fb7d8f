"""YODAS: data/en000/audio/00000000.tar.gz, with its text in data/en000/text/00000000.txt.

There a member is one utterance, and a line is its id and text. In YODAS2 a member is a whole video,
and 00000000.json is [{"audio_id", "text": {id: text}}]. An id ends in its start and its end, in
hundredths of a second.
"""

import re

from fastfeat._base import locations
from fastfeat._base.textfile import key_and_rest
from fastfeat.corpus.sources import manifests
from fastfeat.corpus.sources.corpus_path import CorpusPath
from fastfeat.corpus.sources.rows import CorpusBuilder, Row, Span
from fastfeat.corpus.sources.settings import SourceOptions
from fastfeat.corpus.sources.tar_scan import Listed, ShardSet
from fastfeat.corpus.sources.tar_shards import tar_source
from fastfeat.io.packed import TAR_SUFFIXES

_TIMES = re.compile(r".+-(\d{1,12})-(\d{1,12})")


def _text_of(shard: str) -> str | None:
    folder = locations.parent(shard)
    if locations.name_of(folder) != "audio":
        return None
    number = locations.name_of(shard).partition(".")[0]
    paths = (locations.beside(folder, f"text/{number}.{suffix}") for suffix in ("txt", "json"))
    return next(filter(locations.is_file, paths), None)


def _videos(path: str, builder: CorpusBuilder) -> Listed:
    rows: dict[str, list[Row]] = {}
    for number, (_, video) in enumerate(manifests.json_values(path), 1):
        if not (isinstance(video, dict) and isinstance(video.get("text"), dict)):
            builder.fail(f"{path}:{number}", "A video needs an audio_id, and text by id.")
            continue
        own = rows.setdefault(name := str(video.get("audio_id")), [])
        for key, text in video["text"].items():
            times = _TIMES.fullmatch(key)
            if times and int(times[1]) < int(times[2]):
                span = Span(int(times[1]) / 100, int(times[2]) / 100, None, name)
                own.append(Row(key, "", None, str(text), span))
            else:
                builder.fail(f"{path}:{key}", "Its id must end in a start and a later end.")
    return Listed(rows, is_complete=True)


def _listed(shard: str, builder: CorpusBuilder) -> Listed | None:
    if not (path := _text_of(shard)):
        return None
    builder.note_input(path)
    if path.endswith(".json"):
        return _videos(path, builder)
    lines = (key_and_rest(line.text) for line in manifests.lines(path))
    return Listed({key: [Row(key, "", None, text)] for key, text in lines})


def _recognises(given: CorpusPath) -> bool:
    if not given.has_shards(TAR_SUFFIXES):
        return False
    first = given.shards[0]
    if given.is_shard_list and not given.listed:  # Nothing is fetched before it is allowed.
        return bool(re.search(r"(^|/)audio/\d{8}\.tar\.gz$", first))
    return bool(_text_of(first))


def _tars(given: CorpusPath, options: SourceOptions, builder: CorpusBuilder) -> ShardSet:
    paths = given.chosen_shards(TAR_SUFFIXES, options, builder)
    return ShardSet(paths, lambda shard: _listed(shard, builder))


SOURCE = tar_source("yodas", "YODAS's shards, with their text beside them", _recognises, _tars)
