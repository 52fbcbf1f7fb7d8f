"""The dictionaries that a model holds, one for each dialect, and the language that it names."""

from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from fastfeat._base.errors import FileError, OptionError
from fastfeat.align.models import model_meta
from fastfeat.align.models.acoustic_model import is_mfa_model
from fastfeat.align.models.model_files import META_FILES, ModelFiles
from fastfeat.lexicon.dictionary import DictionaryFile, index_dictionary


class Dialects(NamedTuple):
    model: str
    available: Collection[str] = ()
    default: str | None = None
    language: str | None = None  # As MFA names it, such as "english".

    def matching(self, dialect: str) -> list[str]:
        """As in MFA, `us` or `english_us` will do for english_us_mfa."""
        if dialect in self.available:
            return [dialect]
        starts = (dialect.lower(), f"{self.language}_{dialect}".lower())
        return [name for name in self.available if name.lower().startswith(starts)]

    def choose(self, dialect: str | None) -> str:
        if not self.available:
            raise FileError(
                f"{self.model} holds no dictionary. Pass one too: the command takes "
                "CORPUS DICTIONARY MODEL OUT."
            )
        wanted = dialect or self.default
        found = self.matching(wanted) if wanted else []
        if not (found or dialect):
            found = list(self.available)
        if len(found) != 1:
            lack = f"no single dictionary for {dialect}" if dialect else "no default dictionary"
            raise OptionError(
                f"{self.model} has {lack}. Set `dialect` to one of: {', '.join(self.available)}."
            )
        return found[0]

    def read(self, dialect: str | None) -> DictionaryFile:
        name = self.choose(dialect)
        with ModelFiles.open(Path(self.model)) as files:
            data = files.read([files.dictionaries[name]]).popitem()[1]
        return index_dictionary(data, f"{self.model}: the dictionary {name}")


def dialects_of(model: str) -> Dialects:
    if not is_mfa_model(model):
        return Dialects(model)
    with ModelFiles.open(Path(model)) as files:
        meta, names = model_meta.parse_meta(files.read(META_FILES)), sorted(files.dictionaries)
    listed, language = meta.get("dictionaries"), meta.get("language")
    default = listed.get("default") if isinstance(listed, dict) else None
    return Dialects(
        model,
        names,
        default if isinstance(default, str) else None,
        language if isinstance(language, str) and language != "unknown" else None,
    )
