"""The HTML page: what goes on it, cut to a size that can be read whatever the corpus."""

import heapq
import io
import wave
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from speakerid.audio import Clip, read
from speakerid.errors import AudioError
from speakerid.evaluation import wording
from speakerid.evaluation.outcomes import Outcome
from speakerid.evaluation.report import plots
from speakerid.evaluation.result import Evaluation, ScoredTrial
from speakerid.evaluation.summary import Summary
from speakerid.recognition.scoring import THRESHOLD
from speakerid.units import RATE

WHOLE_MATRIX = 40
"""Up to so many speakers, the confusion matrix names them all."""
MATRIX_SPEAKERS = 20
WORST = 10
"""Clips shown of each kind of error."""
MOST_ROWS = 200
AUDIO_SECONDS = 10

Confusion = Counter[tuple[str | None, str | None]]


@dataclass(frozen=True)
class Mistake:
    clip: Clip
    truth: str
    answer: str
    score: float


def render(result: Evaluation, audio: bool) -> str:
    templates = Environment(
        loader=PackageLoader(__package__ or "", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return templates.get_template("page.html").render(
        result=result,
        wording=wording,
        threshold=THRESHOLD,
        most_rows=MOST_ROWS,
        pictures=_pictures(result),
        speakers=_speakers(result.summary) if result.summary else None,
        mistakes=_clip_mistakes(result.summary) if result.summary else _trial_mistakes(result),
        sound=_sound if audio else None,
    )


def _pictures(result: Evaluation) -> dict[str, str]:
    summary, claims = result.summary, result.claims
    if summary:
        true, false = "Members", "Strangers" if summary.strangers else "Wrong names"
        own = np.array([outcome.own_score for outcome in summary.members])
        rivals = summary.strangers or (summary.members if claims else [])
        other = np.array([outcome.rival_score for outcome in rivals])
    else:
        true, false = "Targets", "Non-targets"
        own, other = (
            np.array(
                [t.score for t in result.trials if t.trial.same is same and t.score is not None]
            )
            for same in (True, False)
        )
    pictures = {}
    if len(own) or len(other):
        pictures["scores"] = plots.score_histogram({true: own}, {false: other})
    if claims:
        pictures["det"] = plots.det_curve(claims, true, false)
    return pictures


def _speakers(summary: Summary) -> Mapping[str, object] | None:
    """The confusion matrix of those most confused, and every speaker's figures, worst first."""
    rows = summary.by_speaker()
    if not rows:
        return None
    confusion = summary.confusion()
    clips = Counter(outcome.member for outcome in summary.counted)
    names = [row.speaker for row in rows]
    shown = names if len(names) <= WHOLE_MATRIX else _most_confused(confusion, names)
    others: Counter[str | None] = Counter()
    for (speaker, named), count in confusion.items():
        if named is not None and named not in shown:
            others[speaker] += count
    return {
        "rows": sorted(rows, key=lambda row: (row.recall is None, row.recall, row.precision or 0)),
        "shown": shown,
        "confusion": confusion,
        "clips": clips,
        "others": others,
        "map": _map(confusion, clips, names) if len(names) > len(shown) else None,
        "pairs": _mix_ups(confusion)[:WORST],
    }


def _mix_ups(confusion: Confusion) -> list[tuple[str | None, str, int]]:
    return [
        (who, named, n) for (who, named), n in confusion.most_common() if named and named != who
    ]


def _most_confused(confusion: Confusion, names: list[str]) -> list[str]:
    """Both sides of the commonest mix-ups come first, so that each of those has its cell."""
    pairs = [name for who, named, _ in _mix_ups(confusion) if who for name in (who, named)]
    rest = sorted(names, key=lambda name: -confusion[name, None] - confusion[None, name])
    return sorted(list(dict.fromkeys(pairs + rest))[:MATRIX_SPEAKERS])


def _map(confusion: Confusion, clips: Counter[str | None], names: list[str]) -> str:
    place = {name: at for at, name in enumerate([*names, None])}
    cells = {(place[who], place[named]): n / clips[who] for (who, named), n in confusion.items()}
    return plots.confusion_map(cells, len(names))


def _clip_mistakes(summary: Summary) -> dict[str, list[Mistake]]:
    def mistake(outcome: Outcome, score: float) -> Mistake:
        answer = outcome.named or outcome.status.replace("_", " ")
        return Mistake(outcome.entry.clip, outcome.entry.speaker, answer, score)

    members = summary.members
    named = [mistake(o, o.score) for o in summary.strangers if o.named]
    misnamed = [mistake(o, o.score) for o in members if o.named not in (None, o.member)]
    missed = [mistake(o, o.own_score) for o in members if not o.named]
    return {
        "Strangers who were named": _worst(named),
        "Members who got someone else's name": _worst(misnamed),
        "Members who got no name": _worst(missed),
    }


def _trial_mistakes(result: Evaluation) -> dict[str, list[Mistake]]:
    def wrong(same: bool) -> list[ScoredTrial]:
        scored = (row for row in result.trials if row.trial.same is same)
        return [row for row in scored if row.score is not None and (row.score >= THRESHOLD) != same]

    return {
        title: _worst([Mistake(t.clip, t.trial.first, answer, t.score or 0) for t in wrong(same)])
        for title, same, answer in [
            ("Different speakers who were accepted", False, "accepted"),
            ("Same speakers who were refused", True, "refused"),
        ]
    }


def _worst(mistakes: list[Mistake]) -> list[Mistake]:
    """Those furthest on the wrong side of the threshold."""
    return heapq.nlargest(WORST, mistakes, key=lambda mistake: abs(mistake.score - THRESHOLD))


def _sound(clip: Clip) -> str | None:
    try:
        samples = read(clip, AUDIO_SECONDS)
    except AudioError:
        return None
    content = io.BytesIO()
    with wave.open(content, "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        file.writeframes((samples.clip(-1, 1) * 32767).astype(np.int16).tobytes())
    return plots.data_address("audio/wav", content.getvalue())
