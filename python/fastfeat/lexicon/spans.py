"""Finds which phones of an alignment belong to which word."""

from collections.abc import Sequence
from typing import NamedTuple

Phones = tuple[int, ...]


class WordSpan(NamedTuple):
    first: int
    end: int  # The phone after the word's last.
    choice: int  # Which of its pronunciations was said.


def cut_into_words(
    choices: Sequence[Sequence[Phones]], pauses: Sequence[Phones], phones: Sequence[int]
) -> list[WordSpan] | None:
    """`choices` has each word's pronunciations; any run of `pauses` may stand between words.

    Where the phones can be cut in several ways, earlier choices win. None if in no way.
    """
    phones = tuple(phones)
    # A place counts the words and the phones used up.
    came_from: dict[tuple[int, int], tuple[int, int]] = {}
    pending, goal = [(0, 0)], (len(choices), len(phones))
    while pending and goal not in came_from and goal != (0, 0):
        said, at = here = pending.pop()
        steps = [(said, pause) for pause in pauses if pause]
        if said < len(choices):
            steps += [(said + 1, sounds) for sounds in reversed(choices[said])]
        for said_after, sounds in steps:
            there = (said_after, at + len(sounds))
            if phones[at : there[1]] == sounds and there not in came_from:
                came_from[there] = here
                pending.append(there)
    spans = []
    while goal != (0, 0):
        if goal not in came_from:
            return None
        (said_after, end), (said, first) = goal, came_from[goal]
        if said < said_after:
            spans.append(WordSpan(first, end, choices[said].index(phones[first:end])))
        goal = said, first
    return spans[::-1]
