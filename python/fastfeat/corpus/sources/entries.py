"""From a wav.scp's entries to where audio lies. Here a command is allowed, or the job stops."""

from fastfeat._base.errors import located
from fastfeat._base.locations import Url
from fastfeat.corpus.sources.manifests import Finder
from fastfeat.io.audio.known_commands import Parsed, known_command
from fastfeat.io.packed import Members, Packed
from fastfeat.io.streams import Command, pipes_allowed, refusal


def is_plain(entries: str) -> bool:
    """Whether an entry, or several that are joined, can only name local files."""
    return "|" not in entries and "://" not in entries


class Entries:
    """`as_kaldi` is for Kaldi's own steps, where sox does what a line asks of sox."""

    def __init__(self, finder: Finder, *, allow_pipes: bool, as_kaldi: bool = False) -> None:
        self._finder, self._members, self._as_kaldi = finder, Members(), as_kaldi
        self._allow_pipes = allow_pipes and pipes_allowed()

    def audio(self, entry: str, place: str) -> str | Packed:
        if not entry.endswith("|"):
            finder = self._finder  # A local list's relative paths start where Kaldi is run.
            return finder.path_of(entry) if finder.is_remote else finder.allowed(entry)
        if not (command := known_command(entry)):
            if not self._allow_pipes:
                raise located(place, refusal(entry))
            return Command(entry)
        if isinstance(path := self._finder.allowed(command.path), Url):
            entry = entry.replace(path.full, path)
            command = command._replace(path=path)
        if command.member:
            return self._members.find(command, str(entry))
        if isinstance(path, Url):
            return Parsed.of(entry, command)
        may_run = self._allow_pipes and (self._as_kaldi or not command.effects)
        return Command(entry) if may_run else entry
