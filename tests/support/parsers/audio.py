from fastfeat.io.audio.known_commands import known_command
from fastfeat.io.audio.opening import open_bytes
from support import SAMPLE
from support.audio_files import (
    MONO,
    STEREO,
    encoded,
    id3_tag,
    matroska,
    media,
    ogg_pages,
    restamped,
)
from support.flac_encoder import SubframeStyle, encode_flac
from support.mp3_frames import INTENSITY, JOINT, MID_SIDE, random_stream
from support.shorten_encoder import encode_shorten


def _read(data, **conversion):
    with open_bytes(data, "a") as file:
        file.convert(**conversion)
        file.read(70, 90)
        file.read(0, 1 << 20)


def wav(data):
    if data.startswith((b"RIF", b"RF64")):
        _read(data)


def flac(data):
    _read(b"fLaC" + data)


def mp3(data):
    _read(b"\xff" + data, rate=8000, mono=True)  # Joined files may differ in both.


def sphere(data):
    _read(b"NIST_1A" + data)


def ogg(data):
    """Its pages get the right checksums, or no changed one would be read."""
    pages = ogg_pages(b"OggS" + data)
    _read(b"".join(restamped(page) if len(page) > 26 else page for page in pages))


def webm(data):
    _read(b"\x1a\x45\xdf\xa3" + data)


def mp4(data):
    _read(b"\0\0\0\x1cftyp" + data)


def other_audio(data):
    """The containers that we look through before a library decodes them."""
    _read(data)


def wav_scp_command(data):
    known_command(data.decode(errors="surrogateescape"))


_WAV = SAMPLE.read_bytes()[:200]
_LINEAR = SubframeStyle("linear", (900, -300, 20), 10, partition_order=2)
_SHORT = STEREO[:, :150]
FLAC_FILES = [
    encode_flac(_SHORT[:1], style=_LINEAR),
    encode_flac(_SHORT, stereo="mid-side", sizes=(16, 40), style=SubframeStyle(escaped=True)),
    encode_flac(_SHORT, bits=24, stereo="left-side", style=_LINEAR),
]
SHORTEN_FILES = [encode_shorten(_SHORT), encode_shorten(_SHORT[:1] & 255, "mu-law")]
MP3_FILES = [
    random_stream(48000, JOINT, INTENSITY | MID_SIDE, frames=4, crc=True, scfsi=5),
    random_stream(22050, JOINT, INTENSITY, frames=5, free_size=260),
    random_stream(8000, frames=5, free_size=200),
    encoded(format="MP3") + id3_tag(20) + encoded(STEREO, "MP3", rate=32000),
]
OGG_FILES = [
    encoded(MONO, "OGG", "VORBIS"),
    encoded(STEREO, "OGG", "OPUS") * 2,
    encoded(STEREO[[0, 1, 0]], "OGG", "OPUS"),
    media("ogg", "flac", samples=MONO[:99]),
]
_OPUS_HEAD, _SILENT_OPUS = ogg_pages(OGG_FILES[1])[0][28:], [b"\xfc\xff\xfe"] * 6
MATROSKA_FILES = [
    media("webm", "libopus", samples=STEREO),
    *(matroska(_OPUS_HEAD, _SILENT_OPUS, lacing) for lacing in ("xiph", "fixed", "ebml")),
]
MP4_FILE = media("mp4", "aac", samples=MONO[:300])
SEEDS = {
    mp4: [MP4_FILE[8:]],
    ogg: [file[4:] for file in OGG_FILES],
    webm: [file[4:] for file in MATROSKA_FILES],
    wav: [_WAV, _WAV[:20] + b"\3" + _WAV[21:34] + b"\x20" + _WAV[35:], encoded(MONO[:99]) * 2],
    flac: [file[4:] for file in FLAC_FILES],
    mp3: [file[1:] for file in MP3_FILES],
    sphere: [file[7:] for file in (*SHORTEN_FILES, encoded(_SHORT, "NIST"))],
    other_audio: [
        id3_tag(20) + encoded(format="MP3"),
        *(encoded(format=format) for format in ("AIFF", "AU", "W64", "CAF")),
    ],
    wav_scp_command: [b"flac -c -d -s 'a b.flac' |", b"bin/sph2pipe -f wav -p -c 1 a.sph |"],
}
