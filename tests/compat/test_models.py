"""transformers' own extractors and a real model, on our features."""

import numpy as np
import pytest

import fastfeat
from fastfeat.compat import transformers as ours
from fastfeat.compat.whisper import log_mel_spectrogram
from support import LIBRIVOX

pytestmark = [pytest.mark.oracle, pytest.mark.filterwarnings("ignore::UserWarning")]


@pytest.mark.parametrize("name", ["Whisper", "SeamlessM4T", "Clap"])
def test_patching_is_used_and_reversible(real_speech, name, monkeypatch):
    import transformers

    from fastfeat.features.engine import Engine

    extractor, runs, run = getattr(transformers, f"{name}FeatureExtractor")(), [], Engine.run
    monkeypatch.setattr(Engine, "run", lambda *arguments: runs.append(run(*arguments)))

    def features():
        runs.clear()
        audio, rate = real_speech[:50_000] / np.float32(32768), extractor.sampling_rate
        return np.asarray(extractor(audio, sampling_rate=rate)["input_features"]), bool(runs)

    wanted, _ = features()
    with ours.patch():
        got, used = features()
    assert (used, features()[1]) == (True, False)
    assert (got.shape, got.dtype) == (wanted.shape, wanted.dtype)
    np.testing.assert_allclose(got, wanted, rtol=0, atol=2e-2)


def test_whisper_transcribes_the_same_text():
    import torch
    from transformers import WhisperForConditionalGeneration, WhisperProcessor

    processor = WhisperProcessor.from_pretrained("openai/whisper-tiny")
    model = WhisperForConditionalGeneration.from_pretrained("openai/whisper-tiny")
    clips = [
        fastfeat.read_audio(p).samples / np.float32(32768) for p in sorted(LIBRIVOX.glob("*.wav"))
    ]

    def transcribe(features):
        return processor.batch_decode(
            model.generate(features, language="en"), skip_special_tokens=True
        )

    wanted = transcribe(processor(clips, sampling_rate=16000, return_tensors="pt").input_features)
    assert len(wanted) == 5
    assert "young man" in wanted[1]
    padded = [log_mel_spectrogram(clip, padding=480_000 - len(clip)) for clip in clips]
    assert transcribe(torch.stack(padded)) == wanted
