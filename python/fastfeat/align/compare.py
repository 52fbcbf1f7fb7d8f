"""Scores TextGrids against ones that were corrected."""

import difflib
import itertools
import os
import re
import statistics
from bisect import bisect_left
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from fastfeat._base.errors import FastfeatError, FileError, InputError
from fastfeat._base.pickling import public
from fastfeat._base.textfile import StrPath, fields, file_lines, read_text
from fastfeat.corpus.sources.transcripts.textgrid import read_textgrid
from fastfeat.corpus.sources.transcripts.tiers import Annotation
from fastfeat.corpus.sources.walking import scan, suffix_of

TOLERANCES = (10, 20, 50)  # In milliseconds.

_KINDS = ("words", "phones")
_TIER_NAME = re.compile(
    r"(?P<speaker>.*?)[\s_-]*(?:(?P<words>words?)|phone(?:me)?s?|segments?)(?: \d+)?", re.IGNORECASE
)
_POSITION = re.compile(r"(?<=.)_[BEIS]$")
_PAUSES = {"words": ("<eps>", "<sil>", "sil", "sp"), "phones": ("<eps>", "sil", "SIL", "sp")}
# Pairing takes quadratic time, so the phones of a long recording are paired some words at a time.
_MOST_PAIRED_AT_ONCE = 2000
_WORDS_AT_ONCE = 50

Pairs = list[tuple[Annotation, Annotation]]
Tiers = dict[str, list[Annotation]]  # One speaker's, by kind.


@public
@dataclass(frozen=True)
class BoundaryErrors:
    """How far the starts and ends of one kind of interval are off, in milliseconds."""

    mean: float
    median: float
    within: dict[int, float]
    """The share of boundaries that are off by at most 10, 20 and 50 ms."""
    boundaries: int
    """How many were compared: two for each pair of intervals."""
    unpaired: int
    """Intervals of the reference for which none with the same label was found."""


@public
@dataclass(frozen=True)
class AlignmentComparison:
    """What `compare_alignments` found."""

    words: BoundaryErrors | None
    """The errors of the words, or None if there were none to compare."""
    phones: BoundaryErrors | None
    """The errors of the phones, or None if there were none to compare."""
    files: dict[str, float]
    """The mean error of each file in milliseconds, the worst first."""
    left_out: dict[str, str]
    """The cause, for each file of the reference that could not be compared."""


def _read_phone_map(path: StrPath) -> list[Sequence[str]]:
    if suffix_of(os.fspath(path)) not in (".yaml", ".yml", ".json"):
        return [fields(line) for _, line in file_lines(path)]
    import yaml

    try:
        # This loader keeps `no` and `on` as text.
        return _groups(yaml.load(read_text(path), yaml.BaseLoader))
    except (yaml.YAMLError, AttributeError, TypeError) as error:
        raise InputError(f"{path} must map each phone to a phone or a list: {error}") from None


def _groups(mapping: Mapping[str, str | Sequence[str]]) -> list[Sequence[str]]:
    return [[phone, *([to] if isinstance(to, str) else to)] for phone, to in mapping.items()]


def _common_names(groups: Sequence[Sequence[str]]) -> dict[str, str]:
    """One name for all the phones that the groups link, so the map's direction does not matter."""
    linked: dict[str, set[str]] = {}
    for group in groups:
        merged = {other for phone in map(str, group) for other in linked.get(phone, {phone})}
        linked.update(dict.fromkeys(merged, merged))
    return {phone: min(others) for phone, others in linked.items()}


def _read_tiers(path: Path, phone_names: Mapping[str, str]) -> dict[str, Tiers]:
    """By speaker, without pauses, and with labels as they are compared."""
    speakers: dict[str, Tiers] = {}
    for tier in read_textgrid(path).tiers:
        if name := _TIER_NAME.fullmatch(tier.name):
            kind = "words" if name["words"] else "phones"
            own = speakers.setdefault(name["speaker"], {each: [] for each in _KINDS})[kind]
            for text, start, end in tier.annotations:
                label = text.casefold() if kind == "words" else _POSITION.sub("", text)
                if label not in _PAUSES[kind]:
                    label = phone_names.get(label, label) if kind == "phones" else label
                    own.append(Annotation(label, start, end))
            own.sort(key=lambda each: each.start)
    if not speakers:
        raise InputError(f"{path} has no tier named words or phones.")
    return speakers


def _joined(speakers: Mapping[str, Tiers]) -> Tiers:
    return {
        kind: sorted((a for own in speakers.values() for a in own[kind]), key=lambda a: a.start)
        for kind in _KINDS
    }


def _pair(reference: Sequence[Annotation], found: Sequence[Annotation]) -> Pairs:
    """In order, by their labels."""
    labels = [each.text for each in reference], [each.text for each in found]
    is_long = len(reference) > _MOST_PAIRED_AT_ONCE
    blocks = difflib.SequenceMatcher(None, *labels, autojunk=is_long).get_matching_blocks()
    return [(reference[a + n], found[b + n]) for a, b, size in blocks for n in range(size)]


def _cut_at(phones: list[Annotation], words: Sequence[Annotation]) -> list[list[Annotation]]:
    middles = [(each.start + each.end) / 2 for each in phones]
    cuts = [0, *(bisect_left(middles, word.start) for word in words), len(phones)]
    return [phones[first:end] for first, end in itertools.pairwise(cuts)]


def _pair_tiers(reference: Tiers, found: Tiers) -> dict[str, Pairs]:
    words = _pair(reference["words"], found["words"])
    anchors = words[::_WORDS_AT_ONCE] if len(reference["phones"]) > _MOST_PAIRED_AT_ONCE else []
    stretches = zip(
        _cut_at(reference["phones"], [word for word, _ in anchors]),
        _cut_at(found["phones"], [word for _, word in anchors]),
        strict=True,
    )
    return {"words": words, "phones": [pair for both in stretches for pair in _pair(*both)]}


def _errors(pairs: Pairs) -> list[float]:
    differences = (each for a, b in pairs for each in (b.start - a.start, b.end - a.end))
    return [round(1000 * abs(each), 3) for each in differences]


def _compare_file(reference: dict[str, Tiers], found: dict[str, Tiers]) -> dict[str, list[float]]:
    if reference.keys() != found.keys():
        reference, found = {"": _joined(reference)}, {"": _joined(found)}
    paired = [_pair_tiers(tiers, found[speaker]) for speaker, tiers in reference.items()]
    return {kind: [error for own in paired for error in _errors(own[kind])] for kind in _KINDS}


def _textgrids(place: Path) -> dict[str, Path]:
    """By their paths from the folder, without the suffix."""
    if place.is_file():
        return {place.stem: place}
    if not place.is_dir():
        raise FileError(f"{place}: there is no such TextGrid or folder.")
    paths = [Path(path) for path in scan(place).other_paths if suffix_of(path) == ".textgrid"]
    if not paths:
        raise InputError(f"{place} holds no TextGrids.")
    top = os.path.abspath(place)
    return {path.relative_to(top).with_suffix("").as_posix(): path for path in paths}


def _partners(reference: dict[str, Path], found: dict[str, Path]) -> dict[str, Path | None]:
    """A file at the same place, or else the only one of the same name."""
    ours, theirs = (Counter(p.stem for p in side.values()) for side in (reference, found))
    alone = {p.stem: p for p in found.values() if ours[p.stem] == theirs[p.stem] == 1}
    return {name: found.get(name) or alone.get(path.stem) for name, path in reference.items()}


def _summary(errors: list[float], intervals: int) -> BoundaryErrors | None:
    if not errors:
        return None
    return BoundaryErrors(
        mean=statistics.fmean(errors),
        median=statistics.median(errors),
        within={most: sum(each <= most for each in errors) / len(errors) for most in TOLERANCES},
        boundaries=len(errors),
        unpaired=intervals - len(errors) // 2,
    )


@public
def compare_alignments(
    reference: StrPath,
    found: StrPath,
    *,
    phone_map: StrPath | Mapping[str, str | Sequence[str]] | None = None,
) -> AlignmentComparison:
    """Score TextGrids against corrected ones.

    Words and phones are paired in order by their labels, and the start and the end of each count.

    Parameters
    ----------
    reference, found : path
        Two TextGrids, or two folders of them, with tiers of words, phones or both.
    phone_map : path or mapping, optional
        Phones that count as the same, where the two use different phone sets. A file has such
        phones on one line, or is a YAML or JSON mapping.
    """
    if isinstance(phone_map, str | os.PathLike):
        phone_names = _common_names(_read_phone_map(phone_map))
    else:
        phone_names = _common_names(_groups(phone_map or {}))
    references = _textgrids(Path(reference))
    partners = _partners(references, _textgrids(Path(found)))
    if os.path.isfile(reference) and os.path.isfile(found):
        partners = dict.fromkeys(references, Path(found))

    errors: dict[str, list[float]] = {kind: [] for kind in _KINDS}
    intervals: Counter[str] = Counter()
    means, left_out = {}, {}
    for name, path in references.items():
        try:
            if not (partner := partners[name]):
                raise InputError(f"{found} has no TextGrid of its name.")
            corrected = _read_tiers(path, phone_names)
            own = _compare_file(corrected, _read_tiers(partner, phone_names))
            if not any(own.values()):
                raise InputError("No word or phone has the same label in both.")
        except FastfeatError as error:
            left_out[name] = str(error)
            continue
        means[name] = statistics.fmean(own["words"] + own["phones"])
        for kind in _KINDS:
            errors[kind] += own[kind]
            intervals[kind] += sum(len(tiers[kind]) for tiers in corrected.values())
    if not means:
        name, cause = next(iter(left_out.items()))
        raise InputError(f"Nothing could be compared. {name}: {cause}")
    words, phones = (_summary(errors[kind], intervals[kind]) for kind in _KINDS)
    worst_first = dict(sorted(means.items(), key=lambda item: -item[1]))
    return AlignmentComparison(words, phones, worst_first, left_out)
