"""The core's MP3 decoder. test_wholeness.py has the cuts and joins that all formats share."""

import hashlib
import io
import os
import random
import subprocess
import sys
from pathlib import Path

import av
import numpy as np
import pytest
import soundfile

from fastfeat import FastfeatWarning, InputError, isa, read_audio
from fastfeat.io.audio import mp3
from fastfeat.io.audio.opening import open_audio
from fastfeat.io.audio.probe import probe
from support import ROOT, noise
from support.audio_files import assert_samples, encoded, id3_tag
from support.mp3_frames import (
    DUAL,
    INTENSITY,
    JOINT,
    MID_SIDE,
    MONO,
    RATES,
    STEREO,
    Granule,
    random_granule,
    random_stream,
    write_frames,
)

# Bursts, so that the encoder switches to short blocks.
SOUND = (noise((2, 30000)) * (0.02 + 0.3 * (np.arange(30000) % 4000 < 300))).astype(np.int16)
MP3 = encoded(SOUND[0], "MP3", rate=16000)
MODES = [(MONO, 0), (STEREO, 0), (DUAL, 0), (JOINT, 0), (JOINT, MID_SIDE)]
INTENSITY_MODES = [(JOINT, INTENSITY), (JOINT, INTENSITY | MID_SIDE)]


def assert_fully_accurate(samples, wanted):
    """The bound of ISO/IEC 11172-4, on the int16 scale."""
    assert samples.shape == wanted.shape
    assert wanted.std() > 50
    assert np.abs(samples - wanted).max() <= 2
    assert np.sqrt(np.mean((samples - wanted) ** 2)) < 12**-0.5


def by_ffmpeg(content):
    with av.open(io.BytesIO(content), format="mp3") as file:
        frames = [frame.to_ndarray() for frame in file.decode(audio=0)]
    return np.concatenate(frames, axis=1).squeeze() * 32768


def frame_starts(content):
    """Of 16 kHz frames."""
    kilobits = (0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160)
    starts = [0]
    while starts[-1] < len(content):
        code = content[starts[-1] + 2]
        starts.append(starts[-1] + 72 * kilobits[code >> 4] // 16 + (code >> 1 & 1))
    return starts


@pytest.mark.parametrize("channels", [1, 2])
@pytest.mark.parametrize("rate", RATES)
def test_what_lame_wrote_comes_out_gapless_as_from_libsndfile(rate, channels):
    content = encoded(SOUND[:channels], "MP3", rate=rate)
    audio = read_audio(content)
    assert (audio.sample_rate, audio.samples.shape[-1]) == (rate, SOUND.shape[1])
    assert_fully_accurate(audio.samples, soundfile.read(io.BytesIO(content))[0].T * 32768)


# Older FFmpeg has one band's edge wrong at 24 kHz.
@pytest.mark.parametrize("rate", [rate for rate in RATES if rate != 24000])
@pytest.mark.parametrize(("mode", "extension"), MODES)
def test_every_kind_of_block_and_table_as_from_ffmpeg(rate, mode, extension):
    content = random_stream(rate, mode, extension, seed=rate + mode, scfsi=rate % 13)
    assert_fully_accurate(read_audio(content).samples, by_ffmpeg(content))


@pytest.mark.parametrize("rate", RATES[:3])
@pytest.mark.parametrize(("mode", "extension"), INTENSITY_MODES)
def test_intensity_stereo_of_mpeg1_as_from_ffmpeg(rate, mode, extension):
    content = random_stream(rate, mode, extension, seed=rate)
    assert_fully_accurate(read_audio(content).samples, by_ffmpeg(content))


@pytest.mark.parametrize("block_type", [0, 2])
@pytest.mark.parametrize(
    ("position", "scale", "shares"),
    [
        (0, 0, (1, 1)),
        (1, 0, (2**-0.25, 1)),
        (4, 0, (1, 2**-0.5)),
        (5, 1, (2**-1.5, 1)),
        (7, 0, (1, 0)),
    ],
)
def test_intensity_stereo_of_mpeg2(block_type, position, scale, shares):
    """FFmpeg is no witness: it does not know that the greatest position turns the coding off."""
    rng = random.Random(0)
    lefts = [random_granule(rng, False, block_type=block_type) for _ in range(30)]
    three_bits_each = 2 * (3 * 36 + 3 * 6 + 3) + scale
    positions = f"{position:03b}" * (36 if block_type else 21)
    right = Granule(positions, scalefac_compress=three_bits_each, block_type=block_type)
    mono = read_audio(write_frames([[left] for left in lefts], 22050)).samples
    content = write_frames([[left, right] for left in lefts], 22050, JOINT, INTENSITY)
    assert_fully_accurate(read_audio(content).samples, np.outer(shares, mono))


@pytest.mark.parametrize("how", [{"free_size": 877}, {"free_size": 2880}, {"crc": True}], ids=str)
def test_free_format_and_checksums_change_no_sample(how):
    wanted = read_audio(random_stream(mode=STEREO)).samples
    assert_samples(read_audio(id3_tag() + random_stream(mode=STEREO, **how)), wanted)


def digest_of_every_mode():
    digest = hashlib.sha256()
    for rate in (44100, 24000, 8000):
        for mode in MODES + INTENSITY_MODES:
            digest.update(read_audio(random_stream(rate, *mode)).samples.tobytes())
    return digest.hexdigest()


@pytest.mark.parametrize("name", ["baseline", "avx2"])
def test_the_same_bits_on_another_instruction_set(name):
    if name == isa() or isa() == "baseline":
        pytest.skip("This CPU has no better set.")
    program = f"import runpy; print(runpy.run_path({__file__!r})['digest_of_every_mode']())"
    environment = {**os.environ, "FASTFEAT_ISA": name}
    command = [sys.executable, "-c", program]
    printed = subprocess.check_output(command, cwd=ROOT / "tests", env=environment, text=True)
    assert printed.strip() == digest_of_every_mode()


@pytest.mark.parametrize(
    "content",
    [random_stream(48000, JOINT, MID_SIDE, free_size=800), random_stream(8000, frames=60), MP3 * 2],
    ids=["MPEG-1", "MPEG-2.5", "joined"],
)
def test_a_stretch_has_the_bits_of_the_whole(content):
    whole, rng = read_audio(content).samples, random.Random(0)
    with open_audio(content) as file:
        for _ in range(200):
            start = rng.randrange(whole.shape[-1])
            stop = start + rng.choice([1, 700, 11000])
            assert file.read(start, stop).samples.tobytes() == whole[..., start:stop].tobytes()


def test_a_stream_that_was_tuned_in_to_lacks_only_its_first_frames():
    content = random_stream(16000)
    whole = read_audio(content).samples
    part = read_audio(content[frame_starts(content)[9] + 50 :]).samples
    assert not part[:576].any()
    np.testing.assert_array_equal(part[3 * 576 :], whole[13 * 576 :])


@pytest.mark.parametrize(
    ("content", "replacement"),
    [(MP3, b""), (MP3, b"\1" * 5000), (random_stream(16000, frames=52), None)],
    ids=["counted and lost", "counted and replaced", "overwritten"],
)
def test_lost_frames_pass_in_silence(content, replacement):
    whole, starts = read_audio(content).samples, frame_starts(content)
    first, last = starts[15], starts[25] - 7
    replacement = bytes(last - first) if replacement is None else replacement
    with pytest.warns(FastfeatWarning, match=f"damaged at byte {first};") as caught:
        samples = read_audio(content[:first] + replacement + content[last:]).samples
    assert len(caught) == 1
    assert not samples[17 * 576 : 21 * 576].any()
    np.testing.assert_array_equal(samples[: 12 * 576], whole[: 12 * 576])
    np.testing.assert_array_equal(samples[32 * 576 :], whole[32 * 576 :])


@pytest.mark.parametrize(("byte", "value"), [(6, 7), (5, 127)], ids=["many values", "many bits"])
def test_a_frame_that_contradicts_itself_is_reported(byte, value):
    content = bytearray(write_frames([[Granule()]] * 9, 16000, free_size=40))
    start = content.index(content[:4], 4 * 40)
    content[start + byte] = value
    with pytest.warns(FastfeatWarning, match=f"damaged at byte {start};"):
        assert not read_audio(bytes(content)).samples.any()


def test_mono_frames_in_a_stereo_stream_are_heard_on_both_sides():
    mono, stereo = random_stream(), random_stream(mode=STEREO)
    samples, wanted = read_audio(mono + stereo).samples, read_audio(mono).samples
    np.testing.assert_array_equal(samples[:, : len(wanted)], [wanted, wanted])
    np.testing.assert_array_equal(samples[:, -9999:], read_audio(stereo).samples[:, -9999:])


def test_a_vbri_header_is_no_audio_and_shows_a_cut():
    content = random_stream(16000)
    facts = b"VBRI\0\1" + bytes(8) + (24).to_bytes(4, "big")
    header = (content[:4] + bytes(32) + facts).ljust(frame_starts(content)[1], b"\0")
    assert_samples(read_audio(header + content), read_audio(content).samples)
    with pytest.warns(FastfeatWarning, match="shorter"):
        read_audio(header + content[: frame_starts(content)[20]])


class CountedFile(io.BytesIO):
    count = 0

    def readinto(self, out):
        self.count += len(out)
        return super().readinto(out)


def test_the_length_of_a_long_file_comes_from_its_header_if_that_fits():
    first = frame_starts(MP3)[1]
    header, frames = bytearray(MP3[:first]), MP3[first:] * 400
    counts = header.index(b"Xing") + 8
    stated = 400 * int.from_bytes(header[counts : counts + 4], "big")
    header[counts : counts + 8] = stated.to_bytes(4, "big") + (first + len(frames)).to_bytes(
        4, "big"
    )
    content = bytes(header) + frames
    assert len(content) > mp3._WALKED_AT_ONCE
    file = CountedFile(content)
    assert probe(file).length == len(read_audio(content).samples)
    assert 0 < file.count < len(content) / 3
    assert probe(content[:-30000]).is_cut
    assert probe(content[:-30000] + bytes(30000)).is_cut


def test_layer_two_still_opens():
    file = io.BytesIO()
    with av.open(file, "w", format="mp2") as container:
        stream = container.add_stream("mp2", rate=32000, layout="mono")
        frame = av.AudioFrame.from_ndarray(SOUND[:1], format="s16", layout="mono")
        frame.sample_rate = 32000
        container.mux([*stream.encode(frame), *stream.encode(None)])
    wanted = soundfile.read(io.BytesIO(file.getvalue()), dtype="float32")[0] * 32768
    np.testing.assert_allclose(read_audio(id3_tag() + file.getvalue()).samples, wanted, atol=0.1)


def test_a_file_that_is_damaged_throughout_is_refused():
    content = random_stream(frames=4)
    with pytest.raises(InputError, match=f"damaged throughout, from byte {len(content)}"):
        read_audio((content + b"junk") * 1002)


@pytest.mark.oracle
@pytest.mark.filterwarnings("ignore:.*shorter than its header")
def test_the_conformance_streams():
    """MP3_VECTORS names the folder `vectors` of lieff/minimp3."""
    if not (folder := os.environ.get("MP3_VECTORS")):
        pytest.skip("MP3_VECTORS is not set.")
    # The references of these two leave out frames, or hold mono frames as one channel.
    others = ("nonstandard", "sin1k0db", "he_mode")
    paths = [
        p for p in Path(folder).glob("*[lL]3[-_]*.bit") if not any(x in p.name for x in others)
    ]
    assert len(paths) >= 16
    for path in paths:
        wanted = np.fromfile(path.with_suffix(".pcm"), "<i2")
        samples = read_audio(path).samples.T.ravel()[: len(wanted)]
        assert_fully_accurate(np.clip(np.round(samples), -32768, 32767), wanted)
