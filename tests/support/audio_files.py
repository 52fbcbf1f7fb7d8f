"""Audio files in memory."""

import io
import struct

import numpy as np
import soundfile

from fastfeat import _core
from support import noise

STEREO = noise((2, 999))
MONO = STEREO[0]


def encoded(samples=MONO, format="WAV", subtype=None, endian="FILE", rate=8000, **more):
    file = io.BytesIO()
    data = samples.T / 32768 if subtype in ("FLOAT", "DOUBLE") else samples.T
    soundfile.write(file, data, rate, subtype, endian, format, **more)
    return file.getvalue()


def media(container, codec, rate=8000, samples=None, bit_rate=0, **options):
    import av

    samples = noise(40000) if samples is None else samples
    file = io.BytesIO()
    with av.open(file, "w", container, options) as output:
        layout = "mono" if samples.ndim == 1 else "stereo"
        stream = output.add_stream(codec, rate, layout=layout, bit_rate=bit_rate)
        frame = av.AudioFrame.from_ndarray(np.atleast_2d(samples), "s16p", layout)
        frame.sample_rate, frame.pts = rate, 0
        output.mux(stream.encode(frame))
        output.mux(stream.encode(None))
    return file.getvalue()


def ogg_pages(content):
    return [b"OggS" + rest for rest in content.split(b"OggS")[1:]]


def restamped(page, shift=0):
    """An Ogg page with its time moved, and its checksum made right."""
    time = struct.pack("<q", struct.unpack_from("<q", page, 6)[0] + shift)
    start, rest = page[:6] + time + page[14:22], page[26:]
    return start + struct.pack("<I", _core.ogg_checksum(start + bytes(4) + rest)) + rest


def _element(name, content):
    return bytes.fromhex(name) + struct.pack(">I", 1 << 28 | len(content)) + content


def matroska(opus_head, packets, lacing=None):
    """A live stream of Opus packets of 20 ms, three to a block if they are laced."""
    track = b"\xd7\x81\1\x83\x81\2" + _element("86", b"A_OPUS") + _element("63a2", opus_head)
    start = _element("1a45dfa3", _element("4282", b"webm")) + b"\x18\x53\x80\x67\xff"
    parts = [start, _element("1654ae6b", _element("ae", track)), b"\x1f\x43\xb6\x75\xff\xe7\x81\0"]
    step = 3 if lacing else 1
    for first in range(0, len(packets), step):
        sizes, flags = [len(each) for each in packets[first : first + 2]], b"\0"
        if lacing == "xiph":
            flags = b"\2\2" + b"".join(b"\xff" * (n // 255) + bytes([n % 255]) for n in sizes)
        elif lacing == "ebml":
            flags = b"\6\2" + struct.pack(">2H", 0x4000 + sizes[0], 0x5FFF + sizes[1] - sizes[0])
        elif lacing == "fixed":
            flags = b"\4\2"
        header = b"\x81" + struct.pack(">h", 20 * first) + flags
        parts.append(_element("a3", header + b"".join(packets[first : first + step])))
    return b"".join(parts)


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
