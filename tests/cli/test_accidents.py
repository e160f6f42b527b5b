"""Whatever happens during ``enroll``, the model stays whole."""

import os
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import speakerid
from scripts.kill_enroll import kill_repeatedly
from speakerid import Recognizer


def test_a_killed_enrolment_leaves_the_old_model_or_the_new(cli, voices, tmp_path):
    cli("enroll", "ada", voices / "ada.wav")
    model = tmp_path / "models" / "speakers.safetensors"
    outcomes = kill_repeatedly(model, "ada", voices / "who.wav", 8)
    assert outcomes["old"] + outcomes["new"] == 8
    cli("enroll", "ada", voices / "test/ada/2.wav")
    assert [path for path in model.parent.iterdir() if path.stat().st_size] == [model]


def test_eight_enrolments_at_once_all_arrive(cli, voices, tmp_path):
    clips = sorted(voices.glob("test/*/*.wav"))[:8]
    names = [f"speaker {number}" for number in range(8)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(cli, ["enroll"] * 8, names, clips, ["--force"] * 8))
    assert Recognizer.load(tmp_path / "models" / "speakers.safetensors").speakers == names


def test_a_full_disk_leaves_the_old_model(cli, model, voices):
    resource = pytest.importorskip("resource")
    before = model.read_bytes()

    def fill_the_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) // 2,) * 2)

    done = cli("enroll", "cy", voices / "stranger.wav", code=2, preexec_fn=fill_the_disk)
    assert "free some space" in done.stderr and done.stdout == ""
    assert model.read_bytes() == before
    assert [path for path in model.parent.iterdir() if path.stat().st_size] == [model]


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
@pytest.mark.parametrize(("stop", "code"), [("SIGINT", 130), ("SIGKILL", -9)])
def test_a_stopped_batch_leaves_the_model_unlocked_and_no_worker(cli, model, voices, stop, code):
    before = model.read_bytes()
    hours = ["meeting.wav"] * 10_000
    with subprocess.Popen(
        [sys.executable, "-m", "speakerid", "enroll", "cy", *hours, "--model", model],
        cwd=voices,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while not list(model.parent.glob("*.lock")) and process.poll() is None:
            time.sleep(0.05)
        time.sleep(0.5)
        process.send_signal(getattr(signal, stop))
        # The pipe closes only when the workers, which share it, have ended too.
        assert b"Traceback" not in process.communicate(timeout=60)[1]
    assert process.returncode == code
    assert model.read_bytes() == before
    cli("remove", "ben")


@pytest.mark.parametrize("line", ["enroll cy stranger.wav", "train", "remove ada"])
def test_a_damaged_model_is_named_and_never_overwritten(cli, model, line):
    half = model.read_bytes()[: model.stat().st_size // 2]
    model.write_bytes(half)
    (message,) = cli(*line.split(), code=2).stderr.splitlines()
    assert model.name in message
    assert model.read_bytes() == half


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
def test_a_read_only_installation_and_home_are_enough(voices, tmp_path):
    unprivileged = []
    if os.geteuid() == 0:
        if not shutil.which("setpriv"):
            pytest.skip("needs setpriv, or a user who is not root")
        unprivileged = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"]
    home = tmp_path / "home"
    ignore = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(speakerid.__file__).parent, home / "speakerid", ignore=ignore)
    files = sorted(home.rglob("*"))
    for path in (home, *files):
        path.chmod(0o555)
    env = {"PATH": os.environ["PATH"], "HOME": str(home), "PYTHONPATH": str(home)}

    def run(*arguments):
        command = [*unprivileged, sys.executable, "-m", "speakerid", *arguments]
        return subprocess.check_output(command, cwd=tmp_path, env=env, text=True, timeout=300)

    run("enroll", "--corpus", voices / "corpus")
    assert ": ada (" in run("identify", voices / "who.wav")
    assert "pitch:1" in run("evaluate", voices / "test", "--degrade", "pitch:1+speed:1.1")
    assert sorted(home.rglob("*")) == files
