"""Results as the JSON objects that ``--json`` prints and the service answers with."""

from typing import Any

from speakerid.audio import Clip
from speakerid.features.extraction import Recording
from speakerid.recognition.model import Model
from speakerid.recognition.results import Enrolment, Verdict
from speakerid.recognition.scoring import THRESHOLD

Record = dict[str, Any]


def cut_score(score: float, digits: int = 2) -> float:
    """Round a score for display, but never up to the threshold at which a name is given."""
    rounded = round(score, digits)
    return round(THRESHOLD - 10**-digits, digits) if score < THRESHOLD <= rounded else rounded


def verdict_record(verdict: Verdict, **where: object) -> Record:
    """A verdict, after the keys (``file`` or ``time``) that say where it is."""
    record = where | {
        "status": verdict.status,
        "speaker": verdict.speaker,
        "score": cut_score(verdict.score, 4),
        "speech_seconds": round(verdict.speech_seconds, 2),
        "candidates": [
            {"speaker": candidate.speaker, "score": cut_score(candidate.score, 4)}
            for candidate in verdict.candidates
        ],
    }
    if verdict.several_voices:
        record["several_voices"] = True
    return record | {"message": verdict.message} if verdict.message else record


def enrolment_record(enrolment: Enrolment) -> Record:
    """What enrolling did for one speaker."""
    return {
        "speaker": enrolment.speaker,
        "used": enrolment.used,
        "speech_seconds": enrolment.speech_seconds,
        "repeated": list(map(_file, enrolment.repeated)),
        "failed": [
            {"file": _file(clip), "message": str(error)} for clip, error in enrolment.failed
        ],
        "nearest": enrolment.nearest,
        "mixed": [{"file": _file(clip), "share": share} for clip, share in enrolment.mixed],
    }


def speaker_records(model: Model) -> list[Record]:
    """Each speaker, with their label and how much speech the model has of them."""
    return [
        {
            "speaker": speaker.name,
            "label": label,
            "speech_seconds": speaker.speech_seconds,
            "clips": sum(len(one.fingerprints) for one in speaker.recordings),
        }
        for label, speaker in enumerate(model.speakers)
    ]


def recording_records(recordings: list[Recording]) -> list[Record]:
    """A speaker's recordings, numbered from 1. Those that came from no file have no span."""
    return [
        {
            "recording": number,
            "file": _file(one.clip),
            "start": one.clip and round(one.fingerprint.start, 3),
            "end": one.clip and round(one.fingerprint.start + one.fingerprint.seconds, 3),
            "channel": one.clip and one.clip.channel,
            "track": one.clip and one.clip.track,
            "speech_seconds": one.speech_seconds,
        }
        for number, one in enumerate(recordings, 1)
    ]


def _file(clip: Clip | None) -> str | None:
    return None if clip is None else clip.path
