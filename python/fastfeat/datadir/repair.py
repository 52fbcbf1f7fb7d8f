"""fix-data-dir: sort a data directory, and keep only the ids that all its files share."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from fastfeat._base import files
from fastfeat._base.errors import InputError, OptionError, examples, warn
from fastfeat._base.pickling import public
from fastfeat._base.textfile import StrPath, fields, file_lines, in_byte_order, key_and_rest
from fastfeat.datadir import layout
from fastfeat.datadir.layout import FILES, IdMap, Kind, Level

# In these, a bad value marks an utterance as unusable; elsewhere it is left for the validator.
_DROP_IF_BAD = ("utt2dur", "utt2num_frames")


@public
@dataclass(frozen=True)
class RepairReport:
    """What `fix_data_dir` did."""

    kept: int
    """The number of utterances left."""
    dropped: dict[str, list[str]]
    """For each file, the utterances that were dropped because it had no usable line for them."""


def _read_lines(path: Path) -> IdMap:
    """From each id to its whole line. Of repeated ids, the first is kept."""
    ordered = sorted(line for _, line in file_lines(path))
    # Made anew in this order, the lines lie in memory as every later pass visits them.
    ordered = "\n".join(ordered).split("\n") if ordered else []
    lines = {fields(line, 1)[0]: line for line in ordered}
    return lines if len(lines) == len(ordered) else _read_first_lines(path)


def _read_first_lines(path: Path) -> IdMap:
    lines: IdMap = {}
    conflicts = []
    for number, line in file_lines(path):
        key = fields(line, 1)[0]
        if lines.setdefault(key, line) is not line and fields(lines[key]) != fields(line):
            conflicts.append(f"{key} (line {number})")
    if conflicts:
        warn(f"{path}: kept the first of conflicting entries for {examples(conflicts)}.")
    return lines


def _second_fields(path: Path, lines: IdMap, counts: tuple[int, ...], wanted: str) -> IdMap:
    """Each line's second field. The lines are respaced in passing, as Kaldi's script does."""
    seconds = {}
    for key, line in lines.items():
        if len(words := fields(line)) not in counts:
            number = next(n for n, text in file_lines(path) if text == line)
            raise InputError(f"{path}:{number}: the line needs {wanted}, but is {line!r}.")
        lines[key], seconds[key] = " ".join(words), words[1]
    return seconds


def _usable_ids(name: str, lines: IdMap) -> Collection[str]:
    def usable(key: str) -> bool:
        try:
            FILES[name].check(key_and_rest(lines[key])[1])
        except InputError:
            return False
        return True

    return set(filter(usable, lines)) if name in _DROP_IF_BAD else lines


def owners_of(utt2spk: IdMap, recordings: IdMap | None) -> dict[Level, IdMap | None]:
    """For each level, the map from an utterance to its id there; None where that is its own."""
    return {"utterance": None, "speaker": utt2spk, "recording": recordings}


def ids_at(owner: Mapping[str, str] | None, utterances: Iterable[str]) -> list[str]:
    return in_byte_order(utterances if owner is None else {owner[each] for each in utterances})


def _intersect(
    data: Path, tables: dict[str, IdMap], kinds: dict[str, Kind], owners: dict[Level, IdMap | None]
) -> tuple[list[str], dict[str, list[str]]]:
    kept = in_byte_order(tables["utt2spk"])
    dropped: dict[str, list[str]] = {}
    listings = ("text", "segments" if "segments" in tables else "wav.scp", "feats.scp")
    known = tables["utt2spk"]
    if strays := {key for name in listings for key in tables.get(name, ()) if key not in known}:
        dropped["utt2spk"] = in_byte_order(strays)
    for name, lines in tables.items():
        if not kinds[name].decides or name == "utt2spk" or (name == "reco2dur" and not lines):
            continue
        usable, owner = _usable_ids(name, lines), owners[kinds[name].level]
        lost = [each for each in kept if (owner[each] if owner else each) not in usable]
        if len(lost) == len(kept):
            source = "segments" if owner and kinds[name].level == "recording" else "utt2spk"
            wanted = owner[lost[0]] if owner else lost[0]
            raise InputError(
                f"No utterances would remain, so nothing was changed: {data / name} shares no "
                f"usable id with what is left of {source}. {name} has "
                f"{next(iter(lines), 'no lines')}; {source} has {wanted}."
            )
        if lost:
            dropped[name] = lost
            gone = set(lost)
            kept = [each for each in kept if each not in gone]
    return kept, dropped


def _with_extras(utterance_files: Iterable[str], speaker_files: Iterable[str]) -> dict[str, Kind]:
    kinds = dict(FILES)
    extras: tuple[tuple[Level, Iterable[str]], ...] = (
        ("utterance", utterance_files),
        ("speaker", speaker_files),
    )
    for level, names in extras:
        for name in names.split() if isinstance(names, str) else names:
            if Path(name).name != name:
                raise OptionError(f"An extra file must lie in the data directory, unlike {name}.")
            kinds.setdefault(name, Kind(level, str, decides=False))
    return kinds


@public
def fix_data_dir(
    data: StrPath, *, utt_extra_files: Iterable[str] = (), spk_extra_files: Iterable[str] = ()
) -> RepairReport:
    """Sort and filter a data directory, as Kaldi's utils/fix_data_dir.sh does.

    The files as they were go to DATA/.backup, where no earlier backup is overwritten. The extra
    files are further ones to filter, by utterance or by speaker.
    """
    folder = layout.existing_folder(data)
    layout.require_files(folder, "utt2spk", *["wav.scp"] * (folder / "segments").exists())
    kinds = _with_extras(utt_extra_files, spk_extra_files)
    with files.locked(folder):
        tables = {name: _read_lines(folder / name) for name in kinds if (folder / name).is_file()}
        if not tables["utt2spk"]:
            raise InputError(f"{folder / 'utt2spk'} is empty, so nothing was changed.")
        utt2spk = _second_fields(folder / "utt2spk", tables["utt2spk"], (2,), "two fields")
        recordings = None
        if "segments" in tables:
            wanted = "four fields, or five with a channel"
            recordings = _second_fields(folder / "segments", tables["segments"], (4, 5), wanted)
        owners = owners_of(utt2spk, recordings)
        kept, dropped = _intersect(folder, tables, kinds, owners)
        utt2spk = {each: utt2spk[each] for each in kept}
        if faults := layout.speaker_order_faults(utt2spk):
            raise InputError(f"{folder / 'utt2spk'}: {faults[0][1]} Nothing was changed.")

        ids = {level: ids_at(owner, kept) for level, owner in owners.items()}
        contents = {"spk2utt": files.join_lines(layout.spk2utt_lines(utt2spk))}
        for name in list(tables):
            lines = tables.pop(name)
            contents[name] = files.join_lines(filter(None, map(lines.get, ids[kinds[name].level])))
        _replace_files(folder, contents)
    return RepairReport(len(kept), dropped)


def _replace_files(folder: Path, contents: dict[str, bytes]) -> None:
    changed = [
        name for name, content in contents.items() if not files.holds(folder / name, content)
    ]
    for name in contents:
        # A run that changes nothing must not displace the backup of one that did.
        if changed or not (folder / files.BACKUP / name).exists():
            files.back_up(folder / name)
    with files.Transaction() as transaction:
        for name in changed:
            transaction.write(folder / name, contents[name])
