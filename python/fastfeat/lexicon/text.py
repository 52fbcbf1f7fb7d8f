"""From a transcript as people type it to the words of a dictionary, by MFA's rules."""

import re
import unicodedata
from collections.abc import Container, Iterable, Iterator
from typing import NamedTuple

UNKNOWN, BRACKETED, LAUGHTER, CUTOFF = "<unk>", "[bracketed]", "[laughter]", "<cutoff>"
NOISE_WORDS = (UNKNOWN, BRACKETED, LAUGHTER, CUTOFF)

_LONGEST_CLITIC = 16
_LONGEST_WORD_TO_SPLIT = 200

_ASCII_MARKS = '!"#$%&*+,.:;=?@\\|~'
_QUOTES_AND_DASHES = "“”„‚«»‹›′–—―¡¿→♪⟨⟩"  # noqa: RUF001
_MARKS_OF_OTHER_SCRIPTS = "、。・「」『』【】〝〟،؟۔।"  # noqa: RUF001
_BREAKS = r"\s" + re.escape(_ASCII_MARKS + _QUOTES_AND_DASHES + _MARKS_OF_OTHER_SCRIPTS)
_HYPHENS = "-/\u2010"  # NFKC turns a non-breaking hyphen into the last.

_BRACKETS = "<>[]{}()"
_OPENS, _CLOSES, _NEITHER = r"[<\[{(]", r"[>\]})]", f"[^{re.escape(_BRACKETS)}]*"
# A bracket that opens inside a word, as in "dog(s)", is a part of that word.
_IN_BRACKETS = re.compile(
    rf"(?<!\w)({_OPENS}{_NEITHER}(?:{_OPENS}{_NEITHER}{_CLOSES}{_NEITHER})*{_CLOSES}+)"
)
_TOKEN = re.compile(f"[^{_BREAKS}]+")
# Practical orthographies and SAMPA write length, clicks and vowels with these.
_MARKS_AS_LETTERS = frozenset("!#$%&*+:=?@\\|~")
_MARKS_IN_WORDS = "_\u00b7\u05f3\u05f4"  # Also a raised dot, and Hebrew's two.
_WITH_OWN_RULES = f"{_HYPHENS}'{_BRACKETS}{_MARKS_IN_WORDS}"
_MOST_MARKS_AT_AN_END = 4
_AS_APOSTROPHES = str.maketrans("`\u02bc", "''")
_JOINT = re.compile(f"[{_HYPHENS}]+")
_LAUGH = re.compile(r".(laugh|laughing|laughter|lachen|lg)\W+")
_CUT_SHORT = re.compile(r".(cutoff|hes|hesitation)([-_].+)?\W")
_DIRECTIONS = "\u061c\u200e\u200f\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069"
_INVISIBLE = f"\u00ad\u200b\u2060\ufeff{_DIRECTIONS}"
_RESPELLINGS = {"\u2019": "'", "\u2018": "'", "i\u0307": "i", **dict.fromkeys(_INVISIBLE, "")}


def standard_spelling(text: str) -> str:
    """What dictionaries and transcripts have in common: NFKC, lower case, straight apostrophes."""
    # NFKC would make a space and an accent of an acute that was typed for an apostrophe.
    text = unicodedata.normalize("NFKC", text.replace("\u00b4", "'")).lower()
    if not text.isascii():
        for typed, standard in _RESPELLINGS.items():
            text = text.replace(typed, standard)
    return text


def _is_punctuation(character: str) -> bool:
    return unicodedata.category(character)[0] == "P" or not _TOKEN.match(character)


def _is_break(character: str) -> bool:
    return _is_punctuation(character) and character not in _WITH_OWN_RULES


def _trimmings(text: str) -> Iterator[str]:
    """The text, and then with ever fewer of the marks at its ends."""
    letters = [at for at, each in enumerate(text) if not _is_punctuation(each)]
    if letters:
        first, end = letters[0], letters[-1] + 1
        for start in range(max(first - _MOST_MARKS_AT_AN_END, 0), first + 1):
            for stop in range(min(end + _MOST_MARKS_AT_AN_END, len(text)), end - 1, -1):
                yield text[start:stop]


class Word(NamedTuple):
    label: str  # What the output shows.
    key: str  # What is pronounced: a word of the dictionary, or one of NOISE_WORDS.
    known: bool = True
    attached: bool = False  # Whether an apostrophe joined it to the word before.


class Normaliser:
    """Cuts text into words. Without a vocabulary, every word counts as known."""

    def __init__(self, vocabulary: Container[str] | None) -> None:
        self._vocabulary = vocabulary
        self._seen: dict[str, list[Word]] = {}

    def words(self, text: str) -> list[Word]:
        words: list[Word] = []
        for number, stretch in enumerate(_IN_BRACKETS.split(standard_spelling(text))):
            if number % 2:
                words.append(self._aside(stretch))
                continue
            for token in stretch.split():
                if token not in self._seen:
                    self._seen[token] = self._between_spaces(token)
                words += self._seen[token]
        return words

    def _is_listed(self, word: str) -> bool:
        return self._vocabulary is not None and word in self._vocabulary

    def _aside(self, text: str) -> Word:
        """Text in brackets."""
        if text in NOISE_WORDS or self._is_listed(text):
            return Word(text, text)
        if _CUT_SHORT.fullmatch(text):
            return Word("_".join(text.split()), CUTOFF)
        key = LAUGHTER if _LAUGH.fullmatch(text) else BRACKETED
        return Word(key, key)

    def _listed_spelling(self, text: str) -> str | None:
        """The text with as many of the marks at its ends as the dictionary has it with."""
        return next(filter(self._is_listed, _trimmings(text)), None)

    def _between_spaces(self, text: str) -> list[Word]:
        tokens = _TOKEN.findall(text)
        words = [word for token in tokens for word in self._between_breaks(token)]
        if tokens != [text] and (listed := self._listed_spelling(text)):
            # A period may as well end the sentence: "no." is "no", unless that is unknown.
            is_spelling = not _MARKS_AS_LETTERS.isdisjoint(listed)
            if is_spelling or not all(word.known for word in words):
                return [Word(listed, listed)]
        return words

    def _between_breaks(self, token: str) -> list[Word]:
        """Rarer marks may be a part of a word, as in Tibetan, so the dictionary is asked first."""
        words = self._token(token)
        if token.isalpha() and "\u02bc" not in token:
            return words
        if self._vocabulary is not None:
            if all(word.known for word in words):
                return words
            respelled = self._token(token.translate(_AS_APOSTROPHES))
            if all(word.known for word in respelled):
                return respelled
            if listed := self._listed_spelling(token):
                return [Word(listed, listed)]
        parts = "".join(" " if _is_break(each) else each for each in token).split()
        return [word for part in parts for word in self._token(part)]

    def _token(self, token: str) -> list[Word]:
        bare = token.strip(f"{_HYPHENS}'{_BRACKETS}")
        if not bare:
            return []
        if self._is_listed(token):
            return [Word(token, token)]
        if self._vocabulary is None:
            parts = [part.strip("'") for part in _JOINT.split(bare)]
            return [Word(part, part) for part in parts if part]
        if self._is_listed(bare):
            return [Word(bare, bare)]
        if len(bare) <= _LONGEST_WORD_TO_SPLIT:
            words = [word for part in _JOINT.split(bare) for word in self._with_clitics(part)]
            if any(word.known for word in words):
                return words
        is_quoted = token[0] == token[-1] == "'"
        return [Word(token.strip("'") if is_quoted else token, UNKNOWN, known=False)]

    def _with_clitics(self, word: str) -> list[Word]:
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
        words: list[Word] = []
        for part in filter(None, [*before, stem, *after]):
            known = self._is_listed(part)
            words.append(Word(part, part if known else UNKNOWN, known, attached=bool(words)))
        return words

    def _first_listed(self, clitics: Iterable[str]) -> str | None:
        short = (clitic for clitic in clitics if 1 < len(clitic) <= _LONGEST_CLITIC)
        return next(filter(self._is_listed, short), None)
