import numpy as np
import pytest

from scripts.learning.conversations import converse
from speakerid import Recognizer
from speakerid.audio import read


@pytest.fixture(scope="package")
def neural(encoder):
    """A recognizer with nobody enrolled: change nothing in it."""
    return Recognizer(encoder=encoder)


@pytest.fixture(scope="package")
def said(data):
    """said(name, part) are a LibriSpeech reader's clips."""

    def clips(name, part="other-chapter"):
        return [read(path) for path in sorted((data / "librispeech" / part / name).iterdir())]

    return clips


@pytest.fixture(scope="package")
def talk(said):
    """talk(names, part, **options) are these readers' first few clips in shuffled turns."""

    def make(names, part="other-chapter", clips=5, **options):
        people = {name: said(name, part)[:clips] for name in names}
        return converse(people, np.random.default_rng(0), **options)

    return make
