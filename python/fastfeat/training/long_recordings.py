"""Cuts long recordings into sentences, so that a slip in a transcript costs only its own piece."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fastfeat._base.errors import InputError
from fastfeat.align.forced import ForcedAligner, Speech
from fastfeat.align.pieces import Piece
from fastfeat.align.search import SearchOptions
from fastfeat.lexicon.compiled import compile_lexicon
from fastfeat.lexicon.dictionary import Entries
from fastfeat.training.stored_shards import StoredUtterance, TrainingShard
from fastfeat.training.trainee import Trainee
from fastfeat.training.workbench import Workbench

# All in frames.
LONGEST_SENTENCE = 3_000
ENOUGH_FOR_A_FLAT_START = 30_000
_SHORTEST_END, _LONGEST_END = 1_500, 6_000


class Sentences(NamedTuple):
    utterances: list[StoredUtterance]
    left_out: dict[str, str]


def is_long(utterance: StoredUtterance) -> bool:
    return utterance.frames > LONGEST_SENTENCE


def _name(utterance: StoredUtterance, frames: range) -> str:
    return f"{utterance.key}@{frames.start / 100:.2f}-{frames.stop / 100:.2f}s"


def _part(utterance: StoredUtterance, piece: Piece) -> StoredUtterance:
    return utterance._replace(
        key=_name(utterance, piece.frames),
        words=utterance.words[piece.words.start : piece.words.stop],
        first_frame=utterance.first_frame + piece.frames.start,
        frames=len(piece.frames),
    )


def guess_ends(recordings: Sequence[StoredUtterance], entries: Entries) -> list[StoredUtterance]:
    """The start and the end of each, with the words that an even pace puts there.

    Without a model, only near a recording's ends is it known roughly which words are said.
    """
    wanted = min(max(ENOUGH_FOR_A_FLAT_START // (2 * len(recordings)), _SHORTEST_END), _LONGEST_END)
    ends = []
    for each in recordings:
        if each.frames <= 2 * wanted:
            ends.append(each)
            continue
        phones = np.cumsum([len(entries[word][0].phones) for word in each.words])
        share = wanted / each.frames
        first, last = np.searchsorted(phones / phones[-1], [share, 1 - share]).tolist()
        ends.append(_part(each, Piece(range(wanted), range(first + 1))))
        tail = Piece(range(each.frames - wanted, each.frames), range(last, len(each.words)))
        ends.append(_part(each, tail))
    return ends


def _cut_shard(trained: Trainee, shard: TrainingShard) -> Sentences:
    lexicon = compile_lexicon(shard.entries, trained.phones, trained.silence)
    aligner = ForcedAligner(trained.acoustics(), lexicon, SearchOptions(), persistent=True)
    features, found = shard.base_features(), Sentences([], {})
    for number, each in enumerate(shard.utterances):
        words = [lexicon.word_ids[word] for word in each.words]
        (prepared,) = aligner.prepare([Speech(features[shard.rows_of(number)], words)])
        if isinstance(prepared, InputError):
            found.left_out[each.key] = str(prepared)
            continue
        assert prepared.cutting
        pieces = [piece for piece in prepared.cutting.pieces if piece.words]
        found.utterances.extend(_part(each, piece) for piece in pieces)
        for frames in prepared.cutting.untranscribed:
            found.left_out[_name(each, frames)] = "The transcript lacks this speech."
        if missing := len(words) - sum(len(piece.words) for piece in pieces):
            found.left_out[f"{each.key}@words"] = f"{missing} words were not found in the audio."
    return found


def cut_into_sentences(bench: Workbench, trained: Trainee) -> Sentences:
    """The bench has only long recordings."""
    found = Sentences([], {})
    for own in bench.each(_cut_shard, trained, threads=False):
        found.utterances.extend(own.utterances)
        found.left_out.update(own.left_out)
    return found
