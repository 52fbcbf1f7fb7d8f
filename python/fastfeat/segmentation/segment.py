"""`segment`: from long recordings and their text to a manifest of sentences, and their clips."""

import contextlib
import json
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from fastfeat._base import files
from fastfeat._base.declared import Options, option, options_of, require
from fastfeat._base.errors import FileError, InputError, examples
from fastfeat._base.output_dir import OutputDir
from fastfeat._base.pickling import public
from fastfeat._base.textfile import StrPath, encode, table_text
from fastfeat.align.job import Output
from fastfeat.align.outputs.folder import is_same_corpus, places_of
from fastfeat.align.outputs.reports import GUESSED
from fastfeat.align.recordings import AlignedRecording, start_of
from fastfeat.align.results import Interval
from fastfeat.align.with_dictionary import CorpusAlignment, has_transcript
from fastfeat.corpus import shards
from fastfeat.corpus.decode import Access, Excerpt, Failures, map_excerpts
from fastfeat.corpus.feature_store import TarFeatures
from fastfeat.corpus.records import Utterance
from fastfeat.corpus.runner import Progress, Runner
from fastfeat.features.resampler import resample
from fastfeat.io.audio.segments import Segment
from fastfeat.io.audio.wav import encode_wav
from fastfeat.lexicon.dictionary import format_dictionary
from fastfeat.segmentation.cutting import (
    UNSAID,
    CuttingOptions,
    Dropped,
    Sentence,
    cut_recording,
    phone_durations,
)

if TYPE_CHECKING:
    from concurrent.futures import Executor

MANIFEST, DROPPED, CLIPS = "segments.jsonl", "dropped.tsv", "clips"
FAILED = "failed"  # A reason, beside those of `cutting`.


@dataclass(frozen=True, kw_only=True, repr=False)
class SegmentOptions(Options):
    """How recordings are cut, and what is written of each segment."""

    max_seconds: float = option(15.0, "The longest segment. Longer sentences are cut at clauses.")
    min_confidence: float = option(0.05, "Words with a lower confidence, from 0 to 1, are dropped.")
    clips: bool = option(False, "Write each segment as a mono 16-bit WAV file in OUT/clips.")
    sample_rate: int = option(0, "If not 0, the rate of the clips and of the hop, in Hz.")
    hop_length: int = option(0, "If not 0, add phones and durations, in frames of so many samples.")
    overwrite: bool = option(False, "Replace segments in OUT that this run would not make again.")

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.max_seconds >= 1, "max_seconds", self.max_seconds, "1 or more")
        least, rate, hop = self.min_confidence, self.sample_rate, self.hop_length
        require(0 <= least <= 1, "min_confidence", least, "from 0 to 1")
        require(rate == 0 or 1000 <= rate <= 384_000, "sample_rate", rate, "from 1000 to 384000")
        require(0 <= hop <= 4096, "hop_length", hop, "from 0 to 4096")


@public
@dataclass(frozen=True)
class SegmentationReport:
    """What `segment` kept, and what it dropped."""

    manifest: Path
    segments: int
    seconds: float
    words: int
    dropped_words: dict[str, int]
    """For each reason: unsaid, doubtful, overlapped, near a fault, too long or failed."""
    dropped_seconds: dict[str, float]
    """For each of those, and for untyped speech."""
    failed: dict[str, str]
    """The cause for each recording that gave an error or has no transcript."""


class _Kept(NamedTuple):
    name: str  # Of the recording.
    clip: str  # Where its clip would go in the output folder.
    utterance: Utterance  # With the segment's own id, text and times.
    words: int
    confidence: float
    phones: list[Interval]


class _Lost(NamedTuple):
    name: str
    what: Dropped


class _Rendered(NamedTuple):
    """A segment's line of the manifest, and its clip if one was staged."""

    row: dict[str, Any]
    staged: tuple[Path, files.Content] | None = None


@dataclass(frozen=True)
class _Cutter(Output[_Kept | _Lost]):
    options: SegmentOptions

    def of_recording(self, aligned: AlignedRecording) -> list[_Kept | _Lost]:
        recording = aligned.recording
        limits = CuttingOptions(self.options.max_seconds, self.options.min_confidence)
        pieces = cut_recording(aligned, limits)
        for utterance, cause in aligned.failed:
            start, words = start_of(utterance), len((utterance.text or "").split())
            pieces.append(Dropped(start, start, FAILED, cause, words))
        found: list[_Kept | _Lost] = [
            _Lost(recording.name, each) for each in pieces if isinstance(each, Dropped)
        ]
        for number, each in enumerate((p for p in pieces if isinstance(p, Sentence)), 1):
            whole = each.turn.utterance
            channel = whole.segment.channel if whole.segment else None
            times = Segment(whole.recording, round(each.start, 3), round(each.end, 3), channel)
            key = f"{recording.ctm_name}-{number:05}"
            own = Utterance(key, whole.audio, each.turn.speaker, each.text, times)
            clip = f"{CLIPS}/{files.file_name_for(key)}.wav"
            phones = each.phones if self.options.hop_length else []
            found.append(_Kept(recording.name, clip, own, each.words, each.confidence, phones))
        return found


def _is_plain_file(utterance: Utterance) -> bool:
    return type(utterance.audio) is str and os.path.isfile(utterance.audio)


def _row(kept: _Kept) -> dict[str, Any]:
    utterance = kept.utterance
    assert utterance.segment
    _, start, end, channel = utterance.segment
    return {
        "id": utterance.key,
        "audio_filepath": os.path.abspath(utterance.entry),
        "offset": start,
        "duration": round(end - start, 3),
        "text": utterance.text,
        "speaker": utterance.speaker,
        "confidence": round(kept.confidence, 3),
        **({} if channel is None else {"channel": channel}),
    }


class _Renderer(NamedTuple):
    """For segments whose lines depend on the samples: with clips, or with whole frames."""

    options: SegmentOptions
    pause: str  # The model's name for silence.
    folder: Path
    staging: Path
    access: Access

    def _render(self, kept: _Kept, excerpt: Excerpt) -> _Rendered:
        rate, hop = self.options.sample_rate or excerpt.rate, self.options.hop_length
        length = excerpt.length * rate // excerpt.rate
        length -= length % (hop or 1)
        row = _row(kept) | {"offset": excerpt.first / excerpt.rate, "duration": length / rate}
        if hop:
            frames = length // hop, hop / rate
            row["phones"], row["durations"] = phone_durations(
                kept.phones, row["offset"], *frames, self.pause
            )
        if not self.options.clips and _is_plain_file(kept.utterance):
            return _Rendered(row)
        samples = excerpt.mono().samples
        if rate != excerpt.rate:
            samples = resample(samples, excerpt.rate, rate)
        with files.writing(self.staging / f"{os.urandom(8).hex()}.wav", durable=False) as file:
            file.writelines(encode_wav(samples[:length].round().clip(-32768, 32767), rate))
            staged = file.path, file.content()
        row.pop("channel", None)
        row |= {"source": kept.name, "source_offset": row["offset"]}
        return _Rendered(
            row | {"audio_filepath": str(self.folder / kept.clip), "offset": 0}, staged
        )

    def render_shard(self, shard: list[_Kept]) -> dict[str, _Rendered]:
        by_key, failures = {each.utterance.key: each for each in shard}, Failures()
        utterances = [each.utterance for each in shard]

        def render(excerpt: Excerpt) -> _Rendered:
            return self._render(by_key[excerpt.utterance.key], excerpt)

        found = {
            each.key: row for each, row in map_excerpts(render, utterances, self.access, failures)
        }
        for key, cause in failures.causes.items():  # The audio was read before, so it has changed.
            raise FileError(f"{by_key[key].name}: {cause}")
        return found


def _write_manifest(
    kept: list[_Kept], options: SegmentOptions, pause: str, out: OutputDir, runner: Runner
) -> float:
    """Returns the seconds of audio that it lists."""
    needs_samples = options.clips or options.hop_length
    waiting = {
        each.utterance.key: each
        for each in kept
        if needs_samples or not _is_plain_file(each.utterance)
    }
    groups = shards.split([each.utterance for each in waiting.values()]) if waiting else []
    places = files.absolute(out.folder), files.absolute(out.staging)
    renderer = _Renderer(options, pause, *places, Access.here())
    rendered: dict[str, _Rendered] = {}
    jobs = [[waiting[each.key] for each in group] for group in groups]
    with contextlib.closing(runner.stream(renderer.render_shard, jobs)) as parts:
        for part in parts:
            rendered |= part
    rows = []
    for each in kept:
        row, staged = rendered.get(each.utterance.key) or _Rendered(_row(each))
        rows.append(row)
        if staged:
            out.add(each.clip, *staged)
    out.write_index(MANIFEST, files.join_lines(json.dumps(row, ensure_ascii=False) for row in rows))
    return float(sum(row["duration"] for row in rows))


def _claim(out: OutputDir, corpus: StrPath, choices: dict[str, Any]) -> None:
    """A folder holds the segments of one corpus, since the manifest has a fixed name.

    A flag among the `choices` that is forgotten must not cost the clips or the durations.
    """
    places = places_of(corpus, out.folder)
    is_others = out.owner(MANIFEST) and not is_same_corpus(out.notes, places)
    if not out.overwrite and (is_others or out.is_users(MANIFEST)):
        raise FileError(
            f"{out.folder / MANIFEST} is of another corpus, or was edited. Choose another folder, "
            "or set `overwrite` to replace it."
        )
    earlier = out.notes.get("choices", {}) if out.owner(MANIFEST) and not out.overwrite else {}
    if changed := [f"`{k}` {old}" for k, old in earlier.items() if old and old != choices.get(k)]:
        raise FileError(
            f"{out.folder} was made with {', '.join(changed)}. Give the same, choose another "
            "folder, or set `overwrite` to replace it."
        )
    out.notes |= {"corpus": places, "choices": choices}


def _check_result(
    out: OutputDir, kept: list[_Kept], lost: list[_Lost], failed: dict[str, str]
) -> None:
    names = {each.name for each in kept}
    earlier = set(out.notes.get("recordings", ())) if not out.overwrite else set()
    if gone := sorted(earlier & failed.keys() - names):
        raise FileError(
            f"{out.folder} has segments of {len(gone)} recordings that fail now, so it is left as "
            f"it was: {examples(gone)}. {failed[gone[0]]} Set `overwrite` to go on without them."
        )
    if not kept:
        causes = [f"{name}: {cause}" for name, cause in failed.items()]
        reasons = examples(sorted({each.what.reason for each in lost}))
        raise InputError(
            f"No segment is left. {next(iter(causes), f'All is dropped as {reasons}.')}"
        )
    out.notes["recordings"] = sorted(names)


@public
def segment(
    corpus: StrPath,
    dictionary: StrPath | None,
    model: StrPath,
    out: StrPath | None = None,
    *,
    extra_dictionaries: Iterable[StrPath] = (),
    nj: int | None = None,
    executor: "Executor | None" = None,
    progress: Callable[[Progress], None] | None = None,
    **options: Any,
) -> SegmentationReport:
    """Cut long recordings into sentences whose text is what is said, and list those in a manifest.

    With a model that holds its dictionary, call it as ``segment(corpus, model, out)``.

    Parameters
    ----------
    corpus, dictionary, model, extra_dictionaries, nj, executor, progress
        As for `align_corpus`.
    out : path
        The folder for segments.jsonl, dropped.tsv and any clips.
    **options
        `max_seconds`, `min_confidence`, `clips`, `sample_rate`, `hop_length` and `overwrite`, as
        the command's flags; and those of `align_corpus` for the model, the search and the corpus.

    Returns
    -------
    SegmentationReport
    """
    if out is None:
        dictionary, model, out = None, dictionary or "", model
    folder, runner = files.require_local(out), Runner(nj, executor, progress)
    own = {name: options.pop(name) for name in options_of(SegmentOptions) if name in options}
    settings = SegmentOptions(**own)
    options["extra_dictionaries"] = extra_dictionaries
    with TarFeatures(folder, runner) as tars:
        task = CorpusAlignment.read(corpus, dictionary, model, options, tars)
        return _segment(task, corpus, options.get("split"), folder, settings, runner)


def _segment(
    task: CorpusAlignment,
    corpus: StrPath,
    split: str | None,
    folder: Path,
    settings: SegmentOptions,
    runner: Runner,
) -> SegmentationReport:
    pause = task.model.phones.silence
    with OutputDir(folder, "segment", inputs=task.inputs, overwrite=settings.overwrite) as output:
        output.watch(task.corpus.stamps)
        choices = {name: getattr(settings, name) for name in ("clips", "sample_rate", "hop_length")}
        _claim(output, corpus, choices | {"split": split})
        with task.run(_Cutter(settings), output.work, runner) as items:
            order = {each.name: place for place, each in enumerate(task.recordings)}
            found = sorted(items, key=lambda each: order[each.name])
        kept = [each for each in found if isinstance(each, _Kept)]
        lost = [each for each in found if isinstance(each, _Lost)]
        lost += [
            _Lost(each.name, Dropped(0, 0, FAILED, each.fault or "It has no transcript.", 0))
            for each in task.recordings
            if not has_transcript(each)
        ]
        failed = {name: what.text for name, what in lost if what.reason == FAILED}
        _check_result(output, kept, lost, failed)
        seconds = _write_manifest(kept, settings, pause, output, runner._replace(progress=None))
        rows = [(name, f"{a:.2f}", f"{b:.2f}", why, text) for name, (a, b, why, text, _) in lost]
        table = table_text(("file", "start", "end", "reason", "text"), rows)
        output.write(output.free_name(DROPPED, "_new"), encode(table))
        if guessed := task.guessed():
            output.write(output.free_name(GUESSED, "_new"), format_dictionary(guessed))

    lost_words: dict[str, int] = {}
    lost_seconds: dict[str, float] = {}
    for _, (start, end, reason, _, count) in lost:
        lost_words[reason] = lost_words.get(reason, 0) + count
        is_heard = reason != UNSAID
        lost_seconds[reason] = lost_seconds.get(reason, 0) + (end - start) * is_heard
    words = sum(each.words for each in kept)
    return SegmentationReport(
        folder / MANIFEST, len(kept), seconds, words, lost_words, lost_seconds, failed
    )
