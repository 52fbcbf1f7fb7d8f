"""Kaldi's speech front end: features, archives, CMVN, data directories and forced alignment."""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.1.0"

# Modules load on first use, so that a command pays only for what it needs.
_MODULES = {
    "errors": ("FastfeatError", "FastfeatWarning", "FileError", "InputError", "OptionError"),
    "features.engine": ("isa",),
    "features.extractors": ("Fbank", "Mfcc", "Spectrogram"),
    "features.functions": ("fbank", "mfcc", "spectrogram"),
    "features.resampler": ("resample",),
    "features.stream": ("Stream",),
}
_SUBPACKAGES = ("compat", "reference")

__all__ = []

if TYPE_CHECKING:
    pass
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
