"""From utterance records to their audio. Each recording, and each container, is opened once."""

import contextlib
import itertools
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from fastfeat._base import locations
from fastfeat._base.errors import FastfeatError, InputError, OptionError, located, warn
from fastfeat._base.locations import ChangedError, RemoteError, Url
from fastfeat.corpus.records import Packed, Utterance
from fastfeat.corpus.runner import Runner
from fastfeat.corpus.shards import by_key, by_recording
from fastfeat.corpus.workers import stop_if_abandoned
from fastfeat.datadir.layout import IdMap
from fastfeat.io.audio.clip import Audio, mix_down, pick_channel
from fastfeat.io.audio.file import AudioFile
from fastfeat.io.audio.known_commands import Effect, known_command
from fastfeat.io.audio.opening import open_bytes, open_entry, with_effects
from fastfeat.io.audio.segments import segment_range
from fastfeat.io.packed import Address, Container
from fastfeat.io.streams import READ_ERRORS, pipes_allowed

T = TypeVar("T")

# What spoils one item and leaves the rest unharmed.
ITEM_ERRORS = (FastfeatError, MemoryError)
_DOWNLOADS_AT_ONCE = 4
_MOST_UNANSWERED = 8  # In a row. Then it is the server that fails, and not a file.
_RECORDINGS_SEEN = 64  # To find a corpus's sample rate; opening all would be slow.


class Access(NamedTuple):
    """What a worker elsewhere needs in order to read an entry as the driver would."""

    cwd: str
    allow_pipes: bool  # For lists of features. Audio that may be a command says so itself.

    @classmethod
    def here(cls) -> "Access":
        return cls(os.getcwd(), pipes_allowed())


@dataclass
class Failures:
    causes: IdMap = field(default_factory=dict)
    worth_retrying: bool = False  # Whether any might not recur with the same files.

    def add(self, utterances: Iterable[Utterance], error: Exception) -> None:
        no_memory = isinstance(error, MemoryError)
        cause = "There is not enough memory for this audio." if no_memory else str(error)
        for each in utterances:
            self.causes[each.key] = cause
            self.worth_retrying |= isinstance(each.audio, str) and each.audio.endswith("|")
        self.worth_retrying |= not isinstance(error, InputError | OptionError)


class FetchedRecording(NamedTuple):
    utterances: list[Utterance]
    content: str | bytes  # An entry of a wav.scp, or the file itself.

    @property
    def effects(self) -> tuple[Effect, ...]:
        """Those that are still to be applied to the file's bytes."""
        audio = self.utterances[0].audio
        return audio.effects if isinstance(audio, Packed) else ()

    def with_text(self, text: str | None) -> "FetchedRecording":
        """Audio that is cut short fails only if it has a text."""
        return self._replace(utterances=[each._replace(text=text) for each in self.utterances])


class Excerpt(NamedTuple):
    """The samples of an open file that are one utterance."""

    utterance: Utterance
    file: AudioFile
    first: int
    last: int
    channel: int | None  # None for all of them.

    @property
    def rate(self) -> int:
        return self.file.rate

    @property
    def length(self) -> int:
        return self.last - self.first

    @property
    def seconds(self) -> float:
        return self.length / self.file.rate

    @property
    def recording_seconds(self) -> float:
        return self.file.duration()

    def mono(self) -> Audio:
        return mix_down(self.read())

    def mono_pieces(self) -> Iterator[Audio]:
        return map(mix_down, self.pieces())

    def read(self) -> Audio:
        return self._own_channel(self.file.read(self.first, self.last))

    def pieces(self) -> Iterator[Audio]:
        return map(self._own_channel, self.file.pieces(self.first, self.last))

    def _own_channel(self, audio: Audio) -> Audio:
        return audio if self.channel is None else pick_channel(audio, self.channel)


def recordings(utterances: Iterable[Utterance], failures: Failures) -> Iterator[FetchedRecording]:
    """Group the utterances, and fetch those that are packed or at a URL."""
    packed: dict[Container, dict[Address, list[list[Utterance]]]] = {}
    remote = []
    for group in by_recording(utterances):
        if isinstance(audio := group[0].audio, Packed):
            packed.setdefault(audio.container, {}).setdefault(audio.address, []).append(group)
        elif isinstance(audio, Url):
            remote.append(group)
        else:
            yield FetchedRecording(group, audio)
    if remote:
        yield from _download(remote, failures)
    for container, members in packed.items():
        yield from _unpack(container, members, failures)


def _bytes_at(url: str) -> bytes | FastfeatError:
    try:
        return locations.read_bytes(url)
    except READ_ERRORS as error:
        return error if isinstance(error, FastfeatError) else located(url, error)


def _download(groups: list[list[Utterance]], failures: Failures) -> Iterator[FetchedRecording]:
    """Threads fetch the next files while this one is worked on."""
    urls, unanswered = [group[0].entry for group in groups], 0
    contents = Runner(_DOWNLOADS_AT_ONCE, None, None).stream(_bytes_at, urls, threads=True)
    with contextlib.closing(contents):
        for group, content in zip(groups, contents, strict=True):
            unanswered = unanswered + 1 if isinstance(content, RemoteError) else 0
            if isinstance(content, bytes):
                yield FetchedRecording(group, content)
            elif unanswered < _MOST_UNANSWERED:
                failures.add(group, content)
            else:
                raise content


def _unpack(
    container: Container, members: dict[Address, list[list[Utterance]]], failures: Failures
) -> Iterator[FetchedRecording]:
    """A member has several groups where copies of it have other effects."""
    addresses, done = sorted(members), 0
    try:
        for content in container.read(addresses):
            for group in members[addresses[done]]:
                if isinstance(content, bytes):
                    yield FetchedRecording(group, content)
                else:
                    failures.add(group, located(group[0].entry, content))
            done += 1
    except (*READ_ERRORS, MemoryError) as error:
        if isinstance(error, RemoteError | ChangedError):
            raise
        cause = error if isinstance(error, ITEM_ERRORS) else located(container.path, error)
        for address in addresses[done:]:
            failures.add(itertools.chain.from_iterable(members[address]), cause)


def open_recording(recording: FetchedRecording, access: Access) -> AudioFile:
    if isinstance(recording.content, str):
        return open_entry(recording.content, cwd=access.cwd)
    file = open_bytes(recording.content, recording.utterances[0].entry)
    return with_effects(file, recording.effects)


def names_channels(utterances: Iterable[Utterance]) -> bool:
    """If any of a recording's segments does, the recording cannot be mixed down as it is read."""
    return any(each.segment and each.segment.channel is not None for each in utterances)


def excerpts(
    recording: FetchedRecording,
    access: Access,
    failures: Failures,
    *,
    mono: bool = False,
    rate: int | None = None,
    any_channel: bool = True,
    on_open: Callable[[AudioFile], object] | None = None,
) -> Iterator[Excerpt]:
    """Each is readable until the next is asked for. Warns of what is wrong with the file.

    Kaldi refuses a segment that names no channel of several, unless `any_channel`. `on_open` sees
    the file before it is converted.
    """
    stop_if_abandoned()
    utterances = recording.utterances
    try:
        with open_recording(recording, access) as file:
            if on_open:
                on_open(file)
            file.convert(rate, mono and not names_channels(utterances), resample=False)
            if not (length := file.length()):
                raise InputError(f"{file.name}: The audio has no samples.")
            is_used = False
            for utterance in utterances:
                stop_if_abandoned()
                try:
                    excerpt = _locate(utterance, file, length, any_channel)
                    _require_whole(excerpt, length)
                except InputError as error:
                    failures.add([utterance], error)
                else:
                    is_used = True
                    yield excerpt
            for message in file.warnings if is_used else ():
                warn(message)
    except ITEM_ERRORS as error:
        failures.add(utterances, error)


def _locate(utterance: Utterance, file: AudioFile, length: int, any_channel: bool) -> Excerpt:
    if (segment := utterance.segment) is None:
        return Excerpt(utterance, file, 0, length, None)
    channels = 1 if any_channel and segment.channel is None else file.channels
    if utterance.place and channels > 1 and segment.channel is None:  # It has no segments file.
        raise InputError(f"The recording has {channels} channels. Set `channel` or `mix_down`.")
    span = segment_range(segment, length, file.rate, channels)
    return Excerpt(utterance, file, span.first, span.last, segment.channel)


def _require_whole(excerpt: Excerpt, length: int) -> None:
    """Words must not be paired with audio that lacks some. Segments before the cut are sound."""
    if excerpt.file.is_cut and excerpt.utterance.text and excerpt.last == length:
        raise InputError(
            f"{excerpt.file.name} is cut short at {length / excerpt.rate:.2f} s, so it may lack "
            "words of its transcript. Fetch the file again."
        )


def map_excerpts(
    function: Callable[[Excerpt], T],
    utterances: Iterable[Utterance],
    access: Access,
    failures: Failures,
    *,
    mono: bool = True,
    rate: int | None = None,
) -> Iterator[tuple[Utterance, T]]:
    """The corpus loop: what `function` makes of each utterance, recording by recording.

    An error fails that utterance alone. With `mono`, channels are mixed down unless a segment
    names one. `rate` is the one that `function` will resample to: Opus decodes straight to it.
    """
    fetched = recordings(utterances, failures)
    return map_fetched(function, fetched, access, failures, mono=mono, rate=rate)


def map_fetched(
    function: Callable[[Excerpt], T],
    fetched: Iterable[FetchedRecording],
    access: Access,
    failures: Failures,
    *,
    mono: bool = True,
    rate: int | None = None,
) -> Iterator[tuple[Utterance, T]]:
    """As `map_excerpts`, for recordings that are at hand."""
    for recording in fetched:
        for excerpt in excerpts(recording, access, failures, mono=mono, rate=rate):
            try:
                result = function(excerpt)
            except ITEM_ERRORS as error:
                failures.add([excerpt.utterance], error)
            else:
                yield excerpt.utterance, result
                del result  # Hours of features should not wait beside the next recording.


def _is_costly(audio: str | Packed) -> bool:
    if isinstance(audio, Packed):
        return not audio.container.divisible
    return isinstance(audio, Url) or (audio.endswith("|") and not known_command(audio))


def _rate_of(utterance: Utterance, access: Access) -> int | None:
    audio = utterance.audio  # Of a URL, only the header is fetched.
    found = (
        [FetchedRecording([utterance], audio)]
        if isinstance(audio, Url)
        else recordings([utterance], Failures())
    )
    for recording in found:
        # The run itself will list a failure.
        with contextlib.suppress(*ITEM_ERRORS), open_recording(recording, access) as file:
            return file.rate
    return None


def common_rate(utterances: Sequence[Utterance], access: Access) -> int | None:
    """The commonest. Raises if others are so many that the run would fail for them."""
    ordered = by_key(utterances)
    step = max(len(ordered) // _RECORDINGS_SEEN, 1)
    entries: dict[int, list[str]] = {}
    for utterance in {each.audio: each for each in ordered[::step]}.values():
        # Of those that cannot simply be opened, only the first that works is read.
        if not (entries and _is_costly(utterance.audio)) and (rate := _rate_of(utterance, access)):
            entries.setdefault(rate, []).append(utterance.entry)
    if not entries:
        return next(filter(None, (_rate_of(each, access) for each in ordered)), None)
    commonest = max(entries, key=lambda rate: len(entries[rate]))
    seen = sum(map(len, entries.values()))
    if seen - len(entries[commonest]) > seen // 20:
        found = "; ".join(
            f"{len(own)} at {rate} Hz, such as {own[0]}" for rate, own in sorted(entries.items())
        )
        raise InputError(
            f"The audio has mixed sample rates. Of {seen} recordings looked at: {found}. "
            "Resample all with `sample_rate`, or choose `sample_frequency` and set "
            "`allow_downsample` or `allow_upsample`."
        )
    return commonest
