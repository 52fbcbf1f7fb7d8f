"""Finds a dictionary's words in the scripts that put no spaces between words."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from fastfeat.lexicon.dictionary import Dictionary
from fastfeat.lexicon.text import is_joining

_CHINESE = "\u3005-\u3007\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U000323af"
_KANA = "\u3041-\u309f\u30a1-\u30fa\u30fc-\u30ff"
_THAI_AND_LAO = "\u0e01-\u0e3a\u0e40-\u0e4e\u0e81-\u0ece"
_KHMER = "\u1780-\u17d3"
UNSPACED_LETTERS = _CHINESE + _KANA + _THAI_AND_LAO + _KHMER
# Thai has periods in its abbreviations.
# It is left as text, since compiling it takes milliseconds and most corpora never need it.
UNSPACED_RUN = f"([{UNSPACED_LETTERS}][{UNSPACED_LETTERS}.]*)"

# These vowels are written before the consonant that they follow in speech.
_LEADING_VOWEL = re.compile("[\u0e40-\u0e44\u0ec0-\u0ec4]")
_TRAILING_VOWEL = re.compile("[\u0e30\u0e32\u0e45\u0eb0\u0eb2]")
_LONGEST_WORD = 40


class _Path(NamedTuple):
    """The best way to cut the text up to some place. The smaller of two is the better."""

    unknown_letters: int
    words: int
    start: int  # Of the last step.
    is_listed: bool


def _can_cut(text: str, at: int) -> bool:
    if at == len(text):
        return True
    belongs_to_last = is_joining(text[at]) or _TRAILING_VOWEL.match(text, at)
    return not (belongs_to_last or _LEADING_VOWEL.match(text, at - 1))


def _word_ends(text: str, start: int, dictionary: Dictionary) -> Iterator[int]:
    for end in range(start + 1, min(start + _LONGEST_WORD, len(text)) + 1):
        if not dictionary.has_prefix(text[start:end]):
            return
        if _can_cut(text, end) and text[start:end] in dictionary:
            yield end


def split_unspaced(text: str, dictionary: Dictionary) -> list[str]:
    """The fewest words that leave the fewest letters unknown. Those in a row make one word."""
    cuts = [at for at in range(1, len(text) + 1) if _can_cut(text, at)]
    best = {0: _Path(0, 0, 0, True)}
    for start, next_cut in zip([0, *cuts], cuts, strict=False):
        unknown, words = best[start].unknown_letters, best[start].words
        steps = [(next_cut, _Path(unknown + next_cut - start, words, start, False))]
        for end in _word_ends(text, start, dictionary):
            steps.append((end, _Path(unknown, words + 1, start, True)))
        for end, path in steps:
            best[end] = min(path, best.get(end, path))

    parts, end = [], len(text)
    while end:
        step = best[end]
        part = text[step.start : end]
        parts.append(f" {part} " if step.is_listed else part.replace(".", " "))
        end = step.start
    return "".join(reversed(parts)).split()
