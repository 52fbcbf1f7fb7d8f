"""What `train_aligner` takes, what it reports and refuses, and which files it touches."""

import json
import os
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
import soundfile

import fastfeat
from fastfeat.align.models.acoustic_model import read_acoustic_model
from fastfeat.align.models.model_features import FeatureSettings
from fastfeat.corpus.runner import Runner
from fastfeat.corpus.sources import read_corpus
from fastfeat.corpus.sources.settings import SourceOptions
from fastfeat.io import packed
from fastfeat.lexicon.dictionary import Pronunciation
from fastfeat.training import anchors, features
from fastfeat.training.checkpoint import load_checkpoint
from fastfeat.training.data import TrainingInputs, prepare_data
from fastfeat.training.features import Workspace
from fastfeat.training.long_recordings import sentences_at_ends
from fastfeat.training.vocabulary import noise_phone, spelled_out
from support import cli, editing, lines, write_files
from support.corpora import tar_bytes
from support.toy_speech import DICTIONARY, RATE, make_toy_corpus, mean_word_error

RELEASED = Path(__file__).parents[1] / "data/released/0.2.0/corpus"

pytestmark = pytest.mark.filterwarnings("ignore:The corpus has only:fastfeat.FastfeatWarning")


def train(dictionary="words.txt", model="toy.zip", **options):
    return fastfeat.train_aligner("corpus", dictionary, model, nj=1, **options)


def test_the_command_goes_from_letters_to_textgrids(small, here):
    said = cli("train-aligner", "--graphemes", "corpus", "toy.zip", "--textgrids", "out").stderr
    assert "monophones: iteration 12 of 12, log-likelihood -" in said
    assert "Five minutes give a better model" in said
    assert f"out: {len(small)} files aligned, 0 failed" in said
    assert mean_word_error(here / "out", small) < 0.03
    assert any(line.startswith("kumi\t1.0\t") for line in lines("toy.dict"))


@pytest.mark.parametrize(
    ("word", "phones"),
    [("don't", "d o n t"), ("ɛ́na", "ɛ́ n a"), ("की", "क ी"), ("b52", None), ("§", None)],
)
def test_a_word_is_spelled_with_its_letters(word, phones):
    spelled = spelled_out(word)
    assert (spelled and " ".join(spelled.phones)) == phones
    assert spelled_out(word, allowed={"n", "a"}) is None


def test_bad_input_is_reported_before_training_and_fails_alone(small, here):
    first, second, third, fourth = sorted(here.glob("corpus/s0/*.lab"))[:4]
    make_toy_corpus(here / "corpus/more", 15, seed=1, sizes=[1])
    first.write_text(first.read_text().replace(" ", " Zork, ", 1))
    second.write_text("kumi " * 200)
    third.write_text("...")
    fourth.with_suffix(".wav").write_bytes(b"not audio")
    (here / "words.txt").write_text(DICTIONARY + "rare q a\n")
    early = []
    with pytest.warns(fastfeat.FastfeatWarning) as caught:
        report = train(progress=lambda _: early.append(len(caught)))
    said = " ".join(str(each.message) for each in caught[: early[0]])
    for part in ("zork (1)", "q (0)", "800 phones do not fit", third.stem, "cannot be read"):
        assert part in said
    assert (report.unknown_words, report.rare_phones) == ({"zork": 1}, {"q": 0})
    assert len(report.left_out) == 3
    assert lines("toy.unknown_words.txt") == ["zork 1"]


def test_a_dictionarys_own_phone_for_unknown_words_learns_from_real_words(small, here):
    (here / "words.txt").write_text(DICTIONARY + "<UNK> SPN\n<SPOKEN_NOISE> SPN\n")
    report = train()
    model = read_acoustic_model(report.model)
    pdfs = model.gmm.transitions.pdfs_of([model.phones.ids["SPN"]])
    assert (model.phones.noise, report.rare_phones) == ("SPN", {})
    mixtures = model.gmm.mixtures
    assert len(set(mixtures.means[mixtures.first_gaussians[pdfs], 0])) == len(pdfs)
    shared = {"<unk>": [Pronunciation(("a",))], "ma": [Pronunciation(("m", "a"))]}
    assert noise_phone(shared) == "spn"


def test_digital_silence_and_constant_audio_leave_the_model_finite(small, here):
    for path in here.glob("corpus/*/*.wav"):
        samples = soundfile.read(path, dtype="int16")[0]
        soundfile.write(path, np.pad(samples, RATE // 2) * (path.parent.name != "s1"), RATE)
    with pytest.warns(fastfeat.FastfeatWarning):
        mixtures = read_acoustic_model(train().model).gmm.mixtures
    assert np.isfinite(mixtures.means).all()
    assert mixtures.variances.min() >= 0.999e-3


def test_ten_seconds_give_a_message_and_leave_nothing(here):
    (here / "words.txt").write_text(DICTIONARY)
    make_toy_corpus(here / "corpus", 10)
    said = cli("train-aligner", "corpus", "words.txt", "toy.zip", status=1).stderr
    assert "Training needs at least 30 s" in said
    assert "--adapt" in said
    assert sorted(os.listdir()) == ["corpus", "words.txt"]


@pytest.mark.parametrize(
    ("options", "dictionary", "message"),
    [
        ({"model": "words.txt"}, DICTIONARY, "ends in .zip"),
        ({"dictionary": None}, DICTIONARY, "Pass a dictionary"),
        ({"stop_after": "triphone"}, DICTIONARY, "Did you mean 'triphones'"),
        ({"stop_after": "sat", "adapt": "old.zip"}, DICTIONARY, "one stage"),
        ({"adapt": "corpus"}, DICTIONARY, "MFA's format"),
        ({}, "ami a m i\n", "have no pronunciation"),
        ({}, DICTIONARY + "x <eps>\n", "reserve those names"),
        ({}, DICTIONARY + "".join(f"w{n} p{n}\n" for n in range(1000)), "the limit is 1000"),
    ],
    ids=range(8),
)
def test_what_cannot_work_is_refused(small, here, options, dictionary, message):
    (here / "words.txt").write_text(dictionary)
    with pytest.raises(fastfeat.FastfeatError, match=message):
        train(**options)


def test_a_dictionary_with_the_models_name_is_not_overwritten(small, here):
    os.rename("words.txt", "toy.dict")
    for _ in range(2):
        report = train("toy.dict", stop_after="monophones")
    assert (here / "toy.dict").read_text() == DICTIONARY
    assert (report.stages, report.dictionary.name) == (["monophones"], "toy.trained.dict")
    learned = report.dictionary.read_bytes()
    assert train(report.dictionary).dictionary.name == "toy.trained2.dict"
    assert report.dictionary.read_bytes() == learned


def test_retraining_keeps_its_dictionary_when_the_usual_name_is_free_again(small, here):
    os.rename("words.txt", "toy.dict")
    used = train("toy.dict", stop_after="monophones").dictionary
    os.remove("toy.dict")
    learned = used.read_bytes()
    assert train(used).dictionary.name == "toy.dict"
    assert used.read_bytes() == learned


def test_the_model_that_is_adapted_is_not_replaced(small, here):
    model = train().model.read_bytes()
    with pytest.raises(fastfeat.OptionError, match="is an input"):
        train(adapt="toy.zip")
    assert (here / "toy.zip").read_bytes() == model


def test_a_model_is_not_replaced_after_much_of_its_audio_has_gone(here):
    (here / "words.txt").write_text(DICTIONARY)
    names = make_toy_corpus(here / "audio", 60, sizes=[1])
    rows = (f"audio/s0/{name}.wav,{lines(f'audio/s0/{name}.lab')[0]}\n" for name in names)
    (here / "list.csv").write_text("audio,text\n" + "".join(rows))
    model = fastfeat.train_aligner("list.csv", "words.txt", "toy.zip", nj=1).model.read_bytes()
    for name in list(names)[::3]:
        os.remove(f"audio/s0/{name}.wav")
    with pytest.warns(fastfeat.FastfeatWarning), pytest.raises(fastfeat.InputError, match="kept"):
        fastfeat.train_aligner("list.csv", "words.txt", "toy.zip", nj=1)
    assert (here / "toy.zip").read_bytes() == model


def test_a_file_that_is_cut_short_is_left_out(small, here):
    path = sorted(here.glob("corpus/s0/*.wav"))[0]
    path.write_bytes(path.read_bytes()[:-4000])
    with pytest.warns(fastfeat.FastfeatWarning, match="cannot be read"):
        report = train()
    ((key, cause),) = report.left_out.items()
    assert key.endswith(path.stem)
    assert "cut short" in cause


def test_an_unknown_word_is_trained_with_the_guess_that_its_audio_fits(small, here):
    listed = [line for line in DICTIONARY.splitlines() if not line.startswith("kumi")]
    (here / "words.txt").write_text("\n".join(listed))
    with pytest.warns(fastfeat.FastfeatWarning, match="1 have guessed"):
        report = train()
    assert lines(report.guessed_dictionary) == ["kumi\tk u m i"]
    assert "kumi" not in report.dictionary.read_text()


def test_the_model_holds_its_dictionary(small, here):
    report = train()
    with zipfile.ZipFile(report.model) as archive:
        assert archive.read("model/dictionary/default.dict") == report.dictionary.read_bytes()
    report.dictionary.unlink()
    fastfeat.align_corpus("corpus", "toy.zip", "out", nj=1)
    assert mean_word_error(here / "out", small) < 0.02
    cli("train-aligner", "--adapt=toy.zip", "corpus", "adapted.zip")
    assert any(line.startswith("kumi\t") for line in lines("adapted.dict"))


@pytest.mark.parametrize(("seconds", "resumed_after"), [(35, "monophones"), (45, None)])
def test_a_checkpoint_of_0_2_0_serves_its_own_corpus(here, seconds, resumed_after, recwarn):
    shutil.copytree(RELEASED / "killed", here, dirs_exist_ok=True)
    make_toy_corpus(here / "corpus", seconds)
    before = load_checkpoint(here / ".fastfeat/train-model").read_model()
    report = train(RELEASED / "toy.dict", "model.zip")
    assert report.resumed_after == resumed_after
    after = read_acoustic_model(report.model)
    assert (after.features == before.features) == bool(resumed_after)
    assert np.array_equal(after.gmm.mixtures.means, before.gmm.mixtures.means) == bool(
        resumed_after
    )
    assert any("starts again" in str(each.message) for each in recwarn) != bool(resumed_after)


def kill_after_monophones():
    def die(progress):
        if progress.stage != "monophones":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(progress=die)
    return ".fastfeat/train-toy/checkpoint.zip"


def test_a_checkpoint_serves_only_the_same_inputs(small, here):
    checkpoint = here / kill_after_monophones()
    kept = checkpoint.read_bytes()
    assert train().resumed_after == "monophones"

    def starts_again(content, cause):
        checkpoint.parent.mkdir()
        checkpoint.write_bytes(content)
        with pytest.warns(fastfeat.FastfeatWarning, match=f"{cause}.*starts again"):
            return train(stop_after="monophones").resumed_after is None

    assert starts_again(kept[:-30], "damaged")
    path = next(here.glob("corpus/*/*.wav"))
    soundfile.write(path, soundfile.read(path)[0] / 2, RATE)
    assert starts_again(kept, "other inputs")


def test_a_checkpoint_of_a_later_version_is_kept(small, here):
    (folder := here / ".fastfeat/train-toy").mkdir(parents=True)
    with zipfile.ZipFile(folder / "checkpoint.zip", "w") as archive:
        archive.writestr("record.json", json.dumps({"version": 3}))
    with pytest.raises(fastfeat.InputError, match="later fastfeat"):
        train()
    assert os.listdir(folder) == ["checkpoint.zip"]


def test_one_long_recording_at_an_uneven_pace_is_cut_into_sentences(here, monkeypatch):
    (here / "words.txt").write_text(DICTIONARY)
    ((name, times),) = make_toy_corpus(here / "corpus", 1, sizes=[1], words_each=90).items()
    path = here / f"corpus/s0/{name}.wav"
    samples, wait = soundfile.read(path, dtype="int16")[0], 8
    room = np.random.default_rng(0).normal(0, 300, wait * RATE).astype(np.int16)
    soundfile.write(path, np.concatenate([room, samples]), RATE)
    first_sentences = []

    def recorded(*arguments):
        first_sentences.extend(sentences_at_ends(*arguments))
        return first_sentences

    monkeypatch.setattr("fastfeat.training.pipeline.sentences_at_ends", recorded)
    assert train(textgrids="out").utterances > 3
    words = np.array(path.with_suffix(".lab").read_text().split())
    middles = 100 * (np.mean(times, axis=1) + wait)
    assert sum(each.frames for each in first_sentences) > 100 * len(samples) / RATE
    for each in first_sentences:
        first = each.stored.offset // (4 * each.stored.dim)
        is_inside = (first <= middles) & (middles < first + each.frames)
        assert each.words == words[is_inside].tolist()
    assert mean_word_error(here / "out", {name: np.add(times, wait)}) < 0.03


def test_a_long_recording_with_other_words_gives_a_message_and_no_model(here, monkeypatch):
    monkeypatch.setattr(anchors, "_PACES", [1])
    monkeypatch.setattr(anchors, "_FIRST_SHARES", [0.1])
    (here / "words.txt").write_text(DICTIONARY)
    (name,) = make_toy_corpus(here / "corpus", 1, sizes=[1], words_each=100)
    path = here / f"corpus/s0/{name}.lab"
    path.write_text(" ".join(np.random.default_rng(0).permutation(path.read_text().split())))
    with pytest.raises(fastfeat.InputError, match="cannot be found in the long recordings"):
        train()
    assert not (here / "toy.zip").exists()


def test_tightly_cut_clips_give_a_model_that_knows_pauses(small, here):
    os.rename("corpus", "sentences")
    seconds = 0
    for name, times in make_toy_corpus(here / "whole", 55, seed=1).items():
        path = next(here.glob(f"whole/*/{name}.wav"))
        samples, words = soundfile.read(path)[0], path.with_suffix(".lab").read_text().split()
        (folder := here / "corpus" / path.parent.name).mkdir(parents=True, exist_ok=True)
        for number, (word, (start, end)) in enumerate(zip(words, times, strict=True)):
            clip = samples[int(start * RATE) : int(end * RATE)]
            soundfile.write(folder / f"{name}_{number}.wav", clip, RATE)
            (folder / f"{name}_{number}.lab").write_text(word)
            seconds += end - start
    report = train()
    assert report.seconds == pytest.approx(seconds, rel=0.05)
    assert read_acoustic_model(report.model).silence.initial == pytest.approx(0.5, abs=0.15)
    fastfeat.align_corpus("sentences", report.dictionary, report.model, "out", nj=1)
    assert mean_word_error(here / "out", small) < 0.03


def test_slow_features_are_told_of(small, monkeypatch):
    monkeypatch.setattr(features, "_UNTOLD_SECONDS", 0)
    told = []
    train(progress=told.append, stop_after="monophones")
    *_, last = (each for each in told if each.stage == "features")
    assert told[0].stage == "features"
    assert (last.iteration, last.seconds_left) == (last.iterations, 0)


def test_one_extra_dictionary_need_not_be_in_a_list(small, here):
    (here / "more.txt").write_text("mia m i a\n")
    report = train(extra_dictionaries="more.txt", stop_after="monophones")
    assert "mia\tm i a" in lines(report.dictionary)


def test_a_checkpoint_does_not_serve_another_dictionary(small, here):
    kill_after_monophones()
    (here / "words.txt").write_text(DICTIONARY + "ami a m a\n")
    with pytest.warns(fastfeat.FastfeatWarning, match="other inputs"):
        assert train().resumed_after is None


def test_a_run_that_was_killed_as_it_ended_keeps_what_it_had_learned(small, here, monkeypatch):
    whole = train(model="whole.zip").dictionary.read_bytes()
    with monkeypatch.context() as patch:
        patch.setattr("fastfeat.training.train._publish", None)
        with pytest.raises(TypeError):
            train()
    report = train()
    assert (report.resumed_after, report.dictionary.read_bytes()) == ("probabilities", whole)


def test_a_louder_speaker_gives_the_same_features(small, here):
    shutil.copytree("corpus/s0", "corpus/loud")
    for path in here.glob("corpus/loud/*.wav"):
        soundfile.write(path, soundfile.read(path)[0] * 3, RATE)
    corpus = read_corpus("corpus", SourceOptions(), for_kaldi=False)
    inputs = TrainingInputs(corpus, None, True, None, None)
    data = prepare_data(inputs, FeatureSettings(), Workspace(here, Runner(1, None, None), None))
    soft, loud = (each.features() for each in data.utterances if each.key.endswith("s0_000"))
    assert abs(soft - loud).mean(axis=0).max() < 1


def test_commands_in_a_data_directory_run_only_with_permission(small, here):
    paths = sorted(here.glob("corpus/*/*.wav"))
    write_files(
        here / "data",
        wav="".join(f"{path.stem} cat {path} | cat |\n" for path in paths),
        text="".join(f"{path.stem} {lines(path.with_suffix('.lab'))[0]}\n" for path in paths),
        utt2spk="".join(f"{path.stem} {path.parent.name}\n" for path in paths),
    )
    command = ["train-aligner", "data", "words.txt", "toy.zip"]
    assert "--allow-pipes" in cli(*command, status=1).stderr
    assert not (here / "toy.zip").exists()
    assert f"learned from {len(paths)} utterances" in cli(*command, "--allow-pipes").stderr


def test_speakers_in_one_folder_are_told_apart(small, here):
    os.mkdir("mixed")
    for path in here.glob("corpus/s[02]/*.wav"):
        gain = 1 if path.parent.name == "s0" else 0.03
        for copy in "ab":
            soundfile.write(f"mixed/{copy}{path.name}", soundfile.read(path)[0] * gain, RATE)
            shutil.copy(path.with_suffix(".lab"), f"mixed/{copy}{path.stem}.lab")
    inputs = TrainingInputs(read_corpus("mixed", SourceOptions()), None, True, None, None)
    data = prepare_data(inputs, FeatureSettings(), Workspace(here, Runner(1, None, None), None))
    groups = {(each.speaker, "s0_" in each.key) for each in data.utterances}
    assert len(groups) == len({speaker for speaker, _ in groups}) < 5


def test_words_in_parentheses_that_are_not_said_cost_nothing(here):
    (here / "words.txt").write_text(DICTIONARY)
    names = make_toy_corpus(here / "corpus", 60, sizes=[1])
    for name in list(names)[::5]:
        path = here / f"corpus/s0/{name}.lab"
        path.write_text(f"{path.read_text()} (kumi sak ukam sima)")
    assert not train().left_out


def test_a_transcript_that_changes_during_a_run_stops_it(small):
    progress = editing(next(Path("corpus").rglob("*.lab")))
    with pytest.raises(fastfeat.FileError, match="lab changed during the run"):
        fastfeat.train_aligner(
            "corpus", "words.txt", "m.zip", stop_after="monophones", nj=1, progress=progress
        )
    assert not Path("m.zip").exists()


@pytest.mark.filterwarnings("ignore::fastfeat.FastfeatWarning")
@pytest.mark.parametrize("pads", [False, True])
def test_a_gzipped_tar_is_read_once_and_gives_the_model_of_a_plain_one(
    small, here, monkeypatch, pads
):
    members = {f"{path.parent.name}/{path.name}": path for path in here.glob("corpus/*/*")}
    members = {name.replace(".lab", ".txt"): members[name].read_bytes() for name in sorted(members)}
    members |= {"s0/junk.wav": b"junk", "s0/junk.txt": b"kumi"}
    soundfile.write("empty.wav", np.zeros(0), RATE)
    members |= {"s0/empty.wav": Path("empty.wav").read_bytes(), "s0/empty.txt": b"kumi"}
    Path("a.tar").write_bytes(tar_bytes(members))
    Path("a.tgz").write_bytes(tar_bytes(members, "w:gz"))
    # Either three clips in four are tight, or one in four.
    monkeypatch.setattr(features, "_is_tight", lambda each: (len(each) % 4 > 0) == pads)
    seen, real = [], packed.decompressed
    monkeypatch.setattr(packed, "decompressed", lambda *a: seen.append(a[1]) or real(*a))
    plain, streamed = (
        fastfeat.train_aligner(name, "words.txt", f"{name}.zip", nj=1, stop_after="monophones")
        for name in ("a.tar", "a.tgz")
    )
    assert seen.count("gzip") == 1
    assert streamed.model.read_bytes() == plain.model.read_bytes()
    assert streamed.left_out.keys() == plain.left_out.keys()
    assert len(streamed.left_out) >= 2
    assert not list(here.rglob("*.features"))
