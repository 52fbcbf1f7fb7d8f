"""Training an aligner: its CPU time, how that grows, and the errors of its boundaries.

FASTFEAT_REAL_SPEECH names the folder with the corpora that `tools/make_real_speech.py` lays out,
FASTFEAT_SHARED the one with `tools/` and `digits/`, and FASTFEAT_FSDD the Free Spoken Digit
Dataset's. `mfa train` takes minutes, and runs only if FASTFEAT_MFA_TRAIN is set.
"""

import itertools
import os
import re
import shutil
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soundfile

from bench.measure import FASTFEAT, Row, Usage, run
from bench.mfa import CMUDICT, run_mfa, score

DIGITS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
DIGIT_RATE = 8000
UNKNOWN_EVERY = 8  # Words.
TRAINING_CLIPS = range(14, 50)
# As for Kaldi's model, george is heard only in the test.
TRAINING_SPEAKERS = ("jackson", "lucas", "nicolas", "theo", "yweweler")


def train(corpus: Path, dictionary: Path, model: Path) -> Usage:
    return run([*FASTFEAT, "train-aligner", "--nj=1", corpus, dictionary, model])


def align(corpus: Path, model: Path, out: Path, *flags: str) -> Path:
    run([*FASTFEAT, "align", *flags, "--nj=1", corpus, model, out])
    return out


def repeat_corpus(corpus: Path, times: int, out: Path) -> Path:
    """Each copy has speakers of its own, at a pace of its own."""
    for copy in range(times):
        for path in corpus.glob("*/*.wav"):
            folder = out / f"{copy}{path.parent.name}"
            folder.mkdir(parents=True, exist_ok=True)
            samples, rate = soundfile.read(path, dtype="int16")
            soundfile.write(
                folder / f"{copy}{path.name}", samples, rate + 100 * (copy - times // 2)
            )
            shutil.copy(path.with_suffix(".lab"), folder / f"{copy}{path.stem}.lab")
    return out


def label_clips(recordings: Path, out: Path) -> Path:
    for speaker, digit, take in itertools.product(TRAINING_SPEAKERS, range(10), TRAINING_CLIPS):
        (out / speaker).mkdir(parents=True, exist_ok=True)
        clip = shutil.copy(recordings / f"{digit}_{speaker}_{take}.wav", out / speaker)
        Path(clip).with_suffix(".lab").write_text(DIGITS[digit])
    return out


def word_times(ctm: Path) -> dict[str, list[tuple[float, float]]]:
    times = defaultdict(list)
    for key, _, start, duration, *_ in map(str.split, ctm.read_text().splitlines()):
        times[key].append((float(start), float(start) + float(duration)))
    return times


def digit_error(digits: Path, ctm: Path) -> float:
    """In ms, over the utterances whose transcripts are right."""
    truth, found = word_times(digits / "truth/words_trimmed.ctm"), word_times(ctm)
    cases = dict(map(str.split, (digits / "truth/cases.txt").read_text().splitlines()))
    keys = [key for key in truth if not re.match("wrong|empty|too_|oov", cases.get(key, ""))]
    return 1000 * float(np.mean(abs(np.vstack([np.subtract(found[k], truth[k]) for k in keys]))))


def cut_test_digits(digits: Path, out: Path) -> Path:
    """A file for each utterance, since the truth counts from their starts."""
    data = digits / "data/alignme"
    texts = dict(line.partition(" ")[::2] for line in (data / "text").read_text().splitlines())
    for key, recording, start, end in map(str.split, (data / "segments").read_text().splitlines()):
        samples = soundfile.read(digits / f"audio/alignme/{recording}.wav", dtype="int16")[0]
        first, last = int(float(start) * DIGIT_RATE), int(float(end) * DIGIT_RATE)
        stem = out / key.split("-")[0] / key
        stem.parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(f"{stem}.wav", samples[first:last], DIGIT_RATE)
        Path(f"{stem}.lab").write_text(texts[key])
    return out


def _digits(digits: Path, dataset: Path, scratch: Path) -> Iterator[Row]:
    model, dictionary = scratch / "digits.zip", scratch / "digit-words.txt"
    listed = (digits / "data/dict/lexicon.txt").read_text().splitlines(keepends=True)
    dictionary.write_text("".join(line for line in listed if line[0].isalpha()))
    train(label_clips(dataset / "recordings", scratch / "clips"), dictionary, model)
    corpus = cut_test_digits(digits, scratch / "test-digits")
    out = align(corpus, model, scratch / "digit-times", "--output-format=ctm")
    ours = digit_error(digits, out / "words.ctm")
    theirs = digit_error(digits, digits / "golden/tri3_fmllr/words.ctm")
    note = "Clips 14 to 49 of five speakers, as they are: a file for each word"
    yield Row("Word boundary error, spoken digits", ours, "ms", "Kaldi's tri3_fmllr", theirs, note)


def _mfa_train(corpus: Path, dictionary: Path, model: Path) -> Usage | None:
    if not os.environ.get("FASTFEAT_MFA_TRAIN"):
        return None
    return run_mfa(model.parent, "train", corpus, dictionary, model)


def _voxangeles(real: Path, scratch: Path) -> Iterator[Row]:
    inputs, model = (real / "vox", real / "vox.dict"), scratch / "vox.zip"
    ours, theirs = train(*inputs, model), _mfa_train(*inputs, scratch / "mfa.zip")
    peer, note = "mfa train" if theirs else "", "VoxAngeles"
    yield Row("Train on 18 minutes, CPU time", ours.cpu, "s", peer, theirs and theirs.cpu, note)
    yield Row(
        "Train on 18 minutes, memory", ours.megabytes, "MB", peer, theirs and theirs.megabytes, note
    )
    for part, note in (("vox", "its own 31 languages"), ("voxtest", "23 other languages")):
        truth, mfa = real / f"{part}.truth.tsv", None
        found = score(truth, align(real / part, model, scratch / part))
        if theirs:
            out = scratch / f"mfa-{part}"
            run_mfa(scratch, "align", real / part, inputs[1], scratch / "mfa.zip", out)
            mfa = score(truth, out)
        for tier in ("words", "phones"):
            work = f"Trained on VoxAngeles: error of {tier}, {note}"
            yield Row(work, getattr(found, tier), "ms", peer, mfa and getattr(mfa, tier))
    more = train(repeat_corpus(real / "vox", 3, scratch / "more"), inputs[1], scratch / "more.zip")
    yield Row("Train on three times the data", more.cpu / ours.cpu, "times the CPU")


def _griko(real: Path, scratch: Path) -> Iterator[Row]:
    train(real / "griko", real / "griko.dict", model := scratch / "griko.zip")
    out = align(real / "griko", model, scratch / "griko")
    error = score(real / "griko.truth.tsv", out).words
    yield Row("Trained on Griko: error of words", error, "ms", note="Noisy, with no speakers")


def _unknown_words(real: Path, scratch: Path) -> Iterator[Row]:
    """Some words of the audiobook become <unk>. The truth is where they lay while known."""
    train(real / "english", CMUDICT, model := scratch / "english.zip")
    ctm = "--output-format=ctm"
    known = align(real / "book", model, scratch / "known", ctm) / "words.ctm"
    labels = defaultdict(list)
    for key, _, _, _, label, *_ in map(str.split, known.read_text().splitlines()):
        is_unknown = len(labels[key]) % UNKNOWN_EVERY == UNKNOWN_EVERY // 2
        labels[key].append("<unk>" if is_unknown else label)
    shutil.copytree(real / "book", scratch / "book")
    for path in (scratch / "book").glob("*/*.lab"):
        path.write_text(" ".join(labels[path.stem]))
    out = align(scratch / "book", model, scratch / "unknown", ctm)
    truth, found = word_times(known), word_times(out / "words.ctm")
    errors = [abs(np.subtract(found[k], truth[k])) for k in truth if len(found[k]) == len(truth[k])]
    note = f"Against their times when known; {len(errors)} of {len(truth)} clips have all words"
    for work, places in (("Words aligned as spn", [0]), ("Their neighbours", [-1, 1])):
        chosen = [
            each[UNKNOWN_EVERY // 2 + at :: UNKNOWN_EVERY] for each in errors for at in places
        ]
        yield Row(f"{work}: error", 1000 * float(np.vstack(chosen).mean()), "ms", note=note)


def measure(scratch: Path) -> Iterator[Row]:
    names = ("FASTFEAT_SHARED", "FASTFEAT_REAL_SPEECH", "FASTFEAT_FSDD")
    shared, real, digits = (Path(os.environ[n]) if os.environ.get(n) else None for n in names)
    if missing := [name for name in names if not os.environ.get(name)]:
        print(f"training: some rows are skipped for want of {' and '.join(missing)}.")
    if shared and real:
        yield from _voxangeles(real, scratch)
        yield from _griko(real, scratch)
        yield from _unknown_words(real, scratch)
    if shared and digits:
        yield from _digits(shared / "digits", digits, scratch)
