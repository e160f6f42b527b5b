"""A speaker is a list of recordings, each of which is checked, kept and removed on its own."""

import json
import shutil

import numpy as np
import pytest

from speakerid import Clip, Recognizer
from speakerid.audio import read
from speakerid.errors import InputError, WrongVoiceError
from speakerid.recognition import enrolment
from speakerid.units import RATE


@pytest.fixture(scope="module")
def books(data):
    return data / "librispeech"


@pytest.fixture(scope="module", params=["mfcc", "neural"])
def readers(request, books, encoder):
    team = Recognizer(
        features=request.param, encoder=encoder if request.param == "neural" else None
    )
    team.enroll_all({name: books / "enroll" / name for name in ("1272", "1255")})
    return team.model


def test_somebody_else_is_not_added_to_a_speaker_unless_forced(readers, books):
    team, other = Recognizer.from_model(readers), books / "same-chapter/1462"
    with pytest.raises(WrongVoiceError, match=r"does not sound like '1272'.*--force"):
        team.enroll("1272", other)
    assert team.model.speakers == readers.speakers
    assert team.enroll("1272", other, force=True).used == 4


def test_one_person_does_not_get_a_second_name_unless_forced(readers, books):
    team, again = Recognizer.from_model(readers), books / "same-chapter/1272"
    with pytest.raises(WrongVoiceError, match="sounds like '1272'"):
        team.enroll("twin", again)
    assert team.enroll("twin", again, force=True).used == 4


def test_a_member_from_another_chapter_is_added_without_a_stray_among_them(readers, books):
    own = sorted(books.glob("other-chapter/1272/*"))
    stray = sorted(books.glob("same-chapter/1462/*"))[0]
    result = Recognizer.from_model(readers).enroll("1272", own, stray)
    assert result.used == len(own) > 3
    assert [clip.path for clip, _ in result.failed] == [str(stray)]


def test_many_additions_leave_the_first_recording_whole(team, voices, monkeypatch):
    monkeypatch.setattr(enrolment, "PLENTY", 10)
    (first,) = team.recordings("ada")
    for file in sorted((voices / "test/ada").iterdir()):
        team.enroll("ada", file)
    kept, *later = team.recordings("ada")
    assert np.array_equal(kept.embeddings, first.embeddings)
    assert [len(one.embeddings) for one in later] == [1] * 4


def test_removing_a_recording_undoes_its_enrolment(cli, model, voices):
    before = cli("identify", voices / "stranger.wav", "--json").stdout
    cli("enroll", "ada", voices / "test/stranger/2.wav", "--start", "0:00.5", "--force")
    rows = [json.loads(line) for line in cli("speakers", "ada", "--json").stdout.splitlines()]
    assert [(row["recording"], row["file"], row["start"]) for row in rows] == [
        (1, str(voices / "ada.wav"), 0),
        (2, str(voices / "test/stranger/2.wav"), 0.5),
    ]
    assert "0:00.5 to " in cli("speakers", "ada").stdout
    assert "1 to 2" in cli("remove", "ada", "--recording", 3, code=2).stderr
    cli("remove", "ada", "--recording", 2)
    assert cli("identify", voices / "stranger.wav", "--json").stdout == before
    assert "only recording" in cli("remove", "ada", "--recording", 1, code=2).stderr


def test_train_changes_the_front_end_from_the_files(cli, model, voices, encoder):
    cli("train", "--features", "neural", "--encoder", encoder)
    team = Recognizer.load(model)
    assert team.model.settings.features == "neural"
    assert [team.identify(voices / f).speaker for f in ("who.wav", "stranger.wav")] == ["ada", None]
    cli("train", "--features", "mfcc")
    assert Recognizer.load(model).identify(voices / "who.wav").speaker == "ada"


@pytest.mark.parametrize("fate", ["gone", "replaced", "never a file"])
def test_a_change_of_front_end_names_what_it_lacks_and_changes_nothing(
    team, voices, encoder, tmp_path, fate
):
    file = shutil.copy(voices / "stranger.wav", tmp_path / "cy.wav")
    team.enroll("cy", (read(file), RATE) if fate == "never a file" else Clip(str(file)))
    file.unlink()
    if fate == "replaced":
        shutil.copy(voices / "who.wav", file)
    before = team.model
    with pytest.raises(InputError, match="'cy'" if fate == "never a file" else r"cy\.wav"):
        team.train(features="neural", encoder=encoder)
    assert team.model is before and team.identify(voices / "who.wav").speaker == "ada"


def test_enroll_prints_json(cli, voices):
    done = cli("enroll", "ada", voices / "ada.wav", "none.wav", "--json", code=2)
    record = json.loads(done.stdout)
    assert (record["speaker"], record["used"], record["failed"][0]["file"]) == (
        "ada",
        1,
        "none.wav",
    )
