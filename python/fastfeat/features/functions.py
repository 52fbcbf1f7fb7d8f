"""Features in one call."""

from typing import Any

from numpy.typing import ArrayLike

from fastfeat._base.errors import warn
from fastfeat._base.pickling import public
from fastfeat.features.extractors import Extractor, Fbank, Mfcc, Spectrogram
from fastfeat.features.plan import Floats
from fastfeat.features.signature import takes_options_of

_MAX_CACHED = 32
_cache: dict[tuple[Any, ...], Extractor] = {}


def cached_extractor(cls: type[Extractor], options: dict[str, Any]) -> Extractor:
    """Building tables costs more than a second of audio, so recent extractors are kept."""
    key = (cls, *options.items())
    try:
        extractor = _cache[key]
    except (KeyError, TypeError):
        extractor = cls(**options)
        if len(_cache) >= _MAX_CACHED:
            _cache.clear()
        _cache[key] = extractor
    else:
        if extractor._warning:
            warn(extractor._warning)
    return extractor


def _compute(
    cls: type[Extractor], samples: ArrayLike, rate: float | None, options: dict[str, Any]
) -> Floats:
    seed = options.pop("seed", None)  # It may differ on every call.
    return cached_extractor(cls, options)(samples, sample_rate=rate, seed=seed)


@public
@takes_options_of(Fbank)
def fbank(samples: ArrayLike, sample_rate: float | None = None, **options: Any) -> Floats:
    """Compute Kaldi's mel filterbank features."""
    return _compute(Fbank, samples, sample_rate, options)


@public
@takes_options_of(Mfcc)
def mfcc(samples: ArrayLike, sample_rate: float | None = None, **options: Any) -> Floats:
    """Compute Kaldi's mel-frequency cepstral coefficients."""
    return _compute(Mfcc, samples, sample_rate, options)


@public
@takes_options_of(Spectrogram)
def spectrogram(samples: ArrayLike, sample_rate: float | None = None, **options: Any) -> Floats:
    """Compute Kaldi's log power spectrum, with the log energy in its first column."""
    return _compute(Spectrogram, samples, sample_rate, options)
