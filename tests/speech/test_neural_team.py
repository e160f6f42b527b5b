"""The neural front end through ``Recognizer``, the model file and the commands."""

import json
import shutil

import numpy as np
import pytest

from speakerid import Recognizer
from speakerid.audio import read
from speakerid.units import RATE

ADA, BEN, STRANGER = "1462", "174", "1272"


@pytest.fixture(scope="module")
def said(data):
    """Two sentences each of ada, ben and a stranger."""
    folder = data / "librispeech" / "same-chapter"
    return {who: sorted((folder / who).glob("*.flac"))[:2] for who in (ADA, BEN, STRANGER)}


@pytest.fixture(scope="module")
def neural_model(data, tmp_path_factory):
    """A model of ada and ben whose encoder has since moved away."""
    folder = tmp_path_factory.mktemp("neural")
    encoder = shutil.copy(data / "models" / "campplus.onnx", folder / "encoder.onnx")
    team = Recognizer(features="neural", encoder=encoder)
    for name, who in (("ada", ADA), ("ben", BEN)):
        team.enroll(name, sorted((data / "librispeech" / "enroll" / who).glob("*.flac"))[:2])
    team.save(folder / "team.safetensors")
    encoder.unlink()
    return folder / "team.safetensors"


@pytest.fixture(scope="module")
def neural(data, neural_model):
    return Recognizer.load(neural_model, encoder=data / "models" / "campplus.onnx")


def test_a_saved_neural_team_tells_members_from_a_stranger(neural, said):
    assert [neural.identify(clips[0]).speaker for clips in said.values()] == ["ada", "ben", None]
    assert neural.verify("ada", said[ADA][1])
    assert not neural.verify("ada", said[BEN][1])
    talk = np.concatenate([read(clips[1]) for clips in said.values()])
    assert [turn.speaker for turn in neural.timeline(talk, RATE)] == ["ada", "ben", None]


def test_the_commands_follow_a_moved_encoder_and_remember_it(cli, data, neural_model, said):
    env = {"SPEAKERID_MODEL": str(shutil.copy(neural_model, neural_model.with_name("copy")))}
    assert "--encoder" in cli("identify", said[ADA][0], env=env, code=2).stderr
    cli("enroll", "cy", *said[STRANGER], "--encoder", data / "models" / "campplus.onnx", env=env)
    later = sorted(said[STRANGER][0].parent.glob("*.flac"))[-1]
    samples = np.concatenate([read(said[ADA][0]), read(later)])
    done = cli(
        "listen", "--stdin", "--json", input=(samples * 32767).astype("<i2").tobytes(), env=env
    )
    names = [json.loads(line)["speaker"] for line in done.stdout.splitlines()]
    assert list(dict.fromkeys(filter(None, names))) == ["ada", "cy"]
