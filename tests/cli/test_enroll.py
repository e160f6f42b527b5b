import shutil

import numpy as np
import pytest

from speakerid import Recognizer

DEFAULT = "models/speakers.safetensors"


def test_the_first_speaker_is_usable_at_once_and_can_grow(cli, voices):
    first = cli("enroll", "ada", voices / "ada.wav", "--end", "20")
    assert "Enrolled ada" in first.stdout and "another day" in first.stderr
    cli("verify", "ada", voices / "test/ada/2.wav")
    assert "Added to ada" in cli("enroll", "ada", voices / "ada.wav", "--start", "20").stdout


def test_a_corpus_is_enrolled_with_settings_that_the_model_remembers(cli, voices, tmp_path):
    line = "enroll", "--corpus", voices / "corpus", "--tuner", "grid", "--seed", "7"
    done = cli(*line)
    team = Recognizer.load(tmp_path / DEFAULT)
    assert team.speakers == ["ada", "ben"]
    assert (team.model.settings.tuner, team.model.settings.seed) == ("grid", 7)
    assert "confused with ben" in done.stdout
    assert "gamma" not in done.stdout + done.stderr
    cli(*line, "--model", "again.safetensors")
    assert (tmp_path / "again.safetensors").read_bytes() == (tmp_path / DEFAULT).read_bytes()


def test_a_pattern_finds_the_speaker_and_a_silent_clip_is_no_error(
    cli, voices, tmp_path, write_wav
):
    write_wav(tmp_path / "flat" / "2_ada.wav", np.zeros(16_000))
    shutil.copy(voices / "ada.wav", tmp_path / "flat" / "1_ada.wav")
    done = cli("enroll", "--corpus", "flat", "--pattern", "*_{speaker}.wav")
    assert "Enrolled ada" in done.stdout and "2_ada.wav" in done.stderr


def test_a_bad_file_is_reported_and_the_rest_enrolled(cli, voices, tmp_path):
    (tmp_path / "bad.wav").write_text("not audio")
    done = cli("enroll", "ada", "bad.wav", voices / "ada.wav", "missing.wav", code=2)
    assert done.stderr.index("bad.wav") < done.stderr.index("missing.wav")
    assert Recognizer.load(tmp_path / DEFAULT).speakers == ["ada"]


@pytest.mark.parametrize("samples", [0, 1, 1280, 48_000])
def test_audio_without_speech_changes_nothing(cli, model, tmp_path, write_wav, samples):
    before = model.read_bytes()
    done = cli("enroll", "cy", write_wav(tmp_path / "quiet.wav", np.zeros(samples)), code=2)
    assert "quiet.wav" in done.stderr and done.stdout == ""
    assert model.read_bytes() == before


def test_new_settings_are_not_saved_by_an_enrolment_that_failed(cli, model):
    before = model.read_bytes()
    cli("enroll", "cy", "missing.wav", "--seed", "3", code=2)
    assert model.read_bytes() == before


def test_the_same_audio_is_counted_once_and_belongs_to_one_name(cli, model, voices):
    before = model.read_bytes()
    assert "counted once" in cli("enroll", "ada", voices / "ada.wav").stderr
    refusal = cli("enroll", "cy", voices / "ada.wav", code=2).stderr
    assert "'ada'" in refusal and "'cy'" in refusal
    assert model.read_bytes() == before


@pytest.mark.parametrize("source", ["who.wav", "--mic"])
def test_a_name_in_other_case_is_refused_before_any_audio_is_opened(cli, model, source):
    assert "'ada'" in cli("enroll", "Ada", source, code=2).stderr


def test_train_needs_no_audio_and_keeps_within_the_bounds(cli, model, voices):
    cli("train", "--tuner", "grid", "--c-range", 3, 5, "--gamma-range", 0.7, 0.9, "--step", 0.25)
    team = Recognizer.load(model)
    assert team.model.settings.tuner == "grid"
    assert 2.99 < team.model.tuning.C < 5.01 and 0.69 < team.model.tuning.gamma < 0.91
    assert team.identify(voices / "test/ben/2.wav").speaker == "ben"


@pytest.mark.parametrize("files", ["corpus/ada/*.wav", "corpus/*"])
def test_a_forgotten_name_enrols_nobody(cli, voices, tmp_path, files):
    (message,) = cli("enroll", *voices.glob(files), code=2).stderr.splitlines()
    assert "NAME first" in message
    assert not (tmp_path / DEFAULT).exists()


def test_a_speaker_may_be_called_like_their_folder(cli, voices, tmp_path):
    shutil.copytree(voices / "test" / "ada", tmp_path / "ada")
    assert cli("enroll", "ada", "ada").stdout.startswith("Enrolled ada")
