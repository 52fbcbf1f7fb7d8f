"""Copies of a corpus at other speeds and volumes, named as Kaldi's scripts name them."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fastfeat._base.declared import require
from fastfeat._base.errors import OptionError
from fastfeat._base.textfile import encode

if TYPE_CHECKING:
    from fastfeat.corpus.records import Utterance

_SLOWEST, _FASTEST = 0.25, 4.0
_LOUDEST = 1000.0


class Copy(NamedTuple):
    speed: float
    prefix: str  # Before the ids of its utterances, speakers and recordings.


class Perturbation(NamedTuple):
    copies: tuple[Copy, ...] = (Copy(1.0, ""),)
    volume: tuple[float, float] | None = None  # The lowest and the highest gain.
    seed: int = 0

    @classmethod
    def of(cls, speed: object, volume: object, seed: int) -> "Perturbation":
        """From `extract`'s keywords."""
        speeds = _numbers("speed", 1.0 if speed is None else speed)
        rule = f"different factors from {_SLOWEST:g} to {_FASTEST:g}, such as 0.9,1.0,1.1"
        in_range = all(_SLOWEST <= each <= _FASTEST for each in speeds)
        require(in_range and 0 < len(speeds) == len(set(speeds)), "speed", speed, rule)
        copies = tuple(Copy(each, "" if each == 1 else f"sp{each}-") for each in sorted(speeds))
        if volume is None:
            return cls(copies)
        gains = _numbers("volume", volume)
        rule = "the lowest and the highest gain, both positive, such as 0.125,2"
        require(len(gains) == 2 and 0 < gains[0] <= gains[1] <= _LOUDEST, "volume", volume, rule)
        return cls(copies, (gains[0], gains[1]), seed)

    @property
    def is_none(self) -> bool:
        return self == Perturbation()

    def with_every_prefix(self) -> "Perturbation":
        """The scripts' --always-include-prefix."""
        return self._replace(copies=tuple(Copy(c.speed, f"sp{c.speed}-") for c in self.copies))

    def keys_of(self, keys: Iterable[str]) -> list[str]:
        return [copy.prefix + key for key in keys for copy in self.copies]

    def gain(self, copy: Copy, utterance: "Utterance") -> float:
        """Drawn uniformly, from the seed and the id of the copy's recording."""
        if self.volume is None:
            return 1.0
        import hashlib  # Every feature tool loads this module, and few draw gains.

        name = encode(f"{self.seed} {copy.prefix}{utterance.member_name or utterance.recording}")
        share = int.from_bytes(hashlib.blake2b(name, digest_size=6).digest(), "little") / 2**48
        low, high = self.volume
        return float(f"{low + share * (high - low):.6g}")  # As wav.scp will spell it.


def _numbers(name: str, value: Any) -> list[float]:
    try:
        # By their shortest spelling, or a float32's 0.9 would give ids with sp0.8999999761581421.
        items = value.split(",") if isinstance(value, str) else np.ravel(value).astype(str).tolist()
        return [float(item) for item in items]
    except (TypeError, ValueError):
        raise OptionError(f"`{name}` must be numbers between commas, not {value!r}.") from None
