"""fix-data-dir and validate-data-dir."""

import os
from typing import Annotated

import fastfeat
from fastfeat._base.errors import examples
from fastfeat._base.files import BACKUP
from fastfeat.cli.command import script
from fastfeat.cli.console import Console


@script()
def fix_data_dir(
    console: Console,
    data: str,
    *,
    utt_extra_files: Annotated[str, "More files to filter by utterance, space-separated."] = "",
    spk_extra_files: Annotated[str, "More files to filter by speaker."] = "",
) -> None:
    """Sort a data directory and keep the ids its files share, as utils/fix_data_dir.sh does."""
    report = fastfeat.fix_data_dir(
        data, utt_extra_files=utt_extra_files.split(), spk_extra_files=spk_extra_files.split()
    )
    for name, keys in report.dropped.items():
        console.warn(f"Dropped for want of a usable line in {name}: {examples(keys, 10)}.")
    total = report.kept + sum(map(len, report.dropped.values()))
    backup = os.path.join(data, BACKUP)
    console.say(f"{data}: kept {report.kept} of {total} utterances. The old files are in {backup}.")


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
) -> int:
    """List every problem of a data directory that utils/validate_data_dir.sh would stop at."""
    problems = fastfeat.validate_data_dir(
        data,
        no_feats=no_feats,
        no_text=no_text,
        no_wav=no_wav,
        no_spk_sort=no_spk_sort,
        non_print=non_print,
    )
    for problem in problems:
        console.say(console.respell(problem))
    if problems:
        console.error(f"{data} has {len(problems)} problem{'s' * (len(problems) != 1)}.")
        return 1
    console.say(f"{data} is valid.")
    return 0
