"""What the hook replaces, and with what."""

from typing import NamedTuple


class Target(NamedTuple):
    module: str  # Where the original is defined.
    name: str  # Its name there, as `function` or `Class.method`.
    substitute: str  # `module:function` under fastfeat.compat, with the original's parameters.
    shown_as: str = ""
    repeatable: bool = True  # Whether one call may be made twice, to compare the results.
    has_parts: bool = False  # Whether targets inside it are worth trying if it declines.
    layers: tuple[str, ...] = ()  # The module's torch layers whose work the substitute also does.

    @property
    def library(self) -> str:
        return self.module.partition(".")[0]

    @property
    def label(self) -> str:
        return self.shown_as or f"{self.module}.{self.name}"


# The releases that the tests compare with. With any other, the first call is compared.
TESTED_VERSIONS = {
    "faster_whisper": "1.2.1",
    "kaldi_native_fbank": "1.23.0",
    "kaldiio": "2.18.1",
    "lhotse": "1.33.0",
    "librosa": "0.11.0",
    "python_speech_features": "",  # It has no __version__, and no release since 2017.
    "torchaudio": "2.11.1",
    "transformers": "5.27.1",
    "whisper": "20250625",
}
LIBRARIES = frozenset(TESTED_VERSIONS)

# transformers' other extractors call `spectrogram` or torchaudio, which are targets themselves.
_TORCH_METHOD = "_torch_extract_fbank_features"
_EXTRACTORS = (
    ("cohere_asr", "CohereAsr", _TORCH_METHOD, "parakeet"),
    ("dots3_note", "Dots3Note", _TORCH_METHOD, "whisper"),
    ("gemma3n", "Gemma3nAudio", "_extract_spectrogram", "gemma3n"),
    ("gemma4", "Gemma4Audio", "_extract_spectrogram", "gemma4"),
    ("granite_speech", "GraniteSpeech", "_extract_mel_spectrograms", "granite"),
    ("granite_speech5", "GraniteSpeech5", "_extract_features", "granite5"),
    ("inkling", "Inkling", _TORCH_METHOD, "inkling"),
    ("lasr", "Lasr", _TORCH_METHOD, "lasr"),
    ("moss_transcribe_diarize", "MossTranscribeDiarize", _TORCH_METHOD, "whisper"),
    ("nemotron_asr_streaming", "NemotronAsrStreaming", _TORCH_METHOD, "nemotron"),
    ("parakeet", "Parakeet", _TORCH_METHOD, "parakeet"),
    ("phi4_multimodal", "Phi4Multimodal", _TORCH_METHOD, "phi4"),
    ("qwen3_asr", "Qwen3ASR", _TORCH_METHOD, "whisper"),
    ("univnet", "UnivNet", "mel_spectrogram", "univnet"),
    ("voxtral_realtime", "VoxtralRealtime", _TORCH_METHOD, "voxtral"),
    ("whisper", "Whisper", _TORCH_METHOD, "whisper"),
)
# These spend too long around their mel stage for that alone to do.
_WHOLE_EXTRACTORS = (("cohere_asr", "CohereAsr"), ("neucodec", "NeuCodec"), ("xcodec2", "Xcodec2"))


def _same_names(module: str, ours: str, names: str, repeatable: bool = True) -> list[Target]:
    return [Target(module, name, f"{ours}:{name}", repeatable=repeatable) for name in names.split()]


TARGETS = (
    *_same_names(
        "torchaudio.compliance.kaldi", "_substitutes.for_torchaudio", "fbank mfcc spectrogram"
    ),
    *(
        Target(
            "torchaudio.transforms._transforms",
            f"{cls}.forward",
            f"_transforms:{function}",
            f"torchaudio.transforms.{cls}",
            layers=layers,
        )
        for cls, function, layers in (
            ("Spectrogram", "spectrogram", ()),
            ("MelSpectrogram", "mel_spectrogram", ("Spectrogram", "MelScale")),
            ("MFCC", "mfcc", ("Spectrogram", "MelScale", "MelSpectrogram", "AmplitudeToDB")),
        )
    ),
    *_same_names("transformers.audio_utils", "_substitutes.for_transformers", "spectrogram"),
    *(
        Target(
            f"transformers.models.{model}.feature_extraction_{model}",
            f"{prefix}FeatureExtractor.{method}",
            f"_substitutes.for_transformers:{function}",
            f"transformers.{prefix}FeatureExtractor",
        )
        for model, prefix, method, function in _EXTRACTORS
    ),
    *(
        Target(
            f"transformers.models.{model}.feature_extraction_{model}",
            f"{prefix}FeatureExtractor.__call__",
            f"_substitutes.for_whole_extractors:{model}",
            f"transformers.{prefix}FeatureExtractor.__call__",
            has_parts=True,
        )
        for model, prefix in _WHOLE_EXTRACTORS
    ),
    *_same_names("whisper.audio", "_substitutes.for_whisper", "load_audio log_mel_spectrogram"),
    *_same_names("whisper.audio", "whisper", "pad_or_trim"),
    *_same_names("faster_whisper.audio", "faster_whisper", "pad_or_trim"),
    Target(
        "faster_whisper.feature_extractor",
        "FeatureExtractor.__call__",
        "faster_whisper:FeatureExtractor.__call__",
        "faster_whisper.FeatureExtractor",
    ),
    *_same_names("librosa.feature.spectral", "librosa", "melspectrogram mfcc"),
    *_same_names(
        "python_speech_features.base",
        "_substitutes.for_python_speech_features",
        "mfcc fbank logfbank ssc",
    ),
    *_same_names("python_speech_features.base", "python_speech_features", "delta get_filterbanks"),
    *_same_names(
        "python_speech_features.sigproc",
        "python_speech_features.sigproc",
        "framesig magspec powspec logpowspec",
    ),
    *_same_names(
        "kaldi_native_fbank",
        "_substitutes.for_kaldi_native_fbank",
        "OnlineFbank OnlineMfcc OnlineWhisperFbank",
        repeatable=False,
    ),
    Target(
        "lhotse.features.kaldi.layers",
        "Wav2FFT.forward",
        "_substitutes.for_lhotse:forward",
        "lhotse.Fbank, lhotse.Mfcc",
        layers=("Wav2Win", "Wav2LogFilterBank", "Wav2MFCC"),
    ),
    Target(
        "lhotse.features.whisper_fbank",
        "log_mel_spectrogram",
        "_substitutes.for_lhotse:log_mel_spectrogram",
        "lhotse.WhisperFbank",
    ),
    *_same_names(
        "kaldiio.matio", "_substitutes.for_kaldiio", "read_kaldi write_array", repeatable=False
    ),
)
