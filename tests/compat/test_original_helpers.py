"""The smaller functions and the Whisper extractors, against their installed originals."""

import numpy as np
import pytest

from bench.inputs import torchaudio_kaldi as original_torchaudio
from fastfeat import compat
from support.drop_ins import assert_close

pytestmark = [pytest.mark.oracle, pytest.mark.filterwarnings("ignore::UserWarning")]


@pytest.fixture(params=[16_000, 16_079, 16_080])
def audio(request, real_speech):
    return real_speech[9000:][: request.param] / np.float32(32768)


def assert_agree(call, ours, theirs, tolerance=1e-5):
    """`tolerance` is a share of the largest value."""
    got, wanted = call(ours), call(theirs)
    for one, other in zip(got, wanted, strict=True):
        assert (type(one), getattr(one, "dtype", None)) == (
            type(other),
            getattr(other, "dtype", None),
        )
        one, other = np.asarray(one), np.asarray(other)
        assert one.shape == other.shape
        np.testing.assert_allclose(one, other, rtol=0, atol=tolerance * abs(other).max())


@pytest.mark.parametrize("warp", [0.9, 1.0, 1.2])
def test_torchaudios_mel_functions(warp):
    import torch

    hertz, band = torch.linspace(0, 8000, 99), (100, 7300, 20, 7800, warp)

    def call(kaldi):
        yield from kaldi.get_mel_banks(40, 512, 16000, 20, -200, 100, -700, warp)
        yield from (kaldi.mel_scale(hertz), kaldi.mel_scale(torch.arange(9)))
        yield from (kaldi.inverse_mel_scale(hertz.double() / 3), kaldi.mel_scale_scalar(440))
        yield from (kaldi.inverse_mel_scale_scalar(999), kaldi.vtln_warp_freq(*band, hertz))
        yield kaldi.vtln_warp_mel_freq(*band, hertz / 2)

    assert_agree(call, compat.torchaudio_kaldi, original_torchaudio(), 3e-5)


def test_python_speech_features_helpers(audio):
    import python_speech_features

    def call(psf):
        sigproc = psf.sigproc
        yield from (psf.get_filterbanks(), psf.get_filterbanks(80, 551, 22050, 50, 9000))
        yield from (psf.hz2mel(440), psf.mel2hz(np.arange(99)), sigproc.round_half_up(220.5))
        yield sigproc.preemphasis(audio)
        yield (frames := sigproc.framesig(audio, 400.5, 160, np.hamming))
        yield sigproc.deframesig(frames, 0, 401, 160, np.hamming)
        yield from (sigproc.magspec(frames, 256), sigproc.powspec(np.float32(frames), 512))
        yield 10 ** (sigproc.logpowspec(frames, 512) / 10)

    assert_agree(call, compat.python_speech_features, python_speech_features)


@pytest.mark.parametrize("mels", [80, 128])
def test_whisper_extractors(audio, mels):
    import faster_whisper
    import kaldi_native_fbank
    import lhotse
    import torch
    import whisper

    def faster(module):
        extractor = module.FeatureExtractor(mels)
        yield from (extractor(audio), extractor(audio.astype(float), 0, 9), extractor.mel_filters)
        yield from (extractor.nb_max_frames, module.pad_or_trim(extractor(audio)))

    def openai(module):
        yield module.log_mel_spectrogram(np.stack([audio, audio / 99]), mels, 999)
        yield from (module.pad_or_trim(torch.from_numpy(audio), size) for size in (99, 20_000))

    def with_lhotse(module):
        extractor = module.WhisperFbank(module.WhisperFbankConfig(mels))
        yield extractor.extract(audio[None], 16000)
        yield extractor.extract_batch(torch.from_numpy(np.stack([audio, -audio])), 16000)

    def streamed(module):
        online = module.OnlineWhisperFbank(module.WhisperFeatureOptions(dim=mels))
        online.accept_waveform(16000, audio)
        yield from (online.num_frames_ready, online.frame_shift_in_seconds)
        online.input_finished()
        yield np.log([online.get_frame(frame) for frame in range(online.num_frames_ready)])

    assert_agree(faster, compat.faster_whisper, faster_whisper.transcribe, 1e-4)
    assert_agree(openai, compat.whisper, whisper, 1e-4)
    assert_agree(with_lhotse, compat.lhotse, lhotse, 1e-4)
    assert_close(
        *(list(streamed(m)) for m in (compat.kaldi_native_fbank, kaldi_native_fbank)), mels
    )
