import json

import numpy as np
import pytest

from scripts.learning.conversations import converse
from speakerid import Recognizer
from speakerid.diarization import several
from speakerid.errors import WrongVoiceError
from speakerid.evaluation.channels import band_pass
from speakerid.units import RATE

HOST, GUEST = "1272", "1462"


@pytest.fixture(scope="module")
def team(encoder, said):
    team = Recognizer(encoder=encoder)
    team.enroll("guest", said(GUEST, "enroll"), rate=RATE)
    return team


@pytest.fixture(scope="module")
def interview(said):
    """Four fifths are the host's."""
    people = {HOST: said(HOST), GUEST: said(GUEST)[:2]}
    return converse(people, np.random.default_rng(0)).samples


def test_identify_and_verify_say_that_there_are_several_voices(team, interview):
    verdict = team.identify(interview, RATE)
    assert verdict.several_voices
    assert "speakerid diarize" in verdict.message
    assert "speakerid find" in team.verify("guest", interview, RATE).message


def test_one_person_on_two_days_and_two_lines_is_one_voice(team, said):
    samples = np.concatenate([*said(GUEST, "same-chapter"), *map(band_pass, said(GUEST)[:4])])
    verdict = team.verify("guest", samples, RATE)
    assert (verdict.speaker, verdict.several_voices, verdict.message) == ("guest", False, None)


def test_short_or_steady_speech_is_not_read_again(team, said, monkeypatch):
    monkeypatch.setattr(several, "segment", pytest.fail)
    assert team.identify(said(GUEST)[0], RATE)
    assert team.identify(np.concatenate(said(GUEST, "same-chapter")), RATE)


def test_enrolment_takes_a_dominant_voice_alone(encoder, interview, said):
    team = Recognizer(encoder=encoder)
    ((clip, share),) = team.enroll("host", interview, rate=RATE).mixed
    assert (clip, share) == (None, pytest.approx(10 / 12, abs=0.05))
    assert team.identify(said(HOST, "same-chapter")[0], RATE)
    assert not any(team.identify_all(said(GUEST)[:2], RATE))
    assert team.enroll("host", interview, rate=RATE).repeated


def test_enrolment_refuses_even_voices_unless_forced(encoder, talk):
    team, (samples, _) = Recognizer(encoder=encoder), talk([HOST, GUEST], clips=3)
    with pytest.raises(WrongVoiceError, match="--split"):
        team.enroll("both", samples, rate=RATE)
    assert not team.speakers
    assert team.enroll("both", samples, rate=RATE, force=True).used


def test_the_commands_name_the_one_to_use(cli, team, interview, write_wav, tmp_path):
    team.save(tmp_path / "team")
    write_wav(tmp_path / "a.wav", interview)
    model = ("--model", "team")
    done = cli("identify", "a.wav", *model)
    assert ("several voices" in done.stdout, "speakerid diarize" in done.stderr) == (True, True)
    done = cli("verify", "guest", "a.wav", *model, code=1)
    assert (done.stdout[:11], "speakerid find" in done.stderr) == ("Cannot tell", True)
    assert json.loads(cli("identify", "a.wav", "--json", *model).stdout)["several_voices"]
    assert "only the main one" in cli("enroll", "host", "a.wav", *model).stderr
