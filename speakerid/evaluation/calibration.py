"""Fit the "unknown" threshold to a corpus, and count what that costs the members."""

from collections.abc import Sequence
from dataclasses import dataclass

from speakerid.errors import InputError
from speakerid.evaluation import notes
from speakerid.evaluation.corpora import Entry
from speakerid.evaluation.embedding import EmbeddingOrError
from speakerid.evaluation.outcomes import judge_entries
from speakerid.evaluation.result import Skipped
from speakerid.evaluation.summary import Summary
from speakerid.features.extraction import ClipEmbedding
from speakerid.recognition.recognizer import Recognizer

_SUSPECT_SHARE = 0.5


@dataclass(frozen=True)
class ThresholdFit:
    """The corpus at the old threshold and at the new, and the clips that could not be used."""

    before: Summary
    after: Summary
    skipped: Sequence[Skipped]
    notes: Sequence[str]


def calibrate_team(
    team: Recognizer, entries: Sequence[Entry], embeddings: Sequence[EmbeddingOrError], rate: float
) -> ThresholdFit:
    """Move the team's threshold so that ``rate`` of strangers like the corpus's would be named."""
    before = list(judge_entries(team.scorer, entries, embeddings))
    _check_labels(Summary(before), team.speakers)
    strangers = [
        embedding
        for outcome, embedding in zip(before, embeddings, strict=True)
        if outcome.counted and outcome.member is None and isinstance(embedding, ClipEmbedding)
    ]
    team.calibrate(strangers, rate)
    after = Summary(judge_entries(team.scorer, entries, embeddings))
    skipped = [Skipped(o.status, o.entry.clip, o.message or "") for o in before if not o.counted]
    remarks = [*notes.on_aliases(before), *notes.on_skips(skip.cause for skip in skipped)]
    if not after.members:
        remarks.append(
            "The corpus has no new clips of an enrolled speaker, so the cost to members is not "
            "known: check it with 'speakerid evaluate'."
        )
    if (people := len({o.entry.speaker for o in after.strangers})) < notes.FEW_SPEAKERS:
        remarks.append(
            f"Voices differ more than clips do, and the number of strangers here is {people}: "
            f"with under {notes.FEW_SPEAKERS}, the rate for other people may be much higher."
        )
    return ThresholdFit(Summary(before), after, skipped, remarks)


def _check_labels(before: Summary, enrolled: Sequence[str]) -> None:
    """Members under other labels would pass for strangers, and be locked out for good."""
    named = [outcome.entry.speaker for outcome in before.strangers if outcome.named]
    if not before.members and len(named) > _SUSPECT_SHARE * len(before.strangers):
        raise InputError(
            f"Most clips are recognised, yet no label ({notes.some(dict.fromkeys(named))}) is an "
            f"enrolled name ({notes.some(enrolled)}): add new clips of members under their "
            "enrolled names, to show that these labels are other people."
        )
