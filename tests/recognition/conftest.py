import pytest

from speakerid import Recognizer
from speakerid.audio import Clip
from speakerid.features.extraction import embed_clip, embed_recording
from speakerid.recognition.enrolment import enroll


@pytest.fixture(scope="package")
def people(data):
    """Twelve speakers that nothing was fitted to: {name: (recordings, later embeddings)}."""
    front_end = Recognizer(features="mfcc").front_end
    root = data / "librispeech"

    def clips(part, name):
        return [Clip(str(path)) for path in sorted((root / part / name).glob("*.flac"))]

    names = sorted(path.name for path in (root / "enroll").iterdir())[1:24:2]
    return {
        name: (
            [embed_recording(front_end, clip) for clip in clips("enroll", name)],
            [embed_clip(front_end, clip) for clip in clips("same-chapter", name)],
        )
        for name in names
    }


@pytest.fixture(scope="package")
def build(people):
    """build(names, **settings) enrols those people at once."""

    def team_of(names, **settings):
        blank = Recognizer(features="mfcc", **settings).model
        return Recognizer.from_model(enroll(blank, {name: people[name][0] for name in names})[0])

    return team_of


@pytest.fixture(scope="package")
def probes(people):
    """Every later clip of the twelve, and whose it is."""
    pairs = [(voice, name) for name, (_, voices) in people.items() for voice in voices]
    return [voice for voice, _ in pairs], [name for _, name in pairs]


@pytest.fixture
def team(demo_model):
    """The demo's ada and ben."""
    return Recognizer.load(demo_model)
