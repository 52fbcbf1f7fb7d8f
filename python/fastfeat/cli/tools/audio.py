"""extract-segments, wav-copy and wav-to-duration."""

from typing import Annotated

from fastfeat._base.errors import InputError, located
from fastfeat.cli.command import tool
from fastfeat.cli.console import Console
from fastfeat.cli.tools.table_loop import copy, map_table, open_writer
from fastfeat.io.audio import clip, segments
from fastfeat.io.audio.reading import decode_duration
from fastfeat.io.objects.kinds import ENCODERS
from fastfeat.io.tables.entries import open_table_file, script_lines
from fastfeat.io.tables.lookup import Table


@tool()
def extract_segments(
    console: Console,
    wav_rspecifier: str,
    segments_file: str,
    wav_wspecifier: str,
    *,
    min_segment_length: Annotated[
        float, "Skip shorter segments, in seconds."
    ] = segments.MIN_LENGTH,
    max_overshoot: Annotated[
        float, "Clip a segment that ends up to this many seconds late."
    ] = segments.MAX_OVERSHOOT,
) -> int:
    """Cut utterances out of recordings.

    Each line of SEGMENTS_FILE is: utterance recording start end [channel]. An end of -1 is the
    recording's end.
    """
    with (
        Table(wav_rspecifier, "wav", True) as recordings,
        open_table_file(segments_file, True) as lines,
        open_writer(wav_wspecifier, ENCODERS["wav"], wav_rspecifier) as writer,
    ):
        current, audio = None, None
        for key, rest, number in script_lines(lines, segments_file):
            place = f"{segments_file}:{number}: {key}"
            try:
                segment = segments.parse_segment(rest)
            except InputError as error:
                console.skip(place, error)
                continue
            if segment.recording != current:
                current, audio = segment.recording, recordings.get(segment.recording)
            try:
                if audio is None:
                    raise InputError(f"{wav_rspecifier} has no usable recording {current}.")
                part = segments.cut_segment(audio, segment, min_segment_length, max_overshoot)
            except segments.NoChannelError as error:
                raise located(place, error) from None
            except InputError as error:
                console.skip(place, error)
                continue
            writer.write(key, part)
            console.done(key)
    return console.finish(empty_is_fine=True)


@tool()
def wav_copy(
    console: Console,
    source: str,
    target: str,
    *,
    mix_down: Annotated[bool, "Mix the channels down, as extract does."] = False,
) -> int:
    """Copy a table of audio, or one file, as 16-bit WAV."""
    change = clip.mix_down if mix_down else lambda audio: audio
    return copy(console, source, target, "wav", ENCODERS["wav"], change=change)


@tool()
def wav_to_duration(
    console: Console,
    wav_rspecifier: str,
    duration_wspecifier: str,
    *,
    read_entire_file: Annotated[
        bool, "Decode the audio even if its header can be trusted."
    ] = False,
) -> int:
    """Write each recording's duration in seconds. For example: scp:wav.scp ark,t:-"""
    map_table(
        console,
        wav_rspecifier,
        duration_wspecifier,
        lambda _, value: value.duration if read_entire_file else value,
        "wav" if read_entire_file else decode_duration,
        ENCODERS["float"],
    )
    return console.finish()
