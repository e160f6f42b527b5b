import numpy as np
import pytest

from speakerid import Clip, Recognizer
from speakerid.audio import read
from speakerid.errors import InputError
from speakerid.features.extraction import embed_clip
from speakerid.units import RATE


def named_shares(team, voices, truth):
    """The share of members' clips named rightly, and of strangers' clips given any name."""
    found = np.array([verdict.speaker or "" for verdict in team.scorer.judge(voices)])
    member = np.isin(truth, team.speakers)
    return (found == truth)[member].mean(), (found != "")[~member].mean()


@pytest.mark.parametrize("size", [1, 2, 6])
def test_members_are_named_and_strangers_are_not(build, people, probes, size):
    members, strangers = named_shares(build(list(people)[:size]), *probes)
    assert members >= 0.75 and strangers <= 0.1


def test_strangers_stay_unknown_to_a_team_enrolled_from_single_words(data):
    names = sorted({path.stem.split("_")[1] for path in data.glob("fsdd/*.wav")})
    team = Recognizer(features="mfcc")
    team.enroll_all({name: sorted(data.glob(f"fsdd/*_{name}_[5-9].wav")) for name in names[:3]})
    tests = sorted(data.glob("fsdd/*_[0-4].wav"))
    voices = [embed_clip(team.front_end, Clip(str(path))) for path in tests]
    members, strangers = named_shares(team, voices, [path.stem.split("_")[1] for path in tests])
    assert members >= 0.4 and strangers <= 0.05


def test_noise_and_hum_get_no_name(build, people, data):
    team = build(people)
    time = np.arange(3 * RATE) / RATE
    hum = sum(np.sin(2 * np.pi * 50 * k * time) / (10 * k) for k in range(1, 8))
    sounds = [*sorted(data.glob("noise/*.ogg")), hum, 0 * hum]
    assert [
        str(s)[-30:] for s, v in zip(sounds, team.identify_all(sounds, RATE), strict=True) if v
    ] == []


@pytest.mark.parametrize("length", [0, 1, 1280])
def test_a_tiny_clip_gets_no_name_even_in_a_closed_set(team, voices, length):
    verdict = team.identify(read(voices / "who.wav")[RATE : RATE + length], RATE, closed_set=True)
    assert verdict.status in ("too_short", "no_speech") and verdict.speaker is None


def test_a_name_is_given_from_a_half_up_and_candidates_are_in_order(build, people, probes):
    for verdict in build(list(people)[:6]).scorer.judge(probes[0]):
        scores = [candidate.score for candidate in verdict.candidates]
        assert bool(verdict) == (verdict.score >= 0.5)
        assert scores == sorted(scores, reverse=True) and scores[0] == verdict.score
        assert 0 <= scores[-1] <= scores[1] < 0.5 and verdict.score <= 1


def test_a_clip_gets_the_same_verdict_alone_and_among_others(team, voices, tmp_path):
    files = [voices / "who.wav", voices / "stranger.wav", tmp_path / "none.wav", voices / "who.wav"]
    first, _, missing, again = team.identify_all(files)
    assert first == again == team.identify(files[0])
    assert missing.status == "error" and "none.wav" in missing.message


def test_loudness_does_not_change_the_name(team, voices):
    assert team.identify(read(voices / "who.wav") / 100, RATE).speaker == "ada"


def test_verify_agrees_with_identify(build, people, probes):
    team = build(list(people)[:10])
    found = np.array([verdict.speaker for verdict in team.scorer.judge(probes[0])])
    for label, name in enumerate(team.speakers):
        assert list(map(bool, team.scorer.judge(probes[0], only=label))) == list(found == name)


def test_verifying_a_name_that_nobody_has_is_an_error(team, voices):
    with pytest.raises(InputError, match="'ada'"):
        team.verify("ADA", voices / "who.wav")


def test_calibration_sets_the_rate_and_survives_enrolment(build, people, probes, voices, tmp_path):
    names = list(people)
    team, strangers = build(names[:2]), probes[0][9:]
    team.calibrate(strangers, 0.25)
    assert sum(map(bool, team.scorer.judge(strangers))) == 9
    shift = team.model.offset
    team.enroll("ada", voices / "ada.wav")
    team.save(tmp_path / "team")
    assert Recognizer.load(tmp_path / "team").model.offset == shift != 0
    with pytest.raises(InputError, match="needs 99 clips"):
        team.calibrate(strangers, 0.01)
