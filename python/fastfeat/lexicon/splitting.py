"""Cuts what stands between two spaces into the words of a dictionary, by MFA's rules."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from fastfeat.lexicon.dictionary import Dictionary
from fastfeat.lexicon.numbers import MARK_IN_NUMBER, is_number
from fastfeat.lexicon.unspaced import UNSPACED_RUN, split_unspaced

BRACKETS = "<>[]{}()"

_LONGEST_CLITIC = 16
_LONGEST_WORD_TO_SPLIT = 200

_ASCII_MARKS = '!"#$%&*+,.:;=?@\\|~'
_QUOTES_AND_DASHES = "“”„‚«»‹›′–—―¡¿→♪⟨⟩"  # noqa: RUF001
_MARKS_OF_OTHER_SCRIPTS = "、。・「」『』【】〝〟،؟۔।"  # noqa: RUF001
_BREAKS = r"\s" + re.escape(_ASCII_MARKS + _QUOTES_AND_DASHES + _MARKS_OF_OTHER_SCRIPTS)
_HYPHENS = "-/\u2010"  # NFKC turns a non-breaking hyphen into the last.

_TOKEN = re.compile(f"(?:[^{_BREAKS}]|{MARK_IN_NUMBER.pattern})+")
# Practical orthographies and SAMPA write length, clicks and vowels with these.
_MARKS_AS_LETTERS = frozenset("!#$%&*+:=?@\\|~")
_MARKS_IN_WORDS = "_\u00b7\u05f3\u05f4"  # Also a raised dot, and Hebrew's two.
_WITH_OWN_RULES = f"{_HYPHENS}'{BRACKETS}{_MARKS_IN_WORDS}"
_MOST_MARKS_AT_AN_END = 4
AS_APOSTROPHES = str.maketrans("`\u02bc", "''")
_JOINT = re.compile(f"[{_HYPHENS}]+")


class Piece(NamedTuple):
    text: str  # As it was given, but for the kind of its apostrophes.
    attached: bool = False  # Whether an apostrophe joined it to the piece before.


def _is_punctuation(character: str) -> bool:
    return unicodedata.category(character)[0] == "P" or not _TOKEN.match(character)


def _without_breaks(token: str) -> list[str]:
    kept = (
        each
        if not _is_punctuation(each) or each in _WITH_OWN_RULES or MARK_IN_NUMBER.match(token, at)
        else " "
        for at, each in enumerate(token)
    )
    return "".join(kept).split()


def _trimmings(text: str) -> Iterator[str]:
    """The text, and then with ever fewer of the marks at its ends."""
    letters = [at for at, each in enumerate(text) if not _is_punctuation(each)]
    if letters:
        first, end = letters[0], letters[-1] + 1
        for start in range(max(first - _MOST_MARKS_AT_AN_END, 0), first + 1):
            for stop in range(min(end + _MOST_MARKS_AT_AN_END, len(text)), end - 1, -1):
                yield text[start:stop]


class Splitter:
    """Without a dictionary, it cuts at all punctuation but apostrophes."""

    def __init__(self, dictionary: Dictionary | None) -> None:
        self._dictionary = dictionary

    def split(self, text: str) -> list[Piece]:
        if self._dictionary is None or text.isascii() or not re.search(UNSPACED_RUN, text):
            return self._between_spaces(text)
        if listed := self._listed_spelling(text):
            return [Piece(listed)]
        pieces: list[Piece] = []
        for number, part in enumerate(re.split(UNSPACED_RUN, text)):
            if number % 2:
                pieces += map(Piece, split_unspaced(part, self._dictionary))
            else:
                pieces += self._between_spaces(part)
        return pieces

    def _is_listed(self, word: str) -> bool:
        return self._dictionary is not None and word in self._dictionary

    def _is_known(self, piece: Piece) -> bool:
        return self._dictionary is None or piece.text in self._dictionary or is_number(piece.text)

    def _listed_spelling(self, text: str) -> str | None:
        """The text with as many of the marks at its ends as the dictionary has it with."""
        return next(filter(self._is_listed, _trimmings(text)), None)

    def _between_spaces(self, text: str) -> list[Piece]:
        tokens = _TOKEN.findall(text)
        pieces = [piece for token in tokens for piece in self._between_breaks(token)]
        if tokens != [text] and (listed := self._listed_spelling(text)):
            # A last period may as well end the sentence: "no." is "no", unless that is unknown.
            is_spelling = "." in listed.strip(".") or not _MARKS_AS_LETTERS.isdisjoint(listed)
            if is_spelling or not all(map(self._is_known, pieces)):
                return [Piece(listed)]
        return pieces

    def _between_breaks(self, token: str) -> list[Piece]:
        """Rarer marks may be a part of a word, as in Tibetan, so the dictionary is asked first."""
        pieces = self._token(token)
        if token.isalpha() and "\u02bc" not in token:
            return pieces
        if self._dictionary is not None:
            if all(map(self._is_known, pieces)):
                return pieces
            respelled = self._token(token.translate(AS_APOSTROPHES))
            if all(map(self._is_known, respelled)):
                return respelled
            if listed := self._listed_spelling(token):
                return [Piece(listed)]
        return [piece for part in _without_breaks(token) for piece in self._token(part)]

    def _token(self, token: str) -> list[Piece]:
        bare = token.strip(f"{_HYPHENS}'{BRACKETS}")
        if not bare:
            return []
        if self._is_listed(token) or (self._dictionary is not None and is_number(token)):
            return [Piece(token)]
        if self._dictionary is None:
            parts = [part.strip("'") for part in _JOINT.split(bare)]
            return [Piece(part) for part in parts if part]
        if self._is_known(Piece(bare)):
            return [Piece(bare)]
        if len(bare) <= _LONGEST_WORD_TO_SPLIT:
            pieces = [piece for part in _JOINT.split(bare) for piece in self._with_clitics(part)]
            if any(map(self._is_known, pieces)):
                return pieces
        is_quoted = token[0] == token[-1] == "'"
        return [Piece(token.strip("'") if is_quoted else token)]

    def _with_clitics(self, word: str) -> list[Piece]:
        """Take listed clitics off both ends, until what is left is listed or has none."""
        before: list[str] = []
        after: list[str] = []
        stem = word if self._is_listed(word) else word.strip("'")
        while "'" in stem and not self._is_listed(stem):
            cuts = [at for at, letter in enumerate(stem) if letter == "'"]
            if clitic := self._first_listed(stem[: at + 1] for at in cuts):
                before.append(clitic)
                stem = stem.removeprefix(clitic)
            elif clitic := self._first_listed(stem[at:] for at in cuts):
                after.insert(0, clitic)
                stem = stem.removesuffix(clitic)
            else:
                break
        parts = filter(None, [*before, stem, *after])
        return [Piece(part, attached=number > 0) for number, part in enumerate(parts)]

    def _first_listed(self, clitics: Iterable[str]) -> str | None:
        short = (clitic for clitic in clitics if 1 < len(clitic) <= _LONGEST_CLITIC)
        return next(filter(self._is_listed, short), None)
