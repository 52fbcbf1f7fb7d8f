"""Those of sox's effects that we write into a wav.scp, and so do ourselves when we read one."""

from collections.abc import Sequence

from fastfeat._base.errors import InputError
from fastfeat.features.sinc import resampling_rates
from fastfeat.io.audio.converting import Converter, MixedDown, Resampled
from fastfeat.io.audio.decoder import Decoder, Frames
from fastfeat.io.audio.known_commands import Effect


class _Louder(Converter):
    """It does not clip, as `extract` does not."""

    def __init__(self, source: Decoder, gain: float) -> None:
        super().__init__(source, source.rate, source.channels)
        self._gain = gain

    def _convert(self, start: int, count: int) -> Frames:
        return self._source_range(start, start + count).astype(self.dtype) * self._gain


class _SomeChannels(Converter):
    def __init__(self, source: Decoder, numbers: Sequence[float]) -> None:
        if max(numbers) > source.channels:
            raise InputError(f"The audio has {source.channels} channels, not {max(numbers):g}.")
        super().__init__(source, source.rate, len(numbers), source.dtype)
        self._kept = [int(number) - 1 for number in numbers]

    def _convert(self, start: int, count: int) -> Frames:
        return self._source_range(start, start + count)[:, self._kept]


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
        return _SomeChannels(decoder, effect.values)
    if effect.name == "vol":
        return _Louder(decoder, value)
    if effect.name == "rate":
        return decoder if value == decoder.rate else Resampled(decoder, int(value))
    if value == 1:
        return decoder
    old, new = resampling_rates(decoder.rate, value, decoder.rate)
    return _AtRate(Resampled(_AtRate(decoder, int(old)), int(new)), decoder.rate)
