"""Pronunciation dictionaries: plain, with MFA's or Kaldi's probabilities, or CMUdict's."""

import bisect
import itertools
import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from fastfeat._base import files
from fastfeat._base.errors import InputError, examples, warn
from fastfeat._base.textfile import StrPath, encode, first_stray_line, text_of
from fastfeat.lexicon.text import standard_spelling

MAX_DICTIONARY_BYTES = 1 << 29

_COMMENT_MARKS = frozenset({"#", "##", ";;"})
_AFTER_COMMENT_MARKS = "<"
_VARIANT_NUMBER = re.compile(r"\((?<=[^\n]\()\d+\)$", re.MULTILINE)
# A bare whole number other than 1 is a phone, as in X-SAMPA.
_NUMBER = re.compile(r"1|-?\d*\.\d+(e[-+]?\d+)?|\de-\d+", re.ASCII | re.IGNORECASE)


class Pronunciation(NamedTuple):
    phones: tuple[str, ...]
    probability: float | None = None
    silence_after: float | None = None  # The probability of a pause after the word.
    silence_before: float | None = None  # A factor on the probability of a pause before it.
    speech_before: float | None = None  # A factor on the probability of none.


Entries = dict[str, list[Pronunciation]]


def _fields(text: str) -> list[str]:
    return list(itertools.takewhile(lambda part: part[0] != "#", text.split()))


def _parse_pronunciation(text: str) -> Pronunciation:
    """`text` is what follows the word on its line."""
    parts = _fields(text)
    numbers = [float(part) for part in itertools.takewhile(_NUMBER.fullmatch, parts[:4])]
    # Kaldi, which writes a bare 1, gives one number or four.
    if numbers and len(numbers) in (2, 3, len(parts)) and parts[len(numbers) - 1] == "1":
        numbers.pop()
    if len(numbers) == len(parts):
        raise InputError("the word has no phones.")
    if not all(0 <= each < 1e6 for each in numbers) or max(numbers[:2], default=0) > 1:
        raise InputError(
            f"the numbers {' '.join(parts[: len(numbers)])} are not usable. None may be negative, "
            "and the first two are probabilities, from 0 to 1."
        )
    return Pronunciation(tuple(parts[len(numbers) :]), *numbers)


@dataclass(frozen=True)
class DictionaryFile:
    """Lines, indexed by their word. A corpus uses few of them, so the rest are never parsed."""

    name: str
    lines: list[str]
    words: list[str]  # Sorted. Blank lines and comments are left out.
    rows: list[int]  # Where in `lines` each of `words` is.

    def rows_of(self, word: str) -> list[int]:
        first = bisect.bisect_left(self.words, word)
        return self.rows[first : bisect.bisect_right(self.words, word, first)]

    def pronunciation(self, row: int) -> Pronunciation:
        text = self.lines[row].split(None, 1)[1]
        try:
            found = _parse_pronunciation(text)
        except InputError as error:
            raise InputError(f"{self.name}:{row + 1}: {error}") from None
        if text.startswith("1 ") and found.silence_after is None and self._has_the_phone_1:
            return Pronunciation(("1", *found.phones))
        return found

    def phrase(self, row: int) -> str | None:
        """A headword of several words, as in "New York<tab>n uw y ao r k"."""
        head, tab, _ = self.lines[row].strip().partition("\t")
        if not tab or len(parts := _fields(head)) < 2 or _NUMBER.fullmatch(parts[1]):
            return None
        return head if self._after_tabs and not self._after_tabs.issuperset(parts[1:]) else None

    @cached_property
    def _after_tabs(self) -> set[str]:
        """The phones, and any numbers, of the lines that have a tab after their first word."""
        halves = (self.lines[row].strip().partition("\t") for row in self.rows)
        return {part for head, _, rest in halves if " " not in head for part in _fields(rest)}

    @cached_property
    def _has_the_phone_1(self) -> bool:
        """As in X-SAMPA. Lines that start with a number do not tell, nor does a final tone."""
        rests = (_fields(self.lines[row].split(None, 1)[1]) for row in self.rows)
        return any(
            "1" in parts[:-1] for parts in rests if parts and not _NUMBER.fullmatch(parts[0])
        )


def _is_entry(line: str, place: str) -> bool:
    parts = line.split(None, 1)
    if not parts or parts[0] in _COMMENT_MARKS or line.startswith(";;;"):
        return False
    if len(parts) == 1:
        raise InputError(
            f"{place}: {line.strip()[:60]!r} has no pronunciation. Each line needs a word and its "
            "phones, with spaces or tabs between them."
        )
    return True


def _lines_of(data: bytes, name: str) -> list[str]:
    text = text_of(data, name)
    if number := first_stray_line(text):
        warn(f"{name}:{number}: this is not UTF-8. No transcript will match words of that kind.")
    return text.split("\n")


def _words_of(lines: list[str]) -> list[str]:
    """The first field of each line, or nothing if it has no second."""
    heads = "\n".join([parts[0] if len(parts := line.split(None, 1)) > 1 else "" for line in lines])
    return _VARIANT_NUMBER.sub("", standard_spelling(heads)).split("\n")


def index_dictionary(data: bytes, name: str) -> DictionaryFile:
    lines = _lines_of(data, name)
    words = _words_of(lines)
    rows = sorted(range(len(words)), key=words.__getitem__)
    words = [words[row] for row in rows]
    # Sorting has brought the lines that are no entries to the front, among the punctuation.
    front = bisect.bisect_left(words, _AFTER_COMMENT_MARKS)
    entries = [at for at in range(front) if _is_entry(lines[rows[at]], f"{name}:{rows[at] + 1}")]
    words[:front], rows[:front] = [words[at] for at in entries], [rows[at] for at in entries]
    if not words:
        raise InputError(f"{name} is empty. A dictionary has a word and its phones on each line.")
    return DictionaryFile(name, lines, words, rows)


class Dictionary(Mapping[str, list[Pronunciation]]):
    """The words of some files. With `phones`, pronunciations that have others are skipped."""

    def __init__(
        self, parts: Sequence[DictionaryFile], phones: Collection[str] | None = None
    ) -> None:
        self._parts = parts
        self._phones = None if phones is None else frozenset(phones)
        self._found: Entries = {}
        self._skipped: list[tuple[str, frozenset[str]]] = []
        self._phrases: list[str] = []

    def __getitem__(self, word: str) -> list[Pronunciation]:
        if found := self._found.get(word) or self._look_up(word):
            return found
        raise KeyError(word)

    def _look_up(self, word: str) -> list[Pronunciation]:
        usable: dict[tuple[str, ...], Pronunciation] = {}
        for part in self._parts:
            for row in part.rows_of(word):
                if phrase := part.phrase(row):
                    self._phrases.append(phrase)
                    continue
                each = part.pronunciation(row)
                if self._phones is None or self._phones.issuperset(each.phones):
                    usable.setdefault(each.phones, each)
                else:
                    self._skipped.append((word, frozenset(each.phones) - self._phones))
        if usable:
            self._found[word] = list(usable.values())
        return list(usable.values())

    def __iter__(self) -> Iterator[str]:
        words = {word for part in self._parts for word in part.words}
        return (word for word in sorted(words) if word in self)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def entries(self, words: Iterable[str]) -> Entries:
        """The pronunciations of those words that have any, in the order of the alphabet."""
        return {word: self[word] for word in sorted(set(words)) if word in self}

    def warn_of_skipped(self) -> None:
        """Say which of the pronunciations looked up since the last call could not be used."""
        skipped, self._skipped = set(self._skipped), []
        phrases, self._phrases = sorted(set(self._phrases)), []
        if phrases:
            warn(
                f"Skipped {len(phrases)} entries of several words: {examples(phrases)}. List each "
                "word by itself, or join them with _ there and in the transcripts."
            )
        if skipped:
            words = sorted({word for word, _ in skipped})
            phones = sorted({phone for _, missing in skipped for phone in missing})
            warn(
                f"Skipped pronunciations of {len(words)} words ({examples(words)}), because the "
                f"model lacks their phones: {examples(phones, 8)}. Its phones are "
                f"{examples(sorted(self._phones or ()), 8)}. Use the model's own dictionary."
            )


def _read_file(path: Path) -> DictionaryFile:
    with files.blaming(path), open(path, "rb") as file:
        if os.fstat(file.fileno()).st_size > MAX_DICTIONARY_BYTES:
            raise InputError(f"{path} is over {MAX_DICTIONARY_BYTES >> 20} MB: not a dictionary.")
        return index_dictionary(file.read(), str(path))


def as_paths(paths: Iterable[StrPath]) -> list[StrPath]:
    """One path, given where several may stand, is not a sequence of letters."""
    return [paths] if isinstance(paths, str | os.PathLike) else list(paths)


def read_dictionary(
    path: StrPath, extra_paths: Iterable[StrPath] = (), phones: Collection[str] | None = None
) -> Dictionary:
    """The extra files add words, and further pronunciations of known words."""
    return Dictionary([_read_file(Path(each)) for each in (path, *as_paths(extra_paths))], phones)


def _format_line(word: str, pronunciation: Pronunciation) -> str:
    if pronunciation.probability is None and pronunciation.phones[0] == "1":
        pronunciation = pronunciation._replace(probability=1.0)  # Or that phone would pass for it.
    phones, *optional = pronunciation
    numbers = itertools.takewhile(lambda number: number is not None, optional)
    # MFA takes a field for a number only if it has a decimal point.
    spelled = [re.sub(r"(?<=\d)0+$", "", f"{number:.6f}") for number in numbers]
    return "\t".join([word, *spelled, " ".join(phones)]) + "\n"


def format_dictionary(entries: Mapping[str, Sequence[Pronunciation]]) -> bytes:
    """A dictionary in MFA's format."""
    lines = (_format_line(word, each) for word in sorted(entries) for each in entries[word])
    return encode("".join(lines))
