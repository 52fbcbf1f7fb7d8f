"""Opus, Vorbis and AAC: they seek, keep the container's clock, and work without their libraries."""

import io
import struct
import sys
from fractions import Fraction

import av
import numpy as np
import pytest
import soundfile

from fastfeat import FastfeatWarning, InputError, read_audio
from fastfeat.io.audio import libraries, pyav_track
from fastfeat.io.audio.opening import open_bytes, open_path
from fastfeat.io.audio.probe import probe
from support import SAMPLE, assert_same_bits, noise
from support.audio_files import encoded, matroska, media, ogg_pages, restamped

RATE = 16000
SPEECH = read_audio(SAMPLE).samples[: 4 * RATE]
LONG = np.tile(SPEECH, 13)  # Three blocks of AAC, and four of Opus.
KINDS = {
    "Opus": ("ogg", "libopus"),
    "WebM": ("webm", "libopus"),
    "M4A": ("mp4", "aac"),
    "MKV": ("matroska", "aac"),
    "TS": ("mpegts", "aac"),
}


@pytest.fixture(scope="module")
def long_files():
    # At these bit rates, Opus takes its speech mode and AAC fills bands with noise.
    opus = media("ogg", "libopus", RATE, LONG, 16000)
    return {
        "Opus": opus,
        "Vorbis": encoded(LONG, "OGG", "VORBIS", rate=RATE),
        "M4A": (m4a := media("mp4", "aac", RATE, LONG, 32000)),
        "WebM": remuxed(opus, "webm"),
        "MKV": remuxed(m4a, "matroska"),
        "TS": remuxed(m4a, "mpegts"),
        "ADTS": remuxed(m4a, "adts"),
        "WavPack": media("wv", "wavpack", RATE, LONG),
        "ADPCM": encoded(LONG, "WAV", "IMA_ADPCM", rate=RATE),
    }


@pytest.fixture
def no_libraries(monkeypatch):
    monkeypatch.setitem(sys.modules, "av", None)
    monkeypatch.setattr(libraries, "load_library_for", lambda codec: False)


def remuxed(content, container, time_of=lambda time: time, picture=False):
    """`time_of` moves each packet, or drops it by giving None."""
    file = io.BytesIO()
    with av.open(io.BytesIO(content)) as source, av.open(file, "w", container) as output:
        stream = output.add_stream_from_template(source.streams.audio[0])
        if picture:
            codec = "libvpx" if container == "webm" else "mpeg4"
            video = output.add_stream(codec, 1, width=16, height=16)
            for _ in range(3):
                output.mux(video.encode(av.VideoFrame(16, 16, "yuv420p")))
            output.mux(video.encode(None))
        for packet in source.demux(audio=0):
            if packet.size and (time := time_of(packet.pts * packet.time_base)) is not None:
                packet.pts = packet.dts = round(time / packet.time_base)
                packet.stream = stream
                output.mux(packet)
    return file.getvalue()


def heard(content, **options):
    return read_audio(content, sample_rate=RATE, mono=True, **options).samples


def start_of(part, samples):
    """In seconds."""
    size = 1 << 18
    spectrum = np.fft.rfft(samples, size) * np.fft.rfft(part, size).conj()
    return np.fft.irfft(spectrum).argmax() / RATE


def assert_sounds_like(samples, wanted):
    assert np.corrcoef(samples[: len(wanted)], wanted[: len(samples)])[0, 1] > 0.9


@pytest.mark.parametrize("kind", [*KINDS, "Vorbis", "ADTS", "WavPack", "ADPCM"])
def test_a_stretch_equals_the_same_stretch_of_the_whole(long_files, kind):
    whole = heard(long_files[kind])
    assert len(whole) == pytest.approx(len(LONG), abs=2100)
    assert_same_bits(heard(long_files[kind], offset=48.25), whole[772_000:])
    with open_bytes(long_files[kind], "a") as file:
        file.convert(RATE, mono=True)
        assert file._known_length() == len(whole)
        for start in (799_000, 500_000, 100, 639_000, 638_000, len(whole) - 9):
            assert_same_bits(file.read(start, start + 20_000).samples, whole[start:][:20_000])
    assert probe(long_files[kind], decode=False).duration == pytest.approx(52, abs=0.15)


def test_a_late_stretch_of_aac_decodes_only_its_block(long_files, monkeypatch):
    decoded, decode = [], pyav_track.Track._decode
    monkeypatch.setattr(
        pyav_track.Track, "_decode", lambda *given: decoded.append(1) or decode(*given)
    )
    probe(long_files["MKV"])
    assert len(decoded) < 5
    heard(long_files["MKV"], offset=50)
    assert 9 < len(decoded) < 5 * RATE / 1024


def test_a_late_stretch_of_opus_decodes_only_its_block(long_files):
    pages = ogg_pages(long_files["Opus"])
    # The first packet of this page now claims over 120 ms, which is an error to decode.
    body = 27 + pages[9][26]
    pages[9] = restamped(pages[9][:body] + b"\x4b\x7f" + pages[9][body + 2 :])
    with pytest.raises(InputError, match=r"damaged at byte \d+, after 7 s"):
        heard(b"".join(pages))
    assert_sounds_like(heard(b"".join(pages), offset=48), SPEECH)


@pytest.mark.parametrize("subtype", ["OPUS", "VORBIS"])
@pytest.mark.parametrize("channels", [1, 2, 3])
def test_the_samples_are_those_of_libsndfile(subtype, channels):
    content = encoded(SPEECH[: channels * 15001].reshape(channels, -1), "OGG", subtype, rate=RATE)
    wanted = soundfile.read(io.BytesIO(content), dtype="float32")[0].T * 32768
    samples, rate = read_audio(content)
    assert rate == RATE
    np.testing.assert_allclose(samples, wanted, atol=0.05)


@pytest.mark.parametrize("channels", [1, 2])
def test_aac_in_mp4_needs_no_python_for_each_packet(monkeypatch, channels):
    content = media("mp4", "aac", RATE, SPEECH[: channels * 15001].reshape(channels, -1).squeeze())
    with av.open(io.BytesIO(content)) as source:
        wanted = np.hstack([frame.to_ndarray() for frame in source.decode(audio=0)]) * 32768
    monkeypatch.delattr(av, "open")
    assert_same_bits(read_audio(content).samples, wanted[:, :15001].squeeze())
    assert probe(content).length == 15001


def test_an_mp4_may_state_its_end_in_the_edit_list_alone():
    content = bytearray(media("mp4", "aac", RATE, SPEECH[: 15 * 1024]))
    ticks = struct.unpack_from(">I", content, content.index(b"mvhd") + 16)[0]
    struct.pack_into(">I", content, content.index(b"elst") + 12, ticks * 93 // 100)
    assert read_audio(content).duration == 0.93


def test_an_mp4_whose_clock_wavers_seeks_too(long_files):
    jitter = iter(np.resize([0, 0, 0.003, 0.007], 9999))
    content = remuxed(long_files["M4A"], "mp4", lambda time: time * 0.999 + next(jitter))
    with open_bytes(content, "a") as file:
        assert file._known_length() == pytest.approx(len(LONG), abs=1024)
        assert_same_bits(file.read(800_000, 810_000).samples, heard(content)[800_000:810_000])


def test_an_mp4_that_is_cut_after_its_index(here):
    whole, options = io.BytesIO(media("mp4", "aac", RATE, SPEECH)), {"movflags": "faststart"}
    with av.open(whole) as source, av.open("a.m4a", "w", options=options) as output:
        stream = output.add_stream_from_template(source.streams.audio[0])
        for packet in filter(lambda each: each.size, source.demux()):
            packet.stream = stream
            output.mux(packet)
    content = (here / "a.m4a").read_bytes()
    with pytest.warns(FastfeatWarning, match="shorter than its header says"):
        samples = heard(content[: len(content) // 2])
    assert RATE < len(samples) < 3 * RATE
    assert_same_bits(samples, heard(content)[: len(samples)])


def test_opus_decodes_straight_to_the_rate_and_channels_that_are_wanted():
    stereo = np.stack([SPEECH, SPEECH // 2])
    with open_bytes(media("webm", "libopus", RATE, stereo), "a") as file:
        assert (file.format, file.rate, file.channels) == ("opus", 48000, 2)
        file.convert(RATE, mono=True, resample=False)
        assert (file.rate, file.channels, file.length()) == (RATE, 1, len(SPEECH))
        samples = file.read().samples
    assert_sounds_like(samples, SPEECH)
    assert samples.std() == pytest.approx(0.75 * SPEECH.std(), rel=0.1)


def test_the_gain_in_an_opus_header_applies():
    first, *rest = ogg_pages(content := media("ogg", "libopus", RATE, SPEECH[:RATE]))
    quieter = restamped(first[:44] + struct.pack("<h", -20 * 256) + first[46:]) + b"".join(rest)
    np.testing.assert_allclose(heard(quieter), heard(content) / 10, atol=0.01)


@pytest.mark.parametrize("kind", ["WebM", "M4A"])
def test_opposite_channels_do_not_cancel(kind):
    hiss = noise((2, len(SPEECH))) // 1000
    content = media(*KINDS[kind], RATE, np.stack([SPEECH, -SPEECH]) + hiss)
    assert_sounds_like(heard(content), SPEECH)


@pytest.mark.parametrize("kind", ["WebM", "M4A", "MKV", "TS"])
def test_a_track_that_starts_after_the_picture(kind):
    container, codec = KINDS[kind]
    source = media("matroska", codec, RATE, SPEECH)
    samples = heard(remuxed(source, container, lambda time: time + 4, picture=True))
    assert not samples[: 3 * RATE].any()
    assert start_of(SPEECH, samples) == pytest.approx(4, abs=0.07)
    alone = heard(remuxed(source, container, lambda time: time + 4))
    assert start_of(SPEECH, alone) == pytest.approx(0, abs=0.07)
    assert_same_bits(samples[-len(alone) :][:RATE], alone[:RATE])


@pytest.mark.parametrize("kind", KINDS)
def test_lost_packets_move_nothing(kind):
    container, codec = KINDS[kind]
    source, last = media("matroska", codec, RATE, SPEECH), SPEECH[3 * RATE :]
    place = start_of(last, heard(remuxed(source, container)))
    with pytest.warns(
        FastfeatWarning, match=r"lacks 0\.[56]\d s of audio at [01]\.\d\d s; silence"
    ):
        samples = heard(remuxed(source, container, lambda time: None if 1 < time < 1.55 else time))
    assert start_of(last, samples) == pytest.approx(place, abs=0.002)
    # A few packets are too little to warn of.
    samples = heard(remuxed(source, container, lambda time: None if 1 < time < 1.07 else time))
    assert start_of(last, samples) == pytest.approx(place, abs=0.002)


@pytest.mark.parametrize("subtype", ["OPUS", "VORBIS"])
def test_a_lost_ogg_page_moves_nothing(subtype):
    pages = ogg_pages(content := encoded(LONG[: 12 * RATE], "OGG", subtype, rate=RATE))
    with pytest.warns(FastfeatWarning) as caught:
        samples = heard(b"".join(pages[:3] + pages[4:]))
    assert "lost an Ogg page" in str(caught[0].message)
    last = SPEECH[-RATE:]
    assert len(samples) == pytest.approx(12 * RATE, abs=12)
    assert start_of(last, samples[-2 * RATE :]) == pytest.approx(1, abs=0.002)
    assert len(heard(content)) == 12 * RATE


def test_stamps_that_waver_add_no_silence():
    source = media("webm", "libopus", RATE, SPEECH)
    jitter = iter(np.resize([0, 0.012, 0.018, 0.003], 999))
    assert_same_bits(
        heard(remuxed(source, "webm", lambda time: time + next(jitter))), heard(source)
    )


@pytest.mark.parametrize("libopus", [True, False])
def test_ogg_stamps_that_lag_behind_the_packets(request, libopus):
    """As when FFmpeg makes Opus from a track of a video."""
    pages = ogg_pages(content := media("ogg", "libopus", RATE, SPEECH))
    if not libopus:
        request.getfixturevalue("no_libraries")
    lagging = [restamped(page, -48 - 6 * (n % 2)) for n, page in enumerate(pages[2:])]
    samples, wanted = heard(b"".join(pages[:2] + lagging)), heard(content)
    assert len(samples) == pytest.approx(len(wanted), abs=3)
    assert_same_bits(samples[:-9], wanted[: len(samples) - 9])


@pytest.mark.parametrize("kind", ["WebM", "MKV"])
def test_a_clock_that_leaps_is_refused(kind):
    source = media(*KINDS[kind], RATE, SPEECH[:RATE])
    leaping = remuxed(source, KINDS[kind][0], lambda time: time + 4000 * (time > 0.5))
    with pytest.raises(InputError, match="clock leaps"):
        heard(leaping)


def test_joined_broadcasts_are_read_in_full(long_files):
    twice = long_files["TS"] * 2
    assert probe(twice).duration == pytest.approx(104, abs=0.3)
    assert_same_bits(heard(twice, offset=90, duration=1), heard(twice)[90 * RATE :][:RATE])


def test_bytes_lost_from_a_broadcast_move_nothing():
    content = media("mpegts", "aac", RATE, SPEECH)
    middle = len(content) // 188 // 3 * 188
    with pytest.warns(FastfeatWarning, match="silence takes its place"):
        samples = heard(content[:middle] + content[middle + 9 * 188 :])
    last = SPEECH[3 * RATE :]
    assert start_of(last, samples) == start_of(last, heard(content))


@pytest.mark.parametrize("kind", ["WebM", "M4A", "MKV"])
def test_the_default_track_is_read(kind):
    container, codec = KINDS[kind]
    file = io.BytesIO()
    with av.open(file, "w", container) as output:
        streams = [output.add_stream(codec, RATE, layout="mono") for _ in range(3)]
        streams[1].disposition = av.stream.Disposition.default.value
        for seconds, stream in enumerate(streams, 1):
            frame = av.AudioFrame.from_ndarray(SPEECH[None, : seconds * RATE], "s16", "mono")
            frame.sample_rate, frame.pts, frame.time_base = RATE, 0, Fraction(1, RATE)
            output.mux([*stream.encode(frame), *stream.encode(None)])
    assert read_audio(file.getvalue()).duration == pytest.approx(2, abs=0.2)


def test_aac_that_changes_its_rate_and_channels():
    narrow = media("adts", "aac", 8000, SPEECH[:16000])
    tone = (9000 * np.sin(np.arange(64000) * 2 * np.pi * 6000 / 32000)).astype(np.int16)
    content = narrow + media("adts", "aac", 32000, np.stack([tone, -tone]))
    samples = heard(content)
    assert len(samples) / RATE == pytest.approx(4, abs=0.25)
    assert samples[-RATE : -RATE // 2].std() == pytest.approx(tone.std(), rel=0.1)
    with pytest.raises(InputError, match="changes from 8000 to 32000 Hz"):
        read_audio(content, mono=True)


@pytest.mark.parametrize("lacing", ["xiph", "fixed", "ebml"])
def test_laced_blocks(lacing):
    content = media("webm", "libopus", RATE, SPEECH[:RATE])
    with av.open(io.BytesIO(content)) as source:
        head = source.streams.audio[0].codec_context.extradata
        packets = [bytes(packet) for packet in source.demux(audio=0)][:48]
    packets = [packets[9]] * 48 if lacing == "fixed" else packets
    assert_same_bits(heard(matroska(head, packets, lacing)), heard(matroska(head, packets)))
    assert len(heard(matroska(head, packets))) == 48 * 320 - 104


def test_joined_webm_files_are_read_in_full():
    content = media("webm", "libopus", RATE, SPEECH[:RATE])
    assert_same_bits(heard(content * 2), np.tile(heard(content), 2))


@pytest.mark.parametrize("kind", ["Opus", "WebM", "Vorbis"])
def test_without_libopus_and_pyav_soundfile_decodes(request, long_files, kind):
    wanted = heard(long_files[kind], offset=39, duration=2)
    request.getfixturevalue("no_libraries")
    np.testing.assert_allclose(heard(long_files[kind], offset=39, duration=2), wanted, atol=0.05)


def test_libopus_is_found_in_pyav_if_the_system_has_none(monkeypatch):
    monkeypatch.setattr(libraries, "_LIBOPUS_NAMES", ("no such library", "libm.so.6"))
    assert libraries.load_library_for.__wrapped__("opus")
    assert libraries.load_library_for.__wrapped__("vorbis")
    monkeypatch.setitem(sys.modules, "av", None)
    monkeypatch.setitem(sys.modules, "av.codec.context", None)
    assert not libraries.load_library_for.__wrapped__("opus")


def test_tags_that_are_not_utf_8():
    content = media("mp4", "aac", RATE, SPEECH[:RATE])
    assert_same_bits(heard(content.replace(b"SoundHandler", b"Sound\xe4andler")), heard(content))


@pytest.mark.parametrize("length", [len(LONG) - 777, 3 * RATE + 50])
def test_without_pyav_a_stretch_of_vorbis_is_that_of_the_whole(no_libraries, tmp_path, length):
    content = encoded(LONG[:length], "OGG", "VORBIS", rate=RATE)
    (tmp_path / "a.ogg").write_bytes(content)
    whole = heard(content)
    with open_path(tmp_path / "a.ogg") as file:
        for share in (0, 0.01, 0.1, 0.5, 0.51, 0.3, 0.7, 0.9, 0.99, 0.999, 0.2):
            start = int(share * length)
            assert_same_bits(file.read(start, start + 300).samples, whole[start:][:300])


def test_bytes_after_an_aiff_file_do_not_move_its_samples(tmp_path):
    (tmp_path / "a.aiff").write_bytes(encoded(SPEECH, "AIFF", "PCM_16", rate=RATE) + b"junk" * 2000)
    with pytest.warns(FastfeatWarning, match="longer than its header"):
        assert_same_bits(read_audio(tmp_path / "a.aiff").samples, SPEECH)
