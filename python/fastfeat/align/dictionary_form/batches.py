"""Shares a transcribed corpus among jobs. Results do not depend on how many run at once."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from fastfeat.corpus.records import Container, Utterance
from fastfeat.corpus.shards import container_of
from fastfeat.lexicon.text import Word

# About 40 minutes of speech: ample for CMVN and fMLLR, and a few seconds of work for one core.
_MOST_WORDS_IN_A_SESSION = 6000
_FEWEST_BATCHES = 32


class Passage(NamedTuple):
    utterance: Utterance
    words: list[Word]


Session = list[Passage]  # Speech of one speaker that is normalised and adapted together.


def count_words(passages: Sequence[Passage]) -> int:
    return sum(len(each.words) for each in passages)


def _sessions(passages: list[Passage]) -> list[Session]:
    """One speaker's passages in equal parts, as few as the limit allows."""
    total = count_words(passages)
    parts = math.ceil(total / _MOST_WORDS_IN_A_SESSION)
    sessions: dict[int, Session] = defaultdict(list)
    before = 0
    for passage in passages:
        sessions[before * parts // total].append(passage)
        before += len(passage.words)
    return list(sessions.values())


def _stream_of(utterance: Utterance) -> Container | None:
    """A container that can be read only from its start, and so by one job."""
    container = container_of(utterance)
    return container if container and not container.divisible else None


def _packed(speakers: Mapping[str, list[Passage]], words: float) -> Iterator[list[Session]]:
    batch: list[Session] = []
    size = 0
    for passages in speakers.values():
        for session in _sessions(passages):
            batch.append(session)
            if (size := size + count_words(session)) >= words:
                yield batch
                batch, size = [], 0
    if batch:
        yield batch


def split_into_batches(passages: Sequence[Passage]) -> list[list[Session]]:
    """Every passage must have words."""
    streams: dict[object, dict[str, list[Passage]]] = defaultdict(lambda: defaultdict(list))
    for passage in passages:
        streams[_stream_of(passage.utterance)][passage.utterance.speaker].append(passage)
    words = min(count_words(passages) / _FEWEST_BATCHES, _MOST_WORDS_IN_A_SESSION)
    return [
        batch
        for stream, speakers in streams.items()
        for batch in _packed(speakers, words if stream is None else math.inf)
    ]
