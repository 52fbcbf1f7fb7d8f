"""align with a dictionary: from recordings and transcripts as typed to TextGrids."""

import contextlib
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from fastfeat._base import files
from fastfeat._base.declared import check_names, one_of, options_of, whole_number
from fastfeat._base.errors import InputError, OptionError, examples, warn
from fastfeat._base.pickling import public
from fastfeat._base.textfile import StrPath
from fastfeat._base.written import RecordedTransaction
from fastfeat.align.dictionary_form import batch_job
from fastfeat.align.dictionary_form.batch_job import BatchJob, BatchOutcome, ModelSource
from fastfeat.align.dictionary_form.batches import Passage, Session, count_words, split_into_batches
from fastfeat.align.dictionary_form.careful_writing import Destination, job_name
from fastfeat.align.dictionary_form.doubts import rank_by_doubt
from fastfeat.align.dictionary_form.rendering import OUTPUT_FORMATS, Gatherer, Part
from fastfeat.align.dictionary_form.summary import (
    SUMMARY,
    AlignmentSummary,
    report_files,
    summarise,
)
from fastfeat.align.dictionary_form.transcripts import (
    Transcribed,
    TranscribedCorpus,
    TranscriptRules,
    read_transcribed,
)
from fastfeat.align.engine.search import SearchOptions
from fastfeat.align.models.acoustic_model import find_mfcc_config
from fastfeat.align.tiers import TIER_FORMATS
from fastfeat.corpus.decode import Access
from fastfeat.corpus.runner import Progress, Runner
from fastfeat.corpus.sources.settings import SourceOptions
from fastfeat.lexicon.dictionary import Dictionary, read_dictionary
from fastfeat.lexicon.vocabulary import Vocabulary

if TYPE_CHECKING:
    from concurrent.futures import Executor


class _Wording(NamedTuple):
    """The corpus's transcripts as the dictionary's words."""

    passages: list[Passage]
    wordless: list[Passage]
    unknown: Counter[str]


def _read_script(corpus: TranscribedCorpus, dictionary: Dictionary) -> _Wording:
    script, normaliser = _Wording([], [], Counter()), Vocabulary(dictionary)
    for utterance in corpus.utterances:
        words = normaliser.words(utterance.text or "")
        (script.passages if words else script.wordless).append(Passage(utterance, words))
        script.unknown.update([word.label for word in words if not word.known])
    dictionary.warn_of_skipped()
    return script


def _check_vocabulary(script: _Wording, name: StrPath) -> None:
    unknown, total = script.unknown.total(), count_words(script.passages)
    if 2 * unknown > total:
        message = (
            f"{unknown} of the transcripts' {total} words have no usable pronunciation in {name}: "
            f"{examples(word for word, _ in script.unknown.most_common())}. The dictionary must "
            "be for their language and for the model's phones, and words need spaces between them."
        )
        if unknown == total > 20:
            raise InputError(message)
        warn(message)


def _job(
    template: BatchJob, batch: list[Session], recordings: dict[str, Transcribed], words: Dictionary
) -> BatchJob:
    passages = [passage for session in batch for passage in session]
    counts = Counter(each.utterance.recording for each in passages)
    whole = [key for key, count in counts.items() if count == len(recordings[key].utterances)]
    return template._replace(
        sessions=batch,
        entries=Vocabulary(words).entries(w.key for each in passages for w in each.words),
        recordings={key: recordings[key] for key in whole},
        names={key: recordings[key].name for key in counts},
    )


def _run(
    jobs: Sequence[BatchJob], runner: Runner, gatherer: Gatherer, destination: Destination
) -> BatchOutcome:
    """Write each recording as it is finished. Returns the sum of the rest of the outcomes."""
    sizes = [sum(map(len, job.sessions)) for job in jobs]
    total, tally = BatchOutcome(), runner.tally(sum(sizes))
    with contextlib.closing(runner.stream(batch_job.align_batch, jobs)) as outcomes:
        for outcome, size in zip(outcomes, sizes, strict=True):
            for path, data in [*outcome.rendered, *gatherer.add(outcome.shared)]:
                destination.append(path, data)
            total.evidence += outcome.evidence
            total.failed |= outcome.failed
            total.seconds += outcome.seconds
            tally(size, outcome.seconds)
    return total


@contextlib.contextmanager
def _writing(folder: Path, job: str) -> Iterator[Destination]:
    with RecordedTransaction(folder, job) as transaction:
        destination = Destination(folder, transaction)
        yield destination
    destination.warn_of_displaced()


class _Target(NamedTuple):
    folder: Path
    job: str  # The name of the record of what was written there.
    recordings: dict[str, Transcribed]  # By key, each with its place in the folder.
    has_reports: bool


def _target(corpus: Path, out: Path, output_format: str, found: TranscribedCorpus) -> _Target:
    """OUT is a folder, unless its suffix shows it to be the result for a single file."""
    identity = [os.path.realpath(corpus), output_format]
    form = TIER_FORMATS.get(output_format)
    is_single = corpus.is_file() and len(found.recordings) <= 1
    suffixes = {each.suffix.lower() for each in TIER_FORMATS.values()}
    if is_single and out.suffix.lower() in suffixes and not out.is_dir():
        if not form or out.suffix != form.suffix:
            raise OptionError(
                f"{out} does not suit the format {output_format}, which needs "
                f"{f'a name ending in {form.suffix}, or ' if form else ''}a folder. "
                "Change the name, or `output_format`."
            )
        renamed = {each.key: each._replace(stem=out.stem) for each in found.recordings}
        return _Target(out.parent, job_name(*identity, out.name), renamed, has_reports=False)
    recordings = {each.key: each for each in found.recordings}
    return _Target(out, job_name(*identity), recordings, has_reports=True)


def _nothing_aligned(summary: AlignmentSummary, corpus: StrPath, target: _Target) -> InputError:
    if not summary.failed:
        return InputError(
            f"{corpus} has no transcripts. Put a .lab, .txt or .TextGrid file of the same name "
            f"beside each audio file, such as {summary.without_transcript[0]}."
        )
    name, cause = next(iter(summary.failed.items()))
    where = f" {target.folder / SUMMARY} says why for each file." if target.has_reports else ""
    return InputError(f"Nothing could be aligned.{where} {name}: {cause}")


def _only(options: dict[str, Any], kind: Any) -> Any:
    return kind(**{name: options[name] for name in options if name in options_of(kind)})


@public
def align_corpus(
    corpus: StrPath,
    dictionary: StrPath,
    model: StrPath,
    out: StrPath,
    *,
    extra_dictionaries: Iterable[StrPath] = (),
    fmllr: bool | None = None,
    output_format: str = "textgrid",
    speaker_characters: int = 0,
    transcript: StrPath | None = None,
    mfcc_config: StrPath | None = None,
    nj: int | None = None,
    executor: "Executor | None" = None,
    progress: Callable[[Progress], None] | None = None,
    **options: Any,
) -> AlignmentSummary:
    """Align recordings with their transcripts as typed, as `mfa align` does.

    `corpus` is a folder of audio with .lab, .txt or .TextGrid transcripts, one such audio file,
    or anything else that `extract` takes. `model` is MFA's, as a zip or a folder, or a Kaldi
    model directory with its `mfcc_config`. `out` gets a file for each recording, and reports.

    `fmllr` adapts to each speaker; by default a SAT model does. `output_format` is textgrid,
    short_textgrid, csv, json or ctm. With `speaker_characters`, the start of a file's name is its
    speaker. `transcript` names that of a single audio file. `options` are `Aligner`'s for the
    search and `extract`'s for reading the corpus. The rest is as for `make_mfcc`.
    """
    one_of("output_format", output_format, OUTPUT_FORMATS)
    check_names(options, options_of(SearchOptions) | options_of(SourceOptions))
    characters = whole_number("speaker_characters", speaker_characters, 0, 1000)
    rules = TranscriptRules(characters, Path(transcript) if transcript else None)
    config = find_mfcc_config(model, mfcc_config, Path(corpus))
    search = _only(options, SearchOptions)
    source = ModelSource(os.path.abspath(model), config, search, fmllr, os.urandom(8))
    try:
        phones = batch_job.load_aligner(source).model.phones
        words = read_dictionary(dictionary, extra_dictionaries, phones.in_words)
        transcribed = read_transcribed(Path(corpus), _only(options, SourceOptions), rules)
        script = _read_script(transcribed, words)
        _check_vocabulary(script, dictionary)

        target = _target(Path(corpus), Path(out), output_format, transcribed)
        template = BatchJob(
            source, Access.here(), output_format, sessions=[], entries={}, recordings={}, names={}
        )
        batches = split_into_batches(script.passages)
        jobs = [_job(template, batch, target.recordings, words) for batch in batches]
        gatherer = Gatherer(target.recordings, output_format)
        gatherer.add(Part(each.utterance.recording, None) for each in script.wordless)

        with files.locked(files.make_folder(target.folder)):
            with _writing(target.folder, target.job) as destination:
                total = _run(jobs, Runner(nj, executor, progress), gatherer, destination)
            for each in script.wordless:
                total.failed[each.utterance.key] = "The transcript has no words."
            ranked = rank_by_doubt(total.evidence)
            summary = summarise(transcribed, total.failed, script.unknown, ranked, total.seconds)
            if target.has_reports:
                with _writing(target.folder, job_name("reports")) as destination:
                    for name, data in report_files(summary, ranked).items():
                        destination.append(name, data)
    finally:
        batch_job.forget_aligner()
    if not summary.seconds:
        raise _nothing_aligned(summary, corpus, target)
    return summary
