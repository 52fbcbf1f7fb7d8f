"""`segment` on an audiobook whose text lacks some sentences and has others that were not read.

FASTFEAT_SHARED names the folder with `real-speech/english.zip`, and FASTFEAT_REAL_SPEECH the one
in which `tools/make_real_speech.py audiobook` laid out `book`. Its clips are joined into one
recording. The truth is each clip's own alignment with its own text.
"""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile

from bench.measure import FASTFEAT, Row, run
from bench.mfa import CMUDICT

RATE = 16000
ONE_IN = 16  # Clips is untyped, and another unsaid.
SEEDS = range(3)
TOLERANCE = 0.1  # Seconds of a word that a segment may lack, or have of a word that it does not.


class Word(NamedTuple):
    text: str
    start: float
    end: float
    is_typed: bool = True


class Clip(NamedTuple):
    samples: np.ndarray
    text: str
    words: list[Word]


class Score(NamedTuple):
    usable: int  # Words that are both typed and said.
    kept: int  # Those of them in segments that are right.
    segments: int
    wrong: list[str]


def letters(text: str) -> str:
    return re.sub(r"[\W_]", "", text.lower())


def read_clips(book: Path, inputs: list[Path], scratch: Path) -> list[Clip]:
    run([*FASTFEAT, "align", "--nj=1", "--output-format=ctm", book, *inputs, scratch / "truth"])
    words: dict[str, list[Word]] = {}
    for line in (scratch / "truth/words.ctm").read_text().splitlines():
        name, _, start, duration, label, *_ = line.split()
        word = Word(label, float(start), float(start) + float(duration))
        words.setdefault(name, []).append(word)
    return [
        Clip(
            soundfile.read(path, dtype="int16")[0],
            path.with_suffix(".lab").read_text(),
            words[path.stem],
        )
        for path in sorted(book.glob("*/*.wav"))
    ]


def make_book(clips: list[Clip], seed: int, stem: Path) -> list[Word]:
    """Returns the words that are said."""
    count = round(len(clips) / ONE_IN)
    chosen = np.random.RandomState(seed).permutation(len(clips)).tolist()
    untyped, unsaid = set(chosen[:count]), set(chosen[count : 2 * count])
    said, offset = [], 0.0
    with soundfile.SoundFile(stem.with_suffix(".wav"), "w", RATE, 1) as audio:
        for number, clip in enumerate(clips):
            if number not in unsaid:
                is_typed = number not in untyped
                said += [
                    Word(text, offset + a, offset + b, is_typed) for text, a, b, _ in clip.words
                ]
                audio.write(clip.samples)
                offset += len(clip.samples) / RATE
    typed = (clip.text for number, clip in enumerate(clips) if number not in untyped)
    stem.with_suffix(".txt").write_text(" ".join(typed))
    return said


def score(said: list[Word], manifest: Path) -> Score:
    rows = [json.loads(line) for line in manifest.read_text().splitlines()]
    starts, ends = np.array([word[1:3] for word in said]).T
    kept, wrong = 0, []
    for row in rows:
        shared = np.minimum(ends, row["offset"] + row["duration"]) - np.maximum(
            starts, row["offset"]
        )
        inside = [said[at] for at in np.flatnonzero(shared > (ends - starts) / 2)]
        is_clean = (np.minimum(shared, ends - starts - shared) <= TOLERANCE).all()
        heard = " ".join(word.text for word in inside)
        if is_clean and letters(heard) == letters(row["text"]):
            kept += sum(word.is_typed for word in inside)
        else:
            wrong.append(f"{row['offset']} s: {row['text']!r} for {heard!r}")
    return Score(sum(word.is_typed for word in said), kept, len(rows), wrong)


def measure(scratch: Path) -> Iterator[Row]:
    shared, real = (os.environ.get(f"FASTFEAT_{name}") for name in ("SHARED", "REAL_SPEECH"))
    if not (shared and real):
        print("segmentation: skipped, since FASTFEAT_SHARED or FASTFEAT_REAL_SPEECH is not set.")
        return
    inputs = [CMUDICT, Path(shared, "real-speech/english.zip")]
    clips = read_clips(Path(real, "book"), inputs, scratch)
    command = [*FASTFEAT, "segment", "--nj=1", scratch / "book.wav", *inputs, scratch / "out"]
    scores = []
    for seed in SEEDS:
        said = make_book(clips, seed, scratch / "book")
        run(command)
        scores.append(score(said, scratch / "out/segments.jsonl"))
    usable, kept, segments = np.sum([each[:3] for each in scores], axis=0)
    wrong = sum(len(each.wrong) for each in scores)
    note = f"{len(clips)} clips, one in {ONE_IN} untyped and as many unsaid; {len(SEEDS)} draws"
    yield Row("segment: usable words in right segments", 100 * kept / usable, "%", note=note)
    yield Row("segment: wrong segments", 100 * wrong / segments, "%", note=f"{wrong} of {segments}")

    copies = -(-3600 * RATE * ONE_IN // (ONE_IN - 1) // sum(len(clip.samples) for clip in clips))
    make_book(clips * copies, 0, scratch / "book")
    usage, hours = run(command), soundfile.info(scratch / "book.wav").duration / 3600
    note = f"One recording of {hours:.2f} h"
    yield Row("segment: CPU time for each hour", usage.cpu / hours, "s", note=note)
    yield Row("segment: memory", usage.megabytes, "MB", note=note)
