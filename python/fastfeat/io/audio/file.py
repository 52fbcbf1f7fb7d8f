"""An open audio file of any format. Here what its container promised meets what was decoded."""

import contextlib
import functools
import os
from collections.abc import Callable, Iterator

import numpy as np

from fastfeat import _core
from fastfeat._base.errors import FastfeatError, InputError, located
from fastfeat.io.audio.clip import Audio, from_frames
from fastfeat.io.audio.converting import SomeChannels, converted
from fastfeat.io.audio.decoder import ENDLESS, INT16, Decoder, Frames
from fastfeat.io.audio.pcm import PcmDecoder, PcmLayout
from fastfeat.io.audio.window import Spool
from fastfeat.io.streams import READ_ERRORS

PIECE = 1 << 20
_MOST_STRAY_BYTES = 1 << 12
_MOST_AT_ONCE = 1 << 22  # Samples in one call to a decoder, between which Ctrl-C is heard.
_BELIEVED_LENGTH = 1 << 23  # A header's promise of more must be borne out before it gets memory.


@contextlib.contextmanager
def naming_errors(name: str | None) -> Iterator[None]:
    """Whatever a file can cause becomes one of our errors, which starts with the name if given."""
    try:
        try:
            yield
        except _core.BadAudio as error:
            raise InputError(str(error)) from None
        except MemoryError:
            raise _too_long() from None
        except (*READ_ERRORS, Warning):
            raise
        except Exception as error:  # A library's own, which must fail this file alone.
            raise FastfeatError(f"The decoder failed: {error!r}.") from error
    except READ_ERRORS as error:
        raise error if name is None else located(name, error) from None


def _too_long() -> InputError:
    return InputError(
        "The audio is too long to hold in memory. Read it in parts: list them in `segments`, "
        "or pass `offset` and `duration`."
    )


def most_bytes_to_hold() -> int:
    """Half the machine's memory. The system would grant more, and kill us when it was used."""
    if not hasattr(os, "sysconf"):
        return ENDLESS  # Windows grants only what it has.
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2


class AudioFile:
    """Samples in any range, for one thread at a time. Positions count the samples of one channel.

    `warnings` are sentences that name the file. They are complete once the length is known or the
    end was read, and it is for the caller to show them. So is `is_cut`.
    """

    def __init__(self, name: str, decoder: Decoder, reopen: Callable[[], Decoder]) -> None:
        self.name, self.rate, self.channels = name, decoder.rate, decoder.channels
        self.format, self.is_cut = decoder.format, False
        self.place: str | None = name  # What errors start with.
        self.warnings: list[str] = []
        self.resources = contextlib.ExitStack()  # Closed with the file.
        self._decoder, self._reopen = decoder, reopen
        self._position: int | None = 0  # None after an error, which leaves a decoder unusable.
        self._length: int | None = None
        self._spool_failure: FastfeatError | None = None

    def __enter__(self) -> "AudioFile":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._decoder.close()
        self.resources.close()

    def keep_channel(self, channel: int) -> None:
        """From now on, the file is this channel alone, unless it has only one."""
        if self.channels > 1:
            self.wrap(lambda decoder: SomeChannels(decoder, [channel]))

    def convert(self, rate: int | None = None, mono: bool = False, resample: bool = True) -> None:
        """From now on, the file has this rate, or is mixed down. Call it before all else.

        Without `resample`, the rate changes only where that is the quicker or the only way to read
        the file: Opus decodes straight to several rates, and joined files may differ in theirs.
        """
        if rate or mono:
            self.wrap(lambda decoder: converted(decoder, rate, mono, resample))

    def wrap(self, wrap: Callable[[Decoder], Decoder]) -> None:
        assert self._position == 0
        reopen = self._reopen
        with naming_errors(self.place):
            self._decoder, self._reopen = wrap(self._decoder), lambda: wrap(reopen())
        self.rate, self.channels, self._length = self._decoder.rate, self._decoder.channels, None

    def stated_length(self) -> int | None:
        """The length, if the headers give it. That of AAC may be a frame out."""
        with naming_errors(self.place):
            is_open = self._length is None and self._position is not None
            if is_open and (length := self._decoder.stated_length()):
                self._check_promise(length)
                return length
            return self._length or self._known_length()

    def length(self) -> int:
        """The true length. Where that takes decoding, the samples are kept for later reads."""
        with naming_errors(self.place):
            return self._length or self._known_length() or self._spool()

    def count_samples(self) -> int:
        """The stated length, or else the true one. It keeps no samples, unlike `length`."""
        if length := self.stated_length():
            return length
        with naming_errors(self.place):
            self._move_to(ENDLESS)
        assert self._length is not None
        return self._length

    def duration(self) -> float:
        """`count_samples` in seconds."""
        return self.count_samples() / self.rate

    def read(self, start: int = 0, stop: int | None = None) -> Audio:
        """As much of the range as there is."""
        with naming_errors(self.place):
            self._move_to(start)
            frames = self._take(None if stop is None else max(stop - start, 0))
            return from_frames(frames, self.rate)

    def pieces(self, start: int = 0, stop: int | None = None, size: int = PIECE) -> Iterator[Audio]:
        """The range, `size` samples at a time."""
        while stop is None or start < stop:
            piece = self.read(start, start + size if stop is None else min(start + size, stop))
            if not (count := piece.samples.shape[-1]):
                return
            yield piece
            start += count

    def _restart(self) -> None:
        self._position = None
        self._decoder.close()
        self._decoder = self._reopen()
        self._position = 0

    def _known_length(self) -> int | None:
        if self._position is None:
            self._restart()
        if (length := self._decoder.known_length()) is not None:
            self._reach_end(length)
        return length

    def _move_to(self, start: int) -> None:
        """Or to the end, if that comes first."""
        if start == self._position:
            return
        length = self._known_length()
        assert self._position is not None
        if length is None and start < self._position:
            length = self._spool()
        if length is not None:
            self._position = None
            self._decoder.seek(min(start, length))
            self._position = min(start, length)
            return
        while self._position < start and len(self._take(min(start - self._position, PIECE))):
            pass

    def _spool(self) -> int:
        """Decode once into plain samples, so that going back does not mean starting over."""
        if self._spool_failure:
            raise self._spool_failure
        if self._position:
            self._restart()
        spool = self.resources.enter_context(contextlib.closing(Spool()))
        try:
            while len(frames := self._take(PIECE // self._decoder.channels)):
                spool.write(frames.data.cast("B"))
        except (InputError, _core.BadAudio) as error:
            self._spool_failure = InputError(str(error))
            raise
        layout = PcmLayout(
            "signed" if frames.dtype == INT16 else "float",
            frames.itemsize,
            big_endian=False,
            channels=frames.shape[1],
            rate=self.rate,
        )
        self._reopen = functools.partial(PcmDecoder, self.format, spool.window(), layout)
        self._restart()
        return spool.window().size // layout.frame_bytes

    def _take(self, count: int | None) -> Frames:
        """The next `count` samples, or all that are left."""
        decoder, start = self._decoder, self._position
        assert start is not None
        self._position = None
        frames = np.empty((self._capacity(start, count, 0), decoder.channels), decoder.dtype)
        filled = 0
        while filled != count:
            if filled == len(frames):
                capacity = self._capacity(start, count, filled)
                frames.resize((capacity, decoder.channels), refcheck=False)
            step = _MOST_AT_ONCE // decoder.channels
            if not (decoded := decoder.read_into(frames[filled : filled + step])):
                self._reach_end(start + filled)
                break
            filled += decoded
        self._position = start + filled
        self._warn(decoder.flaws)
        frames.resize((filled, decoder.channels), refcheck=False)
        return frames

    def _capacity(self, start: int, count: int | None, filled: int) -> int:
        """Room for a read: a little more than is expected, so that it need not grow at the end."""
        decoder = self._decoder
        believed = _BELIEVED_LENGTH // decoder.channels
        promised = decoder.promised - start + decoder.rate // 2 + 1 if decoder.promised else ENDLESS
        capacity = min(promised, count if count is not None else ENDLESS)
        if not filled < capacity <= believed:
            length = decoder.known_length()
            guess = filled + filled // 4 + PIECE // decoder.channels
            capacity = guess if length is None else max(length - start, filled) + 1
        capacity = capacity if count is None else min(capacity, count)
        if capacity * decoder.channels * decoder.dtype.itemsize > most_bytes_to_hold():
            raise _too_long()
        return capacity

    def _reach_end(self, length: int) -> None:
        if not length:
            raise InputError("The audio has no samples.")
        self._length = length
        self._check_promise(length)

    def _check_promise(self, length: int) -> None:
        """Compare it with what there was. Every format comes through here."""
        decoder = self._decoder
        self._warn(decoder.flaws)
        if decoder.is_cut or length < (decoder.promised or 0):
            self.is_cut = True
            self._warn([f"is shorter than its header says; using its first {length} samples"])
        if unread := decoder.unread_bytes:
            self.is_cut |= unread > _MOST_STRAY_BYTES  # It may be audio that the header left out.
            self._warn([f"is {unread} bytes longer than its header says; those are not used"])

    def _warn(self, flaws: list[str]) -> None:
        for flaw in flaws:
            if (sentence := f"{self.name} {flaw}.") not in self.warnings:
                self.warnings.append(sentence)
