import numpy as np
import pytest
import soundfile

from fastfeat import FastfeatWarning, InputError, read_audio
from support import shell
from support.audio_files import MONO, STEREO, assert_samples, encoded, wav_file
from support.shorten_encoder import (
    encode_shorten,
    shorten_header,
    shorten_stream,
    silent_shorten,
    sphere_header,
)

FIELDS = {"channel_count": 1, "sample_count": 999, "sample_rate": 8000, "sample_n_bytes": 2}
CODES = np.random.default_rng(0).permutation(np.arange(1024) % 256).reshape(2, -1)[:, :500]
# Far from zero on both sides, so that the running mean and its rounding count.
DRIFTING = STEREO // 8 + np.array([[5000], [-7000]], np.int16)
DRIFTING[:, 320:400] = 0


def linear(codes):
    return np.array(
        [read_audio(wav_file(bytes(row), 1, 8, tag=7)).samples for row in codes.tolist()]
    )


@pytest.mark.parametrize("subtype", ["PCM_S8", "PCM_16", "PCM_24", "PCM_32", "ULAW", "ALAW"])
@pytest.mark.parametrize("endian", ["LITTLE", "BIG"])
def test_plain_samples(here, subtype, endian):
    (here / "a.sph").write_bytes(encoded(STEREO, "NIST", subtype, endian))
    assert_samples(read_audio("a.sph"), soundfile.read("a.sph", dtype="int16")[0].T)


def test_a_long_header_and_padding():
    header = sphere_header(3072, comment="x" * 2000, **FIELDS)
    assert_samples(read_audio(header + MONO.tobytes() + bytes(700)), MONO)


def test_without_a_count_it_is_read_to_the_end():
    header = sphere_header(channel_count=1, sample_rate=8000, sample_byte_format="10")
    assert_samples(read_audio(header + MONO.byteswap().tobytes()), MONO)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"sample_rate": 0}, "1 channels at 0 Hz"),
        ({"sample_count": -5}, "sample_count is '-5'"),
        ({"sample_coding": "pcm,embedded-wavpack-1.0"}, "wavpack"),
        ({"sample_byte_format": "shortpack-v0"}, "shortpack"),
        ({"sample_coding": "pcm,embedded-shorten-v2.00"}, "shorten stream is damaged at byte"),
    ],
)
def test_headers_that_are_refused(fields, message):
    with pytest.raises(InputError, match=message):
        read_audio(sphere_header(**{**FIELDS, **fields}) + bytes(500))


@pytest.mark.parametrize("channels", [1, 2])
@pytest.mark.parametrize("how", [{}, {"version": 1}, {"blocks_in_mean": 0}, {"shift": 3}], ids=str)
def test_shorten_pcm(channels, how):
    samples = DRIFTING[:channels] & -1 << how.get("shift", 0)
    content = encode_shorten(samples, **how)
    assert_samples(read_audio(content), samples.squeeze())
    assert_samples(read_audio(content, offset=0.05, duration=0.01), samples[:, 400:480].squeeze())


@pytest.mark.parametrize("channels", [1, 2])
@pytest.mark.parametrize("kind", ["mu-law", "old mu-law"])
def test_shorten_mulaw(channels, kind):
    codes = CODES[:channels]
    assert_samples(read_audio(encode_shorten(codes, kind)), linear(codes).squeeze())


@pytest.mark.parametrize(
    ("shift", "codes"), [(1, [123, 125, 255, 253, 251]), (5, [91, 103, 255, 231, 219])]
)
def test_a_shift_thins_out_the_quiet_levels_of_mulaw(shift, codes):
    ranks = np.array([[-2, -1, 0, 1, 2]])
    stream = shorten_stream(ranks, "old mu-law", shift=shift)
    content = shorten_header(ranks.shape, "mu-law") + stream
    assert_samples(read_audio(content), linear(np.array([codes]))[0])


def test_damaged_shorten_is_an_error_that_names_the_file(here):
    content = encode_shorten(DRIFTING)
    cases = [content[:size] for size in (1026, 1030, 2000, len(content) - 9)]
    for place in range(1024, len(content) - 8, 97):
        cases.append(content[:place] + b"\x55\xaa" + content[place + 2 :])
    for damaged in cases:
        (here / "a.sph").write_bytes(damaged)
        with pytest.raises(InputError, match=r"a\.sph: The shorten stream is damaged"):
            read_audio("a.sph")


@pytest.mark.parametrize(("count", "message"), [(2000, "shorter"), (900, "more samples")])
def test_shorten_with_another_length_than_its_header(count, message):
    with pytest.warns(FastfeatWarning, match=message):
        audio = read_audio(shorten_header((1, count), "pcm") + shorten_stream(MONO[None]))
    assert_samples(audio, MONO[:count])


def test_joined_shorten_files_get_a_warning():
    with pytest.warns(FastfeatWarning, match="bytes longer than its header"):
        assert_samples(read_audio(encode_shorten(STEREO) * 2), STEREO)


@pytest.mark.oracle
def test_ffmpeg_reads_what_the_test_encoder_writes(here):
    (here / "a.sph").write_bytes(encode_shorten(DRIFTING))
    assert_samples(read_audio(shell("ffmpeg -v error -i a.sph -f wav -")), DRIFTING)


def test_shorten_that_expands_beyond_silence_is_refused():
    header = shorten_header((1, 0), "pcm")
    assert len(read_audio(header + silent_shorten(256, 40_000)).samples) == 256 * 40_000
    with pytest.raises(InputError, match="expands to over 512 samples for each of its bytes"):
        read_audio(header + silent_shorten(65535, 160_000))
