import itertools
import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fastfeat import FastfeatWarning, InputError, isa, read_audio
from fastfeat.io.audio.opening import open_bytes, open_stream
from support import ROOT, noise, shell
from support.audio_files import MONO, assert_samples, encoded
from support.flac_encoder import (
    FIXED_WEIGHTS,
    STEREO_CODES,
    SubframeStyle,
    encode_flac,
    flac_parts,
    with_stated_length,
)

PARTS = flac_parts(MONO[None])


@st.composite
def styles(draw):
    kind = draw(st.sampled_from(["verbatim", "fixed", "linear", "linear"]))
    weights, shift = draw(st.sampled_from(FIXED_WEIGHTS)), 0
    if kind == "linear":
        order = draw(st.sampled_from([1, 4, 5, 8, 9, 12, 13, 32]))
        shift = draw(st.sampled_from([0, 7, 12, 15]))
        limit = min(1 << shift, (1 << 14) - 1)
        weights = draw(st.lists(st.integers(-limit, limit), min_size=order, max_size=order))
    partitions, too_narrow = draw(st.integers(0, 4)), draw(st.sampled_from([0, 0, 3, 6]))
    return SubframeStyle(kind, weights, shift, partitions, draw(st.booleans()), too_narrow)


@st.composite
def streams(draw):
    """Samples as FLAC stores them, and how to encode them."""
    bits = draw(st.sampled_from([4, 8, 12, 15, 16, 16, 17, 20, 24, 24]))
    stereo = draw(st.sampled_from([None, None, *STEREO_CODES]))
    channels = 2 if stereo else draw(st.sampled_from([1, 1, 2, 3, 8]))
    random = np.random.default_rng(draw(st.integers(0, 99)))
    peak = 1 << draw(st.sampled_from([bits - 1, bits - 1, bits // 2]))
    samples = random.integers(-peak, peak, (channels, 330 // channels))
    samples[:, 48:96] = samples[:, :1]
    samples &= -1 << draw(st.sampled_from([0, 0, 2]))
    sizes = draw(st.sampled_from([(16,), (48,), (125,), (17, 64, 33)]))
    return samples, {"bits": bits, "sizes": sizes, "style": draw(styles()), "stereo": stereo}


def on_the_int16_scale(samples, bits):
    return (samples * 2.0 ** (16 - bits)).astype(np.int16 if bits <= 16 else np.float32).squeeze()


@settings(max_examples=150, derandomize=True, database=None, deadline=None)
@given(streams())
def test_every_kind_of_frame_decodes_exactly(stream):
    samples, how = stream
    wanted, audio = (
        on_the_int16_scale(samples, how["bits"]),
        read_audio(encode_flac(samples, **how)),
    )
    assert audio.samples.dtype == wanted.dtype
    assert_samples(audio, wanted)


@pytest.mark.parametrize("name", ["baseline", "avx2"])
def test_on_another_instruction_set(name):
    if name == isa() or isa() == "baseline":
        pytest.skip("This CPU has no better set.")
    program = f"runpy.run_path({__file__!r})['test_every_kind_of_frame_decodes_exactly']()"
    environment = {**os.environ, "FASTFEAT_ISA": name}
    command = [sys.executable, "-c", f"import runpy; {program}"]
    subprocess.run(command, cwd=ROOT / "tests", env=environment, check=True)


def test_a_frame_may_be_longer_than_what_is_read_ahead():
    samples = noise((1, 60000), dtype=int) * 256 + 1
    content = encode_flac(samples, bits=24, sizes=(65535,), style=SubframeStyle("verbatim"))
    assert_samples(read_audio(content), on_the_int16_scale(samples, 24))


def test_any_changed_bit_is_an_error_that_names_the_frame():
    content, start = b"".join(PARTS), sum(map(len, PARTS[:9]))
    for place in range(8 * start, 8 * (start + len(PARTS[9]))):
        damaged = bytearray(content)
        damaged[place // 8] ^= 1 << place % 8
        with pytest.raises(InputError, match=rf"<bytes>: .*damaged.* byte {start} \(0.06 s\)"):
            read_audio(damaged)


@pytest.mark.parametrize("pattern", [b"\3", b"\x80\3"], ids=["x + 1", "x^15 + x + 1"])
def test_damage_that_one_factor_of_the_checksum_misses(pattern):
    header, frame = flac_parts(MONO[None], sizes=(999,), style=SubframeStyle("verbatim"))
    damage = int.from_bytes(pattern + bytes(500), "big")
    frame = (int.from_bytes(frame, "big") ^ damage).to_bytes(len(frame), "big")
    with pytest.raises(InputError, match="checksum fails"):
        read_audio(header + frame)


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ([*PARTS[:5], *PARTS[6:]], "frames are missing"),
        ([*PARTS[:5], PARTS[5][:40]], "cut short"),
        ([*PARTS, *PARTS], "several files joined"),
        ([*PARTS, b"TAG" + bytes(125), *PARTS], "several files joined"),
        ([*PARTS[:5], *flac_parts(MONO[None], rate=16000)[5:]], "rate from 8000 to 16000 Hz"),
        ([PARTS[0][:30]], "header is truncated"),
        ([PARTS[0]], "no samples"),
    ],
    ids=range(7),
)
def test_errors_name_the_file_and_the_cause(here, parts, message):
    (here / "a.flac").write_bytes(b"".join(parts))
    with pytest.raises(InputError, match=f"a.flac: .*{message}"):
        read_audio("a.flac")


def test_the_stated_length_is_checked_but_not_obeyed(here):
    for stated in (1000, 2**36 - 1):
        (here / "a.flac").write_bytes(with_stated_length(b"".join(PARTS), stated))
        with pytest.warns(FastfeatWarning, match="a.flac is shorter than its header"):
            assert_samples(read_audio("a.flac"), MONO)
    (here / "a.flac").write_bytes(with_stated_length(b"".join(PARTS), 64))
    assert_samples(read_audio("a.flac"), MONO)


def test_a_stream_without_its_start():
    content = encoded(np.tile(MONO, 20), "FLAC")
    with pytest.warns(FastfeatWarning, match="without its header"):
        assert_samples(read_audio(content[200:]), np.tile(MONO, 20)[4096:])


class CountingFile:
    """A file object that counts the bytes read from it."""

    def __init__(self, file):
        self.file, self.count = file, 0
        self.seek, self.tell, self.seekable = file.seek, file.tell, file.seekable

    def readinto(self, out):
        self.count += len(out)
        return self.file.readinto(out)


@pytest.mark.parametrize("has_length", [True, False])
def test_seeking_is_exact_and_reads_little(here, has_length):
    samples = noise(3_000_000)
    samples[500_000:1_200_000] = 0  # So that the bit rate misleads.
    content = encoded(samples, "FLAC")
    (here / "a").write_bytes(content if has_length else with_stated_length(content, 0))
    with open("a", "rb") as plain, open_stream(counted := CountingFile(plain), "a") as file:
        assert file.length() == len(samples)
        for start in (2_999_990, 1_200_000, 4096 * 500, 4096 * 500 - 1, 900_000, 1, 0):
            counted.count = 0
            assert_samples(file.read(start, start + 5000), samples[start : start + 5000])
            assert counted.count < len(content) / 4


def test_seeking_among_blocks_that_vary_in_size():
    samples = noise((1, 40000))
    content = encode_flac(samples, sizes=(100, 900, 37), style=SubframeStyle("verbatim"))
    with open_bytes(content, "a") as file:
        for start in (39000, 17, 20740):
            assert_samples(file.read(start, start + 900), samples[0, start : start + 900])


def test_damage_spoils_only_the_ranges_that_hold_it():
    samples = noise(400_000)
    content = bytearray(encoded(samples, "FLAC"))
    content[len(content) // 2] ^= 1
    with open_bytes(content, "a") as file:
        with pytest.raises(InputError, match="damaged"):
            file.read(190_000, 210_000)
        assert_samples(file.read(300_000), samples[300_000:])


@pytest.mark.oracle
@settings(max_examples=100)
@given(streams())
def test_the_reference_decoder_agrees_on_every_kind_of_frame(stream):
    samples, how = stream
    wav = shell("flac -d -s -c --channel-map=none -", input=encode_flac(samples, **how))
    assert_samples(read_audio(wav), on_the_int16_scale(samples, how["bits"]))


SETTINGS = [
    *("-0", "-3", "-5", "-8 -e", "-l 0 -b 16", "-b 1937 -r 0", "-r 8,8 -q 15", "-q 5 -M"),
    *("--lax -l 32 -b 65535 -r 15", "--no-seektable --no-padding", "-S 0.1s", "--ogg"),
]


@pytest.mark.oracle
@pytest.mark.parametrize(("bits", "channels"), list(itertools.product([8, 16, 24, 32], [1, 2])))
def test_files_of_the_reference_encoder(here, speech, bits, channels):
    (here / "speech.wav").write_bytes(encoded(np.stack([speech, np.roll(speech, 3)])[:channels]))
    shell(f"sox speech.wav -b {bits} in.wav vol 0.9")
    wanted = read_audio("in.wav").samples
    for options in SETTINGS:
        if bits == 32:  # These go to FFmpeg, which finds no frame in a file of such long ones.
            options = options.replace("65535", "16384")
        shell(f"flac -s -f {options} in.wav -o out")
        assert_samples(read_audio("out"), wanted)
        assert_samples(read_audio("out", offset=6, duration=1), wanted[..., 48000:56000])
