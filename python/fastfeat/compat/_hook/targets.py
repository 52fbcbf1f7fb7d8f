"""What the hook replaces, and with what. It is data, so that no library need be imported."""

import io
from collections.abc import Callable
from typing import Any, NamedTuple


class Target(NamedTuple):
    module: str  # Where the original is defined.
    name: str  # Its name there, as `function` or `Class.method`.
    substitute: str  # `module:function` under fastfeat.compat, with the original's parameters.
    shown_as: str = ""
    repeatable: bool = True  # Whether one call may be made twice, to compare the results.
    has_parts: bool = False  # Whether targets inside it are worth trying if it declines.
    classes: tuple[str, ...] = ()  # Others whose work the substitute also does, here or by path.
    only_if: Callable[..., bool] | None = None  # A quick test of the arguments for any gain.

    @property
    def library(self) -> str:
        return self.module.partition(".")[0]

    @property
    def label(self) -> str:
        return self.shown_as or f"{self.module}.{self.name}"


# The releases that the tests compare with. With any other, the first call is compared.
TESTED_VERSIONS = {
    "faster_whisper": ("1.2.1",),
    "kaldi_native_fbank": ("1.23.0",),
    "kaldiio": ("2.18.1",),
    "lhotse": ("1.33.0",),
    "librosa": ("0.11.0", "1.1.0"),
    "python_speech_features": ("",),  # It has no __version__, and no release since 2017.
    "soundfile": ("0.14.0",),
    "torchaudio": ("2.11.1",),
    "transformers": ("5.27.1",),
    "whisper": ("20250625",),
}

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
_WHOLE_CALLS = (
    ("cohere_asr", "CohereAsr", "cohere_asr_call"),
    ("neucodec", "NeuCodec", "neucodec_call"),
    ("whisper", "Whisper", "whisper_call"),
    ("xcodec2", "Xcodec2", "xcodec2_call"),
)


def _functions(module: str, names: str, ours: str, **fields: Any) -> list[Target]:
    """`ours` is how the substitutes' places begin. Their names end as the originals' do."""
    return [Target(module, name, ours + name, **fields) for name in names.split()]


def _transform(cls: str, ours: str, *layers: str) -> Target:
    place, label = "torchaudio.transforms._transforms", f"torchaudio.transforms.{cls}"
    return Target(place, f"{cls}.forward", f"torchaudio.{ours}", label, classes=layers)


def _extractor(model: str, prefix: str, method: str, ours: str, **fields: Any) -> Target:
    module, cls = f"transformers.models.{model}.feature_extraction_{model}", "FeatureExtractor"
    label = f"transformers.{prefix}{cls}"
    return Target(module, f"{prefix}{cls}.{method}", f"transformers.{ours}", label, **fields)


def _reads_packed_entry(fd: Any = None, *_: Any, **__: Any) -> bool:
    """kaldiio's plain matrices are one copy already. Integers and compressed ones gain."""
    return type(fd) is io.BufferedReader and fd.peek(3)[:3] in (b"\0B\4", b"\0BC")


def _writes_packed_entry(
    fd: Any = None, array: Any = None, endian: Any = None, compression_method: Any = None, **_: Any
) -> bool:
    return compression_method is not None or getattr(array, "dtype", None) == "int32"


TARGETS = (
    *_functions("soundfile", "read", "soundfile:hooked_"),
    *_functions("torchaudio", "load", "torchaudio.functional:hooked_"),
    *_functions(
        "torchaudio.compliance.kaldi", "fbank mfcc spectrogram", "torchaudio.kaldi:hooked_"
    ),
    *_functions(
        "torchaudio.functional", "resample convolve fftconvolve", "torchaudio.functional:hooked_"
    ),
    _transform("Resample", "functional:hooked_resample_forward"),
    _transform("Spectrogram", "transforms:Spectrogram.forward"),
    _transform("MelSpectrogram", "transforms:MelSpectrogram.forward", "Spectrogram", "MelScale"),
    _transform(
        "MFCC",
        "transforms:MFCC.forward",
        "Spectrogram",
        "MelScale",
        "MelSpectrogram",
        "AmplitudeToDB",
    ),
    *_functions("transformers.audio_utils", "spectrogram", "transformers:hooked_"),
    *(
        _extractor(model, prefix, method, f"mel_stages:{ours}")
        for model, prefix, method, ours in _EXTRACTORS
    ),
    *(
        _extractor(model, prefix, "__call__", f"whole_calls:{ours}", has_parts=True)
        for model, prefix, ours in _WHOLE_CALLS
    ),
    *_functions("whisper.audio", "load_audio log_mel_spectrogram", "whisper:hooked_"),
    *_functions("whisper.audio", "pad_or_trim", "whisper:"),
    *_functions("faster_whisper.audio", "pad_or_trim", "faster_whisper:"),
    *_functions(
        "faster_whisper.feature_extractor",
        "FeatureExtractor.__call__",
        "faster_whisper:",
        shown_as="faster_whisper.FeatureExtractor",
    ),
    Target("librosa.core.audio", "load", "librosa:hooked_load", "librosa.load", has_parts=True),
    Target("librosa.core.audio", "resample", "librosa:hooked_resample", "librosa.resample"),
    *_functions("librosa.feature.spectral", "melspectrogram mfcc", "librosa:"),
    *_functions(
        "python_speech_features.base", "mfcc fbank logfbank ssc", "python_speech_features:hooked_"
    ),
    *_functions("python_speech_features.base", "delta get_filterbanks", "python_speech_features:"),
    *_functions(
        "python_speech_features.sigproc",
        "framesig magspec powspec logpowspec",
        "python_speech_features.sigproc:",
    ),
    *_functions(
        "kaldi_native_fbank",
        "OnlineFbank OnlineMfcc OnlineWhisperFbank",
        "kaldi_native_fbank:hooked_",
        repeatable=False,
    ),
    Target(
        "lhotse.audio.source",
        "AudioSource.load_audio",
        "lhotse:hooked_load_audio",
        "lhotse.AudioSource.load_audio",
        classes=("lhotse.audio.backend.LibsndfileBackend",),
    ),
    Target(
        "lhotse.audio.recording",
        "Recording._stack_audio_channels",
        "lhotse:hooked_stack_audio_channels",
        "lhotse.Recording, stacking its sources",
    ),
    *(
        Target(
            "lhotse.augmentation.torchaudio",
            f"{cls}.__call__",
            f"lhotse:hooked_{cls.lower()}",
            f"lhotse.{cls}",
            classes=("ResampleTensor",),
        )
        for cls in ("Resample", "Speed")
    ),
    *_functions(
        "lhotse.augmentation.utils",
        "convolve1d",
        "lhotse:hooked_",
        shown_as="lhotse.ReverbWithImpulseResponse",
    ),
    Target(
        "lhotse.features.kaldi.layers",
        "Wav2FFT.forward",
        "lhotse:hooked_forward",
        "lhotse.Fbank, lhotse.Mfcc",
        classes=("Wav2Win", "Wav2LogFilterBank", "Wav2MFCC"),
    ),
    *_functions(
        "lhotse.features.whisper_fbank",
        "log_mel_spectrogram",
        "lhotse:hooked_",
        shown_as="lhotse.WhisperFbank",
    ),
    *_functions(
        "kaldiio.matio",
        "read_kaldi",
        "kaldiio:hooked_",
        repeatable=False,
        only_if=_reads_packed_entry,
    ),
    *_functions(
        "kaldiio.matio",
        "write_array",
        "kaldiio:hooked_",
        repeatable=False,
        only_if=_writes_packed_entry,
    ),
)
