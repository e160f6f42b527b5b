"""Speaker recognition with real-time SVM training."""

# Nothing is imported here, not even typing: a Ctrl-C this early could not be caught.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from speakerid.audio import Clip
    from speakerid.errors import SpeakerIdError
    from speakerid.recognition.recognizer import Recognizer
    from speakerid.recognition.results import Decision, Enrolment, Turn, Verdict

__all__ = ["Clip", "Decision", "Enrolment", "Recognizer", "SpeakerIdError", "Turn", "Verdict"]

_HOMES = {"Clip": "audio", "Recognizer": "recognition.recognizer", "SpeakerIdError": "errors"}


def __getattr__(name: str) -> object:
    """Import on first use, so that ``--help`` and the SVMs load no audio code."""
    from pkgutil import resolve_name

    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return resolve_name(f"speakerid.{_HOMES.get(name, 'recognition.results')}:{name}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
