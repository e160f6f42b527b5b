"""The identification error rate of timelines against labelled turns."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from speakerid.evaluation.metrics.intervals import Figure, ratio
from speakerid.evaluation.metrics.spans import STRANGER, Region, Span, scored_stretches

COLLAR = 0.25
"""Seconds on each side of a labelled boundary that are not scored."""


@dataclass
class TimelineErrors:
    """The seconds of one recording that were scored or wrong, by labelled speaker."""

    speech: Counter[str] = field(default_factory=Counter)
    missed: Counter[str] = field(default_factory=Counter)
    confused: Counter[str] = field(default_factory=Counter)
    false_alarm: float = 0.0


def timeline_errors(
    labelled: Sequence[Span],
    found: Sequence[Span],
    enrolled: Mapping[str, str],
    scored: Sequence[Region] | None = None,
) -> TimelineErrors:
    """Compare outside overlaps and collars. ``enrolled`` has the model's name for each label."""
    errors = TimelineErrors()
    for length, truth, named in scored_stretches(labelled, found, scored, COLLAR, True):
        errors.false_alarm += length * max(len(named) - len(truth), 0)
        for speaker in truth:
            seconds = {speaker: length}
            errors.speech.update(seconds)
            if not named:
                errors.missed.update(seconds)
            elif enrolled.get(speaker, STRANGER) not in named:
                errors.confused.update(seconds)
    return errors


def timeline_figures(recordings: Iterable[TimelineErrors]) -> dict[str, Figure | None]:
    """Wrong seconds over seconds of speech, in all and by kind.

    False alarms are nobody's. For the total's interval a recording's speakers share them, and their
    own interval resamples recordings.
    """
    rows, speakers, sources = [], [], []
    unowned = 0.0
    for source, errors in enumerate(recordings):
        total = errors.speech.total()
        unowned += 0 if total else errors.false_alarm
        for speaker, seconds in errors.speech.items():
            share = errors.false_alarm * seconds / total
            rows.append((seconds, errors.missed[speaker], errors.confused[speaker], share))
            speakers.append(speaker)
            sources.append(source)
    speech, missed, confused, alarms = np.reshape(rows, (-1, 4)).T
    alarms = alarms + unowned / max(len(rows), 1)
    return {
        "identification_error_rate": ratio(missed + confused + alarms, speech, speakers),
        "timeline_missed": ratio(missed, speech, speakers),
        "timeline_confused": ratio(confused, speech, speakers),
        "timeline_false_alarm": ratio(alarms, speech, sources),
    }
