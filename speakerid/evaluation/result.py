"""The result of an evaluation by saved model, folds, trials or diarization."""

import time
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import NamedTuple

from speakerid.audio import Clip
from speakerid.evaluation import notes
from speakerid.evaluation.corpora.trials import Trial
from speakerid.evaluation.metrics.detection import Detection
from speakerid.evaluation.metrics.diarization import DiarizationErrors
from speakerid.evaluation.outcomes import Outcome
from speakerid.evaluation.summary import Figures, Summary


class Skipped(NamedTuple):
    """A clip that is left out of the figures."""

    cause: str
    clip: Clip
    message: str


class ScoredTrial(NamedTuple):
    """A trial's score, which is None if a file could not be read, and the clip it verified."""

    trial: Trial
    score: float | None
    clip: Clip


class ScoredMeeting(NamedTuple):
    """A recording's seconds of speech, and of each kind of diarization error."""

    clip: Clip
    errors: DiarizationErrors

    def record(self) -> dict[str, object]:
        """A row for JSON or CSV."""
        seconds = {kind: round(value, 3) for kind, value in self.errors._asdict().items()}
        return {"file": self.clip.path, "channel": self.clip.channel, **seconds}


@dataclass(frozen=True)
class Evaluation:
    """A corpus has ``outcomes`` and a ``summary``, a trial list ``trials``, and RTTM ``meetings``.

    ``degraded`` has the figures again for each way in which the test audio was altered.
    ``notes`` are what a reader needs to know before trusting the figures.
    """

    mode: str
    counts: Mapping[str, int]
    figures: Figures
    degraded: Mapping[str, Figures]
    claims: Detection | None
    skipped: Sequence[Skipped]
    notes: Sequence[str]
    audio_seconds: float
    seconds: float
    outcomes: Sequence[Outcome] = ()
    summary: Summary | None = None
    trials: Sequence[ScoredTrial] = ()
    meetings: Sequence[ScoredMeeting] = ()
    settings: Mapping[str, object] = field(default_factory=dict)

    def totals(self) -> dict[str, object]:
        """Everything but the rows, as JSON can hold it."""
        return {
            "mode": self.mode,
            **self.counts,
            **figures_record(self.figures),
            "degraded": [{"degrade": k} | figures_record(v) for k, v in self.degraded.items()],
            "skipped": Counter(skip.cause for skip in self.skipped),
            "skipped_files": [
                {"file": skip.clip.path, "cause": skip.cause, "message": skip.message}
                for skip in self.skipped
            ],
            "notes": list(self.notes),
            **(_breakdowns(self.summary) if self.summary else {}),
            **({"by_recording": [one.record() for one in self.meetings]} if self.meetings else {}),
            "speed": {
                "seconds": round(self.seconds, 3),
                "audio_seconds": round(self.audio_seconds, 3),
                "times_real_time": round(self.audio_seconds / self.seconds, 1),
            },
            "settings": dict(self.settings),
        }


def conclude(
    mode: str,
    outcomes: Sequence[Outcome],
    *,
    enrolled: int,
    degraded: Mapping[str, Figures],
    remarks: Iterable[str],
    began: float,
    turns: Evaluation | None = None,
) -> Evaluation:
    """Sum up a corpus's outcomes. ``began`` is a reading of ``time.perf_counter``.

    ``turns`` is the evaluation of the meetings that the clips were cut from.
    """
    summary = Summary(outcomes)
    # With folds, a clip may be tried twice: as a member's, and as a stranger's.
    clips = {outcome.entry.clip: outcome for outcome in outcomes if outcome.counted}
    left_out = {o.entry.clip: o for o in outcomes if o.entry.clip not in clips}
    counts = {
        "files": len({outcome.entry.clip.path for outcome in outcomes}),
        "clips": len(clips) + len(left_out),
        "enrolled_speakers": enrolled,
        "members": len({outcome.member for outcome in summary.members}),
        "member_clips": len(summary.members),
        "strangers": len({outcome.entry.speaker for outcome in summary.strangers}),
        "stranger_clips": len(summary.strangers),
        "too_little_speech": sum(outcome.best is None for outcome in clips.values()),
    }
    skipped = [Skipped(o.status, clip, o.message or "") for clip, o in left_out.items()]
    return Evaluation(
        mode,
        counts,
        figures=summary.figures() | (turns.figures if turns else {}),
        degraded=degraded,
        claims=summary.claims,
        skipped=skipped,
        notes=[*remarks, *notes.on_skips(s.cause for s in skipped), *notes.on_figures(summary)],
        audio_seconds=sum(outcome.seconds for outcome in clips.values()),
        seconds=time.perf_counter() - began,
        outcomes=outcomes,
        summary=summary,
        meetings=turns.meetings if turns else (),
    )


def figures_record(figures: Figures) -> dict[str, object]:
    """Each figure as a plain number, and their intervals apart."""
    values = {name: figure and figure.value for name, figure in figures.items()}
    return {**values, "intervals": {name: f and f.interval for name, f in figures.items()}}


def _breakdowns(summary: Summary) -> dict[str, object]:
    return {
        "by_length": [
            {"start": band.start, "end": band.end, "clips": band.clips}
            | figures_record({"closed_set_accuracy": band.closed_set_accuracy})
            for band in summary.by_length()
        ],
        "by_speaker": [asdict(row) for row in summary.by_speaker()],
        "confusion": [
            {"speaker": speaker, "named": named, "clips": clips}
            for (speaker, named), clips in summary.confusion().most_common()
        ],
    }
