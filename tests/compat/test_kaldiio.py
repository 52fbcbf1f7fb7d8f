"""Against kaldiio itself: the same bytes out, and the same values back."""

import io
import os
import pickle
import tempfile
from pathlib import Path

import kaldiio
import numpy as np
import pytest
import soundfile

import fastfeat
from fastfeat import compat
from fastfeat.compat import kaldiio as ours
from support import noise

RNG = np.random.default_rng(0)
MATRICES = {
    f"m{rows}-{np.dtype(dtype).name}": RNG.normal(3, 5, (rows, 40)).astype(dtype)
    for rows in (1, 2, 3, 4, 5, 8, 9, 3000)
    for dtype in (np.float32, float)
} | {"flat": np.full((20, 3), 7, np.float32), "turned": RNG.random((9, 30), np.float32).T}
SMALL = {key: matrix for key, matrix in MATRICES.items() if len(matrix) < 100}
ARRAYS = SMALL | {"vëctor": np.float32([0.1, 1e-9, 3]), "ints": np.int32([7, -1, 2**31 - 1])}
AUDIO = {"mono": (16000, noise(901)), "stereo": (8000, noise(800).reshape(-1, 2))}
CASES = [
    *((ARRAYS, {"endian": endian}) for endian in "<>"),
    (ARRAYS, {"text": True}),
    (ARRAYS | {"cube": np.ones((2, 3, 4), np.int8)}, {"write_function": "numpy"}),
    *((MATRICES, {"compression_method": method}) for method in (1, 2, 3, 4, 5)),
    *(({"unit": RNG.random((9, 9))}, {"compression_method": method}) for method in (6, 7)),
    *((SMALL, {"compression_method": method, "endian": ">"}) for method in (1, 5)),
    (AUDIO | {"bytes": (8000, np.arange(200, dtype=np.uint8))}, {}),
    (AUDIO, {"write_function": "soundfile"}),
    (AUDIO, {"write_function": "soundfile", "write_kwargs": {"format": "flac"}}),
]


def assert_same(got, wanted):
    if isinstance(wanted, tuple):
        assert (type(got), got[0]) == (tuple, wanted[0])
        got, wanted = got[1], wanted[1]
    assert (got.shape, got.dtype) == (wanted.shape, wanted.dtype)
    np.testing.assert_allclose(got, wanted, rtol=0, atol=3e-7 * abs(wanted.astype(float)).max())


def assert_same_tables(got, wanted):
    got, wanted = dict(got), dict(wanted)
    assert list(got) == list(wanted) != []
    for key in wanted:
        assert_same(got[key], wanted[key])


def written(save):
    save()
    return Path("a.ark").read_bytes(), Path("a.scp").read_bytes()


@pytest.mark.parametrize(("table", "options"), CASES, ids=[str(options) for _, options in CASES])
def test_the_same_bytes_and_values(here, table, options):
    def save(library):
        library.save_ark("a.ark", table, "a.scp", **options)
        library.save_ark("a.ark", {"more": next(iter(table.values()))}, "a.scp", True, **options)

    assert written(lambda: save(ours)) == written(lambda: save(kaldiio))
    endian = options.get("endian", "<")
    wanted = dict(kaldiio.load_scp("a.scp", endian))
    assert_same_tables(ours.load_ark("a.ark", endian), wanted)
    assert_same_tables(ours.load_ark(io.BytesIO(Path("a.ark").read_bytes()), endian), wanted)
    assert_same_tables(pickle.loads(pickle.dumps(ours.load_scp("a.scp", endian))), wanted)
    assert_same_tables(ours.load_scp_sequential("a.scp", endian), wanted)


@pytest.mark.parametrize("part", ["", "[2:4]", "[1:3,5:6]", "[:,7]", "[,0:20:3]"])
def test_single_matrices_and_their_parts(here, part):
    matrix = MATRICES["m9-float32"]
    assert ours.save_mat("a.mat", matrix) == kaldiio.save_mat("b.mat", matrix)
    assert Path("a.mat").read_bytes() == Path("b.mat").read_bytes()
    ours.save_ark("a.ark", {"k": matrix})
    files = {}
    for place in (f"a.mat{part}", f"a.ark:2{part}"):
        assert_same(ours.load_mat(place, fd_dict=files), kaldiio.load_mat(place))
    files.pop("a.ark").close()


@pytest.mark.parametrize("specifier", ["ark,scp:a.ark,a.scp", "scp,ark,t,f:a.scp,a.ark"])
def test_the_helpers(here, specifier):
    def save(library):
        with library.WriteHelper(specifier) as writer:
            for key, value in ARRAYS.items():
                writer[key] = value

    assert written(lambda: save(ours)) == written(lambda: save(kaldiio))
    for source in ("ark:a.ark", "scp:a.scp"):
        with ours.ReadHelper(source) as reader:
            assert_same_tables(reader, kaldiio.ReadHelper(source))


@pytest.mark.skipif(os.name == "nt", reason="The commands are POSIX's.")
def test_commands(here):
    with ours.WriteHelper("ark:| gzip > a.gz") as writer:
        writer("k", ARRAYS["ints"])
    assert_same_tables(ours.ReadHelper("ark:gunzip < a.gz |"), {"k": ARRAYS["ints"]})
    with pytest.raises(fastfeat.FileError, match="status 3"):
        list(ours.ReadHelper("ark:gunzip < a.gz; exit 3 |"))
    with ours.ReadHelper("ark:while gunzip < a.gz; do :; done |") as endless:
        assert next(iter(endless))[0] == "k"


def test_segments_of_audio_files(here):
    soundfile.write("a.wav", noise(16000), 16000)
    soundfile.write("b.flac", noise(8000, 1), 8000)
    soundfile.write("c.wav", noise(9000).reshape(-1, 3), 8000, format="WAVEX")
    Path("wav.scp").write_text("a a.wav\nb b.flac\nc c.wav\n")
    Path("segments").write_text("1 a 0.1 0.5\n2 b 0.25 -1\n3 a 0 0.2\n4 c 0 0.1\n")
    wanted = dict(kaldiio.load_scp("wav.scp", segments="segments"))
    for name in ("wav.scp", "segments"):
        Path(name).write_bytes(
            b"\xef\xbb\xbf"
            + Path(name).read_bytes().replace(b"\n", b"\r\n\r", 1).replace(b"\nc", b"\rc")
        )
    assert_same_tables(ours.load_scp("wav.scp", segments="segments"), wanted)
    assert_same_tables(ours.ReadHelper("scp:wav.scp", segments="segments"), wanted)


def test_kaldis_own_text(here):
    Path("a.ark").write_text("ali 1 2 3 \nv  [ 0 0.5 ]\none 4\nm  [\n  1 2 \n  3 4 ]\n")
    wanted = {"ali": np.int32([1, 2, 3]), "v": np.float32([0, 0.5]), "one": np.int32([4])}
    assert_same_tables(ours.load_ark("a.ark"), wanted | {"m": np.float32([[1, 2], [3, 4]])})


def test_pickles_are_refused(here):
    kaldiio.save_ark("pickled.ark", {"k": [1]}, write_function="pickle")
    kaldiio.save_ark("objects.ark", {"k": np.array([{}])}, write_function="numpy")
    for name in ("pickled.ark", "objects.ark"):
        before = Path(name).read_bytes()
        with pytest.raises(fastfeat.InputError, match=f"{name}.* k: .*pickle"):
            dict(ours.load_ark(name))
        with pytest.raises(fastfeat.OptionError, match="Pickled"):
            ours.save_ark(name, {"k": [1]}, write_function="pickle")
        assert Path(name).read_bytes() == before


def test_a_cut_archive_is_an_error_or_with_p_a_warning(here):
    ours.save_ark("a.ark", ARRAYS)
    os.truncate("a.ark", os.path.getsize("a.ark") - 3)
    with pytest.raises(fastfeat.InputError, match=r"ints.*cut short"):
        list(ours.ReadHelper("ark:a.ark"))
    with pytest.warns(fastfeat.FastfeatWarning, match="left unread"):
        assert len(list(ours.ReadHelper("ark,p:a.ark"))) == len(ARRAYS) - 1


def test_a_key_cannot_add_lines_to_the_scp(here):
    with pytest.raises(fastfeat.InputError, match="key"):
        ours.save_ark("a.ark", {"k touch x |\nk2": ARRAYS["ints"]}, "a.scp")


def test_under_the_hook_kaldiio_keeps_its_bytes_and_its_pickles(here):
    def save():
        kaldiio.save_ark("a.ark", SMALL, "a.scp", compression_method=1)
        kaldiio.save_ark("a.ark", {"p": np.ones(2)}, "a.scp", True, write_function="pickle")

    before, wanted = written(save), dict(kaldiio.load_ark("a.ark"))
    with compat.install():
        assert written(save) == before
        got = dict(kaldiio.load_ark("a.ark"))
    assert_same_tables(got, wanted)
    # kaldiio leaves a compressed matrix column by column, as it was stored.
    assert (got["turned"].flags.c_contiguous, wanted["turned"].flags.c_contiguous) == (True, False)


def test_an_scp_may_be_any_open_text_file(here):
    with tempfile.NamedTemporaryFile("w+", encoding="utf-16") as scp:
        scp.write("first a.ark:2\n")
        ours.save_ark("a.ark", {"é": SMALL["flat"]}, scp)
        scp.seek(0)
        assert scp.read() == "first a.ark:2\né a.ark:3\n"
        scp.seek(0)
        assert list(ours.load_scp(scp)) == ["first", "é"]


def test_a_mapping_that_the_last_release_pickled_opens(here):
    stored = (
        b"cfastfeat.compat.kaldiio._functions\n_Script\n)\x81"
        b"(dV_dict\n(dVa\nVa.ark:2\nssV_endian\nV<\nsb."
    )
    compat.kaldiio.save_ark("a.ark", {"a": np.ones(2, np.float32)})
    assert pickle.loads(stored)["a"].tolist() == [1, 1]
