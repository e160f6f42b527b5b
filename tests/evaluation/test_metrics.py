import numpy as np
import pytest
from scipy.optimize import brentq
from sklearn.metrics import roc_curve

from speakerid.evaluation.metrics.detection import detection
from speakerid.evaluation.metrics.diarization import diarization_errors, diarization_figures
from speakerid.evaluation.metrics.intervals import Figure, share
from speakerid.evaluation.metrics.spans import STRANGER, Span
from speakerid.evaluation.metrics.timelines import (
    timeline_errors,
    timeline_figures,
)


def reference(scores, true):
    alarms, hits, _ = roc_curve(true, scores, drop_intermediate=False)
    eer = brentq(lambda rate: 1 - rate - np.interp(rate, alarms, hits), 0, 1)
    return eer, (0.01 * (1 - hits) + 0.99 * alarms).min() / 0.01


def claims(rng, speakers=30, each=40):
    who = np.repeat(np.arange(speakers), each)
    true = rng.random(len(who)) < 0.3
    return rng.normal(size=len(who)) + true * rng.normal(2.5, 0.8, speakers)[who], true, who


@pytest.mark.parametrize("digits", [0, 1, 9])
def test_eer_and_min_dcf_equal_scikit_learns_curve_even_with_ties(digits):
    scores, true, who = claims(np.random.default_rng(digits))
    found = detection(scores.round(digits), true, who)
    expected = reference(scores.round(digits), true)
    assert (found.eer.value, found.min_dcf.value) == pytest.approx(expected)


def test_the_intervals_equal_those_of_a_plain_loop_over_resampled_speakers():
    rng = np.random.default_rng(1)
    scores, true, who = claims(rng)
    picks = (np.arange(len(who)).reshape(30, -1)[rng.integers(30, size=30)] for _ in range(600))
    plain = [reference(scores[pick].ravel(), true[pick].ravel()) for pick in picks]
    eer, cost = np.percentile(plain, [2.5, 97.5], axis=0).T
    found = detection(scores, true, who)
    assert found.eer.interval == pytest.approx(eer, abs=0.008)
    assert found.min_dcf.interval == pytest.approx(cost, abs=0.03)


def test_the_extremes_of_detection():
    assert detection([1, 0], [True, False], "ab").eer == Figure(0.0)
    assert detection([0, 1], [True, False], "ab").eer.value == 1
    assert detection([1, 1], [True, False], "ab").eer.value == 0.5
    assert detection([1, 1], [True, False], "ab").min_dcf.value == 1
    assert detection([1, 0], [True, True], "ab") is None


def test_errors_bunched_in_few_speakers_widen_the_interval():
    bunched = share((clip >= 200, clip // 100) for clip in range(1000))
    spread = share((clip >= 200, clip % 10) for clip in range(1000))
    assert bunched.value == spread.value == 0.8
    assert bunched.interval == pytest.approx((0.5, 1.0), abs=0.101)  # Binomial(10, 0.8) / 10
    assert spread.interval == pytest.approx((0.774, 0.824), abs=0.001)  # Wilson's


def test_few_clips_without_an_error_are_not_certainty():
    assert share((True, clip % 2) for clip in range(10)).interval == pytest.approx(
        (0.7225, 1), 1e-3
    )


def test_one_speaker_has_no_interval_and_no_clips_have_no_figure():
    assert share([(True, "ada"), (False, "ada")]) == Figure(0.5)
    assert share([]) is None


def test_pooling_many_speakers_keeps_the_width_of_the_interval():
    hits = np.random.default_rng(0).random(10_000) < 0.5
    low, high = share((hit, who) for who, hit in enumerate(hits) for _ in range(4)).interval
    assert high - low == pytest.approx(2 * 1.96 * 0.005, rel=0.12)


def turns(rng, names, shortest_gap):
    end = 0
    for _ in range(40):
        start = max(end + rng.uniform(shortest_gap, 1), 0)
        end = start + rng.uniform(1, 4)
        yield Span(start, end, str(rng.choice(names)))


@pytest.mark.filterwarnings("ignore")
def test_the_identification_error_rate_equals_pyannotes():
    identification = pytest.importorskip("pyannote.metrics.identification")
    from pyannote.core import Annotation, Segment

    def annotation(spans):
        result = Annotation()
        for track, (start, end, name) in enumerate(spans):
            result[Segment(start, end), track] = name if name in ("ada", "ben") else "unknown"
        return result

    rng = np.random.default_rng(0)
    theirs = identification.IdentificationErrorRate(collar=0.5, skip_overlap=True)
    ours = []
    for _ in range(3):
        labelled = list(turns(rng, ["ada", "ben", "guest", "other"], -0.9))
        found = list(turns(rng, ["ada", "ben", STRANGER], 0))
        theirs(annotation(labelled), annotation(found))
        ours.append(timeline_errors(labelled, found, {"ada": "ada", "ben": "ben"}))
    found = {name: figure.value for name, figure in timeline_figures(ours).items()}
    assert found == pytest.approx(
        {
            "identification_error_rate": abs(theirs),
            "timeline_missed": theirs["missed detection"] / theirs["total"],
            "timeline_confused": theirs["confusion"] / theirs["total"],
            "timeline_false_alarm": theirs["false alarm"] / theirs["total"],
        }
    )


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("collar", "skip_overlap"), [(0, False), (0.25, False), (0.25, True)])
@pytest.mark.parametrize("scored", [None, [(5, 40), (30, 50), (70, 90)]])
def test_the_diarization_error_rate_equals_pyannotes(collar, skip_overlap, scored):
    diarization = pytest.importorskip("pyannote.metrics.diarization")
    from pyannote.core import Annotation, Segment, Timeline

    rng = np.random.default_rng(0)
    theirs = diarization.DiarizationErrorRate(collar=2 * collar, skip_overlap=skip_overlap)
    uem = scored and Timeline([Segment(*region) for region in scored])
    ours = []
    for voices in ("x", "xya", "uvwxyz", ""):
        sides = list(turns(rng, list("abcd"), -0.9)), list(turns(rng, list(voices or "x"), -0.5))
        sides = sides if voices else (sides[0], [])
        records = ([(Segment(*s[:2]), at, s[2]) for at, s in enumerate(side)] for side in sides)
        theirs(*map(Annotation.from_records, records), uem=uem)
        ours.append(diarization_errors(*sides, scored, collar, skip_overlap=skip_overlap))
    kinds = ("missed detection", "confusion", "false alarm")
    assert [figure.value for figure in diarization_figures(ours).values()] == pytest.approx(
        [abs(theirs), *(theirs[kind] / theirs["total"] for kind in kinds)]
    )
