"""Turns a corpus and a dictionary into what the stages learn from, and reports what is amiss."""

import functools
import hashlib
import json
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from fastfeat._base.errors import InputError, examples, warn
from fastfeat.align.models.acoustic_model import AcousticModel
from fastfeat.align.models.model_features import FeatureSettings
from fastfeat.corpus.records import Corpus
from fastfeat.lexicon.dictionary import Dictionary, Entries
from fastfeat.lexicon.phone_set import PhoneSet
from fastfeat.lexicon.vocabulary import Vocabulary
from fastfeat.training import vocabulary
from fastfeat.training.estimation.hmms import SHORTEST_PHONE
from fastfeat.training.features import (
    ScannedFeatures,
    Workspace,
    compute_features,
    group_by_speaker,
)
from fastfeat.training.shards import TrainingUtterance, count_frames

FEWEST_SECONDS = 30
ADVISED_SECONDS = 240


class TrainingInputs(NamedTuple):
    corpus: Corpus
    dictionary: Dictionary | None
    graphemes: bool
    language: str | None
    original: AcousticModel | None  # The model that is adapted.
    scanned: ScannedFeatures | None = None


class TrainingData(NamedTuple):
    utterances: list[TrainingUtterance]
    entries: Entries  # For their words.
    dictionary: Entries  # All that is listed or spelled out, without guesses and numbers.
    guessed: set[str]
    phones: PhoneSet
    features: FeatureSettings
    fingerprint: str  # Of all that decides the model.
    unusable: dict[str, str]
    unreadable: int  # How many of those.
    unknown_words: dict[str, int]
    rare_phones: dict[str, int]


def _warn_of(causes: Mapping[str, str], what: str) -> None:
    if causes:
        first = next(iter(causes))
        warn(f"Left out {len(causes)} {what}: {examples(causes)}. {first}: {causes[first]}")


def _too_long(utterances: list[TrainingUtterance], entries: Entries, least: int) -> dict[str, str]:
    """Phones last at least `least` frames on average."""
    shortest = {word: min(len(each.phones) for each in entries[word]) for word in entries}
    causes = {}
    for each in utterances:
        phones, frames = sum(shortest[word] for word in each.words), count_frames([each])
        if phones * least > frames:
            causes[each.key] = f"Its {phones} phones do not fit into its {frames} frames."
    return causes


def _check_amount(seconds: float, inputs: TrainingInputs, unusable: Mapping[str, str]) -> None:
    if seconds < FEWEST_SECONDS and not (inputs.original and seconds):
        others = f" {len(unusable)} utterances or files were left out." if unusable else ""
        raise InputError(
            f"The corpus has {seconds:.1f} s of usable, transcribed audio.{others} Training needs "
            f"at least {FEWEST_SECONDS} s, and five minutes for a good model. With less, use a "
            "published model, or adapt one with `adapt`."
        )
    if seconds < ADVISED_SECONDS and not inputs.original:
        warn(f"The corpus has only {seconds:.0f} s of audio. Five minutes give a better model.")


def _fingerprint(
    checksum: str, utterances: list[TrainingUtterance], entries: Entries, phones: PhoneSet
) -> str:
    digest = hashlib.sha256(json.dumps([checksum, entries, phones.ids]).encode())
    for each in utterances:
        digest.update(json.dumps([each.key, each.speaker, each.frames, each.words]).encode())
    return digest.hexdigest()


def _read_words(inputs: TrainingInputs, dictionary: Entries) -> vocabulary.Transcripts:
    phones = inputs.original and inputs.original.phones
    noise = phones.noise if phones else vocabulary.noise_phone(dictionary)
    words = Vocabulary(inputs.dictionary, inputs.language, noise)
    spell = functools.partial(vocabulary.spelled_out, allowed=phones.in_words if phones else None)
    return vocabulary.read_words(
        inputs.corpus.utterances, inputs.dictionary, words, spell if inputs.graphemes else None
    )


def prepare_data(
    inputs: TrainingInputs, features: FeatureSettings, work: Workspace
) -> TrainingData:
    corpus, original = inputs.corpus, inputs.original
    dictionary = dict(inputs.dictionary or {})
    if inputs.dictionary:
        inputs.dictionary.warn_of_skipped()
    transcripts = _read_words(inputs, dictionary)
    dictionary |= {word: transcripts.entries[word] for word in transcripts.spelled}
    phones = original.phones if original else vocabulary.phone_set_of(dictionary)
    entries = vocabulary.with_noise_words(transcripts.entries, phones)
    wordless = {
        each.key: "It has no transcript." if each.text is None else "It has no words."
        for each in corpus.utterances
        if not transcripts.words[each.key]
    }
    _warn_of(wordless, "without a transcript")

    worded = [each for each in corpus.utterances if each.key not in wordless]
    # A model that is adapted was trained on real pauses.
    store = compute_features(worded, features, work, may_pad=not original, scanned=inputs.scanned)
    unreadable = corpus.failed | store.failed
    _warn_of(unreadable, "that cannot be read")
    utterances = [
        TrainingUtterance(
            key=each.key,
            speaker=each.speaker or "",
            words=transcripts.words[each.key],
            stored=stored,
            padding=stored.info.padding,
            transcript=transcripts.to_cut.get(each.key),
        )
        for each in worded
        if (stored := store.stored.get(each.key))
    ]
    too_long = _too_long(utterances, entries, 1 if original else SHORTEST_PHONE)
    _warn_of(too_long, "whose transcript is too long for the audio")
    usable = [each for each in utterances if each.key not in too_long]
    unusable = wordless | unreadable | too_long
    _check_amount(count_frames(usable) * features.seconds_per_frame, inputs, unusable)
    usable = group_by_speaker(usable, features, work.runner)

    spoken = Counter(word for each in usable for word in each.words)
    rare = {} if original else vocabulary.rare_phones(spoken, entries, phones)
    if rare:
        listed = examples((f"{phone} ({count})" for phone, count in rare.items()), 12)
        warn(
            f"{len(rare)} phones occur fewer than {vocabulary.FEWEST_OCCURRENCES} times, so their "
            f"boundaries will be rough: {listed}. Check their spelling, or record more of them."
        )
    return TrainingData(
        utterances=usable,
        entries=entries,
        dictionary=dictionary,
        guessed=transcripts.guessed,
        phones=phones,
        features=features,
        fingerprint=_fingerprint(store.checksum, usable, entries, phones),
        unusable=unusable,
        unreadable=len(unreadable),
        unknown_words=transcripts.unknown,
        rare_phones=rare,
    )
