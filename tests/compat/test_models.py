"""transformers' own extractors and a real model, on our features."""

import subprocess
import sys

import numpy as np
import pytest

from bench.inputs import plain_torchaudio
from fastfeat.compat import transformers as ours
from support import LIBRIVOX

pytestmark = [pytest.mark.oracle, pytest.mark.filterwarnings("ignore::UserWarning")]


@pytest.mark.parametrize("name", ["Whisper", "SeamlessM4T", "Clap", "UnivNet", "AST"])
def test_patching_is_used_and_reversible(real_speech, name, engine_runs):
    import transformers

    if name in ("Clap", "AST"):
        pytest.importorskip("torch")

    extractor = getattr(transformers, f"{name}FeatureExtractor")()

    def features():
        engine_runs.clear()
        audio, rate = real_speech[:50_000] / np.float32(32768), extractor.sampling_rate
        inputs = extractor(audio, sampling_rate=rate)
        return np.asarray(inputs[extractor.model_input_names[0]]), bool(engine_runs)

    wanted, _ = features()
    with ours.patch():
        got, used = features()
    assert (used, features()[1]) == (True, False)
    assert (got.shape, got.dtype) == (wanted.shape, wanted.dtype)
    np.testing.assert_allclose(got, wanted, rtol=0, atol=2e-2)


TRANSCRIBE = """
import sys
import soundfile
from transformers import WhisperForConditionalGeneration, WhisperProcessor

processor = WhisperProcessor.from_pretrained("openai/whisper-tiny")
model = WhisperForConditionalGeneration.from_pretrained("openai/whisper-tiny")
clips = [soundfile.read(path)[0] for path in sys.argv[1:]]
features = processor(clips, sampling_rate=16000, return_tensors="pt").input_features
tokens = model.generate(features, language="en")
print(*processor.batch_decode(tokens, skip_special_tokens=True), sep="\\n")
"""


def test_whisper_transcribes_the_same_text_under_the_hook(here):
    (here / "transcribe.py").write_text(TRANSCRIBE)
    (here / "torchaudio").symlink_to(f"{plain_torchaudio()}/torchaudio")
    words = ["transcribe.py", *sorted(LIBRIVOX.glob("*.wav"))]
    plain, hooked = (
        subprocess.run([sys.executable, *start, *words], capture_output=True, text=True, check=True)
        for start in ([], ["-m", "fastfeat.compat", "--report"])
    )
    assert "young man" in plain.stdout.splitlines()[1]
    assert hooked.stdout == plain.stdout
    assert "WhisperFeatureExtractor 1 ran on fastfeat" in " ".join(hooked.stderr.split())
