"""make-mfcc and fix-data-dir as whole processes, against Kaldi."""

import os
import random
import shutil
import time
from collections.abc import Iterator
from pathlib import Path

import soundfile

import fastfeat
from bench import inputs
from bench.measure import FASTFEAT, Row, Usage, race_processes, run

HOURS = 5


def _data_dir(folder: Path, **tables: dict[str, str]) -> Path:
    folder.mkdir()
    keys = tables.get("segments", tables["wav"])
    tables["utt2spk"] = {key: key.partition("-")[0] for key in keys}
    for name, table in tables.items():
        lines = "".join(f"{key} {value}\n" for key, value in table.items())
        (folder / ("wav.scp" if name == "wav" else name)).write_text(lines)
    return folder


def _write_audio(path: Path, seconds: float, start: int) -> str:
    soundfile.write(path, inputs.speech(seconds, start), inputs.RATE)
    return str(path)


def _short_files(scratch: Path, suffix: str) -> dict[str, str]:
    lengths, total, files = random.Random(0), 0.0, {}
    while total < HOURS * 3600:
        number, seconds = len(files), lengths.uniform(2, 10)
        path = scratch / f"{number}.{suffix}"
        files[f"s{number // 50:03}-{number:05}"] = _write_audio(path, seconds, number * 7919)
        total += seconds
    return files


def _ours(data: Path, *flags: str, nj: int = 1) -> Usage:
    shutil.rmtree(data / "data", ignore_errors=True)  # Or it would resume.
    return run([*FASTFEAT, "make-mfcc", "--mfcc-config=", f"--nj={nj}", *flags, data])


def _kaldi(data: Path, *flags: str) -> Usage:
    source = f"scp:{data}/wav.scp"
    cut = f"extract-segments {source} {data}/segments ark:- | " * (data / "segments").exists()
    return run(
        f"{cut}compute-mfcc-feats {' '.join(flags)} {'ark:-' if cut else source} ark:- | "
        f"copy-feats --compress=true ark:- ark,scp:{data}/kaldi.ark,{data}/kaldi.scp"
    )


def _against_kaldi(work: str, data: Path, *flags: str) -> Row:
    used = race_processes(
        {"ours": lambda: _ours(data, *flags), "kaldi": lambda: _kaldi(data, *flags)}
    )
    ours = used["ours"]
    return Row(work, ours.cpu, "s CPU", "Kaldi", used["kaldi"].cpu, f"peak {ours.megabytes:.0f} MB")


def _wav(scratch: Path) -> Iterator[Row]:
    files = _short_files(scratch, "wav")
    data = _data_dir(scratch / "wav", wav=files)
    yield _against_kaldi(f"make-mfcc, {HOURS} h of WAV", data)
    yield _against_kaldi(f"make-mfcc, {HOURS} h of WAV, dither 0", data, "--dither=0")
    used = race_processes({str(nj): lambda nj=nj: _ours(data, nj=nj) for nj in (1, 2)})
    yield Row(
        f"make-mfcc, {HOURS} h of WAV, two cores", used["2"].wall, "s", "one core", used["1"].wall
    )
    tenfold = {f"c{copy}{key}": path for copy in range(10) for key, path in files.items()}
    ours = _ours(_data_dir(scratch / "tenfold", wav=tenfold))
    note = f"{ours.cpu / used['1'].cpu:.1f}x the time of {HOURS} h; peak {ours.megabytes:.0f} MB"
    yield Row(f"make-mfcc, {10 * HOURS} h of WAV", ours.cpu, "s CPU", note=note)


def _flac(scratch: Path) -> Iterator[Row]:
    files = _short_files(scratch, "flac")
    data = _data_dir(scratch / "flac", wav=files)
    pipes = _data_dir(
        scratch / "pipes", wav={k: f"flac -cds {path} |" for k, path in files.items()}
    )
    ours, began = _ours(data), time.process_time()
    for path in files.values():
        fastfeat.read_audio(path)
    note = f"{(time.process_time() - began) / ours.cpu:.0%} of it is decoding"
    yield Row(f"make-mfcc, {HOURS} h of FLAC", ours.cpu, "s CPU", "Kaldi", _kaldi(pipes).cpu, note)


def _long_recordings(scratch: Path) -> Iterator[Row]:
    wav = {f"r{n:02}": _write_audio(scratch / f"r{n}.wav", 600, n * 7919) for n in range(6 * HOURS)}
    segments = {f"{r}-{at:03}": f"{r} {at} {at + 6}" for r in wav for at in range(0, 600, 6)}
    data = _data_dir(scratch / "segments", wav=wav, segments=segments)
    yield _against_kaldi(f"make-mfcc, {HOURS} h in segments", data)

    seconds = 3 * 3600
    ours = _ours(_data_dir(scratch / "one", wav={"a": _write_audio(scratch / "a.wav", seconds, 0)}))
    needed = seconds * (inputs.RATE * 2 + 100 * 13 * 4) / 2**20
    note = f"peak {ours.megabytes:.0f} MB; its samples and features are {needed:.0f} MB"
    yield Row("make-mfcc, one 3 h recording", ours.cpu, "s CPU", note=note)


def _repair(scratch: Path) -> Iterator[Row]:
    keys = [f"s{number // 200:04}-{number:07}" for number in range(1_000_000)]
    random.Random(0).shuffle(keys)
    text = dict.fromkeys(keys[1000:], "some words of an ordinary length for one utterance")
    data = _data_dir(scratch / "million", wav={key: f"/audio/{key}.wav" for key in keys}, text=text)
    theirs = None
    # conda-forge's Kaldi has no scripts, so this peer needs a checkout.
    if root := os.environ.get("KALDI_ROOT"):
        copy = shutil.copytree(data, scratch / "million-copy")
        theirs = run(["utils/fix_data_dir.sh", copy], cwd=Path(root, "egs/wsj/s5")).wall
    ours = run([*FASTFEAT, "fix-data-dir", data])
    note = f"peak {ours.megabytes:.0f} MB"
    yield Row(
        "fix-data-dir, a million utterances", ours.wall, "s", "Kaldi" * bool(root), theirs, note
    )


def measure(scratch: Path) -> Iterator[Row]:
    inputs.require_kaldi()
    for part in (_wav, _flac, _long_recordings, _repair):
        (folder := scratch / part.__name__).mkdir()
        yield from part(folder)
        shutil.rmtree(folder)
