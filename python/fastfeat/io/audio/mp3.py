"""MPEG audio. The core finds the frames and decodes Layer III; libsndfile decodes the older two."""

import functools

from fastfeat import _core
from fastfeat._base.errors import InputError
from fastfeat._base.instruction_set import isa
from fastfeat.io.audio.converting import chain
from fastfeat.io.audio.decoder import FLOAT32, Decoder, Frames
from fastfeat.io.audio.window import ByteWindow

# Up to this size, finding every frame costs little more than reading the header.
_WALKED_AT_ONCE = 1 << 20
# No frame is this many times the size of another, so libsndfile's guess cannot fall short.
_OVERSTATEMENT = 64


def _note_damage(file: "_core.Mp3File", decoder: Decoder) -> None:
    if not decoder.flaws and (place := file.damaged_at) is not None:
        decoder.flaws.append(f"is damaged at byte {place}; using the rest")


class LayerThree(Decoder):
    def __init__(self, file: "_core.Mp3File", number: int, track: "_core.Mp3Track") -> None:
        isa()
        super().__init__("mp3", track.rate, track.channels, FLOAT32)
        self._file, self._number, self._position = file, number, 0
        self._length, self.promised = track.length, track.promised

    def read_into(self, out: Frames) -> int:
        count = self._file.read_into(self._number, self._position, out)
        self._position += count
        _note_damage(self._file, self)
        return count

    def known_length(self) -> int:
        return self._length

    def seek(self, position: int) -> None:
        self._position = position


class StatedLayerThree(LayerThree):
    """Takes the encoder's word for the length, and finds the frames only once they are needed."""

    def read_into(self, out: Frames) -> int:
        track, *others = self._file.tracks()
        if others or (track.layer, track.rate, track.channels) != (3, self.rate, self.channels):
            raise InputError("The MP3 is damaged: its frames are not of the kind that it states.")
        self._length = track.length
        return super().read_into(out)


def _open_older_layer(window: ByteWindow, track: "_core.Mp3Track") -> Decoder:
    """libsndfile stops at a length that it guesses from the first frame and the file's size."""
    from fastfeat.io.audio.sndfile import open_sndfile

    start, end = track.byte_range
    frames = window.part(start, end - start)
    decoder = open_sndfile(frames)
    if (decoder.promised or 0) < track.length:
        decoder.close()
        decoder = open_sndfile(frames, claimed_size=_OVERSTATEMENT * frames.size)
    decoder.promised = track.length
    return decoder


def has_frames(window: ByteWindow, after_junk: bool = True) -> bool:
    return _core.has_mp3_frames(window, after_junk)


def open_mp3(window: ByteWindow) -> Decoder:
    file = _core.Mp3File(window)
    if window.size > _WALKED_AT_ONCE and (stated := file.stated_track()):
        return StatedLayerThree(file, 0, stated)
    decoder = chain(
        functools.partial(LayerThree, file, number, track)
        if track.layer == 3
        else functools.partial(_open_older_layer, window, track)
        for number, track in enumerate(file.tracks())
    )
    decoder.is_cut = file.is_cut
    _note_damage(file, decoder)
    return decoder
