"""The words of the transcripts and their pronunciations, and what is amiss with them."""

import re
import sys
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence, Set
from typing import NamedTuple

from fastfeat._base.errors import InputError, examples, warn
from fastfeat.align.recordings import typed_text
from fastfeat.align.with_dictionary import TranscriptWords, transcript_words
from fastfeat.corpus.records import Utterance
from fastfeat.lexicon.dictionary import Dictionary, Entries, Pronunciation
from fastfeat.lexicon.phone_set import PhoneSet, make_phone_set
from fastfeat.lexicon.text import NOISE_WORDS, UNKNOWN
from fastfeat.lexicon.vocabulary import Vocabulary

MAX_PHONES = 1000
FEWEST_OCCURRENCES = 10  # Of a phone, for its model to be trusted.
_FEW_WORDS = 60  # So few in a long recording are found without the places of their sentences.

# An accent belongs to its letter. The vowel signs of other scripts are sounds of their own.
_LETTER = re.compile(".[\u0300-\u036f]*")


class Transcripts(NamedTuple):
    words: dict[str, list[str]]  # For each utterance, as they are listed in `entries`.
    to_cut: dict[str, TranscriptWords]  # Only of those that may be cut, to save memory.
    entries: Entries
    spelled: set[str]  # The words that sound as their letters.
    guessed: set[str]  # The unknown words for which pronunciations were guessed.
    unknown: dict[str, int]  # With their counts, the most frequent first.


def read_words(
    utterances: Sequence[Utterance],
    dictionary: Dictionary | None,
    vocabulary: Vocabulary,
    spell: Callable[[str], Pronunciation | None] | None,
) -> Transcripts:
    """`spell` may give a pronunciation for a word that the dictionary lacks."""
    words: dict[str, list[str]] = {}
    to_cut = {}
    unknown: Counter[str] = Counter()
    for utterance in utterances:
        transcript = transcript_words(typed_text(utterance), vocabulary)
        found = transcript.words
        if len(found) > _FEW_WORDS or any(word.optional for word in found):
            to_cut[utterance.key] = transcript
        words[utterance.key] = [sys.intern(word.key) for word in found]
        unknown.update(word.key for word in found if not (word.known and dictionary))
    spelled = {}
    for key in sorted(unknown):
        if key in NOISE_WORDS:
            del unknown[key]
        elif spell and (letters := spell(key)):
            spelled[key] = [letters]
            del unknown[key]
    _check_unknown_words(unknown, sum(map(len, words.values())))
    entries = vocabulary.entries({key for own in words.values() for key in own} - spelled.keys())
    guessed = set(vocabulary.guesses(unknown))
    if unknown:
        warn(
            f"{len(unknown)} words are not in the dictionary: {_commonest(unknown)}. "
            f"{len(guessed)} have guessed pronunciations, and any others count as noise."
        )
    return Transcripts(
        words, to_cut, entries | spelled, set(spelled), guessed, dict(unknown.most_common())
    )


def _commonest(words: Counter[str]) -> str:
    return examples((f"{word} ({times})" for word, times in words.most_common()), 8)


def _check_unknown_words(unknown: Counter[str], total: int) -> None:
    if 2 * unknown.total() > total:
        raise InputError(
            f"{unknown.total()} of the transcripts' {total} words have no pronunciation: "
            f"{_commonest(unknown)}. Check that the dictionary is for this language and script, "
            "or pass `graphemes`."
        )


def with_noise_words(entries: Entries, phones: PhoneSet) -> Entries:
    """Those that the dictionary lacks sound as its unknown word does, or else as noise."""
    noise = [Pronunciation(each.phones) for each in entries.get(UNKNOWN, ())]
    return dict.fromkeys(NOISE_WORDS, noise or [Pronunciation((phones.noise,))]) | entries


def noise_phone(entries: Entries) -> str:
    """`spn`, unless the unknown word has a phone that is part of no other, as Kaldi's `SPN` is."""
    own = {phone for each in entries.get(UNKNOWN, ()) for phone in each.phones} - {"sil"}
    if len(own) != 1:
        return "spn"
    (phone,) = own
    spellings = (each.phones for listed in entries.values() for each in listed)
    return "spn" if any(phone in each and len(each) > 1 for each in spellings) else phone


def phone_set_of(entries: Entries) -> PhoneSet:
    names = {phone for listed in entries.values() for each in listed for phone in each.phones}
    if len(names) > MAX_PHONES:
        raise InputError(
            f"The pronunciations have {len(names)} different phones; the limit is {MAX_PHONES}. "
            "Put spaces between a word's phones. Characters that stand for words need a dictionary."
        )
    phones = PhoneSet(make_phone_set(names).ids, noise=noise_phone(entries))
    if phones.position_dependent or "<eps>" in names:
        raise InputError(
            "The dictionary has the phone <eps>, or phones that end in _B, _E, _I and _S. "
            "Models reserve those names. Rename them, or remove the endings."
        )
    return phones


def rare_phones(spoken: Counter[str], entries: Entries, phones: PhoneSet) -> dict[str, int]:
    """With how often each may occur, if every pronunciation of the `spoken` words were used."""
    counts = Counter(dict.fromkeys(sorted(phones.in_words), 0))
    for word, times in spoken.items():
        in_word: Counter[str] = Counter()
        for each in entries[word]:
            in_word |= Counter(each.phones)
        counts.update({phone: count * times for phone, count in in_word.items()})
    for unspoken in (phones.silence, phones.noise, "spn"):
        del counts[unspoken]
    rare = sorted((count, phone) for phone, count in counts.items() if count < FEWEST_OCCURRENCES)
    return {phone: count for count, phone in rare}


def spelled_out(word: str, allowed: Set[str] | None = None) -> Pronunciation | None:
    """None if the letters do not tell how it sounds: it has none, a digit, or one not `allowed`."""
    if any(character.isnumeric() and not character.isalpha() for character in word):
        return None
    letters = [each for each in _LETTER.findall(word) if unicodedata.category(each[0])[0] in "LM"]
    if not letters or (allowed is not None and not allowed >= set(letters)):
        return None
    return Pronunciation(tuple(letters))
