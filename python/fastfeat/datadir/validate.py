"""validate-data-dir: every problem of a data directory, with its file and line."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from fastfeat._base.errors import FastfeatError, InputError, warn
from fastfeat._base.pickling import public
from fastfeat._base.textfile import StrPath, encode, fields, file_lines, key_and_rest
from fastfeat.datadir import layout
from fastfeat.datadir.layout import FILES, IdMap

_RESERVED_WORDS = frozenset(("<s>", "</s>", "#0"))
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0e-\x1f\x7f-\x9f\udc80-\udcff]")
_WIDE_SPACE = re.compile(r"[^\S \t]")
_UNTIDY = {
    "Windows line ends": re.compile(rb"\r"),
    "a byte order mark": re.compile(rb"^\xef\xbb\xbf", re.MULTILINE),
    "blank lines": re.compile(rb"^[ \t\r]*\n", re.MULTILINE),
    "no newline at its end": re.compile(rb"[^\n]\Z"),
}


class _File(NamedTuple):
    path: Path
    table: IdMap
    numbers: dict[str, int]

    def at(self, key: str) -> str:
        return f"{self.path}:{self.numbers[key]}"


def _read(path: Path, problems: list[str]) -> _File:
    file, previous = _File(path, {}, {}), b""
    for number, line in file_lines(path):
        key, rest = key_and_rest(line)
        if key in file.table:
            problems.append(f"{path}:{number}: {key} is a duplicate of line {file.numbers[key]}.")
            continue
        file.table[key], file.numbers[key] = rest, number
        if previous > (previous := encode(key)):
            problems.append(f"{path}:{number}: {key} is not in sorted order. Run fix-data-dir.")
        try:
            if path.name in FILES:
                FILES[path.name].check(rest)
        except InputError as error:
            problems.append(f"{path}:{number}: {error}")
    content = path.read_bytes()
    if untidy := [what for what, pattern in _UNTIDY.items() if pattern.search(content)]:
        warn(f"{path} has {' and '.join(untidy)}. Kaldi's scripts need fix-data-dir run first.")
    return file


def _mismatches(file: _File, wanted: Mapping[str, str], source: _File) -> Iterator[str]:
    """`wanted` maps each id that the file should have to the line of `source` that calls for it."""
    extra = [key for key in file.table if key not in wanted]
    missing = [key for key in wanted if key not in file.table]
    if extra and missing:
        yield (
            f"{file.path}: its ids do not match those in {source.path.name}: it has {extra[0]}, "
            f"where {source.path.name} has {missing[0]}."
        )
    for key in extra:
        yield f"{file.at(key)}: {key} is not in {source.path.name}."
    for key in missing:
        yield f"{source.at(wanted[key])}: {key} is missing from {file.path.name}."


def _id_problems(found: dict[str, _File]) -> Iterator[str]:
    utt2spk = found["utt2spk"]
    utterances = {key: key for key in utt2spk.table}
    wanted = {
        "utterance": (utterances, utt2spk),
        "speaker": (_first_lines(utt2spk), utt2spk),
        "recording": (utterances, utt2spk),
    }
    if "segments" in found:
        wanted["recording"] = (_first_lines(found["segments"]), found["segments"])
    for name, file in found.items():
        yield from _mismatches(file, *wanted[FILES[name].level if name in FILES else "speaker"])
    if spk2utt := found.get("spk2utt"):
        groups = layout.utterances_by_speaker(_seconds(utt2spk))
        for speaker, rest in spk2utt.table.items():
            if speaker in groups and fields(rest) != groups[speaker]:
                yield f"{spk2utt.at(speaker)}: this does not match utt2spk. Run fix-data-dir."


def _seconds(file: _File) -> IdMap:
    return {key: layout.first_word(rest) for key, rest in file.table.items() if rest}


def _first_lines(file: _File) -> IdMap:
    """For each value in the second field, the first id that has it."""
    firsts: IdMap = {}
    for key, value in _seconds(file).items():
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


@public
def validate_data_dir(
    data: StrPath,
    *,
    no_feats: bool = False,
    no_text: bool = False,
    no_wav: bool = False,
    no_spk_sort: bool = False,
    non_print: bool = False,
) -> list[str]:
    """Check a data directory as Kaldi's utils/validate_data_dir.sh does, and list every problem.

    The list is empty if it is valid. The `no_` arguments make a file, or the agreement of
    speaker and utterance order, optional; `non_print` allows unprintable text.
    """
    folder = layout.existing_folder(data)
    problems: list[str] = []
    needed = {
        "utt2spk": None,
        "spk2utt": None,
        **({} if no_text else {"text": "no_text"}),
        **({} if no_feats else {"feats.scp": "no_feats"}),
        **({} if no_wav and not (folder / "segments").exists() else {"wav.scp": "no_wav"}),
    }
    found = {}
    for name in (*FILES, "spk2utt"):
        path = folder / name
        if not path.is_file():
            if name in needed:
                way_out = f" If that is meant, pass `{needed[name]}`." if needed[name] else ""
                problems.append(f"{path} is missing.{way_out}")
        elif not (name == "text" and no_text):
            try:
                found[name] = _read(path, problems)
            except FastfeatError as error:
                problems.append(str(error))

    if utt2spk := found.get("utt2spk"):
        if not utt2spk.table:
            problems.append(f"{utt2spk.path} is empty.")
        problems += _id_problems(found)
        faults = [] if no_spk_sort else layout.speaker_order_faults(_seconds(utt2spk))
        problems += [f"{utt2spk.at(key)}: {fault}" for key, fault in faults]
    if text := found.get("text"):
        problems += _text_problems(text, non_print)
    if wav := found.get("wav.scp"):
        tildes = [key for key, rest in wav.table.items() if rest.startswith("~")]
        problems += [f"{wav.at(key)}: ~ is not expanded. Write the full path." for key in tildes]
    return problems
