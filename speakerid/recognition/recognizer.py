"""A team of speakers: enrol them, and tell who is talking."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from speakerid.audio import Clip, convert, decode, find_audio
from speakerid.errors import AudioError, InputError, ModelError
from speakerid.features.extraction import ClipEmbedding, Recording, Source, embed, whole_steps
from speakerid.features.frontend import FrontEnd, new_front_end, open_front_end
from speakerid.parallel import Map, attempt_all, thread_map
from speakerid.recognition import roster, store
from speakerid.recognition.background import choose_background
from speakerid.recognition.enrolment import Heard, grown, hear_all
from speakerid.recognition.following import Follower
from speakerid.recognition.ledger import Ledger
from speakerid.recognition.model import Model, Settings
from speakerid.recognition.results import Decision, Enrolment, Turn, Verdict
from speakerid.recognition.scoring import Scorer
from speakerid.recognition.sources import Audio, StrPath, to_source, to_sources
from speakerid.recognition.timeline import turns
from speakerid.recognition.training import Bounds, Progress, quiet, retrain
from speakerid.units import RATE, STEPS_PER_SECOND

_OVERLAP = 0.25


class _State:
    """A model and what is derived from it. They are swapped as one, so readers need no lock."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.scorer = Scorer(model) if model.speakers else None

    @cached_property
    def ledger(self) -> Ledger:
        return Ledger(self.model.speakers)


class Recognizer:
    """Enrolled speakers, and the settings that their SVMs are trained with.

    Audio is a path, a ``Clip``, samples with ``rate=``, or a pair ``(samples, rate)``. Any number
    of threads may share a recognizer: changes take turns, and identifying never waits for them.
    """

    def __init__(
        self,
        *,
        tuner: str = Settings.tuner,
        svm: str = Settings.svm,
        coding: str = Settings.coding,
        features: str | None = None,
        encoder: StrPath | None = None,
        seed: int = Settings.seed,
    ) -> None:
        settings = Settings(tuner, svm, coding, features or Settings.features, seed)
        features, front_end = new_front_end(
            features, None if encoder is None else os.fspath(encoder)
        )
        self._open(Model(replace(settings, features=features), front_end.settings), None)

    @classmethod
    def load(cls, path: StrPath, *, encoder: StrPath | None = None) -> Self:
        """Open a saved model. ``encoder`` says where its neural encoder has moved to."""
        return cls.from_model(store.read(Path(path)), encoder=encoder)

    @classmethod
    def from_model(cls, model: Model, *, encoder: StrPath | None = None) -> Self:
        """A recognizer that starts from another's ``model``, and changes apart from it."""
        team = cls.__new__(cls)
        team._open(model, encoder)
        return team

    @classmethod
    @contextmanager
    def editing(
        cls, path: StrPath, *, create: bool = True, encoder: StrPath | None = None, **settings: Any
    ) -> Iterator[Self]:
        """Load or start a model, and save it if the block changes it. Other editors wait.

        ``settings`` are the constructor's; None leaves one as the model has it. An encoder's new
        place is a change too.
        """
        path = Path(path)
        given = {key: value for key, value in settings.items() if value is not None}
        if not create and not store.exists(path):
            store.read(path)  # Says how to make one, before the lock leaves a folder behind.
        with store.locked(path):
            stored = store.read(path) if path.exists() else None
            team = cls.from_model(stored, encoder=encoder) if stored else None
            team = team or cls(encoder=encoder, **given)
            before = team.model
            if any(getattr(before.settings, key) != value for key, value in given.items()):
                team.train(**given)
            yield team
            if team.model is not before or (stored and stored.front_end != before.front_end):
                store.write(path, team.model)

    def save(self, path: StrPath) -> None:
        """Write the model. A file at ``path`` is replaced only if it is a readable model."""
        path = Path(path)
        with store.locked(path):
            if path.exists():
                store.read(path)
            store.write(path, self.model)

    @property
    def model(self) -> Model:
        """All that ``save`` would write."""
        return self._state.model

    @property
    def speakers(self) -> list[str]:
        """The names, sorted. A speaker's place here is their label in exported models."""
        return list(self.model.names)

    def enroll(
        self,
        name: str,
        *audio: Audio | Iterable[Audio],
        rate: float | None = None,
        start: float | None = None,
        end: float | None = None,
    ) -> Enrolment:
        """Add files, folders or samples to a speaker, and train.

        If no piece is usable, the first one's error is raised; else the result lists them.
        """
        (result,) = self._enroll({name: list(to_sources(audio, rate, start, end))}, quiet)
        if not result.used and not result.repeated:
            raise result.failed[0][1]
        return result

    def enroll_all(
        self, corpus: Mapping[str, Audio | Iterable[Audio]], *, progress: Progress = quiet
    ) -> list[Enrolment]:
        """Enrol many speakers from their files, folders or clips, on every core, and train once."""
        return self._enroll({name: list(to_sources([a])) for name, a in corpus.items()}, progress)

    def enroll_recordings(
        self, corpus: Mapping[str, Iterable[Recording]], *, progress: Progress = quiet
    ) -> list[Enrolment]:
        """The same from ``embed_recording``'s results, which any number of teams can share."""
        shares = {name: ((None, one) for one in samples) for name, samples in corpus.items()}
        return self._take_in(shares, progress)

    def remove(self, name: str) -> None:
        """Delete everything about a speaker from the model."""
        self._change(lambda model: roster.removed(model, name))

    def rename(self, old: str, new: str) -> None:
        """Give a speaker a name that nobody else has."""
        self._change(lambda model: roster.renamed(model, old, new))

    def train(
        self,
        *,
        C_range: tuple[float, float] | None = None,
        gamma_range: tuple[float, float] | None = None,
        step: float | None = None,
        progress: Progress = quiet,
        **settings: Any,
    ) -> None:
        """Tune and fit again from the stored vectors.

        ``settings`` are a new ``tuner``, ``svm``, ``coding`` or ``seed``; None keeps the old.
        """
        bounds = Bounds(C_range or Bounds.C_range, gamma_range or Bounds.gamma_range, step)
        self._change(
            lambda model: retrain(
                replace(model, settings=model.settings.changed(settings)), bounds, progress
            )
        )

    def calibrate(self, strangers: Iterable[ClipEmbedding], rate: float) -> None:
        """Set the threshold so that this share of strangers like these would be named."""
        self._change(lambda model: replace(model, shift=self._scorer().shift_for(strangers, rate)))

    def reset_calibration(self) -> None:
        """Go back to the default threshold."""
        self._change(lambda model: replace(model, shift=0.0))

    def identify(
        self, audio: Audio, rate: float | None = None, *, closed_set: bool = False
    ) -> Verdict:
        """Who speaks in a clip. ``closed_set`` gives the best name at any score."""
        return self._identify(self._scorer(), closed_set, to_source(audio, rate))

    def identify_all(
        self,
        clips: StrPath | Iterable[Audio],
        rate: float | None = None,
        *,
        closed_set: bool = False,
        workers: Map = thread_map,
    ) -> Iterator[Verdict]:
        """A verdict for each clip, in order, on every core. A bad file's status is "error".

        One path stands for the files that ``audio.find_audio`` lists there.
        """
        identify = partial(self._identify, self._scorer(), closed_set)
        pieces = find_audio(os.fspath(clips)) if isinstance(clips, str | os.PathLike) else clips
        for result in attempt_all(lambda audio: identify(to_source(audio, rate)), pieces, workers):
            yield (
                Verdict("error", message=str(result)) if isinstance(result, AudioError) else result
            )

    def verify(self, name: str, audio: Audio, rate: float | None = None) -> Verdict:
        """Whether a clip is this speaker's. The verdict is true for yes, and has their score."""
        scorer = self._scorer()
        label = roster.label_of(scorer.model, name)
        return scorer.judge([embed(self.front_end, to_source(audio, rate))], only=label)[0]

    def judge(self, voices: Iterable[ClipEmbedding], *, closed_set: bool = False) -> list[Verdict]:
        """``identify`` for ``embed_clip``'s results."""
        return self._scorer().judge(voices, closed_set)

    def score(self, name: str, voices: Iterable[ClipEmbedding]) -> NDArray[np.float64]:
        """``verify``'s score for each of ``embed_clip``'s results; 0 for too little speech."""
        scorer = self._scorer()
        verdicts = scorer.judge(voices, only=roster.label_of(scorer.model, name))
        return np.array([verdict.score for verdict in verdicts])

    def score_alone(
        self, samples: list[Recording], voices: Iterable[ClipEmbedding]
    ) -> NDArray[np.float64]:
        """``score`` in a team of one, from samples that hold speech, with our calibration."""
        team = (grown("", None, samples),)
        scorer = Scorer(replace(self._with_background(), speakers=team, tuning=None, machines=None))
        return np.array([verdict.score for verdict in scorer.judge(voices)])

    def was_enrolled(self, voice: ClipEmbedding | Recording) -> str | None:
        """The speaker whose enrolment holds this audio, or some of it; None if nobody's does."""
        return self._state.ledger.owner(voice.fingerprint, _OVERLAP)

    def timeline(
        self, audio: Audio, rate: float | None = None, *, closed_set: bool = False
    ) -> list[Turn]:
        """Who speaks when."""
        source = to_source(audio, rate)
        if not isinstance(source, Clip):
            return turns(self.front_end, self._scorer(), source, closed_set)
        found = turns(self.front_end, self._scorer(), decode(source), closed_set)
        offset = source.start or 0.0
        return [replace(t, start=t.start + offset, end=t.end + offset) for t in found]

    def stream(
        self, blocks: Iterable[ArrayLike], rate: float = RATE, *, follow: StrPath | None = None
    ) -> Iterator[Decision]:
        """A decision for every 0.1 s of these blocks of samples, as they arrive.

        Speakers enrolled meanwhile are recognised at once. With ``follow``, the stream uses the
        team in that model file, and each later one there; this recognizer stays as it is.
        """
        follower = Follower(self.front_end, self._scorer(), Path(follow) if follow else None)
        for count, step in enumerate(whole_steps(convert(blocks, rate), 1), 1):
            yield follower.push(step, count / STEPS_PER_SECOND, self._state.scorer)

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_model, (self.model,)

    def _open(self, model: Model, encoder: StrPath | None) -> None:
        place = None if encoder is None else os.fspath(encoder)
        self.front_end: FrontEnd = open_front_end(model.settings.features, model.front_end, place)
        self._state = _State(replace(model, front_end=self.front_end.settings))
        self._changing = threading.RLock()

    def _change(self, change: Callable[[Model], Model]) -> None:
        with self._changing:
            self._state = _State(change(self.model))

    def _scorer(self) -> Scorer:
        if (scorer := self._state.scorer) is None:
            raise ModelError("Nobody is enrolled yet: start with 'speakerid enroll NAME AUDIO'.")
        return scorer

    def _identify(self, scorer: Scorer, closed_set: bool, source: Source) -> Verdict:
        return scorer.judge([embed(self.front_end, source)], closed_set)[0]

    def _enroll(self, corpus: Mapping[str, list[Source]], progress: Progress) -> list[Enrolment]:
        for name, pieces in corpus.items():
            if not pieces:
                raise InputError(f"There is no audio for {name!r}: pass a file, folder or samples.")
        sources = [source for pieces in corpus.values() for source in pieces]
        with closing(hear_all(self.front_end, sources, progress)) as heard:
            shares = {name: islice(heard, len(pieces)) for name, pieces in corpus.items()}
            return self._take_in(shares, progress)

    def _take_in(
        self, shares: Mapping[str, Iterable[Heard]], progress: Progress
    ) -> list[Enrolment]:
        with self._changing:
            model, results = roster.enrolled(self._with_background(), shares, progress)
            if any(result.used for result in results):
                self._state = _State(model)
        return results

    def _with_background(self) -> Model:
        model = self.model
        return model if model.background else replace(model, background=self._background)

    @cached_property
    def _background(self) -> str:
        return choose_background(self.front_end)
