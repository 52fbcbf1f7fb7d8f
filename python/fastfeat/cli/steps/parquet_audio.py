"""parquet-audio, which stands in a wav.scp for audio that lies in a parquet file."""

import sys

from fastfeat.cli.command import UsageError, script
from fastfeat.cli.console import Console
from fastfeat.corpus.sources.parquet import audio_at


@script()
def parquet_audio(console: Console, file: str, column: str, row: str) -> None:
    """Write the audio file in one ROW, from 1, to standard output. COLUMN is like audio.bytes."""
    if not row.isdecimal():
        raise UsageError(f"ROW must be a whole number, not {row!r}.")
    sys.stdout.buffer.write(audio_at(file, column, int(row)))
