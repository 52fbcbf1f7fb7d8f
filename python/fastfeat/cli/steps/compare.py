"""compare-alignments."""

import dataclasses
from json import dumps
from typing import Annotated

import fastfeat
from fastfeat._base.errors import examples
from fastfeat.align.compare import TOLERANCES, BoundaryErrors
from fastfeat.cli.command import script
from fastfeat.cli.console import Console


def _describe(errors: BoundaryErrors | None) -> str:
    if errors is None:
        return "nothing to compare"
    shares = ", ".join(f"{most} ms {errors.within[most]:.1%}" for most in TOLERANCES)
    return (
        f"mean {errors.mean:.1f} ms, median {errors.median:.1f} ms, within {shares} "
        f"({errors.boundaries} boundaries, {errors.unpaired} intervals unpaired)"
    )


@script()
def compare_alignments(
    console: Console,
    reference: str,
    found: str,
    *,
    phone_map: Annotated[str, "A file with phones that count as the same on each line."] = "",
    worst: Annotated[int, "How many of the worst files to list."] = 10,
    json: Annotated[bool, "Print everything as JSON, for programs."] = False,
) -> None:
    """Score the TextGrids in FOUND against the corrected ones in REFERENCE.

    Each is a TextGrid or a folder of them, with tiers of words, phones or both.
    """
    result = fastfeat.compare_alignments(reference, found, phone_map=phone_map or None)
    if left_out := result.left_out:
        first, cause = next(iter(left_out.items()))
        console.warn(f"Left out {len(left_out)} files: {examples(left_out)}. {first}: {cause}")
    if result.phones and result.phones.unpaired > result.phones.boundaries // 2:
        console.warn("Most phones have no partner. If the phone sets differ, pass `phone_map`.")
    if json:
        print(dumps(dataclasses.asdict(result), indent=1))
        return
    print(f"files   {len(result.files)} compared, {len(left_out)} left out")
    print(f"words   {_describe(result.words)}")
    print(f"phones  {_describe(result.phones)}")
    print("worst files, by mean error:")
    for name, mean in list(result.files.items())[: max(worst, 0)]:
        print(f"  {mean:8.1f} ms  {name}")
