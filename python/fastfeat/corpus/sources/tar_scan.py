"""One pass over a tar: its audio members, and what the small members say of each."""

import posixpath
import re
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from fastfeat._base import locations
from fastfeat._base.locations import RemoteError, Stamp
from fastfeat._base.textfile import decode, encode, key_and_rest, text_of
from fastfeat.corpus.sources import tar_format
from fastfeat.corpus.sources.rows import MAX_TEXT, Row, file_entry
from fastfeat.corpus.sources.splits import Splits
from fastfeat.corpus.sources.tar_format import Member
from fastfeat.corpus.workers import stop_if_abandoned
from fastfeat.io import packed
from fastfeat.io.audio.formats import AUDIO_SUFFIXES
from fastfeat.io.packed import Forward, Packed, TarShard

TEXT, SPEAKER, JSON = (".lab", ".txt", ".text"), (".spk", ".speaker"), (".json",)
_LIBRISPEECH_LIST, _BEST_TEXT = ".trans.txt", ".normalized.txt"
_FIELD_NAMES = re.compile(r"(\.[A-Za-z_]\w*)*")


class Listed(NamedTuple):
    """What a file beside a shard says of its members."""

    rows: Mapping[str, list[Row]]  # By the member's name, without folders and suffix.
    is_complete: bool = False  # Whether a member with no row is to be left out.
    is_shared: bool = False  # Whether the rows are also those of other shards.


class ShardSet(NamedTuple):
    paths: list[str]
    listed: Callable[[str], Listed | None] = lambda path: None  # For each shard.


class Sample(NamedTuple):
    name: str  # The member's.
    audio: Packed
    turn: int  # How many earlier samples had its stem. They take the notes of that stem in turn.

    @property
    def folders(self) -> list[str]:
        return [part for part in self.name.split("/")[:-1] if part not in ("", ".")]

    @property
    def stem(self) -> str:
        return self.name.rpartition("/")[2].rpartition(".")[0]


# How a job scans the tars itself, to use their audio as it passes.
ScanTars = Callable[[Sequence[tuple[str, Listed | None]], Splits], Generator["TarScan", None, None]]


def bare_rows(sample: Sample, listed: Listed | None) -> list[Row]:
    """A sample's utterances, with the times that no later member of the tar can change."""
    if listed and (sample.stem in listed.rows or listed.is_complete):
        return [row._replace(audio=sample.audio) for row in listed.rows.get(sample.stem, ())]
    return [Row(sample.audio.name, sample.audio)]


def _key_and_fields(stem: str) -> tuple[str, str]:
    """WebDataset ends a key at the first dot, and WeNet at the last."""
    folder, slash, base = stem.rpartition("/")
    key = base.partition(".")[0]
    return folder + slash + key, base[len(key) :]


class TarScan:
    """What is known of a tar so far. It is sent back from workers."""

    def __init__(self, path: str) -> None:
        self.shard = TarShard(path, "")
        self.samples: list[Sample] = []
        self.listed: dict[str, str] = {}  # From LibriSpeech's lists.
        self.faults: dict[str, str] = {}  # By member; under "", why the end was not reached.
        self._others: list[str] = []
        self._turns: dict[str, int] = {}
        self._notes: dict[str, list[bytes]] = {}  # By name, which may come twice.
        self._notes_by_stem: dict[str, list[str]] = {}
        self._notes_by_key: dict[str, list[str]] = {}
        self._used: set[str] = set()

    @classmethod
    def of(cls, path: str) -> "TarScan":
        scan = cls(path)
        for _ in scan.run(with_audio=False):
            pass
        return scan

    def run(self, *, with_audio: bool) -> Iterator[tuple[Sample, bytes | None]]:
        """Yield the samples as they pass. A shard that is damaged gives those before the damage.

        A sample has no bytes if it is a link, or is not to be read. `Packed.read` then tells more.
        """
        path = self.shard.path
        try:
            stamp = locations.stamp_of(file_entry(path))
            with locations.open_stream(path) as stored:
                self.shard = TarShard(path, packed.decompressor_for(stored.peek(8)), stamp)
                with packed.decompressed(stored, self.shard.decompressor) as file:
                    size = stamp[0] or None if stamp else locations.size_of(path)
                    yield from self._scan(Forward(file, size, stored is file), with_audio)
        except RemoteError:
            raise
        except (*packed.DAMAGE, ValueError) as error:
            cause = str(getattr(error, "strerror", None) or error).rstrip(".")
            self.faults[""] = f"{cause}. {len(self.samples)} audio files were found before that."
        if self.shard.stamp and locations.stamp_of(path) != self.shard.stamp:
            raise locations.changed(path)

    def _scan(self, stream: Forward, with_audio: bool) -> Iterator[tuple[Sample, bytes | None]]:
        room = packed.room_for(stream.size)
        held: dict[str, Member | bytes] = {}  # What a link may lead to.
        links = []
        for member in tar_format.members(stream):
            stop_if_abandoned()
            base = member.name.rpartition("/")[2]
            suffix = base[base.rfind(".") :].lower()
            is_audio, is_note = suffix in AUDIO_SUFFIXES, suffix in TEXT + SPEAKER + JSON
            if base.startswith("._"):  # macOS's notes on other files.
                continue
            if member.target and (is_audio or is_note):
                links.append((member, is_audio))
            elif member.is_file and is_audio:
                held[member.name] = member
                content = stream.read_audio(member.offset, member.size) if with_audio else None
                yield (
                    self._add_sample(member.name, member.offset, member.size),
                    content if isinstance(content, bytes) else None,
                )
            elif member.is_file and is_note and member.size > MAX_TEXT:
                self.faults[member.name] = "It is over the limit of 16 MiB for a text."
            elif member.is_file and is_note:
                if (room := room - member.size) < 0:
                    raise packed.too_large("Its texts", stream.size)
                held[member.name] = data = stream.read(member.offset, member.size)
                self._add_note(member.name, data)
            else:
                self._others.append(member.name)
        held = {posixpath.normpath(name): each for name, each in held.items()} if links else {}
        for link, is_audio in sorted(links, key=lambda each: each[1]):
            target = held.get(link.target)
            if is_audio and isinstance(target, Member):
                yield self._add_sample(link.name, target.offset, target.size), None
            elif not is_audio and isinstance(target, bytes) and (room := room - len(target)) > 0:
                self._add_note(link.name, target)
            else:
                self.faults[link.name] = (
                    f"It is a link to {link.target}, which cannot be read here."
                )

    def _add_sample(self, name: str, offset: int, size: int) -> Sample:
        stem = name.rpartition(".")[0]
        self._turns[stem] = turn = self._turns.get(stem, -1) + 1
        as_id = "-".join(part for part in stem.split("/") if part not in ("", "."))
        self.samples.append(Sample(name, self.shard.member(offset, size, as_id), turn))
        return self.samples[-1]

    def stored(self) -> dict[str, Any]:
        """The scan as plain values, for JSON."""
        return {
            "decompressor": self.shard.decompressor,
            "samples": [(each.name, *each.audio.address) for each in self.samples],
            "notes": [(name, decode(data)) for name, own in self._notes.items() for data in own],
            "listed": self.listed,
            "faults": self.faults,
            "others": self._others,
        }

    @classmethod
    def restored(cls, path: str, stamp: Stamp, stored: Mapping[str, Any]) -> "TarScan":
        scan = cls(path)
        scan.shard = TarShard(path, packed.known_decompressor(stored["decompressor"]), stamp)
        scan.listed, scan.faults, scan._others = (
            stored["listed"],
            stored["faults"],
            stored["others"],
        )
        for name, offset, size in stored["samples"]:
            scan._add_sample(name, int(offset), int(size))
        for name, text in stored["notes"]:
            scan._add_note(name, encode(text))
        return scan

    def _add_note(self, name: str, data: bytes) -> None:
        if name.endswith(_LIBRISPEECH_LIST):
            lines = filter(str.strip, text_of(data, name).split("\n"))
            self.listed.update(map(key_and_rest, lines))
            return
        if name not in self._notes:
            key, fields = _key_and_fields(stem := name.rpartition(".")[0])
            self._notes_by_stem.setdefault(stem, []).append(name)
            if _FIELD_NAMES.fullmatch(fields):
                self._notes_by_key.setdefault(key, []).append(name)
        self._notes.setdefault(name, []).append(data)

    def notes_of(self, sample: Sample) -> dict[str, bytes]:
        """By their suffix. Its own win over those that all the audio with its key shares."""
        key, fields = _key_and_fields(stem := sample.name.rpartition(".")[0])
        # Beside 1.wav, 1.2.wav is another utterance, and 1.left.wav a part of the same.
        is_part = key not in self._turns or _FIELD_NAMES.fullmatch(fields)
        shared = [
            name
            for name in self._notes_by_key.get(key, ())[:64]
            if (own := name.rpartition(".")[0]) not in self._turns or (own == key and is_part)
        ]
        shared.sort(key=lambda name: (not name.endswith(_BEST_TEXT), name))
        notes: dict[str, bytes] = {}
        for name in (*self._notes_by_stem.get(stem, ()), *shared):
            if (suffix := name[name.rfind(".") :].lower()) not in notes:
                contents = self._notes[name]
                notes[suffix] = contents[min(sample.turn, len(contents) - 1)]
                self._used.add(name)
        return notes

    def has_notes(self, sample: Sample) -> bool:
        return sample.stem in self.listed or bool(self.notes_of(sample))

    def unused(self) -> list[str]:
        """Once the notes of every sample were asked for."""
        return [*self._others, *(name for name in self._notes if name not in self._used)]
