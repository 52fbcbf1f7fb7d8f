"""The layouts in which corpora come. Each is a module that has a `SOURCE`."""

import importlib
import os
import re
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from fastfeat._base import locations
from fastfeat._base.declared import changed_options
from fastfeat._base.errors import FileError, InputError, OptionError, warn
from fastfeat._base.textfile import StrPath
from fastfeat.corpus.records import Corpus
from fastfeat.corpus.sources.corpus_path import CorpusPath, Source
from fastfeat.corpus.sources.settings import GENERAL_OPTIONS, SourceOptions

if TYPE_CHECKING:
    from fastfeat.corpus.sources.tar_scan import ScanTars

CorpusInput = StrPath | Iterable[StrPath]

# They are asked in this order. A layout that is not named here is asked between the two.
_PARTICULAR = (
    *("kaldi", "gigaspeech", "nemo_tarred", "yodas", "aishell", "tar_shards", "parquet"),
    *("common_voice", "described_folder", "pipe_list", "lhotse"),
    *("librispeech", "libritts", "mls", "voxceleb", "thchs", "timit", "vctk", "tedlium"),
)
_GENERAL = ("json_lines", "delimited", "folder")


def _module_names() -> Iterator[str]:
    yield from _PARTICULAR
    import pkgutil

    present = {module.name for module in pkgutil.iter_modules(__path__)}
    yield from sorted(present - {*_PARTICULAR, *_GENERAL})
    yield from _GENERAL


def _sources() -> Iterator[Source]:
    """Each is imported only when its turn comes, which keeps the start quick."""
    for name in _module_names():
        module = importlib.import_module(f"{__name__}.{name}")
        yield from getattr(module, "SOURCES", ())
        if source := getattr(module, "SOURCE", None):
            yield source


def _not_accepted(given: CorpusPath) -> InputError:
    if given.is_file and not given.start.strip():
        return InputError(f"{given.path} is empty: it lists no audio.")
    what = "holds no wav.scp and no audio files" if given.is_folder else "is not a known input"
    cause = f" {given.fault}" if given.fault else ""
    if re.search(r"\.(wav|flac|mp3)\"?[\t,;]", "".join(given.first_lines[:1])):
        cause = " If it is a table, its first line must name its columns, such as path and text."
    accepted = "".join(f"\n  {source.description}" for source in _sources())
    return InputError(f"{given.path} {what}.{cause} These are accepted:{accepted}")


def find_source(given: CorpusPath, options: SourceOptions) -> Source:
    if not (given.exists or given.shards):
        raise FileError(f"{given.path}: there is no such audio file or folder.")
    source = next((each for each in _sources() if each.recognises(given)), None)
    if source is None:
        raise _not_accepted(given)
    for name in changed_options(options):
        is_general = name == "speaker_characters" and not given.for_kaldi
        if not is_general and name not in (*source.options, *GENERAL_OPTIONS):
            raise OptionError(f"`{name}` does not apply to {given.path}: {source.description}.")
    return source


def read_source(source: Source, given: CorpusPath, options: SourceOptions) -> Corpus:
    corpus = source.read(given, options)
    corpus.layout = source.name
    if (count := options.speaker_characters) and "speaker_characters" not in source.options:
        corpus.utterances = [u._replace(speaker=u.recording[:count]) for u in corpus.utterances]
    if source.name != "kaldi" and given.listed is None:
        corpus.root = locations.absolute(given.home)
    elif given.listed and all(map(os.path.isabs, paths := [u.entry for u in corpus.utterances])):
        corpus.root = os.path.commonpath(list(map(os.path.dirname, paths))) if paths else None
    if given.is_file and given.listed is None:
        corpus.inputs = list(dict.fromkeys([locations.absolute(given.path), *corpus.inputs]))
    if not corpus.utterances:
        causes = [*corpus.failed.values(), *corpus.passed_over, "It lists no audio."]
        raise InputError(f"{given.path} gives no utterances. {causes[0]}")
    return corpus


def read_corpus(
    source: CorpusInput,
    options: SourceOptions,
    *,
    threads: int = 1,
    for_kaldi: bool = True,
    scan_tars: "ScanTars | None" = None,
) -> Corpus:
    """Read a path, a URL or a list of them, whatever its layout. Warns of what is passed over.

    Unless it is `for_kaldi`, ids need not sort as their speakers do.
    """
    given = CorpusPath(source, threads=threads, for_kaldi=for_kaldi, scan_tars=scan_tars)
    with locations.noting_reads() as stamps:
        corpus = read_source(find_source(given, options), given, options)
    corpus.stamps = stamps
    for sentence in corpus.passed_over:
        warn(sentence)
    return corpus
