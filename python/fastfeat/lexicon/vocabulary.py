"""From a transcript as people type it to words, and from any word to its pronunciations."""

import contextlib
import itertools
import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING

from fastfeat._base.errors import OptionError
from fastfeat.lexicon import numbers
from fastfeat.lexicon.dictionary import Dictionary, Entries, Pronunciation
from fastfeat.lexicon.splitting import AS_APOSTROPHES, BRACKETS, Piece, Splitter
from fastfeat.lexicon.text import (
    BRACKETED,
    CUTOFF,
    LAUGHTER,
    NOISE_WORDS,
    UNKNOWN,
    Word,
    lower_case,
    standard_text,
    standard_text_with_places,
)
from fastfeat.lexicon.unspaced import UNSPACED_LETTERS

if TYPE_CHECKING:
    from fastfeat.lexicon.g2p import G2p

GUESSES = 5  # For the audio to choose from.
_VARIANTS_OF_A_READING = 3
_LONGEST_WORD = 50
_LONGEST_ABBREVIATION, _SPELLED_OUT = 4, 0.2  # In letters; the probability that they are named.
_LAST_RESORT = 0.01  # The probability that an unknown word or a number is none of its guesses.

_OPENS, _CLOSES, _NEITHER = r"[<\[{(]", r"[>\]})]", f"[^{re.escape(BRACKETS)}]*"
# A bracket that opens inside a word, as in "dog(s)", is a part of that word.
_IN_BRACKETS = re.compile(
    rf"(?<![^\W{UNSPACED_LETTERS}])"
    rf"({_OPENS}{_NEITHER}(?:{_OPENS}{_NEITHER}{_CLOSES}{_NEITHER})*{_CLOSES}+)"
)
_BETWEEN_SPACES = re.compile(r"\S+")
_LAUGH = re.compile(r".(laugh|laughing|laughter|lachen|lg)\W+")
_CUT_SHORT = re.compile(r".(cutoff|hes|hesitation)([-_].+)?\W")
# GigaSpeech's punctuation.
_SPELLED_MARK = re.compile("<(comma|period|questionmark|exclamationpoint)>", re.IGNORECASE)


class Vocabulary:
    """A dictionary, with the numbers of its language and guesses for the words that it lacks.

    Without a dictionary, every word counts as known. Numbers are read in the user's `language`,
    or else in the model's if there are rules for that, or else in the one that the dictionary has
    the words for. `noise` is the phone of words that cannot be guessed.
    """

    def __init__(
        self,
        dictionary: Dictionary | None,
        language: str | None = None,
        noise: str = "spn",
        model_language: str | None = None,
    ) -> None:
        self._model_language = model_language
        self._dictionary, self._noise = dictionary, noise
        self._language = numbers.language_code(language) if language else None
        self._splitter = Splitter(dictionary)
        self._words_of_tokens: dict[str, list[Word]] = {}
        self._read: Entries = {}
        self._guessed: Entries = {}
        self._keys_in_context: set[str] = set()

    def words(self, typed: str) -> list[Word]:
        text, starts, ends = standard_text_with_places(numbers.join_numbers(typed))
        text = _SPELLED_MARK.sub(lambda mark: " " * len(mark[0]), text)
        words: list[Word] = []
        for offset, (label, key, known, attached, start, end, optional) in self._words_in(text, 0):
            start, end = starts[offset + start], ends[offset + end - 1]
            if words and (own_key := self._after_number(words[-1], typed, start, key)):
                key, known = own_key, True
            if numbers.FRACTION_SLASH in label:
                label = lower_case(typed[start:end])
            words.append(Word(label, key, known, attached, start, end, optional))
        return words

    def entries(self, keys: Iterable[str]) -> Entries:
        """The pronunciations of words' keys, but for NOISE_WORDS that the dictionary lacks."""
        noise = self._listed(UNKNOWN) or [Pronunciation((self._noise,))]
        last_resort = [Pronunciation(each.phones, _LAST_RESORT) for each in noise]
        entries = {}
        for key in sorted({UNKNOWN, *keys}):
            if listed := self._listed(key):
                entries[key] = listed
            elif key not in NOISE_WORDS:
                likely = self._readings(key) + self._guesses(key)
                entries[key] = likely + last_resort if likely else noise
        return entries

    def guesses(self, keys: Iterable[str], most: int | None = None) -> Entries:
        """What `entries` has guessed for those of the keys that are unknown words."""
        unknown = sorted(key for key in set(keys) if not self._is_known(key))
        guessed = {key: self._guesses(key) + self._readings(key) for key in unknown}
        return {
            key: sorted(found, key=lambda each: -(each.probability or 1))[:most]
            for key, found in guessed.items()
            if found
        }

    def _words_in(self, text: str, offset: int) -> Iterator[tuple[int, Word]]:
        """Each word, after the place in the whole text from which its own places count."""
        for number, stretch in enumerate(self._cut_at_brackets(text)):
            if number % 2:
                yield from self._words_in_brackets(stretch, offset)
            else:
                for token in _BETWEEN_SPACES.finditer(stretch):
                    for word in self._words_of_token(token[0]):
                        yield offset + token.start(), word
            offset += len(stretch)

    def _cut_at_brackets(self, text: str) -> Iterator[str]:
        """By turns, what lies outside brackets and what lies in them."""
        done = at = 0
        while found := _IN_BRACKETS.search(text, at):
            if self._opens_with_a_letter(text, found):
                at = found.start() + 1
            else:
                yield from (text[done : found.start()], found[0])
                done = at = found.end()
        yield text[done:]

    def _opens_with_a_letter(self, text: str, brackets: re.Match[str]) -> bool:
        """Buckwalter and X-SAMPA spell words with < and {."""
        at = brackets.start()
        if text[at] not in "<{":
            return False
        before = re.split(r"\s", text[max(at - _LONGEST_WORD, 0) : at])[-1]
        token = before + text[at : at + _LONGEST_WORD].split()[0]
        keys = (w.key for w in self._words_of_token(token) if w.start <= len(before) < w.end)
        return any(key != lower_case(brackets[0]) and self._listed(key) for key in keys)

    def _words_in_brackets(self, typed: str, offset: int) -> Iterator[tuple[int, Word]]:
        text = lower_case(typed)
        if text in NOISE_WORDS or self._listed(text):
            label = key = text
        elif _CUT_SHORT.fullmatch(text):
            label, key = "_".join(text.split()), CUTOFF
        elif _LAUGH.fullmatch(text):
            label = key = LAUGHTER
        elif text.startswith("("):
            for place, word in self._words_in(typed[1:-1], offset + 1):
                yield place, word._replace(optional=True)
            return
        else:
            label = key = BRACKETED
        yield offset, Word(label, key, end=len(typed))

    def _words_of_token(self, token: str) -> list[Word]:
        if token not in self._words_of_tokens:
            words, end = [], 0
            searched = token.translate(AS_APOSTROPHES)
            is_and = token == "&" and self._numbers
            for text, attached in [Piece(token)] if is_and else self._splitter.split(token):
                start = searched.index(text.translate(AS_APOSTROPHES), end)
                end = start + len(text)
                key = lower_case(text) if self._dictionary is None else self._dictionary.label(text)
                words.append(Word(key, key, self._is_known(key), attached, start, end))
            self._words_of_tokens[token] = words
        return self._words_of_tokens[token]

    def _after_number(self, last: Word, typed: str, start: int, key: str) -> str | None:
        """A key of its own for a word that may sound otherwise here: "million" in "$5 million"."""
        if not (numbers.is_number(last.label) and self._numbers):
            return None
        if not (readings := self._numbers.readings_after(last.label, typed[last.end : start], key)):
            return None
        # No typed word has a comma before a letter, and the first reading stands for them all.
        own_key = ",".join([key, *readings[0].text.split()])
        if own_key not in self._read:
            usual = self._listed(key) or self._readings(key) + self._guesses(key)
            self._read[own_key] = usual + self._pronounce(readings)
            self._keys_in_context.add(own_key)
        return own_key

    def _is_known(self, key: str) -> bool:
        if self._dictionary is None or key in self._dictionary or key in NOISE_WORDS:
            return True
        is_read = numbers.is_number(key) or key == "&" or key in self._keys_in_context
        return is_read and bool(self._readings(key))

    def _listed(self, key: str) -> list[Pronunciation]:
        return [] if self._dictionary is None else self._dictionary.get(key, [])

    def _guesses(self, key: str) -> list[Pronunciation]:
        if self._dictionary is None or not any(map(str.isalpha, key)) or self._is_known(key):
            return []
        if key not in self._guessed:
            guesses = self._g2p.guess(key, GUESSES)
            if 1 < len(key) <= _LONGEST_ABBREVIATION and all(map(self._listed, key)):
                spelled = self._pronounce([numbers.Reading(" ".join(key), _SPELLED_OUT)])
                made = {each.phones for each in guesses}
                guesses += [each for each in spelled if each.phones not in made]
            self._guessed[key] = guesses
        return self._guessed[key]

    def _readings(self, key: str) -> list[Pronunciation]:
        """Of a number, also a Roman one, of a word with numbers in it, such as mp3, or of &."""
        if key not in self._read and numbers.may_be_read(key) and self._numbers:
            self._read[key] = self._pronounce(self._numbers.readings_in(key))
        return self._read.get(key, [])

    def _pronounce(self, readings: Iterable[numbers.Reading]) -> list[Pronunciation]:
        found: dict[tuple[str, ...], Pronunciation] = {}
        for text, probability in readings:
            tokens = standard_text(text).replace("-", " ").split()
            keys = [piece.text for token in tokens for piece in self._splitter.split(token)]
            choices = [self._listed(key) or self._guesses(key)[:1] for key in keys]
            for said in itertools.islice(itertools.product(*choices), _VARIANTS_OF_A_READING):
                if phones := tuple(phone for word in said for phone in word.phones):
                    found.setdefault(phones, Pronunciation(phones, probability))
        return list(found.values())

    @cached_property
    def _numbers(self) -> numbers.NumberReader | None:
        if self._dictionary is None:
            return None
        code = self._language
        if not code and self._model_language:
            with contextlib.suppress(OptionError):
                code = numbers.language_code(self._model_language)
        code = code or numbers.language_of(self._dictionary)
        return numbers.NumberReader(code) if code else None

    @cached_property
    def _g2p(self) -> "G2p":
        from fastfeat.lexicon.g2p import load_g2p

        assert self._dictionary is not None
        return load_g2p(self._dictionary)
