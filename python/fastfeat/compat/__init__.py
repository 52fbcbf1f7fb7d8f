"""Other libraries' loading, augmentation and features on fastfeat.

`install()` redirects the libraries themselves. Each has one module or package here, with its
drop-in functions and, as `hooked_*`, the variants that only the hook calls.
"""

from importlib import import_module
from types import ModuleType

from fastfeat.compat._hook.installation import Installation, live
from fastfeat.compat._hook.report import report_at_exit

__all__ = ["install", "uninstall"]

_MODULES = (
    "faster_whisper",
    "hifigan",
    "kaldi_native_fbank",
    "kaldiio",
    "librosa",
    "python_speech_features",
    "torchaudio_kaldi",
    "transformers",
    "whisper",
)
_MODULES_NEEDING_ORIGINALS = ("lhotse", "torchaudio_transforms")


def install(*, report: bool = False) -> Installation:
    """Run other libraries' audio calls on fastfeat, here and in this process's workers.

    A call that fastfeat cannot honour goes to the original.

    Parameters
    ----------
    report
        At exit, list on stderr where each function's calls ran and how long they took.

    Returns
    -------
    Installation
        It lasts until `uninstall()`, or in a `with` statement until the end of the block.
    """
    if report:
        report_at_exit()
    return Installation()


def uninstall() -> None:
    """Give every library its own functions back."""
    while live:
        live[-1].undo()


def __getattr__(name: str) -> ModuleType:
    if name not in (*_MODULES, *_MODULES_NEEDING_ORIGINALS):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return import_module(f"{__name__}.{name}")
