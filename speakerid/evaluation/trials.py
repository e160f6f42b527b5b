"""Score a trial list: enrol each trial's first audio alone, and verify its second."""

import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from speakerid.audio import Clip, decode
from speakerid.errors import AudioError, InputError
from speakerid.evaluation import notes
from speakerid.evaluation.corpora.trials import Trial
from speakerid.evaluation.embedding import EmbeddingOrError, embed_clips
from speakerid.evaluation.metrics.detection import Detection, detection
from speakerid.evaluation.metrics.intervals import Numbers, share
from speakerid.evaluation.outcomes import UNREADABLE
from speakerid.evaluation.result import Evaluation, ScoredTrial, Skipped
from speakerid.evaluation.summary import Figures, detection_figures
from speakerid.features.extraction import ClipEmbedding, Recording, embed_clip, embed_recording
from speakerid.features.frontend import FrontEnd
from speakerid.parallel import Map, attempt_all, thread_map
from speakerid.recognition.model import Model
from speakerid.recognition.recognizer import Recognizer
from speakerid.recognition.scoring import LEAST_SPEECH, THRESHOLD, Scorer
from speakerid.recognition.speaker import Speaker

if TYPE_CHECKING:
    from speakerid.evaluation.degrade import Degradation

BothSides = tuple[Recording, ClipEmbedding]
TrialGroup = tuple[list[Recording], list[int]]
"""The recordings of one enrolment, and the numbers of the trials that test it."""


def evaluate_trials(
    blank: Recognizer,
    trials: Sequence[Trial],
    find: Callable[[str], tuple[Clip, ...]],
    *,
    degradations: Sequence["Degradation"] = (),
    workers: Map = thread_map,
) -> Evaluation:
    """Score every trial with the settings of the empty team ``blank``.

    ``find`` gives the audio of a listed name. Too little speech scores 0, as in ``verify``.
    """
    began = time.perf_counter()
    firsts = {name: find(name) for name in dict.fromkeys(trial.first for trial in trials)}
    seconds = {name: _one(name, find(name)) for name in dict.fromkeys(t.second for t in trials)}
    recordings, embeddings, skipped = _read(
        blank.front_end, firsts.values(), seconds.values(), workers
    )
    enrolled = {
        name: [recordings[clip] for clip in clips if clip in recordings]
        for name, clips in firsts.items()
        if any(clip in recordings for clip in clips)
    }
    speakers = _speakers(trials)
    digests = {
        name: embeddings[c].fingerprint.digest for name, c in seconds.items() if c in embeddings
    }
    groups, mirrored = _enrolments(trials, enrolled, digests)
    trials = [t._replace(same=None) if at in mirrored else t for at, t in enumerate(trials)]

    def score(tests: Mapping[Clip, EmbeddingOrError]) -> Numbers:
        return _scores(blank.model, groups, [tests.get(seconds[trial.second]) for trial in trials])

    scores = score(embeddings)
    if np.isnan(scores).all():
        raise InputError(
            f"No trial has readable audio on both sides ({skipped[0].clip.path} is not): "
            "give the folder that holds it, as in 'evaluate FOLDER --trials FILE'."
        )
    figures, claims = _figures(trials, scores, speakers)
    tested = [clip for clip in dict.fromkeys(seconds.values()) if clip in embeddings]
    degraded = {}
    for degradation in degradations:
        altered = zip(
            tested, embed_clips(blank.front_end, tested, workers, degradation), strict=True
        )
        degraded[degradation.name] = _figures(trials, score(dict(altered)), speakers)[0]
    scored = [
        ScoredTrial(trial, None if np.isnan(value) else value, seconds[trial.second])
        for trial, value in zip(trials, scores.tolist(), strict=True)
    ]
    counts = _counts(scored, embeddings, skipped)
    remarks = list(notes.on_skips(skip.cause for skip in skipped))
    if mirrored:
        remarks.append(
            f"The figures leave out {len(mirrored):,} of the trials, which have the same audio on "
            "both sides and would flatter them."
        )
    if claims is None:
        remarks.append("EER and minDCF need labelled trials of both kinds, target and non-target.")
    audio = sum(embedding.fingerprint.seconds for embedding in embeddings.values())
    elapsed = time.perf_counter() - began
    return Evaluation(
        "trials", counts, figures, degraded, claims, skipped, remarks, audio, elapsed, trials=scored
    )


def _one(name: str, clips: tuple[Clip, ...]) -> Clip:
    if len(clips) > 1:
        raise InputError(f"'{name}' is a speaker of many utterances: put it first in its trials.")
    return clips[0]


def _read(
    front_end: FrontEnd,
    firsts: Iterable[tuple[Clip, ...]],
    seconds: Collection[Clip],
    workers: Map,
) -> tuple[dict[Clip, Recording], dict[Clip, ClipEmbedding], list[Skipped]]:
    """Decode each clip once, whichever sides of its trials it is on."""
    enrolled = dict.fromkeys(clip for clips in firsts for clip in clips)
    others = [clip for clip in dict.fromkeys(seconds) if clip not in enrolled]
    results: dict[Clip, BothSides | EmbeddingOrError] = {}
    results |= zip(
        enrolled, attempt_all(partial(_both, front_end), list(enrolled), workers), strict=True
    )
    results |= zip(others, embed_clips(front_end, others, workers), strict=True)
    recordings, embeddings, skipped = {}, {}, []
    for clip, result in results.items():
        if isinstance(result, AudioError):
            skipped.append(Skipped(UNREADABLE, clip, str(result)))
        elif isinstance(result, ClipEmbedding):
            embeddings[clip] = result
        else:
            recordings[clip], embeddings[clip] = result
    return recordings, embeddings, skipped


def _both(front_end: FrontEnd, clip: Clip) -> BothSides:
    blocks = list(decode(clip))
    return embed_recording(front_end, blocks), embed_clip(front_end, blocks)


def _enrolments(
    trials: Sequence[Trial], enrolled: Mapping[str, list[Recording]], digests: Mapping[str, int]
) -> tuple[list[TrialGroup], set[int]]:
    """Group the readable trials by enrolment, and find those with one audio on both sides.

    A Kaldi speaker stands for all their utterances, so the one under test is taken out.
    """
    own = {name: {one.fingerprint.digest for one in its} for name, its in enrolled.items()}
    numbers: defaultdict[tuple[str, int | None], list[int]] = defaultdict(list)
    for at, (first, second, _) in enumerate(trials):
        if first in enrolled and second in digests:
            numbers[first, digests[second] if digests[second] in own[first] else None].append(at)
    groups, mirrored = [], set()
    for (first, tested), its in numbers.items():
        others = [one for one in enrolled[first] if one.fingerprint.digest != tested]
        groups.append((others or enrolled[first], its))
        if not others:
            mirrored.update(its)
    return groups, mirrored


def _scores(
    blank: Model, groups: Iterable[TrialGroup], tests: Sequence[EmbeddingOrError | None]
) -> Numbers:
    """A score for each trial's second side; NaN where a side could not be read."""
    scores = np.full(len(tests), np.nan)
    for recordings, numbers in groups:
        embeddings = {
            at: embedding for at in numbers if isinstance(embedding := tests[at], ClipEmbedding)
        }
        spoken = [one for one in recordings if one.speech_seconds >= LEAST_SPEECH]
        scores[list(embeddings)] = 0
        if spoken:
            alone = replace(blank, speakers=(Speaker.of("", spoken),), tuning=None, machines=None)
            scores[list(embeddings)] = [v.score for v in Scorer(alone).judge(embeddings.values())]
    return scores


def _speakers(trials: Sequence[Trial]) -> list[str]:
    """A speaker id for each trial's first side. Names that target trials link share an id."""
    links: dict[str, str] = {}

    def root(name: str) -> str:
        while (parent := links.get(name, name)) != name:
            links[name] = links.get(parent, parent)
            name = parent
        return name

    for first, second, same in trials:
        if same:
            links[root(second)] = root(first)
    return [root(trial.first) for trial in trials]


def _figures(
    trials: Sequence[Trial], scores: Numbers, speakers: Sequence[str]
) -> tuple[Figures, Detection | None]:
    kept = [at for at in np.flatnonzero(~np.isnan(scores)).tolist() if trials[at].same is not None]
    passed = (scores >= THRESHOLD).tolist()
    claims = detection(
        scores[kept], [bool(trials[at].same) for at in kept], (speakers[at] for at in kept)
    )
    return {
        "targets_accepted": share((passed[at], speakers[at]) for at in kept if trials[at].same),
        "nontargets_accepted": share(
            (passed[at], speakers[at]) for at in kept if not trials[at].same
        ),
        **detection_figures(claims),
    }, claims


def _counts(
    scored: Sequence[ScoredTrial],
    embeddings: Mapping[Clip, ClipEmbedding],
    skipped: Sequence[Skipped],
) -> dict[str, int]:
    kinds = [row.trial.same for row in scored if row.score is not None]
    return {
        "files": len({clip.path for clip in embeddings} | {skip.clip.path for skip in skipped}),
        "clips": len(embeddings) + len(skipped),
        "trials": len(scored),
        "scored_trials": len(kinds),
        "target_trials": kinds.count(True),
        "nontarget_trials": kinds.count(False),
        "too_little_speech": sum(
            embedding.speech_seconds < LEAST_SPEECH for embedding in embeddings.values()
        ),
    }
