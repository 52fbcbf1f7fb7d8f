"""MFA's models in each of their forms."""

import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pytest

import fastfeat
from fastfeat.align.models import model_files as model_files_module
from fastfeat.align.models.acoustic_model import model_zip, parse_mfa_model, read_acoustic_model
from fastfeat.align.models.model_features import FeatureSettings
from fastfeat.align.models.model_files import unzip_model
from fastfeat.align.models.model_meta import features_of, phones_of, says_adapted
from fastfeat.features.extractors import Pitch
from fastfeat.lexicon.compiled import SilenceOdds
from support import SAMPLE, assert_same_bits, write_files
from support.mfa_models import model_files, write_zip


@pytest.mark.parametrize("inner", [".", "acoustic", "tiny"])
def test_a_folder_is_read_as_its_zip_is(here, inner):
    write_files(here / "model" / inner, **model_files(sat=True))
    zipped = read_acoustic_model(write_zip(here / "model.zip", model_files(sat=True)))
    assert zipped.wants_adaptation
    assert model_zip(read_acoustic_model("model"), "a") == model_zip(zipped, "a")


def test_a_model_that_is_written_reads_back(here):
    odds = {"silence_probability": 0.2, "final_non_silence_correction": 0.01}
    features = {"use_pitch": True, "snip_edges": False, "max_f0": 500, "frame_shift": 12.5}
    model = parse_mfa_model(model_files(pitch_columns=3, features=features, **odds))
    assert model.silence == SilenceOdds(between=0.2, final_speech=0.01)
    assert not model.wants_adaptation
    Path("a.zip").write_bytes(model_zip(model, "a"))
    again = read_acoustic_model("a.zip")
    assert (again.phones, again.silence) == (model.phones, model.silence)
    assert again.features == model.features
    assert_same_bits(*(each.front_end.context.matrix for each in (again, model)))


def test_version_1_has_yaml_and_mfas_defaults():
    files = model_files(lda=False)
    del files["meta.json"]
    files["meta.yaml"] = b"features:\n  num_coefficients: 8\n  fmllr: true\nversion: 2.0.0\n"
    assert parse_mfa_model(files).wants_adaptation
    oldest = {"features": "mfcc+deltas", "version": "0.9.0"}
    mfcc = features_of(oldest, 13).mfcc
    assert (mfcc.snip_edges, mfcc.dither, mfcc.use_energy, mfcc.high_freq) == (True, 0, False, 7800)
    assert says_adapted(oldest)


@pytest.mark.parametrize(
    ("count", "some"),
    [
        (4, {"sil": 1, "spn": 2, "a": 3, "b": 4}),
        (18, {"sil": 1, "sil_S": 5, "spn": 6, "a_B": 11, "a_E": 12, "a_I": 13, "b_S": 18}),
        (23, {"sil": 1, "sp": 6, "spn_B": 12, "a_B": 16}),
    ],
)
def test_without_a_table_phones_are_numbered_as_mfa_does(count, some):
    phones = phones_of({"phones": ["b", "a"]}, None, range(1, count + 1))
    assert some.items() <= phones.ids.items()
    assert phones.position_dependent == (count > 4)


def test_the_phone_mapping_overrules_phones_txt():
    mapping = {"<eps>": 0, "sil": 2, "spn": 1, "#0": 3}
    phones = phones_of({"phone_mapping": mapping}, {"sil": 1, "spn": 2}, {1, 2})
    assert phones.ids == {"sil": 2, "spn": 1}


@pytest.mark.parametrize(
    ("flags", "dim", "voicing", "delta"),
    [
        ({"use_pitch": True}, 15, True, False),
        ({"use_pitch": True, "use_voicing": False}, 14, False, False),
        ({"use_pitch": True, "use_voicing": False}, 15, False, True),
        ({"pitch": True}, 16, True, True),
    ],
)
def test_pitch_follows_the_metadata_and_the_dimension(flags, dim, voicing, delta):
    settings, audio = features_of({"features": flags}, dim), fastfeat.read_audio(SAMPLE)
    wanted = Pitch(process=True, max_f0=800, add_pov_feature=voicing, add_delta_pitch=delta)(audio)
    features = settings.compute(audio)
    centred = settings.normalised(features, None)
    assert centred[:, 13:] == pytest.approx(wanted[: len(centred)], abs=0.15)
    assert abs(centred[:, :13].mean(axis=0)).max() < 0.2 < abs(features[:, :13].mean(axis=0)).max()


@pytest.mark.parametrize(
    ("version", "flags", "is_centred"),
    [
        ("2.0.0rc4.dev19+ged818cb", {}, True),
        ("2.0.6", {}, True),
        ("2.0.0", {"use_voicing": True}, False),  # A later version that ran from its source.
        ("2.1.0", {}, False),
    ],
)
def test_models_before_2_1_take_the_speakers_mean_off_pitch_too(version, flags, is_centred):
    features = {"use_pitch": True, **flags}
    model = parse_mfa_model(model_files(pitch_columns=3, features=features, version=version))
    written = unzip_model(io.BytesIO(model_zip(model, "again")), "again")
    for settings in (model.features, parse_mfa_model(written).features):
        centred = settings.normalised(settings.compute(fastfeat.read_audio(SAMPLE)), None)
        assert (abs(centred[:, -3:].mean(axis=0)).max() < 1e-4) == is_centred


@pytest.mark.parametrize(
    ("meta", "first"),
    [
        ({"version": "2.0.0b8"}, "sil sp spn AA1 B"),
        ({"version": "2.0.0b9"}, "noi sil spn AA1 B"),
        ({"version": "2.0.0rc3.dev2"}, "noi sil spn AA1 B"),
        ({"version": "2.0.0rc1", "phone_set_type": "ARPA"}, "noi sil spn AA AA1 B"),
        ({"version": "2.0.0rc10", "phone_set_type": "ARPA"}, "sil spn AA1 B"),
    ],
)
def test_the_previews_of_2_0_number_their_phones_in_other_ways(meta, first):
    names = first.split()
    phones = phones_of({"phones": ["B", "AA1"], **meta}, None, range(1, len(names) + 1))
    assert list(phones.ids) == names


@pytest.mark.parametrize("pitch", [None, Pitch(process=True, allow_downsample=True)])
def test_features_are_the_same_from_pieces(pitch):
    samples, settings = fastfeat.read_audio(SAMPLE).samples, FeatureSettings(pitch=pitch)
    pieces = [fastfeat.Audio(piece, 22050) for piece in np.array_split(samples, 3)]
    whole = settings.compute(fastfeat.Audio(samples, 22050))
    assert_same_bits(settings.compute_in_pieces(pieces, 22050), whole)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"tree": None}, "no tree"),
        ({"final.mdl": None}, "0 files named final.mdl"),
        ({"final.mdl": b"\0B<Trans"}, "final.mdl: .* cut short"),
        ({"phones.txt": None}, "no phones.txt"),
        ({"meta.json": b"{"}, "meta.json cannot be read"),
        ({"meta.json": b"{}"}, "dimension 13"),
        ({"meta.json": json.dumps({"features": {"frame_shift": []}}).encode()}, "frame_shift"),
        ({"meta.json": None, "meta.yaml": b"!!python/object/apply:os.mkdir [x]"}, "meta.yaml"),
    ],
)
def test_a_faulty_model_is_refused_with_the_cause(here, change, message):
    files = {name: data for name, data in (model_files() | change).items() if data}
    with pytest.raises(fastfeat.InputError, match=f"model.zip.*{message}"):
        read_acoustic_model(write_zip(here / "model.zip", files))
    assert [path.name for path in here.iterdir()] == ["model.zip"]


def test_a_zip_is_never_unpacked_and_has_a_size_limit(here, monkeypatch):
    (here / "inner").mkdir()
    monkeypatch.chdir(here / "inner")
    path = write_zip(Path("model.zip"), model_files() | {"../../escaped": b"x"})
    read_acoustic_model(path)
    assert [each.name for each in here.rglob("*")] == ["inner", "model.zip"]
    with pytest.raises(fastfeat.InputError, match="cut short"):
        model_files_module.unzip_model(io.BytesIO(path.read_bytes()[:-30]), "model.zip")
    with zipfile.ZipFile("bzip.zip", "w", zipfile.ZIP_BZIP2) as archive:
        archive.writestr("final.mdl", b"x")
    with pytest.raises(fastfeat.InputError, match="unusual compression"):
        read_acoustic_model("bzip.zip")
    monkeypatch.setattr(model_files_module, "MAX_MODEL_BYTES", 1000)
    with pytest.raises(fastfeat.InputError, match="over the limit"):
        read_acoustic_model(path)


def test_features_are_rounded_as_in_a_compressed_archive(here):
    def stored(features):
        with fastfeat.write_table("ark:a.ark", compress=True) as table:
            table["a"] = features
        return dict(fastfeat.read_table("ark:a.ark"))["a"]

    settings, audio = FeatureSettings(), fastfeat.read_audio(SAMPLE)
    hiss = np.random.default_rng(0).normal(0, 2, len(audio.samples))  # Or its zeros are filled in.
    audio = fastfeat.Audio(audio.samples + hiss, audio.sample_rate)
    assert_same_bits(settings.compute(audio), stored(settings.mfcc(audio)))


@pytest.mark.parametrize("use_energy", [False, True])
@pytest.mark.parametrize(("level", "is_filled"), [(0, True), (0.4, True), (1.5, False)])
def test_only_digital_silence_is_filled_in(use_energy, level, is_filled):
    settings = features_of({"features": {"use_energy": use_energy}}, 13)
    noise = np.random.default_rng(0).normal(0, np.repeat([level, 30, 3000], 16000)).round()
    energy = settings.compute(fastfeat.Audio(noise, 16000))[:, 0]
    assert (energy[:90].mean() > 0.8 * energy[110:190].mean()) == is_filled
