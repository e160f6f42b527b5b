"""Every release opens the models of those before it. The files in released/ never change.

Each was enrolled from the demo's two members, and has its verdicts on the demo's clips.
"""

import json
import shutil
from pathlib import Path

import pytest

from speakerid import Recognizer, demo
from speakerid.recognition.layout import VERSION

FOLDER = Path(__file__).parent / "released"
AUDIO = Path(demo.__file__).parent
VERSIONS = range(1, VERSION + 1)


@pytest.mark.parametrize("version", VERSIONS)
def test_a_released_model_gives_the_names_that_it_gave(version):
    team = Recognizer.load(FOLDER / f"version-{version}.safetensors")
    lines = (FOLDER / f"version-{version}.jsonl").read_text(encoding="utf-8").splitlines()
    assert len(lines) == 12
    for then in map(json.loads, lines):
        now = team.identify(AUDIO / then["file"])
        assert (now.status, now.speaker) == (then["status"], then["speaker"])
        # Version 1 had another rule for its scores.
        assert version == 1 or now.score == pytest.approx(then["score"], abs=0.02)


@pytest.mark.parametrize("version", VERSIONS)
def test_a_released_model_knows_its_audio_and_can_grow(version, tmp_path):
    path = shutil.copy(FOLDER / f"version-{version}.safetensors", tmp_path)
    with Recognizer.editing(path) as team:
        assert team.enroll("ada", demo.enrolment("ada")).repeated
        team.enroll(demo.STRANGER, demo.enrolment(demo.STRANGER))
        team.train()
    team = Recognizer.load(path)
    names = [*demo.MEMBERS, demo.STRANGER]
    assert [team.identify(demo.clips(name)[0]).speaker for name in names] == names
