"""Finds a corpus's sample rate from a few of its recordings, since opening all would be slow."""

import contextlib
from collections.abc import Sequence

from fastfeat._base.errors import InputError
from fastfeat.corpus.computing import decoding
from fastfeat.corpus.computing.decoding import ITEM_ERRORS, Access, Failures
from fastfeat.corpus.records import Packed, Utterance
from fastfeat.corpus.running.shards import by_key
from fastfeat.io.audio.known_commands import known_command

_RECORDINGS_SEEN = 64


def _is_costly(audio: str | Packed) -> bool:
    if isinstance(audio, Packed):
        return not audio.container.divisible
    return audio.endswith("|") and not known_command(audio)


def _rate_of(utterance: Utterance, access: Access) -> int | None:
    for recording in decoding.recordings([utterance], Failures()):
        # The run itself will list a failure.
        with contextlib.suppress(*ITEM_ERRORS), decoding.open_recording(recording, access) as file:
            return file.rate
    return None


def common_rate(utterances: Sequence[Utterance], access: Access) -> int | None:
    """The commonest. Raises if others are so many that the run would fail for them."""
    ordered = by_key(utterances)
    step = max(len(ordered) // _RECORDINGS_SEEN, 1)
    entries: dict[int, list[str]] = {}
    for utterance in {each.audio: each for each in ordered[::step]}.values():
        # Of those that cannot simply be opened, only the first that works is read.
        if not (entries and _is_costly(utterance.audio)) and (rate := _rate_of(utterance, access)):
            entries.setdefault(rate, []).append(utterance.entry)
    if not entries:
        return next(filter(None, (_rate_of(each, access) for each in ordered)), None)
    commonest = max(entries, key=lambda rate: len(entries[rate]))
    seen = sum(map(len, entries.values()))
    if seen - len(entries[commonest]) > seen // 20:
        found = "; ".join(
            f"{len(own)} at {rate} Hz, such as {own[0]}" for rate, own in sorted(entries.items())
        )
        raise InputError(
            f"The audio has mixed sample rates. Of {seen} recordings looked at: {found}. "
            "Resample all with `sample_rate`, or choose `sample_frequency` and set "
            "`allow_downsample` or `allow_upsample`."
        )
    return commonest
