"""Score a corpus against a model. Speakers whom it does not know are the strangers."""

import time
from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING

from speakerid.evaluation import notes
from speakerid.evaluation.corpora import Entry
from speakerid.evaluation.corpora.rttm import Meeting
from speakerid.evaluation.embedding import embed_clips
from speakerid.evaluation.meetings import evaluate_meetings
from speakerid.evaluation.outcomes import ENROLLED, Outcome, judge_entries
from speakerid.evaluation.result import Evaluation, conclude
from speakerid.evaluation.summary import Summary
from speakerid.parallel import Map, thread_map
from speakerid.recognition.recognizer import Recognizer

if TYPE_CHECKING:
    from speakerid.evaluation.degrade import Degradation


def evaluate_model(
    team: Recognizer,
    entries: Sequence[Entry],
    *,
    meetings: Sequence[Meeting] = (),
    degradations: Sequence["Degradation"] = (),
    workers: Map = thread_map,
) -> Evaluation:
    """Identify every entry, and score the turns of any ``meetings`` that they were cut from."""
    began = time.perf_counter()
    outcomes = _outcomes(team, entries, None, workers)
    fair = [outcome.entry for outcome in outcomes if outcome.counted]
    degraded = {d.name: Summary(_outcomes(team, fair, d, workers)).figures() for d in degradations}
    turns = (
        evaluate_meetings(team, _unenrolled(meetings, outcomes), workers=workers)
        if meetings
        else None
    )
    return conclude(
        "model",
        outcomes,
        enrolled=len(team.speakers),
        degraded=degraded,
        remarks=[
            *notes.on_labels(outcomes, team.speakers),
            *notes.on_unnamed(outcomes, team.model.settings.features),
        ],
        began=began,
        turns=turns,
    )


def _outcomes(
    team: Recognizer, entries: Sequence[Entry], degradation: "Degradation | None", workers: Map
) -> list[Outcome]:
    embeddings = embed_clips(
        team.front_end, [entry.clip for entry in entries], workers, degradation
    )
    return list(judge_entries(team.scorer, entries, embeddings))


def _unenrolled(meetings: Sequence[Meeting], outcomes: Sequence[Outcome]) -> list[Meeting]:
    """The meetings less their enrolled stretches. One that has no other stretch is left out."""
    enrolled = defaultdict(list)
    for clip in (outcome.entry.clip for outcome in outcomes if outcome.status == ENROLLED):
        enrolled[clip.path, clip.channel].append((clip.start or 0, clip.end or 0))
    fair = {(o.entry.clip.path, o.entry.clip.channel) for o in outcomes if o.counted}
    return [
        one.without(enrolled.get(key, []))
        for one in meetings
        if (key := (one.path, one.channel)) in fair or key not in enrolled
    ]
