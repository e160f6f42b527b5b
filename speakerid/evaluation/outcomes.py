"""The verdict on each labelled clip, beside its label."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from speakerid.errors import AudioError, ModelError
from speakerid.evaluation.corpora import Entry, match_labels
from speakerid.evaluation.embedding import EmbeddingOrError
from speakerid.features.extraction import ClipEmbedding
from speakerid.recognition.ledger import Ledger
from speakerid.recognition.results import Verdict
from speakerid.recognition.scoring import Scorer

UNREADABLE, ENROLLED, NO_ENROLMENT = "unreadable", "enrolled", "no_enrolment"
"""The statuses of clips that are left out of the figures."""

_BATCH = 256
_OVERLAP = 0.25
"""Seconds that a clip may share with enrolled audio, as neighbouring spans do by rounding."""


@dataclass(frozen=True, slots=True)
class Outcome:
    """One clip's result. ``member`` is the model's name for its speaker, or None for a stranger.

    ``best`` is the closed-set answer and ``score`` its score. ``rank`` and ``own_score`` are the
    member's among the candidates, if there; ``rival_score`` is the best under any other name.
    """

    entry: Entry
    member: str | None
    status: str
    best: str | None = None
    score: float = 0.0
    rank: int | None = None
    own_score: float = 0.0
    rival_score: float = 0.0
    seconds: float = 0.0
    speech_seconds: float = 0.0
    message: str | None = None
    fold: int | None = None

    @property
    def counted(self) -> bool:
        return self.status not in (UNREADABLE, ENROLLED, NO_ENROLMENT)

    @property
    def named(self) -> str | None:
        """The answer at the model's threshold."""
        return self.best if self.status == "identified" else None


def judge_entries(
    scorer: Scorer | None,
    entries: Sequence[Entry],
    embeddings: Iterable[EmbeddingOrError],
    fold: int | None = None,
) -> Iterator[Outcome]:
    """Score the entries' embeddings a batch at a time, so that few are ever held."""
    if scorer is None:
        raise ModelError("Nobody is enrolled yet: start with 'speakerid enroll NAME AUDIO'.")
    members = match_labels({entry.speaker for entry in entries}, scorer.model.names)
    ledger = Ledger(scorer.model.speakers)
    pairs = zip(entries, embeddings, strict=True)
    while batch := list(islice(pairs, _BATCH)):
        verdicts = iter(scorer.judge(one for _, one in batch if isinstance(one, ClipEmbedding)))
        for entry, embedding in batch:
            member = members.get(entry.speaker)
            if isinstance(embedding, AudioError):
                yield Outcome(entry, member, UNREADABLE, message=str(embedding), fold=fold)
                continue
            verdict, seconds = next(verdicts), embedding.fingerprint.seconds
            if (owner := ledger.owner(embedding.fingerprint, _OVERLAP)) is None:
                yield _scored(entry, member, verdict, seconds, fold)
            else:
                message = f"{entry.clip.path} was enrolled for '{owner}'."
                yield Outcome(entry, member, ENROLLED, seconds=seconds, message=message, fold=fold)


def _scored(
    entry: Entry, member: str | None, verdict: Verdict, seconds: float, fold: int | None
) -> Outcome:
    scores = {candidate.speaker: candidate.score for candidate in verdict.candidates}
    names = list(scores)
    return Outcome(
        entry,
        member,
        verdict.status,
        best=names[0] if names else None,
        score=verdict.score,
        rank=names.index(member) + 1 if member in scores else None,
        own_score=scores.get(member or "", 0.0),
        rival_score=max((score for name, score in scores.items() if name != member), default=0.0),
        seconds=seconds,
        speech_seconds=verdict.speech_seconds,
        fold=fold,
    )
