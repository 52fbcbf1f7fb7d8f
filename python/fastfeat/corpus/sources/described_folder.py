"""A folder that holds its own manifests, as Hugging Face's metadata.csv or metadata.jsonl."""

from fastfeat._base import locations
from fastfeat.corpus.records import Corpus
from fastfeat.corpus.sources import delimited, json_lines, splits
from fastfeat.corpus.sources.columns import RowReader, columns_among
from fastfeat.corpus.sources.corpus_path import CorpusPath, Source
from fastfeat.corpus.sources.settings import COLUMN_OPTIONS, SourceOptions
from fastfeat.corpus.sources.tree_layout import offer_splits


def _lists_audio(path: str) -> bool:
    """A plain folder may have a file of such a name that means something else."""
    file = CorpusPath(path)
    if file.name.endswith(".jsonl"):
        headers = [tuple(values) for values in json_lines.first_objects(file)]
    else:
        headers = [delimited.names_in(line) for line in file.first_lines[:1]]
    for names in headers:
        columns = columns_among(names, {})
        if columns.audio and (columns.text or columns.audio.endswith("file_name")):
            return True
    return False


def _manifests(given: CorpusPath) -> list[str]:
    found = given.tree.paths_named("metadata.csv", "metadata.jsonl")
    return list(filter(_lists_audio, found)) if given.tree.audio else []


def _read(given: CorpusPath, options: SourceOptions) -> Corpus:
    builder, paths = given.builder(options), _manifests(given)
    split_of = offer_splits(given.tree.audio, builder)
    for path in paths:
        home = locations.parent(path)
        own = splits.in_folders(locations.parts_below([home], locations.absolute(given.path))[home])
        if own in builder.splits.names and not builder.splits.takes(own):
            continue
        reader = RowReader(path, options, builder)
        reader.split_of_audio = split_of
        add = json_lines.add_json_lines if path.lower().endswith(".jsonl") else delimited.add_table
        add(path, reader, builder)
    audio = [file.path for file in given.tree.audio]
    wanted = [path for path in audio if not split_of or builder.splits.takes(split_of[path])]
    builder.count_unlisted(wanted, locations.name_of(paths[0]))
    return builder.build()


SOURCE = Source(
    name="hugging_face",
    description="a folder with Hugging Face's metadata.csv or metadata.jsonl",
    recognises=lambda given: bool(_manifests(given)),
    read=_read,
    options=COLUMN_OPTIONS,
)
