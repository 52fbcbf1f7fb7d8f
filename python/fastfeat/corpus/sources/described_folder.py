"""A folder that holds its own manifest: Hugging Face's metadata files, or Common Voice's."""

from pathlib import Path

from fastfeat.corpus.records import Corpus
from fastfeat.corpus.sources import delimited, json_lines
from fastfeat.corpus.sources.corpus_path import CorpusPath, Source
from fastfeat.corpus.sources.rows import CorpusBuilder
from fastfeat.corpus.sources.settings import COLUMN_OPTIONS, SourceOptions

_AUDIO_KEYS = {"file_name", "audio_file_name"}  # Hugging Face's.


def _lists_audio(path: Path) -> bool:
    """A plain folder may have a file of such a name that means something else."""
    file = CorpusPath(path)
    if path.suffix.lower() == ".jsonl":
        return any(_AUDIO_KEYS & values.keys() for values in json_lines.first_objects(file))
    return delimited.has_column(file, {"client_id"} if path.stem == "validated" else _AUDIO_KEYS)


def _manifests(given: CorpusPath) -> list[Path]:
    found = given.tree.paths_named("metadata.csv", "metadata.jsonl", "validated.tsv")
    return list(filter(_lists_audio, found)) if given.tree.audio else []


def _read(given: CorpusPath, options: SourceOptions) -> Corpus:
    builder, paths = CorpusBuilder(), _manifests(given)
    for path in paths:
        add = json_lines.add_json_lines if path.suffix.lower() == ".jsonl" else delimited.add_table
        add(path, options, builder)
    listed = builder.audio_so_far()
    unlisted = [file.path for file in given.tree.audio if file.path not in listed]
    builder.count(f"Audio files that {paths[0].name} does not list", unlisted)
    return builder.build(for_kaldi=given.for_kaldi)


SOURCE = Source(
    name="described_folder",
    description="a folder with Hugging Face's metadata.csv, or Common Voice's validated.tsv",
    recognises=lambda given: bool(_manifests(given)),
    read=_read,
    options=COLUMN_OPTIONS,
)
