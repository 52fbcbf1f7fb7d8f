"""Padded batches, and audio that brings its rate."""

import tracemalloc

import numpy as np
import pytest

import fastfeat
from fastfeat import Audio, InputError
from fastfeat.features.extractors import EXTRACTORS
from support import assert_same_bits, noise

SIZES = [5000, 0, 90, 9000, 401]


def assert_rows_are_single_calls(extractor, result, utterances, **keywords):
    features, counts = result
    singles = [extractor(each, **keywords) for each in utterances]
    assert (counts.dtype, counts.tolist()) == (np.int64, [len(each) for each in singles])
    assert features.shape == (len(singles), max(counts), extractor.dim)
    for row, single in zip(features, singles, strict=True):
        assert_same_bits(row[: len(single)], single)
        assert not row[len(single) :].any()


@pytest.mark.parametrize("cls", EXTRACTORS.values())
def test_each_padded_row_is_a_single_call_and_zeros(cls):
    extractor, batch = cls(), noise(45000).reshape(5, 9000)
    utterances = [row[:size] for row, size in zip(batch, SIZES, strict=True)]
    for arguments in ([utterances], [batch, SIZES], [batch[:, None], np.int32(SIZES)]):
        result = extractor.padded(*arguments, seed=4, threads=2)
        assert_rows_are_single_calls(extractor, result, utterances, seed=4)
    assert_rows_are_single_calls(extractor, extractor.padded(batch), batch)


def test_the_padding_is_neither_read_nor_averaged():
    batch, fbank = (
        noise(4000, dtype=np.float32).reshape(2, 2000),
        fastfeat.Fbank(subtract_mean=True),
    )
    batch[1, 900:] = np.nan
    result = fbank.padded(batch, [2000, 900])
    assert_rows_are_single_calls(fbank, result, [batch[0], batch[1, :900]])


def test_an_empty_batch():
    for lengths in (None, []):
        features, counts = fastfeat.Mfcc().padded([], lengths)
        assert (features.shape, counts.shape) == ((0, 0, 13), (0,))


def test_a_padded_batch_is_written_in_place():
    batch, fbank = noise(1_600_000).reshape(4, -1), fastfeat.Fbank(num_mel_bins=80)
    tracemalloc.start()
    size = fbank.padded(batch)[0].nbytes
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.05 * size


@pytest.mark.oracle
def test_tensors_are_a_batch_and_its_lengths():
    import torch

    batch, fbank = noise(4000, dtype=np.float32).reshape(2, 2000), fastfeat.Fbank()
    result = fbank.padded(torch.from_numpy(batch), torch.tensor([700, 2000]))
    assert_rows_are_single_calls(fbank, result, [batch[0, :700], batch[1]])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([noise(900)], r"\(batch, samples\).*\(900,\)"),
        ([Audio(noise(900), 16000)], "single Audio"),
        ([np.zeros((2, 900)), [900]], "2 whole numbers"),
        ([np.zeros((2, 900)), [1.0, 0.5]], "whole numbers.*float64"),
        ([np.zeros((2, 900)), [900, 901]], "Utterance 1 .* 901, but it has 900"),
        ([np.zeros((2, 900)), [-1, 900]], "Utterance 0 .* -1"),
        ([[noise(900), np.zeros((2, 900))]], r"Utterance 1 .*\(2, 900\)"),
        ([[noise(900), np.full(900, np.nan)]], "Utterance 1 .*NaN"),
        ([[noise(900), Audio(noise(900), 8000)]], "Utterance 1 .*8000 Hz"),
    ],
)
def test_an_unusable_batch(arguments, message):
    with pytest.raises(InputError, match=message):
        fastfeat.Fbank().padded(*arguments)


def test_an_audio_is_neither_a_batch_nor_a_chunk():
    fbank, audio = fastfeat.Fbank(), Audio(noise(900), 16000)
    with pytest.raises(InputError, match="single Audio"):
        fbank.batch(audio)
    with pytest.raises(InputError, match="the Audio's `samples`"):
        fbank.stream().accept(audio)


def test_one_row_is_mono():
    assert_same_bits(fastfeat.fbank(noise(900)[None]), fastfeat.fbank(noise(900)))


def test_audio_brings_its_rate():
    fbank, samples = fastfeat.Fbank(allow_upsample=True), noise(4000)
    wanted, audio = fbank(samples, sample_rate=8000), Audio(samples, 8000)
    assert len(wanted) == 48
    assert_same_bits(fbank(audio), wanted)
    for module in (fastfeat, fastfeat.reference):
        assert_same_bits(module.fbank(audio, allow_upsample=True), wanted)
    mixed = [audio, Audio(samples, 16000)]
    assert [len(each) for each in fbank.batch(mixed)] == [48, 23]
    assert fbank.padded(mixed, [2000, 4000])[1].tolist() == [23, 23]


def test_audio_at_another_rate_is_never_taken_for_the_right_one():
    audio = Audio(noise(4000), 8000)
    with pytest.raises(InputError, match=r"8000 Hz.*`sample_frequency`=8000.*allow_upsample"):
        fastfeat.mfcc(audio)
    with pytest.raises(InputError, match="8000 Hz, but `sample_rate` is 16000"):
        fastfeat.mfcc(audio, 16000)
