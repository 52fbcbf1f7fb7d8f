"""Finds the libraries that the core calls for Opus, Vorbis and AAC.

They are chosen at run time so that fastfeat builds and installs without them. The system's libopus
comes first, since it loads in no time. PyAV's wheels bring another, and libavcodec. Without either,
soundfile decodes the first two, more slowly.
"""

import contextlib
import ctypes
import functools
from collections.abc import Callable

from fastfeat import _core

_LIBOPUS_NAMES = (
    "libopus.so.0",
    "libopus.0.dylib",
    "/opt/homebrew/lib/libopus.0.dylib",
    "opus.dll",
)


def _use(use: Callable[[Callable[[str], int]], bool], path: str) -> bool:
    try:
        library = ctypes.CDLL(path)
    except OSError:
        return False
    return use(lambda name: ctypes.cast(getattr(library, name, 0), ctypes.c_void_p).value or 0)


def _use_pyav(use: Callable[[Callable[[str], int]], bool]) -> bool:
    """A search in one of PyAV's modules goes on into the libraries that it loaded."""
    with contextlib.suppress(Exception):  # If it is broken, the reader that needs it will say so.
        import av.codec.context

        return _use(use, av.codec.context.__file__)
    return False


@functools.cache
def installed_decoders() -> list[str]:
    """The versions of all libraries that may decode, found without importing them."""
    from importlib import metadata

    versions = []
    for package in ("soundfile", "av"):
        with contextlib.suppress(metadata.PackageNotFoundError):
            versions.append(f"{package} {metadata.version(package)}")
    for name in _LIBOPUS_NAMES:
        with contextlib.suppress(OSError, AttributeError):
            version = ctypes.CDLL(name).opus_get_version_string
            version.restype = ctypes.c_char_p
            versions.append(version().decode())
    return versions


@functools.cache
def load_library_for(codec: str) -> bool:
    """Whether the core can decode this codec from now on."""
    if codec == "opus":
        is_in_system = any(_use(_core.use_libopus, name) for name in _LIBOPUS_NAMES)
        return is_in_system or _use_pyav(_core.use_libopus)
    return codec in ("vorbis", "aac") and _use_pyav(_core.use_libavcodec)
