"""Guessing pronunciations: the error on words that were held out of CMUdict, and the cost."""

import os
import random
from collections.abc import Iterator, Sequence
from pathlib import Path
from unittest import mock

from bench.measure import FASTFEAT, Row, race, run
from fastfeat.lexicon.dictionary import format_dictionary, read_dictionary
from fastfeat.lexicon.g2p import load_g2p

# From Debian's pocketsphinx-en-us. It has no marks of stress.
CMUDICT = Path("/usr/share/pocketsphinx/model/en-us/cmudict-en-us.dict")


def _edit_distance(found: Sequence[str], wanted: Sequence[str]) -> int:
    row = list(range(len(wanted) + 1))
    for phone in found:
        above, row = row, [row[0] + 1]
        for at, other in enumerate(wanted):
            row.append(min(above[at + 1] + 1, row[at] + 1, above[at] + (phone != other)))
    return row[-1]


def _error(scratch: Path) -> Row:
    entries = dict(read_dictionary(CMUDICT))
    held_out = {
        word: entries.pop(word)
        for word in random.Random(0).sample(sorted(entries), len(entries) // 10)
    }
    (scratch / "rest.dict").write_bytes(format_dictionary(entries))
    model = load_g2p(read_dictionary(scratch / "rest.dict"))
    errors = phones = wrong_words = 0
    for word, listed in held_out.items():
        guess = [phone for each in model.guess(word, 1) for phone in each.phones]
        distance, length = min(
            (_edit_distance(guess, each.phones), len(each.phones)) for each in listed
        )
        errors, phones, wrong_words = (
            errors + distance,
            phones + length,
            wrong_words + bool(distance),
        )
    note = f"against the nearest listed; {wrong_words / len(held_out):.1%} of words have an error"
    return Row("Phone error on a held-out tenth of CMUdict", 100 * errors / phones, "%", note=note)


def _cost(scratch: Path) -> Iterator[Row]:
    (scratch / "word.txt").write_text("fastfeat\n")
    command = [*FASTFEAT, "g2p", scratch / "word.txt", CMUDICT]
    first, again = run(command), run(command)
    yield Row(
        "g2p, learning from CMUdict",
        first.cpu,
        "s CPU",
        note=f"whole process; peak {first.megabytes:.0f} MB",
    )
    dictionary = read_dictionary(CMUDICT)
    seconds = race({"load": lambda: load_g2p(dictionary)}, rounds=5)["load"]
    yield Row(
        "Loading that model from the cache",
        seconds,
        "s",
        note=f"the whole process takes {again.cpu:.2f} s CPU",
    )


def measure(scratch: Path) -> Iterator[Row]:
    with mock.patch.dict(os.environ, XDG_CACHE_HOME=str(scratch)):
        yield _error(scratch)
        yield from _cost(scratch)
