import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastfeat
from support import assert_same_bits, noise


@given(
    sizes=st.lists(st.sampled_from([0, 1, 2, 79, 160, 161, 400, 1600]), max_size=12),
    cls=st.sampled_from([fastfeat.Mfcc, fastfeat.Plp]),
    snip_edges=st.booleans(),
    frame_shift=st.sampled_from([1, 10, 25, 70]),
    rate=st.sampled_from([16000, 8000, 44100]),
)
def test_any_chunking_equals_the_offline_result(sizes, cls, snip_edges, frame_shift, rate):
    extractor = cls(
        snip_edges=snip_edges, frame_shift=frame_shift, allow_upsample=True, allow_downsample=True
    )
    samples, stream = noise(sum(sizes)), extractor.stream(sample_rate=rate, seed=9)
    parts = [stream.accept(chunk) for chunk in np.split(samples, np.cumsum(sizes, dtype=int))]
    assert_same_bits(
        np.vstack([*parts, stream.finish()]), extractor(samples, sample_rate=rate, seed=9)
    )


def test_a_frame_comes_as_soon_as_its_last_sample():
    stream = fastfeat.Fbank().stream()
    assert [len(stream.accept(noise(size))) for size in (399, 1, 159, 1)] == [0, 1, 0, 1]


def test_memory_stays_constant():
    stream, chunk = fastfeat.Fbank(allow_upsample=True).stream(sample_rate=8000), noise(1600)
    tracemalloc.start()
    for _ in range(1000):
        stream.accept(chunk)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200_000


def test_a_bad_chunk_is_refused_and_the_stream_goes_on():
    stream = fastfeat.Fbank().stream()
    with pytest.raises(fastfeat.InputError, match="NaN"):
        stream.accept([np.nan])
    assert_same_bits(stream.accept(noise(900)), fastfeat.fbank(noise(900)))
    stream.finish()
    with pytest.raises(fastfeat.InputError, match="finished"):
        stream.accept(noise(900))


def test_whole_utterance_options_are_refused():
    with pytest.raises(fastfeat.OptionError, match="subtract_mean"):
        fastfeat.Fbank(subtract_mean=True).stream()
