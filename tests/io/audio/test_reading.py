import gzip
import io
import os
import struct
import subprocess
import tarfile

import numpy as np
import pytest
import soundfile

import fastfeat
from fastfeat import FastfeatWarning, FileError, InputError, OptionError, read_audio
from support import assert_same_bits
from support.audio_files import MONO, STEREO, assert_samples, encoded, id3_tag
from support.flac_encoder import with_stated_length


def resized(riff, data):
    whole = encoded()
    return whole[:4] + struct.pack("<I", riff) + whole[8:40] + struct.pack("<I", data) + whole[44:]


FORMS = {
    **{
        subtype: encoded(subtype=subtype)
        for subtype in ("PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE")
    },
    **{
        format: encoded(format=format)
        for format in ("WAVEX", "RF64", "FLAC", "NIST", "AIFF", "AU", "W64", "CAF", "HTK")
    },
    "RIFX": encoded(endian="BIG"),
    "RIFX 24": encoded(subtype="PCM_24", endian="BIG"),
    "sizes 0": resized(0, 0),
    "data size 0": resized(36, 0),
    "sizes -1": resized(2**32 - 1, 2**32 - 1),
    "sox": resized(0x7FFFF024, 0x7FFFF000),
    "odd chunk": encoded()[:36] + b"LIST\3\0\0\0abc\0" + encoded()[36:],
    "trailing chunk": encoded() + b"LIST\4\0\0\0abcd",
    "FLAC from a pipe": with_stated_length(encoded(format="FLAC"), 0),
    "FLAC between tags": id3_tag() + id3_tag() + encoded(format="FLAC") + b"TAG" + bytes(125),
    "WAV after a tag": id3_tag() + encoded(),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_samples(here, form):
    (here / "my take.wav").write_bytes(FORMS[form])
    for source in (here / "my take.wav", "my take.wav", "cat 'my take.wav' |", FORMS[form]):
        samples, rate = read_audio(source, allow_pipes=True)
        assert rate == 8000
        np.testing.assert_array_equal(samples, STEREO[0])
        assert_samples(
            read_audio(source, offset=0.1, duration=0.01, allow_pipes=True), MONO[800:880]
        )


@pytest.mark.parametrize("subtype", ["PCM_U8", "ULAW", "ALAW", "IMA_ADPCM", "GSM610"])
def test_lossy_forms_are_on_the_int16_scale(here, subtype):
    (here / "a.wav").write_bytes(encoded(np.arange(-32768, 32768, 4, np.int16), subtype=subtype))
    np.testing.assert_array_equal(
        read_audio("a.wav").samples, soundfile.read("a.wav", 1 << 15, dtype="int16")[0]
    )


@pytest.mark.parametrize("format", ["WAV", "FLAC"])
def test_channels(here, format):
    (here / "a").write_bytes(encoded(STEREO, format))
    assert read_audio("a").samples.dtype == np.int16
    np.testing.assert_array_equal(read_audio("a").samples, STEREO)
    np.testing.assert_array_equal(read_audio("a", channel=1).samples, STEREO[1])
    with pytest.raises(InputError, match="out of range"):
        read_audio("a", channel=2)


def test_a_cut_file_gives_its_whole_samples_and_a_warning(here):
    (here / "a.wav").write_bytes(encoded()[: 44 + 201])
    with pytest.warns(FastfeatWarning, match="shorter than its header"):
        np.testing.assert_array_equal(read_audio("a.wav").samples, STEREO[0, :100])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (encoded()[:30], "header is truncated"),
        (encoded(STEREO[0, :0]), "no samples"),
        (b"<html>" * 99, "not a recognised audio format"),
        (
            b"NIST_1A\n   1024\nsample_coding -s26 pcm,embedded-shorten-v2.00\n",
            "SPHERE header is truncated",
        ),
    ],
    ids=range(5),
)
def test_what_is_not_audio(here, content, message):
    (here / "a b.wav").write_bytes(content)
    with pytest.raises(InputError, match=f"a b.wav: .*{message}"):
        read_audio("a b.wav")


def test_a_path_object_is_never_a_command(here):
    with pytest.raises(FileError, match="No such file"):
        read_audio(here / "touch ran |")
    assert not (here / "ran").exists()


@pytest.mark.parametrize("suffix", ["raw", "au", "snd"])
def test_data_without_a_header_is_not_guessed_at(here, suffix):
    (here / f"a.{suffix}").write_bytes(MONO.tobytes())
    with pytest.raises(InputError, match=f"a.{suffix}: .*no header.*sox"):
        read_audio(f"a.{suffix}")


def test_gsm_never_has_a_header(here):
    (here / "a.gsm").write_bytes(encoded(MONO[:960], "RAW", "GSM610"))
    assert_same_bits(
        read_audio("a.gsm").samples, soundfile.read("a.gsm", 960, dtype="float32")[0] * 32768
    )


@pytest.mark.parametrize("format", ["WAV", "FLAC", "AIFF"])
def test_a_name_need_not_be_utf_8_or_say_what_the_file_is(here, format):
    for name in (os.fsdecode(b"caf\xe9.flac"), "a.raw", "a.mp3"):
        (here / name).write_bytes(encoded(format=format))
        assert_samples(read_audio(name), MONO)


def test_an_endless_pipe_of_other_data_is_refused():
    with pytest.raises(InputError, match=r"yes \|: This is not a recognised audio format"):
        read_audio("yes |", allow_pipes=True)


@pytest.mark.parametrize("format", ["WAV", "FLAC", "AIFF"])
def test_file_objects(here, format):
    wanted = np.tile(MONO, 20)
    content = encoded(wanted, format)
    (here / "a").write_bytes(b"before" + content)
    with open("a", "rb") as file:
        file.read(6)
        assert_samples(read_audio(file), wanted)
        assert file.read() == content
    assert_samples(read_audio(io.BytesIO(content)), wanted)
    assert_samples(read_audio(gzip.GzipFile(fileobj=io.BytesIO(gzip.compress(content)))), wanted)
    assert_samples(read_audio(memoryview(bytearray(content))), wanted)

    (here / "a").write_bytes(content)
    with subprocess.Popen(["cat", "a"], stdout=subprocess.PIPE) as process:
        assert_samples(read_audio(process.stdout), wanted)
    with tarfile.open("a.tar", "w") as archive:
        archive.add("a")
    with tarfile.open("a.tar", "r|") as archive:
        assert_samples(read_audio(archive.extractfile(archive.next())), wanted)


def test_a_read_that_fails_inside_a_library_is_not_taken_for_the_end(monkeypatch):
    class Failing(io.BytesIO):
        def readinto(self, out):
            if 50 < self.tell() < 100:
                raise OSError("The disk is gone")  # At the first samples.
            return super().readinto(out)

    monkeypatch.delattr(os, "memfd_create", raising=False)
    with pytest.raises(FileError, match="The disk is gone"):
        read_audio(Failing(encoded(np.tile(MONO, 20), "AIFF")))


def test_mixing_down_and_resampling():
    content = encoded(STEREO)
    mean = STEREO.astype(np.float32).mean(axis=0)
    assert_same_bits(read_audio(content, mono=True).samples, mean)
    samples, rate = read_audio(content, mono=True, sample_rate=16000)
    assert rate == 16000
    assert_same_bits(samples, fastfeat.resample(mean, 8000, 16000))
    both = read_audio(content, sample_rate=4000).samples
    assert_same_bits(both[1], fastfeat.resample(STEREO[1], 8000, 4000))
    assert_same_bits(read_audio(encoded(), mono=True, sample_rate=8000).samples, MONO)


def test_a_stretch_stops_at_the_end_but_must_start_before_it():
    assert_samples(read_audio(encoded(), offset=0.12, duration=60), MONO[960:])
    with pytest.raises(InputError, match=r"<bytes>: `offset` is 1 s, .* only 0\.12"):
        read_audio(encoded(), offset=1)


@pytest.mark.parametrize(
    "wrong",
    [
        {"offset": -1},
        {"offset": "1"},
        {"duration": 0},
        {"duration": float("nan")},
        {"sample_rate": 0},
        {"channel": 0, "mono": True},
        {"source": np.zeros(3)},
        {"source": io.StringIO("RIFF")},
    ],
    ids=" ".join,
)
def test_wrong_arguments(wrong):
    with pytest.raises(OptionError):
        read_audio(**{"source": encoded(), **wrong})


@pytest.mark.parametrize("samples", [MONO, STEREO], ids=["mono", "stereo"])
def test_audio_in_an_archive(here, samples):
    with fastfeat.write_table("ark,scp:a.ark,a.scp") as writer:
        writer["a"], writer["b"] = (samples, 8000), (samples[..., ::-1], 8000)
    first, second = (here / "a.scp").read_text().split()[1::2]
    assert_samples(read_audio(first), samples)
    assert_samples(dict(fastfeat.read_table("ark:a.ark"))["b"], samples[..., ::-1])
    os.truncate("a.ark", os.path.getsize("a.ark") - 100)
    with pytest.raises(InputError, match="cut short"):
        read_audio(second)
    with pytest.raises(InputError, match=r"^a\.ark, entry b: The data ends"):
        dict(fastfeat.read_table("ark:a.ark", kind="wav"))


def test_floats_from_other_readers_are_not_written_as_silence(here):
    with fastfeat.write_table("ark:a.ark") as writer:
        writer["a"] = (MONO / 32768, 8000)
    assert_samples(dict(fastfeat.read_table("ark:a.ark"))["a"], MONO)
