"""Whether audio that is offered for enrolment can be the named person's."""

from collections.abc import Sequence

from speakerid.errors import SpeakerIdError, WrongVoiceError
from speakerid.features.extraction import Embedding, Recording, mean_embedding
from speakerid.recognition.calibration import Calibrator, load_calibration, log_odds
from speakerid.recognition.model import Model
from speakerid.recognition.scoring import Scorer
from speakerid.recognition.speaker import Speaker

FORCE = "enrol again with --force (in Python, force=True)"
_CURE = f"if the name is right, {FORCE}"


class VoiceCheck:
    """Compares new recordings with the speakers of a model, which has at least one."""

    def __init__(self, model: Model) -> None:
        self._model, self._scorer = model, Scorer(model)
        self._calibration = load_calibration(model.calibration)

    def refusals(
        self, name: str, recordings: Sequence[Recording]
    ) -> dict[Recording, SpeakerIdError]:
        """An error for each recording that should not be enrolled under this name."""
        whole = pooled(recordings)
        owner = self._sure_owner(whole)
        if owner not in (None, name):
            reason = (
                f"The audio for {name!r} sounds like {owner!r}, and one voice under two names is "
                f"named less often: enrol it as {owner!r}, or, {_CURE}."
            )
            return dict.fromkeys(recordings, WrongVoiceError(reason))
        if name not in self._model.names:
            return {}
        speaker = self._model.speakers[self._model.names.index(name)]
        if self._unlike(speaker, [whole])[0]:
            return dict.fromkeys(recordings, _not_like("The audio", name))
        # One odd clip among many is a stray only if it is also unlike those that came with it.
        singly = [pooled([one]) for one in recordings]
        odd = self._unlike(speaker, singly)
        fitting = [one for one, is_odd in zip(recordings, odd, strict=True) if not is_odd]
        if fitting and any(odd):
            grown = Speaker.of(name, [*speaker.recordings, *fitting])
            odd = self._unlike(grown, singly)
            strays = (one for one, is_odd in zip(recordings, odd, strict=True) if is_odd)
            return {one: _not_like(one.clip.path if one.clip else "A clip", name) for one in strays}
        return {}

    def _sure_owner(self, embedding: Embedding) -> str | None:
        ranking = self._scorer.rank([embedding], leniency=self._model.offset)  # Undoes the offset.
        sure = ranking.odds[0, 0] >= self._calibration.surely_same
        return self._model.names[ranking.labels[0, 0]] if sure else None

    def _unlike(self, speaker: Speaker, embeddings: list[Embedding]) -> list[bool]:
        terms = Calibrator(self._calibration, [speaker]).terms(embeddings)
        return list(log_odds(self._calibration.enrolment_weights, terms)[:, 0] < 0)


def pooled(recordings: Sequence[Recording]) -> Embedding:
    """All the speech of these recordings as one embedding."""
    return mean_embedding(
        Embedding(one.embeddings.mean(axis=0, dtype="f4"), one.speech_seconds, one.acoustics)
        for one in recordings
    )


def _not_like(what: str, name: str) -> WrongVoiceError:
    return WrongVoiceError(
        f"{what} does not sound like {name!r}: check the file and the name, or, {_CURE}."
    )
