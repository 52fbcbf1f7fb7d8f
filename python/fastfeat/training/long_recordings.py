"""Cuts long recordings into sentences, so that a slip in a transcript costs only its own piece."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from fastfeat._base.errors import InputError
from fastfeat.align.engine.pieces import Piece
from fastfeat.align.engine.search import SearchOptions
from fastfeat.align.engine.sentences import Sentence, SentenceAligner
from fastfeat.align.models.acoustic_model import AcousticModel
from fastfeat.lexicon.dictionary import Entries
from fastfeat.lexicon.phone_set import PhoneSet
from fastfeat.lexicon.text import Word
from fastfeat.training.anchors import find_anchors, make_stretch
from fastfeat.training.shards import TrainingSet, TrainingShard, TrainingUtterance

# All in frames.
LONGEST_SENTENCE = 3_000
ENOUGH_FOR_A_FLAT_START = 30_000
_SHORTEST_END, _LONGEST_END = 1_500, 6_000

_MOST_RECORDINGS = 16


class Sentences(NamedTuple):
    utterances: list[TrainingUtterance]
    left_out: dict[str, str]


def is_long(utterance: TrainingUtterance) -> bool:
    return utterance.frames > LONGEST_SENTENCE


def has_optional_words(utterance: TrainingUtterance) -> bool:
    return bool(utterance.transcript and any(word.optional for word in utterance.transcript.words))


def _name(utterance: TrainingUtterance, frames: range) -> str:
    return f"{utterance.key}@{frames.start / 100:.2f}-{frames.stop / 100:.2f}s"


def _part(utterance: TrainingUtterance, piece: Piece) -> TrainingUtterance:
    return utterance._replace(
        key=_name(utterance, piece.frames),
        words=utterance.words[piece.words.start : piece.words.stop],
        stored=utterance.stored.part(piece.frames),
        padding=0,
        transcript=None,
    )


def _mirrored(places: range, length: int) -> range:
    return range(length - places.stop, length - places.start)


def sentences_at_ends(
    recordings: Sequence[TrainingUtterance], entries: Entries, phones: PhoneSet
) -> list[TrainingUtterance]:
    """Without a model, only near a recording's ends is it known roughly which words are said."""
    chosen = recordings[:: math.ceil(len(recordings) / _MOST_RECORDINGS)]
    wanted = min(max(ENOUGH_FOR_A_FLAT_START // (2 * len(chosen)), _SHORTEST_END), _LONGEST_END)
    stretches = []
    for each in chosen:
        features = each.features()
        words = [phones.numbers(entries[word][0].phones) for word in each.words]
        backwards = [word[::-1] for word in reversed(words)]
        stretches.append(make_stretch(features, words, min(wanted, each.frames)))
        stretches.append(make_stretch(features[::-1], backwards, min(wanted, each.frames)))
    found = find_anchors(stretches, 1 + max(phones.ids.values()))
    sentences = []
    for each, heads, tails in zip(chosen, found[::2], found[1::2], strict=True):
        sentences += [_part(each, piece) for piece in heads]
        for frames, places in tails:
            piece = Piece(_mirrored(frames, each.frames), _mirrored(places, len(each.words)))
            sentences.append(_part(each, piece))
    return sentences


def _cut_shard(model: AcousticModel, shard: TrainingShard) -> Sentences:
    aligner = SentenceAligner(model, SearchOptions(), fmllr=False)
    lexicon = aligner.compile(shard.entries)
    features, found = shard.stored.load(), Sentences([], {})
    for number, each in enumerate(shard.utterances):
        words, hints, breaks = each.transcript or ([Word(key, key) for key in each.words], (), ())
        sentence = Sentence(features[shard.rows_of(number)], words, None, hints, breaks)
        try:
            pieces, untyped = aligner.cut(sentence, lexicon)
        except InputError as error:
            found.left_out[each.key] = str(error)
            continue
        found.utterances.extend(_part(each, piece) for piece in pieces)
        for frames in untyped:
            found.left_out[_name(each, frames)] = "The transcript lacks this speech."
        said = {place for piece in pieces for place in piece.words}
        if missing := sum(not (word.optional or at in said) for at, word in enumerate(words)):
            found.left_out[f"{each.key}@words"] = f"{missing} words were not found in the audio."
    return found


def cut_into_sentences(data: TrainingSet, model: AcousticModel) -> Sentences:
    found = Sentences([], {})
    for own in data.map(_cut_shard, model, threads=False):
        found.utterances.extend(own.utterances)
        found.left_out.update(own.left_out)
    return found
