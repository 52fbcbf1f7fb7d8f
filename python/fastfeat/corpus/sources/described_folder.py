"""A folder with its own manifests: Hugging Face's metadata.csv, or train.csv and test.csv."""

from fastfeat._base import locations
from fastfeat.corpus.records import Corpus
from fastfeat.corpus.sources import delimited, json_lines, splits
from fastfeat.corpus.sources.columns import RowReader, columns_among
from fastfeat.corpus.sources.corpus_path import CorpusPath, Source
from fastfeat.corpus.sources.settings import COLUMN_OPTIONS, SourceOptions
from fastfeat.corpus.sources.tree_layout import offer_splits

_JSON = (".jsonl", ".json")


def _lists_audio(path: str) -> bool:
    """A plain folder may have a file of such a name that means something else."""
    file = CorpusPath(path)
    if file.name.endswith(_JSON):
        headers = json_lines.first_keys(file)
    else:
        headers = [delimited.names_in(line) for line in file.first_lines[:1]]
    for names in headers:
        columns = columns_among(names, {})
        if columns.audio and (columns.text or columns.audio.endswith("file_name")):
            return True
    return False


def _metadata(given: CorpusPath) -> list[str]:
    return list(filter(_lists_audio, given.tree.paths_named("metadata.csv", "metadata.jsonl")))


def _by_split(given: CorpusPath) -> dict[str, str]:
    """The split of each manifest that is named for one, if there are several."""
    paths = [path for path in given.tree.other_paths if path.endswith((".csv", ".tsv", *_JSON))]
    named = {path: splits.in_file_name(locations.name_of(path)) for path in paths}
    found = {path: name for path, name in named.items() if name and _lists_audio(path)}
    return found if len(set(found.values())) > 1 else {}


def _recognises(given: CorpusPath) -> bool:
    return bool(given.tree.audio and (_by_split(given) or _metadata(given)))


def _read(given: CorpusPath, options: SourceOptions) -> Corpus:
    builder, own_splits = given.builder(options), _by_split(given)
    builder.splits.offer(own_splits.values())
    paths = list(own_splits) or _metadata(given)
    split_of = {} if own_splits else offer_splits(given.tree.audio, builder)
    for path in paths:
        [folders] = locations.parts_below(
            [locations.parent(path)], locations.absolute(given.path)
        ).values()
        own = own_splits.get(path) or splits.in_folders(folders)
        if own in builder.splits.names and not builder.splits.takes(own):
            continue
        reader = RowReader(path, options, builder)
        reader.split_of_audio = split_of
        add = json_lines.add_json if path.lower().endswith(_JSON) else delimited.add_table
        add(path, reader, builder)
    audio = [file.path for file in given.tree.audio]
    wanted = [path for path in audio if not split_of or builder.splits.takes(split_of[path])]
    if not own_splits or builder.splits.wants_all:
        builder.count_unlisted(wanted, locations.name_of(paths[0]))
    return builder.build()


SOURCE = Source(
    name="hugging_face",
    description="a folder with Hugging Face's metadata.csv or .jsonl, or a manifest for each split",
    recognises=_recognises,
    read=_read,
    options=COLUMN_OPTIONS,
)
