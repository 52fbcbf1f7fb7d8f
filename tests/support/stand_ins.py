"""Just enough of torch, torchaudio, transformers and lhotse for fastfeat.compat to import."""

import importlib.util
import sys
from types import SimpleNamespace

import numpy as np


class Tensor:
    is_cpu, requires_grad = True, False

    def __init__(self, values):
        self.values = np.asarray(values)
        self.shape, self.ndim = self.values.shape, self.values.ndim

    def numpy(self):
        return self.values

    def is_complex(self):
        return False

    def element_size(self):
        return self.values.itemsize

    def item(self):
        return self.values.item()


def tensor(values):
    return Tensor(np.asarray(values, np.float32))


class Layer:
    def __init__(self, **attributes):
        vars(self).update(attributes, _forward_hooks={}, _forward_pre_hooks={})


class Extractor:
    name = mix = compute_energy = scale = None

    def __init__(self, config):
        self.config = config


def _layers(names):
    return SimpleNamespace(**{name: type(name, (Layer,), {}) for name in names.split()})


transforms = _layers("Spectrogram MelSpectrogram MelScale AmplitudeToDB MFCC")
lhotse_layers = _layers("Wav2LogFilterBank Wav2MFCC Wav2Win")
_no_gradient = SimpleNamespace(unpack_dual=lambda _: SimpleNamespace(tangent=None))
_MODULES = {
    "torch": SimpleNamespace(
        Tensor=Tensor,
        from_numpy=Tensor,
        get_num_threads=lambda: 1,
        nn=SimpleNamespace(Parameter=Tensor),
        autograd=SimpleNamespace(forward_ad=_no_gradient),
    ),
    "torchaudio": SimpleNamespace(transforms=transforms),
    "transformers": SimpleNamespace(BatchFeature=lambda arrays, tensor_type: arrays),
    "lhotse": SimpleNamespace(
        **dict.fromkeys(("Fbank", "Mfcc", "WhisperFbank"), Extractor),
        **dict.fromkeys(("FbankConfig", "MfccConfig", "WhisperFbankConfig"), SimpleNamespace),
    ),
    "lhotse.features.base": SimpleNamespace(FEATURE_EXTRACTORS={}, FeatureExtractor=Extractor),
    "lhotse.features.kaldi.layers": lhotse_layers,
    "lhotse.audio": SimpleNamespace(
        backend=SimpleNamespace(
            get_current_audio_backend=lambda: None, get_default_audio_backend=lambda: None
        )
    ),
    "lhotse.augmentation": SimpleNamespace(torchaudio=None),
    "lhotse.utils": SimpleNamespace(
        compute_num_samples=lambda time, rate: round(time * rate), is_torchaudio_available=bool
    ),
}


def compat_module(name, monkeypatch):
    """A copy of one of fastfeat.compat's modules, which sees the stand-ins during one test."""
    for library, module in _MODULES.items():
        monkeypatch.setitem(sys.modules, library, module)
    spec = importlib.util.find_spec(f"fastfeat.compat.{name}")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
