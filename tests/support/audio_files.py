"""Audio files in memory."""

import io
import struct

import numpy as np
import soundfile

from support import noise

STEREO = noise((2, 999))
MONO = STEREO[0]


def encoded(samples=MONO, format="WAV", subtype=None, endian="FILE", rate=8000, **more):
    file = io.BytesIO()
    data = samples.T / 32768 if subtype in ("FLOAT", "DOUBLE") else samples.T
    soundfile.write(file, data, rate, subtype, endian, format, **more)
    return file.getvalue()


def wav_file(data, width=2, bits=16, tag=1, stated=None):
    """Mono at 8 kHz, around the bytes of its samples."""
    stated = len(data) if stated is None else stated
    layout = struct.pack("<HHIIHH", tag, 1, 8000, 8000 * width, width, bits)
    riff = b"RIFF" + struct.pack("<I", (36 + stated) % 2**32)
    return riff + b"WAVEfmt \20\0\0\0" + layout + b"data" + struct.pack("<I", stated) + data


def id3_tag(size=300):
    return b"ID3\3\0\0\0\0" + bytes([size >> 7, size & 127]) + bytes(size)


def assert_samples(audio, wanted):
    assert audio.samples.shape == wanted.shape
    np.testing.assert_array_equal(audio.samples, wanted)
