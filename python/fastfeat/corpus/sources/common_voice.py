"""Common Voice: clips/ with a TSV for each split, or audios/ with ss-corpus-LANGUAGE.tsv.

The latter is Spontaneous Speech. Its splits are a column, and its prompt is not what was said.
"""

import re

from fastfeat._base import locations
from fastfeat.corpus.records import Corpus
from fastfeat.corpus.sources import delimited
from fastfeat.corpus.sources.columns import RowReader
from fastfeat.corpus.sources.corpus_path import CorpusPath, Source
from fastfeat.corpus.sources.rows import stem_of
from fastfeat.corpus.sources.settings import COLUMN_OPTIONS, SourceOptions

_SPLITS = ("train", "dev", "test", "validated")  # The last holds the others, and more.
_UNCHECKED = ("other", "invalidated")  # Read only by name, since their text may be wrong.
_TABLE = re.compile(rf"({'|'.join(_SPLITS + _UNCHECKED)}|ss-corpus-.+)\.tsv")


def _tables(given: CorpusPath) -> list[str]:
    tables = (path for path in given.tree.other_paths if path.endswith(".tsv"))
    paths = (path for path in tables if _TABLE.fullmatch(locations.name_of(path)))
    headers = {path: CorpusPath(path).first_lines[:1] for path in paths if given.tree.audio}
    return [path for path, top in headers.items() if top and "client_id" in top[0]]


def _read(given: CorpusPath, options: SourceOptions) -> Corpus:
    builder, tables = given.builder(options), _tables(given)
    split_of = {path: stem_of(path) for path in tables if stem_of(path) in _SPLITS + _UNCHECKED}
    builder.splits.offer(split_of.values())
    left_out = _UNCHECKED if builder.splits.wants_all else ()
    chosen = [
        path
        for path in tables
        if path not in split_of
        or (split_of[path] not in left_out and builder.splits.takes(split_of[path]))
    ]
    for path in chosen:
        delimited.add_table(path, RowReader(path, options, builder), builder)
    if len(chosen) > 1:
        builder.drop_repeated_audio()
    if chosen and (len(builder.splits.names) <= 1 or builder.splits.wants_all):
        audio = [file.path for file in given.tree.audio]
        builder.count_unlisted(audio, locations.name_of(chosen[-1]))
    return builder.build()


SOURCE = Source(
    name="common_voice",
    description="a Common Voice folder, of scripted or of spontaneous speech",
    recognises=lambda given: bool(_tables(given)),
    read=_read,
    options=COLUMN_OPTIONS,
)
