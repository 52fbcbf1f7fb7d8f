"""Models by name, from Hugging Face, where MFA 3.4 publishes them."""

import os
import re
from pathlib import Path

from fastfeat._base.errors import FileError
from fastfeat._base.textfile import StrPath
from fastfeat.align.models.model_files import DICTIONARY_SUFFIX, MODEL_FILES

_MFA_OWNER = "MontrealCorpusTools"
_NAME = re.compile(r"(?:(?P<owner>\w[\w.-]*)/)?(?P<name>\w[\w.-]*)(?:@(?P<version>\S+))?", re.ASCII)
_FILE_SUFFIXES = (".zip", ".mdl", ".dict", ".txt")
# A repository also holds MFA's own letter-to-sound models, which are large and not needed.
_WANTED = [f"*{name}" for name in (*MODEL_FILES, DICTIONARY_SUFFIX)]


def _as_name(model: StrPath) -> re.Match[str] | None:
    """A mistyped path, such as exp/tri4 or model.zip, is not sent to a server."""
    if not isinstance(model, str) or os.path.lexists(model):
        return None
    match = _NAME.fullmatch(model)
    if not match or match["name"].lower().endswith(_FILE_SUFFIXES):
        return None
    return None if match["owner"] and os.path.lexists(match["owner"]) else match


def is_model_name(model: StrPath) -> bool:
    return _as_name(model) is not None


def find_model(model: StrPath) -> str:
    """The path of a model. NAME, OWNER/NAME or either with @VERSION is downloaded, once."""
    if not (match := _as_name(model)):
        if not os.path.exists(model):
            raise FileError(f"{model}: there is no such model. Pass the path of its zip or folder.")
        return os.fspath(model)
    from huggingface_hub import snapshot_download

    repository = f"{match['owner'] or _MFA_OWNER}/{match['name']}"
    try:
        path = snapshot_download(repository, revision=match["version"], allow_patterns=_WANTED)
    except Exception as error:  # Its errors come from several HTTP libraries.
        cause = " ".join(str(error).split()) or type(error).__name__
        raise FileError(
            f"{model} is not a file or folder here, and {repository} could not be fetched from "
            f"Hugging Face. Check the name, or pass the path of a model. The cause: {cause}"
        ) from None
    if not any(Path(path).rglob("final.mdl")):
        raise FileError(f"{repository} on Hugging Face is no GMM-HMM model: it has no final.mdl.")
    return path
