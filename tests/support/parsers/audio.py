from fastfeat.io.audio.reading import decode_audio
from support import SAMPLE
from support.parsers import as_file


def wav(data):
    if data.startswith((b"RIF", b"RF64")):  # Other formats are libsndfile's to parse.
        decode_audio(as_file(data), "a", in_archive=False)


_WAV = SAMPLE.read_bytes()[:200]
SEEDS = {
    wav: [_WAV, _WAV[:20] + b"\3" + _WAV[21:34] + b"\x20" + _WAV[35:]],
}
