"""What fastfeat can use in a data directory, but utils/validate_data_dir.sh stops at."""

import re
from pathlib import Path
from typing import NamedTuple

from fastfeat._base.errors import warn
from fastfeat._base.textfile import BOM

_FIX = "Run fix-data-dir first."


class _Limit(NamedTuple):
    what: str
    pattern: bytes  # Matches once in a line that has it.
    way_out: str


_IN_ANY_FILE = (
    _Limit("Windows line ends", rb"\r", _FIX),
    _Limit("a byte order mark", b"^" + BOM, _FIX),
    _Limit("blank lines", rb"^[ \t\r]*\n", _FIX),
    _Limit("no newline at its end", rb"[^\n]\Z", _FIX),
)
_BY_FILE = {
    "segments": (
        _Limit(
            "an end time of -1",
            rb"^[ \t]*(\S+[ \t]+){3}-0*1(\.0*)?(?!\S)",
            "Write the recording's duration there.",
        ),
        _Limit(
            "a fifth field, the channel",
            rb"^[ \t]*(\S+[ \t]+){4}\S",
            "Give each channel its own recording in wav.scp.",
        ),
    ),
    "text": (
        _Limit(
            "<s>, </s> or #0 next to punctuation",
            # Kaldi looks for these as grep looks for words. Standing alone, they are a problem.
            rb"(?<=[^\w\s\x80-\xff])(</?s>|#0)(?![\w\x80-\xff])"
            rb"|(?<![\w\x80-\xff])(</?s>|#0)(?=[^\w\s\x80-\xff])",
            "Remove or respell it.",
        ),
    ),
}


def _warn(path: Path, content: bytes, limit: _Limit) -> None:
    if found := re.search(limit.pattern, content, re.MULTILINE):
        number = content.count(b"\n", 0, found.start()) + 1
        warn(f"{path}:{number}: Kaldi's scripts stop at {limit.what}. {limit.way_out}")


def warn_of_what_stops_kaldi(path: Path) -> None:
    """One warning for each kind, at its first line."""
    content = path.read_bytes()
    for limit in (*_IN_ANY_FILE, *_BY_FILE.get(path.name, ())):
        _warn(path, content, limit)
    # Kaldi sorts by the speaker together with the white space before it.
    if path.name == "utt2spk" and len(set(re.findall(rb"\S([ \t]+)\S", content))) > 1:
        warn(f"{path}: Kaldi's scripts may stop at its uneven spacing. {_FIX}")
