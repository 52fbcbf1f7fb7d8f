"""g2p."""

import os
import sys
import zipfile
from typing import Annotated

from fastfeat._base.declared import require
from fastfeat._base.errors import FileError, OptionError, examples
from fastfeat._base.textfile import read_text, text_of
from fastfeat.align.models.hub import find_model, is_model_name
from fastfeat.cli.command import script
from fastfeat.cli.console import Console
from fastfeat.lexicon.dictionary import format_dictionary, read_dictionary
from fastfeat.lexicon.vocabulary import GUESSES, Vocabulary


def _texts(source: str) -> list[str]:
    if source == "-":
        return [text_of(sys.stdin.buffer.read(), "standard input", strict=True, utf16=True)]
    if not os.path.isdir(source):
        return [read_text(source, strict=True, utf16=True)]
    from fastfeat.corpus.sources import read_corpus
    from fastfeat.corpus.sources.settings import SourceOptions

    corpus = read_corpus(source, SourceOptions(split="all"), for_kaldi=False)
    return [utterance.text or "" for utterance in corpus.utterances]


def _vocabulary(source: str, extras: tuple[str, ...], dialect: str, language: str) -> Vocabulary:
    if not (os.path.isdir(source) or zipfile.is_zipfile(source) or is_model_name(source)):
        if dialect:
            raise OptionError(
                f"`dialect` chooses among a model's dictionaries, but {source} is given."
            )
        return Vocabulary(read_dictionary(source, extras), language)
    from fastfeat.align.dictionary_setup import ModelOptions, read_vocabulary
    from fastfeat.align.models.acoustic_model import read_acoustic_model
    from fastfeat.align.models.dialects import dialects_of

    path, options = find_model(source), ModelOptions(dialect=dialect, language=language)
    if not dialects_of(path).available:
        raise FileError(f"{source} holds no dictionary. Pass the dictionary in its place.")
    return read_vocabulary(path, read_acoustic_model(path), None, extras, options)[0]


@script(usage="TEXT DICTIONARY|MODEL")
def g2p(
    console: Console,
    text: str,
    dictionary: str,
    *,
    num_pronunciations: Annotated[int, "The most guesses to give for a word."] = GUESSES,
    dialect: Annotated[str, "Which of the model's dictionaries to use, if not its default."] = "",
    language: Annotated[str, "The language in which numbers are read, if not the model's."] = "",
    extra_dictionary: Annotated[tuple[str, ...], "More words. May be given several times."] = (),
) -> None:
    """Guess the pronunciations of the words that DICTIONARY lacks, and print them as a dictionary.

    TEXT is a list of words or any other text file, - for standard input, or a corpus's folder.
    MODEL holds its dictionary, and is a zip, a folder or a name on Hugging Face.
    """
    require(0 < num_pronunciations <= GUESSES, "num_pronunciations", num_pronunciations, "1 to 5")
    texts = _texts(text)
    vocabulary = _vocabulary(dictionary, extra_dictionary, dialect, language)
    unknown = {word.key for each in texts for word in vocabulary.words(each) if not word.known}
    guessed = vocabulary.guesses(unknown, num_pronunciations)
    sys.stdout.buffer.write(format_dictionary(guessed))
    console.say(f"Guessed {len(guessed)} of the {len(unknown)} words that {dictionary} lacks.")
    if rest := sorted(unknown - guessed.keys()):
        console.warn(f"The dictionary's words do not have the letters of {examples(rest, 8)}.")
