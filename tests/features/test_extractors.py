import inspect
import os
import pickle
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import fastfeat
from fastfeat import FastfeatWarning, InputError, OptionError
from fastfeat.features.engine import Engine
from support import assert_same_bits, noise


def test_shapes():
    assert fastfeat.fbank(noise(16000), num_mel_bins=80).shape == (98, 80)
    assert fastfeat.spectrogram(noise(16000)).shape == (98, 257)
    mfcc = fastfeat.Mfcc(sample_frequency=22050, snip_edges=False)
    assert (mfcc.dim, mfcc.num_frames(22050)) == (13, 100) == mfcc(noise(22050)).shape[::-1]


@pytest.mark.parametrize("samples", [[], noise(399), noise(399, dtype=np.float32)])
def test_short_audio_gives_no_frames(samples):
    assert fastfeat.mfcc(samples, subtract_mean=True).shape == (0, 13)


@pytest.mark.parametrize("size", [3000, 300_000])
def test_every_kind_of_array_gives_the_same_bits(size):
    samples = noise(size)
    unaligned = np.frombuffer(b"x" + samples.tobytes(), np.int16, offset=1)
    others = [samples.astype(t) for t in (np.float32, np.float64, np.int32, ">i2", ">f4")]
    for other in (*others, samples.tolist(), np.repeat(samples, 2)[::2], unaligned):
        assert_same_bits(
            fastfeat.mfcc(other, snip_edges=False), fastfeat.mfcc(samples, snip_edges=False)
        )


def test_scale_equals_multiplying(speech):
    assert_same_bits(fastfeat.fbank(speech / 32768, scale=32768), fastfeat.fbank(speech))


def test_the_seed_decides_the_dither():
    silence = np.zeros(2000, np.int16)
    assert_same_bits(fastfeat.fbank(silence, seed=5), fastfeat.Fbank(seed=5)(silence))
    assert (fastfeat.fbank(silence, seed=5) != fastfeat.fbank(silence)).all()


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("at", [0, 450, 1000, 1999])
@pytest.mark.parametrize("shift", [10, 40])
def test_a_sample_that_is_not_finite_is_named(bad, at, shift):
    samples = noise(2000, dtype=np.float32)
    samples[at] = bad
    with pytest.raises(InputError, match=f"Sample {at} is (NaN|infinite)"):
        fastfeat.fbank(samples, frame_shift=shift)
    with pytest.raises(InputError, match=f"Utterance 1 of the batch: Sample {at}"):
        fastfeat.Fbank().batch([noise(900), samples])


@pytest.mark.parametrize(
    ("samples", "message"),
    [
        (np.zeros((2, 900)), r"shape \(2, 900\)"),
        (np.zeros(900, complex), "real numbers"),
        (b"RIFF", "read_audio"),
        (noise(900) * 1e25, "overflows"),
    ],
)
def test_unusable_samples(samples, message):
    with pytest.raises(InputError, match=message):
        fastfeat.mfcc(samples)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"num_mel_bin": 3}, "Did you mean `num_mel_bins`"),
        ({"window_type": "povery"}, "Did you mean 'povey'"),
        ({"num_ceps": 24}, "num_mel_bins"),
        ({"num_mel_bins": 2000}, "3 to 1024"),
        ({"num_mel_bins": 23.5}, "whole number"),
        ({"frame_length": 1e9}, "65536"),
        ({"frame_length": 2 * 8209.25 / 16, "round_to_power_of_two": False}, "prime factor"),
        ({"frame_length": 25.07, "round_to_power_of_two": False}, "odd window"),
        ({"frame_shift": 0}, "frame_shift"),
        ({"high_freq": 9000}, "Nyquist"),
        ({"dither": float("nan")}, "finite"),
        ({"snip_edges": "false"}, "true or false"),
        ({"vtln_warp": 0.9, "vtln_low": 10}, "vtln_low"),
        ({"threads": 0}, "threads"),
    ],
)
def test_impossible_options(options, message):
    with pytest.raises(OptionError, match=message):
        fastfeat.mfcc(noise(900), **options)


def test_an_empty_filter_warns_on_every_call():
    for _ in range(2):
        with pytest.warns(FastfeatWarning, match="1 of the mel filters"):
            assert fastfeat.fbank(noise(900), num_mel_bins=128).shape == (4, 128)


def test_another_rate_needs_permission():
    with pytest.raises(InputError, match=r"44100 Hz.*allow_downsample"):
        fastfeat.fbank(noise(9000), sample_rate=44100, allow_upsample=True)
    resampled = fastfeat.resample(noise(300_000), 44100, 16000)
    got = fastfeat.fbank(noise(300_000), sample_rate=44100, allow_downsample=True)
    assert_same_bits(got, fastfeat.fbank(resampled))


def test_a_batch_equals_single_calls():
    batch, mfcc = [noise(size, size) for size in (0, 500, 100_000, 7000)], fastfeat.Mfcc()
    for got, samples in zip(mfcc.batch(iter(batch), threads=4), batch, strict=True):
        assert_same_bits(got, mfcc(samples))


def test_threads_keep_the_noise_on_delta_pitch():
    batch, pitch = [noise(3000, 1), noise(5000, 2)], fastfeat.Pitch(process=True, seed=7)
    for got, samples in zip(pitch.batch(batch, threads=2), batch, strict=True):
        assert_same_bits(got, pitch(samples))


@pytest.mark.parametrize("keyword", [{"seed": 5}, {"scale": 3.0}])
def test_one_keyword_of_a_call_overrides_the_extractors(keyword):
    samples = noise(900)
    assert_same_bits(fastfeat.Fbank()(samples, **keyword), fastfeat.Fbank(**keyword)(samples))


@pytest.mark.parametrize("cls", [fastfeat.Fbank, fastfeat.Plp, fastfeat.Vad, fastfeat.WhisperMel])
def test_the_number_of_threads_reaches_the_core(cls, monkeypatch):
    counts, run = [], Engine.run

    def counting(engine, spans, threads=1):
        counts.append(threads)
        run(engine, spans, threads)

    monkeypatch.setattr(Engine, "run", counting)
    cls(threads=2)(noise(900))
    cls(threads=2)(noise(900), threads=3)
    cls().batch([noise(900)], threads=4)
    assert counts == [2, 3, 4]


@pytest.mark.skipif(not os.path.isdir("/proc/self/task"), reason="needs Linux's list of threads")
def test_a_call_leaves_no_native_thread():
    # In a new process, where no earlier call can have started them. Python's own count of threads
    # would not see the core's.
    code = """if True:
        import os, time, numpy, fastfeat
        mfcc, samples = fastfeat.Mfcc(), numpy.ones(1_000_000, "int16")
        before = set(os.listdir("/proc/self/task"))
        mfcc(samples, threads=4)
        for _ in range(500):  # Linux lists a joined thread for a moment longer.
            if not (left := set(os.listdir("/proc/self/task")) - before):
                break
            time.sleep(0.01)
        print(len(left))
    """
    assert subprocess.check_output([sys.executable, "-c", code]).split() == [b"0"]


def test_extractors_are_immutable_picklable_and_shareable(speech):
    mfcc = fastfeat.Mfcc(num_ceps=7, seed=3)
    for name in ("num_ceps", "anything"):
        with pytest.raises(AttributeError):
            setattr(mfcc, name, 1)
    copy = pickle.loads(pickle.dumps(mfcc))
    assert (copy, hash(copy), repr(copy)) == (mfcc, hash(mfcc), "Mfcc(seed=3, num_ceps=7)")
    with ThreadPoolExecutor(4) as pool:
        for got in pool.map(copy, [speech] * 16):
            assert_same_bits(got, mfcc(speech))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_threads_work_in_a_forked_child(speech):
    wanted = fastfeat.fbank(speech, threads=2)
    if (child := os.fork()) == 0:
        os._exit(int((fastfeat.fbank(speech, threads=2) != wanted).any()))
    assert os.waitpid(child, 0)[1] == 0


@pytest.mark.parametrize("dtype", [np.int16, np.float64])
def test_no_copy_of_a_long_signal_is_made(dtype):
    samples, fbank = noise(8_000_000, dtype=dtype), fastfeat.Fbank()
    tracemalloc.start()
    extra = -fbank(samples).nbytes + tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert extra < 2_000_000


def test_help_shows_the_options():
    for each in (fastfeat.mfcc, fastfeat.Mfcc, fastfeat.reference.mfcc):
        assert inspect.signature(each).parameters["cepstral_lifter"].default == 22
        assert "Constant of the lifter" in each.__doc__


def test_a_config_file_as_people_save_it(tmp_path):
    path = tmp_path / "mfcc.conf"
    path.write_bytes("\ufeff# 注\r\n\r\n\t--Num_Ceps=7 # c\r\n--htk-compat\r--dither=5".encode())
    got = fastfeat.Mfcc.from_config(path, dither=0)
    assert got == fastfeat.Mfcc(num_ceps=7, htk_compat=True, dither=0)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("\u2013dither=0", "typographic dash"),
        ("--window-type=\u201cpovey\u201d", "curly quotes"),
        ("dither=0", "--name=value"),
        ("--num-ceps 13", "--num-ceps=13"),
        ("--dither=0,5", "decimals with a point"),
        ("--dither", "needs a value"),
    ],
)
def test_a_bad_config_line_is_named(tmp_path, line, message):
    (tmp_path / "c").write_text(f"--seed=1\n{line}\n", encoding="utf-8")
    with pytest.raises(OptionError, match=f"c:2: .*{message}"):
        fastfeat.Mfcc.from_config(tmp_path / "c")
