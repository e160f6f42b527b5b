import json
import os
import shutil
import subprocess
import sys
import unicodedata

import pytest

from speakerid import Recognizer
from speakerid.names import folder_name


@pytest.fixture
def recording(tmp_path):
    path = tmp_path / "recordings" / "ada" / "take.wav"
    path.parent.mkdir(parents=True)
    path.write_bytes(b"audio")
    return path


def test_speakers_lists_the_names_with_their_speech(cli, model):
    lines = [json.loads(line) for line in cli("speakers", "--json").stdout.splitlines()]
    assert [(line["speaker"], line["label"]) for line in lines] == [("ada", 0), ("ben", 1)]
    assert all(20 < line["speech_seconds"] < 45 for line in lines)


def test_any_name_stays_text_and_keeps_its_recordings_inside(
    cli, model, voices, tmp_path, recording
):
    old = "ada"
    for name in ("Zoë", "李雷", "a/b", "..", "[red]x", "=1+1", "<b>:smile:"):
        cli("rename", unicodedata.normalize("NFD", old), name)
        old = name
        assert f"\n{name} " in cli("speakers").stdout
        (kept,) = tmp_path.rglob("take.wav")
        assert kept.parent == tmp_path / "recordings" / folder_name(name)
    assert f": {old} (" in cli("identify", voices / "who.wav").stdout


def test_redirected_output_is_utf_8_whatever_the_locale(cli, model):
    assert "李" in cli("rename", "ada", "李", env={"PYTHONIOENCODING": "ascii"}).stdout


def test_rename_never_merges_two_people(cli, model, recording, tmp_path):
    (tmp_path / "recordings" / "cy").mkdir()
    before = model.read_bytes()
    assert "'ben'" in cli("rename", "ada", "ben", code=2).stderr
    assert "recordings" in cli("rename", "ada", "cy", code=2).stderr
    assert model.read_bytes() == before and recording.exists()


def test_without_a_terminal_remove_keeps_the_recordings_and_says_where(cli, model, recording):
    assert os.path.join("recordings", "ada") in cli("remove", "ada", input=b"y\n").stdout  # noqa: PTH118
    assert recording.exists()
    assert Recognizer.load(model).speakers == ["ben"]
    assert b'"ada' not in model.read_bytes()


@pytest.mark.parametrize(("answer", "kept"), [(b"y\n", False), (b"\n", True)])
def test_in_a_terminal_remove_asks_first(model, recording, tmp_path, answer, kept):
    keyboard, terminal = pytest.importorskip("pty").openpty()
    os.write(keyboard, answer)
    command = [sys.executable, "-m", "speakerid", "remove", "ada"]
    subprocess.run(command, cwd=tmp_path, stdin=terminal, stderr=terminal, check=True, timeout=60)
    os.close(keyboard)
    os.close(terminal)
    assert recording.exists() == kept


def test_after_the_last_speaker_is_removed_identify_says_how_to_start(cli, model, voices):
    cli("remove", "ada")
    cli("remove", "ben")
    assert cli("speakers").stdout == ""
    assert "speakerid enroll" in cli("identify", voices / "who.wav", code=2).stderr


@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize(
    "action", [("remove", "ada", "--delete-recordings"), ("rename", "ada", "z")]
)
def test_only_a_models_own_recordings_are_deleted_or_moved(cli, voices, tmp_path, action, shared):
    folder = tmp_path / "recordings" / "ada"
    shutil.copytree(voices / "corpus" / "ada", folder)
    cli("enroll", "ada", folder / "1.wav", "--model", "far/away/first")
    cli("enroll", "ada", folder / "2.wav", *[folder / "1.wav"] * shared)
    assert "not this model's alone" in cli(*action).stdout
    assert sorted(file.name for file in folder.iterdir()) == ["1.wav", "3.wav"]
    if action[0] == "rename":
        moved = json.loads(cli("speakers", "z", "--json").stdout.splitlines()[0])["file"]
        assert (tmp_path / "recordings" / "z" / "2.wav").samefile(moved)
