import io
import json
import tempfile
from pathlib import Path

from fastfeat.align.dictionary_form.textgrid_transcripts import read_speaker_tiers
from fastfeat.align.models import model_meta
from fastfeat.align.models.model_files import unzip_model, zip_model
from fastfeat.align.tiers import Annotation, Interval, Tier, long_textgrid, short_textgrid
from support.mfa_models import FEATURES

_META = {"phones": ["a"], "features": {**FEATURES, "use_pitch": True}, "silence_probability": 0.2}
_GRID = Annotation(2.0, [Tier("Ann", "words", "Ann", [Interval("a b", 0.5, 1.0)])])


def model_zip(data):
    unzip_model(io.BytesIO(data), "model.zip")


def _describe(contents):
    meta = model_meta.parse_meta(contents)
    model_meta.says_adapted(meta)
    model_meta.silence_odds_of(meta)
    model_meta.phones_of(meta, None, {1, 2, 3})
    model_meta.features_of(meta, 10)


def meta_json(data):
    _describe({"meta.json": data})


def meta_yaml(data):
    _describe({"meta.yaml": data})


def textgrid(data):
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "a.TextGrid")).write_bytes(data)
        read_speaker_tiers(path)


SEEDS = {
    model_zip: [zip_model({"final.mdl": b"model" * 9, "tree": b"tree"}, "tiny")],
    meta_json: [json.dumps(_META).encode()],
    meta_yaml: [b"features: mfcc+deltas\nphones: !!set {a: null}\nversion: 0.9.0\n"],
    textgrid: [long_textgrid(_GRID).encode(), short_textgrid(_GRID).encode("utf-16")],
}

FINDINGS = [
    (meta_yaml, b"a: !!bool a"),
    (meta_yaml, b"a: !!timestamp a"),
    (textgrid, long_textgrid(_GRID).replace("  xmin = 0 ", f"  xmin = {'9' * 400} ").encode()),
]
