"""align with a dictionary, against the Montreal Forced Aligner (MFA): whole commands, one job.

FASTFEAT_SHARED names the folder with `mfa/` and `tools/`. MFA is found on PATH, and each of its
commands runs once. FASTFEAT_TIMED_SPEECH may name speech that was made before, with seed 2.
"""

import itertools
import os
import re
import shlex
import shutil
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile

from bench.measure import FASTFEAT, Row, Usage, race_processes, run

CMUDICT = Path("/usr/share/pocketsphinx/model/en-us/cmudict-en-us.dict")
MINUTES = 20  # Of the speech that is made.
UNTRANSCRIBED_SENTENCES = 5


class Score(NamedTuple):
    words: float  # The mean error of their boundaries, in ms.
    phones: float
    missing: int  # Files.


def score(shared: Path, truth: Path, textgrids: Path) -> Score:
    command = [sys.executable, shared / "tools/score_textgrids.py", truth, textgrids]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    means = dict(re.findall(r"(\w+) +mean (\S+) ms", printed))
    missing = int(re.findall(r"missing (\d+)", printed)[0])
    return Score(float(means["words"]), float(means.get("phones", "nan")), missing)


def _rows(table: Path) -> list[list[str]]:
    return [line.split("\t") for line in table.read_text().splitlines()[1:]]


def share_of_equal_boundaries(mfa_table: Path, textgrids: Path) -> float:
    """Of the starts and ends of MFA's phones, those at which we start or end the same phone."""
    from praatio import textgrid

    ours = set()
    for path in textgrids.rglob("*.TextGrid"):
        for start, end, label in textgrid.openTextgrid(str(path), False).getTier("phones").entries:
            ours |= {(path.stem, label, 0, round(start, 3)), (path.stem, label, 1, round(end, 3))}
    theirs = [
        (name, label, side, round(float(time), 3))
        for name, tier, *times, label in _rows(mfa_table)
        if tier == "phones"
        for side, time in enumerate(times)
    ]
    return sum(each in ours for each in theirs) / len(theirs)


def _ours(*arguments: str | Path) -> Usage:
    return run([*FASTFEAT, "align", "--nj=1", *arguments])


def run_mfa(scratch: Path, *arguments: str | Path) -> Usage | None:
    if not (program := shutil.which("mfa")):
        return None
    # It calls Kaldi's and OpenFst's programs, which lie beside it.
    settings = f"MFA_ROOT_DIR={scratch / 'mfa'} PATH={Path(program).parent}:$PATH"
    return run(f"{settings} mfa {shlex.join(map(str, arguments))} --clean --num_jobs 1")


def _corpus(shared: Path, speech: Path, scratch: Path) -> Iterator[Row]:
    inputs = [speech / "corpus", shared / "mfa/dictionary.dict", shared / "mfa/model.zip"]
    ours = race_processes(
        {
            "with": lambda: _ours(*inputs, scratch / "with"),
            "without": lambda: _ours("--fmllr=false", *inputs, scratch / "without"),
        },
        rounds=3,
    )
    theirs = run_mfa(scratch, "align", *inputs, scratch / "theirs")
    peer = "mfa align" if theirs else ""
    for name, usage in ours.items():
        work = f"Align 20 minutes, {name} adaptation"
        yield Row(work, usage.wall, "s", peer, theirs and theirs.wall, "MFA does not adapt")
    memory = max(usage.megabytes for usage in ours.values())
    yield Row("Align 20 minutes, memory", memory, "MB", peer, theirs and theirs.megabytes)

    found = score(shared, speech / "truth.tsv", scratch / "with")
    wanted = theirs and score(shared, speech / "truth.tsv", scratch / "theirs")
    note = f"Files lost: {found.missing}" + (f"; by MFA: {wanted.missing}" if wanted else "")
    yield Row(
        "Mean error of word boundaries", found.words, "ms", peer, wanted and wanted.words, note
    )
    yield Row("Mean error of phone boundaries", found.phones, "ms", peer, wanted and wanted.phones)
    _ours("--fine-boundaries", "true", *inputs, scratch / "fine")
    fine = score(shared, speech / "truth.tsv", scratch / "fine")
    note = f"Of phone boundaries: {fine.phones} ms"
    yield Row("Mean error of word boundaries, with --fine-boundaries", fine.words, "ms", note=note)
    share = share_of_equal_boundaries(shared / "mfa/mfa_boundaries.tsv", scratch / "without")
    yield Row("Phone boundaries equal to MFA's, without adaptation", 100 * share, "%")


def _one_sentence(shared: Path, speech: Path, scratch: Path) -> Iterator[Row]:
    # The model's phones are CMUdict's in lower case.
    published = re.sub(r"\(\d+\)", "", CMUDICT.read_text()).lower()
    dictionary, model = scratch / "large.dict", shared / "mfa/model.zip"
    dictionary.write_text((speech / "dictionary.txt").read_text() + published)
    audio, out = min((speech / "corpus").glob("*/*.wav")), scratch / "one.TextGrid"
    ours = race_processes({"": lambda: _ours(audio, dictionary, model, out)})[""]
    files = [audio, audio.with_suffix(".lab"), dictionary, model, scratch / "mfa.TextGrid"]
    theirs = run_mfa(scratch, "align_one", *files)
    work = "Align one sentence, with a dictionary of 135,000 words"
    yield Row(work, ours.wall, "s", "mfa align_one" if theirs else "", theirs and theirs.wall)


def join_speech(speech: Path, out: Path, minutes: int, untranscribed: int = 0) -> Path:
    """One recording in which the 12 speakers take turns, with its transcript and truth.tsv."""
    truth = defaultdict(list)
    for name, *row in _rows(speech / "truth.tsv"):
        truth[name].append(row)
    in_turn = sorted((speech / "corpus").glob("*/*.wav"), key=lambda path: path.stem[-4:])
    paths = list(itertools.islice(itertools.cycle(in_turn), len(in_turn) * minutes // MINUTES))
    left_out = set(np.linspace(0, len(paths), untranscribed + 2, dtype=int)[1:-1].tolist())
    texts, rows, offset = [], ["file\ttier\tstart\tend\tlabel\n"], 0.0
    (out / "corpus").mkdir(parents=True)
    with soundfile.SoundFile(out / "corpus/long.wav", "w", 16000, 1) as recording:
        for number, path in enumerate(paths):
            recording.write(samples := soundfile.read(path, dtype="int16")[0])
            if number not in left_out:
                texts.append(path.with_suffix(".lab").read_text())
                for tier, start, end, label in truth[path.stem]:
                    times_text = f"{offset + float(start):.4f}\t{offset + float(end):.4f}"
                    rows.append(f"long\t{tier}\t{times_text}\t{label}\n")
            offset += len(samples) / 16000
    (out / "corpus/long.lab").write_text("".join(texts))
    (out / "truth.tsv").write_text("".join(rows))
    return out


def word_errors(truth: Path, ctm: Path) -> np.ndarray:
    """Of each one's start and end, in ms."""
    wanted = [(float(a), float(b)) for _, tier, a, b, _ in _rows(truth) if tier == "words"]
    found = np.array([line.split()[2:4] for line in ctm.read_text().splitlines()], float)
    if len(found) != len(wanted):
        raise SystemExit(f"{ctm} has {len(found)} words of {len(wanted)}.")
    return 1000 * abs(found.cumsum(axis=1) - wanted)


def _long_recordings(shared: Path, speech: Path, scratch: Path) -> Iterator[Row]:
    model = [shared / "mfa/dictionary.dict", shared / "mfa/model.zip"]
    for work, minutes, untranscribed in (
        ("An hour in one recording", 60, 0),
        ("31 minutes in one recording, five sentences untranscribed", 31, UNTRANSCRIBED_SENTENCES),
    ):
        long = join_speech(speech, scratch / f"long{minutes}", minutes, untranscribed)
        usage = _ours("--output-format=ctm", long / "corpus", *model, long / "out")
        errors = word_errors(long / "truth.tsv", long / "out/words.ctm")
        note = (
            f"One run; 12 voices in turn; {usage.megabytes:.0f} MB; mean error of word boundaries "
            f"{errors.mean():.1f} ms, of word starts {errors[:, 0].mean():.1f} ms"
        )
        yield Row(work, usage.wall, "s", note=note)


def measure(scratch: Path) -> Iterator[Row]:
    if not os.environ.get("FASTFEAT_SHARED"):
        print("mfa: skipped, since FASTFEAT_SHARED is not set.")
        return
    shared = Path(os.environ["FASTFEAT_SHARED"])
    speech = Path(os.environ.get("FASTFEAT_TIMED_SPEECH") or scratch / "speech")
    if not speech.exists():
        run([sys.executable, shared / "tools/make_timed_speech.py", speech, str(MINUTES), "2"])
    yield from _corpus(shared, speech, scratch)
    yield from _one_sentence(shared, speech, scratch)
    yield from _long_recordings(shared, speech, scratch)
