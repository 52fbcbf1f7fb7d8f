import os

import numpy as np
import pytest

from fastfeat import FastfeatWarning, InputError, _core, read_audio
from fastfeat.io.audio.opening import open_path
from support.audio_files import MONO, STEREO, assert_samples, encoded, id3_tag, wav_file
from support.flac_encoder import flac_parts, with_stated_length

DATA = MONO.tobytes()
LIST = b"LIST\5\0\0\0INFOx\0"


@pytest.mark.parametrize("stated", [2, 500, len(DATA) - 8])
def test_a_stale_size_does_not_end_the_samples(here, stated):
    (here / "a.wav").write_bytes(wav_file(DATA, stated=stated))
    assert_samples(read_audio("a.wav"), MONO)


def test_samples_that_look_like_a_chunk_do_not_either():
    data = DATA[:500] + b"abcd\2\0\0\0" + DATA[508:]
    assert_samples(read_audio(wav_file(data, stated=500)), np.frombuffer(data, np.int16))


@pytest.mark.parametrize(
    "after",
    [
        LIST,
        LIST + b"cue \4\0\0\0abcd",
        LIST[:10],
        bytes(512),
        b"TAG" + bytes(125),
        id3_tag(),
        b"\n",
        b"Recorded on a Tuesday.\r\n",
        LIST + b"\xfe" * 50,
    ],
    ids=range(9),
)
def test_what_follows_the_samples_is_not_read_as_more(after):
    assert_samples(read_audio(wav_file(DATA) + after), MONO)


def test_joined_files_are_read_in_full():
    content = wav_file(DATA) + LIST + wav_file(DATA[:100]) + wav_file(DATA)
    assert_samples(read_audio(content), np.concatenate([MONO, MONO[:50], MONO]))
    with pytest.warns(FastfeatWarning, match="shorter"):
        read_audio(content[:-100])
    with pytest.raises(InputError, match="sample rate changes from 8000 to 16000"):
        read_audio(wav_file(DATA) + encoded(rate=16000))


def sparse_wav(path, size):
    """It starts and ends with MONO."""
    with open(path, "wb") as file:
        file.write(wav_file(DATA, stated=size % 2**32))
        file.seek(44 + size - len(DATA))
        file.write(DATA + LIST)


def test_a_size_that_wrapped_around_at_4_gib(here):
    sparse_wav("a.wav", 2**32 + 1000)
    with open_path("a.wav") as file:
        assert file.length() == 2**31 + 500
        assert_samples(file.read(file.length() - 999), MONO)


def test_a_file_larger_than_memory_is_refused_whole_but_read_in_parts(here):
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    sparse_wav("a.wav", memory // 2**32 * 2**32 + 2**32 + 1000)
    with pytest.raises(InputError, match=r"a\.wav: The audio is too long to hold in memory"):
        read_audio("a.wav")
    assert_samples(read_audio("a.wav", duration=0.1), MONO[:800])


@pytest.mark.parametrize("padding", ["low", "high, signed", "high, zero"])
def test_24_bits_in_4_bytes(padding):
    values = MONO.astype("<i4") * 256 + 77
    words = {"low": values << 8, "high, signed": values, "high, zero": values & 0xFFFFFF}[padding]
    assert_samples(read_audio(wav_file(words.tobytes(), 4, 24)), values / 256)


def test_a_wrong_frame_size_alone_is_ignored():
    content = wav_file(DATA)
    assert_samples(read_audio(content[:32] + b"\4" + content[33:]), MONO)


def natively(here, content, start=0, count=None):
    (here / "a").write_bytes(content)
    return _core.read_plain_audio(b"a", start, count, 1 << 20)


@pytest.mark.parametrize("format", ["WAV", "WAVEX", "FLAC"])
def test_native_code_reads_ranges_of_plain_files(here, format):
    samples, rate = natively(here, encoded(STEREO, format), 100, 800)
    assert rate == 8000
    np.testing.assert_array_equal(samples.T, STEREO[:, 100:900])
    assert natively(here, encoded(STEREO, format), 100, 900) is None


@pytest.mark.parametrize(
    "content",
    [
        wav_file(DATA)[:-2],
        wav_file(DATA, stated=500),
        wav_file(DATA[:1996], 4, 16),
        encoded(subtype="PCM_24"),
        encoded(format="FLAC", subtype="PCM_24"),
        with_stated_length(encoded(format="FLAC"), 500),
        b"".join(flac_parts(MONO[None])[:-1]),
    ],
    ids=range(7),
)
def test_native_code_declines_what_needs_a_judgement(here, content):
    assert natively(here, content) is None
    assert natively(here, content, 10, 10) is None
