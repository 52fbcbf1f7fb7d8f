"""Audio is read whole, or a warning or an error says that it was not."""

import io
import struct
import sys

import numpy as np
import pytest
import soundfile

from fastfeat import FastfeatError, FastfeatWarning, InputError, read_audio
from fastfeat.io.audio import window
from fastfeat.io.audio.opening import open_bytes, open_entry, open_path
from fastfeat.io.audio.probe import probe
from support import noise
from support.audio_files import assert_samples, encoded, id3_tag, media, wav_file
from support.flac_encoder import with_stated_length
from support.shorten_encoder import encode_shorten

SOUND = noise(40000)  # 5 s.


FILES = {
    **{format: encoded(SOUND, format) for format in ("WAV", "NIST", "AIFF", "AU", "W64", "CAF")},
    "IMA ADPCM": encoded(SOUND, "WAV", "IMA_ADPCM"),
    "MS ADPCM": encoded(SOUND, "WAV", "MS_ADPCM"),
    "MP3": encoded(SOUND, "MP3"),
    "Vorbis": encoded(SOUND, "OGG", "VORBIS"),
    "Opus": encoded(SOUND, "OGG", "OPUS"),
    "WebM": media("webm", "libopus"),
}
MP3 = FILES["MP3"]


def without_xing(mp3):
    return mp3[mp3.index(b"\xff\xe3", 4) :]


@pytest.mark.parametrize("format", FILES)
def test_a_whole_file_is_quiet_and_a_cut_one_is_not(here, format):
    assert read_audio(FILES[format]).duration == pytest.approx(5, abs=0.07)
    (here / "a").write_bytes(FILES[format][: len(FILES[format]) * 7 // 10])
    with pytest.warns(FastfeatWarning, match="a is shorter than its header says"):
        assert 1 < read_audio("a").duration < 4


@pytest.mark.parametrize("format", ["MP3", "Vorbis", "Opus", "IMA ADPCM"])
def test_joined_files_are_read_in_full(format):
    one = read_audio(FILES[format]).samples
    assert_samples(read_audio(FILES[format] * 2), np.tile(one, 2))


def test_joined_mp3s_may_have_tags_between_them():
    content = MP3 + b"TAG" + bytes(125) + id3_tag() + MP3
    assert_samples(read_audio(content), np.tile(read_audio(MP3).samples, 2))


@pytest.mark.parametrize("format", ["NIST", "AIFF", "AU", "CAF", "W64", "M4A"])
def test_files_that_state_their_size_may_be_joined_too(format):
    content = FILES.get(format) or media("mp4", "aac")
    assert_samples(read_audio(content * 3), np.tile(read_audio(content).samples, 3))


def test_audio_beyond_the_stated_end_makes_a_file_count_as_cut():
    found = probe(FILES["AIFF"] + SOUND.tobytes())
    assert found.is_cut
    assert found.warnings == [
        "<bytes> is 80000 bytes longer than its header says; those are not used."
    ]


def ape_mark(flags):
    return struct.pack("<8s4I8x", b"APETAGEX", 2000, len(APE_ITEM) + 32, 1, flags)


OLD_ID3 = b"TAG" + b"A title".ljust(125, b"\0")
APE_ITEM = struct.pack("<II", 20000, 2) + b"Cover\0" + noise(10000).tobytes()
ENDINGS = {
    "ID3v1": OLD_ID3,
    "APE with no header": APE_ITEM + ape_mark(flags=0),
    "APE": ape_mark(flags=0xA0000000) + APE_ITEM + ape_mark(flags=0x80000000),
    "lyrics": b"LYRICSBEGIN" + b"la " * 9000 + b"027011LYRICS200" + OLD_ID3,
}
WITHOUT_A_LENGTH = {
    "piped WAV": wav_file(SOUND.tobytes(), stated=0xFFFFFFFF),
    "piped AU": FILES["AU"][:8] + b"\xff" * 4 + FILES["AU"][12:],
    "piped FLAC": with_stated_length(encoded(SOUND, "FLAC"), 0),
    "AAC": media("adts", "aac"),
}


@pytest.mark.parametrize("format", [*FILES, *WITHOUT_A_LENGTH])
def test_tags_at_the_end_change_nothing(format):
    content = FILES.get(format) or WITHOUT_A_LENGTH[format]
    for ending in ENDINGS.values():
        assert_samples(read_audio(content + ending), read_audio(content).samples)


def test_samples_that_spell_a_tag_are_kept():
    data = SOUND[:-64].tobytes() + b"TAG" + SOUND.tobytes()[:125]
    assert len(read_audio(wav_file(data, stated=0xFFFFFFFF)).samples) == len(SOUND)


@pytest.mark.parametrize("format", ["WAV", "NIST", "AIFF", "AU", "W64", "CAF", "MP3", "Opus"])
def test_zeros_after_the_stated_end_change_nothing(format):
    content = FILES[format]
    assert_samples(read_audio(content + bytes(30000)), read_audio(content).samples)


def test_zeros_in_place_of_the_end_of_an_mp3_that_states_no_length():
    with pytest.warns(FastfeatWarning, match="damaged at byte"):
        read_audio(without_xing(MP3)[:5000] + bytes(9000))


@pytest.mark.parametrize("junk", [b"\x9a\x81" * 40, b"\1\0" * 40 + b"\1"], ids=["loud", "odd"])
def test_stray_bytes_after_a_wav_are_not_samples(junk):
    with pytest.warns(FastfeatWarning, match=f"{len(junk)} bytes longer"):
        assert_samples(read_audio(encoded(SOUND // 8) + junk), SOUND // 8)


def test_a_stale_size_in_wave64():
    size = FILES["W64"].index(b"data") + 16
    content = FILES["W64"][:size] + struct.pack("<Q", 1024) + FILES["W64"][size + 8 :]
    assert_samples(read_audio(content), SOUND)


def test_gsm_with_an_odd_number_of_blocks():
    content = encoded(SOUND[:960], "WAV", "GSM610")
    wanted = soundfile.read(io.BytesIO(content), 9999, dtype="float32")[0] * 32768
    assert_samples(read_audio(content), wanted)


@pytest.mark.parametrize(("container", "codec"), [("avi", "pcm_s16le"), ("matroska", "flac")])
def test_a_container_that_states_its_size_shows_a_small_cut(container, codec):
    content = media(container, codec)
    assert_samples(read_audio(content), SOUND)
    with pytest.warns(FastfeatWarning, match="shorter"):
        read_audio(content[:-300])


@pytest.mark.parametrize(("format", "subtype"), [("MP3", None), ("OGG", "VORBIS"), ("OGG", "OPUS")])
def test_a_rate_that_changes_is_refused(format, subtype):
    parts = [encoded(SOUND[:9000], format, subtype, rate=rate) for rate in (8000, 16000)]
    with pytest.raises(InputError, match="sample rate changes from 8000 to 16000 Hz at"):
        read_audio(b"".join(parts))


def test_a_variable_bit_rate_without_a_xing_header():
    content = without_xing(encoded(np.concatenate([SOUND[:8000], 0 * SOUND]), "MP3"))
    guessed = soundfile.read(io.BytesIO(content), dtype="float32")[0] * 32768
    samples = read_audio(content).samples
    assert len(guessed) < 40000 < 48000 <= len(samples) < 50000
    np.testing.assert_allclose(samples[: len(guessed)], guessed, atol=0.01)
    with pytest.warns(FastfeatWarning, match="shorter"):
        read_audio(content[:-5])


def test_an_mp3_may_outlast_its_xing_header_or_start_with_junk():
    assert read_audio(MP3 + without_xing(MP3)).duration == pytest.approx(10.3, abs=0.2)
    assert_samples(read_audio(id3_tag() + bytes(999) + MP3), read_audio(MP3).samples)


def test_a_gap_in_an_mp3():
    content = without_xing(MP3)
    with pytest.warns(FastfeatWarning, match="damaged at byte"):
        assert read_audio(content[:4000] + bytes(1500) + content[5500:]).duration > 4


@pytest.mark.parametrize("format", ["Vorbis", "Opus"])
@pytest.mark.parametrize("page", [2, 3])
@pytest.mark.parametrize("fate", ["lost", "changed"])
def test_a_bad_ogg_page(format, page, fate):
    pages = [b"OggS" + rest for rest in FILES[format].split(b"OggS")[1:]]
    pages[page] = b"" if fate == "lost" else pages[page][:-1] + bytes([pages[page][-1] ^ 1])
    with pytest.warns(FastfeatWarning) as caught:
        read_audio(b"".join(pages))
    assert f"lost an Ogg page at byte {sum(map(len, pages[:page]))}" in str(caught[0].message)


def test_an_ogg_chain_cut_in_the_first_page_of_a_link():
    with pytest.warns(FastfeatWarning, match="shorter"):
        read_audio(FILES["Opus"] + FILES["Opus"][:20])


def test_joined_wavs_of_two_depths_are_refused():
    with pytest.raises(InputError, match=r"kind of sample changes at 5\.00 s"):
        read_audio(FILES["WAV"] + encoded(SOUND, "WAV", "PCM_24"))


def test_a_line_runs_flac_for_a_depth_that_needs_a_missing_extra(here, monkeypatch):
    (here / "a.wav").write_bytes(FILES["WAV"])
    (here / "flac").write_text("#!/bin/sh\ncat a.wav\n")
    (here / "flac").chmod(0o755)
    content = bytearray(encoded(SOUND[:99], "FLAC"))
    (here / "16.flac").write_bytes(content)
    content[20] |= 1
    (here / "32.flac").write_bytes(content)
    monkeypatch.setattr("fastfeat.io.audio.pyav.is_installed", lambda: False)
    assert_samples(read_audio("./flac -c -d -s 16.flac |", allow_pipes=True), SOUND[:99])
    assert_samples(read_audio("./flac -c -d -s 32.flac |", allow_pipes=True), SOUND)


def test_an_ogg_file_cut_between_pages():
    with pytest.warns(FastfeatWarning, match="shorter"):
        read_audio(content := FILES["Opus"].rpartition(b"OggS")[0])
    assert not probe(content).is_cut  # Some recorders end their files so.
    assert probe(content[:-9]).is_cut


@pytest.mark.parametrize(("container", "codec"), [("ipod", "alac"), ("matroska", "flac")])
def test_pyav_gives_the_samples_on_the_int16_scale(container, codec):
    stereo = SOUND.reshape(2, -1)
    assert_samples(read_audio(media(container, codec, samples=stereo)), stereo)


def test_flac_in_ogg_needs_no_extra(monkeypatch):
    content = media("ogg", "flac")
    monkeypatch.setitem(sys.modules, "av", None)
    assert_samples(read_audio(content * 2), np.tile(SOUND, 2))


def test_a_gap_in_a_container_that_states_no_length():
    content = media("webm", "libopus", live="1", cluster_time_limit="900")
    clusters = content.split(mark := b"\x1f\x43\xb6\x75")
    with pytest.warns(FastfeatWarning, match=r"lacks 0\.9\d s of audio"):
        read_audio(mark.join(clusters[:2] + clusters[3:]))


@pytest.mark.parametrize("container", ["mp4", "adts"])
def test_aac_named_mp3(here, monkeypatch, container):
    (here / "a.mp3").write_bytes(media(container, "aac"))
    audio = read_audio("a.mp3")
    assert audio.duration == pytest.approx(5, abs=0.3)
    assert audio.samples.std() == pytest.approx(SOUND.std(), rel=0.2)
    monkeypatch.setitem(sys.modules, "av", None)
    monkeypatch.setattr("fastfeat.io.audio.libraries.load_library_for", lambda codec: False)
    with pytest.raises(FastfeatError, match=r"a\.mp3: This file is .*AAC.* needs PyAV.*\[av\]"):
        read_audio("a.mp3")


def test_warnings_are_data_until_someone_shows_them():
    with open_bytes(FILES["WAV"][:1044], "a.wav") as file:
        assert (file.rate, file.channels, file.length()) == (8000, 1, 500)
        file.read()
    assert file.warnings == ["a.wav is shorter than its header says; using its first 500 samples."]


@pytest.mark.parametrize("format", [*FILES, "FLAC", "shorten"])
def test_ranges_and_pieces_equal_the_whole(here, monkeypatch, format):
    monkeypatch.setattr(window, "_SPOOL_IN_MEMORY", 20000)
    others = {
        "FLAC": lambda: encoded(SOUND, "FLAC"),
        "shorten": lambda: encode_shorten(SOUND[None]),
    }
    content = FILES.get(format) or others[format]()
    whole = read_audio(content).samples
    (here / "a").write_bytes(content)
    (here / "packed").write_bytes(b"before" + content + b"after" * 9)
    for opened in (
        open_entry("cat a |", allow_pipes=True),
        open_path("packed", offset=6, size=len(content)),
    ):
        with opened as file:
            pieces = [piece.samples for piece in file.pieces(100, size=7001)]
            assert {len(piece) for piece in pieces[:-1]} == {7001}
            np.testing.assert_allclose(np.concatenate(pieces), whole[100:], atol=0.01)
            for start in (30000, 5, 39990, 1 << 40):
                got = file.read(start, start + 999).samples
                np.testing.assert_allclose(got, whole[start : start + 999], atol=0.01)
            assert file.length() == file.duration() * file.rate == len(whole)
            assert not file.warnings


def test_a_cut_caf_needs_no_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "av", None)
    with pytest.warns(FastfeatWarning, match="shorter than its header says"):
        assert_samples(read_audio(FILES["CAF"][:-20001]), SOUND[:-10001])
