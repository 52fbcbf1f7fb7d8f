"""align with a dictionary, against the Montreal Forced Aligner (MFA), on real speech.

Whole commands with one job, in CPU time. fastfeat has its defaults. MFA is found on PATH, is warmed
by a first run, and has its fastest settings. FASTFEAT_REAL_SPEECH names the folder with the corpora
that `tools/make_real_speech.py` lays out, and FASTFEAT_SHARED the one with `real-speech/`.
"""

import csv
import os
import re
import shlex
import shutil
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import fastfeat
from bench.measure import FASTFEAT, Row, Usage, race_processes, run

CMUDICT = Path("/usr/share/pocketsphinx/model/en-us/cmudict-en-us.dict")


class Score(NamedTuple):
    words: float  # The mean error of their boundaries, in ms.
    phones: float
    missing: int  # Files.


def _write_references(truth: Path, folder: Path) -> None:
    """A TextGrid for each file of a truth.tsv."""
    from praatio import textgrid

    files = defaultdict(lambda: defaultdict(list))
    with truth.open(encoding="utf-8", newline="") as table:
        for row in csv.DictReader(table, delimiter="\t"):
            rows = files[row["file"]][row["tier"]]
            # Coarse labels may overlap, which a TextGrid's cannot.
            start, end = max(float(row["start"]), rows[-1][1] if rows else 0), float(row["end"])
            rows += [(start, end, row["label"])] if start < end else []
    folder.mkdir()
    for name, tiers in files.items():
        grid, end = textgrid.Textgrid(), max(rows[-1][1] for rows in tiers.values())
        for tier, rows in tiers.items():
            grid.addTier(textgrid.IntervalTier(tier, rows, 0, end))
        grid.save(str(folder / f"{name}.TextGrid"), "short_textgrid", includeBlankSpaces=True)


def score(truth: Path, textgrids: Path) -> Score:
    """As `compare-alignments` gives it. The reference's TextGrids are kept beside `textgrids`."""
    if not (reference := textgrids.with_name(truth.name)).exists():
        _write_references(truth, reference)
    found = fastfeat.compare_alignments(reference, textgrids)
    words, phones = (tier.mean if tier else float("nan") for tier in (found.words, found.phones))
    return Score(words, phones, len(found.left_out))


def align(*arguments: str | Path) -> Usage:
    return run([*FASTFEAT, "align", "--nj=1", *arguments])


def run_mfa(scratch: Path, *arguments: str | Path) -> Usage | None:
    if not (program := shutil.which("mfa")):
        return None
    # It calls Kaldi's and OpenFst's programs, which lie beside it.
    settings = f"MFA_ROOT_DIR={scratch / 'mfa'} PATH={Path(program).parent}:$PATH"
    flags = "--clean --quiet --overwrite --num_jobs 1 --no_use_mp --no_use_postgres"
    return run(f"{settings} mfa {shlex.join(map(str, arguments))} {flags}")


def _race(ours: list[Path], theirs: list[str | Path], scratch: Path) -> tuple[Usage, Usage | None]:
    """Each has run before, so its files are cached and its modules compiled."""
    return race_processes({"": lambda: align(*ours)}, rounds=3)[""], run_mfa(scratch, *theirs)


def _corpus(work: str, inputs: list[Path], scratch: Path) -> Iterator[Row]:
    name = inputs[0].name
    ours, theirs = _race(
        [*inputs, scratch / name], ["align", *inputs, scratch / f"mfa-{name}"], scratch
    )
    peer, note = "mfa align" if theirs else "", "fastfeat adapts to speakers; MFA does not"
    yield Row(work, ours.cpu, "s CPU", peer, theirs and theirs.cpu, note)
    yield Row(f"{work}, memory", ours.megabytes, "MB", peer, theirs and theirs.megabytes)


def _voxangeles(real: Path, scratch: Path) -> Iterator[Row]:
    """Both align with a model that fastfeat trained on other languages."""
    dictionary, model = real / "vox.dict", scratch / "vox.zip"
    run([*FASTFEAT, "train-aligner", "--nj=1", real / "vox", dictionary, model])
    inputs = [real / "voxtest", dictionary, model]
    yield from _corpus("Align 14 minutes of single words", inputs, scratch)
    truth, theirs = real / "voxtest.truth.tsv", scratch / "mfa-voxtest"
    found = score(truth, scratch / "voxtest")
    wanted = score(truth, theirs) if theirs.exists() else None
    note = f"Files lost: {found.missing}" + (f"; by MFA: {wanted.missing}" if wanted else "")
    for tier in ("words", "phones"):
        work, peer = f"VoxAngeles: error of {tier}", "mfa align" if wanted else ""
        yield Row(work, getattr(found, tier), "ms", peer, wanted and getattr(wanted, tier), note)


def _book_dictionary(book: Path, path: Path) -> Path:
    """The book's words alone, since MFA reads a large dictionary slowly."""
    said = {
        word
        for each in book.glob("*/*.lab")
        for word in re.findall(r"[\w']+", each.read_text().lower())
    }
    lines = re.sub(r"\(\d+\)", "", CMUDICT.read_text()).splitlines(keepends=True)
    path.write_text("".join(line for line in lines if line.split()[0] in said))
    return path


def measure(scratch: Path) -> Iterator[Row]:
    shared, real = (os.environ.get(f"FASTFEAT_{name}") for name in ("SHARED", "REAL_SPEECH"))
    if not (shared and real):
        print("mfa: skipped, since FASTFEAT_SHARED or FASTFEAT_REAL_SPEECH is not set.")
        return
    book, model = Path(real, "book"), Path(shared, "real-speech/english.zip")
    dictionary = _book_dictionary(book, scratch / "book.dict")
    audio = min(book.glob("*/*.wav"))
    one = ["align_one", audio, audio.with_suffix(".lab"), dictionary, model, scratch / "a.TextGrid"]
    align(audio, dictionary, model, scratch / "b.TextGrid")
    run_mfa(scratch, *one)
    ours, theirs = _race([audio, dictionary, model, scratch / "b.TextGrid"], one, scratch)
    peer = "mfa align_one" if theirs else ""
    yield Row("Align one sentence", ours.cpu, "s CPU", peer, theirs and theirs.cpu)
    yield from _corpus("Align 13 minutes of an audiobook", [book, dictionary, model], scratch)
    yield from _voxangeles(Path(real), scratch)
