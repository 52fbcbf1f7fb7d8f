import json

import numpy as np
import pytest

import fastfeat
from fastfeat import InputError, OptionError
from support import DATA, assert_same_bits, lines, noise

FEATURES = noise((50, 3), dtype=np.float32) + 500
STATS = fastfeat.cmvn_stats(FEATURES)


@pytest.mark.parametrize("matrix", [FEATURES, STATS])
def test_a_matrix_keeps_its_precision(here, matrix):
    fastfeat.write_matrix(here / "m", matrix)
    assert_same_bits(fastfeat.read_matrix("m"), matrix)


def test_a_matrix_as_text(here):
    fastfeat.write_matrix("m", [[1, 2.5]], binary=False)
    assert lines("m") == [" [", "  1 2.5 ]"]
    assert_same_bits(fastfeat.read_matrix("m"), np.float32([[1, 2.5]]))


def test_a_matrix_inside_an_archive_is_read_but_never_overwritten(here):
    with fastfeat.write_table("ark,scp:a.ark,a.scp") as writer:
        writer["u"], writer["v"] = STATS, FEATURES
    location = lines("a.scp")[1].split()[1]
    assert_same_bits(fastfeat.read_matrix(f"{location}[1:2]"), FEATURES[1:3])
    assert_same_bits(fastfeat.read_cmvn("a.ark:2"), STATS)
    with pytest.raises(OptionError, match="inside an archive"):
        fastfeat.write_matrix(location, FEATURES)


def test_a_path_is_never_a_command(here):
    with pytest.raises(OptionError, match="plain file"):
        fastfeat.read_matrix(here / "x; touch ran |")
    with pytest.raises(InputError, match="switched off"):
        fastfeat.read_cmvn("touch ran |", allow_pipes=False)
    assert not (here / "ran").exists()


def test_kaldis_global_statistics():
    features = next(fastfeat.read_table(f"ark:{DATA}/kaldi/mfcc.ark"))[1]
    stats = fastfeat.read_cmvn(DATA / "kaldi/global.mat")
    np.testing.assert_allclose(stats, fastfeat.cmvn_stats(features), rtol=1e-6)


def spell(values):
    return " ".join(map(repr, values.tolist()))


MEAN, DEVIATION = FEATURES.mean(axis=0, dtype=float), FEATURES.std(axis=0, dtype=float)
TEXTS = {
    "kaldi": f" [\n {spell(STATS[0])}\n {spell(STATS[1])} ]\n",
    "wenet": json.dumps(
        {"mean_stat": STATS[0, :-1].tolist(), "var_stat": STATS[1, :-1].tolist(), "frame_num": 50},
        indent=1,
    ),
    "funasr": "<Nnet>\n<Splice> 3 3\n[ 0 ]\n"
    f"<AddShift> 3 3\n<LearnRateCoef> 0 [ {spell(-MEAN)} ]\n"
    f"<Rescale> 3 3\n<LearnRateCoef> 0 [ {spell(1 / DEVIATION)} ]\n</Nnet>\n",
}


@pytest.mark.parametrize("name", TEXTS)
@pytest.mark.parametrize("start", ["", "\ufeff\n"])
def test_every_toolkits_cmvn_normalises_alike(here, name, start):
    (here / "cmvn").write_text(start + TEXTS[name], "utf-8", newline="\r\n" if start else "\n")
    got = fastfeat.apply_cmvn(FEATURES, fastfeat.read_cmvn("cmvn"), norm_vars=True)
    np.testing.assert_allclose(got, (FEATURES - MEAN) / DEVIATION, atol=1e-6)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"mean_stat": [1], "var_stat": [1]}', "frame_num"),
        ('{"mean_stat": [1], "var_stat": [1, 2], "frame_num": 1}', "one length"),
        ('{"mean_stat": [1], "var_stat": [1], "frame_num": 0}', "no frames"),
        ("<Nnet> <AddShift> [ 1 ]", "<Rescale>"),
        ("[ 1 2 3 ]", "shape"),
        (" \n", "empty"),
        ("speaker [ 1 2 ]", "read_table"),
    ],
)
def test_a_wrong_cmvn_file_is_named_with_the_cause(here, text, cause):
    (here / "cmvn").write_text(text)
    with pytest.raises(InputError, match=f"^cmvn: .*{cause}"):
        fastfeat.read_cmvn("cmvn")
