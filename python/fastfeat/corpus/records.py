"""What a corpus is, whatever its layout: utterances, and where their audio lies."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from fastfeat._base.locations import Stamp
from fastfeat.datadir.layout import IdMap
from fastfeat.io.audio.segments import Segment
from fastfeat.io.packed import Packed as Packed


class Line(NamedTuple):
    """A stretch of a transcript that is speech. Places are in characters."""

    start: int
    end: int
    speaker: str | None = None  # As typed. They speak until another is named.
    seconds: float | None = None  # About when it starts in the audio, by a stamp or a subtitle.
    label_end: int | None = None  # If so, it starts with `speaker`, which may be spoken after all.


class TypedText(NamedTuple):
    """A transcript as it was typed, with its speaker labels and time stamps."""

    text: str
    lines: tuple[Line, ...]

    @classmethod
    def of(cls, text: str, speaker: str | None = None) -> "TypedText":
        """For text that is all speech."""
        return cls(text, (Line(0, len(text), speaker),))


class Utterance(NamedTuple):
    key: str
    audio: str | Packed  # Text is as in a wav.scp. Only a Command is run, and only a Url fetched.
    speaker: str | None  # None if the corpus does not say. Each job decides what that means.
    text: str | None = None
    segment: Segment | None = None  # The recording's id, start, end and channel. None is all of it.
    place: str = ""  # Where it is listed, as FILE:LINE. It precedes the cause of a failure.
    warp: float | None = None  # For VTLN.
    columns: Mapping[str, Any] | None = None  # Those of its row that have no other use.
    transcript: str = ""  # The file that holds its text, if that is one of its own.
    speaker_is_folder: bool = False  # Whether nothing but a folder's name says who speaks.
    typed: TypedText | None = None  # The transcript from which `text` was taken.

    @property
    def speaker_or_key(self) -> str:
        """As in Kaldi, where an utterance with no speaker is its own."""
        return self.speaker or self.key

    @property
    def member_name(self) -> str:
        return "" if isinstance(self.audio, str) else self.audio.name

    @property
    def seed_name(self) -> str:
        """What dither is drawn from: its id, but in a tar a name that is known before the ids."""
        if not (name := self.member_name):
            return self.key
        return name if self.segment is None else f"{name}@{self.segment.start}"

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
    is_partial: bool = False
    """Whether one of the failures is a shard or a folder, which stands for many utterances."""
    layout: str = ""
    """The name of the source that read it."""
    columns: dict[str, str] = field(default_factory=dict)
    """For each role, such as text or speaker, the manifest's column that was taken for it."""
    splits: list[str] = field(default_factory=list)
    """All the splits that the corpus has, whichever were read."""
    root: str | None = None
    """The folder under which its audio files have places of their own, if there is one."""
    speaker_names: dict[str, str] = field(default_factory=dict)
    """A speaker's name as it was typed, where that differs from the id."""
    inputs: list[str] = field(default_factory=list)
    """The manifests and lists that were read."""
    stamps: dict[str, Stamp] = field(default_factory=dict)
    """The stamps of the manifests and transcripts, from just before each was read."""
    failed_places: dict[str, str] = field(default_factory=dict)
    """The path or place of each entry of `failed` that has no id of its own."""

    def input_files(self) -> list[str]:
        """All that it is made of, so far as its entries name files."""
        named = (name for each in self.utterances for name in (each.audio, each.transcript))
        return [*self.inputs, *dict.fromkeys(n for n in named if n and isinstance(n, str))]
