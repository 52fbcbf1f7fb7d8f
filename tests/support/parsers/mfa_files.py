import io
import json

from fastfeat.align.models import model_meta
from fastfeat.align.models.model_files import unzip_model, zip_model
from support.mfa_models import FEATURES

_META = {"phones": ["a"], "features": {**FEATURES, "use_pitch": True}, "silence_probability": 0.2}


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


SEEDS = {
    model_zip: [zip_model({"final.mdl": b"model" * 9, "tree": b"tree"}, "tiny")],
    meta_json: [json.dumps(_META).encode()],
    meta_yaml: [b"features: mfcc+deltas\nphones: !!set {a: null}\nversion: 0.9.0\n"],
}

FINDINGS = [
    (meta_yaml, b"a: !!bool a"),
    (meta_yaml, b"a: !!timestamp a"),
]
