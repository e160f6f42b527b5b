"""Score who speaks when against RTTM: by the voices alone, and by their names."""

import time
from collections.abc import Sequence
from functools import partial

from speakerid.audio import Clip, track_info
from speakerid.diarization.voices import BRIDGE
from speakerid.errors import AudioError
from speakerid.evaluation import notes
from speakerid.evaluation.corpora import match_labels
from speakerid.evaluation.corpora.rttm import Meeting
from speakerid.evaluation.metrics.diarization import diarization_errors, diarization_figures
from speakerid.evaluation.metrics.spans import STRANGER, Span
from speakerid.evaluation.metrics.timelines import COLLAR, timeline_errors, timeline_figures
from speakerid.evaluation.outcomes import UNREADABLE
from speakerid.evaluation.result import Evaluation, ScoredMeeting, Skipped
from speakerid.parallel import Map, attempt_all, thread_map
from speakerid.recognition.recognizer import Recognizer
from speakerid.recognition.results import Turn
from speakerid.recognition.turns import add_turn


def evaluate_meetings(
    team: Recognizer, meetings: Sequence[Meeting], *, workers: Map = thread_map
) -> Evaluation:
    """Diarize each recording on its own. If anyone is enrolled, the names are scored too."""
    began = time.perf_counter()
    members = match_labels({t.speaker for one in meetings for t in one.turns}, team.speakers)
    results = attempt_all(partial(_diarize, team), [one.clip for one in meetings], workers)
    rows, strict, named, skipped, seconds = [], [], [], [], 0.0
    for meeting, result in zip(meetings, results, strict=True):
        if isinstance(result, AudioError):
            skipped.append(Skipped(UNREADABLE, meeting.clip, str(result)))
            continue
        voices, names, length = result
        errors = partial(diarization_errors, meeting.turns, voices, meeting.scored)
        rows.append(ScoredMeeting(meeting.clip, errors(COLLAR, skip_overlap=True)))
        strict.append(errors())
        named.append(timeline_errors(meeting.turns, names, members, meeting.scored))
        seconds += length
    remarks = [] if team.speakers else ["There is no model, so no names are scored."]
    figures = timeline_figures(named) if team.speakers else {}
    figures |= diarization_figures(row.errors for row in rows)
    figures["full_diarization_error_rate"] = diarization_figures(strict)["diarization_error_rate"]
    return Evaluation(
        "diarization",
        {"files": len({one.path for one in meetings})},
        figures,
        degraded={},
        claims=None,
        skipped=skipped,
        notes=[*remarks, *notes.on_skips(skip.cause for skip in skipped)],
        audio_seconds=seconds,
        seconds=time.perf_counter() - began,
        meetings=rows,
    )


def _diarize(team: Recognizer, clip: Clip) -> tuple[list[Span], list[Span], float]:
    """The turns under the labels of ``diarize`` and the names of ``timeline``, and the seconds."""
    turns = team.diarize(clip)
    voices = [Span(turn.start, turn.end, turn.label) for turn in turns]
    timeline: list[Turn] = []
    for turn in turns:
        add_turn(timeline, Turn(turn.start, turn.end, turn.speaker, turn.score), BRIDGE)
    names = [Span(turn.start, turn.end, turn.speaker or STRANGER) for turn in timeline]
    return voices, names, track_info(clip).seconds or max((turn.end for turn in turns), default=0)
