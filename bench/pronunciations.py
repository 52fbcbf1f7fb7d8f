"""Guessing pronunciations: the error on words that were held out of CMUdict, and the cost.

With FASTFEAT_SHARED and FASTFEAT_REAL_SPEECH, as for `mfa`, also the times of guessed words.
"""

import csv
import os
import random
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from unittest import mock

import numpy as np

from bench.measure import FASTFEAT, Row, race, run
from bench.mfa import CMUDICT, align
from bench.real_speech import Word, read_words
from fastfeat.lexicon.dictionary import format_dictionary, read_dictionary
from fastfeat.lexicon.g2p import load_g2p

SHORTEST_RARE_WORD, MOST_USES_OF_A_RARE_WORD = 4, 3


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


def _known_and_guessed(
    corpus: Path, model: Path, out: Path
) -> tuple[set[str], dict[str, list[Word]], dict[str, list[Word]]]:
    """A quarter of the corpus's rare words, and its alignments with CMUdict and without those."""
    align(corpus, CMUDICT, model, out / "known")
    known, entries = read_words(out / "known"), dict(read_dictionary(CMUDICT))
    counts = Counter(word.text for words in known.values() for word in words)
    rare = sorted(
        word
        for word, count in counts.items()
        if len(word) >= SHORTEST_RARE_WORD and count <= MOST_USES_OF_A_RARE_WORD
        if word in entries and word.isalpha()  # A compound would be split, not guessed.
    )
    removed = set(random.Random(0).sample(rare, len(rare) // 4))
    rest = {word: listed for word, listed in entries.items() if word not in removed}
    (out / "rest.dict").write_bytes(format_dictionary(rest))
    align(corpus, out / "rest.dict", model, out / "guessed")
    return removed, known, read_words(out / "guessed")


def _errors(
    found: dict[str, list[Word]], truth: dict[str, list[Word]], removed: set[str]
) -> dict[str, list[float]]:
    """In ms, of the removed words and of those beside them."""
    errors = defaultdict(list)
    for name, words in truth.items():
        for at, (ours, true) in enumerate(zip(found[name], words, strict=True)):
            if removed.intersection(each.text for each in words[max(at - 1, 0) : at + 2]):
                kind = "guessed words" if true.text in removed else "their neighbours"
                errors[kind].append(500 * (abs(ours.start - true.start) + abs(ours.end - true.end)))
    return dict(sorted(errors.items()))


def _timing(shared: Path, real: Path, scratch: Path) -> Iterator[Row]:
    model, timed = shared / "real-speech/english.zip", scratch / "timed"
    run([sys.executable, shared / "tools/make_timed_speech.py", timed, "5", "1"])
    truth = defaultdict(list)
    with (timed / "truth.tsv").open(encoding="utf-8", newline="") as table:
        for row in csv.DictReader(table, delimiter="\t"):
            if row["tier"] == "words":
                times = float(row["start"]), float(row["end"])
                truth[row["file"]].append(Word(row["label"], *times, 1))
    removed, known, guessed = _known_and_guessed(timed / "corpus", model, timed)
    when_known = _errors(known, truth, removed)
    for kind, errors in _errors(guessed, truth, removed).items():
        means = float(np.mean(errors)), float(np.mean(when_known[kind]))
        work, note = f"Synthetic speech: error of {kind}", f"{len(errors)} words"
        yield Row(work, means[0], "ms", "in the dictionary", means[1], note)

    # The audiobook has no labelled boundaries.
    removed, known, guessed = _known_and_guessed(real / "book", model, scratch / "book")
    for kind, errors in _errors(guessed, known, removed).items():
        note = f"{len(errors)} words, from their times when all are in the dictionary"
        yield Row(f"Audiobook: shift of {kind}", float(np.mean(errors)), "ms", note=note)


def measure(scratch: Path) -> Iterator[Row]:
    with mock.patch.dict(os.environ, XDG_CACHE_HOME=str(scratch)):
        yield _error(scratch)
        yield from _cost(scratch)
        shared, real = (os.environ.get(f"FASTFEAT_{name}") for name in ("SHARED", "REAL_SPEECH"))
        if shared and real:
            yield from _timing(Path(shared), Path(real), scratch)
        else:
            print("pronunciations: some rows need FASTFEAT_SHARED and FASTFEAT_REAL_SPEECH.")
