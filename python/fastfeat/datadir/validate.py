"""validate-data-dir: every problem of a data directory, with its file and line."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from fastfeat._base.errors import FastfeatError, InputError
from fastfeat._base.pickling import public
from fastfeat._base.textfile import StrPath, encode, fields, file_lines, key_and_rest
from fastfeat.datadir import layout
from fastfeat.datadir.kaldi_limits import warn_of_what_stops_kaldi
from fastfeat.datadir.layout import FILES, IdMap

_EXCUSES = {"text": "no_text", "feats.scp": "no_feats", "wav.scp": "no_wav"}
_RESERVED_WORDS = frozenset(("<s>", "</s>", "#0"))
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0e-\x1f\x7f-\x9f\udc80-\udcff]")
_WIDE_SPACE = re.compile(r"[^\S \t]")


class _File(NamedTuple):
    path: Path
    table: IdMap
    numbers: dict[str, int]

    def at(self, key: str) -> str:
        return f"{self.path}:{self.numbers[key]}"


def _read(path: Path, problems: list[str]) -> _File:
    file = _File(path, table={}, numbers={})
    previous = ""
    for number, line in file_lines(path):
        key, rest = key_and_rest(line)
        if key in file.table:
            problems.append(f"{path}:{number}: {key} is a duplicate of line {file.numbers[key]}.")
            continue
        file.table[key], file.numbers[key] = rest, number
        if encode(key) < encode(previous):
            problems.append(f"{path}:{number}: {key} is not in sorted order. Run fix-data-dir.")
        previous = key
        try:
            if path.name in FILES:
                FILES[path.name].check(rest)
        except InputError as error:
            problems.append(f"{path}:{number}: {error}")
    return file


class _Wanted(NamedTuple):
    """The ids that a file should have."""

    source: _File
    called_for_by: Mapping[str, str]  # For each id, that of the line of `source` that names it.


def _mismatches(file: _File, wanted: _Wanted) -> Iterator[str]:
    source = wanted.source.path.name
    extra = [key for key in file.table if key not in wanted.called_for_by]
    missing = [key for key in wanted.called_for_by if key not in file.table]
    if extra and missing:
        yield (
            f"{file.path}: its ids do not match those in {source}: it has {extra[0]}, "
            f"where {source} has {missing[0]}."
        )
    for key in extra:
        yield f"{file.at(key)}: {key} is not in {source}."
    for key in missing:
        place = wanted.source.at(wanted.called_for_by[key])
        yield f"{place}: {key} is missing from {file.path.name}."


def _id_problems(found: dict[str, _File]) -> Iterator[str]:
    utt2spk, segments = found["utt2spk"], found.get("segments")
    utterances = _Wanted(utt2spk, {key: key for key in utt2spk.table})
    wanted = {
        "utterance": utterances,
        "speaker": _Wanted(utt2spk, _first_lines(utt2spk)),
        "recording": _Wanted(segments, _first_lines(segments)) if segments else utterances,
    }
    for name, file in found.items():
        level = "speaker" if name == "spk2utt" else FILES[name].level
        yield from _mismatches(file, wanted[level])
    if spk2utt := found.get("spk2utt"):
        groups = layout.utterances_by_speaker(_second_fields(utt2spk))
        for speaker, rest in spk2utt.table.items():
            if speaker in groups and fields(rest) != groups[speaker]:
                yield f"{spk2utt.at(speaker)}: this does not match utt2spk. Run fix-data-dir."


def _second_fields(file: _File) -> IdMap:
    return {key: layout.first_word(rest) for key, rest in file.table.items() if rest}


def _first_lines(file: _File) -> IdMap:
    """For each value in the second field, the first id that has it."""
    firsts: IdMap = {}
    for key, value in _second_fields(file).items():
        firsts.setdefault(value, key)
    return firsts


def _text_problems(text: _File, non_print: bool) -> Iterator[str]:
    for key, rest in text.table.items():
        if not non_print and (odd := _UNPRINTABLE.search(rest)):
            what = "is not UTF-8" if odd[0] > "\xff" else f"has the control character {odd[0]!r}"
            yield f"{text.at(key)}: the text {what}."
        elif odd := _WIDE_SPACE.search(rest):
            yield f"{text.at(key)}: the space U+{ord(odd[0]):04X} does not separate words."
        for word in sorted(_RESERVED_WORDS.intersection(fields(rest))):
            yield f"{text.at(key)}: {word} is a reserved symbol."


def _missing_files(folder: Path, excused: Mapping[str, bool]) -> Iterator[str]:
    for name in ("utt2spk", "spk2utt", *_EXCUSES):
        path = folder / name
        if path.is_file():
            continue
        if name == "wav.scp" and (folder / "segments").exists():
            yield f"{path} is missing, and segments needs it."
        elif name not in _EXCUSES:
            yield f"{path} is missing."
        elif not excused[name]:
            yield f"{path} is missing. If that is meant, pass `{_EXCUSES[name]}`."


def excuses_for_features_and_text(folder: Path) -> dict[str, bool]:
    """The arguments with which a directory may lack what it lacks of these two."""
    return {_EXCUSES[name]: not (folder / name).is_file() for name in ("feats.scp", "text")}


@public
def validate_data_dir(
    data: StrPath,
    *,
    no_feats: bool = False,
    no_text: bool = False,
    no_wav: bool = False,
    no_spk_sort: bool = False,
    non_print: bool = False,
    no_archives: bool = False,
) -> list[str]:
    """Check a data directory as Kaldi's utils/validate_data_dir.sh does, and list every problem.

    The list is empty if it is valid. The `no_` arguments make a file, or the agreement of
    speaker and utterance order, optional; `non_print` allows unprintable text. What fastfeat
    can use but Kaldi's script would stop at gives a warning.

    Unless `no_archives` is set, each entry's archive must be there and long enough, and the
    CMVN statistics and VAD must be of these features.
    """
    folder = layout.existing_folder(data)
    problems: list[str] = []
    excused = {"text": no_text, "feats.scp": no_feats, "wav.scp": no_wav}
    problems += _missing_files(folder, excused)
    found = {}
    for name in (*FILES, "spk2utt"):
        path = folder / name
        if not path.is_file() or (name == "text" and no_text):
            continue
        try:
            found[name] = _read(path, problems)
        except FastfeatError as error:
            problems.append(str(error))
        else:
            warn_of_what_stops_kaldi(path)

    if utt2spk := found.get("utt2spk"):
        if not utt2spk.table:
            problems.append(f"{utt2spk.path} is empty.")
        problems += _id_problems(found)
        faults = [] if no_spk_sort else layout.speaker_order_faults(_second_fields(utt2spk))
        problems += [f"{utt2spk.at(fault.utterance)}: {fault.message}" for fault in faults]
    if text := found.get("text"):
        problems += _text_problems(text, non_print)
    if wav := found.get("wav.scp"):
        tildes = [key for key, rest in wav.table.items() if rest.startswith("~")]
        problems += [f"{wav.at(key)}: ~ is not expanded. Write the full path." for key in tildes]
    if found.keys() & layout.INDEXES and not no_archives:
        from fastfeat.datadir.validate_features import feature_problems  # It loads the readers.

        tables = {name: file.table for name, file in found.items()}
        for name, key, message in feature_problems(folder, tables):
            problems.append(f"{found[name].at(key)}: {message}")
    return problems
