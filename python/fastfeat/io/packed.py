"""Audio files that lie inside another file: a tar, compressed or not, or a parquet row group."""

import bisect
import collections
import contextlib
import functools
import io
import lzma
import shlex
import zlib
from collections.abc import Iterator, Sequence
from typing import IO, Any, NamedTuple, Protocol

from zlib_ng import zlib_ng

from fastfeat._base import locations
from fastfeat._base.declared import one_of
from fastfeat._base.errors import FastfeatError, InputError, located, missing_extra
from fastfeat._base.locations import Stamp, Url
from fastfeat.io.audio import formats
from fastfeat.io.audio.known_commands import Effect, KnownCommand, TarPlace

Address = tuple[int, ...]

# What reading a cut or damaged file raises, compressed or not.
DAMAGE = (OSError, EOFError, zlib.error, zlib_ng.error, lzma.LZMAError)
MAX_MEMBER = 1 << 31
HEADER_BYTES = 512  # Of a member of a tar.
TAR_SUFFIXES = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tbz2", ".tar.xz", ".txz")
_ADLER_PRIME = 65521
_BLOCK = 1 << 20
_UNCHECKED_BYTES = 1 << 22  # A larger member must start as audio does before it is read.
_ROWS_AHEAD = 32
_BYTES_IN_A_BATCH = 1 << 25


class Container(Protocol):
    """A file, or a part of one, that holds many audio files.

    It goes to workers and into the fingerprint for resuming, so it is a NamedTuple of plain values.
    A shard never spans two containers.
    """

    @property
    def path(self) -> str:
        """Absolute, or a Url. When this file changes, what was made from it is redone."""

    @property
    def divisible(self) -> bool:
        """Whether a member can be read without those before it, so that workers may share it."""

    def read(self, addresses: Sequence[Address]) -> Iterator[bytes | InputError]:
        """Yield each member's bytes, or what is wrong with it. The addresses ascend.

        An error that is raised fails all the members that were still to come.
        """


class Packed(NamedTuple):
    """An audio file inside a container."""

    container: Container
    address: Address  # Such as an offset and a size, or a row.
    entry: str  # What messages and wav.scp call it.
    effects: tuple[Effect, ...] = ()
    name: str = ""  # A tar's member's, as an id.

    def read(self) -> bytes:
        [content] = self.container.read([self.address])
        if isinstance(content, InputError):
            raise content
        return content


def room_for(size: int | None) -> int:
    """How much a compressed file of this size may put into memory. Text shrinks about tenfold."""
    return MAX_MEMBER if size is None else (128 << 20) + 100 * size


def too_large(what: str, size: int | None) -> InputError:
    return InputError(
        f"{what} would take over {room_for(size) >> 20} MiB, which is the limit for a file of "
        "this size. If it is genuine, store it without compression."
    )


def known_decompressor(name: str) -> str:
    """It goes into a command, so one that was read from a file is checked."""
    one_of("decompressor", name, ("", "gzip", "bzip2", "xz"))
    return name


def decompressor_for(start: bytes) -> str:
    """The program, or nothing."""
    if start[:3] == b"BZh" and start[3:4].isdigit() and start[4:7] in (b"1AY", b"\x17rE"):
        return "bzip2"
    return "gzip" if start[:2] == b"\x1f\x8b" else "xz" if start[:5] == b"\xfd7zXZ" else ""


@contextlib.contextmanager
def decompressed(file: io.BufferedReader, program: str) -> Iterator[IO[bytes]]:
    if not program:
        yield file
        return
    import bz2

    from zlib_ng import gzip_ng  # Nearly twice as fast as the standard library.

    openers: dict[str, Any] = {"gzip": gzip_ng.open, "bzip2": bz2.open, "xz": lzma.open}
    with openers[program](file) as plain:
        yield plain


@contextlib.contextmanager
def _unchanged(path: str, stamp: Stamp | None) -> Iterator[None]:
    """Addresses mean nothing in another file. A change is also the cause of any other error."""

    def check() -> None:
        if stamp and locations.stamp_of(path) != stamp:
            raise locations.changed(path)

    check()
    try:
        yield
    except Exception:
        check()
        raise
    check()


class Forward:
    """A stream that is read from front to back. `size` is that of the file as it is stored."""

    def __init__(self, file: IO[bytes], size: int | None, is_plain: bool, start: int = 0) -> None:
        self._file, self.size, self.position = file, size, start
        self._is_plain, self._can_seek = is_plain, is_plain and file.seekable()

    def _require_room(self, end: int) -> None:
        if self.size is None or end <= self.size:
            return
        if self._is_plain:
            raise _cut_short(end)
        if end > 16 * room_for(self.size):
            raise InputError(
                "The archive expands to over 1,600 times its size, which is the limit."
            )

    def read_some(self, count: int) -> bytes:
        """Fewer only at the end."""
        data = self._file.read(count)
        self.position += len(data)
        self._require_room(self.position)
        return data

    def skip_to(self, offset: int) -> None:
        if offset < self.position and not self._can_seek:
            raise InputError(f"The member at byte {offset} overlaps the one before it.")
        self._require_room(offset)
        if self._can_seek:
            self.position = self._file.seek(offset)
        while self.position < offset:
            if not self.read_some(min(offset - self.position, _BLOCK)):
                raise _cut_short(offset)

    def read(self, offset: int, size: int) -> bytes:
        if offset != self.position:
            self.skip_to(offset)
        if len(data := self.read_some(size)) < size:
            raise _cut_short(offset + size)
        return data

    def read_audio(self, offset: int, size: int) -> bytes | InputError:
        if size <= _UNCHECKED_BYTES:
            return self.read(offset, size)
        self._require_room(offset + size)
        start = self.read(offset, 1 << 14)
        try:
            formats.refuse_unless_audio(start, "The member")
        except InputError as error:
            return error
        if size > MAX_MEMBER:
            return InputError("The member is over the limit of 2 GiB. Unpack the archive.")
        if size > room_for(self.size):
            return too_large("The member", self.size)
        whole = io.BytesIO()  # It grows in place, and only as the bytes really come.
        whole.write(start)
        while left := offset + size - self.position:
            whole.write(self.read(self.position, min(left, _BLOCK)))
        return whole.getvalue()


def _cut_short(end: int) -> InputError:
    return InputError(f"The archive is cut short before byte {end}.")


def tar_number(field: bytes) -> int:
    if field[0] == 0x80:  # GNU's form for sizes of 8 GiB and more.
        return int.from_bytes(field[1:], "big")
    digits = field.partition(b"\0")[0].strip() or b"0"
    return -1 if digits.strip(b"01234567") else int(digits, 8)


def is_tar_header(block: bytes) -> bool:
    if len(block) < HEADER_BYTES:
        return False
    # The checksum is the sum of the bytes, its own counted as spaces. Adler-32 finds that quickly:
    # its low half is the sum modulo a prime.
    total = zlib.adler32(block[:148] + b" " * 8 + block[156:], 0) & 0xFFFF
    return tar_number(block[148:156]) % _ADLER_PRIME == total


class TarShard(NamedTuple):
    """A member's address is its offset and size, after any decompression."""

    path: str
    decompressor: str  # The program; empty for a plain tar.
    stamp: Stamp | None = None  # From when its members were listed.

    @property
    def divisible(self) -> bool:
        return not (self.decompressor or isinstance(self.path, Url))

    def read(self, addresses: Sequence[Address]) -> Iterator[bytes | InputError]:
        start = 0 if self.decompressor else max(addresses[0][0] - HEADER_BYTES, 0)
        with _unchanged(self.path, self.stamp):
            try:
                with (
                    locations.open_stream(self.path, start) as stored,
                    decompressed(stored, self.decompressor) as file,
                ):
                    stream = Forward(file, locations.size_of(self.path), stored is file, start)
                    for offset, size in addresses:
                        yield self._check_header(stream, offset, size) or stream.read_audio(
                            offset, size
                        )
            except (*DAMAGE, InputError) as error:
                raise located(self.path, error) from None

    def _check_header(self, stream: Forward, offset: int, size: int) -> InputError | None:
        """A wav.scp may be older than the tar that it points into."""
        if not self.path.endswith(TAR_SUFFIXES) or offset - HEADER_BYTES < stream.position:
            return None
        header = stream.read(offset - HEADER_BYTES, HEADER_BYTES)
        if is_tar_header(header) and tar_number(header[124:136]) == size:
            return None
        return InputError("The archive has no such member any more. Extract from it again.")

    def member(self, offset: int, size: int, name: str = "") -> Packed:
        """Its entry is a command that gives its bytes."""
        path, skip = shlex.quote(self.path), f"tail -c +{offset + 1}"
        if isinstance(self.path, Url):
            command = f"fastfeat tar-audio {path} {self.decompressor or 'plain'} {offset} {size}"
        elif self.decompressor:
            command = f"{self.decompressor} -dc {path} | {skip} | head -c {size}"
        else:
            command = f"{skip} {path} | head -c {size}"
        return Packed(self, (offset, size), f"{command} |", (), name)


@contextlib.contextmanager
def open_parquet(path: str) -> Iterator[Any]:
    try:
        import pyarrow
        import pyarrow.parquet
    except ImportError:
        raise missing_extra("Reading parquet", "pyarrow", "parquet") from None
    # The buffer makes pyarrow read pages as they are needed, rather than a whole row group.
    buffer_size = 1 << (22 if isinstance(path, Url) else 16)
    try:
        with locations.open_ranges(path) as file:
            yield pyarrow.parquet.ParquetFile(file, buffer_size=buffer_size, pre_buffer=False)
    except FastfeatError:
        raise
    except (pyarrow.ArrowException, OSError, ValueError) as error:
        raise InputError(str(located(path, error))) from None


def leaves_of(file: Any) -> list[str]:
    """A parquet file's columns, with the fields of a struct as STRUCT.FIELD."""
    return [file.schema.column(at).path for at in range(len(file.schema))]


def parquet_batches(
    file: Any, group: int, columns: list[str], size: int | None, most_rows: int
) -> Iterator[Any]:
    """Of a row group. One long value may stand in every row, so long columns get short batches."""
    metadata = file.metadata.row_group(group)
    chunks = [metadata.column(at) for at in range(metadata.num_columns)]
    prefixes = tuple(f"{name}." for name in columns)
    chunks = [each for each in chunks if f"{each.path_in_schema}.".startswith(prefixes)]
    stored = sum(max(each.total_uncompressed_size, 8 * each.num_values) for each in chunks)
    if stored > room_for(size):
        raise too_large(f"Row group {group}", size)
    rows = min(max(_BYTES_IN_A_BATCH // max(stored, 1), 1), most_rows)
    yield from file.iter_batches(rows, [group], columns, use_threads=False)


def _ahead(contents: Iterator[bytes | InputError]) -> Iterator[bytes | InputError]:
    """A thread fetches the next members while these are worked on."""
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(1) as thread:
        coming = collections.deque(thread.submit(next, contents, None) for _ in range(_ROWS_AHEAD))
        while (content := coming.popleft().result()) is not None:
            coming.append(thread.submit(next, contents, None))
            yield content


class RowGroup(NamedTuple):
    """A member's address is its row in the group."""

    path: str
    column: str  # It holds bytes, or is STRUCT.bytes.
    group: int
    stamp: Stamp | None = None

    @property
    def divisible(self) -> bool:
        return False

    def cells(self, file: Any) -> Iterator[Any]:
        """As pyarrow's scalars."""
        size = locations.size_of(self.path)
        for batch in parquet_batches(file, self.group, [self.column], size, most_rows=16):
            cells = batch.column(0)
            yield from cells.flatten()[0] if cells.type.num_fields else cells

    def read(self, addresses: Sequence[Address]) -> Iterator[bytes | InputError]:
        contents = self._read(addresses)
        return _ahead(contents) if isinstance(self.path, Url) else contents

    def _read(self, addresses: Sequence[Address]) -> Iterator[bytes | InputError]:
        with _unchanged(self.path, self.stamp), open_parquet(self.path) as file:
            cells = enumerate(self.cells(file))
            for (wanted,) in addresses:
                data = next((cell.as_py() for row, cell in cells if row == wanted), None)
                if not isinstance(data, bytes):
                    data = InputError(f"The row has no audio in {self.column}.")
                yield data

    def member(self, row: int, number: int) -> Packed:
        """`number` counts from 1 through the whole file."""
        command = shlex.join(["fastfeat", "parquet-audio", self.path, self.column, str(number)])
        return Packed(self, (row,), f"{command} |")


class ParquetRows:
    """Finds a file's rows by their numbers."""

    def __init__(self, path: str, column: str) -> None:
        self._path, self._column, self._stamp = path, column, locations.stamp_of(path)
        self._ends = [0]
        with open_parquet(path) as file:
            for group in range(file.num_row_groups if column in leaves_of(file) else 0):
                self._ends.append(self._ends[-1] + file.metadata.row_group(group).num_rows)

    def member(self, number: int) -> Packed:
        if not 0 < number <= self._ends[-1]:
            raise InputError(f"{self._path} has no row {number} in a column {self._column}.")
        group = bisect.bisect_left(self._ends, number) - 1
        rows = RowGroup(self._path, self._column, group, self._stamp)
        return rows.member(number - 1 - self._ends[group], number)


class Members:
    """Finds the members that the lines of a wav.scp name. It looks at each container once."""

    def __init__(self) -> None:
        self._stamp_of = functools.cache(locations.stamp_of)
        self._rows_of = functools.cache(ParquetRows)

    def find(self, command: KnownCommand, entry: str) -> Packed:
        path, place = locations.absolute(command.path), command.member
        assert place
        if isinstance(place, TarPlace):
            shard = TarShard(path, place.decompressor, self._stamp_of(path))
            return Packed(shard, (place.offset, place.size), entry, command.effects)
        member = self._rows_of(path, place.column).member(place.row)
        return member._replace(entry=entry, effects=command.effects)
