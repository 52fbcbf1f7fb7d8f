"""Guesses pronunciations from spellings, with joint-sequence n-grams (Bisani and Ney, 2008)."""

import contextlib
import hashlib
import io
import itertools
import unicodedata
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import platformdirs
from numpy.typing import NDArray

from fastfeat import _core
from fastfeat._base import files
from fastfeat.lexicon.dictionary import Dictionary, Pronunciation
from fastfeat.lexicon.text import lower_case

LONGEST_WORD = 100
_LEAST_PROBABILITY = 0.01  # Of a guess, beside the best.

_CACHE_VERSION = 1
_FEWEST_LINES_TO_CACHE = 5000  # Fewer are learnt in a tenth of a second.
_MOST_CACHED_MODELS = 8

_Numbers = NDArray[np.int32]


class _Tables(NamedTuple):
    """A graphone is a letter with the phones, if any, that it stands for."""

    letters: _Numbers  # Each graphone's code point, in rising order.
    phones: NDArray[np.str_]  # Those of all graphones, in a row.
    phone_starts: _Numbers
    ngrams: _Numbers


def _letters(word: str) -> str:
    """Accents and the parts of Korean syllables count as letters, so that rare ones are known.

    Words are read from their end, which tells more of English stress and vowels.
    """
    return unicodedata.normalize("NFD", lower_case(word))[::-1]


def _starts(sequences: Iterable[Sequence[Any]]) -> _Numbers:
    return np.fromiter(itertools.accumulate(map(len, sequences), initial=0), np.int32)


def _learn(dictionary: Dictionary) -> _Tables:
    spellings, sounds = [], []
    for word, phones in dictionary.all_pronunciations():
        if word[0] not in "<[{(":  # Tags such as <unk> are not spelled as they sound.
            spellings.append(_letters(word))
            sounds.append(phones[::-1])
    names = sorted(set(itertools.chain.from_iterable(sounds)))
    numbers = {name: number for number, name in enumerate(names)}
    letters, phone_numbers, phone_starts, ngrams = _core.learn_g2p(
        np.fromiter(map(ord, "".join(spellings)), np.int32),
        _starts(spellings),
        np.fromiter(map(numbers.__getitem__, itertools.chain.from_iterable(sounds)), np.int32),
        _starts(sounds),
    )
    return _Tables(letters, np.array(names, np.str_)[phone_numbers], phone_starts, ngrams)


class G2p:
    """A grapheme-to-phoneme model."""

    def __init__(self, tables: _Tables) -> None:
        phones = tables.phones.tolist()
        self._phones = [phones[start:end] for start, end in itertools.pairwise(tables.phone_starts)]
        self._graphones: dict[str, tuple[int, int]] = {}
        for number, letter in enumerate(map(chr, tables.letters.tolist())):
            first, _ = self._graphones.get(letter, (number, number))
            self._graphones[letter] = first, number + 1
        self._ngrams = _core.GraphoneNgrams(tables.ngrams) if phones else None

    def guess(self, word: str, most: int) -> list[Pronunciation]:
        """The best first, with probability 1. None if the dictionary lacks one of the letters."""
        letters = _letters(word)
        strange = (each for each in letters if each not in self._graphones)
        if not self._ngrams or len(word) > LONGEST_WORD or any(map(str.isalnum, strange)):
            return []
        graphones = [self._graphones[each] for each in letters if each in self._graphones]
        totals: defaultdict[tuple[str, ...], float] = defaultdict(float)
        for path, probability in self._ngrams.guess(graphones):
            if phones := [phone for graphone in path for phone in self._phones[graphone]]:
                totals[tuple(reversed(phones))] += probability
        ranked = sorted(totals, key=totals.__getitem__, reverse=True)[:most]
        shares = {phones: totals[phones] / totals[ranked[0]] for phones in ranked}
        return [
            Pronunciation(phones, round(share, 2))
            for phones, share in shares.items()
            if share >= _LEAST_PROBABILITY
        ]


def _store(tables: _Tables, path: Path) -> None:
    archive = io.BytesIO()
    np.savez(archive, **tables._asdict())
    files.make_folder(path.parent)
    files.write_atomically(path, archive.getvalue(), durable=False)
    by_age = sorted(path.parent.glob("g2p-*.npz"), key=lambda each: -each.stat().st_mtime)
    for old in by_age[_MOST_CACHED_MODELS:]:
        old.unlink()


def load_g2p(dictionary: Dictionary) -> G2p:
    """Learn the model of a dictionary, unless the user's cache has it."""
    if dictionary.line_count < _FEWEST_LINES_TO_CACHE:
        return G2p(_learn(dictionary))
    digest = hashlib.sha256(dictionary.content()).hexdigest()[:32]
    path = platformdirs.user_cache_path("fastfeat") / f"g2p-{_CACHE_VERSION}-{digest}.npz"
    # A cache that is missing, damaged or read-only costs time, and nothing else.
    damage = (OSError, EOFError, ValueError, KeyError, zipfile.BadZipFile)
    with contextlib.suppress(*damage), open(path, "rb") as file, np.load(file) as stored:
        return G2p(_Tables(*(stored[name] for name in _Tables._fields)))
    tables = _learn(dictionary)
    with contextlib.suppress(OSError):
        _store(tables, path)
    return G2p(tables)
