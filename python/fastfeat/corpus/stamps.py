"""What shows that an input has changed, without reading it."""

import os
import re
import shlex
from collections.abc import Iterable
from typing import cast

from fastfeat._base.locations import RemoteError, Stamp, Url, stamp_of
from fastfeat.corpus.records import Packed
from fastfeat.corpus.runner import Runner
from fastfeat.io.audio.known_commands import known_command
from fastfeat.io.streams import in_folder
from fastfeat.io.tables.specifiers import split_location

_REQUESTS_AT_ONCE = 8
# These read only the files that their arguments name.
_PLAIN_PROGRAMS = {
    *("cat", "gunzip", "gzip", "zcat", "bzcat", "xzcat", "sox", "ffmpeg", "flac", "sph2pipe"),
    *("head", "tail", "lame", "mpg123", "oggdec", "opusdec"),
}
_HIDES_A_FILE = re.compile(
    r"""
    [$`*?\[{~<>;&(!]                       # Expansions, redirections and lists of commands.
    | [=:@] | \|.                          # An argument with a path, URL or command inside.
    | ^(concat|lavfi|hls|dash)$            # ffmpeg's inputs that lead on to others.
    | \.(m3u8?|pls|mpd|ffconcat|txt|lst)$  # Playlists.
    """,
    re.VERBOSE | re.IGNORECASE,
)


def command_inputs(entry: str, cwd: str) -> list[str] | None:
    """The files that a command reads, or None if there is no telling."""
    if known := known_command(entry):
        return [in_folder(cwd, split_location(known.path)[0])]
    lexer = shlex.shlex(entry, posix=True, punctuation_chars="|")
    lexer.whitespace_split, lexer.commenters = True, ""
    try:
        words = list(lexer)
    except ValueError:
        return None
    paths = []
    for before, word in zip(["|", *words], words, strict=False):
        if before == "|":
            if os.path.basename(word) not in _PLAIN_PROGRAMS:
                return None
        elif _HIDES_A_FILE.search(word):
            return None
        elif os.path.lexists(path := in_folder(cwd, word)):
            if not os.path.isfile(path):
                return None
            paths.append(path)
    return paths or None


def input_stamps(audios: Iterable[str | Packed], cwd: str) -> dict[str, Stamp] | None:
    """Of every file that these read. None if that cannot be told, and the work must be redone."""
    paths = []
    for audio in dict.fromkeys(audios):
        if not isinstance(audio, str):
            paths.append(audio.container.path)
        elif not audio.endswith("|"):
            if audio == "-":
                return None
            paths.append(in_folder(cwd, split_location(audio)[0]))
        elif named := command_inputs(audio, cwd):
            paths += named
        else:
            return None
    paths = list(dict.fromkeys(paths))
    stamps: Iterable[Stamp | None] = map(stamp_of, paths)
    if paths and isinstance(paths[0], Url):
        stamps = Runner(_REQUESTS_AT_ONCE, None, None).stream(stamp_of, paths, threads=True)
    try:
        found = dict(zip(paths, stamps, strict=True))
    except RemoteError:
        return None  # Reading the file will tell of it.
    return None if None in found.values() else cast(dict[str, Stamp], found)
