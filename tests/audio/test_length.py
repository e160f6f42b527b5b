"""A longer recording takes no more memory, whatever is done with it."""

import tracemalloc
from collections import deque

import numpy as np
import pytest

from speakerid import Recognizer
from speakerid.audio import decode, read
from speakerid.units import RATE

JOBS = {
    "enroll": lambda _, path: Recognizer(features="mfcc").enroll("ada", path),
    "identify": Recognizer.identify,
    "timeline": Recognizer.timeline,
    "listen": lambda team, path: deque(team.stream(decode(path)), maxlen=0),
}


@pytest.fixture
def growth(voices, tmp_path, write_wav):
    """growth(job, team, seconds) is the peak memory at thrice this length over that at once."""
    speech = read(voices / "ada.wav")

    def peak(job, team, seconds):
        path = write_wav(tmp_path / f"{seconds}.wav", np.resize(speech, seconds * RATE))
        tracemalloc.start()
        try:
            JOBS[job](team, path)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    def measure(job, team, seconds):
        JOBS[job](team, voices / "who.wav")  # What is loaded once must not pad the first peak.
        return peak(job, team, 3 * seconds) / peak(job, team, seconds)

    return measure


@pytest.mark.parametrize(
    ("job", "seconds"), [("enroll", 300), ("identify", 60), ("timeline", 150), ("listen", 20)]
)
def test_memory_is_flat(growth, demo_model, job, seconds):
    assert growth(job, Recognizer.load(demo_model), seconds) < 1.1


def test_memory_is_flat_with_the_neural_front_end(growth, data, voices):
    team = Recognizer(features="neural", encoder=data / "models" / "campplus.onnx")
    team.enroll("ada", voices / "who.wav")
    assert growth("identify", team, 25) < 1.1
