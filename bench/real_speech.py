"""align on real speech whose transcripts, speakers or sound are imperfect.

FASTFEAT_REAL_SPEECH names the folder with the corpora that `tools/make_real_speech.py` lays out,
and FASTFEAT_SHARED the one with `real-speech/english.zip`. The audiobook has no labelled
boundaries, so its truth is each clip's own alignment with its own text.
"""

import csv
import os
import random
import shutil
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile

from bench.measure import FASTFEAT, Row, run
from bench.mfa import CMUDICT, align, score

RATE = 16000
FILES, CLIPS_IN_A_FILE = 16, 5
RIGHT_WITHIN = 0.05  # Seconds, as the mean over a file's words.
REPLACED_EVERY = 10  # Words.
NOISE_DB = 10


class Word(NamedTuple):
    text: str
    start: float
    end: float
    confidence: float


class Clip(NamedTuple):
    samples: np.ndarray
    words: list[Word]
    is_typed: bool = True
    is_said: bool = True


def read_words(out: Path) -> dict[str, list[Word]]:
    words = defaultdict(list)
    with (out / "words.tsv").open(encoding="utf-8", newline="") as table:
        for row in csv.DictReader(table, delimiter="\t"):
            numbers = (float(row[name]) for name in ("start", "end", "confidence"))
            words[Path(row["file"]).stem].append(Word(row["word"], *numbers))
    return words


def write_recording(stem: Path, clips: list[Clip]) -> list[Word]:
    """Returns the words that are both typed and said, with their times in the recording."""
    wanted, offset = [], 0.0
    for clip in (each for each in clips if each.is_said):
        if clip.is_typed:
            wanted += [w._replace(start=offset + w.start, end=offset + w.end) for w in clip.words]
        offset += len(clip.samples) / RATE
    stem.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(f"{stem}.wav", np.concatenate([c.samples for c in clips if c.is_said]), RATE)
    typed = (word.text for clip in clips if clip.is_typed for word in clip.words)
    Path(f"{stem}.lab").write_text(" ".join(typed))
    return wanted


def _is_right(found: list[Word], wanted: list[Word]) -> bool:
    """Unsaid words are listed too, with a confidence of 0."""
    said = [word for word in found if word.confidence > 0]
    if [word.text for word in said] != [word.text for word in wanted]:
        return False
    return (
        np.mean(abs(np.subtract([w[1:3] for w in said], [w[1:3] for w in wanted]))) < RIGHT_WITHIN
    )


def _mismatches(clips: list[Clip], model: list[Path], scratch: Path) -> Iterator[Row]:
    def one_typed(own: list[Clip]) -> list[Clip]:
        return [clip._replace(is_typed=at == len(own) // 2) for at, clip in enumerate(own)]

    kinds = {
        "One typed sentence in half a minute or more": one_typed,
        "The middle of three sentences untyped": lambda c: [
            c[0],
            c[1]._replace(is_typed=False),
            c[2],
        ],
        "The middle of three sentences unsaid": lambda c: [
            c[0],
            c[1]._replace(is_said=False),
            c[2],
        ],
    }
    wanted = {}
    for kind, change in enumerate(kinds.values()):
        for number in range(FILES):
            own, name = clips[number * CLIPS_IN_A_FILE :][:CLIPS_IN_A_FILE], f"{kind}-{number}"
            wanted[name] = write_recording(scratch / "gaps" / name / name, change(own))
    align(scratch / "gaps", *model, scratch / "gaps-out")
    found = read_words(scratch / "gaps-out")
    for kind, work in enumerate(kinds):
        right = sum(_is_right(found[f"{kind}-{n}"], wanted[f"{kind}-{n}"]) for n in range(FILES))
        yield Row(
            work, right, f"of {FILES} right", note="Just the words said, within 50 ms on average"
        )


def _confidence(clips: list[Clip], model: list[Path], scratch: Path) -> Iterator[Row]:
    texts, choose = [word.text for clip in clips for word in clip.words], random.Random(0).choice
    is_replaced = {}
    for number, clip in enumerate(clips):
        words = list(clip.words)
        for at in range(number % REPLACED_EVERY, len(words), REPLACED_EVERY):
            words[at] = words[at]._replace(text=choose(texts))
        is_replaced[str(number)] = [new != old for new, old in zip(words, clip.words, strict=True)]
        write_recording(scratch / f"replaced/reader/{number}", [clip._replace(words=words)])
    align(scratch / "replaced", *model, scratch / "replaced-out")
    found = read_words(scratch / "replaced-out")
    pairs = [each for key, own in is_replaced.items() for each in zip(own, found[key], strict=True)]
    wrong, right = (
        np.array([w.confidence for was, w in pairs if was == kind]) for kind in (True, False)
    )
    caught = 100 * np.mean(wrong < np.quantile(right, 0.1))
    note = f"Under 0.5: {np.mean(wrong < 0.5):.0%} of them, {np.mean(right < 0.5):.0%} of the rest"
    yield Row(
        "Replaced words caught, with a tenth of the right ones flagged", caught, "%", note=note
    )


def _wrong_transcript(clips: list[Clip], model: list[Path], scratch: Path) -> Iterator[Row]:
    write_recording(stem := scratch / "wrong/book", clips)
    words = stem.with_suffix(".lab").read_text().split()
    random.Random(0).shuffle(words)
    stem.with_suffix(".lab").write_text(" ".join(words))
    arguments = " ".join(
        map(str, [*FASTFEAT, "align --nj=1", stem.parent, *model, scratch / "none"])
    )
    yield Row("Refuse 13 minutes with their words shuffled", run(f"! {arguments}").cpu, "s CPU")


def _noise(clips: list[Clip], model: list[Path], scratch: Path) -> Iterator[Row]:
    wanted = write_recording(stem := scratch / "noisy/book", clips)
    clean = soundfile.read(f"{stem}.wav")[0]
    noise = np.random.default_rng(0).normal(0, clean.std() * 10 ** (-NOISE_DB / 20), len(clean))
    soundfile.write(f"{stem}.wav", np.clip(clean + noise, -1, 1), RATE)
    align(stem.parent, *model, scratch / "noisy-out")
    pairs = zip(wanted, read_words(scratch / "noisy-out")["book"], strict=True)
    errors = [np.subtract(old[1:3], new[1:3]) for old, new in pairs if new.confidence > 0]
    yield Row(
        f"13 minutes in one recording, with noise {NOISE_DB} dB below the speech: error of words",
        1000 * float(np.mean(np.abs(errors))),
        "ms",
        note=f"Against the clean clips; {len(errors)} of {len(wanted)} words found",
    )


def _speakers(real: Path, scratch: Path) -> Iterator[Row]:
    inputs = [real / "vox.dict", scratch / "vox.zip"]
    run([*FASTFEAT, "train-aligner", "--nj=1", real / "vox", *inputs])
    (mixed := scratch / "mixed/all").mkdir(parents=True)
    for path in (real / "voxtest").glob("*/*"):
        shutil.copy(path, mixed)
    ways = {
        "a folder for each speaker": [real / "voxtest"],
        "all in one folder": [mixed.parent],
        "a speaker for each file": ["--speaker-depth=0", real / "voxtest"],
        "whole frames": ["--fine-boundaries=false", real / "voxtest"],
    }
    for number, (way, arguments) in enumerate(ways.items()):
        align(*arguments, *inputs, out := scratch / f"speakers{number}")
        found = score(real / "voxtest.truth.tsv", out)
        note = f"Of phones: {found.phones:.1f} ms"
        yield Row(f"VoxAngeles, {way}: error of words", found.words, "ms", note=note)


def measure(scratch: Path) -> Iterator[Row]:
    shared, real = (os.environ.get(f"FASTFEAT_{name}") for name in ("SHARED", "REAL_SPEECH"))
    if not (shared and real):
        print("real_speech: skipped, since FASTFEAT_SHARED or FASTFEAT_REAL_SPEECH is not set.")
        return
    book, model = Path(real, "book"), [CMUDICT, Path(shared, "real-speech/english.zip")]
    align(book, *model, scratch / "truth")
    words = read_words(scratch / "truth")
    paths = sorted(book.glob("*/*.wav"))
    clips = [Clip(soundfile.read(path, dtype="int16")[0], words[path.stem]) for path in paths]
    yield from _mismatches(clips, model, scratch)
    yield from _confidence(clips, model, scratch)
    yield from _wrong_transcript(clips, model, scratch)
    yield from _noise(clips, model, scratch)
    yield from _speakers(Path(real), scratch)
