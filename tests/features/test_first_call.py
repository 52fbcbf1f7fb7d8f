"""What users first pass to a feature function gives the right features, or says what to do."""

import numpy as np
import pytest
import soundfile

import fastfeat
from fastfeat import Audio, InputError, reference
from support import SAMPLE, assert_same_bits

FBANK = fastfeat.Fbank()


def streamed(samples, size=160, **keywords):
    stream = FBANK.stream(**keywords)
    parts = [stream.accept(samples[start : start + size]) for start in range(0, len(samples), size)]
    return np.concatenate([*parts, stream.finish()])


@pytest.mark.parametrize(
    "function", [fastfeat.fbank, fastfeat.vad, fastfeat.pitch, fastfeat.whisper_mel, reference.mfcc]
)
def test_all_that_readers_give_has_the_same_features(function):
    audio = fastfeat.read_audio(SAMPLE)
    wanted = function(audio)
    for given in (
        soundfile.read(SAMPLE)[0],
        soundfile.read(SAMPLE, dtype="float32"),
        soundfile.read(SAMPLE, always_2d=True)[0],
        (16000, audio.samples),
        audio.samples.astype(np.float64),
        audio.samples.astype(np.int64),
        SAMPLE,
        str(SAMPLE),
    ):
        assert_same_bits(function(given), wanted)


def test_each_utterance_of_a_batch_shows_its_own_scale(speech):
    batch, frames = FBANK.padded([speech / 32768, (speech, 16000), SAMPLE], [8000] * 3)
    assert frames.tolist() == [48] * 3
    for row in batch:
        assert_same_bits(row, FBANK(speech[:8000]))


@pytest.mark.parametrize("divisor", [1, 30, 200])
def test_quiet_audio_on_the_int16_scale_is_taken_as_it_is(speech, divisor):
    for samples in (speech / (divisor + 0.5), np.rint(speech / (5 * divisor))):
        assert_same_bits(FBANK(samples), FBANK(samples, scale=1))


def test_audio_may_overshoot_one(speech):
    samples = speech * (1.3 / abs(speech).max())
    assert_same_bits(FBANK(samples), FBANK(samples, scale=32768))


def test_samples_that_show_no_scale_are_refused(speech):
    normalised, wide = speech / speech.std(), speech.astype(np.int32) << 16
    glitched = np.insert(speech / 32768, 9001, 1e4)
    for samples in (normalised, np.pad(normalised, (0, 400_000)), wide, wide.astype(float)):
        for call in (FBANK, streamed, lambda samples: FBANK.batch([speech, samples])):
            with pytest.raises(InputError, match="Pass `scale`"):
                call(samples)
    with pytest.raises(InputError, match="Pass `scale`"):
        FBANK(glitched)
    assert_same_bits(FBANK(wide, scale=1 / 65536), FBANK(speech))
    assert len(fastfeat.pitch(normalised))


def test_an_audio_knows_its_scale(speech):
    for quiet in (speech / 32768, speech / speech.std()):
        assert_same_bits(FBANK(Audio(quiet, 16000)), FBANK(quiet, scale=1))
        assert_same_bits(
            FBANK.padded([Audio(quiet, 16000)], [800])[0][0], FBANK(quiet[:800], scale=1)
        )


def test_a_pair_brings_its_rate(speech):
    with pytest.raises(InputError, match="sample rate is 8000 Hz"):
        FBANK((speech, 8000))
    with pytest.raises(InputError, match="at 16000 Hz, but `sample_rate` is 8000"):
        FBANK((speech, 16000), sample_rate=8000)


@pytest.mark.parametrize("size", [7, 160, 9000])
def test_a_stream_finds_the_scale_after_a_quiet_start(speech, size):
    start = np.concatenate([np.zeros(900), np.resize([1, 0, -1], 900), np.resize([2.5, -2], 900)])
    for samples in (np.concatenate([start, speech[:8000]]) / scale for scale in (1, 32768)):
        assert_same_bits(streamed(samples, size), FBANK(samples))


def test_a_stream_gives_frames_as_soon_as_the_scale_is_plain(speech):
    assert len(FBANK.stream().accept(speech[:400] / 32768)) == 1


def test_a_stream_stops_when_samples_contradict_its_scale(speech):
    samples = np.concatenate([speech[:800] / 32768, speech[:8000]])
    with pytest.raises(InputError, match=r"began as audio in \[-1, 1\].*`scale`"):
        streamed(samples)
    assert_same_bits(streamed(samples, scale=1), FBANK(samples))
    with pytest.raises(InputError, match=r"began as whole numbers.*`scale`"):
        streamed(np.concatenate([speech[:8000], speech[:8000] / 32768]))
    faded = speech[:16000] * np.geomspace(1e3, 1e-6, 16000).clip(max=1)
    assert_same_bits(streamed(faded), FBANK(faded))


def test_stereo_names_mono(speech, here):
    stereo = np.stack([speech, speech], axis=1) / 32768
    soundfile.write("a.wav", stereo, 16000)
    for given in (stereo, stereo.T, (stereo, 16000), "a.wav"):
        with pytest.raises(InputError, match="mono=True"):
            fastfeat.fbank(given)
    for call in (FBANK.padded, FBANK.batch, FBANK.stream().accept):
        with pytest.raises(InputError, match="mono=True"):
            call(stereo)


def test_one_utterance_is_no_batch(speech):
    for given in ((speech, 16000), str(SAMPLE), Audio(speech, 16000)):
        with pytest.raises(InputError, match="Put it in a list"):
            FBANK.padded(given)


def test_a_warning_points_at_the_callers_line(speech):
    with pytest.warns(fastfeat.FastfeatWarning, match="empty") as caught:
        fastfeat.fbank(speech, num_mel_bins=200)
    assert caught[0].filename == __file__
