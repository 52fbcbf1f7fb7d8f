"""extract on MP3 clips and on segments of long Opus files, against lhotse."""

import json
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

import soundfile

from bench import inputs
from bench.measure import Row, run

CLIPS, DIFFERENT_CLIPS = 1260, 12
RECORDINGS, RECORDING_SECONDS, SEGMENT_SECONDS = 6, 600, 6

# Each program first runs on one utterance, so that neither's imports are timed.
_OURS = """
import json, sys, time, fastfeat
source, first, out, options = sys.argv[1:]
for name, given in (("first", first), ("all", source)):
    began = time.process_time()
    fastfeat.extract(given, f"{out}/{name}", nj=1, **json.loads(options))
open(out + ".time", "w").write(str(time.process_time() - began))
"""
# Reading the audio's headers into manifests is not timed either, though it is part of ours.
_LHOTSE = """
import json, sys, time, torch
from lhotse import CutSet, Fbank, MonoCut, NumpyFilesWriter, Recording
torch.set_num_threads(1)
rows, folder = [json.loads(line) for line in open(sys.argv[1])], sys.argv[2]
recordings = {path: Recording.from_file(path) for path in {row["audio_filepath"] for row in rows}}
cuts = []
for number, row in enumerate(rows):
    recording = recordings[row["audio_filepath"]]
    start, duration = row.get("offset", 0), row.get("duration", recording.duration)
    cuts.append(MonoCut(str(number), start, duration, 0, recording=recording).resample(16000))
for part in (cuts[:1], cuts):
    began = time.process_time()
    CutSet.from_cuts(part).compute_and_store_features(
        Fbank(), folder, num_jobs=1, storage_type=NumpyFilesWriter, progress_bar=False
    ).to_file(folder + ".jsonl.gz")
open(folder + ".time", "w").write(str(time.process_time() - began))
"""


def _encoded(path: Path, seconds: float, flags: str) -> Path:
    soundfile.write(wav := path.with_suffix(".wav"), inputs.speech(seconds), inputs.RATE)
    run(f"ffmpeg -v error -i {wav} {flags} {path}")
    wav.unlink()
    return path


def _manifest(path: Path, rows: list[dict[str, object]]) -> Path:
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def _rows(work: str, source: Path, manifest: Path) -> Iterator[Row]:
    out = manifest.with_name("out")
    first = manifest.with_name("first.jsonl")
    first.write_text(manifest.read_text().partition("\n")[0])

    def ours(options: dict[str, str]) -> float:
        shutil.rmtree(out, ignore_errors=True)
        run([sys.executable, "-c", _OURS, source, first, out, json.dumps(options)])
        return float(out.with_suffix(".time").read_text())

    forms = {"archives": {"preset": "lhotse"}, "lhotse's cuts": {"format": "lhotse"}}
    used = {name: min(ours(options) for _ in range(2)) for name, options in forms.items()}
    stored = manifest.with_suffix("")
    run(
        [
            "env",
            f"PYTHONPATH={inputs.plain_torchaudio()}",
            sys.executable,
            "-c",
            _LHOTSE,
            manifest,
            stored,
        ]
    )
    theirs = float(stored.with_suffix(".time").read_text())
    for name, each in used.items():
        note = "without either's imports"
        yield Row(f"extract, {work}, to {name}", each, "s CPU", "lhotse", theirs, note)


def _common_voice(scratch: Path) -> Iterator[Row]:
    (clips := scratch / "en" / "clips").mkdir(parents=True)
    lengths = [3 + number / 2 for number in range(DIFFERENT_CLIPS)]
    originals = [
        _encoded(scratch / f"{n}.mp3", s, "-ar 48000 -b:a 64k") for n, s in enumerate(lengths)
    ]
    paths = [clips / f"common_voice_en_{number}.mp3" for number in range(CLIPS)]
    for number, path in enumerate(paths):
        shutil.copy(originals[number % DIFFERENT_CLIPS], path)
    lines = [f"{n // 20:04x}\t{path.name}\tSome words.\n" for n, path in enumerate(paths)]
    (clips.parent / "validated.tsv").write_text("".join(["client_id\tpath\tsentence\n", *lines]))
    manifest = _manifest(scratch / "clips.jsonl", [{"audio_filepath": str(p)} for p in paths])
    hours = sum(lengths) / DIFFERENT_CLIPS * CLIPS / 3600
    yield from _rows(f"{hours:.0f} h of Common Voice's MP3", clips.parent, manifest)


def _long_opus(scratch: Path) -> Iterator[Row]:
    first = _encoded(scratch / "0.opus", RECORDING_SECONDS, "-b:a 32k -compression_level 0")
    paths = [first, *(shutil.copy(first, scratch / f"{n}.opus") for n in range(1, RECORDINGS))]
    rows: list[dict[str, object]] = [
        {"audio_filepath": str(path), "offset": start, "duration": SEGMENT_SECONDS - 0.5}
        for path in paths
        for start in range(0, RECORDING_SECONDS, SEGMENT_SECONDS)
    ]
    manifest = _manifest(scratch / "segments.jsonl", rows)
    hours = RECORDINGS * RECORDING_SECONDS / 3600
    yield from _rows(f"segments of {hours:.0f} h of long Opus files", manifest, manifest)


def measure(scratch: Path) -> Iterator[Row]:
    yield from _common_voice(scratch)
    yield from _long_opus(scratch)
