"""Swaps the functions that transformers' feature extractors call, and swaps them back."""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from fastfeat.compat import torchaudio_kaldi
from fastfeat.compat._arrays import require_cpu

_WHISPER_WITH_TORCH = "_torch_extract_fbank_features"


def _whisper_features(extractor: Any, waveform: Any, device: str = "cpu") -> Any:
    """With torch installed, Whisper's extractor would otherwise never call `spectrogram`."""
    require_cpu("device", device)
    features = extractor._np_extract_fbank_features(np.atleast_2d(waveform), "cpu")
    return features if np.ndim(waveform) == 2 else features[0]


def _rebind(name: str, old: object, new: object) -> None:
    """Each model's module holds its own reference to what it imported."""
    for module_name, module in list(sys.modules.items()):
        if (
            module_name.startswith("transformers.")
            and getattr(module, "__dict__", {}).get(name) is old
        ):
            setattr(module, name, new)


class Patch:
    def __init__(self, spectrogram: Callable[..., Any]) -> None:
        self._spectrogram = spectrogram
        self._originals: dict[str, Any] = {}

    def apply(self) -> None:
        from transformers import WhisperFeatureExtractor, audio_utils

        if not self._originals:
            self._originals = {
                "spectrogram": audio_utils.spectrogram,
                _WHISPER_WITH_TORCH: getattr(WhisperFeatureExtractor, _WHISPER_WITH_TORCH),
            }
        _rebind("spectrogram", self._originals["spectrogram"], self._spectrogram)
        setattr(WhisperFeatureExtractor, _WHISPER_WITH_TORCH, _whisper_features)
        # Some extractors prefer torchaudio, where they find it.
        if kaldi := sys.modules.get("torchaudio.compliance.kaldi"):
            self._originals["ta_kaldi"] = kaldi
            _rebind("ta_kaldi", kaldi, torchaudio_kaldi)

    def undo(self) -> None:
        if originals := self._originals:
            from transformers import WhisperFeatureExtractor

            self._originals = {}
            setattr(WhisperFeatureExtractor, _WHISPER_WITH_TORCH, originals[_WHISPER_WITH_TORCH])
            _rebind("spectrogram", self._spectrogram, originals["spectrogram"])
            _rebind("ta_kaldi", torchaudio_kaldi, originals.get("ta_kaldi"))

    def __enter__(self) -> None:
        return None

    def __exit__(self, *_: object) -> None:
        self.undo()
