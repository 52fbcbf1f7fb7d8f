"""Audio in any format, as samples on the int16 scale."""

import io
import os
import shlex
from collections.abc import Callable
from typing import BinaryIO, TypeVar

from fastfeat._base.declared import whole_number
from fastfeat._base.errors import InputError, located, warn
from fastfeat._base.pickling import public
from fastfeat._base.textfile import StrPath
from fastfeat.io.audio import wav
from fastfeat.io.audio.clip import Audio as Audio
from fastfeat.io.audio.clip import count_channels as count_channels
from fastfeat.io.audio.clip import pick_channel as pick_channel
from fastfeat.io.streams import READ_ERRORS, Reader, bytes_left, cut_short, in_folder, open_input
from fastfeat.io.tables.specifiers import parse_location

T = TypeVar("T")


def _whole_file(file: Reader, start: bytes) -> BinaryIO | str:
    """The file from its beginning, as libsndfile needs it, after `start` was read."""
    plain = bytes_left(file) is not None and file.tell() == len(start)
    if start.startswith(b"NIST") and b"shorten" in file.peek(1)[:1024]:
        name = shlex.quote(file.name) if plain and isinstance(file.name, str) else "FILE"
        raise InputError(
            "This SPHERE file is compressed with shorten. Read it through a pipe: "
            f"sph2pipe -f wav -p {name} |"
        )
    return file.name if plain and isinstance(file.name, str) else io.BytesIO(start + file.read())


def _read_start(file: Reader, in_archive: bool) -> tuple[bytes, wav.Header | None]:
    """The bytes consumed, and the header if the samples can be read directly."""
    magic = file.read(4)
    if magic not in wav.MAGICS:
        if in_archive:
            raise InputError(f"There is no WAV data at this offset, but {magic!r}.")
        if not magic:
            raise InputError("The file or pipe is empty: it holds no audio.")
        return magic, None
    header = wav.read_header(file, magic, in_archive)
    if in_archive and not header.subtype:
        raise InputError("WAV data in an archive must be PCM, float or G.711.")
    return header.raw, header if header.subtype else None


def decode_audio(file: Reader, name: str, in_archive: bool) -> Audio:
    start, header = _read_start(file, in_archive)
    if header:
        frames, rate = wav.read_samples(file, header), header.rate
        promised = 0 if header.data_bytes == wav.TO_THE_END else header.data_bytes
        whole = len(frames) >= promised // header.frame_bytes
    else:
        from fastfeat.io.audio import sndfile

        frames, rate, whole = sndfile.decode(_whole_file(file, start))
    if in_archive and not whole:
        raise cut_short()
    if not len(frames):
        raise InputError("The audio has no samples.")
    if not whole:
        warn(f"{name} is shorter than its header says; using its first {len(frames)} samples.")
    return Audio(frames[:, 0] if frames.shape[1] == 1 else frames.T, rate)


def decode_duration(file: Reader, name: str, in_archive: bool) -> float:
    """In seconds. The samples are skipped where the size of the file bears its header out."""
    if not in_archive and (size := bytes_left(file)) is not None:
        start, header = _read_start(file, in_archive)
        if header and header.frame_bytes <= header.data_bytes <= size - len(start):
            return header.data_bytes // header.frame_bytes / header.rate
        file.seek(-len(start), os.SEEK_CUR)
    return decode_audio(file, name, in_archive).duration


def _decode_rate(file: Reader, name: str, in_archive: bool) -> int:
    start, header = _read_start(file, in_archive)
    if header:
        return header.rate
    from fastfeat.io.audio import sndfile

    return sndfile.sample_rate(_whole_file(file, start))


def _load(
    decode: Callable[[Reader, str, bool], T], entry: str, allow_pipes: bool, cwd: str | None
) -> T:
    source, offset, part = parse_location(entry)
    try:
        if part:
            raise InputError("A range applies to matrices and vectors, not to audio.")
        with open_input(source, allow_pipes=allow_pipes, share_stdin=False, cwd=cwd) as file:
            if offset is not None:
                file.seek(offset)
            return decode(file, entry, offset is not None)
    except READ_ERRORS as error:
        raise located(entry, error) from None


def load_audio(entry: str, allow_pipes: bool, cwd: str) -> Audio:
    """The audio that an entry of a wav.scp names. Its samples may be read-only."""
    if entry.endswith(".wav") and (usual := wav.read_usual_file(in_folder(cwd, entry))):
        return Audio(*usual)
    return _load(decode_audio, entry, allow_pipes, cwd)


def load_duration(entry: str) -> float:
    return _load(decode_duration, entry, True, None)


def load_sample_rate(entry: str) -> int:
    return _load(_decode_rate, entry, True, None)


@public
def read_audio(source: StrPath, *, channel: int | None = None, allow_pipes: bool = True) -> Audio:
    """Read WAV, FLAC, NIST SPHERE or anything else that soundfile reads.

    `source` is a path, or text as in a wav.scp: a file, `archive:offset`, `-`, or a shell
    command that ends in `|`. Returns `(samples, sample_rate)`, with the samples on the int16
    scale: (samples,) for mono or a chosen `channel`, else (channels, samples).
    """
    if isinstance(source, str):
        audio = _load(decode_audio, source, allow_pipes, None)
    else:
        try:
            with open(source, "rb") as file:
                audio = decode_audio(file, os.fspath(source), in_archive=False)
        except READ_ERRORS as error:
            raise located(os.fspath(source), error) from None
    if channel is None:
        return audio
    return pick_channel(audio, whole_number("channel", channel, 0, 65535))
