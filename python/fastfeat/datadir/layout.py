"""The files of a Kaldi data directory, and what each one's lines must look like."""

import itertools
import math
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Literal, NamedTuple

from fastfeat._base.errors import FileError, InputError, OptionError
from fastfeat._base.textfile import StrPath, encode, fields, file_lines, in_byte_order, key_and_rest
from fastfeat.io.audio.segments import parse_segment

IdMap = dict[str, str]  # From an id to the rest of its line.
Level = Literal["utterance", "speaker", "recording"]

FEATS, NPY, CMVN, VAD = INDEXES = ("feats.scp", "npy.scp", "cmvn.scp", "vad.scp")
WAV, SEGMENTS, TEXT = "wav.scp", "segments", "text"
UTT2SPK, SPK2UTT, UTT2UNIQ = "utt2spk", "spk2utt", "utt2uniq"
UTT2DUR, UTT2NUM_FRAMES, FRAME_SHIFT = "utt2dur", "utt2num_frames", "frame_shift"
RECO2DUR, RECO2FILE_AND_CHANNEL = "reco2dur", "reco2file_and_channel"
GLOBAL_CMVN = "global.cmvn"


def config_name(feature_type: str) -> str:
    """Where a data directory records the options of its features."""
    return f"conf/{feature_type}.conf"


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
_COUNT = _rule(lambda rest: int(rest) > 0, "a positive count")
_GENDER = _rule(lambda rest: rest in ("m", "f"), "an id and m or f")
_FILE_AND_CHANNEL = _rule(
    lambda rest: fields(rest)[1:] in (["A"], ["B"], ["1"]), "an id, a file and A or B"
)


def _anything(rest: str) -> None:
    pass


class FileKind(NamedTuple):
    level: Level  # Whose ids start its lines.
    check: Callable[[str], object] = _anything  # Raises InputError.
    decides: bool = False  # Whether fix-data-dir drops everywhere an id that this file lacks.


FILES = {
    "utt2spk": FileKind("utterance", _two_fields("a speaker")),
    "text": FileKind("utterance", decides=True),
    "segments": FileKind("utterance", parse_segment, decides=True),
    "wav.scp": FileKind("recording", _LOCATION, decides=True),
    "feats.scp": FileKind("utterance", _LOCATION, decides=True),
    "npy.scp": FileKind("utterance", _LOCATION),  # What `extract` writes in place of feats.scp.
    "vad.scp": FileKind("utterance", _LOCATION),
    "utt2lang": FileKind("utterance", _two_fields("a language"), decides=True),
    "utt2uniq": FileKind("utterance", _two_fields("its original's id")),
    "utt2dur": FileKind("utterance", _DURATION, decides=True),
    "utt2num_frames": FileKind("utterance", _COUNT, decides=True),
    "utt2warp": FileKind("utterance", _WARP),
    "cmvn.scp": FileKind("speaker", _LOCATION, decides=True),
    "spk2gender": FileKind("speaker", _GENDER, decides=True),
    "spk2warp": FileKind("speaker", _WARP),
    "reco2dur": FileKind("recording", _DURATION),
    "reco2file_and_channel": FileKind("recording", _FILE_AND_CHANNEL),
}


def extra_file_names(names: Iterable[str]) -> list[str]:
    """Further files that a user names, as a list or separated by spaces."""
    names = names.split() if isinstance(names, str) else list(names)
    for name in names:
        if Path(name).name != name:
            raise OptionError(f"An extra file must lie in the data directory, unlike {name}.")
    return [name for name in names if name != "spk2utt"]  # That one is always made anew.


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


def out_of_order(above: str, below: str, utt2spk: Mapping[str, str]) -> str:
    """What to say of two neighbouring utterances whose speakers sort the other way."""
    return (
        f"Utterance order and speaker order disagree: {above} sorts before {below}, but "
        f"speaker {utt2spk[above]} after {utt2spk[below]}. Start each utterance id with its "
        "speaker and a hyphen."
    )


class OrderFault(NamedTuple):
    utterance: str
    message: str


def speaker_order_faults(utt2spk: Mapping[str, str]) -> list[OrderFault]:
    """Utterances whose speaker sorts before that of the one above."""
    return [
        OrderFault(below, out_of_order(above, below, utt2spk))
        for above, below in itertools.pairwise(in_byte_order(utt2spk))
        if utt2spk[above] != utt2spk[below] and encode(utt2spk[above]) > encode(utt2spk[below])
    ]


def never_falls(names: Iterable[str]) -> bool:
    """Whether they are in Kaldi's order, repeats allowed."""
    changes = [name for name, _ in itertools.groupby(names)]
    return changes == in_byte_order(changes)
