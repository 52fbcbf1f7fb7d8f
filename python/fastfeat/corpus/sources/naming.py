"""Ids that Kaldi takes: free of spaces, unique, and sorting as their speakers do."""

import bisect
import re
from collections.abc import Sequence

from fastfeat._base.textfile import encode, in_byte_order
from fastfeat.datadir import layout

_NOT_IN_IDS = re.compile(r"[\s\x00-\x1f\x7f-\x9f\ufeff]+")


def as_id(name: str) -> str:
    return _NOT_IN_IDS.sub("_", name)


def under_speaker(name: str, speaker: str | None) -> str:
    return name if not speaker or name.startswith(f"{speaker}-") else f"{speaker}-{name}"


class UniqueNames:
    """A name that is taken gets -2, then -3."""

    def __init__(self) -> None:
        self._copies: dict[str, int] = {}

    def take(self, name: str) -> str:
        unique = name
        while unique in self._copies:
            self._copies[name] += 1
            unique = f"{name}-{self._copies[name]}"
        self._copies[unique] = 1
        return unique


def made_unique(names: Sequence[str]) -> list[str]:
    return list(map(UniqueNames().take, names))


def sorts_by_speaker(keys: Sequence[str], speakers: Sequence[str]) -> bool:
    utt2spk = dict(zip(keys, speakers, strict=True))
    is_unique = len(utt2spk) == len(keys)
    return is_unique and layout.never_falls(utt2spk[key] for key in in_byte_order(keys))


def _separator(speaker: str, ordered: list[bytes]) -> str:
    """One that sorts before whatever follows this speaker's name in a longer one."""
    own = encode(speaker)
    after = bisect.bisect_right(ordered, own)
    if after == len(ordered) or not ordered[after].startswith(own):
        return "-"
    following = chr(ordered[after][len(own)])
    return next((each for each in "-+" if each < following), "!")


def keys_in_speaker_order(keys: Sequence[str], speakers: Sequence[str]) -> list[str]:
    """For ids that start with their speaker and a hyphen, or are their speaker.

    That is not enough where Ann-Marie-1 sorts before Ann-x, so Ann's ids become Ann+x.
    """
    names = in_byte_order(set(speakers))
    ordered = list(map(encode, names))
    separators = {name: _separator(name, ordered) for name in names}
    respelled = [
        key if key == speaker else speaker + separators[speaker] + key[len(speaker) + 1 :]
        for key, speaker in zip(keys, speakers, strict=True)
    ]
    if sorts_by_speaker(respelled, speakers):
        return respelled
    # Nothing sorts before the ! of Ann!, so only numbers can put the speakers in order.
    numbers = {name: str(at).zfill(len(str(len(names)))) for at, name in enumerate(names)}
    return [f"{numbers[speaker]}-{key}" for key, speaker in zip(keys, speakers, strict=True)]
