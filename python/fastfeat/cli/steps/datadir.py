"""The commands that stand for the data-directory scripts in Kaldi's utils/."""

import os
from pathlib import Path
from typing import Annotated

import fastfeat
from fastfeat._base.errors import examples
from fastfeat._base.files import BACKUP
from fastfeat.cli.command import UsageError, script
from fastfeat.cli.console import Console, counted
from fastfeat.datadir.validate import excuses_for_features_and_text

_VALIDATE_SWITCHES = ("--no-feats", "--no-text", "--no-wav", "--no-spk-sort", "--non-print")


def _tell_of_repair(console: Console, data: str, report: "fastfeat.RepairReport") -> None:
    for name, keys in report.dropped.items():
        console.warn(f"Dropped for want of a usable line in {name}: {examples(keys, 10)}.")
    total = report.kept + sum(map(len, report.dropped.values()))
    console.say(f"{data}: kept {report.kept} of {total} utterances.")


def _tell_of_problems(console: Console, data: str, problems: list[str]) -> int:
    for problem in problems:
        console.say(console.respell(problem))
    if problems:
        console.error(f"{data} has {counted(len(problems), 'problem')}.")
        return 1
    console.say(f"{data} is valid.")
    return 0


def _whole_number(text: str, what: str) -> int:
    try:
        return int(text)
    except ValueError:
        raise UsageError(f"{what} must be a whole number, not {text!r}.") from None


@script()
def fix_data_dir(
    console: Console,
    data: str,
    *,
    utt_extra_files: Annotated[str, "More files to filter by utterance, space-separated."] = "",
    spk_extra_files: Annotated[str, "More files to filter by speaker."] = "",
    moved_from: Annotated[str, "A folder, as the scp files spell it, that has been moved."] = "",
    moved_to: Annotated[str, "Where that folder is now."] = "",
) -> None:
    """Sort a data directory and keep the ids its files share, as utils/fix_data_dir.sh does."""
    report = fastfeat.fix_data_dir(
        data,
        utt_extra_files=utt_extra_files.split(),
        spk_extra_files=spk_extra_files.split(),
        moved_from=moved_from,
        moved_to=moved_to,
    )
    if report.moved:
        console.say(f"Repaired the paths of {report.moved} entries.")
    _tell_of_repair(console, data, report)
    console.say(f"The old files are in {os.path.join(data, BACKUP)}.")


@script()
def validate_data_dir(
    console: Console,
    data: str,
    *,
    no_feats: Annotated[bool, "feats.scp may be missing."] = False,
    no_text: Annotated[bool, "Do not check text."] = False,
    no_wav: Annotated[bool, "wav.scp may be missing."] = False,
    no_spk_sort: Annotated[bool, "Speakers need not sort as their utterances do."] = False,
    non_print: Annotated[bool, "text may hold unprintable characters."] = False,
    no_archives: Annotated[bool, "Do not look into the archives."] = False,
) -> int:
    """List every problem of a data directory that utils/validate_data_dir.sh would stop at."""
    problems = fastfeat.validate_data_dir(
        data,
        no_feats=no_feats,
        no_text=no_text,
        no_wav=no_wav,
        no_spk_sort=no_spk_sort,
        non_print=non_print,
        no_archives=no_archives,
    )
    return _tell_of_problems(console, data, problems)


@script()
def subset_data_dir(
    console: Console,
    srcdir: str,
    num_utt: str,
    destdir: str = "",
    *,
    first: Annotated[bool, "Take the first utterances."] = False,
    last: Annotated[bool, "Take the last utterances."] = False,
    per_spk: Annotated[bool, "Take NUM_UTT utterances of each speaker."] = False,
    speakers: Annotated[bool, "Take whole speakers until there are NUM_UTT utterances."] = False,
    shortest: Annotated[bool, "Take the utterances with the fewest frames."] = False,
    spk_list: Annotated[str, "A file of the speakers to keep. Leave out NUM_UTT."] = "",
    utt_list: Annotated[str, "A file of the utterances to keep. Leave out NUM_UTT."] = "",
) -> None:
    """Write part of a data directory to DESTDIR, as utils/subset_data_dir.sh does."""
    listed = bool(spk_list or utt_list)
    if listed == bool(destdir):
        raise UsageError("Give SRCDIR NUM_UTT DESTDIR, or with a list, SRCDIR DESTDIR.")
    out = num_utt if listed else destdir
    kept = fastfeat.subset_data_dir(
        srcdir,
        out,
        None if listed else _whole_number(num_utt, "NUM_UTT"),
        first=first,
        last=last,
        per_spk=per_spk,
        speakers=speakers,
        shortest=shortest,
        spk_list=spk_list,
        utt_list=utt_list,
    )
    console.say(f"{out} has {kept} of the utterances of {srcdir}.")


@script()
def copy_data_dir(
    console: Console,
    srcdir: str,
    destdir: str,
    *,
    spk_prefix: Annotated[str, "Put this before each speaker id."] = "",
    utt_prefix: Annotated[str, "Put this before each utterance id."] = "",
    spk_suffix: Annotated[str, "Put this after each speaker id."] = "",
    utt_suffix: Annotated[str, "Put this after each utterance id."] = "",
    validate_opts: Annotated[str, "Flags for validate-data-dir, which checks the copy."] = "",
) -> int:
    """Copy a data directory, perhaps under other ids, as utils/copy_data_dir.sh does."""
    switches = {}
    for flag in validate_opts.split():
        if flag not in _VALIDATE_SWITCHES:
            raise UsageError(f"--validate-opts takes {', '.join(_VALIDATE_SWITCHES)}, not {flag}.")
        switches[flag.removeprefix("--").replace("-", "_")] = True
    copied = fastfeat.copy_data_dir(
        srcdir,
        destdir,
        spk_prefix=spk_prefix,
        utt_prefix=utt_prefix,
        spk_suffix=spk_suffix,
        utt_suffix=utt_suffix,
    )
    console.say(f"Copied {copied} utterances from {srcdir} to {destdir}.")
    switches = excuses_for_features_and_text(Path(destdir)) | switches | {"no_archives": True}
    return _tell_of_problems(console, destdir, fastfeat.validate_data_dir(destdir, **switches))


@script()
def combine_data(
    console: Console,
    destdir: str,
    *srcdir: str,
    extra_files: Annotated[str, "More files to join, space-separated."] = "",
    skip_fix: Annotated[bool, "Do not fix the result."] = False,
) -> None:
    """Join data directories into DESTDIR, as utils/combine_data.sh does."""
    report = fastfeat.combine_data(
        destdir, srcdir, extra_files=extra_files.split(), skip_fix=skip_fix
    )
    _tell_of_repair(console, destdir, report)


@script()
def split_data(
    console: Console,
    data: str,
    num_split: str,
    *,
    per_utt: Annotated[bool, "Make equal parts, without keeping speakers whole."] = False,
) -> None:
    """Split a data directory into DATA/splitN/1 to N, as utils/split_data.sh does."""
    parts = fastfeat.split_data(data, _whole_number(num_split, "NUM_SPLIT"), per_utt=per_utt)
    console.say(f"The {len(parts)} parts are in {parts[0].parent}.")
