"""Each kind of object is written as Kaldi writes it, and read back."""

import struct

import kaldiio
import numpy as np
import pytest

import fastfeat
from fastfeat import InputError, read_table, write_table
from support import DATA, assert_same_bits, noise, shell

MATRIX = np.float32([[1, 2.5], [-3, 1e-8]])
OBJECTS = {
    "matrix": (MATRIX, b" [\n  1 2.5 \n  -3 1e-08 ]\n"),
    "double_matrix": (np.float64([[1, 2]]), b" [\n  1 2 ]\n"),
    "vector": (MATRIX[0], b" [ 1 2.5 ]\n"),
    "double_vector": (np.float64([0.5]), b" [ 0.5 ]\n"),
    "int_vector": (np.int32([7, -1]), b"7 -1 \n"),
    "int": (12, b"12 \n"),
    "float": (1.5, b"1.5 \n"),
    "token": ("说\u3000话", "说\u3000话\n".encode()),
    "token_vector": (["a", "b"], b"a b \n"),
}


def only(rspecifier, **keywords):
    [(_, value)] = read_table(rspecifier, **keywords)
    return value


@pytest.mark.parametrize("mode", ["ark", "ark,t"])
@pytest.mark.parametrize("kind", OBJECTS)
def test_round_trip(here, kind, mode):
    value, text = OBJECTS[kind]
    with write_table(f"{mode},scp:a.ark,a.scp") as archive:
        archive["é"] = archive["b"] = value
    if mode == "ark,t":
        assert (here / "a.ark").read_bytes() == "é ".encode() + text + b"b " + text
    for source in ("ark:a.ark", "scp:a.scp"):
        got = dict(read_table(source, kind=kind))
        assert list(got) == ["é", "b"]
        np.testing.assert_array_equal(got["b"], value)
        assert np.asarray(got["b"]).dtype == np.asarray(value).dtype


def test_arrays_and_audio_are_recognised_in_one_archive(here):
    values = [MATRIX, MATRIX[0], np.int32([1, 2]), np.int32([]), np.zeros((0, 0), np.float32)]
    for mode in ("ark", "ark,t"):
        with write_table(f"{mode}:{mode}") as archive:
            for number, value in enumerate(values):
                archive[f"{mode}{number}"] = value
            archive[f"{mode}-audio"] = (noise((2, 50)), 8000)
    got = dict(read_table("ark:cat ark ark,t |"))
    for mode in ("ark", "ark,t"):
        for number, value in enumerate(values):
            assert_same_bits(got[f"{mode}{number}"], value)
        assert_same_bits(got[f"{mode}-audio"].samples, noise((2, 50)))


def test_other_objects_need_their_kind(here):
    (here / "utt2spk").write_text("a spk\n")
    with pytest.raises(InputError, match=r"entry a.*kind"):
        only("ark:utt2spk")


def test_untidy_text_and_values_that_are_not_finite(here):
    (here / "a").write_bytes(b"\xef\xbb\xbf\r\na\t[\r\n 1\t-inf\r\n\r\n nan 4 ]\r\n\r\n")
    np.testing.assert_array_equal(only("ark:a"), [[1, -np.inf], [np.nan, 4]])


@pytest.mark.parametrize("method", range(1, 8))
def test_compression_writes_kaldis_bytes(here, method):
    with write_table("ark:a", compress=method) as archive:
        archive["u"] = only(f"ark:{DATA}/kaldi/mfcc.ark")
    assert (here / "a").read_bytes() == (DATA / f"kaldi/compressed-{method}.ark").read_bytes()


@pytest.mark.parametrize("method", [1, 3, 5])
def test_expansion_gives_kaldis_bits(method):
    got = only(f"ark:{DATA}/kaldi/compressed-{method}.ark")
    assert_same_bits(got, only(f"ark:{DATA}/kaldi/expanded-{method}.ark"))


def test_empty_compressed_matrices_with_and_without_kaldis_stray_bytes(here):
    with write_table("ark:a", compress=True) as archive:
        archive["a"] = np.zeros((0, 13))
    written = (here / "a").read_bytes()
    (here / "b").write_bytes(written + written + bytes(4) + b"z [ 1 ]")
    assert [(key, value.size) for key, value in read_table("ark:b")] == [
        ("a", 0),
        ("a", 0),
        ("z", 1),
    ]


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("a b", MATRIX, "key"),
        ("a\nb", MATRIX, "key"),
        ("", MATRIX, "key"),
        ("a", "two words", "token"),
        ("a", np.int64([2**40]), "32 bits"),
        ("a", np.zeros((2, 2, 2)), "shape"),
        ("a", MATRIX * 1j, "real numbers"),
    ],
)
def test_what_cannot_be_stored_leaves_the_archive_whole(here, key, value, message):
    with write_table("ark:a") as archive:
        with pytest.raises(InputError, match=message):
            archive[key] = value
        archive["good"] = MATRIX
    assert_same_bits(only("ark:a"), MATRIX)


def test_nan_cannot_be_compressed(here):
    with write_table("ark:a", compress=True) as archive, pytest.raises(InputError, match="NaN"):
        archive["a"] = MATRIX * np.nan


def test_htk_files_plain_and_compressed(here):
    with write_table("ark:a", kind="htk") as archive:
        archive["u"] = MATRIX
    assert (here / "a").read_bytes() == b"u " + struct.pack(
        ">iihH4f", 2, 100000, 8, 9, *MATRIX.flat
    )
    assert_same_bits(only("ark:a", kind="htk"), MATRIX)
    (here / "c").write_bytes(b"u " + struct.pack(">iihH2f2h", 6, 100000, 2, 0o2011, 4, 1, 7, -3))
    np.testing.assert_array_equal(only("ark:c", kind="htk"), [[2], [-0.5]])


@pytest.mark.parametrize("method", [None, 1, 3, 5])
def test_archives_go_both_ways_with_kaldiio(here, method):
    matrix = noise((30, 70), dtype=np.float32)
    kaldiio.save_ark("theirs", {"u": matrix}, compression_method=method)
    with write_table("ark,scp:ours,ours.scp", compress=method or False) as archive:
        archive["u"] = matrix
    np.testing.assert_allclose(only("ark:theirs"), dict(kaldiio.load_ark("theirs"))["u"], atol=1e-2)
    np.testing.assert_allclose(only("ark:ours"), kaldiio.load_scp("ours.scp")["u"], atol=1e-2)


@pytest.mark.oracle
@pytest.mark.parametrize("method", range(1, 8))
def test_compression_of_awkward_matrices_against_live_kaldi(here, method):
    rng, matrices = np.random.default_rng(method), {}
    for number in range(400):
        shape = (rng.choice([1, 2, 3, 4, 5, 8, 9, 17, 64, 65, 300]), rng.choice([1, 3, 4, 13, 70]))
        values = rng.normal(size=shape) * 10.0 ** rng.integers(-4, 5) + rng.choice([0, 0, 1, -1e4])
        matrices[f"m{number}"] = np.float32(
            [values, values.round(), values * 0 + 3][number % 7 % 3]
        )
    matrices["long"] = rng.normal(size=(70_000, 2)).astype(np.float32)
    with write_table("ark:plain") as plain, write_table("ark:ours", compress=method) as ours:
        for key, matrix in matrices.items():
            plain[key] = ours[key] = matrix
    shell(f"copy-feats --compress=true --compression-method={method} ark:plain ark:theirs")
    assert (here / "ours").read_bytes() == (here / "theirs").read_bytes()
    wanted = fastfeat.open_table("ark:copy-feats ark:theirs ark:- |")
    for key, got in read_table("ark:theirs"):
        assert_same_bits(got, wanted[key], key)
