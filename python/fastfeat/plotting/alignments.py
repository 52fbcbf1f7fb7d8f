"""Finds a recording's result among what `align` wrote, in any format, and the audio of a result."""

import csv
import io
import json
import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from fastfeat._base.errors import FileError, InputError
from fastfeat._base.output_dir import read_manifest
from fastfeat._base.textfile import read_text
from fastfeat.align.outputs.ctm import read_ctm
from fastfeat.align.results import Interval
from fastfeat.corpus.sources.transcripts.subtitles import read_srt, read_vtt
from fastfeat.corpus.sources.transcripts.textgrid import read_textgrid
from fastfeat.corpus.sources.walking import is_audio_name, suffix_of

Tiers = dict[str, list[Interval]]

_SUFFIXES = (".TextGrid", ".json", ".csv", ".vtt", ".srt")  # The most detailed first.


def is_result(path: Path) -> bool:
    """Whether it is a file or a folder that `align` wrote, and no corpus."""
    if path.is_dir():
        jobs = read_manifest(path).notes
        return any(job.startswith("align") for job in jobs) and "extract" not in jobs
    if (suffix := suffix_of(path.name)) in (".json", ".csv") and path.is_file():
        with open(path, "rb") as file:
            return file.read(11) in (b'{"start": 0', b"Begin,End,L")
    return suffix in (".textgrid", ".srt", ".vtt", ".ctm")


def _from_json(text: str) -> Tiers:
    return {
        name: [Interval(str(label), float(a), float(b)) for a, b, label in tier["entries"]]
        for name, tier in json.loads(text)["tiers"].items()
    }


def _from_csv(text: str) -> Tiers:
    rows, tiers = list(csv.DictReader(io.StringIO(text))), defaultdict(list)
    has_speakers = len({row["Speaker"] for row in rows}) > 1
    for row in rows:
        name = f"{row['Speaker']} - {row['Type']}" if has_speakers else row["Type"]
        tiers[name].append(Interval(row["Label"], float(row["Begin"]), float(row["End"])))
    return tiers


def _read_tiers(path: Path) -> Tiers:
    if (suffix := suffix_of(path.name)) == ".textgrid":
        tiers = read_textgrid(path).tiers
        return {tier.name: [Interval(*each) for each in tier.annotations] for tier in tiers}
    if suffix in (".srt", ".vtt"):
        cues = read_srt(str(path)) if suffix == ".srt" else read_vtt(str(path))
        return {"subtitles": [Interval(c.text, c.start, c.end) for c in cues if c.text.strip()]}
    text = read_text(path)
    try:
        return _from_json(text) if suffix == ".json" else _from_csv(text)
    except (ValueError, KeyError, TypeError, AttributeError, csv.Error) as error:
        raise InputError(f"{path} is not a result of align: {error!r}.") from None


def _from_ctm(folder: Path, name: str, ending: str = "") -> Tiers:
    paths = {kind: folder / f"{kind}{ending}.ctm" for kind in ("words", "phones")}
    tiers = {kind: read_ctm(path, name) for kind, path in paths.items() if path.is_file()}
    return tiers if any(tiers.values()) else {}


def names_of(audio: str) -> list[str]:
    """What a file's result may be called: its path from any folder above it, the longest first."""
    parts = Path(os.path.splitext(audio)[0]).parts[1:]
    return [joint.join(parts[first:]) for first in range(len(parts)) for joint in "/-"]


def _of_recording(place: Path, names: Sequence[str]) -> Tiers:
    if suffix_of(place.name) == ".ctm":
        found = (read_ctm(place, name) for name in names)
        return next(({place.stem: intervals} for intervals in found if intervals), {})
    if not place.is_dir():
        return _read_tiers(place)
    for name in names:
        paths = [place / f"{name}{suffix}" for suffix in _SUFFIXES]
        if path := next(filter(os.path.isfile, paths), None):
            return _read_tiers(path)
        if tiers := _from_ctm(place, name, "_recording") or _from_ctm(place, name):
            return tiers
    return {}


def find_tiers(place: Path, key: str, names: Sequence[str], start: float = 0.0) -> Tiers:
    """Those of the utterance `key`, which starts at `start` in a recording with one of `names`."""
    if not place.exists():
        raise FileError(f"{place}: there is no such result of align.")
    if start and place.is_dir() and (tiers := _from_ctm(place, key)):
        return tiers  # A lang directory's, which count from the utterance's start.
    if not (tiers := _of_recording(place, [key, *names])):
        raise InputError(f"{place} has no alignment of {key}; its reports may say why.")
    return {
        name: [Interval(label, a - start, b - start) for label, a, b in intervals]
        for name, intervals in tiers.items()
    }


def source_of(result: Path) -> tuple[str, str | None]:
    """The corpus or audio file that was aligned, and the name in it of a result that is a file."""
    result = Path(os.path.abspath(result))
    for folder in (result, *result.parents):
        manifest, name = read_manifest(folder), result.relative_to(folder)
        entry = manifest.files.get(name.as_posix())
        jobs = [entry.job] if entry else list(manifest.notes) if folder == result else []
        for job in reversed(jobs):
            places = (folder / each for each in manifest.notes.get(job, {}).get("corpus", ())[:2])
            if corpus := next(filter(os.path.exists, places), None):
                is_named = entry and corpus.suffix != result.suffix != ".ctm"
                stem = name.with_suffix("").as_posix() if is_named else None
                return str(corpus), stem and stem.removeprefix("textgrids/")
    beside = (each for each in result.parent.iterdir() if each.stem == result.stem)
    if audio := next((each for each in beside if is_audio_name(each.name)), None):
        return str(audio), None
    raise FileError(f"The audio of {result} is not known. Pass it, and this as `alignment`.")
