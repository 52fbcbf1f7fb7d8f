"""A URL that keeps its credentials out of messages and outputs."""

import re
from typing import Any

from fastfeat._base.errors import FileError

Stamp = tuple[int, ...]  # What shows that a file has changed. Empty for one that is missing.

_URL = re.compile(
    r"(?P<scheme>(?:\w+::)*[a-z][a-z0-9+.-]+://)(?P<login>[^/?#]*@)?(?P<rest>.*)",
    re.IGNORECASE | re.DOTALL,
)
# In a query, these say which file is meant. Any other parameter may be a credential.
_HARMLESS = re.compile(r"(alt|dl|download|file|filename|format|generation|id|name|path|versionId)=")


class RemoteError(FileError):
    """A store did not answer, or stopped. The file may be whole, so no part of it is trusted."""


class Url(str):
    """As text it has no credentials, so none reach a message or an output. `full` has them."""

    full: str

    def __new__(cls, full: str) -> "Url":
        found = _URL.fullmatch(full)
        assert found
        # Azure's CONTAINER@ACCOUNT is a place, and no login.
        is_place = found["scheme"].startswith(("abfs", "wasb"))
        shown = full if is_place else found["scheme"] + found["rest"]
        shown = re.sub(r"(?<=://)[^/@]*:[^/@]*@", "", shown)  # In a chain of URLs.
        if is_web(shown):
            shown, _, query = shown.partition("?")
            if kept := "&".join(filter(_HARMLESS.match, query.split("&"))):
                shown += f"?{kept}"
        url = super().__new__(cls, shown)
        url.full = full
        return url

    def __reduce__(self) -> tuple[Any, ...]:
        return Url, (self.full,)

    def __eq__(self, other: object) -> bool:
        return self.full == other.full if isinstance(other, Url) else super().__eq__(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = str.__hash__


def is_url(text: str) -> bool:
    return "://" in text and bool(_URL.match(text))


def is_web(text: str) -> bool:
    return text.lower().startswith(("http://", "https://"))
