"""The files of a Kaldi data directory, and what each one's lines must look like."""

import itertools
import math
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Literal, NamedTuple

from fastfeat._base.errors import FileError, InputError
from fastfeat._base.textfile import StrPath, encode, fields, file_lines, in_byte_order, key_and_rest
from fastfeat.io.audio.segments import parse_segment

IdMap = dict[str, str]  # From an id to the rest of its line.
Table = IdMap  # The old name, until its importers have moved.
Level = Literal["utterance", "speaker", "recording"]


def _rule(holds: Callable[[str], bool], wanted: str) -> Callable[[str], None]:
    def check(rest: str) -> None:
        try:
            if holds(rest):
                return
        except ValueError:
            pass
        raise InputError(f"The line needs {wanted}, but {rest!r} follows the id.")

    return check


def _two_fields(second: str) -> Callable[[str], None]:
    return _rule(lambda rest: len(fields(rest)) == 1, f"two fields, an id and {second}")


_LOCATION = _rule(bool, "an id and a file or command")
_DURATION = _rule(lambda rest: 0 < float(rest) < math.inf, "a positive number of seconds")
_WARP = _rule(lambda rest: 0.5 < float(rest) < 1.5, "a warp factor between 0.5 and 1.5")


class Kind(NamedTuple):
    level: Level
    check: Callable[[str], object]  # Raises InputError.
    decides: bool = True  # Whether an id that it lacks is dropped everywhere.


FILES = {
    "utt2spk": Kind("utterance", _two_fields("a speaker")),
    "text": Kind("utterance", lambda rest: None),
    "segments": Kind("utterance", parse_segment),
    "wav.scp": Kind("recording", _LOCATION),
    "feats.scp": Kind("utterance", _LOCATION),
    "vad.scp": Kind("utterance", _LOCATION),
    "utt2lang": Kind("utterance", _two_fields("a language")),
    "utt2uniq": Kind("utterance", _two_fields("its original's id")),
    "utt2dur": Kind("utterance", _DURATION),
    "utt2num_frames": Kind("utterance", _rule(lambda rest: int(rest) > 0, "a positive count")),
    "utt2warp": Kind("utterance", _WARP, decides=False),
    "cmvn.scp": Kind("speaker", _LOCATION),
    "spk2gender": Kind("speaker", _rule(lambda rest: rest in ("m", "f"), "an id and m or f")),
    "spk2warp": Kind("speaker", _WARP, decides=False),
    "reco2dur": Kind("recording", _DURATION),
    "reco2file_and_channel": Kind(
        "recording",
        _rule(lambda rest: fields(rest)[1:] in (["A"], ["B"], ["1"]), "an id, a file and A or B"),
    ),
}


def existing_folder(path: StrPath, what: str = "data directory") -> Path:
    if not Path(path).is_dir():
        raise FileError(f"{path}: there is no such {what}.")
    return Path(path)


def require_files(folder: Path, *names: str) -> None:
    for name in names:
        if not (folder / name).is_file():
            raise FileError(f"{folder / name} is missing.")


def read_table_file(path: Path, check: Callable[[str], object] | None = None) -> IdMap:
    """In any order. An id that is repeated with another value is an error."""
    table: IdMap = {}
    for number, line in file_lines(path):
        key, rest = key_and_rest(line)
        try:
            if check:
                check(rest)
            if table.setdefault(key, rest) != rest:
                raise InputError(
                    f"{key} is listed twice. Remove one, or run fix-data-dir to keep the first."
                )
        except InputError as error:
            raise InputError(f"{path}:{number}: {error}") from None
    return table


def read_files(folder: Path, names: Iterable[str]) -> dict[str, IdMap]:
    """Those that exist. Only utt2spk is checked: elsewhere a bad line spoils one utterance."""
    return {
        name: read_table_file(folder / name, FILES[name].check if name == "utt2spk" else None)
        for name in names
        if (folder / name).is_file()
    }


def read_frame_shift(folder: Path) -> float:
    """In milliseconds."""
    path = folder / "frame_shift"
    words = list(read_table_file(path)) if path.is_file() else ["0.01"]
    try:
        if len(words) == 1 and 0 < float(words[0]) < 1e6:
            return round(float(words[0]) * 1000, 9)
    except ValueError:
        pass
    raise InputError(f"{path} must hold the time between frames in seconds, such as 0.01.")


def table_lines(table: Mapping[str, str]) -> list[str]:
    return [f"{key} {table[key]}" if table[key] else key for key in in_byte_order(table)]


def utterances_by_speaker(utt2spk: Mapping[str, str]) -> dict[str, list[str]]:
    """Both in Kaldi's order."""
    groups: dict[str, list[str]] = {}
    for utterance in in_byte_order(utt2spk):
        groups.setdefault(utt2spk[utterance], []).append(utterance)
    return {speaker: groups[speaker] for speaker in in_byte_order(groups)}


def spk2utt_lines(utt2spk: Mapping[str, str]) -> list[str]:
    return [" ".join([speaker, *own]) for speaker, own in utterances_by_speaker(utt2spk).items()]


def first_word(rest: str) -> str:
    return fields(rest, 1)[0] if rest else ""


def speaker_order_faults(utt2spk: Mapping[str, str]) -> list[tuple[str, str]]:
    """Utterances whose speaker sorts before that of the one above, with what to say of each."""
    order = in_byte_order(utt2spk)
    return [
        (
            below,
            f"Utterance order and speaker order disagree: {above} sorts before {below}, but "
            f"speaker {utt2spk[above]} after {utt2spk[below]}. Start each utterance id with its "
            "speaker and a hyphen.",
        )
        for above, below in itertools.pairwise(order)
        if utt2spk[above] != utt2spk[below] and encode(utt2spk[above]) > encode(utt2spk[below])
    ]
