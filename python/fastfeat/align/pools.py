"""Pools of utterances that are grouped by speaker together, in aligning and in training."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Protocol, TypeVar

MOST_SECONDS_IN_A_POOL = 1200  # Ample for CMVN and fMLLR, and a few seconds of work.
_FEWEST_SECONDS_ALONE = 30  # Speakers with less are pooled, and then clustered by how they sound.
_NUMBER = re.compile(r"\d{1,20}")


class Passage(Protocol):
    @property
    def key(self) -> str: ...

    @property
    def speaker(self) -> str | None: ...

    @property
    def seconds(self) -> float: ...


P = TypeVar("P", bound=Passage)


def total_seconds(passages: Iterable[Passage]) -> float:
    return sum(each.seconds for each in passages)


def _in_equal_parts(passages: list[P]) -> list[list[P]]:
    total = total_seconds(passages)
    count = math.ceil(total / MOST_SECONDS_IN_A_POOL)
    parts: dict[int, list[P]] = defaultdict(list)
    before = 0.0
    for passage in passages:
        parts[int(before * count / total)].append(passage)
        before += passage.seconds
    return list(parts.values())


def make_pools(passages: list[P]) -> list[list[P]]:
    """They follow from the utterances alone, however a corpus is cut into shards or jobs."""
    # Ids that count a shard's rows keep the corpus's order if their numbers sort as numbers.
    ordered = sorted(passages, key=lambda each: _NUMBER.sub(lambda n: n[0].zfill(20), each.key))
    speakers: dict[str | None, list[P]] = defaultdict(list)
    for passage in ordered:
        speakers[passage.speaker].append(passage)
    alone = {
        name
        for name, own in speakers.items()
        if name and total_seconds(own) >= _FEWEST_SECONDS_ALONE
    }
    pooled = [each for name, own in speakers.items() if name not in alone for each in own]
    groups = [own for name, own in speakers.items() if name in alone]
    pools = [part for group in (*groups, pooled) for part in _in_equal_parts(group)]
    # In the corpus's order, few recordings wait for their other speakers at any time.
    places = {each.key: at for at, each in enumerate(passages)}
    return sorted(pools, key=lambda pool: places[pool[0].key])
