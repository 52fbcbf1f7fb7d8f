"""Pronunciation dictionaries: plain, with MFA's or Kaldi's probabilities, or CMUdict's."""

import bisect
import contextlib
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
from fastfeat.lexicon.text import caseless, lower_case, standard_text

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
    spellings: list[str]  # The word of each line.
    words: list[str]  # Caseless and sorted. Blank lines and comments are left out.
    rows: list[int]  # Where in `lines` each of `words` is.

    def rows_of(self, word: str) -> list[int]:
        first = bisect.bisect_left(self.words, word)
        return self.rows[first : bisect.bisect_right(self.words, word, first)]

    def has_prefix(self, prefix: str) -> bool:
        at = bisect.bisect_left(self.words, prefix)
        return at < len(self.words) and self.words[at].startswith(prefix)

    @cached_property
    def is_in_capitals(self) -> bool:
        """As CMUdict is. Its case then tells nothing."""
        return sum(map(str.isupper, self.spellings)) > 0.9 * len(self.words)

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
    lines = text.split("\n")
    if first := first_stray_line(text):
        # CMUdict 0.7b has one such line.
        if first_stray_line("\n".join(lines[first:])):
            raise InputError(f"{name}:{first}: this is not UTF-8. Save the dictionary as that.")
        warn(f"{name}:{first}: this line is not UTF-8, so its word counts as unknown.")
    return lines


def _headwords(lines: list[str]) -> str:
    """A line for the first field of each line, which is empty if that has no second."""
    heads = "\n".join([parts[0] if len(parts := line.split(None, 1)) > 1 else "" for line in lines])
    return _VARIANT_NUMBER.sub("", standard_text(heads))


def index_dictionary(data: bytes, name: str) -> DictionaryFile:
    lines = _lines_of(data, name)
    heads = _headwords(lines)
    folded = caseless(heads)
    spellings = heads.split("\n")
    words = spellings if folded == heads else folded.split("\n")
    rows = sorted(range(len(words)), key=words.__getitem__)
    words = [words[row] for row in rows]
    # Sorting has brought the lines that are no entries to the front, among the punctuation.
    front = bisect.bisect_left(words, _AFTER_COMMENT_MARKS)
    entries = [at for at in range(front) if _is_entry(lines[rows[at]], f"{name}:{rows[at] + 1}")]
    words[:front], rows[:front] = [words[at] for at in entries], [rows[at] for at in entries]
    if not words:
        raise InputError(f"{name} is empty. A dictionary has a word and its phones on each line.")
    return DictionaryFile(name, lines, spellings, words, rows)


class _Line(NamedTuple):
    part: DictionaryFile
    row: int

    @property
    def spelling(self) -> str:
        typed = self.part.spellings[self.row]
        return lower_case(typed) if typed.isupper() and self.part.is_in_capitals else typed


class Dictionary(Mapping[str, list[Pronunciation]]):
    """The words of some files. With `phones`, pronunciations that have others are skipped.

    A word is found in any case. Among words that differ only by case, the typed one is chosen.
    """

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

    def _lines_of(self, word: str) -> list[_Line]:
        """Of all words with these letters. Maße and Masse meet only if one is not listed."""
        folded = caseless(word)
        lines = [_Line(part, row) for part in self._parts for row in part.rows_of(folded)]
        if len(lines) < 2:
            return lines
        return [each for each in lines if lower_case(each.spelling) == lower_case(word)] or lines

    def label(self, word: str) -> str:
        """The word in lower case, unless its case tells it from another word."""
        lower = lower_case(word)
        if word == lower or len(lines := self._lines_of(word)) < 2:
            return lower
        spellings = {each.spelling for each in lines}
        return word if word in spellings and len(spellings) > 1 else lower

    def _look_up(self, word: str) -> list[Pronunciation]:
        lines, label = self._lines_of(word), self.label(word)
        if len(lines) > 1:
            lines = [each for each in lines if each.spelling == label] or lines
        usable: dict[tuple[str, ...], Pronunciation] = {}
        for part, row in lines:
            if phrase := part.phrase(row):
                self._phrases.append(phrase)
                continue
            each = part.pronunciation(row)
            if self._phones is None or self._phones.issuperset(each.phones):
                usable.setdefault(each.phones, each)
            else:
                self._skipped.append((label, frozenset(each.phones) - self._phones))
        if usable:
            self._found[word] = list(usable.values())
        return list(usable.values())

    def has_prefix(self, prefix: str) -> bool:
        return any(part.has_prefix(caseless(prefix)) for part in self._parts)

    def all_pronunciations(self) -> Iterator[tuple[str, tuple[str, ...]]]:
        """Each usable line's word and phones. A bad line is an error only for its own word."""
        for part in self._parts:
            for row in part.rows:
                with contextlib.suppress(InputError):
                    phones = part.pronunciation(row).phones
                    is_usable = self._phones is None or self._phones.issuperset(phones)
                    if is_usable and not part.phrase(row):
                        yield part.spellings[row], phones

    @property
    def line_count(self) -> int:
        return sum(len(part.rows) for part in self._parts)

    def content(self) -> bytes:
        """All that decides what `all_pronunciations` gives."""
        texts = ["\n".join(part.lines) for part in self._parts]
        return encode("\0".join([*texts, *sorted(self._phones or ())]))

    def __iter__(self) -> Iterator[str]:
        words = {self.label(part.spellings[row]) for part in self._parts for row in part.rows}
        return (word for word in sorted(words) if word in self)

    def __bool__(self) -> bool:
        return bool(self._parts)

    def __len__(self) -> int:
        return sum(1 for _ in self)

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


def read_dictionary_file(path: StrPath) -> DictionaryFile:
    with files.blaming(Path(path)), open(path, "rb") as file:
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
    return Dictionary(
        [read_dictionary_file(each) for each in (path, *as_paths(extra_paths))], phones
    )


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
