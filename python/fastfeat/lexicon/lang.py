"""A Kaldi lang directory: the lexicon, its symbols, and where words begin and end."""

import functools
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from fastfeat._base import files
from fastfeat._base.errors import FileError, InputError, located
from fastfeat._base.textfile import StrPath, fields, file_lines
from fastfeat.datadir import layout
from fastfeat.lexicon.fst import parse_fst, to_transducer
from fastfeat.lexicon.interface import Spans
from fastfeat.lexicon.spans import Phones, cut_into_words


def _whole_numbers(path: StrPath, number: int, words: list[str]) -> list[int]:
    if not all(word.isascii() and word.isdigit() and len(word) < 10 for word in words):
        raise InputError(f"{path}:{number}: expected whole numbers, but found {' '.join(words)!r}.")
    return list(map(int, words))


def parse_symbols(lines: Iterable[tuple[int, str]], name: str) -> dict[str, int]:
    """`lines` come with their numbers, and `name` is for messages."""
    symbols = {}
    for number, line in lines:
        if len(words := fields(line)) != 2:
            raise InputError(f"{name}:{number}: expected a symbol and its number, not {line!r}.")
        symbols[words[0]] = _whole_numbers(name, number, words[1:])[0]
    return symbols


def read_symbols(path: Path) -> dict[str, int]:
    return parse_symbols(file_lines(path), str(path))


def _read_rows(path: Path) -> list[list[int]]:
    """The numbers on each line of a .int or .csl file; none if it is absent."""
    lines = file_lines(path) if path.is_file() else ()
    return [_whole_numbers(path, number, fields(line.replace(":", " "))) for number, line in lines]


class WordIds(NamedTuple):
    ids: list[int]
    unknown: list[str]  # The words that had to become the unknown word.


class Lang:
    def __init__(self, path: StrPath) -> None:
        self.folder = folder = layout.existing_folder(path, "lang directory")
        layout.require_files(folder, "L.fst", "words.txt", "phones.txt", "oov.int")
        self.word_ids = read_symbols(folder / "words.txt")
        self.phone_ids = read_symbols(folder / "phones.txt")
        self.word_names = {number: name for name, number in self.word_ids.items()}
        self.phone_names = {number: name for name, number in self.phone_ids.items()}
        oov = self._numbers("oov.int")
        if len(oov) != 1 or not oov[0] or oov[0] not in self.word_names:
            raise InputError(f"{folder / 'oov.int'} must hold the number of a word in words.txt.")
        self.oov = oov[0]
        self.optional_silence = self._numbers("phones/optional_silence.csl")
        self.silences = self._numbers("phones/silence.csl")
        self._read_lexicon()
        self._read_word_edges()

    def _numbers(self, name: str) -> list[int]:
        return [number for row in _read_rows(self.folder / name) for number in row]

    def _read_lexicon(self) -> None:
        path = self.folder / "L.fst"
        try:
            with files.blaming(path):
                fst = parse_fst(path.read_bytes(), self.phone_ids, self.word_ids)
        except InputError as error:
            raise located(str(path), error) from None
        disambiguation = self._numbers("phones/disambig.int")
        self.phones = set(fst.arcs["input"].tolist()) - {0, *disambiguation}
        self.pronounceable = set(fst.arcs["output"].tolist()) - {0}
        for used, known, table in (
            (self.phones, self.phone_names, "phones.txt"),
            (self.pronounceable, self.word_names, "words.txt"),
        ):
            if strays := used - known.keys():
                raise InputError(
                    f"{path} and {table} do not belong together: it lacks symbol {min(strays)}."
                )
        self.transducer = to_transducer(fst, disambiguation)

    def _read_word_edges(self) -> None:
        """Phones that are marked by their place in the word tell where words lie."""
        self._openers: set[int] = set()
        self._closers: set[int] = set()
        path = self.folder / "phones" / "word_boundary.int"
        if not path.is_file() and not path.with_name("align_lexicon.int").is_file():
            raise FileError(f"{path.parent} has neither word_boundary.int nor align_lexicon.int.")
        for number, line in file_lines(path) if path.is_file() else ():
            phone, *place = fields(line)
            if place in (["begin"], ["singleton"]):
                self._openers.update(_whole_numbers(path, number, [phone]))
            if place in (["end"], ["singleton"]):
                self._closers.update(_whole_numbers(path, number, [phone]))

    def to_ids(self, words: Sequence[str]) -> WordIds:
        ids = [self.word_ids.get(word, 0) for word in words]
        if self.pronounceable.issuperset(ids):
            return WordIds(ids, [])
        for word, number in zip(words, ids, strict=True):
            if number and number not in self.pronounceable:
                raise InputError(f"The word {word} is in words.txt, but L.fst cannot pronounce it.")
        unknown = [word for word, number in zip(words, ids, strict=True) if not number]
        return WordIds([number or self.oov for number in ids], unknown)

    def word_spans(self, words: list[int], phones: list[int]) -> Spans:
        starts = [at for at, phone in enumerate(phones) if phone in self._openers]
        ends = [at for at, phone in enumerate(phones, 1) if phone in self._closers]
        if len(starts) == len(ends) == len(words):
            return list(zip(starts, ends, strict=True))
        return self._spans_by_lexicon(words, phones)

    @functools.cached_property
    def _pronunciations(self) -> dict[int, list[Phones]]:
        """Word 0's are the silences that may stand between words."""
        found: dict[int, list[Phones]] = {}
        for word, *rest in _read_rows(self.folder / "phones" / "align_lexicon.int"):
            found.setdefault(word, []).append(tuple(rest[1:]))
        return found

    def _spans_by_lexicon(self, words: list[int], phones: list[int]) -> Spans:
        choices = [self._pronunciations.get(word, []) for word in words]
        if (spans := cut_into_words(choices, self._pronunciations.get(0, []), phones)) is None:
            raise InputError(f"The files in {self.folder / 'phones'} do not belong to its L.fst.")
        return [(span.first, span.end) for span in spans]
