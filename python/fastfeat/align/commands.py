"""`align` for a whole corpus, from its arguments to the files in its output folder."""

import contextlib
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fastfeat._base import files, locations
from fastfeat._base.declared import check_names, one_of, options_of, whole_number
from fastfeat._base.errors import FileError, InputError, OptionError, examples, warn
from fastfeat._base.output_dir import OutputDir
from fastfeat._base.pickling import public
from fastfeat._base.textfile import StrPath, file_lines, in_byte_order, key_and_rest
from fastfeat.align import data_dir
from fastfeat.align.data_dir import FeatureDir, Transcribed
from fastfeat.align.engine.search import SearchOptions
from fastfeat.align.job import Job, Totals, aligner_for
from fastfeat.align.models.model_dir import INDEPENDENT_MODEL
from fastfeat.align.outputs import files as recording_files
from fastfeat.align.outputs import kaldi, reports
from fastfeat.align.outputs.files import CTM, FORMATS, RecordingFiles
from fastfeat.align.outputs.folder import Piece, ResultWriter, is_same_corpus, job_name, places_of
from fastfeat.align.outputs.reports import Findings
from fastfeat.align.outputs.tiers import EXTRA_TIERS
from fastfeat.align.results import AlignmentReport, AlignmentSummary
from fastfeat.align.with_dictionary import CorpusAlignment, has_transcript
from fastfeat.align.with_lang import LangSetup, plan_batches
from fastfeat.corpus.feature_store import TarFeatures
from fastfeat.corpus.runner import Progress, Runner, job_count
from fastfeat.corpus.sources.settings import SourceOptions
from fastfeat.datadir import layout
from fastfeat.gmm.fmllr import UPDATE_TYPES
from fastfeat.lexicon.dictionary import format_dictionary

if TYPE_CHECKING:
    from concurrent.futures import Executor

_SECOND_PASS = 3  # The last stage of align_fmllr.sh.


@public
def align_corpus(
    corpus: StrPath,
    dictionary: StrPath | None,
    model: StrPath,
    out: StrPath | None = None,
    *,
    output_format: str | None = None,
    extra_tiers: str | Sequence[str] = (),
    extra_dictionaries: Iterable[StrPath] = (),
    nj: int | None = None,
    executor: "Executor | None" = None,
    progress: Callable[[Progress], None] | None = None,
    **options: Any,
) -> AlignmentSummary:
    """Align recordings with their transcripts as typed, as `mfa align` does.

    With a model that holds its dictionary, call it as ``align_corpus(corpus, model, out)``.

    Parameters
    ----------
    corpus : path
        A folder of audio with transcripts, one such audio file, or any other input of `extract`.
    dictionary : path or None
        Pronunciations. None stands for the model's own.
    model : path or str
        An MFA model as a zip or a folder, a Kaldi model directory, or the name of a model on
        Hugging Face.
    out : path
        The folder for the results and the reports. For one recording, it may name the result.
    output_format : str, optional
        textgrid, short_textgrid, csv, json, ctm, srt or vtt. The default is the one that the
        suffix of `out` shows, or else textgrid.
    extra_tiers : sequence of str
        Tiers to add to the words and phones: utterances, confidence.
    extra_dictionaries : paths
        More words and pronunciations.
    nj, executor, progress
        As for `extract`. The results do not depend on them.
    **options
        `Aligner`'s, such as `dialect`, `language`, `fmllr`, `mfcc_config` and `beam`; and
        `extract`'s for reading the corpus, such as `transcript`, `tiers` and `speaker_characters`.
    """
    if out is None:
        dictionary, model, out = None, dictionary or "", model
    target = files.require_local(out)
    if output_format is not None:
        one_of("output_format", output_format, (*FORMATS, CTM))
    extras = extra_tiers.replace(",", " ").split() if isinstance(extra_tiers, str) else extra_tiers
    for tier in extras:
        one_of("extra_tiers", tier, EXTRA_TIERS)
    options["extra_dictionaries"] = extra_dictionaries
    runner = Runner(nj, executor, progress)
    with TarFeatures(target, runner) as tars:
        task = CorpusAlignment.read(corpus, dictionary, model, options, tars)
        output = _choose_output(target, output_format, tuple(dict.fromkeys(extras)), task)

        folder = target.parent if output.only_file else target
        places = places_of(corpus, folder)
        variant = [output.format, *filter(None, (output.only_file, options.get("split")))]
        job = job_name(folder, places, variant)
        with OutputDir(folder, job, inputs=task.inputs, shared=bool(output.only_file)) as directory:
            directory.watch(task.corpus.stamps)
            names = [] if output.only_file else [each.name for each in task.recordings]
            directory.notes |= {"corpus": places, "variant": variant, "recordings": names}
            with ResultWriter(directory, recording_files.may_replace) as writer:
                summary = _write_results(task, output, writer, runner)
    writer.warn_of_displaced()
    if not summary.seconds:
        raise _nothing_aligned(summary)
    for sentence in reports.describe_mismatches(summary.stretches):
        warn(sentence)
    return summary


def _choose_output(
    out: Path, wanted: str | None, extra_tiers: tuple[str, ...], task: CorpusAlignment
) -> RecordingFiles:
    """OUT is a folder, unless its suffix shows it to be the result for a single recording."""
    suffixes = {name: each.suffix.lower() for name, each in FORMATS.items()} | {CTM: ".ctm"}
    fitting = [name for name, suffix in suffixes.items() if suffix == out.suffix.lower()]
    if not fitting or out.is_dir():
        return RecordingFiles(wanted or "textgrid", extra_tiers)
    if len(task.recordings) > 1:
        raise OptionError(
            f"{out} names one file, but the corpus has {len(task.recordings)} recordings. "
            "Name a folder, and set `output_format`."
        )
    if wanted and wanted not in fitting:
        raise OptionError(f"{out} does not suit the format {wanted}. Leave out `output_format`.")
    return RecordingFiles(wanted or fitting[0], extra_tiers, out.name)


def _write_results(
    task: CorpusAlignment, output: RecordingFiles, writer: ResultWriter, runner: Runner
) -> AlignmentSummary:
    out, findings = writer.out, []
    with task.run(output, out.work, runner) as items:
        for item in items:
            if isinstance(item, Findings):
                findings.append(item)
            else:
                writer.add(item)
    summary = _summarise(task, findings)
    if summary.seconds:
        written = {each.name for each in findings if each.is_written}
        lost = [r for r in task.recordings if r.name in summary.failed and r.name not in written]
        recording_files.keep_earlier_results(
            writer, output, task.corpus.root, task.recordings, lost
        )
        if guessed := task.guessed():
            stem = f"{os.path.splitext(output.only_file)[0]}." if output.only_file else ""
            writer.add(Piece(name := stem + reports.GUESSED, format_dictionary(guessed)))
            summary = replace(summary, guessed_dictionary=out.folder / writer.name_for(name))
        if not output.only_file:
            writer.add(reports.WORDS_HEADER)
    elif output.only_file or out.manifest.files.keys() - reports.OF_THE_LATEST_RUN:
        raise _nothing_aligned(summary)  # The earlier results stay, with their reports.
    for piece in () if output.only_file else reports.summary_files(summary):
        writer.add(piece)
    return summary


def _summarise(task: CorpusAlignment, findings: list[Findings]) -> AlignmentSummary:
    failed = {each.name: each.fault for each in task.recordings if each.fault}
    failed |= {each.name: each.cause for each in findings if each.cause}
    doubts = [pair for each in findings for pair in each.doubts.items()]
    stretches = [stretch for each in findings for stretch in each.stretches]
    return AlignmentSummary(
        aligned=sorted(each.name for each in findings if not each.cause),
        failed=dict(sorted(failed.items())),
        without_transcript=sorted(
            each.name for each in task.recordings if not (each.fault or has_transcript(each))
        ),
        unknown_words=reports.commonest_first(task.totals.unknown_words),
        doubts=dict(sorted(doubts, key=lambda pair: (-pair[1], pair[0]))),
        seconds=task.totals.seconds,
        stretches=sorted(stretches, key=lambda each: (-each.doubt, each)),
    )


def _nothing_aligned(summary: AlignmentSummary) -> InputError:
    if not summary.failed:
        return InputError(
            "The corpus has no transcripts. Put a .lab, .txt, .TextGrid, .eaf, .srt or .vtt file "
            f"of the same name beside each audio file, such as {summary.without_transcript[0]}."
        )
    name, cause = next(iter(summary.failed.items()))
    others = f" {len(summary.failed) - 1} more files failed." if len(summary.failed) > 1 else ""
    return InputError(f"Nothing could be aligned. {name}: {cause}{others}")


@public
def align_data_dir(
    data: StrPath,
    lang_dir: StrPath,
    model_dir: StrPath,
    out: StrPath,
    *,
    fmllr: bool | None = None,
    fmllr_update_type: str = "full",
    stage: int = 0,
    textgrid: bool = False,
    confidence: bool = False,
    mfcc_config: StrPath | None = data_dir.USUAL_MFCC_CONFIG,
    overwrite: bool = False,
    nj: int | None = None,
    executor: "Executor | None" = None,
    progress: Callable[[Progress], None] | None = None,
    **options: Any,
) -> AlignmentReport:
    """Align a data directory, as Kaldi's steps/align_si.sh and align_fmllr.sh do.

    Parameters
    ----------
    data : path
        A data directory. If it has no feats.scp, or `mfcc_config` is given, MFCCs are computed
        into OUT/data; it may then be any input of `extract` that has transcripts.
    lang_dir, model_dir : path
        Kaldi's lang directory and model directory.
    out : path
        The folder for Kaldi's files, words.ctm, phones.ctm and the reports.
    fmllr : bool, optional
        Adapt to each speaker, as align_fmllr.sh does. By default, a SAT model does.
    fmllr_update_type : str
        full, diag, offset or none.
    stage : int
        With 3, the transforms in `out` are used, not estimated.
    textgrid : bool
        Also write a TextGrid for each recording.
    confidence : bool
        Give each word a confidence, in words.tsv, the CTM files and the TextGrids. This about
        doubles the time.
    mfcc_config : path
        The options of the features that the model was trained on.
    overwrite : bool
        Replace another corpus's alignments in `out`, or those of another program.
    nj, executor, progress
        As for `extract`. `nj` is also the number of ali.N.gz files.
    **options
        `Aligner`'s for the search, and `extract`'s for reading a corpus.
    """
    folder, runner = files.require_local(out), Runner(nj, executor, progress)
    one_of("fmllr_update_type", fmllr_update_type, UPDATE_TYPES)
    whole_number("stage", stage, -(1 << 31), _SECOND_PASS)
    check_names(options, options_of(SearchOptions) | options_of(SourceOptions))
    reading, recipe = SourceOptions.take_from(options), data_dir.choose_recipe(data, mfcc_config)
    setup = LangSetup(
        model_dir=os.path.abspath(model_dir),
        lang_dir=os.path.abspath(lang_dir),
        search=SearchOptions(**options),
        frame_shift=data_dir.frame_shift(data, recipe),
        fmllr=Path(model_dir, INDEPENDENT_MODEL).is_file() if fmllr is None else fmllr,
        confidence=confidence,
        update_type=fmllr_update_type,
        run_id=os.urandom(8),
    )
    if not setup.fmllr and setup.update_type != "full":
        warn("`fmllr_update_type` has no effect unless `fmllr` is true.")
    model = aligner_for(setup).model
    _check_folders(data, model_dir, folder, makes_features=bool(recipe))
    source: Transcribed | FeatureDir
    if recipe:
        source = data_dir.read_transcribed(data, reading, recipe, folder, runner)
        stamps = source.corpus.stamps
    else:
        with locations.noting_reads() as stamps:
            source = data_dir.read_feature_dir(Path(data), {}, reading.allow_pipes)

    with OutputDir(folder, "align", overwrite=overwrite) as directory:
        directory.watch(stamps)
        _claim(directory, places_of(data, folder), data_dir.listing_of(source))
        stored = source
        if isinstance(stored, Transcribed):
            stored = data_dir.extract(stored, directory, runner, reading)
        data_dir.check_features(stored, model)
        if model.front_end.normalisation:
            data_dir.add_cmvn_stats(stored, nj)
        if setup.fmllr and stage == _SECOND_PASS:
            data_dir.add_stored_transforms(stored, folder, model.gmm.mixtures.dim)
        report, error = _write_alignments(stored, setup, directory, textgrid, runner)
    if error:
        raise error
    return report


def _check_folders(data: StrPath, model: StrPath, out: Path, *, makes_features: bool) -> None:
    is_own_source = makes_features and (out / "data").resolve() == Path(str(data)).resolve()
    if is_own_source or (out.exists() and out.samefile(model)):
        raise OptionError(f"Writing to {out} would replace the inputs. Choose another folder.")


def _earlier_keys(out: OutputDir) -> set[str]:
    """The utterances that the folder has alignments of."""
    lines = file_lines(out.path(kaldi.SCORES)) if out.owner(kaldi.SCORES) else ()
    return {key_and_rest(line)[0] for _, line in lines}


def _claim(out: OutputDir, places: list[str], listing: data_dir.Listing) -> None:
    """Refuse a folder with other alignments, since Kaldi's fixed file names would replace them."""
    marks = [*places, *listing.audio_digests]
    if "data" in places:  # The input is OUT/data, which the last run made from its corpus.
        marks = out.notes.get("corpus", marks)
    if not out.overwrite and out.owner(kaldi.NUM_JOBS):
        # Earlier releases did not note the corpus, so in their folders a shared id must show it.
        is_same = (
            is_same_corpus(out.notes, marks) if out.notes else _earlier_keys(out) & {*listing.keys}
        )
        if not is_same:
            raise FileError(
                f"{out.folder} holds the alignments of another corpus. Choose another folder, or "
                "set `overwrite` to replace them."
            )
    if not out.overwrite and out.is_users("ali.1.gz"):
        raise FileError(
            f"{out.folder} holds alignments that fastfeat did not write. Choose another folder, or "
            f"set `overwrite` to move them to {files.BACKUP}."
        )
    out.notes["corpus"] = marks


def _write_alignments(
    data: FeatureDir, setup: LangSetup, out: OutputDir, textgrid: bool, runner: Runner
) -> tuple[AlignmentReport, InputError | None]:
    """Align the data and write Kaldi's files. Return the report, and the error of a failed run.

    A failed run writes only the causes, or raises at once if the folder has earlier alignments.
    """
    output = kaldi.KaldiOutput(
        setup.fmllr, layout.SEGMENTS in data.tables, textgrid, setup.confidence
    )
    recordings = data_dir.list_recordings(data) if output.needs_recordings else []
    batches = plan_batches(data, job_count(runner.nj), whole_speakers=setup.fmllr)
    totals, aligner = Totals(failed=dict(data.failed)), aligner_for(setup)
    with ResultWriter(out, has_fixed_name=kaldi.is_read_by_kaldi) as writer:
        job = Job(setup, batches, recordings, totals)
        with contextlib.closing(job.run(output, runner)) as pieces:
            for piece in pieces:
                writer.add(piece)
        failed = {key: totals.failed[key] for key in in_byte_order(totals.failed)}
        unknown = reports.commonest_first(totals.unknown_words)
        report = AlignmentReport(totals.scores, totals.seconds, totals.retried, failed, unknown)
        if error := aligner.check_outcome(report, totals.words):
            if out.owner(kaldi.NUM_JOBS):
                raise error
            writer.discard()
        else:
            _check_nothing_is_lost(out, totals.unreadable, report)
            for piece in (*kaldi.model_copies(setup), kaldi.retried_file(report)):
                writer.add(piece)
            if setup.confidence:
                writer.add(reports.WORDS_HEADER)
            for name in kaldi.LOOKED_FOR:
                out.remove(name)  # This has no effect on a file that this run writes.
            for recording in recordings if textgrid else ():
                if all(each.key in failed for each in recording.utterances):
                    out.keep(writer.name_for(kaldi.textgrid_name(recording)))
            out.write_index(kaldi.NUM_JOBS, f"{batches[-1].split}\n".encode())
        for piece in kaldi.problem_files(report):
            writer.add(piece)
    writer.warn_of_displaced()
    return report, error


def _check_nothing_is_lost(out: OutputDir, unreadable: list[str], report: AlignmentReport) -> None:
    if unreadable and not out.overwrite and (lost := sorted(_earlier_keys(out) & {*unreadable})):
        raise FileError(
            f"{out.folder} has alignments of {len(lost)} utterances that cannot be read now, so it "
            f"is left as it was: {examples(lost)}. {report.failed[lost[0]]} Restore them, or set "
            "`overwrite` to go on without them."
        )
