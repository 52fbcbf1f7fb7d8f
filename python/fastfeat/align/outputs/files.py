"""The files of `align_corpus`: one for each recording or a pair of CTM files, and the reports."""

import os
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from fastfeat._base import locations
from fastfeat._base.errors import FastfeatError, examples, warn
from fastfeat._base.output_dir import OutputDir
from fastfeat._base.textfile import encode, file_lines
from fastfeat.align.job import Output
from fastfeat.align.outputs import reports, subtitles, tiers
from fastfeat.align.outputs.ctm import CTM_FILES, recording_ctm
from fastfeat.align.outputs.folder import Piece, ResultWriter, is_same_corpus
from fastfeat.align.outputs.reports import Findings
from fastfeat.align.recordings import AlignedRecording, Recording
from fastfeat.corpus.sources import naming


class Format(NamedTuple):
    suffix: str
    spell: Callable[[AlignedRecording, Collection[str]], str]


CTM = "ctm"
FORMATS = {
    "textgrid": Format(".TextGrid", tiers.as_textgrid),
    "long_textgrid": Format(".TextGrid", tiers.as_textgrid),
    "short_textgrid": Format(".TextGrid", tiers.as_short_textgrid),
    "csv": Format(".csv", tiers.as_csv),
    "json": Format(".json", tiers.as_json),
    "srt": Format(".srt", subtitles.as_srt),
    "vtt": Format(".vtt", subtitles.as_vtt),
}


@dataclass(frozen=True)
class RecordingFiles(Output[Piece | Findings]):
    format: str
    extra_tiers: tuple[str, ...]
    only_file: str = ""  # The result's name, if OUT names one file and not a folder.

    def name_of(self, recording: Recording) -> str:
        return self.only_file or recording.stem + FORMATS[self.format].suffix

    def of_recording(self, aligned: AlignedRecording) -> list[Piece | Findings]:
        made: list[Piece | Findings] = [reports.findings_of(aligned)]
        if not aligned.turns:
            return made
        if self.format == CTM:
            pieces = recording_ctm(aligned)
            if self.only_file:
                pieces = [p._replace(name=self.only_file) for p in pieces if p.name == CTM_FILES[0]]
            made += pieces
        else:
            # Praat refuses a file that is not valid UTF-8, so stray bytes in labels are replaced.
            data = FORMATS[self.format].spell(aligned, self.extra_tiers).encode(errors="replace")
            made.append(Piece(self.name_of(aligned.recording), data))
        return made if self.only_file else [*made, reports.word_rows(aligned)]


def _has_same_words(out: OutputDir, name: str, data: bytes) -> bool:
    """Whether two TextGrids have the same words in audio of the same length."""
    from fastfeat.corpus.sources.transcripts.textgrid import parse_textgrid, read_textgrid

    try:
        grids = read_textgrid(out.path(name)), parse_textgrid(data.decode(), name)
    except FastfeatError:
        return False
    first, second = (
        (grid.end, [each.text for tier in grid.tiers[:1] for each in tier.annotations])
        for grid in grids
    )
    return first == second


def _is_same_corpus(out: OutputDir, notes: dict[str, Any]) -> bool:
    """Whether another job's notes are of this corpus and split, in whatever format."""
    is_same_part = notes.get("variant", [])[1:] == out.notes["variant"][1:]
    return is_same_part and is_same_corpus(notes, out.notes["corpus"])


def _recordings_of_others(out: OutputDir) -> set[str]:
    others = (notes for notes in out.manifest.notes.values() if not _is_same_corpus(out, notes))
    return {name for notes in others for name in notes.get("recordings", ())}


def may_replace(out: OutputDir, name: str, data: bytes) -> bool:
    """Whether no other corpus's result is lost if a file that another job wrote is replaced."""
    if name in reports.OF_THE_LATEST_RUN or name.endswith(f".{reports.GUESSED}"):
        return True
    if (notes := out.manifest.notes.get(out.owner(name) or "")) is None:
        # Release 0.2.0 did not note the corpus, so only the words can show that it is the same.
        return name.endswith(".TextGrid") and _has_same_words(out, name, data)
    if name == reports.WORDS and _recordings_of_others(out).isdisjoint(out.notes["recordings"]):
        return True  # The lines of other corpora are copied into the new file.
    return _is_same_corpus(out, notes)


def _carry_over(writer: ResultWriter, name: str, keys: Mapping[str, str], separator: str) -> None:
    """Add the earlier file's lines that start with one of the keys, each under its new key."""
    if keys and writer.out.owner(earlier := writer.name_for(name)):
        for _, line in file_lines(writer.out.path(earlier)):
            old, _, rest = line.partition(separator)
            if key := keys.get(old):
                writer.add(Piece(name, encode(f"{key}{separator}{rest}\n"), order=(encode(key),)))


def _keep_absent_folders(out: OutputDir, root: str, present: list[Recording]) -> dict[str, str]:
    """Keep the results of folders that are gone or empty, since they may just be unmounted.

    Return a map from their recordings' names in the earlier CTM files to those in the new ones.
    """
    earlier, folders = out.notes.get("folders", {}), defaultdict[str, dict[str, str]](dict)
    for each in present:
        folders[os.path.dirname(each.stem)][each.name] = each.ctm_name
    unused = {*earlier, *map(os.path.dirname, out.earlier)} - {"", *folders}
    absent = {each for each in unused if not locations.names_in(locations.join(root, each))}
    for name in out.earlier:
        if os.path.dirname(name) in absent:
            out.keep(name)
    taken, ctm_names = {each.ctm_name for each in present}, {}
    for folder in sorted(absent):
        for name, old in earlier.get(folder, {}).items():
            new = naming.as_id(f"{folder}/{old}") if old in taken else old
            folders[folder][name] = ctm_names[old] = new
            out.notes["recordings"].append(name)
    out.notes["folders"] = dict(folders)
    if absent:
        warn(
            f"The corpus no longer has audio in {examples(sorted(absent))}. The earlier results "
            f"stay in {out.folder}; remove them if you no longer want them."
        )
    return ctm_names


def keep_earlier_results(
    writer: ResultWriter,
    output: RecordingFiles,
    root: str | None,
    present: list[Recording],
    failed: list[Recording],
) -> None:
    """Keep the earlier results of recordings that fail now, and of folders that are absent.

    The lines of other corpora in words.tsv are kept too.
    """
    if output.only_file:
        return
    out = writer.out
    ctm_names = _keep_absent_folders(out, root, present) if root else {}
    listed = _recordings_of_others(out).union(out.notes["recordings"])
    names = listed.difference(each.name for each in present) | {each.name for each in failed}
    _carry_over(writer, reports.WORDS, {name: name for name in names}, "\t")
    if output.format == CTM:
        ctm_names |= {each.ctm_name: each.ctm_name for each in failed}
        for name in CTM_FILES:
            _carry_over(writer, name, ctm_names, " ")
    else:
        for recording in failed:
            out.keep(writer.name_for(output.name_of(recording)))
