"""From audio to the features that a model was trained on, before deltas or LDA."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from fastfeat._base.errors import InputError
from fastfeat._base.matrices import Floats
from fastfeat.features.extractors import Mfcc, Pitch, computer_for
from fastfeat.features.resampler import Resampler
from fastfeat.features.samples import Samples
from fastfeat.features.signals import Signal
from fastfeat.gmm.parser import parse_bytes
from fastfeat.io.audio.clip import Audio, mix_down
from fastfeat.io.objects import compressed
from fastfeat.postprocess.cmvn import apply_cmvn

RESAMPLING: dict[str, Any] = {"allow_downsample": True, "allow_upsample": True}

# Of a frame, or of its mean mel band. Zeros that an editor dithered stay below this.
_BLANK_LOG_ENERGY = 5.0
_QUIETEST_SHARE = 0.05
_OVERLAP = 2  # So many frames on each side share samples with a frame.


def _trained_mfcc() -> Mfcc:
    return Mfcc(snip_edges=False, dither=0, use_energy=False, high_freq=7800, **RESAMPLING)


def _as_stored(features: Floats) -> Floats:
    """Kaldi and MFA compress features between steps, and that rounding moves some boundaries."""
    stored = b"".join(compressed.encode_compressed(features, compressed.AUTOMATIC))
    return parse_bytes(stored, "the features", lambda parser: cast(Floats, parser.array(2)))


def _fill_digital_silence(cepstra: Floats, mfcc: Mfcc) -> None:
    """Give empty frames, as padding and noise gates leave, the sound of the quietest others.

    Their log energy lies far below any that a model knows, and would drag the speaker's mean along.
    """
    if mfcc.htk_compat:  # The energy is not in the first column.
        return
    energy = cepstra[:, 0] / (1 if mfcc.use_energy else mfcc.num_mel_bins**0.5)
    is_blank = energy <= _BLANK_LOG_ENERGY
    if is_blank.all():
        raise InputError("The audio is silent. If it is stereo, check who is on which channel.")
    if not is_blank.any():
        return
    overlaps = np.convolve(is_blank, np.ones(2 * _OVERLAP + 1))[_OVERLAP:-_OVERLAP] > 0
    if len(sounding := cepstra[~overlaps]):
        count = math.ceil(len(sounding) * _QUIETEST_SHARE)
        quiet = sounding[sounding[:, 0].argsort(kind="stable")[:count]].mean(axis=0)
        cepstra[overlaps & (cepstra[:, 0] < quiet[0])] = quiet


def _resampled(chunks: Iterable[Samples], resampler: Resampler) -> Iterator[Samples]:
    for chunk in chunks:
        yield resampler.accept(chunk, last=False)
    yield resampler.accept(np.zeros(0, np.float32), last=True)


@dataclass(frozen=True)
class FeatureSettings:
    """The defaults are those of `mfa train`."""

    mfcc: Mfcc = field(default_factory=_trained_mfcc)
    pitch: Pitch | None = None
    subtracts_mean: bool = True
    """Whether `normalised` applies CMVN. A Kaldi model leaves that to its front end."""
    subtracts_pitch_mean: bool = False
    """Whether CMVN is applied to pitch too, as MFA did before 2.1."""

    @property
    def dim(self) -> int:
        return self.mfcc.dim + (self.pitch.dim if self.pitch else 0)

    @cached_property
    def seconds_per_frame(self) -> float:
        return computer_for(self.mfcc).seconds_per_frame

    def compute(self, audio: Audio) -> Floats:
        """MFCCs, and then any pitch. The audio is mixed down and resampled as needed."""
        signal = Signal(mix_down(audio).samples, audio.sample_rate)
        extractors = [self.mfcc, self.pitch] if self.pitch else [self.mfcc]
        return self._joined([computer_for(each).compute([signal])[0] for each in extractors])

    def compute_in_pieces(self, pieces: Iterable[Audio], rate: int) -> Floats:
        """The same, for long audio. Only pitch needs all of it at once, as one channel."""
        chunks: Iterable[Samples] = (mix_down(piece).samples for piece in pieces)
        if not self.pitch:
            stream = self.mfcc.stream(sample_rate=rate, scale=1)
            return self._joined([np.concatenate([*map(stream.accept, chunks), stream.finish()])])
        if rate != (wanted := int(self.mfcc.sample_frequency)):
            chunks = _resampled(chunks, Resampler(rate, wanted))
        return self.compute(Audio(np.concatenate(list(chunks)), wanted))

    def _joined(self, parts: list[Floats]) -> Floats:
        if not (frames := min(map(len, parts))):
            raise InputError("The audio is shorter than one frame.")
        _fill_digital_silence(parts[0], self.mfcc)
        return np.hstack([_as_stored(part)[:frames] for part in parts])

    def normalised(self, features: Floats, stats: ArrayLike | None) -> Floats:
        """`stats` are the speaker's."""
        if not self.subtracts_mean:
            return features
        kept = () if self.subtracts_pitch_mean else range(self.mfcc.dim, self.dim)
        return apply_cmvn(features, stats, skip_dims=kept)

    def unliftered(self, features: Floats) -> Floats:
        """The cepstra alone, scaled so that distances between them are those between spectra."""
        return features[:, : self.mfcc.dim] / self._lifter

    @cached_property
    def _lifter(self) -> Floats:
        length, orders = self.mfcc.cepstral_lifter, np.arange(self.mfcc.dim)
        weights = 1 + length / 2 * np.sin(np.pi * orders / (length or 1))
        return np.maximum(np.roll(weights, -self.mfcc.htk_compat), 1).astype(np.float32)
