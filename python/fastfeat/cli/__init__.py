"""The `fastfeat` command. Only this package prints or exits."""

import atexit
import contextlib
import gc
import importlib
import os
import sys
from collections.abc import Sequence
from types import ModuleType
from typing import NoReturn

import fastfeat
from fastfeat._base.errors import did_you_mean

# Only the module of the command that runs is imported.
KALDI_TOOLS = {
    "tools.features": (
        "compute-mfcc-feats",
        "compute-fbank-feats",
        "compute-plp-feats",
        "compute-spectrogram-feats",
    ),
    "tools.pitch": (
        "compute-kaldi-pitch-feats",
        "process-kaldi-pitch-feats",
        "compute-and-process-kaldi-pitch-feats",
    ),
    "tools.voicing": ("compute-vad", "select-voiced-frames"),
    "tools.audio": ("extract-segments", "wav-copy", "wav-to-duration"),
    "tools.copying": (
        "copy-feats",
        "copy-matrix",
        "copy-vector",
        "copy-int-vector",
        "feat-to-dim",
        "feat-to-len",
    ),
    "tools.postprocess": (
        "compute-cmvn-stats",
        "apply-cmvn",
        "apply-cmvn-sliding",
        "add-deltas",
        "splice-feats",
        "transform-feats",
    ),
    "tools.reshaping": ("paste-feats", "select-feats", "subsample-feats"),
    "tools.phones": ("ali-to-phones",),
}
SCRIPTS = {
    "steps.extraction": (
        "extract",
        "make-mfcc",
        "make-fbank",
        "make-plp",
        "make-mfcc-pitch",
        "make-fbank-pitch",
    ),
    "steps.cmvn_vad": ("make-cmvn", "make-vad"),
    "steps.datadir": (
        "fix-data-dir",
        "validate-data-dir",
        "subset-data-dir",
        "copy-data-dir",
        "combine-data",
        "split-data",
    ),
    "steps.packed_audio": ("parquet-audio", "tar-audio"),
    "steps.align": ("align",),
    "steps.compare": ("compare-alignments",),
    "steps.training": ("train-aligner",),
    "steps.segment": ("segment",),
    "steps.info": ("info",),
    "steps.g2p": ("g2p",),
    "steps.plot": ("plot",),
    "steps.link_tools": ("link-tools",),
}
MODULES = {name: module for module, names in (SCRIPTS | KALDI_TOOLS).items() for name in names}


def _overview() -> str:
    def listing(groups: dict[str, tuple[str, ...]]) -> str:
        return "\n".join("  " + "  ".join(names) for names in groups.values())

    return (
        "usage: fastfeat COMMAND [options] ARGUMENTS\n\n"
        "Start with: fastfeat extract AUDIO_FILE_OR_FOLDER OUT\n\n"
        f"Whole corpora:\n{listing(SCRIPTS)}\n\nKaldi's tools:\n{listing(KALDI_TOOLS)}\n\n"
        "fastfeat COMMAND --help describes each one."
    )


def _import_command(module: str) -> ModuleType:
    """Recipes start thousands of short processes, so start-up is kept lean."""
    # OpenBLAS would start a spinning thread on every core, in every stage of a pipeline.
    variable = "OPENBLAS_NUM_THREADS"
    ours = variable not in os.environ
    os.environ.setdefault(variable, "1")
    gc.disable()  # Imports make many objects and no garbage.
    try:
        return importlib.import_module(f"fastfeat.cli.{module}")
    finally:
        gc.freeze()
        gc.enable()
        if ours:
            del os.environ[variable]


def _fill_closed_streams() -> None:
    """A file would otherwise take a closed stream's number, and get what is written to that."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)
    if sys.stderr is None:  # `print` would fall back to stdout, which may be an archive.
        sys.stderr = open(os.devnull, "w", errors="replace")  # noqa: SIM115


def main(argv: Sequence[str] | None = None) -> int:
    _fill_closed_streams()
    name, *arguments = (sys.argv[1:] if argv is None else argv) or [""]
    if name in ("--help", "-h", "help", "--version"):
        print(f"fastfeat {fastfeat.__version__}" if name == "--version" else _overview())
        return 0
    if name not in MODULES:
        unknown = f"There is no command {name}.{did_you_mean(name, MODULES, quote='')}"
        print(unknown if name else _overview(), file=sys.stderr)
        return 1
    try:
        module = _import_command(MODULES[name])
        return getattr(module, name.replace("-", "_")).main(arguments)
    except KeyboardInterrupt:
        print(f"\n{name} was interrupted.", file=sys.stderr)
        return 130


def _leave_at_once(statuses: list[int]) -> None:
    """Freeing every module one by one would take a tenth of a short command's time."""
    if statuses:
        with contextlib.suppress(OSError, ValueError):  # Python then leaves, and reports it.
            for stream in filter(None, (sys.stdout, sys.stderr)):
                stream.flush()
            os._exit(statuses[0])


def run() -> NoReturn:
    """`main` as a whole process."""
    statuses: list[int] = []
    atexit.register(_leave_at_once, statuses)  # It runs last, after threads and libraries end.
    statuses.append(main())
    sys.exit(statuses[0])
