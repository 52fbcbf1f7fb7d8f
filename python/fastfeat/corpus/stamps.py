"""What shows that an input has changed, without reading it."""

import functools
import hashlib
import os
import re
import shlex
import stat
from collections.abc import Iterable
from pathlib import Path

from fastfeat.corpus.records import Packed
from fastfeat.io.audio.known_commands import known_command
from fastfeat.io.streams import in_folder
from fastfeat.io.tables.specifiers import split_location

Stamp = tuple[int, ...]  # Empty for a file that is missing.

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

# A shard's lines are parsed for its fingerprint and again for decoding.
cached_known_command = functools.lru_cache(maxsize=1024)(known_command)


def digest(text: str) -> str:
    return hashlib.blake2b(text.encode(), digest_size=12).hexdigest()


def output_stamp(path: str | Path) -> Stamp:
    """The size and the time, which a rename keeps."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return ()
    return status.st_size, status.st_mtime_ns


def _file_stamp(path: str) -> Stamp | None:
    try:
        name = os.lstat(path)
        status = os.stat(path) if stat.S_ISLNK(name.st_mode) else name
    except (OSError, ValueError):
        return ()
    if not stat.S_ISREG(status.st_mode):
        return None  # A named pipe gives something new each time.
    # `cp -p`, `mv` and `tar x` can replace a file and keep its size and time, but not its ctime.
    return status.st_size, status.st_mtime_ns, max(status.st_ctime_ns, name.st_ctime_ns)


def command_inputs(entry: str, cwd: str) -> list[str] | None:
    """The files that a command reads, or None if there is no telling."""
    if known := cached_known_command(entry):
        return [in_folder(cwd, known.path)]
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


def input_stamps(audios: Iterable[str | Packed], cwd: str) -> list[Stamp | None] | None:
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
    stamps = [_file_stamp(path) for path in dict.fromkeys(paths)]
    return None if None in stamps else stamps
