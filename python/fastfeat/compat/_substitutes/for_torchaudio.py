"""`torchaudio.compliance.kaldi`, for tensors only and with torch's own dither."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from fastfeat.compat import _compliance, torchaudio_kaldi
from fastfeat.compat._arrays import plain_tensor
from fastfeat.features.options import FbankOptions, FrameOptions, MfccOptions, SpectrogramOptions


def _strict(function: Callable[..., Any], cls: type[FrameOptions]) -> Callable[..., Any]:
    signature = inspect.signature(function)

    @functools.wraps(function)
    def substitute(waveform: Any, *args: Any, **keywords: Any) -> Any:
        plain_tensor("waveform", waveform, np.float32, np.float64)
        if not args and not keywords.get("dither"):
            return function(waveform, **keywords)
        call = signature.bind(waveform, *args, **keywords)
        call.apply_defaults()
        dithered = bool(call.arguments["dither"])
        return _compliance.compute(cls, torch_dither=dithered, **call.arguments)

    return substitute


fbank = _strict(torchaudio_kaldi.fbank, FbankOptions)
mfcc = _strict(torchaudio_kaldi.mfcc, MfccOptions)
spectrogram = _strict(torchaudio_kaldi.spectrogram, SpectrogramOptions)
