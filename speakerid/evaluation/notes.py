"""What a reader should know before trusting the figures, in plain sentences."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice

from speakerid.evaluation.outcomes import ENROLLED, NO_ENROLMENT, UNREADABLE, Outcome
from speakerid.evaluation.summary import Summary

FEW_SPEAKERS = 10

_CAUSES = {
    UNREADABLE: "could not be read",
    ENROLLED: "had been enrolled and would flatter them",
    NO_ENROLMENT: "had too little other speech of their speaker to enrol",
}
_ALIAS_CLIPS = 4
_ALIAS_SHARE = 0.9
_MANY_UNNAMED = 0.2
_SHORT_SPEECH = 2.0


def some(names: Collection[str]) -> str:
    """The first three names."""
    return ", ".join(f"'{name}'" for name in islice(names, 3)) + (", ..." if len(names) > 3 else "")


def on_labels(outcomes: Sequence[Outcome], enrolled: Sequence[str]) -> Iterator[str]:
    """Signs that the corpus and the model do not name people alike."""
    if not any(outcome.member for outcome in outcomes):
        labels = dict.fromkeys(outcome.entry.speaker for outcome in outcomes)
        yield (
            f"No label in the corpus ({some(labels)}) matches an enrolled speaker "
            f"({some(enrolled)}), so everyone counts as a stranger and there is no accuracy: "
            "check the labels or --pattern, or use --folds to train on the corpus itself."
        )
    yield from on_aliases(outcomes)


def on_aliases(outcomes: Sequence[Outcome]) -> Iterator[str]:
    """A note on the first stranger who nearly always gets one member's name."""
    strangers = [outcome for outcome in outcomes if outcome.member is None]
    clips = Counter(outcome.entry.speaker for outcome in strangers)
    given = Counter((o.entry.speaker, o.named) for o in strangers if o.named)
    for (label, name), count in given.most_common():
        if count >= max(_ALIAS_CLIPS, _ALIAS_SHARE * clips[label]):
            yield (
                f"The stranger '{label}' was named '{name}' in {count} of {clips[label]} clips: "
                "if they are one person, give them one name."
            )
            return


def on_skips(causes: Iterable[str]) -> Iterator[str]:
    for cause, count in Counter(causes).items():
        yield f"The figures leave out {count:,} of the clips, which {_CAUSES[cause]}."


def on_unnamed(outcomes: Sequence[Outcome], features: str) -> Iterator[str]:
    """What would help, if many clips of members get no name."""
    members = [outcome for outcome in outcomes if outcome.counted and outcome.member]
    unnamed = [outcome for outcome in members if not outcome.named]
    if len(unnamed) <= _MANY_UNNAMED * len(members):
        return
    cures = ["enrol everyone again in the room and on the microphone of these clips"]
    if 2 * sum(outcome.speech_seconds < _SHORT_SPEECH for outcome in unnamed) > len(unnamed):
        cures.insert(
            0, f"give longer clips, as most of these have under {_SHORT_SPEECH:g} s of speech"
        )
    if features != "neural":
        cures.append("use the neural front end ('speakerid train --features neural')")
    if 2 * sum(outcome.rank == 1 for outcome in unnamed) > len(unnamed):
        cures.append("fit the threshold with 'speakerid calibrate', as most rank first already")
    yield (
        f"Members got no name in {len(unnamed):,} of {len(members):,} clips. "
        f"What would help: {'; '.join(cures)}."
    )


def on_figures(summary: Summary) -> Iterator[str]:
    if summary.claims and not summary.strangers:
        yield (
            "The corpus has no strangers, so nothing here tests 'unknown'. For EER and minDCF, "
            "each clip's best wrong name stands in for one."
        )
    sides = {"members": summary.members, "strangers": summary.strangers}
    people = {side: len({o.entry.speaker for o in clips}) for side, clips in sides.items()}
    if few := [f"{count} {side}" for side, count in people.items() if 1 < count < FEW_SPEAKERS]:
        yield f"Intervals resample speakers, and may be too narrow with {' and '.join(few)}."
