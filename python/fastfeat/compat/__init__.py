"""Other libraries' feature functions on fastfeat's engine.

`install()` redirects the libraries themselves. Each module here also stands in for one by import.
"""

from importlib import import_module
from types import ModuleType

from fastfeat.compat._hook.installation import Installation, undo_all
from fastfeat.compat._hook.targets import LIBRARIES

__all__ = ["install", "uninstall"]

_MODULES = (
    "faster_whisper",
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
    """Run other libraries' feature calls on fastfeat, here and in this process's workers.

    A call that fastfeat cannot honour goes to the original. With `report`, a list of what ran
    where goes to stderr at exit. It lasts until `uninstall()`, or in a `with` statement until the
    end of the block.
    """
    return Installation(LIBRARIES).apply(report=report)


def uninstall() -> None:
    """Give every library its own functions back."""
    undo_all()


def __getattr__(name: str) -> ModuleType:
    if name not in (*_MODULES, *_MODULES_NEEDING_ORIGINALS):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return import_module(f"{__name__}.{name}")
