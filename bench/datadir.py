"""Fixing and loading a data directory of a million utterances, as whole processes."""

import os
import random
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from bench.measure import FASTFEAT, Row, run

UTTERANCES = 1_000_000
_LOAD = """
import pathlib, sys
from fastfeat.corpus.sources import SourceOptions, read_corpus
read_corpus(pathlib.Path(sys.argv[1]), SourceOptions())
"""


def shuffled_data_dir(folder: Path) -> Path:
    """A thousandth of its utterances lack text."""
    keys = [f"s{number // 200:04}-{number:07}" for number in range(UTTERANCES)]
    random.Random(0).shuffle(keys)
    words = "some words of an ordinary length for one utterance"
    contents = {
        "wav.scp": (f"{key} /audio/{key}.wav\n" for key in keys),
        "utt2spk": (f"{key} {key.partition('-')[0]}\n" for key in keys),
        "text": (f"{key} {words}\n" for key in keys[UTTERANCES // 1000 :]),
    }
    folder.mkdir()
    for name, lines in contents.items():
        (folder / name).write_text("".join(lines))
    return folder


def measure(scratch: Path) -> Iterator[Row]:
    data = shuffled_data_dir(scratch / "million")
    peer, theirs = "", None
    # conda-forge's Kaldi has no scripts, so this peer needs a checkout.
    if root := os.environ.get("KALDI_ROOT"):
        copy = shutil.copytree(data, scratch / "copy")
        peer, theirs = "Kaldi", run(["utils/fix_data_dir.sh", copy], Path(root, "egs/wsj/s5")).cpu
    fixing = run([*FASTFEAT, "fix-data-dir", data])
    note = f"one run; peak {fixing.megabytes:.0f} MB"
    yield Row(
        "fix-data-dir, a million shuffled utterances", fixing.cpu, "s CPU", peer, theirs, note
    )
    loading = run([sys.executable, "-c", _LOAD, data])
    note = f"one run; peak {loading.megabytes:.0f} MB"
    yield Row("Loading a data directory, a million utterances", loading.cpu, "s CPU", note=note)
