"""What the lhotse module stores, and what it offers."""

import subprocess
import sys
from pathlib import Path

import pytest

from fastfeat import compat
from support import SAMPLE, lines
from support.surface import describe_module

pytestmark = pytest.mark.oracle

MIX = """
import sys, lhotse
cut = lhotse.load_manifest(sys.argv[1])[0]
assert cut.mix(cut.with_id("other"), snr=10).load_features().shape == (410, 80)
if "fastfeat" not in sys.modules:
    assert type(lhotse.FeatureExtractor.from_yaml("fbank.yaml")) is lhotse.Fbank
"""


def test_the_released_surface_is_kept():
    pinned = lines(Path(__file__).with_name("lhotse_surface.txt"))
    assert sorted(describe_module(compat.lhotse)) == pinned


def test_stored_features_mix_in_plain_lhotse_and_older_ones_under_the_hook(here):
    import lhotse

    extractor, cut = compat.lhotse.Fbank(), lhotse.Recording.from_file(SAMPLE).to_cut()
    with lhotse.NumpyFilesWriter(here / "features") as storage:
        cut = cut.compute_and_store_features(extractor, storage)
    extractor.to_yaml("fbank.yaml")
    lhotse.CutSet.from_cuts([cut]).to_file("new.jsonl")
    cut.features.type = "fastfeat-fbank"  # As release 0.1.0 stored it.
    lhotse.CutSet.from_cuts([cut]).to_file("old.jsonl")
    subprocess.run([sys.executable, "-c", MIX, "new.jsonl"], check=True)
    subprocess.run([sys.executable, "-m", "fastfeat.compat", "-c", MIX, "old.jsonl"], check=True)
    old_config = {"feature_type": "fastfeat-mfcc", "num_ceps": 7}
    assert type(lhotse.FeatureExtractor.from_dict(old_config)) is compat.lhotse.Mfcc
