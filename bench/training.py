"""Training an aligner: its CPU time, how that grows, and the errors of its boundaries.

FASTFEAT_SHARED names the folder with `tools/` and `digits/`, and FASTFEAT_FSDD the Free Spoken
Digit Dataset's. `mfa train` takes minutes, and runs only if FASTFEAT_MFA_TRAIN is set.
FASTFEAT_TRAINING_SPEECH and FASTFEAT_TIMED_SPEECH may name speech made before, with seeds 1 and 2.
"""

import itertools
import os
import re
import shutil
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soundfile

from bench.measure import FASTFEAT, Row, Usage, run
from bench.mfa import run_mfa, score

DIGITS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
DIGIT_RATE = 8000
TRAINING_CLIPS = range(14, 50)
# As for Kaldi's model, george is heard only in the test.
TRAINING_SPEAKERS = ("jackson", "lucas", "nicolas", "theo", "yweweler")


def train(corpus: Path, dictionary: Path, model: Path) -> Usage:
    return run([*FASTFEAT, "train-aligner", "--nj=1", corpus, dictionary, model])


def align(corpus: Path, model: Path, out: Path, *flags: str) -> Path:
    run([*FASTFEAT, "align", *flags, corpus, model.with_suffix(".dict"), model, out])
    return out


def every_fourth(corpus: Path, out: Path) -> Path:
    for path in sorted(corpus.glob("*/*.wav"))[::4]:
        (out / path.parent.name).mkdir(parents=True, exist_ok=True)
        shutil.copy(path, out / path.parent.name)
        shutil.copy(path.with_suffix(".lab"), out / path.parent.name)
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


def _synthetic(shared: Path, heard: Path, unheard: Path, scratch: Path) -> Iterator[Row]:
    corpus, dictionary, model = heard / "corpus", heard / "dictionary.txt", scratch / "ours.zip"
    ours = train(corpus, dictionary, model)
    theirs = _mfa_train(corpus, dictionary, scratch / "theirs.zip")
    peer = "mfa train" if theirs else ""
    yield Row("Train on 20 minutes, CPU time", ours.cpu, "s", peer, theirs and theirs.cpu)
    yield Row(
        "Train on 20 minutes, memory", ours.megabytes, "MB", peer, theirs and theirs.megabytes
    )

    truth = unheard / "truth.tsv"
    found = score(shared, truth, align(unheard / "corpus", model, scratch / "ours"))
    mfa_found = None
    if theirs:
        inputs = [unheard / "corpus", dictionary, scratch / "theirs.zip"]
        run_mfa(scratch, "align", *inputs, scratch / "theirs", "--beam", "200")
        mfa_found = score(shared, truth, scratch / "theirs")
    note = f"Other speakers; {found.missing} files lost"
    yield Row("Word boundary error", found.words, "ms", peer, mfa_found and mfa_found.words, note)
    yield Row(
        "Phone boundary error", found.phones, "ms", peer, mfa_found and mfa_found.phones, note
    )

    tenth = train(every_fourth(corpus, scratch / "five"), dictionary, scratch / "five.zip")
    whole = train(repeat_corpus(scratch / "five", 10, scratch / "fifty"), dictionary, model)
    note = f"{tenth.cpu:.1f} s for 5 minutes, {whole.cpu:.1f} s for 50"
    yield Row("Train on ten times the data", whole.cpu / tenth.cpu, "times the CPU", note=note)


def measure(scratch: Path) -> Iterator[Row]:
    if not os.environ.get("FASTFEAT_SHARED"):
        print("training: skipped, since FASTFEAT_SHARED is not set.")
        return
    shared = Path(os.environ["FASTFEAT_SHARED"])
    heard = Path(os.environ.get("FASTFEAT_TRAINING_SPEECH") or scratch / "heard")
    unheard = Path(os.environ.get("FASTFEAT_TIMED_SPEECH") or scratch / "unheard")
    for seed, speech in enumerate((heard, unheard), 1):
        if not speech.exists():
            run([sys.executable, shared / "tools/make_timed_speech.py", speech, "20", str(seed)])
    yield from _synthetic(shared, heard, unheard, scratch)
    if dataset := os.environ.get("FASTFEAT_FSDD"):
        yield from _digits(shared / "digits", Path(dataset), scratch)
    else:
        print("training: the digits are skipped, since FASTFEAT_FSDD is not set.")
