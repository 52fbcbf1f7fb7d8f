"""Finds and loads a model and its dictionaries, for a job or an `Aligner`."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from fastfeat._base.declared import Options, option, options_of
from fastfeat._base.errors import FileError, OptionError
from fastfeat._base.textfile import StrPath
from fastfeat.align.engine.search import SearchOptions
from fastfeat.align.engine.sentences import SentenceAligner
from fastfeat.align.models.acoustic_model import (
    AcousticModel,
    find_mfcc_config,
    read_acoustic_model,
)
from fastfeat.align.models.dialects import dialects_of
from fastfeat.align.models.hub import find_model
from fastfeat.lexicon.dictionary import Dictionary, read_dictionary_file
from fastfeat.lexicon.vocabulary import Vocabulary


@dataclass(frozen=True, kw_only=True, repr=False)
class ModelOptions(Options):
    """How to use a model and a dictionary."""

    dialect: str = option("", "Which of the model's own dictionaries to use, if not its default.")
    language: str = option("", "The language in which numbers are read, if not the model's: en.")
    fmllr: bool | None = option(None, "Adapt to each speaker. Default: true for a SAT model.")
    mfcc_config: str = option("", "A Kaldi model's MFCC options.")

    @classmethod
    def take_from(cls, options: dict[str, Any]) -> "ModelOptions":
        """Take these options out of a job's keywords. A value of None stands for the default."""
        given = {name: options.pop(name, None) for name in options_of(cls)}
        given["mfcc_config"] = given["mfcc_config"] and os.fspath(given["mfcc_config"])
        return cls(**{name: value for name, value in given.items() if value is not None})


class DictionarySetup(NamedTuple):
    model: str
    mfcc_config: str | None
    search: SearchOptions
    fmllr: bool | None
    run_id: bytes  # It is random, so a worker that outlives a run loads the model anew.

    @classmethod
    def of(
        cls, model: StrPath, options: ModelOptions, search: SearchOptions, *config_folders: Path
    ) -> "DictionarySetup":
        """Find the model and its MFCC options. A model that is given by name is downloaded."""
        path = find_model(model)
        config = find_mfcc_config(path, options.mfcc_config, *config_folders)
        return cls(os.path.abspath(path), config, search, options.fmllr, os.urandom(8))

    def load(self) -> SentenceAligner:
        model = read_acoustic_model(self.model, self.mfcc_config, to_adapt=self.fmllr is not False)
        return SentenceAligner(model, self.search, self.fmllr)


def read_vocabulary(
    path: str,
    model: AcousticModel,
    dictionary: StrPath | None,
    extras: Iterable[StrPath],
    options: ModelOptions,
) -> tuple[Vocabulary, Dictionary]:
    """Read the dictionaries. Unless a file is given, the model at `path` has the main one."""
    dialects = dialects_of(path)
    # MFA's users name a dictionary as they name a model.
    if dictionary and not os.path.exists(dictionary) and dialects.matching(os.fspath(dictionary)):
        main = dialects.read(os.fspath(dictionary))
    elif not dictionary:
        main = dialects.read(options.dialect)
    elif options.dialect:
        raise OptionError(
            f"`dialect` chooses among a model's dictionaries, but {dictionary} is given."
        )
    elif os.path.isdir(dictionary):
        inside = sorted(Path(dictionary).glob("**/*.dict"))
        raise FileError(
            f"{dictionary} is a folder, but the model needs a dictionary: a file with a word and "
            f"its phones on each line{f', such as {inside[0]}' if inside else ''}."
        )
    else:
        main = read_dictionary_file(Path(dictionary))
    more = [read_dictionary_file(Path(each)) for each in extras]
    words = Dictionary([main, *more], model.phones.in_words)
    return Vocabulary(words, options.language, model.phones.noise, dialects.language), words
