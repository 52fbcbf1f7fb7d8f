"""Drop-in replacements for other libraries' feature functions. Import the module that you need."""

from importlib import import_module
from types import ModuleType

_MODULES = (
    "kaldi_native_fbank",
    "lhotse",
    "librosa",
    "python_speech_features",
    "torchaudio_kaldi",
    "transformers",
    "whisper",
)


def __getattr__(name: str) -> ModuleType:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return import_module(f"{__name__}.{name}")
