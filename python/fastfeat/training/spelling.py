"""Pronunciations for a language without a dictionary: each word's letters."""

import re
import unicodedata
from collections.abc import Set

from fastfeat.lexicon.dictionary import Pronunciation

# An accent belongs to its letter. The vowel signs of other scripts are sounds of their own.
_LETTER = re.compile(".[\u0300-\u036f]*")


def spelled_out(word: str, allowed: Set[str] | None = None) -> Pronunciation | None:
    """None if the letters do not tell how it sounds: it has none, a digit, or one not `allowed`."""
    if any(character.isnumeric() and not character.isalpha() for character in word):
        return None
    letters = [each for each in _LETTER.findall(word) if unicodedata.category(each[0])[0] in "LM"]
    if not letters or (allowed is not None and not allowed >= set(letters)):
        return None
    return Pronunciation(tuple(letters))
