"""One team under several threads, and streams that follow a model file."""

import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from speakerid import Recognizer
from speakerid.audio import read
from speakerid.errors import ModelError
from speakerid.recognition import store
from speakerid.units import RATE


def named(decisions):
    return {decision.speaker for decision in decisions if decision}


@pytest.fixture(scope="module")
def moved(data, voices, tmp_path_factory):
    """A neural model of ada, and the place to which its encoder has since moved."""
    folder = tmp_path_factory.mktemp("moved")
    encoder = data / "models/campplus.onnx"
    team = Recognizer(features="neural", encoder=encoder)
    team.enroll("ada", voices / "ada.wav", end=6)
    gone = {**team.model.front_end, "encoder": str(folder / "gone.onnx")}
    store.write(folder / "team", replace(team.model, front_end=gone))
    return folder / "team", encoder


def test_threads_that_enrol_at_once_lose_nobody(people, data):
    team, names = Recognizer(features="mfcc"), list(people)[:4]
    together = threading.Barrier(len(names))

    def enroll(name):
        together.wait()
        team.enroll(name, data / "librispeech/enroll" / name)

    with ThreadPoolExecutor(len(names)) as pool:
        list(pool.map(enroll, names))
    assert team.speakers == names


def test_verify_answers_for_its_name_while_the_labels_shift(team, voices):
    samples = read(voices / "who.wav")

    class Renaming:
        def __array__(self, dtype=None, copy=None):
            team.rename("ben", "abe")
            return samples

    assert team.verify("ada", Renaming(), RATE).speaker == "ada"
    assert team.speakers == ["abe", "ada"]


def test_following_a_file_leaves_the_recognizer_as_it_is(team, demo_model, voices):
    team.enroll("cy", voices / "test/stranger")
    assert named(team.stream([read(voices / "who.wav")], follow=demo_model)) == {"ada"}
    assert team.speakers == ["ada", "ben", "cy"]


def test_a_stream_takes_up_changes_to_its_own_team(team, voices):
    def blocks():
        yield read(voices / "who.wav")
        team.rename("ada", "zed")
        yield read(voices / "who.wav")

    assert named(team.stream(blocks())) == {"ada", "zed"}


def test_a_stream_keeps_a_moved_encoder(moved, voices):
    path, encoder = moved
    team = Recognizer.load(path, encoder=encoder)
    assert named(team.stream([read(voices / "who.wav")[: 2 * RATE]], follow=path)) == {"ada"}


def test_a_stream_names_nobody_while_the_new_model_cannot_be_used(moved, team, voices):
    decisions = list(team.stream([read(voices / "test/ben/1.wav")], follow=moved[0]))
    assert not any(decisions) and "encoder" in decisions[-1].message


def test_a_stream_changes_its_front_end_with_the_model(moved, demo_model, voices):
    team = Recognizer.load(moved[0], encoder=moved[1])
    assert named(team.stream([read(voices / "test/ben/1.wav")], follow=demo_model)) == {"ben"}


def test_an_edit_remembers_where_the_encoder_has_moved(moved, voices, tmp_path):
    path = shutil.copy(moved[0], tmp_path)
    with pytest.raises(ModelError, match="--encoder"):
        Recognizer.load(path).identify(voices / "who.wav")
    with Recognizer.editing(path, encoder=moved[1]):
        pass
    assert Recognizer.load(path).identify(voices / "who.wav").speaker == "ada"


def test_threads_that_edit_one_file_lose_nobody(people, data, tmp_path):
    def edit(name):
        with Recognizer.editing(tmp_path / "team") as team:
            team.enroll(name, data / "librispeech/enroll" / name)

    names = list(people)[:4]
    with ThreadPoolExecutor(len(names)) as pool:
        list(pool.map(edit, names))
    assert Recognizer.load(tmp_path / "team").speakers == names
