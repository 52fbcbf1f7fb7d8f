"""ali-to-phones."""

from typing import Annotated, Any

import numpy as np

from fastfeat._base.errors import InputError, OptionError, located
from fastfeat._base.textfile import encode
from fastfeat.cli.command import tool
from fastfeat.cli.console import Console
from fastfeat.cli.tools.table_loop import map_table
from fastfeat.gmm.parser import Parser
from fastfeat.gmm.paths import check_path, split_into_phones
from fastfeat.gmm.transitions import Transitions, read_transitions
from fastfeat.io.objects.kinds import ENCODERS, plain
from fastfeat.io.objects.scalars import Ints, encode_int_pairs
from fastfeat.io.streams import open_output
from fastfeat.io.tables.entries import read_object
from fastfeat.io.tables.reader import read_table


def _phones_and_lengths(transitions: Transitions, ids: Ints) -> tuple[Ints, Any]:
    phones, bounds = split_into_phones(transitions, ids, check_path(transitions, ids))
    return phones, np.diff(bounds)


def _write_ctm(
    console: Console, transitions: Transitions, rspecifier: str, target: str, shift: float
) -> None:
    # Kaldi keeps the times in float32, where 0.01 is just under its limit for two decimals.
    decimals = 2 if float(np.float32(shift)) >= 0.01 else 3
    with (
        read_table(rspecifier, kind="int_vector", allow_pipes=True) as entries,
        open_output(target) as file,
    ):
        for key, ids in entries:
            try:
                phones, lengths = _phones_and_lengths(transitions, ids)
            except InputError as error:
                raise located(key, error) from None
            durations = lengths.astype(np.float32) * np.float32(shift)
            rows = zip(
                [0, *np.cumsum(durations).tolist()], durations.tolist(), phones, strict=False
            )
            lines = (f"{key} 1 {a:.{decimals}f} {b:.{decimals}f} {phone}\n" for a, b, phone in rows)
            file.write(encode("".join(lines)))
            console.done(key)


@tool()
def ali_to_phones(
    console: Console,
    model: str,
    alignments_rspecifier: str,
    target: str,
    *,
    ctm_output: Annotated[bool, "Write a CTM file instead of a table."] = False,
    frame_shift: Annotated[float, "Seconds between frames, for the CTM."] = 0.01,
    per_frame: Annotated[bool, "Write a phone for each frame."] = False,
    write_lengths: Annotated[bool, "Write pairs of a phone and its number of frames."] = False,
) -> int:
    """Turn alignments into phone numbers. For example: final.mdl ark:ali.1.gz ark,t:-"""
    if per_frame and write_lengths:
        raise OptionError("Give only one of `per_frame` and `write_lengths`.")
    transitions = read_object(model, plain(lambda file: read_transitions(Parser(file))))

    def convert(key: str, ids: Ints) -> Any:
        phones, lengths = _phones_and_lengths(transitions, ids)
        if write_lengths:
            return np.stack([phones, lengths], axis=1)
        return np.repeat(phones, lengths) if per_frame else phones

    if ctm_output:
        _write_ctm(console, transitions, alignments_rspecifier, target, frame_shift)
    else:
        encoder = encode_int_pairs if write_lengths else ENCODERS["int_vector"]
        map_table(console, alignments_rspecifier, target, convert, "int_vector", encoder)
    return console.finish(empty_is_fine=True)
