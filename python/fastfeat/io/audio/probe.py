"""What an audio file is, without its samples."""

from typing import NamedTuple

from fastfeat.io.audio.opening import AudioSource, open_audio


class AudioInfo(NamedTuple):
    format: str  # The codec, or for plain samples their container: "opus", "wav".
    sample_rate: int
    channels: int
    length: int | None  # In samples of one channel.
    is_cut: bool
    warnings: list[str]

    @property
    def duration(self) -> float:
        """In seconds."""
        assert self.length is not None
        return self.length / self.sample_rate


def probe(
    source: AudioSource, *, decode: bool = True, allow_pipes: bool = False, cwd: str | None = None
) -> AudioInfo:
    """Read the headers. Where they state no length, it is found by decoding if `decode` is set.

    A file whose rate or channels change is described by its start.
    """
    with open_audio(source, allow_pipes=allow_pipes, cwd=cwd) as file:
        channels = file.channels
        file.convert(file.rate, mono=True)  # The length goes on through a change of either.
        length = file.count_samples() if decode else file.stated_length()
    return AudioInfo(file.format, file.rate, channels, length, file.is_cut, file.warnings)
