"""Pitch, PLP and voice activity: tool against tool, as whole processes with default options."""

import random
from collections.abc import Iterator
from pathlib import Path

import fastfeat
from bench import inputs
from bench.measure import FASTFEAT, Row, race, race_processes, run, set_label, wide_sets


def _write_audio(path: Path, seconds: list[float]) -> str:
    with fastfeat.write_table(f"ark:{path}") as archive:
        for number, each in enumerate(seconds):
            archive[f"u{number:05}"] = fastfeat.Audio(
                inputs.speech(each, number * 7919), inputs.RATE
            )
    return f"ark:{path}"


def _sentences(path: Path, hours: float) -> str:
    lengths = random.Random(0)
    return _write_audio(path, [lengths.uniform(4, 20) for _ in range(round(hours * 300))])


def _against_kaldi(tool: str, work: str, source: str, sets: list[str]) -> Iterator[Row]:
    words = [tool, source, "ark:/dev/null"]
    commands = {name: ["env", f"FASTFEAT_ISA={name}", *FASTFEAT, *words] for name in sets}
    runs = {name: lambda command=command: run(command) for name, command in commands.items()}
    used = race_processes({**runs, "Kaldi": lambda: run(words)}, rounds=3)
    for name in sets:
        ours, theirs = used[name], used["Kaldi"]
        note = f"peak {ours.megabytes:,.0f} MB; Kaldi {theirs.megabytes:,.0f} MB"
        label = f"{tool}, {work}{set_label(name)}"
        yield Row(label, ours.cpu, "s CPU", "Kaldi", theirs.cpu, note)


def _one_long_utterance(scratch: Path, hours: float) -> Row:
    tool = "compute-and-process-kaldi-pitch-feats"
    source = _write_audio(scratch / "long.ark", [hours * 3600])
    used = run([*FASTFEAT, tool, source, "ark:/dev/null"])
    work = f"{tool}, {hours:g} h in one utterance"
    return Row(work, used.megabytes, "MB", note=f"peak memory; {used.cpu:.2f} s CPU")


def _in_memory() -> Iterator[Row]:
    samples = inputs.speech(30)
    extractors = {"pitch": fastfeat.Pitch(), "PLP": fastfeat.Plp(), "VAD": fastfeat.Vad()}
    times = race({name: lambda each=each: each(samples) for name, each in extractors.items()})
    for name, extractor in extractors.items():
        yield Row(
            f"{name}, 30 s", times[name] * 1e9 / extractor.num_frames(len(samples)), "ns/frame"
        )


def measure(scratch: Path, hours: float = 1) -> Iterator[Row]:
    inputs.require_kaldi()
    yield from _in_memory()
    source = _sentences(scratch / "short.ark", hours)
    yield from _against_kaldi("compute-kaldi-pitch-feats", f"{hours:g} h", source, wide_sets())
    source = _sentences(scratch / "short.ark", 3 * hours)
    yield from _against_kaldi("compute-plp-feats", f"{3 * hours:g} h", source, [fastfeat.isa()])
    yield _one_long_utterance(scratch, hours)
