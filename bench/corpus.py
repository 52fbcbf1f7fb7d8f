"""make-mfcc, extract and make-cmvn as whole processes, against Kaldi and against each other."""

import os
import random
import shlex
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import soundfile

import fastfeat
from bench import inputs
from bench.measure import FASTFEAT, Row, Usage, race_processes, run

HOURS = 5
# For some rows the files are listed this many times, so that start-up counts for less.
REPEATS, MOST_REPEATS = 2, 4
PERTURBED_HOURS = 1
LONG_HOURS = 4
# Kaldi starts at once and takes minutes, so it gets every tenth file, and its time is scaled.
KALDI_STEP = 10

_SAMPLES_A_SECOND = 250


def _data_dir(folder: Path, **tables: dict[str, str]) -> Path:
    folder.mkdir()
    keys = tables.get("segments", tables["wav"])
    tables["utt2spk"] = {key: key.partition("-")[0] for key in keys}
    for name, table in tables.items():
        lines = "".join(f"{key} {value}\n" for key, value in table.items())
        (folder / ("wav.scp" if name == "wav" else name)).write_text(lines)
    return folder


def _short_files(scratch: Path, suffix: str, hours: float) -> dict[str, str]:
    lengths, total, files = random.Random(0), 0.0, {}
    while total < hours * 3600:
        number, seconds = len(files), lengths.uniform(2, 10)
        path = scratch / f"{number}.{suffix}"
        soundfile.write(path, inputs.speech(seconds, number * 7919), inputs.RATE)
        files[f"s{number // 50:03}-{number:05}"] = str(path)
        total += seconds
    return files


def _repeated(files: dict[str, str], times: int) -> dict[str, str]:
    return {f"c{copy}{key}": path for copy in range(times) for key, path in files.items()}


def _afresh(data: Path, *flags: str, nj: int = 1, kind: str = "mfcc") -> list[str]:
    """The command, with nothing left for it to resume."""
    for folder in ("data", ".backup", ".fastfeat"):
        shutil.rmtree(data / folder, ignore_errors=True)
    for name in ("feats.scp", "utt2dur", "utt2num_frames"):
        (data / name).unlink(missing_ok=True)
    return [*FASTFEAT, f"make-{kind}", f"--{kind}-config=", f"--nj={nj}", *flags, str(data)]


def _extract(source: Path, *flags: str) -> Usage:
    shutil.rmtree(out := source.with_name("out"), ignore_errors=True)
    return run([*FASTFEAT, "extract", "--nj=1", *flags, source, out])


def _kaldi(data: Path, *flags: str) -> Usage:
    lines = (data / "wav.scp").read_text().splitlines(keepends=True)
    (data / "part.scp").write_text("".join(part := lines[::KALDI_STEP]))
    used = run(
        f"compute-mfcc-feats {' '.join(flags)} scp:{data}/part.scp ark:- | "
        f"copy-feats --compress=true ark:- ark,scp:{data}/kaldi.ark,{data}/kaldi.scp"
    )
    return used._replace(cpu=used.cpu * len(lines) / len(part))


def _row(work: str, ours: Usage, peer: str, theirs: Usage) -> Row:
    return Row(work, ours.cpu, "s CPU", peer, theirs.cpu, f"peak {ours.megabytes:.0f} MB")


def _once_against(work: str, ours: Usage, peer: str, theirs: Usage) -> Row:
    row = _row(work, ours, peer, theirs)
    return row._replace(note=f"{row.note}; the peer's time is scaled from a tenth of the files")


def _race(work: str, ours: Callable[[], Usage], peer: str, theirs: Callable[[], Usage]) -> Row:
    used = race_processes({"ours": ours, "theirs": theirs}, rounds=3)
    return _row(work, used["ours"], peer, used["theirs"])


def _median(ours: Callable[[], Usage]) -> Usage:
    return race_processes({"ours": ours}, rounds=3)["ours"]


def _against_kaldi(work: str, data: Path, *flags: str) -> Row:
    ours = _median(lambda: run(_afresh(data, *flags)))
    return _once_against(work, ours, "Kaldi", _kaldi(data, *flags))


def _against_make_fbank(audio: str, data: Path) -> Row:
    return _race(
        f"extract, with CMVN, {audio}",
        lambda: _extract(data, "--feature-type=fbank", "--compress", "--num-mel-bins=80"),
        "make-fbank",
        lambda: run(_afresh(data, "--num-mel-bins=80", kind="fbank")),
    )


def _against_the_kernel(work: str, data: Path, hours: float) -> Row:
    mfcc, samples = fastfeat.Mfcc(dither=0), inputs.speech(30)

    def kernel() -> Usage:
        began = time.process_time()
        for _ in range(round(hours * 3600 / 30)):
            mfcc(samples)
        return Usage(time.process_time() - began, 0, 0)

    return _race(work, lambda: run(_afresh(data, "--dither=0")), "the kernel alone", kernel)


def _two_cores(work: str, data: Path, second: Path) -> Row:
    def side_by_side() -> Usage:
        return run(f"{shlex.join(_afresh(data))} & {shlex.join(_afresh(second))}; wait $!")

    used = race_processes({"ours": lambda: run(_afresh(data, nj=2)), "two": side_by_side}, rounds=3)
    return Row(work, used["ours"].wall, "s", "half of two runs at once", used["two"].wall / 2)


def serial_share(work: str, command: list[str]) -> Iterator[Row]:
    """The time for which the driver holds Python's lock, less imports, over all its CPU time."""
    if not shutil.which("py-spy"):
        return
    with tempfile.TemporaryDirectory() as folder:
        stacks = Path(folder, "stacks")
        flags = f"record --gil --nonblocking --rate {_SAMPLES_A_SECOND} --format raw".split()
        driver = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        spy = ["py-spy", *flags, "--output", stacks, "--pid", str(driver.pid)]
        with subprocess.Popen(spy, stdout=subprocess.DEVNULL):
            _, status, use = os.wait4(driver.pid, 0)
        driver.returncode = os.waitstatus_to_exitcode(status)
        if driver.returncode:
            raise SystemExit(f"{command} failed")
        lines = stacks.read_text().splitlines()
    samples = sum(int(line.rpartition(" ")[2]) for line in lines if "importlib._boot" not in line)
    share = samples / _SAMPLES_A_SECOND / (use.ru_utime + use.ru_stime)
    yield Row(work, 100 * share, "%", note="one run")


def _wav(scratch: Path) -> Iterator[Row]:
    files = _short_files(scratch, "wav", HOURS)
    data, label = _data_dir(scratch / "wav", wav=files), f"make-mfcc, {HOURS} h of WAV"
    yield _against_kaldi(label, data)
    yield _against_kaldi(f"{label}, dither 0", data, "--dither=0")

    many = _data_dir(scratch / "many", wav=_repeated(files, REPEATS))
    label = f"{REPEATS * HOURS} h of WAV"
    yield _against_the_kernel(f"make-mfcc, {label}, dither 0", many, REPEATS * HOURS)
    yield _race(
        f"make-cmvn, {label}",
        lambda: run([*FASTFEAT, "make-cmvn", "--nj=1", many]),
        "Kaldi",
        lambda: run(
            f"awk '{{own[$2] = own[$2] \" \" $1}} END {{for (s in own) print s own[s]}}' "
            f"{many}/utt2spk | sort | compute-cmvn-stats --spk2utt=ark:- "
            f"scp:{many}/feats.scp ark:{many}/kaldi_cmvn.ark"
        ),
    )
    yield _against_make_fbank(label, many)

    wav = _repeated(files, MOST_REPEATS)
    most, second = (_data_dir(scratch / name, wav=wav) for name in ("most", "second"))
    label = f"make-mfcc --nj 2, {MOST_REPEATS * HOURS} h of WAV"
    yield _two_cores(label, most, second)
    yield from serial_share(f"Serial share of {label}", _afresh(most, nj=2))


def _flac(scratch: Path) -> Iterator[Row]:
    files = _short_files(scratch, "flac", HOURS)
    lines = {key: f"flac -c -d -s {path} |" for key, path in files.items()}
    paths, pipes = _data_dir(scratch / "paths", wav=files), _data_dir(scratch / "pipes", wav=lines)
    kaldi = _kaldi(pipes)
    for name, data in (("paths", paths), ("Kaldi's lines", pipes)):
        ours = _median(lambda data=data: run(_afresh(data)))
        yield _once_against(f"make-mfcc, {HOURS} h of FLAC, from {name}", ours, "Kaldi", kaldi)


def _perturbed(scratch: Path) -> Iterator[Row]:
    files = _short_files(scratch, "wav", PERTURBED_HOURS)
    copies = files | {
        f"sp{speed}-{key}": f"sox -t wav {path} -t wav - speed {speed} |"
        for speed in (0.9, 1.1)
        for key, path in files.items()
    }
    data = _data_dir(scratch / "plain", wav=files)
    ours = _median(lambda: _extract(data, "--compress", "--speed=0.9,1.0,1.1"))
    kaldi = _kaldi(_data_dir(scratch / "pipes", wav=copies))
    work = f"extract at three speeds, {PERTURBED_HOURS} h of WAV"
    yield _once_against(work, ours, "Kaldi and sox", kaldi)


def _long_recording(scratch: Path) -> Iterator[Row]:
    path, seconds = scratch / "long.wav", int(LONG_HOURS * 3600)
    with soundfile.SoundFile(path, "w", inputs.RATE, 1) as file:
        for start in range(0, seconds, 600):
            file.write(inputs.speech(600, start))
    segments = {f"r-{at:05}": f"r {at} {at + 6}" for at in range(0, seconds, 6)}
    data = _data_dir(scratch / "segments", wav={"r": str(path)}, segments=segments)
    used = race_processes({str(nj): lambda nj=nj: run(_afresh(data, nj=nj)) for nj in (1, 2)}, 3)
    label = f"make-mfcc, one file of {LONG_HOURS} h"
    note = f"peak {used['1'].megabytes:.0f} MB a process"
    yield Row(f"{label} in segments, --nj 2", used["2"].wall, "s", "--nj 1", used["1"].wall, note)

    ours = run(_afresh(_data_dir(scratch / "whole", wav={"r": str(path)})))
    note = f"peak {ours.megabytes:.0f} MB, with {seconds * 100 * 13 * 4 / 2**20:.0f} MB of features"
    yield Row(f"{label} as one utterance", ours.cpu, "s CPU", note=f"{note}; one run")


def measure(scratch: Path) -> Iterator[Row]:
    inputs.require_kaldi()
    for part in (_wav, _flac, _perturbed, _long_recording):
        (folder := scratch / part.__name__).mkdir()
        yield from part(folder)
        shutil.rmtree(folder)
