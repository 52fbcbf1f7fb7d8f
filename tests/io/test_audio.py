import io
import struct

import numpy as np
import pytest
import soundfile

from fastfeat import FastfeatWarning, FileError, InputError, read_audio
from support import noise

STEREO = noise((2, 999))


def encoded(samples=STEREO[0], format="WAV", subtype="PCM_16", endian="FILE"):
    file = io.BytesIO()
    data = samples.T / 32768 if subtype in ("FLOAT", "DOUBLE") else samples.T
    soundfile.write(file, data, 8000, subtype, endian, format)
    return file.getvalue()


def resized(riff, data):
    whole = encoded()
    return whole[:4] + struct.pack("<I", riff) + whole[8:40] + struct.pack("<I", data) + whole[44:]


def without_length(flac):
    return flac[:21] + bytes([flac[21] & 0xF0, 0, 0, 0, 0]) + flac[26:]


FORMS = {
    **{
        subtype: encoded(subtype=subtype)
        for subtype in ("PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE")
    },
    **{format: encoded(format=format) for format in ("WAVEX", "RF64", "FLAC", "NIST", "AIFF")},
    "RIFX": encoded(endian="BIG"),
    "RIFX 24": encoded(subtype="PCM_24", endian="BIG"),
    "sizes 0": resized(0, 0),
    "data size 0": resized(36, 0),
    "sizes -1": resized(2**32 - 1, 2**32 - 1),
    "sox": resized(0x7FFFF024, 0x7FFFF000),
    "odd chunk": encoded()[:36] + b"LIST\3\0\0\0abc\0" + encoded()[36:],
    "trailing chunk": encoded() + b"LIST\4\0\0\0abcd",
    "FLAC from a pipe": without_length(encoded(format="FLAC")),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_samples(here, form):
    (here / "my take.wav").write_bytes(FORMS[form])
    for source in (here / "my take.wav", "my take.wav", "cat 'my take.wav' |"):
        samples, rate = read_audio(source)
        assert rate == 8000
        np.testing.assert_array_equal(samples, STEREO[0])


@pytest.mark.parametrize("subtype", ["PCM_U8", "ULAW", "ALAW", "IMA_ADPCM"])
def test_lossy_forms_are_on_the_int16_scale(here, subtype):
    (here / "a.wav").write_bytes(encoded(subtype=subtype))
    np.testing.assert_array_equal(
        read_audio("a.wav").samples, soundfile.read("a.wav", dtype="int16")[0]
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
