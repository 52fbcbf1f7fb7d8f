"""link-tools."""

import shlex
import sys
from pathlib import Path

from fastfeat._base import files
from fastfeat._base.errors import FileError, examples
from fastfeat._base.textfile import encode
from fastfeat.cli import KALDI_TOOLS, MODULES
from fastfeat.cli.command import script
from fastfeat.cli.console import Console

_LINK_HEADER = b"#!/bin/sh\n# Written by fastfeat link-tools, format 1.\n"
# `python -c` would otherwise import from whatever folder a recipe runs in.
_LAUNCH = "import sys; sys.path[:] = filter(None, sys.path); import fastfeat.__main__"


def _links() -> dict[str, str]:
    """The command behind each file's name."""
    links = {name: name for group in KALDI_TOOLS.values() for name in group}
    for name, module in MODULES.items():
        if module == "steps.datadir":  # Kaldi's recipes have utils/ on their PATH.
            links |= {name: name, f"{name.replace('-', '_')}.sh": name}
        elif name.startswith("make-"):
            links[name] = name
    return links


def _is_foreign(path: Path) -> bool:
    if not path.is_file():
        return path.is_symlink() or path.exists()
    with path.open("rb") as file:
        return file.read(len(_LINK_HEADER)) != _LINK_HEADER


@script()
def link_tools(console: Console, dir: str) -> None:
    """Put Kaldi's tools in DIR under their bare names, for recipes that have DIR on their PATH."""
    folder = files.make_folder(Path(dir))
    names = _links()
    if taken := [name for name in names if _is_foreign(folder / name)]:
        raise FileError(
            f"{folder} already has other programs: {examples(taken)}. Choose a new folder."
        )
    for name, command in names.items():
        line = f'exec {shlex.join([sys.executable, "-c", _LAUNCH, command])} "$@"\n'
        files.write_atomically(folder / name, _LINK_HEADER + encode(line))
        (folder / name).chmod(0o755)
    console.say(f"Wrote {len(names)} tools to {folder}. Put it on your PATH.")
