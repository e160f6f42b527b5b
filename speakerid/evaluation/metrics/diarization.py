"""The diarization error rate (DER): who speaks when, whatever the voices are called."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from speakerid.evaluation.metrics.intervals import Figure, ratio
from speakerid.evaluation.metrics.spans import Labelled, Region, scored_stretches


class DiarizationErrors(NamedTuple):
    """Seconds of one recording. Where two people speak at once, each second counts twice."""

    speech: float
    missed: float
    confused: float
    false_alarm: float


def diarization_errors(
    reference: Sequence[Labelled],
    hypothesis: Sequence[Labelled],
    scored: Sequence[Region] | None = None,
    collar: float = 0.0,
    *,
    skip_overlap: bool = False,
) -> DiarizationErrors:
    """Compare turns under the one-to-one mapping of their labels that errs least.

    The options are those of ``scored_stretches``.
    """
    stretches = list(scored_stretches(reference, hypothesis, scored, collar, skip_overlap))
    together: Counter[tuple[str, str]] = Counter()
    for seconds, truth, found in stretches:
        for pair in product(truth, found):
            together.update({pair: seconds})
    mapping = _best_mapping(together)
    totals = np.zeros(4)
    for seconds, truth, found in stretches:
        right = (Counter(map(mapping.get, truth)) & Counter(found)).total()
        paired = min(len(truth), len(found))
        counts = len(truth), len(truth) - paired, paired - right, len(found) - paired
        totals += seconds * np.array(counts)
    return DiarizationErrors(*totals.tolist())


def diarization_figures(recordings: Iterable[DiarizationErrors]) -> dict[str, Figure | None]:
    """Wrong seconds over seconds of speech, in all and by kind. Intervals resample recordings."""
    table = np.reshape(list(recordings), (-1, 4))
    spoken = table[:, 0] > 0
    speech, missed, confused, alarms = table[spoken].T
    alarms = alarms + table[~spoken, 3].sum() / max(len(speech), 1)
    parts = {
        "diarization_error_rate": missed + confused + alarms,
        "diarization_missed": missed,
        "diarization_confused": confused,
        "diarization_false_alarm": alarms,
    }
    return {name: ratio(part, speech, range(len(speech))) for name, part in parts.items()}


def _best_mapping(together: Counter[tuple[str, str]]) -> dict[str, str]:
    from scipy.optimize import linear_sum_assignment

    if not together:
        return {}
    ours, theirs = (sorted(set(labels)) for labels in zip(*together, strict=True))
    seconds = [[together[one, other] for other in theirs] for one in ours]
    rows, columns = linear_sum_assignment(seconds, maximize=True)
    return {ours[row]: theirs[column] for row, column in zip(rows, columns, strict=True)}
