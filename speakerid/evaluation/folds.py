"""Cross-validate a corpus on models that are thrown away."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from speakerid.errors import AudioError, InputError
from speakerid.evaluation import notes
from speakerid.evaluation.corpora import Entry
from speakerid.evaluation.embedding import EmbeddingOrError, embed_clips
from speakerid.evaluation.outcomes import NO_ENROLMENT, Outcome, judge_entries
from speakerid.evaluation.result import Evaluation, conclude
from speakerid.evaluation.splits import MAX_FOLDS, FoldPlan, split_corpus
from speakerid.evaluation.summary import Summary
from speakerid.features.extraction import Recording, embed_recording
from speakerid.parallel import Map, attempt_all, thread_map
from speakerid.recognition import enrolment
from speakerid.recognition.model import Model
from speakerid.recognition.recognizer import Recognizer
from speakerid.recognition.scoring import Scorer

if TYPE_CHECKING:
    from speakerid.evaluation.degrade import Degradation


def evaluate_folds(
    blank: Recognizer,
    entries: Sequence[Entry],
    count: int,
    *,
    degradations: Sequence["Degradation"] = (),
    workers: Map = thread_map,
) -> Evaluation:
    """Test each fold on a model of the others, with the settings of the empty ``blank``."""
    began = time.perf_counter()
    speakers = {entry.speaker for entry in entries}
    if not 2 <= count <= MAX_FOLDS:
        raise InputError(f"There cannot be {count} folds: choose from 2 to {MAX_FOLDS}.")
    if len(speakers) < 2:
        raise InputError(f"The corpus has only the speaker {notes.some(speakers)}: folds need two.")
    plan = split_corpus(entries, count, blank.model.settings.seed)
    clips = [entry.clip for entry in plan.entries]
    recordings = list(attempt_all(partial(embed_recording, blank.front_end), clips, workers))
    conditions = [
        list(embed_clips(blank.front_end, clips, workers, d)) for d in (None, *degradations)
    ]
    outcomes: list[list[Outcome]] = [[] for _ in conditions]
    for scorer, fold, tested, as_members in _rounds(blank.model, plan, recordings):
        results = _test(scorer, plan, fold, tested, conditions, as_members)
        for so_far, new in zip(outcomes, results, strict=True):
            so_far += new
    degraded = zip(degradations, outcomes[1:], strict=True)
    return conclude(
        "folds",
        outcomes[0],
        enrolled=len(speakers),
        degraded={d.name: Summary(its).figures() for d, its in degraded},
        remarks=[
            *_remarks(plan, len(speakers)),
            *notes.on_unnamed(outcomes[0], blank.model.settings.features),
        ],
        began=began,
    )


def _rounds(
    blank: Model, plan: FoldPlan, recordings: Sequence[Recording | AudioError]
) -> Iterator[tuple[Scorer, int, list[int], bool]]:
    """Two test rounds a fold: (scorer, fold, numbers of the entries, whether they are members).

    Each speaker joins late in one fold, and is tested as a stranger before joining.
    """
    late_in = _late_folds(plan)
    for fold in sorted(set(plan.folds)):
        early: defaultdict[str, list[Recording]] = defaultdict(list)
        late: defaultdict[str, list[Recording]] = defaultdict(list)
        for entry, its_fold, one in zip(plan.entries, plan.folds, recordings, strict=True):
            if its_fold != fold and isinstance(one, Recording):
                (late if late_in[entry.speaker] == fold else early)[entry.speaker].append(one)
        tested = [at for at, its_fold in enumerate(plan.folds) if its_fold == fold]
        model, _ = enrolment.enroll(blank, early, force=True)
        if model.speakers:
            yield (
                Scorer(model),
                fold,
                [at for at in tested if plan.entries[at].speaker in late],
                False,
            )
        model, _ = enrolment.enroll(model, late, force=True)
        if not model.speakers:
            raise InputError(
                f"Outside fold {fold + 1} nobody has enough readable speech to enrol: "
                "check the audio with 'speakerid identify', or add more."
            )
        yield Scorer(model), fold, tested, True


def _late_folds(plan: FoldPlan) -> Mapping[str, int]:
    """The fold in which each speaker is first tested as a stranger, spread evenly over folds."""
    tested_in: defaultdict[str, set[int]] = defaultdict(set)
    for entry, fold in zip(plan.entries, plan.folds, strict=True):
        tested_in[entry.speaker].add(fold)
    load: Counter[int] = Counter()
    chosen = {}
    for speaker, folds in tested_in.items():
        chosen[speaker] = min(sorted(folds), key=load.__getitem__)
        load[chosen[speaker]] += 1
    return chosen


def _test(
    scorer: Scorer,
    plan: FoldPlan,
    fold: int,
    tested: list[int],
    conditions: Sequence[Sequence[EmbeddingOrError]],
    as_members: bool,
) -> Iterator[list[Outcome]]:
    """The outcomes for each condition. A clip that is skipped when clean is skipped in all."""
    for embeddings in conditions:
        entries = [plan.entries[at] for at in tested]
        outcomes = list(judge_entries(scorer, entries, (embeddings[at] for at in tested), fold + 1))
        if as_members:
            outcomes = [o if o.member or not o.counted else _unenrolled(o) for o in outcomes]
        tested = [at for at, outcome in zip(tested, outcomes, strict=True) if outcome.counted]
        yield outcomes


def _unenrolled(outcome: Outcome) -> Outcome:
    message = f"'{outcome.entry.speaker}' has too little speech in the other folds to enrol."
    return replace(outcome, status=NO_ENROLMENT, message=message)


def _remarks(plan: FoldPlan, speakers: int) -> Iterator[str]:
    yield "The strangers are the corpus's own speakers, each left out of one fold's model."
    if plan.flattered:
        yield (
            f"The result flatters: {len(plan.flattered):,} of {speakers:,} speakers "
            f"({notes.some(plan.flattered)}) have only one recording or chapter, so parts of it "
            "were both enrolled and tested."
        )
    if all(entry.group == entry.clip.path for entry in plan.entries):
        yield (
            "Each file was taken for a recording of its own. If several were cut from one, the "
            "result flatters: name the recording in a 'group' column, a subfolder or {group}."
        )
