"""What a corpus is, whatever its layout: utterances, and where their audio lies."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from fastfeat.datadir.layout import IdMap
from fastfeat.io.audio.segments import Segment


class Container(Protocol):
    """A file, or a part of one, that holds many audio files: a tar, or a parquet row group.

    It goes to workers and into the fingerprint for resuming, so it is a NamedTuple of plain values.
    A shard never spans two containers.
    """

    @property
    def path(self) -> str:
        """Absolute. When this file changes, what was made from it is redone."""

    @property
    def divisible(self) -> bool:
        """Whether a member can be read without those before it, so that workers may share it."""

    def read(self, addresses: Sequence[tuple[int, ...]]) -> Iterator[bytes]:
        """Yield the members' bytes. The addresses ascend, and none is repeated.

        An error fails the member that was due, and `read` is called anew for the rest.
        """


class Packed(NamedTuple):
    """An audio file inside a container."""

    container: Container
    address: tuple[int, ...]  # Such as an offset and a size, or a row.
    entry: str  # What messages and wav.scp call it.


class Utterance(NamedTuple):
    key: str
    audio: str | Packed  # Text is as in a wav.scp: a file, `archive:offset` or a command.
    speaker: str
    text: str | None = None
    segment: Segment | None = None  # The recording's id, start, end and channel. None is all of it.
    place: str = ""  # Where it is listed, as FILE:LINE. It precedes the cause of a failure.
    warp: float | None = None  # For VTLN.

    @property
    def recording(self) -> str:
        return self.key if self.segment is None else self.segment.recording

    @property
    def entry(self) -> str:
        """Its audio, as a wav.scp names it."""
        return self.audio if isinstance(self.audio, str) else self.audio.entry


@dataclass
class Corpus:
    """What a source found."""

    utterances: list[Utterance]
    """In any order. Ids are unique and hold no spaces, and speakers sort as their utterances do."""
    failed: IdMap = field(default_factory=dict)
    """The cause, with its file and line, for each row that gives no utterance. A row that has no
    id is listed under its place."""
    passed_over: list[str] = field(default_factory=list)
    """A sentence, with a count, for each kind of thing that was left out and is no failure."""
    carried: dict[str, IdMap] = field(default_factory=dict)
    """Files of a data directory that go into the output as they are, less the lines of failed
    utterances. They win over what would be made from the utterances."""
