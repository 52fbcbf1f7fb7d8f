"""align as a whole process, against Kaldi, on the digits of the reference data."""

import math
import os
import random
import shutil
import struct
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import fastfeat
from bench import inputs
from bench.measure import FASTFEAT, Row, Usage, race_processes, run
from fastfeat.datadir.layout import read_table_file
from fastfeat.lexicon.fst import ARC, parse_fst

TABLES = ("utt2spk", "text", "feats.scp", "cmvn.scp")


def _repeat(digits: Path, folder: Path, hours: float) -> Path:
    """The digits' utterances, under new ids, until they last this long."""
    source = digits / "golden/data"
    seconds = sum(map(float, read_table_file(source / "utt2dur").values()))
    folder.mkdir()
    for name in TABLES:
        table = read_table_file(source / name)
        lines = [
            f"c{copy:04}{key} {f'c{copy:04}' * (name == 'utt2spk')}{rest}\n"
            for copy in range(math.ceil(hours * 3600 / seconds))
            for key, rest in table.items()
        ]
        (folder / name).write_text("".join(lines))
    return folder


def _ours(digits: Path, data: Path, lang: Path | str = "data/lang") -> Usage:
    return run([*FASTFEAT, "align", "--nj=1", data, lang, "exp/tri1", data / "out"], cwd=digits)


def _kaldi(digits: Path, data: Path) -> Usage:
    words = read_table_file(digits / "data/lang/words.txt")
    lines = [
        " ".join([key, *(words.get(word, words["<UNK>"]) for word in text.split())]) + "\n"
        for key, text in read_table_file(data / "text").items()
    ]
    (data / "text.int").write_text("".join(lines))
    features = (
        f"ark,s,cs:apply-cmvn --utt2spk=ark:{data}/utt2spk scp:{data}/cmvn.scp "
        f"scp:{data}/feats.scp ark:- | add-deltas ark:- ark:- |"
    )
    return run(
        "compile-train-graphs --read-disambig-syms=data/lang/phones/disambig.int exp/tri1/tree "
        f"exp/tri1/final.mdl data/lang/L.fst ark:{data}/text.int ark:- | "
        "gmm-align-compiled --transition-scale=1.0 --acoustic-scale=0.1 --self-loop-scale=0.1 "
        f"--beam=10 --retry-beam=40 exp/tri1/final.mdl ark:- '{features}' ark:{data}/kaldi.ali",
        cwd=digits,
    )


def _large_lang(digits: Path, folder: Path, extra_words: int) -> Path:
    """The digits' lexicon with made-up words of six phones added."""
    shutil.copytree(digits / "data/lang", folder, copy_function=shutil.copyfile)
    data = (folder / "L.fst").read_bytes()
    fst, choose = parse_fst(data, {}, {}), random.Random(0).choice
    states = [fst.arcs[fst.sources == state].tolist() for state in range(len(fst.final_costs))]
    hub = int(fst.sources[fst.arcs["output"] > 0][0])
    phones, first = sorted(set(fst.arcs["input"].tolist()) - {0}), 1000
    for word in range(first, first + extra_words):
        states[hub].append((choose(phones), word, 0, len(states)))
        for left in range(5, 0, -1):
            states.append([(choose(phones), 0, 0, len(states) + 1 if left > 1 else hub)])
    finals = [*fst.final_costs, *[math.inf] * (len(states) - len(fst.final_costs))]
    with (folder / "L.fst").open("wb") as file:
        file.write(data[:42] + struct.pack("<qqq", fst.start, len(states), 0))
        for final, arcs in zip(finals, states, strict=True):
            file.write(struct.pack("<fq", final, len(arcs)) + np.array(arcs, ARC).tobytes())
    with (folder / "words.txt").open("a") as file:
        file.writelines(f"word{word} {word}\n" for word in range(first, first + extra_words))
    return folder


def _one_long_utterance(digits: Path, folder: Path, minutes: int) -> Path:
    source = digits / "golden/data"
    text, index = read_table_file(source / "text"), read_table_file(source / "feats.scp")
    keys = [key for key in text if key.startswith("yweweler-a1")]
    folder.mkdir()
    (folder / "parts.scp").write_text("".join(f"{key} {digits}/{index[key]}\n" for key in keys))
    features = np.concatenate([part for _, part in fastfeat.read_table(f"scp:{folder}/parts.scp")])
    copies = math.ceil(minutes * 6000 / len(features))
    with fastfeat.write_table(f"ark,scp:{folder}/feats.ark,{folder}/feats.scp") as archive:
        archive["long"] = np.tile(features, (copies, 1))
    (folder / "text").write_text(" ".join(["long", *[text[key] for key in keys] * copies]) + "\n")
    (folder / "utt2spk").write_text("long long\n")
    return folder


def _serial_share(digits: Path, data: Path) -> float:
    tool = [sys.executable, digits.parent / "tools/serial_share.py"]
    command = [*FASTFEAT, "align", "--nj=2", data, "data/lang", "exp/tri1", data / "out"]
    done = subprocess.run([*tool, *command], cwd=digits, capture_output=True, text=True, check=True)
    return float(done.stdout.split()[0])


def measure(scratch: Path, hours: float = 3) -> Iterator[Row]:
    inputs.require_kaldi()
    digits = Path(os.environ.get("FASTFEAT_SHARED", ""), "digits").absolute()
    if not digits.is_dir():
        raise SystemExit("Set FASTFEAT_SHARED to the folder of reference data.")
    data = _repeat(digits, scratch / "usual", hours)
    large = _large_lang(digits, scratch / "lang", 200_000)
    used = race_processes(
        {
            "ours": lambda: _ours(digits, data),
            "kaldi": lambda: _kaldi(digits, data),
            "large": lambda: _ours(digits, data, large),
        },
        rounds=3,
    )
    work, usual = f"align, {hours:g} h", used["ours"]
    yield Row(
        work, usual.cpu, "s CPU", "Kaldi", used["kaldi"].cpu, f"peak {usual.megabytes:.0f} MB"
    )
    yield Row(f"{work}, 200,000-word lexicon", used["large"].cpu, "s CPU")
    more = _repeat(digits, scratch / "tenfold", 10 * hours)
    tenfold = _ours(digits, more)
    note = f"one run; {tenfold.cpu / usual.cpu:.1f}x the time; peak {tenfold.megabytes:.0f} MB"
    yield Row(f"align, {10 * hours:g} h", tenfold.cpu, "s CPU", note=note)
    if shutil.which("py-spy"):
        share = 100 * _serial_share(digits, more)
        yield Row(f"Serial share of align, {10 * hours:g} h", share, "%", note="one run")
    long = _ours(digits, _one_long_utterance(digits, scratch / "long", 30))
    note = f"one run; peak {long.megabytes:.0f} MB"
    yield Row("align, one 30-minute utterance", long.cpu, "s CPU", note=note)
