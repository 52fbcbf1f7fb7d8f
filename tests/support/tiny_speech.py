"""The tiny model's four sentences as features, to be joined into recordings with known times."""

import functools
from typing import NamedTuple

import numpy as np

import fastfeat
from fastfeat.align.engine.search import SearchOptions
from fastfeat.align.engine.sentences import Sentence, SentenceAligner
from fastfeat.align.models.acoustic_model import parse_mfa_model
from fastfeat.lexicon.dictionary import Pronunciation
from fastfeat.lexicon.text import Word
from support.mfa_models import DICTIONARY, TINY, model_files


class Part(NamedTuple):
    features: np.ndarray
    words: list
    starts: list  # Of each word, in seconds. NaN if it is not said.

    def untyped(self):
        """Backwards, it is unlike any of the words."""
        return Part(self.features[::-1], [], [])

    def unsaid(self):
        return Part(self.features[:0], self.words, [np.nan] * len(self.words))

    def optional(self):
        return self._replace(words=[word._replace(optional=True) for word in self.words])


def words_of(text):
    return [Word(word, word) for word in text.split()]


@functools.cache
def aligner(*, sat=False, fmllr=None, **options):
    return SentenceAligner(parse_mfa_model(model_files(sat=sat)), SearchOptions(**options), fmllr)


@functools.cache
def lexicon():
    entries = {}
    for word, *phones in map(str.split, DICTIONARY.splitlines()):
        entries.setdefault(word, []).append(Pronunciation(tuple(phones)))
    return aligner().compile(entries)


def align(*sentences, **settings):
    found = dict(aligner(**settings).align(dict(enumerate(sentences)), lexicon()))
    return [found[at] for at in range(len(sentences))]


def starts(found):
    return np.array([word.start if word else np.nan for word in found.words])


@functools.cache
def parts():
    paths, settings = sorted(TINY.glob("audio/*/*.flac")), aligner().model.features
    said = [
        Sentence(
            settings.compute(fastfeat.read_audio(path)),
            words_of(path.with_suffix(".txt").read_text()),
        )
        for path in paths
    ]
    timed = zip(said, align(*said), strict=True)
    return [Part(each.features, each.words, starts(found)) for each, found in timed]


def shuffled(count):
    return [parts()[at] for at in np.random.default_rng(0).integers(0, 4, count)]


def joined(some):
    """As one part."""
    offsets = np.cumsum([0, *(len(part.features) for part in some)]) / 100
    return Part(
        np.concatenate([part.features for part in some]),
        [word for part in some for word in part.words],
        np.concatenate([np.add(part.starts, at) for part, at in zip(some, offsets, strict=False)]),
    )


def align_part(part, **settings):
    """Returns the result, and each word's distance in seconds from where it belongs."""
    (found,) = align(Sentence(part.features, part.words), **settings)
    assert not isinstance(found, str), found
    return found, abs(starts(found) - part.starts)
