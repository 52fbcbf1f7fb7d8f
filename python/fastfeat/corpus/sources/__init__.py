"""The layouts in which corpora come. Each is a module that has a `SOURCE`."""

import importlib
import os
from collections.abc import Collection, Iterator
from pathlib import Path

from fastfeat._base.declared import changed_options
from fastfeat._base.errors import FileError, InputError, OptionError, warn
from fastfeat._base.textfile import StrPath
from fastfeat.corpus.records import Corpus
from fastfeat.corpus.sources.corpus_path import CorpusPath, Source
from fastfeat.corpus.sources.settings import SourceOptions

# They are asked in this order. A layout that is not named here is asked between the two.
_PARTICULAR = (
    *("kaldi", "tar_shards", "parquet", "ljspeech", "described_folder"),
    *("librispeech", "libritts", "mls", "voxceleb"),
)
_GENERAL = ("json_lines", "delimited", "path_list", "wav_scp", "folder")


def _module_names() -> Iterator[str]:
    yield from _PARTICULAR
    import pkgutil

    present = {module.name for module in pkgutil.iter_modules(__path__)}
    yield from sorted(present - {*_PARTICULAR, *_GENERAL})
    yield from _GENERAL


def _sources(skip: Collection[str]) -> Iterator[Source]:
    """Each is imported only when its turn comes, which keeps the start quick."""
    for name in _module_names():
        source = getattr(importlib.import_module(f"{__name__}.{name}"), "SOURCE", None)
        if source and source.name not in skip:
            yield source


def _not_accepted(given: CorpusPath, sources: Iterator[Source]) -> InputError:
    what = "holds no wav.scp and no audio files" if given.is_folder else "is not a known input"
    if given.is_file and given.is_utf16:
        what = "is UTF-16. Save it as UTF-8"
    accepted = "".join(f"\n  {source.description}" for source in sources)
    return InputError(f"{given.path} {what}. These are accepted:{accepted}")


def find_source(given: CorpusPath, options: SourceOptions, skip: Collection[str] = ()) -> Source:
    if not given.path.exists() and not given.shards:
        raise FileError(f"{given.path}: there is no such audio file or folder.")
    source = next((each for each in _sources(skip) if each.recognises(given)), None)
    if source is None:
        raise _not_accepted(given, _sources(skip))
    for name in changed_options(options):
        is_general = name == "speaker_characters" and not given.for_kaldi
        if not is_general and name not in (*source.options, "split", "allow_pipes", "allow_urls"):
            raise OptionError(f"`{name}` does not apply to {given.path}: {source.description}.")
    return source


def require_utterances(path: Path, corpus: Corpus) -> None:
    if not corpus.utterances:
        causes = [*corpus.failed.values(), *corpus.passed_over, "It lists no audio."]
        raise InputError(f"{path} gives no utterances. {causes[0]}")


def read_corpus(
    source: StrPath,
    options: SourceOptions,
    *,
    skip: Collection[str] = (),
    threads: int = 1,
    with_utt2spk: bool = True,
    for_kaldi: bool = True,
) -> Corpus:
    """Read whatever layout `source` has, save those in `skip`. Warns of what is passed over."""
    path = Path(source)
    given = CorpusPath(path, threads, with_utt2spk, for_kaldi)
    layout = find_source(given, options, skip)
    corpus = layout.read(given, options)
    corpus.layout = layout.name
    if (count := options.speaker_characters) and "speaker_characters" not in layout.options:
        corpus.utterances = [u._replace(speaker=u.recording[:count]) for u in corpus.utterances]
    if layout.name != "kaldi":
        corpus.root = os.path.abspath(path if given.is_folder else path.parent)
    require_utterances(path, corpus)
    for sentence in corpus.passed_over:
        warn(sentence)
    return corpus
