"""Audio files, one module a format."""

from fastfeat._released_paths import released_name


def __getattr__(name: str) -> object:
    return released_name(__name__, name)
