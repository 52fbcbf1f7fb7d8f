"""One spelling for what people type in several ways, and the words that stand for noise."""

import functools
import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

UNKNOWN, BRACKETED, LAUGHTER, CUTOFF = "<unk>", "[bracketed]", "[laughter]", "<cutoff>"
NOISE_WORDS = (UNKNOWN, BRACKETED, LAUGHTER, CUTOFF)

_DIRECTIONS = "\u061c\u200e\u200f\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069"
WORD_JOINER = "\u2060"
_INVISIBLE = f"\u00ad\u200b\ufeff{WORD_JOINER}{_DIRECTIONS}"
_RESPELLINGS = {"\u2019": "'", "\u2018": "'", **dict.fromkeys(_INVISIBLE, "")}
# Besides accents, NFKC joins these to the character before: Korean's vowels and finals, and the
# half-width marks for voicing.
_JOINING = re.compile("[\u1160-\u11ff\uff9e\uff9f]")


class Word(NamedTuple):
    label: str  # What the output shows.
    key: str  # What is pronounced; `Vocabulary.entries` tells how.
    known: bool = True  # Whether it is in the dictionary, or a number that can be read.
    attached: bool = False  # Whether an apostrophe joined it to the word before.
    start: int = 0  # With `end`, its place in the text as typed.
    end: int = 0
    optional: bool = False  # It stood in parentheses, so it may not have been said.


def standard_text(text: str) -> str:
    """What dictionaries and transcripts have in common: NFKC, and straight apostrophes."""
    if text.isascii():
        return text
    # NFKC would make a space and an accent of an acute that was typed for an apostrophe.
    text = unicodedata.normalize("NFKC", text.replace("\u00b4", "'"))
    for typed, standard in _RESPELLINGS.items():
        text = text.replace(typed, standard)
    return text


def lower_case(text: str) -> str:
    # Python keeps the dot of a Turkish İ as an accent.
    return text.lower().replace("i\u0307", "i")


def caseless(text: str) -> str:
    """The same for all ways to write a word in capitals and small letters: ß is as SS."""
    return lower_case(text).casefold()


class StandardText(NamedTuple):
    text: str
    starts: Sequence[int]  # For each character, where what it came from starts in the typed text.
    ends: Sequence[int]


_standard_letter = functools.lru_cache(1 << 14)(standard_text)


def standard_text_with_places(typed: str) -> StandardText:
    if standard_text(typed) == typed:
        return StandardText(typed, range(len(typed)), range(1, len(typed) + 1))
    firsts = [at for at, each in enumerate(typed) if at == 0 or not is_joining(each)]
    letters: list[str] = []
    starts: list[int] = []
    ends: list[int] = []
    for start, end in zip(firsts, [*firsts[1:], len(typed)], strict=True):
        letters.append(_standard_letter(typed[start:end]))
        starts += [start] * len(letters[-1])
        ends += [end] * len(letters[-1])
    return StandardText("".join(letters), starts, ends)


def is_joining(character: str) -> bool:
    """Whether it makes one letter with the character before."""
    return unicodedata.category(character)[0] == "M" or bool(_JOINING.match(character))
