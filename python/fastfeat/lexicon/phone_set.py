"""A model's phones: their numbers, which are silence, and their marks for a place in the word."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from fastfeat._base.errors import InputError

_BEGIN, _END, _INSIDE, _SINGLE = _MARKS = ("_B", "_E", "_I", "_S")


@dataclass(frozen=True)
class PhoneSet:
    ids: dict[str, int]  # As in phones.txt, without <eps> and the disambiguation symbols.
    silence: str = "sil"  # May stand between any two words.
    noise: str = "spn"  # Stands for unknown words.

    @cached_property
    def position_dependent(self) -> bool:
        return any(
            all(name[:-2] + mark in self.ids for mark in _MARKS)
            for name in self.ids
            if name.endswith(_BEGIN)
        )

    @cached_property
    def labels(self) -> dict[int, str]:
        """Each number's phone, as a dictionary spells it."""
        marks = _MARKS if self.position_dependent else ()
        return {n: name[:-2] if name.endswith(marks) else name for name, n in self.ids.items()}

    @cached_property
    def in_words(self) -> frozenset[str]:
        """The phones that a pronunciation may have."""
        marks = _MARKS if self.position_dependent else ("",)
        names = self.labels.values()
        return frozenset(name for name in names if all(name + mark in self.ids for mark in marks))

    @cached_property
    def non_speech(self) -> list[int]:
        return sorted(n for n, label in self.labels.items() if label in (self.silence, self.noise))

    def numbers(self, phones: Sequence[str]) -> tuple[int, ...]:
        """The numbers of one word's phones."""
        if not self.position_dependent:
            return tuple([self.ids[phone] for phone in phones])
        marks = [_BEGIN, *[_INSIDE] * (len(phones) - 2), _END] if len(phones) > 1 else [_SINGLE]
        return tuple([self.ids[phone + mark] for phone, mark in zip(phones, marks, strict=True)])


def make_phone_set(
    speech: Iterable[str],
    silences: Iterable[str] = ("sil", "spn"),
    position_dependent: bool = False,
) -> PhoneSet:
    """Numbered as MFA numbers them: silences first, and each kind in the order of the alphabet."""
    silences = sorted(set(silences))
    silence_marks, marks = (("", *_MARKS), _MARKS) if position_dependent else (("",), ("",))
    names = [phone + mark for phone in silences for mark in silence_marks]
    names += [phone + mark for phone in sorted(set(speech) - set(silences)) for mark in marks]
    return PhoneSet({name: number for number, name in enumerate(names, 1)})


def kaldi_phone_set(ids: dict[str, int]) -> PhoneSet:
    """A Kaldi model does not say which phones are silence, so this goes by its recipes' names."""
    if not ids:
        raise InputError("phones.txt names none of the model's phones.")
    by_number = sorted(ids, key=ids.__getitem__)
    silence = next((name for name in by_number if name.lower() == "sil"), by_number[0])
    in_words = PhoneSet(ids).in_words
    for noise in ("spn", "SPN", "nsn", "NSN", "oov", "garbage", silence):
        if noise in in_words:
            return PhoneSet(ids, silence, noise)
    raise InputError(f"phones.txt has no phone for unknown words, such as spn or {silence}_S.")
