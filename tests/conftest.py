import os
import shutil
import subprocess
import sys
import tempfile
import wave
from pathlib import Path

import numpy as np
import pytest

from speakerid import demo
from speakerid.audio import read
from speakerid.units import RATE

_USERS_OWN = ("SPEAKERID_MODEL", "SPEAKERID_ENCODER")


def _fail_skip_under_ci(report):
    if report.skipped and not hasattr(report, "wasxfail") and os.environ.get("CI") == "true":
        report.outcome = "failed"
        report.longrepr = f"CI must run every test, but this one was {report.longrepr[2]}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _fail_skip_under_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _fail_skip_under_ci((yield))


def pytest_configure(config):
    """Keep every test from the user's model, encoder and caches, and from the hub.

    So a new model is MFCC, with a warning, unless the test gives it the ``encoder``.
    """
    for name in list(os.environ):
        if name.startswith(("HF_", "HUGGINGFACE_")) or name in _USERS_OWN:
            del os.environ[name]
    caches = tempfile.TemporaryDirectory()
    config.add_cleanup(caches.cleanup)
    os.environ.update(HF_HUB_OFFLINE="1", HF_HOME=caches.name)


@pytest.fixture(scope="session")
def data():
    """The folder of real recordings and tables."""
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("SPEAKERID_DATA", default)).resolve()
    if not folder.is_dir():
        pytest.skip("needs the test corpora: set SPEAKERID_DATA")
    return folder


@pytest.fixture(scope="session")
def encoder(data):
    """The test copy of CAM++, for ``encoder=``, ``--encoder`` or SPEAKERID_ENCODER."""
    return data / "models" / "campplus.onnx"


@pytest.fixture(scope="session")
def write_wav():
    """write_wav(path, samples, rate=16000) saves 16-bit mono, and returns the path."""

    def write(path, samples, rate=RATE):
        path.parent.mkdir(parents=True, exist_ok=True)
        with wave.open(str(path), "wb") as file:
            file.setparams((1, 2, rate, 0, "NONE", ""))
            file.writeframes(np.round(np.clip(samples, -1, 1) * 32767).astype("<i2").tobytes())
        return path

    return write


@pytest.fixture(scope="session")
def voices(tmp_path_factory, write_wav):
    """A folder of the demo's voices as WAV files, shared by all tests: write nothing into it.

    ada.wav, ben.wav              enrolment audio, about 40 s each
    corpus/{ada,ben}/{1,2,3}.wav  the same audio in thirds
    who.wav, stranger.wav         a new sentence of ada, and one of a third voice
    test/{ada,ben,stranger}/      four new sentences of each, 1.wav to 4.wav
    meeting.wav                   one sentence each of ada, ben, the stranger and ada
    """
    folder = tmp_path_factory.mktemp("voices")
    for name in demo.MEMBERS:
        samples = read(str(demo.enrolment(name)))
        write_wav(folder / f"{name}.wav", samples)
        for number, part in enumerate(np.array_split(samples, 3), 1):
            write_wav(folder / "corpus" / name / f"{number}.wav", part)
    said = {}
    for name in (*demo.MEMBERS, demo.STRANGER):
        for number, clip in enumerate(demo.clips(name), 1):
            said[name, number] = read(str(clip))
            write_wav(folder / "test" / name / f"{number}.wav", said[name, number])
    write_wav(folder / "who.wav", said["ada", 1])
    write_wav(folder / "stranger.wav", said["stranger", 1])
    turns = [("ada", 2), ("ben", 2), ("stranger", 2), ("ada", 3)]
    write_wav(folder / "meeting.wav", np.concatenate([said[turn] for turn in turns]))
    return folder


@pytest.fixture(scope="session")
def demo_model(tmp_path_factory, voices):
    """A model file of ada and ben, shared by all tests: to change one, use ``model``."""
    from speakerid import Recognizer

    team = Recognizer(features="mfcc")
    for name in demo.MEMBERS:
        team.enroll(name, voices / f"{name}.wav")
    path = tmp_path_factory.mktemp("model") / "speakers.safetensors"
    team.save(path)
    return path


@pytest.fixture
def model(demo_model, tmp_path):
    """A copy of ``demo_model`` where ``cli`` finds it without --model."""
    (tmp_path / "models").mkdir(exist_ok=True)
    return Path(shutil.copy(demo_model, tmp_path / "models"))


@pytest.fixture
def cli(tmp_path):
    """cli(*arguments, code=0) runs the real program in ``tmp_path`` and checks its exit code.

    ``env`` adds variables, ``input`` is bytes; the result's stdout and stderr are text.
    """

    def run(*arguments, code=0, env=None, input=b"", **options):
        done = subprocess.run(
            [sys.executable, "-m", "speakerid", *map(str, arguments)],
            cwd=tmp_path,
            env=os.environ | (env or {}),
            input=input,
            capture_output=True,
            timeout=300,
            **options,
        )
        done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
        assert "Traceback" not in done.stderr, done.stderr
        assert done.returncode == code, done.stdout + done.stderr
        return done

    return run
