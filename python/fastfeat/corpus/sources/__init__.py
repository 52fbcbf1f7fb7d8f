"""The layouts in which corpora come. A layout is added by adding a module that has a `SOURCE`."""

import importlib
import pkgutil
from collections.abc import Callable, Collection
from pathlib import Path
from typing import NamedTuple

from fastfeat._base.errors import FileError, InputError, warn
from fastfeat.corpus.records import Corpus
from fastfeat.corpus.sources.settings import SourceOptions


class Source(NamedTuple):
    name: str
    description: str  # For the message that lists what is accepted.
    rank: int  # Sources are asked from the lowest rank up.
    recognises: Callable[[Path], bool]
    read: Callable[[Path, SourceOptions], Corpus]


def all_sources() -> list[Source]:
    names = [module.name for module in pkgutil.iter_modules(__path__)]
    modules = [importlib.import_module(f"{__name__}.{name}") for name in names]
    found = [module.SOURCE for module in modules if hasattr(module, "SOURCE")]
    return sorted(found, key=lambda source: source.rank)


def read_corpus(path: Path, options: SourceOptions, *, skip: Collection[str] = ()) -> Corpus:
    """Read whatever layout `path` has, save those named in `skip`. Warns of what is passed over."""
    if not path.exists():
        raise FileError(f"{path}: there is no such audio file or folder.")
    sources = [source for source in all_sources() if source.name not in skip]
    for source in sources:
        if source.recognises(path):
            corpus = source.read(path, options)
            for sentence in corpus.passed_over:
                warn(sentence)
            return corpus
    accepted = "; ".join(source.description for source in sources)
    raise InputError(f"{path} is none of the inputs that are accepted: {accepted}.")
