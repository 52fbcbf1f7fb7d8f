"""The core equals the numpy reference bit for bit."""

import os
import random
import subprocess
import sys
import warnings

import numpy as np
import pytest

import fastfeat
from fastfeat.features.engine import Engine
from fastfeat.features.plan import Energy, Log, Plan
from fastfeat.reference import stages
from support import assert_same_bits, noise
from support.options import random_options, random_pitch_options, random_processing_options

ISAS = ["baseline", "avx2", "avx512"]


@pytest.mark.parametrize("seed", range(60))
def test_random_options(seed):
    rng = random.Random(seed)
    kind, rate = rng.choice(["fbank", "mfcc", "spectrogram"]), rng.choice([8000, 16000, 22050])
    options = random_options(rng, kind, rate)
    options |= {"dither": rng.choice([0, 1, 0.1]), "seed": rng.getrandbits(64)}
    options |= {"scale": rng.choice([None, 32768, 0.3])}
    if kind == "fbank":
        options["use_log_fbank"] = rng.random() < 0.7
    if kind == "spectrogram":
        options["return_raw_fft"] = rng.random() < 0.5
    if rng.random() < 0.2:
        options |= {"sample_rate": 11025, "allow_upsample": True, "allow_downsample": True}
    size = rng.choice([rng.randrange(600), rng.randrange(6000), rng.randrange(60000)])
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*mel filters empty")
        for samples in (noise(size, seed), noise(size, seed, np.float32)):
            wanted = getattr(fastfeat.reference, kind)(samples, **options)
            for threads in (1, 3):
                got = getattr(fastfeat, kind)(samples, threads=threads, **options)
                assert_same_bits(got, wanted, options)


@pytest.mark.parametrize(
    "size", [*range(1, 37), 48, 49, 60, 100, 121, 128, 240, 400, 480, 551, 1102, 1200, 2048]
)
def test_random_plans_of_every_fft_size(size):
    rng, arrays = random.Random(size), np.random.default_rng(size)
    bins, shift, bands = size // 2 + 1, rng.randint(1, size + 3), rng.randint(1, 9)
    plan = Plan(
        shift=shift,
        offset=rng.randint(-size, 2),
        slack=rng.randint(0, 2 * size),
        edges=rng.choice(["zeros", "symmetric", "reflect"]),
        signal_preemphasis=rng.choice([0, 0.9]),
        remove_dc=rng.random() < 0.5,
        preemphasis=rng.choice([0, 0.97]),
        window=arrays.random(rng.randint((size + 2) // 3, size)),
        fft_size=size,
        spectrum=rng.choice(["power", "magnitude"]),
        filterbank=arrays.random((bands, bins)) * (arrays.random((bands, bins)) < 0.5),
        log=rng.choice([None, Log(1e-3, 1e-30, 0.5, 4.3, -2)]),
        output=rng.choice([None, arrays.normal(size=(5, bands))]),
        energy=rng.choice([None, Energy(True, 1, 0), Energy(False, 1e-9, 0)]),
    )
    for length in (1, 2, size, 21 * shift):
        signal = noise(length, size, np.float32)
        wanted = stages.run(plan, signal)
        assert_same_bits(Engine(plan).compute(signal), wanted)
        assert_same_bits(Engine(plan).compute(signal, transposed=True).T, wanted)


@pytest.mark.parametrize("size", [48, 240, 400, 1200])
def test_the_transform_without_twiddles_is_a_dft(size):
    plan = Plan(shift=size // 2, slack=-size // 2, window=np.hanning(size - 8), fft_size=size)
    signal = noise(20 * size, size, np.float32)
    frames = np.lib.stride_tricks.sliding_window_view(signal, size - 8)[:: plan.shift]
    wanted = np.abs(np.fft.rfft(frames * plan.window.astype(float), size)) ** 2
    np.testing.assert_allclose(Engine(plan).compute(signal), wanted, atol=1e-5 * wanted.mean())


@pytest.mark.parametrize(
    "options", [{}, {"seed": 5, "scale": 0.5}, {"subtract_mean": True}], ids=str
)
def test_the_short_way_for_int16_gives_what_the_long_way_does(options):
    fbank, samples = fastfeat.Fbank(**options), noise(9000)
    for each in (samples, samples[::2], samples[:100], samples[:, None]):
        assert_same_bits(fbank(each), fastfeat.reference.fbank(each, **options))
    with pytest.raises(fastfeat.InputError, match=r"overflow|too large"):
        fastfeat.Fbank(scale=1e20)(samples)


def test_silence_and_full_scale():
    for samples in (np.zeros(2000, np.int16), np.tile(np.int16([-32768, 32767]), 1000)):
        for kind in ("mfcc", "plp", "vad"):
            wanted = getattr(fastfeat.reference, kind)(samples, dither=0)
            assert_same_bits(getattr(fastfeat, kind)(samples, dither=0), wanted)
        assert_same_bits(fastfeat.pitch(samples), fastfeat.reference.pitch(samples))


@pytest.mark.filterwarnings("ignore:.*mel filters empty")
@pytest.mark.parametrize("kind", ["plp", "vad"])
@pytest.mark.parametrize("seed", range(10))
def test_random_plp_and_vad(speech, kind, seed):
    rng = random.Random(seed)
    options = random_options(rng, kind) | {"dither": rng.choice([0, 1]), "seed": seed}
    samples = speech[: rng.choice([rng.randrange(900), rng.randrange(30000)])]
    wanted = getattr(fastfeat.reference, kind)(samples, **options)
    assert_same_bits(getattr(fastfeat, kind)(samples, **options), wanted, options)


@pytest.mark.parametrize("seed", range(24))
def test_random_pitch(speech, seed):
    rng = random.Random(seed)
    options = random_pitch_options(rng, rng.choice([16000, 8000, 22050]))
    options |= {"scale": rng.choice([1, 0.3]), "penalty_factor": rng.choice([0.1, 0.1, 1e-5, 0])}
    if rng.random() < 0.2:
        options |= {"sample_rate": 11025, "allow_upsample": True, "allow_downsample": True}
    size = rng.choice([rng.randrange(1200), rng.randrange(9000), rng.randrange(20000)])
    samples = rng.choice([speech[2000:][:size], noise(size, seed, np.float64)])
    raw = fastfeat.pitch(samples, **options)
    assert_same_bits(raw, fastfeat.reference.pitch(samples, **options), options)

    processing = random_processing_options(rng)
    processing |= {"delta_pitch_noise_stddev": rng.choice([0, 0.005]), "seed": rng.getrandbits(64)}
    wanted = fastfeat.reference.process_pitch(raw, **processing)
    assert_same_bits(fastfeat.process_pitch(raw, **processing), wanted, processing)
    assert_same_bits(fastfeat.pitch(samples, process=True, **options, **processing), wanted)


def test_pitch_across_a_long_silence():
    # The best path glides from one tone to the other, which shows only when the second is heard:
    # by then the core has let go of the frames where the glide starts.
    low, high = (np.sin(np.arange(4000) * step) * 9000 for step in (0.05, 0.13))
    samples = np.concatenate([low, np.zeros(16000 * 6), high]).astype(np.int16)
    options = {"delta_pitch": 0.002, "min_f0": 120}
    wanted = fastfeat.reference.pitch(samples, **options)
    assert np.count_nonzero(np.diff(wanted[:, 1])) > 400
    assert_same_bits(fastfeat.pitch(samples, **options), wanted)


def python(*words, isa=""):
    env = {**os.environ, "FASTFEAT_ISA": isa}
    return subprocess.run([sys.executable, *words], env=env, capture_output=True, text=True)


def test_every_instruction_set_that_this_cpu_has():
    best = python("-c", "import fastfeat; print(fastfeat.isa())").stdout.strip()
    for isa in ISAS:
        said = python("-c", "import fastfeat; print(fastfeat.isa())", isa=isa)
        if ISAS.index(isa) > ISAS.index(best):
            assert f"OptionError: FASTFEAT_ISA is '{isa}', which this CPU cannot run" in said.stderr
        elif isa != fastfeat.isa():
            assert said.stdout.strip() == isa
            done = python("-m", "pytest", "-q", __file__, "-k", "random or silence", isa=isa)
            assert done.returncode == 0, done.stdout


def test_the_reference_never_loads_the_core():
    code = "import sys, fastfeat; fastfeat.reference.mfcc([5] * 900); print(*sys.modules)"
    loaded = python("-c", code).stdout.split()
    assert "fastfeat.reference" in loaded
    assert "fastfeat._core" not in loaded


@pytest.mark.parametrize("samples_a_frame", [392, 400, 404, 512, 520, 1024])
@pytest.mark.parametrize("shift", [8, 160, 164])
def test_loud_int16_frames_that_overlap(samples_a_frame, shift):
    """Their sums are the first to round, so the order of the additions shows."""
    samples = np.random.default_rng(0).integers(32700, 32768, 9000).astype(np.int16)
    options = {"frame_length": samples_a_frame / 16, "frame_shift": shift / 16, "dither": 0}
    wanted = fastfeat.reference.fbank(samples, num_mel_bins=37, **options)
    assert_same_bits(fastfeat.fbank(samples, num_mel_bins=37, **options), wanted)
