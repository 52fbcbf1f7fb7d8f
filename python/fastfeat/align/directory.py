"""align: a whole data directory, from audio or features to Kaldi's alignments and CTM files."""

import os
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fastfeat._base import files
from fastfeat._base.errors import FileError, InputError, OptionError
from fastfeat._base.pickling import public
from fastfeat._base.textfile import StrPath, encode
from fastfeat.align import jobs
from fastfeat.align.inputs import Corpus
from fastfeat.align.jobs import Job, Result, Setup, Speaker
from fastfeat.align.outputs import AlignmentReport, Outputs
from fastfeat.align.search import SearchOptions
from fastfeat.align.splits import split_speakers
from fastfeat.align.textgrid import require_praatio
from fastfeat.corpus.executors import Progress, Runner, job_count
from fastfeat.corpus.extract import extract_all
from fastfeat.corpus.recipe import gather_options
from fastfeat.datadir import layout
from fastfeat.datadir.layout import Table
from fastfeat.features.options import FrameOptions
from fastfeat.io.streams import pipes_allowed

if TYPE_CHECKING:
    from concurrent.futures import Executor

_FEWEST_JOBS = 32
_MOST_UTTERANCES_IN_A_JOB = 256


def _mfcc_options(config: StrPath | None, data: Path) -> dict[str, Any]:
    if config and not os.path.isfile(config):
        raise FileError(
            f"{data} has no feats.scp, and {config} is missing. "
            "Pass the config that the model was trained with as `mfcc_config`."
        )
    # The model needs the config's rate, not the audio's.
    return {"sample_frequency": FrameOptions.sample_frequency, **gather_options("mfcc", config, {})}


def _batches(speakers: list[Speaker], size: int, whole_speakers: bool) -> Iterator[list[Speaker]]:
    batch: list[Speaker] = []
    count = 0
    for speaker in speakers:
        total = max(len(speaker.utterances), 1)
        step = total if whole_speakers else size
        for start in range(0, total, step):
            if count >= size:
                yield batch
                batch, count = [], 0
            batch.append(speaker._replace(utterances=speaker.utterances[start : start + step]))
            count += len(batch[-1].utterances)
    yield batch


def _summarise(results: list[Result], failed: Table) -> AlignmentReport:
    aligned = [each for result in results for each in result.aligned]
    unknown: Counter[str] = Counter()
    for result in results:
        failed.update(result.failed)
        unknown.update(result.unknown_words)
    return AlignmentReport(
        scores={each.key: each.score for each in aligned},
        seconds=sum(result.seconds for result in results),
        retried=[each.key for each in aligned if each.retried],
        failed=dict(sorted(failed.items(), key=lambda item: encode(item[0]))),
        unknown_words=dict(sorted(unknown.items(), key=lambda item: (-item[1], encode(item[0])))),
    )


def _run(corpus: Corpus, setup: Setup, splits: list[range], runner: Runner) -> list[Result]:
    total = sum(len(speaker.utterances) for speaker in corpus.speakers)
    size = min(max(total // _FEWEST_JOBS, 1), _MOST_UTTERANCES_IN_A_JOB)
    work: list[Job] = []
    for split, own in enumerate(splits, 1):
        for batch in _batches(corpus.speakers[own.start : own.stop], size, setup.fmllr):
            work.append(Job(len(work), split, setup, batch))
    results = runner.run(
        jobs.run_job, work, lambda done: (len(done.aligned) + len(done.failed), done.seconds), total
    )
    return sorted(results, key=lambda result: result.number)


@public
def align_data_dir(
    data: StrPath,
    lang_dir: StrPath,
    model_dir: StrPath,
    out: StrPath,
    *,
    fmllr: bool = False,
    textgrid: bool = False,
    mfcc_config: StrPath | None = "conf/mfcc.conf",
    nj: int | None = None,
    executor: "Executor | None" = None,
    progress: Callable[[Progress], None] | None = None,
    **options: Any,
) -> AlignmentReport:
    """Align a data directory, as Kaldi's steps/align_si.sh or, with `fmllr`, align_fmllr.sh does.

    `out` gets Kaldi's files, words.ctm and phones.ctm, a report, and with `textgrid` a TextGrid
    for each recording. If `data` has no feats.scp, MFCCs are computed into OUT/data with
    `mfcc_config`; it may then also be a folder of audio and transcripts, as for `extract`.
    `options` are `Aligner`'s. The rest is as for `make_mfcc`.
    """
    source, runner = layout.existing_folder(data), Runner(nj, executor, progress)
    search = SearchOptions(**options)._changed()
    if textgrid:
        require_praatio()
    features = None if (source / "feats.scp").is_file() else _mfcc_options(mfcc_config, source)
    shift = features.get("frame_shift", 10.0) if features else layout.read_frame_shift(source)
    paths = os.path.abspath(model_dir), os.path.abspath(lang_dir)
    settings = (("frame_shift", shift), *search.items())
    setup = Setup(*paths, settings, fmllr, textgrid, os.getcwd(), pipes_allowed(), os.urandom(8))
    try:
        aligner, _ = jobs.load_models(setup)
        folder = files.make_folder(Path(out))
        if folder.samefile(model_dir) or (
            features and (folder / "data").resolve() == source.resolve()
        ):
            raise OptionError(f"Writing to {out} would replace the inputs. Choose another folder.")
        with files.locked(folder):
            if features:
                made = extract_all(
                    source, folder / "data", "mfcc", features, False, "ark", True, runner
                )
                corpus = Corpus(folder / "data", aligner, made.utt2spk, made.report.failed)
            else:
                layout.require_files(source, "utt2spk")
                corpus = Corpus(
                    source, aligner, layout.read_files(source, ["utt2spk"])["utt2spk"], {}
                )
            if not corpus.speakers:
                raise InputError(f"{source / 'utt2spk'} is empty.")
            splits = split_speakers(corpus.speaker_sizes, job_count(nj))
            results = _run(corpus, setup, splits, runner)
            return _publish(folder, corpus, setup, results, len(splits))
    finally:
        jobs.forget_models()


def _publish(
    folder: Path, corpus: Corpus, setup: Setup, results: list[Result], splits: int
) -> AlignmentReport:
    report = _summarise(results, corpus.failed)
    if not report.scores:
        files.write_atomically(
            folder / "failed.txt", files.join_lines(layout.table_lines(report.failed))
        )
        key, cause = next(iter(report.failed.items()))
        raise InputError(
            f"No utterance could be aligned. {folder / 'failed.txt'} says why; for {key}: {cause}"
        )
    aligned = [each for result in results for each in result.aligned]
    with files.Transaction() as transaction:
        outputs = Outputs(folder, transaction)
        outputs.copy_model(Path(setup.model_dir), Path(setup.lang_dir), setup.fmllr)
        outputs.write_report(report)
        outputs.write_ctms(aligned, corpus.places)
        if setup.keep_intervals:
            outputs.write_textgrids(aligned, corpus.places, corpus.tables.get("wav.scp", {}))
        outputs.write_archives(results, splits, setup.fmllr)
    return report
