"""kaldiio's functions that load and save. Pickles of `load_scp`'s mappings name this module."""

import contextlib
import io
import os
from collections import Counter
from collections.abc import Iterator, Mapping, MutableMapping
from typing import Any, BinaryIO, NamedTuple

from fastfeat._base.errors import InputError, OptionError, located
from fastfeat.compat._arrays import Array
from fastfeat.compat.kaldiio import _decoding, _encoding, _places
from fastfeat.compat.kaldiio._encoding import check_endian, check_write_function
from fastfeat.compat.kaldiio._places import Place, open_as_kaldi, open_plain

Entries = Iterator[tuple[str, Any]]


def _read_at(file: BinaryIO, place: Place, endian: str) -> Any:
    if place.offset is not None:
        file.seek(place.offset)
    try:
        entry = _decoding.read_entry(file, endian)
    except InputError as error:
        raise located(f"{place.archive}:{place.offset or 0}", error) from None
    if place.part is None:
        return entry
    return (entry[0], entry[1][place.part]) if isinstance(entry, tuple) else entry[place.part]


def load_mat(ark_name: str, endian: str = "<", fd_dict: Any = None) -> Any:
    """One array, or (rate, samples), from a file, `archive:offset[ranges]` or `command |`.

    The dict `fd_dict` keeps archives open from call to call.
    """
    place = _places.parse_place(os.fspath(ark_name))
    if fd_dict is None or place.offset is None:
        with open_as_kaldi(place.archive, "rb") as file:
            return _read_at(file, place, check_endian(endian))
    if place.archive not in fd_dict:
        fd_dict[place.archive] = io.BufferedReader(io.FileIO(place.archive))
    return _read_at(fd_dict[place.archive], place, check_endian(endian))


class _Script(MutableMapping[str, Any]):
    """Keys and their places. Nothing stays open, so it can be pickled, forked and shared."""

    def __init__(self, places: dict[str, str], endian: str) -> None:
        self._dict, self._endian = places, endian  # Programs read kaldiio's own `_dict`.

    def __getitem__(self, key: str) -> Any:
        return load_mat(self._dict[key], self._endian)

    def __setitem__(self, key: str, place: str) -> None:
        self._dict[key] = place

    def __delitem__(self, key: str) -> None:
        del self._dict[key]

    def __contains__(self, key: object) -> bool:
        return key in self._dict

    def __iter__(self) -> Iterator[str]:
        return iter(self._dict)

    def __len__(self) -> int:
        return len(self._dict)


class _Stretch(NamedTuple):
    recording: str
    start: float
    end: float  # -1 is the end of the recording.

    def cut(self, audio: Any) -> tuple[int, Array]:
        if not isinstance(audio, tuple):
            raise InputError(f"`segments` needs audio, but {self.recording} is a matrix.")
        rate, samples = audio
        end = None if self.end == -1 else int(self.end * rate)
        return rate, samples[int(self.start * rate) : end]


class _SegmentedScript(Mapping[str, Any]):
    def __init__(self, recordings: _Script, stretches: dict[str, _Stretch]) -> None:
        self._recordings, self._stretches = recordings, stretches

    def __getitem__(self, key: str) -> Any:
        stretch = self._stretches[key]
        return stretch.cut(self._recordings[stretch.recording])

    def __contains__(self, key: object) -> bool:
        return key in self._stretches

    def __iter__(self) -> Iterator[str]:
        return iter(self._stretches)

    def __len__(self) -> int:
        return len(self._stretches)

    def generator(self) -> Entries:
        """Each recording is read once, and held until its last segment."""
        waiting = Counter(stretch.recording for stretch in self._stretches.values())
        held: dict[str, Any] = {}
        for key, stretch in self._stretches.items():
            name = stretch.recording
            audio = held.pop(name, None) or self._recordings[name]
            waiting[name] -= 1
            if waiting[name]:
                held[name] = audio
            yield key, stretch.cut(audio)


def _read_segments(source: Any, separator: str | None, recordings: _Script) -> dict[str, _Stretch]:
    stretches = {}
    for fields in _places.split_lines(source, separator):
        try:
            key, recording, start, end = fields
            stretches[key] = _Stretch(recording, float(start), float(end))
        except ValueError:
            raise InputError(
                f"{source}: The line of {fields[0]} is not a key, a recording and two times."
            ) from None
        if recording not in recordings:
            raise InputError(f"{source}: The scp does not list the recording {recording}.")
    return stretches


def load_scp(
    fname: Any,
    endian: str = "<",
    separator: str | None = None,
    segments: Any = None,
    max_cache_fd: int = 0,
) -> Any:
    """A mapping that reads each entry when it is asked for. `max_cache_fd` has no effect."""
    script = _Script(dict(_places.scp_lines(fname, separator)), check_endian(endian))
    if segments is None:
        return script
    return _SegmentedScript(script, _read_segments(segments, separator, script))


def load_scp_sequential(
    fname: Any, endian: str = "<", separator: str | None = None, segments: Any = None
) -> Entries:
    """Each key and entry of an scp, in order."""
    if segments is not None:
        yield from load_scp(fname, endian, separator, segments).generator()
        return
    check_endian(endian)
    current = None  # Neighbours in one archive share its open file.
    with contextlib.ExitStack() as stack:
        for key, text in _places.scp_lines(fname, separator):
            place = _places.parse_place(text)
            if place.offset is None:
                yield key, load_mat(text, endian)
                continue
            if place.archive != current:
                stack.close()
                file, current = stack.enter_context(open(place.archive, "rb")), place.archive
            yield key, _read_at(file, place, endian)


def load_ark(fname: Any, endian: str = "<") -> Entries:
    """Each key and entry of an archive, from a path or an open file."""
    check_endian(endian)
    with open_plain(fname, "rb") as file:
        key = None
        try:
            while (key := _decoding.read_key(file)) is not None:
                yield key, _decoding.read_entry(file, endian)
        except InputError as error:
            where = f"at or after the key {key}" if key else "at its start"
            raise located(f"{getattr(file, 'name', 'The archive')}, {where}", error) from None


def save_mat(
    fname: Any, array: Array, endian: str = "<", compression_method: int | None = None
) -> int:
    """Write one binary matrix or vector, and return its size in bytes."""
    entry = _encoding.binary_entry(array, endian, compression_method)
    with open_plain(fname, "wb") as file:
        file.write(entry)
    return len(entry)


def save_ark(
    ark: Any,
    array_dict: Mapping[str, Any],
    scp: Any = None,
    append: bool = False,
    text: bool = False,
    endian: str = "<",
    compression_method: int | None = None,
    write_function: str | None = None,
    write_kwargs: dict[str, Any] | None = None,
) -> None:
    """Write arrays, or (rate, samples) pairs, to an archive, and their places to `scp`."""

    def encode(value: Any) -> bytes:
        if write_function is not None:
            return _encoding.foreign_entry(value, write_function, write_kwargs or {})
        if isinstance(value, list | tuple):
            return _encoding.wav_entry(value)
        if text:
            return _encoding.text_entry(value)
        return _encoding.binary_entry(value, endian, compression_method)

    check_write_function(write_function)
    mode, lines = "ab" if append else "wb", []
    with open_plain(ark, mode) as file:
        if scp is not None and not (hasattr(file, "name") and file.seekable()):
            raise OptionError("An scp can point only into an archive that is a file.")
        for key, value in array_dict.items():
            if key.split() != [key]:
                raise InputError(f"The key {key!r} is empty or has spaces, so it cannot be read.")
            entry = encode(value)
            file.write(f"{key} ".encode())
            if scp is not None:
                lines.append(f"{key} {_places.name_in_scp(file.name)}:{file.tell()}\n")
            file.write(entry)
    if _places.is_text_file(scp):
        scp.writelines(lines)
    elif scp is not None:
        with open_plain(scp, mode) as file:
            file.write("".join(lines).encode())
