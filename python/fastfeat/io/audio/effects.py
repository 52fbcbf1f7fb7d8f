"""Those of sox's effects that we write into a wav.scp, and so do ourselves when we read one."""

from fastfeat._base.errors import InputError
from fastfeat.features.sinc import resampling_rates
from fastfeat.io.audio.converting import Converter, MixedDown, Resampled, SomeChannels
from fastfeat.io.audio.decoder import Decoder, Frames
from fastfeat.io.audio.known_commands import Effect


class _Louder(Converter):
    """It does not clip, as `extract` does not."""

    def __init__(self, source: Decoder, gain: float) -> None:
        super().__init__(source, source.rate, source.channels)
        self._gain = gain

    def _convert(self, start: int, count: int) -> Frames:
        return self._source_range(start, start + count).astype(self.dtype) * self._gain


class _AtRate(Converter):
    """The same samples, said to have another rate."""

    def __init__(self, source: Decoder, rate: int) -> None:
        super().__init__(source, rate, source.channels, source.dtype)

    def _own_length(self, source_length: int) -> int:
        return source_length

    def _convert(self, start: int, count: int) -> Frames:
        return self._source_range(start, start + count)


def apply_effect(effect: Effect, decoder: Decoder) -> Decoder:
    if effect.name == "mix":
        return MixedDown(decoder) if decoder.channels > 1 else decoder
    value = effect.values[0]
    if effect.name == "remix":
        if (highest := max(effect.values)) > decoder.channels:
            raise InputError(f"The audio has {decoder.channels} channels, not {highest:g}.")
        return SomeChannels(decoder, [int(number) - 1 for number in effect.values])
    if effect.name == "vol":
        return _Louder(decoder, value)
    if effect.name == "rate":
        return decoder if value == decoder.rate else Resampled(decoder, int(value))
    if value == 1:
        return decoder
    old, new = resampling_rates(decoder.rate, value, decoder.rate)
    return _AtRate(Resampled(_AtRate(decoder, int(old)), int(new)), decoder.rate)
