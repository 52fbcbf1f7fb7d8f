"""parquet-audio and tar-audio, by which a wav.scp gives Kaldi audio that lies in another file."""

import sys

from fastfeat._base import locations
from fastfeat.cli.command import UsageError, script
from fastfeat.cli.console import Console
from fastfeat.io.packed import ParquetRows, TarShard, known_decompressor


def _number(name: str, text: str) -> int:
    if not text.isdecimal():
        raise UsageError(f"{name} must be a whole number, not {text!r}.")
    return int(text)


@script()
def parquet_audio(console: Console, file: str, column: str, row: str) -> None:
    """Write the audio file in one ROW, from 1, to standard output. COLUMN is like audio.bytes."""
    member = ParquetRows(locations.parse(file), column).member(_number("ROW", row))
    sys.stdout.buffer.write(member.read())


@script()
def tar_audio(console: Console, file: str, compression: str, offset: str, size: str) -> None:
    """Write the audio file at OFFSET in a tar, which may be a URL, to standard output.

    COMPRESSION is plain, gzip, bzip2 or xz. OFFSET and SIZE count bytes after decompression.
    """
    shard = TarShard(locations.parse(file), known_decompressor(compression.removeprefix("plain")))
    sys.stdout.buffer.write(shard.member(_number("OFFSET", offset), _number("SIZE", size)).read())
