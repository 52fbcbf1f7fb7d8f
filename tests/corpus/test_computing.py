"""The core's loop, Python's, and Python's in pieces all give the same bits."""

import os
import shutil
import struct
import tarfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow.parquet
import pytest
import soundfile

import fastfeat
from fastfeat.corpus import features as shard_features
from fastfeat.corpus import native_loop, shards
from fastfeat.corpus.decode import Access, Excerpt, Failures, map_excerpts
from fastfeat.corpus.records import Packed, Utterance
from fastfeat.io.audio.libraries import load_library_for
from fastfeat.io.audio.segments import Segment
from support import assert_same_bits, lines, noise, write_files
from support.audio_files import encoded, id3_tag


def stored(out):
    return {
        p.name: p.read_bytes() for p in out.rglob("*") if p.suffix in (".ark", "") and p.is_file()
    }


@pytest.fixture
def varied(here):
    soundfile.write("a.wav", noise(9000), 16000)
    soundfile.write("b.flac", noise((30000, 2), 1), 16000)
    soundfile.write("c.flac", noise(22050, 2), 22050)
    return write_files(
        here / "d",
        wav="a a.wav\nb b.flac\nc flac -c -d -s c.flac |\n",
        segments="a1 a 0 -1\na2 a 0.2 0.301\nb1 b 0.33333 1.5 1\nb2 b 0 1 0\nc1 c 0.01 1\n",
        utt2spk="a1 a\na2 a\nb1 b\nb2 b\nc1 c\n",
    )


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"compress": True},
        {"compress": True, "deltas": True, "subtract_mean": True},
        {"feature_type": "fbank", "snip_edges": False, "scale": 0.5, "seed": 3},
        {"speed": "0.9,1,1.1", "volume": "0.5,2", "stack_count": 3, "stack_step": 2},
    ],
    ids=str,
)
def test_every_path_writes_the_same_files(varied, here, monkeypatch, options):
    assert_every_path_agrees(monkeypatch, varied, **options)


def assert_every_path_agrees(monkeypatch, source, **options):
    def run(**patches):
        shutil.rmtree("out", ignore_errors=True)
        with monkeypatch.context() as patch:
            for name, value in patches.items():
                patch.setattr(
                    native_loop if hasattr(native_loop, name) else shard_features, name, value
                )
            assert not fastfeat.extract(source, "out", sample_rate=16000, nj=1, **options).failed
        return stored(Path("out"))

    in_the_core = run(_compute_recording=None)
    assert any(name.endswith(".ark") for name in in_the_core)
    assert run(_content=lambda *_: None) == in_the_core
    assert run(_content=lambda *_: None, _MOST_SAMPLES_AT_ONCE=100) == in_the_core


@pytest.fixture
def lossy(here):
    left, right = noise((2, 100000)) // 4
    right[40000:] = -left[40000:]  # These must not cancel.
    files = {
        "a.mp3": id3_tag() + encoded(left, "MP3", rate=48000),
        "b.mp3": encoded(np.stack([left, right]), "MP3", rate=44100),
        "c.mp3": encoded(left[:20000], "MP3", rate=16000) * 2,
        "d.wav": encoded(np.stack([left, right]), rate=48000),
        "e.opus": encoded(np.stack([left, right]), "OGG", "OPUS", rate=48000),
        "f.ogg": encoded(left, "OGG", "VORBIS", rate=48000),
    }
    assert load_library_for("opus")
    assert load_library_for("vorbis")
    for name, content in files.items():
        (here / name).write_bytes(content)
    return list(files)


@pytest.mark.parametrize("options", [{}, {"channel": 0, "speed": "0.9,1"}], ids=str)
def test_the_core_takes_segments_of_lossy_and_stereo_files(lossy, here, monkeypatch, options):
    spans = {"1": "0 -1", "2": "1.3 1.9", "3": "0.4 0.7", "4": "1.95 -1"}
    keys = [(f"{name[0]}{n}", name[0], span) for name in lossy for n, span in spans.items()]
    data = write_files(
        here / "d",
        wav="".join(f"{name[0]} {name}\n" for name in lossy),
        segments="".join(" ".join(fields) + "\n" for fields in keys),
        utt2spk="".join(f"{key} {recording}\n" for key, recording, _ in keys),
    )
    monkeypatch.setattr(native_loop, "_ITEMS_IN_A_CALL", 3)
    assert_every_path_agrees(monkeypatch, data, **options)


@pytest.mark.parametrize("shard", ["a.tar", "a.parquet"])
def test_the_core_takes_lossy_members_of_shards(lossy, monkeypatch, shard):
    if shard == "a.tar":
        with tarfile.open(shard, "w") as tar:
            for name in lossy:
                tar.add(name)
    else:
        cells = [{"bytes": Path(name).read_bytes(), "path": name} for name in lossy]
        pyarrow.parquet.write_table(pyarrow.table({"audio": cells}), shard)
    assert_every_path_agrees(monkeypatch, shard)


@pytest.mark.parametrize("flaw", ["shorter", "damaged"])
def test_the_core_leaves_a_flawed_mp3_to_be_reported(here, flaw):
    content = encoded(noise(40000), "MP3", rate=16000)
    rest = b"" if flaw == "shorter" else bytes(999) + content[5999:]
    (here / "a.mp3").write_bytes(content[:5000] + rest)
    with pytest.warns(fastfeat.FastfeatWarning, match=flaw):
        fastfeat.extract(write_files(here / "d", wav="a a.mp3", utt2spk="a a"), "out", nj=1)


@pytest.mark.parametrize("compress", [False, True])
def test_the_statistics_are_those_of_the_stored_features(corpus, compress):
    fastfeat.extract(corpus, "out", compress=compress, global_cmvn=True)
    same_pass = dict(fastfeat.read_table("scp:out/cmvn.scp"))
    everything = np.vstack([matrix for _, matrix in fastfeat.read_table("scp:out/feats.scp")])
    wanted = fastfeat.cmvn_stats(everything)
    np.testing.assert_allclose(fastfeat.read_cmvn("out/global.cmvn"), wanted, rtol=1e-12)
    assert fastfeat.make_cmvn("out") == 4
    for speaker, stats in fastfeat.read_table("scp:out/cmvn.scp"):
        np.testing.assert_allclose(same_pass[speaker], stats, rtol=1e-12)


def test_make_cmvn_gives_the_same_bits_for_any_number_of_jobs(here):
    with fastfeat.write_table("ark,scp:feats.ark,feats.scp") as table:
        for number in range(300):
            table[f"{number:03}"] = noise((5, 3), number, np.float32)
    write_files(here, utt2spk="".join(f"{n:03} s{n // 100}\n" for n in range(300)))
    seen = set()
    for nj in (1, 3):
        fastfeat.make_cmvn(here, nj=nj)
        assert fastfeat.open_table("scp:cmvn.scp")["s1"][0, -1] == 500
        seen.add(next(here.glob("data/cmvn_*.ark")).read_bytes())
    assert len(seen) == 1


def test_a_file_too_large_for_memory_fails_alone(corpus, monkeypatch):
    size = 1 << 25
    with open("audio/s0-01.wav", "r+b") as file:
        file.write(b"RIFF" + struct.pack("<I", size + 36))
        file.seek(40)
        file.write(struct.pack("<I", size))
        file.truncate(44 + size)
    with monkeypatch.context() as small_machine:
        small_machine.setattr(os, "sysconf", lambda name: 4096)
        assert "segments file" in fastfeat.make_mfcc(corpus, nj=1).failed["s0-01"]
    assert not fastfeat.make_mfcc(corpus, nj=1).failed


def test_running_out_of_memory_fails_one_utterance(corpus, monkeypatch):
    def package(key, *rest, real=shard_features.package):
        if key == "s0-01":
            raise MemoryError
        return real(key, *rest)

    monkeypatch.setattr(native_loop, "_content", lambda *_: None)
    monkeypatch.setattr(shard_features, "package", package)
    assert list(fastfeat.make_mfcc(corpus, nj=1).failed) == ["s0-01"]


@pytest.mark.parametrize(
    ("entry", "count"), [("a.flac", 40), ("a.mp3", 40), ("a.sph", 1), ("cat a.wav |", 1)]
)
def test_workers_share_a_long_recording_if_they_can_seek_in_it(here, entry, count):
    write_files(here, **{"a.sph": "NIST embedded-shorten"})
    for name in ("a.flac", "a.mp3"):
        soundfile.write(name, noise(8000), 16000)
    ten_hours = [
        Utterance(f"u{at:05}", entry, "s", None, Segment("r", at, at + 10, None))
        for at in range(0, 36000, 10)
    ]
    parts = shards.split(ten_hours)
    assert len(parts) == count
    assert [each for part in parts for each in part] == ten_hours


def test_interleaved_recordings_are_listed_in_order(varied):
    write_files(varied, segments="u1 a 0 0.3\nu2 b 0 1 0\nu3 a 0 0.5\n", utt2spk="u1 s\nu2 s\nu3 s")
    fastfeat.make_mfcc(varied, mfcc_config=None)
    assert lines(varied / "utt2num_frames") == ["u1 28 ", "u2 98 ", "u3 48 "]
    assert [len(each) for _, each in fastfeat.read_table("scp:d/feats.scp")] == [28, 98, 48]


class Folder(NamedTuple):
    path: str
    divisible: bool = False

    def read(self, addresses):
        for (number,) in addresses:
            path = Path(self.path, f"{number}.wav")
            yield path.read_bytes() if path.exists() else fastfeat.InputError("It is gone.")


def test_a_container_is_one_shard_and_a_bad_member_fails_alone(here):
    for number in (0, 2):
        soundfile.write(f"{number}.wav", noise(500, number), 16000)
    container = Folder(str(here))
    members = [Utterance(f"u{2 - n}", Packed(container, (n,), f"m{n}"), "s") for n in range(3)]
    assert shards.split(members) == [members]
    failures = Failures()
    clips = list(map_excerpts(Excerpt.read, members, Access.here(), failures))
    assert failures.causes == {"u1": "m1: It is gone."}
    assert_same_bits(clips[1][1].samples, noise(500, 2))
