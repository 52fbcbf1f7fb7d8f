"""Keeps a corpus's training and test data apart."""

import re
from collections.abc import Iterable, Sequence

from fastfeat._base import locations
from fastfeat._base.errors import OptionError, examples
from fastfeat.corpus.sources.settings import ALL_SPLITS

UNASSIGNED = "unassigned"  # What is in none of the splits.

# Dev and Val are people, so those two count only in one case.
_KEYWORD = re.compile(
    r"(?:^|(?<=[-._ ]))"
    r"(?:(?i:train(?:ing)?|test(?:ing)?|valid(?:ation)?|eval(?:uation)?|devel(?:opment)?)"
    r"|dev|val|DEV|VAL)(?=$|[-._ \d])"
)
_SUFFIXES = re.compile(r"(\.(tar|tgz|tbz2|txz|gz|bz2|xz|parquet|pq|jsonl?|[ct]sv))+$", re.I)
_ONE_OF_MANY = re.compile(r"-\d+-of-\d+.*")  # Hugging Face's.
_NUMBERING = re.compile(r"(?<!\d)(?<!clean-)(?<!other-)\d+(\D(part|shard|chunk)?\D?\d+)*$")
_SEPARATORS = re.compile(r"[-._ ]*(part|shard|chunk|manifest)?[-._ ]*$")


class Splits:
    """The splits that a corpus turns out to have, and which of them are read."""

    def __init__(self, corpus: str = "", wanted: str = "") -> None:
        self._corpus = corpus
        self._wanted = {name.lower(): name for name in re.findall(r"[^\s,{}]+", wanted)}
        self._found: dict[str, None] = {}
        self._must_choose = not self._wanted
        self.are_known = False  # From the names of files, so that no column need say.

    @property
    def names(self) -> list[str]:
        return [] if list(self._found) == [UNASSIGNED] else sorted(self._found)

    @property
    def wants_all(self) -> bool:
        return ALL_SPLITS in self._wanted

    def offer(self, names: Iterable[str], *, must_choose: bool = True) -> None:
        """Where they are known in advance, this stops before any work if none is chosen."""
        self._found.update(dict.fromkeys(names))
        if self.names:
            self.are_known = True
            self._must_choose &= must_choose
            self.check()

    def takes(self, *names: str | None) -> bool:
        """Whether something that is in these splits is to be read."""
        own = [name or UNASSIGNED for name in names or (None,)]
        self._found.update(dict.fromkeys(own))
        if not self._wanted:
            return not (self._must_choose and len(self._found) > 1)  # Or `check` will refuse.
        return self.wants_all or any(name.lower() in self._wanted for name in own)

    def takes_member(self, folders: Iterable[str]) -> bool:
        """Of a tar, whose folders may be its splits if its own name is not one."""
        if self.are_known:
            return True
        name = in_folders(folders)
        return self.takes(name) if name else self.wants_all or not self._wanted

    def require_choice(self) -> None:
        if self._must_choose and len(self._found) > 1:
            raise OptionError(
                f"{self._corpus} has several splits: {examples(self.names, 50)}. Choose one with "
                f"`split`, or several as NAME,NAME, or {ALL_SPLITS}."
            )

    def check(self) -> None:
        """Check the chosen splits. Call it once all the corpus's splits are known."""
        self.require_choice()
        known = {ALL_SPLITS, *map(str.lower, self.names)}
        for name in (typed for name, typed in self._wanted.items() if name not in known):
            has = f"has only {examples(self.names, 50)}" if self.names else "has no splits"
            raise OptionError(f"`split` names {name}, but {self._corpus} {has}.")


def in_folders(folders: Iterable[str]) -> str | None:
    """The first that is named as a split is, such as dev or train-clean-100."""
    return next(filter(_KEYWORD.search, folders), None)


def in_file_name(name: str) -> str | None:
    stem = _SUFFIXES.sub("", name)
    if not (found := _KEYWORD.search(stem)):
        return None
    rest = stem[found.start() :]
    if _ONE_OF_MANY.search(rest):
        return _ONE_OF_MANY.sub("", rest)
    return _SEPARATORS.sub("", _NUMBERING.sub("", rest))


def of_files(paths: Sequence[str], top: str | None = None) -> list[str]:
    """For each shard or manifest, by its name or by a folder below `top`. Empty if none has one."""
    names, homes = list(map(locations.name_of, paths)), list(map(locations.parent, paths))
    folders = locations.parts_below(homes, top)
    found = [in_file_name(n) or in_folders(folders[h]) for n, h in zip(names, homes, strict=True)]
    if not any(found):
        return []
    # Beside train-00000-of-00002, other-00000-of-00001 is a split too.
    numbered = [_ONE_OF_MANY.subn("", name) for name in names]
    pairs = zip(found, numbered, strict=True)
    return [name or (start if count else UNASSIGNED) for name, (start, count) in pairs]
