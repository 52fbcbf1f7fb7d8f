"""Mono, another rate and joined files: each stretch equals the same stretch of the whole."""

import numpy as np
import pytest

import fastfeat
from fastfeat import Audio, InputError, read_audio
from fastfeat.io.audio import converting
from fastfeat.io.audio.clip import mix_down
from fastfeat.io.audio.opening import open_bytes
from fastfeat.io.audio.probe import probe
from support import assert_same_bits, noise
from support.audio_files import assert_samples, encoded
from support.shorten_encoder import encode_shorten

LEFT, OTHER = noise((2, 20003)) // 4  # Five blocks of half a second, and three samples.
# The right channel is unrelated at first, and inverted from the third block on.
STEREO = np.stack([LEFT, np.concatenate([OTHER[:8000], -LEFT[8000:]])])
MIXED = np.concatenate([STEREO[:, :8000].mean(axis=0), LEFT[8000:]], dtype=np.float32)


def test_channels_of_opposite_polarity_do_not_cancel(here):
    (here / "a.wav").write_bytes(encoded(STEREO))
    assert_same_bits(read_audio("a.wav", mono=True).samples, MIXED)
    assert_same_bits(read_audio(encoded(STEREO, subtype="FLOAT"), mono=True).samples, MIXED)


def test_an_offset_is_no_polarity_and_hides_none():
    quiet = np.stack([LEFT // 500 + 9000, OTHER // 500 - 9000])
    assert_samples(mix_down(Audio(quiet, 8000)), quiet.mean(axis=0))
    inverted = np.stack([LEFT // 500 + 9000, 9000 - LEFT // 500])
    assert_samples(mix_down(Audio(inverted, 8000)), LEFT // 500)


def test_one_inverted_channel_among_several():
    assert_samples(mix_down(Audio(np.stack([LEFT, LEFT, -LEFT, LEFT]), 8000)), LEFT)


@pytest.mark.parametrize("rate", [None, 3000, 22050])
@pytest.mark.parametrize("format", ["WAV", "shorten"])
def test_stretches_and_pieces_equal_the_whole(monkeypatch, format, rate):
    monkeypatch.setattr(converting, "_STEP", 3000)
    content = encoded(STEREO) if format == "WAV" else encode_shorten(STEREO)
    whole = fastfeat.resample(MIXED, 8000, rate or 8000)
    for size in (1000, 1 << 20):
        with open_bytes(content, "a") as file:
            file.convert(rate, mono=True)
            assert_same_bits(np.concatenate([p.samples for p in file.pieces(size=size)]), whole)
            for start in (len(whole) - 2, 5, len(whole) // 2, len(whole)):
                assert_same_bits(file.read(start, start + 99).samples, whole[start : start + 99])
            assert file.length() == len(whole)


def test_joined_files_of_other_rates_and_channels():
    content = encoded(LEFT) + encoded(STEREO, rate=16000) + encoded(OTHER, rate=4000)
    parts = [read_audio(encoded(STEREO, rate=16000), mono=True, sample_rate=8000).samples]
    whole = np.concatenate([LEFT, *parts, fastfeat.resample(OTHER, 4000, 8000)])
    assert_same_bits(read_audio(content, mono=True, sample_rate=8000).samples, whole)
    assert probe(content)[1:4] == (8000, 1, len(whole))
    for offset in (2, 3, 5):
        stretch = read_audio(content, mono=True, sample_rate=8000, offset=offset, duration=1)
        assert_same_bits(stretch.samples, whole[8000 * offset :][:8000])
    with pytest.raises(InputError, match=r"rate changes from 8000 to 16000 Hz at 2.50 s.*`sample_"):
        read_audio(content, mono=True)
    with pytest.raises(InputError, match=r"channels changes from 1 to 2 at 2.50 s.*`mono`"):
        read_audio(content, sample_rate=8000)


@pytest.mark.parametrize("format", ["WAV", "AIFF"])
@pytest.mark.parametrize("repeats", [1, 30])
def test_float_files_on_either_scale(format, repeats):
    samples = np.concatenate([np.zeros(9000), np.tile(LEFT + 0.5, repeats)]).astype(np.float32)
    for factor in (1, 32768):  # `encoded` divides by 32768.
        content = encoded(samples * factor, format, "FLOAT")
        assert_same_bits(read_audio(content).samples, samples)
        assert_same_bits(read_audio(content, offset=1, duration=1).samples, samples[8000:16000])


def test_a_float_file_may_overshoot():
    samples = LEFT.astype(np.float32) * (3 * 32768 // int(LEFT.max()))
    assert_same_bits(read_audio(encoded(samples, subtype="FLOAT")).samples, samples)


def test_a_float_file_that_contradicts_its_scale():
    samples = np.tile(LEFT, 30).astype(np.float32)
    samples[3000] = 999 * 32768
    with pytest.raises(InputError, match="leap from"):
        read_audio(encoded(samples, subtype="FLOAT"))


def test_probe_reads_headers_and_decodes_only_where_they_state_no_length():
    assert probe(encoded(STEREO, "FLAC")) == ("flac", 8000, 2, 20003, False, [])
    cut = probe(encoded(LEFT)[:8044])
    assert (cut.format, cut.duration, cut.is_cut, len(cut.warnings)) == ("wav", 0.5, True, 1)
    assert probe(encode_shorten(STEREO[:, :99]), decode=False).length is None
    assert probe(encode_shorten(STEREO[:, :99])).length == 99


@pytest.mark.parametrize("method", ["__init__", "buffer_read_into"])
def test_any_exception_from_a_library_is_an_error_for_that_file(monkeypatch, method):
    content = encoded(LEFT, "AIFF")
    monkeypatch.setattr(f"soundfile.SoundFile.{method}", lambda *_, **__: 1 / 0)
    monkeypatch.setattr("av.open", lambda *_, **__: 1 / 0)
    with pytest.raises(InputError, match=r"<bytes>: .* failed on this audio: ZeroDivisionError"):
        read_audio(content)
