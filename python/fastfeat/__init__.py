"""Kaldi's speech front end: features, archives, CMVN, data directories and forced alignment."""

import sys
from importlib import import_module
from typing import TYPE_CHECKING

from fastfeat._released_paths import RetiredPathFinder

__version__ = "0.2.0"

sys.meta_path.append(RetiredPathFinder())

# Modules load on first use, so that a command pays only for what it needs.
_MODULES = {
    "_base.errors": ("FastfeatError", "FastfeatWarning", "FileError", "InputError", "OptionError"),
    "_base.instruction_set": ("isa",),
    "features.extractors": ("Fbank", "Mfcc", "Pitch", "Plp", "Spectrogram", "Vad", "WhisperMel"),
    "features.functions": (
        "compute_vad",
        "fbank",
        "mfcc",
        "pitch",
        "plp",
        "process_pitch",
        "spectrogram",
        "vad",
        "whisper_mel",
    ),
    "features.resampler": ("resample",),
    "features.stream": ("Stream",),
    "io.audio.clip": ("Audio",),
    "io.audio.reading": ("read_audio",),
    "io.cmvn_files": ("read_cmvn",),
    "io.matrix_files": ("read_matrix", "write_matrix"),
    "io.tables.lookup": ("Table", "open_table"),
    "io.tables.reader": ("TableReader", "read_table"),
    "io.tables.writer": ("TableWriter", "write_table"),
    "postprocess.cmvn": ("apply_cmvn", "cmvn_stats", "sliding_cmvn"),
    "postprocess.context": ("add_deltas", "splice", "stack_frames", "transform"),
    "corpus.running.executors": ("Progress",),
    "corpus.steps.extract": ("extract",),
    "corpus.report": ("ExtractionReport",),
    "corpus.steps.make_cmvn": ("make_cmvn",),
    "corpus.steps.make_features": ("make_fbank", "make_mfcc"),
    "corpus.iteration": ("Record", "read_records"),
    "datadir.combine": ("combine_data",),
    "datadir.renaming": ("copy_data_dir",),
    "datadir.split": ("split_data",),
    "datadir.subset": ("subset_data_dir",),
    "corpus.steps.make_plp_and_pitch": ("make_fbank_pitch", "make_mfcc_pitch", "make_plp"),
    "corpus.steps.make_vad": ("make_vad",),
    "datadir.repair": ("RepairReport", "fix_data_dir"),
    "datadir.validate": ("validate_data_dir",),
    "align.aligner": ("Aligner", "Alignment", "Interval"),
    "align.lang_form.directory": ("align_data_dir",),
    "align.lang_form.outputs": ("AlignmentReport",),
    "align.dictionary_form.summary": ("AlignmentSummary",),
    "align.dictionary_form.whole_corpus": ("align_corpus",),
    "training.forecast": ("TrainingProgress",),
    "training.train": ("TrainingReport", "train_aligner"),
    "plotting": ("plot",),
}
_SUBPACKAGES = ("compat", "reference")

__all__ = [
    "Aligner",
    "Alignment",
    "AlignmentReport",
    "AlignmentSummary",
    "Audio",
    "ExtractionReport",
    "FastfeatError",
    "FastfeatWarning",
    "Fbank",
    "FileError",
    "InputError",
    "Interval",
    "Mfcc",
    "OptionError",
    "Pitch",
    "Plp",
    "Progress",
    "Record",
    "RepairReport",
    "Spectrogram",
    "Stream",
    "Table",
    "TableReader",
    "TableWriter",
    "TrainingProgress",
    "TrainingReport",
    "Vad",
    "WhisperMel",
    "add_deltas",
    "align_corpus",
    "align_data_dir",
    "apply_cmvn",
    "cmvn_stats",
    "combine_data",
    "compute_vad",
    "copy_data_dir",
    "extract",
    "fbank",
    "fix_data_dir",
    "isa",
    "make_cmvn",
    "make_fbank",
    "make_fbank_pitch",
    "make_mfcc",
    "make_mfcc_pitch",
    "make_plp",
    "make_vad",
    "mfcc",
    "open_table",
    "pitch",
    "plot",
    "plp",
    "process_pitch",
    "read_audio",
    "read_cmvn",
    "read_matrix",
    "read_records",
    "read_table",
    "reference",
    "resample",
    "sliding_cmvn",
    "spectrogram",
    "splice",
    "split_data",
    "stack_frames",
    "subset_data_dir",
    "train_aligner",
    "transform",
    "vad",
    "validate_data_dir",
    "whisper_mel",
    "write_matrix",
    "write_table",
]

if TYPE_CHECKING:
    from fastfeat import reference
    from fastfeat._base.errors import (
        FastfeatError,
        FastfeatWarning,
        FileError,
        InputError,
        OptionError,
    )
    from fastfeat._base.instruction_set import isa
    from fastfeat.align.aligner import Aligner, Alignment, Interval
    from fastfeat.align.dictionary_form.summary import AlignmentSummary
    from fastfeat.align.dictionary_form.whole_corpus import align_corpus
    from fastfeat.align.lang_form.directory import align_data_dir
    from fastfeat.align.lang_form.outputs import AlignmentReport
    from fastfeat.corpus.iteration import Record, read_records
    from fastfeat.corpus.report import ExtractionReport
    from fastfeat.corpus.running.executors import Progress
    from fastfeat.corpus.steps.extract import extract
    from fastfeat.corpus.steps.make_cmvn import make_cmvn
    from fastfeat.corpus.steps.make_features import make_fbank, make_mfcc
    from fastfeat.corpus.steps.make_plp_and_pitch import make_fbank_pitch, make_mfcc_pitch, make_plp
    from fastfeat.corpus.steps.make_vad import make_vad
    from fastfeat.datadir.combine import combine_data
    from fastfeat.datadir.renaming import copy_data_dir
    from fastfeat.datadir.repair import RepairReport, fix_data_dir
    from fastfeat.datadir.split import split_data
    from fastfeat.datadir.subset import subset_data_dir
    from fastfeat.datadir.validate import validate_data_dir
    from fastfeat.features.extractors import Fbank, Mfcc, Pitch, Plp, Spectrogram, Vad, WhisperMel
    from fastfeat.features.functions import (
        compute_vad,
        fbank,
        mfcc,
        pitch,
        plp,
        process_pitch,
        spectrogram,
        vad,
        whisper_mel,
    )
    from fastfeat.features.resampler import resample
    from fastfeat.features.stream import Stream
    from fastfeat.io.audio.clip import Audio
    from fastfeat.io.audio.reading import read_audio
    from fastfeat.io.cmvn_files import read_cmvn
    from fastfeat.io.matrix_files import read_matrix, write_matrix
    from fastfeat.io.tables.lookup import Table, open_table
    from fastfeat.io.tables.reader import TableReader, read_table
    from fastfeat.io.tables.writer import TableWriter, write_table
    from fastfeat.plotting import plot
    from fastfeat.postprocess.cmvn import apply_cmvn, cmvn_stats, sliding_cmvn
    from fastfeat.postprocess.context import add_deltas, splice, stack_frames, transform
    from fastfeat.training.forecast import TrainingProgress
    from fastfeat.training.train import TrainingReport, train_aligner
else:

    def __getattr__(name):
        if name in _SUBPACKAGES:
            return import_module(f"fastfeat.{name}")
        for module, names in _MODULES.items():
            if name in names:
                globals()[name] = getattr(import_module(f"fastfeat.{module}"), name)
                return globals()[name]
        raise AttributeError(f"module 'fastfeat' has no attribute {name!r}")

    def __dir__():
        return [*__all__, "__version__"]
