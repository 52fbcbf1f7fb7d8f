"""The table handling that Kaldi's tools share."""

import contextlib
import os
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from fastfeat._base import locations
from fastfeat._base.errors import InputError, OptionError, located
from fastfeat._base.textfile import file_lines, key_and_rest
from fastfeat.cli.console import Console
from fastfeat.io.objects.kinds import ENCODERS, Decoder, Encoder
from fastfeat.io.tables.entries import read_object, write_object
from fastfeat.io.tables.lookup import Table
from fastfeat.io.tables.reader import TableReader
from fastfeat.io.tables.specifiers import (
    is_table,
    parse_location,
    parse_rspecifier,
    parse_wspecifier,
)
from fastfeat.io.tables.writer import TableWriter

# Once it has freed a block this large, glibc stops returning each utterance's memory to the system.
_HEAP_KEPT = 1 << 24


class SkipError(InputError):
    """This utterance gives no output, but the rest go on."""


def _input_files(rspecifier: str) -> set[str]:
    if not is_table(rspecifier):
        return {parse_location(rspecifier).source}
    spec = parse_rspecifier(rspecifier)
    if spec.is_archive or not os.path.isfile(spec.source) or spec.source.endswith(".gz"):
        return {parse_location(spec.source).source}
    entries = (key_and_rest(line)[1] for _, line in file_lines(spec.source))
    return {spec.source, *(parse_location(entry).source for entry in entries)}


def refuse_as_output(wspecifier: str, reading: str) -> None:
    """Opening an output empties it, so refuse one that the table or file being read needs."""
    spec = parse_wspecifier(wspecifier) if is_table(wspecifier) else None
    named = (spec.archive, spec.archive and spec.script) if spec else (wspecifier,)
    targets = [each for each in named if each and os.path.isfile(each)]
    for source in _input_files(reading) if targets else ():
        if os.path.isfile(source) and any(os.path.samefile(source, each) for each in targets):
            raise OptionError(f"{source} is both input and output. Write to another file.")


def open_writer(wspecifier: str, encoder: Encoder, reading: str) -> TableWriter:
    refuse_as_output(wspecifier, reading)
    return TableWriter(wspecifier, encoder)


@contextlib.contextmanager
def side_table(wspecifier: str, kind: str, reading: str) -> Iterator[Callable[[str, Any], None]]:
    """The `write` of an output that a flag may ask for."""
    if not wspecifier:
        yield lambda key, value: None
        return
    with open_writer(wspecifier, ENCODERS[kind], reading) as writer:
        yield writer.write


def map_table(
    console: Console,
    rspecifier: str,
    wspecifier: str,
    function: Callable[[str, Any], Any],
    kind: str | Decoder = "matrix",
    encoder: Encoder = ENCODERS["matrix"],
) -> None:
    """Write function(key, value) for each entry, skipping those for which it raises SkipError."""
    np.empty(_HEAP_KEPT, np.uint8)
    with (
        TableReader(rspecifier, kind, True) as entries,
        open_writer(wspecifier, encoder, rspecifier) as writer,
    ):
        for key, value in entries:
            try:
                result = function(key, value)
            except SkipError as error:
                console.skip(key, error)
                continue
            except InputError as error:
                raise located(key, error) from None
            writer.write(key, result)
            console.done(key)


def copy(
    console: Console,
    source: str,
    target: str,
    kind: str | Decoder,
    encoder: Encoder,
    *,
    binary: bool = True,
    change: Callable[[Any], Any] = lambda value: value,
) -> int:
    """Copy a table to a table, or a single object to a file."""
    if is_table(source) or is_table(target):
        map_table(console, source, target, lambda _, value: change(value), kind, encoder)
        return console.finish()
    refuse_as_output(target, source)
    write_object(
        target, change(read_object(locations.parse(source), kind)), encoder, text=not binary
    )
    return 0


def by_utterance(source: str, utt2spk: str, kind: str, what: str) -> Callable[[str], Any]:
    """Look values up in a table, perhaps through the speaker, or give one object to all."""
    if not is_table(source):
        if utt2spk:
            raise OptionError(f"`utt2spk` needs a table of {what}. Did you mean ark:{source}?")
        value = read_object(source, kind)
        return lambda key: value
    table = Table(source, kind, True)
    speakers = Table(utt2spk, "token", True) if utt2spk else None
    latest: dict[str, Any] = {}

    def look_up(key: str) -> Any:
        if speakers is not None:
            if key not in speakers:
                raise InputError(f"The utterance is not in {utt2spk}.")
            key = speakers[key]
        if key not in latest:
            if key not in table:
                raise SkipError(f"{source} has no {what} for {key}.")
            latest.clear()
            latest[key] = table[key]
        return latest[key]

    return look_up
