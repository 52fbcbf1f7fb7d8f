"""Reads the tiers of an ELAN file."""

from pathlib import Path
from typing import Any

from fastfeat._base import locations
from fastfeat._base.errors import InputError, located
from fastfeat.corpus.sources.transcripts.tiers import Annotation, Tier


def _time_origin(document: Any, audio: str) -> float:
    """In ELAN, time 0 may lie some way into each linked file. This is how far, in seconds."""
    linked = document.media_descriptors
    own = [each for each in linked if each.get("MEDIA_URL", "").endswith(locations.name_of(audio))]
    sound = [each for each in linked if each.get("MIME_TYPE", "").startswith("audio")]
    return int((own or sound or linked or [{}])[0].get("TIME_ORIGIN", 0)) / 1000


def _tier(document: Any, name: str, origin: float) -> Tier:
    annotations: list[Annotation] = []
    for start, end, text, *_ in document.get_annotation_data_for_tier(name):
        # The parts of a subdivision may have no times of their own.
        if text and text.strip() and start is not None and end is not None:
            annotations.append(Annotation(text.strip(), origin + start / 1000, origin + end / 1000))
    annotations.sort(key=lambda each: each.start)
    attributes = document.get_parameters_for_tier(name)
    participant = (attributes.get("PARTICIPANT") or "").strip()
    return Tier(name, annotations, participant, is_dependent=bool(attributes.get("PARENT_REF")))


def read_elan(path: str, audio: str) -> list[Tier]:
    """Times are those of the file `audio`."""
    from pympi import Eaf

    try:
        import tempfile

        with tempfile.TemporaryDirectory() as folder:  # It takes only local paths.
            (copy := Path(folder, "a.eaf")).write_bytes(locations.read_bytes(path))
            document = Eaf(copy, suppress_version_warning=True)
        origin = _time_origin(document, audio)
        return [_tier(document, name, origin) for name in document.get_tier_names()]
    except OSError as error:
        raise located(path, error) from None
    except Exception as error:  # pympi raises Exception itself.
        raise InputError(f"{path} is damaged, or is not an ELAN file: {error!r}.") from None
