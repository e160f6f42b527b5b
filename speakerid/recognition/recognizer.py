"""A team of speakers: enrol them, and tell who is talking."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Self

from numpy.typing import ArrayLike

from speakerid.audio import find_audio
from speakerid.diarization.turns import Diarization
from speakerid.errors import AudioError, InputError, ModelError
from speakerid.features.extraction import Embedding, Recording, Source
from speakerid.features.frontend import FrontEnd, new_front_end, open_front_end
from speakerid.parallel import Map, Stages, thread_map
from speakerid.recognition import enrolment, roster, store
from speakerid.recognition.calibration import CALIBRATIONS
from speakerid.recognition.following import FollowedTeam
from speakerid.recognition.model import Model, Settings
from speakerid.recognition.results import Decision, Enrolment, Turn, Verdict
from speakerid.recognition.scoring import Scorer
from speakerid.recognition.single import embed_opened, judge_clip, judge_embedded, open_clip
from speakerid.recognition.sources import Audio, StrPath, to_source, to_sources
from speakerid.recognition.svms import Bounds
from speakerid.recognition.timeline import diarize, turns
from speakerid.recognition.training import Progress, quiet, retrain
from speakerid.units import RATE


class _State(NamedTuple):
    """A model and what is derived from it. They are swapped as one, so readers need no lock."""

    model: Model
    front_end: FrontEnd
    scorer: Scorer | None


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
        settings = Settings(tuner, svm, coding, seed=seed)
        self._changing = threading.RLock()
        self._use(*_blank(settings, features, encoder))

    @classmethod
    def load(cls, path: StrPath, *, encoder: StrPath | None = None) -> Self:
        """Open a saved model. ``encoder`` says where its neural encoder has moved to."""
        return cls.from_model(store.read(Path(path)), encoder=encoder)

    @classmethod
    def from_model(cls, model: Model, *, encoder: StrPath | None = None) -> Self:
        """A recognizer that starts from another's ``model``, and changes apart from it."""
        team = cls.__new__(cls)
        team._changing = threading.RLock()
        place = None if encoder is None else os.fspath(encoder)
        front_end = open_front_end(model.settings.features, model.front_end, place)
        team._use(replace(model, front_end=front_end.settings), front_end)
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
            stored = store.read(path) if store.exists(path) else None
            team = cls.from_model(stored, encoder=encoder) if stored else None
            team = team or cls(encoder=encoder, **given)
            before = team.model
            if before.settings.changed(given) != before.settings:
                team.train(**given)
            yield team
            if team.model is not before or (stored and stored.front_end != before.front_end):
                store.write(path, team.model)

    def save(self, path: StrPath) -> None:
        """Write the model. A file at ``path`` is replaced only if it is a readable model."""
        path = Path(path)
        with store.locked(path):
            if store.exists(path):
                store.read(path)
            store.write(path, self.model)

    @property
    def model(self) -> Model:
        """All that ``save`` would write."""
        return self._state.model

    @property
    def front_end(self) -> FrontEnd:
        """What turns speech into this team's embeddings."""
        return self._state.front_end

    @property
    def scorer(self) -> Scorer | None:
        """What judges embeddings against the team as it is now; None while nobody is enrolled."""
        return self._state.scorer

    @property
    def speakers(self) -> list[str]:
        """The names, sorted. A speaker's place here is their label in exported models."""
        return list(self.model.names)

    def recordings(self, name: str) -> list[Recording]:
        """A speaker's recordings, in the order of enrolment."""
        model = self.model
        return list(model.speakers[roster.label_of(model, name)].recordings)

    def enroll(
        self,
        name: str,
        *audio: Audio | Iterable[Audio],
        rate: float | None = None,
        start: float | None = None,
        end: float | None = None,
        force: bool = False,
    ) -> Enrolment:
        """Add files, folders or samples to a speaker, and train.

        If no piece is usable, the first one's error is raised; else the result lists them.
        Of several voices only a clearly dominant one is taken. ``force`` also takes audio that has
        none, that does not sound like the speaker, or that sounds like another.
        """
        sources = list(to_sources(audio, rate, start, end))
        (result,) = self._enroll({name: sources}, force, thread_map, quiet)
        if not result.used and not result.repeated:
            raise result.failed[0][1]
        return result

    def enroll_all(
        self,
        corpus: Mapping[str, Audio | Iterable[Audio]],
        *,
        force: bool = False,
        workers: Map = thread_map,
        progress: Progress = quiet,
    ) -> list[Enrolment]:
        """Enrol many speakers from their files, folders or clips, on every core, and train once."""
        sources = {name: list(to_sources([audio])) for name, audio in corpus.items()}
        return self._enroll(sources, force, workers, progress)

    def remove(self, name: str, *, recording: int | None = None) -> None:
        """Delete everything about a speaker from the model, or one recording, counted from 1."""
        if recording is None:
            self._change(lambda model: roster.removed(model, name))
        else:
            self._change(lambda model: roster.without_recording(model, name, recording))

    def rename(self, old: str, new: str, *, moved: Mapping[str, str] | None = None) -> None:
        """Give a speaker a name that nobody else has. ``moved`` gives their files' new paths."""
        self._change(lambda model: roster.renamed(model, old, new, moved or {}))

    def train(
        self,
        *,
        features: str | None = None,
        encoder: StrPath | None = None,
        C_range: tuple[float, float] | None = None,
        gamma_range: tuple[float, float] | None = None,
        step: float | None = None,
        workers: Map = thread_map,
        progress: Progress = quiet,
        **settings: Any,
    ) -> None:
        """Tune and fit again from the stored embeddings.

        ``settings`` are a new ``tuner``, ``svm``, ``coding`` or ``seed``; None keeps the old.
        Other ``features``, or an ``encoder``, embed every recording again from its file.
        """
        bounds = Bounds(C_range or Bounds.C_range, gamma_range or Bounds.gamma_range, step)
        with self._changing:
            old, front_end, _ = self._state
            model = replace(old, settings=old.settings.changed(settings))
            if encoder is not None or features not in (None, old.settings.features):
                blank, front_end = _blank(model.settings, features, encoder)
                speakers = enrolment.read_again(old.speakers, front_end, workers, progress)
                model = replace(blank, speakers=speakers)
            self._use(retrain(model, bounds, progress), front_end)

    def calibrate(self, strangers: Iterable[Embedding], rate: float) -> None:
        """Set the threshold so that this share of strangers like these would be named."""
        self._change(
            lambda model: replace(model, offset=self._ready()[1].offset_for(strangers, rate))
        )

    def reset_calibration(self) -> None:
        """Go back to the default threshold."""
        self._change(lambda model: replace(model, offset=0.0))

    def identify(
        self, audio: Audio, rate: float | None = None, *, closed_set: bool = False
    ) -> Verdict:
        """Who speaks in a clip. ``closed_set`` gives the best name at any score."""
        return judge_clip(*self._ready(), to_source(audio, rate), closed_set, None)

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
        front_end, scorer = self._ready()
        identify = Stages(
            lambda audio: open_clip(to_source(audio, rate)),
            partial(embed_opened, front_end),
            last=partial(judge_embedded, scorer, closed_set, None),
        )
        pieces = find_audio(os.fspath(clips)) if isinstance(clips, str | os.PathLike) else clips
        for result in workers(identify, pieces):
            yield (
                Verdict("error", message=str(result)) if isinstance(result, AudioError) else result
            )

    def verify(self, name: str, audio: Audio, rate: float | None = None) -> Verdict:
        """Whether a clip is this speaker's. The verdict is true for yes, and has their score."""
        front_end, scorer = self._ready()
        label = roster.label_of(scorer.model, name)
        return judge_clip(front_end, scorer, to_source(audio, rate), False, label)

    def timeline(
        self, audio: Audio, rate: float | None = None, *, closed_set: bool = False
    ) -> list[Turn]:
        """Who speaks when."""
        return turns(*self._ready(), to_source(audio, rate), closed_set)

    def diarize(
        self,
        audio: Audio | Iterable[Audio],
        rate: float | None = None,
        *,
        speakers: int | None = None,
        by_channel: bool = False,
        closed_set: bool = False,
        progress: Progress = quiet,
    ) -> Diarization:
        """Who speaks when in one or more recordings, whether anyone is enrolled or not.

        A label is one person in all of them. ``speakers`` is their number, if it is known.
        Among several recordings, one that cannot be read is listed in ``failed``.
        """
        sources = list(to_sources([audio], rate))
        front_end, scorer = self._ready() if closed_set else self._state[1:]
        return diarize(front_end, scorer, sources, speakers, by_channel, closed_set, progress)

    def stream(
        self, blocks: Iterable[ArrayLike], rate: float = RATE, *, follow: StrPath | None = None
    ) -> Iterator[Decision]:
        """A decision for every 0.1 s of these blocks of samples, as they arrive.

        Speakers enrolled meanwhile are recognised at once. With ``follow``, the stream uses the
        team in that model file, and each later one there; this recognizer stays as it is.
        """
        self._ready()
        yield from FollowedTeam(self, Path(follow) if follow else None).stream(blocks, rate)

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_model, (self.model,)

    def _use(self, model: Model, front_end: FrontEnd) -> None:
        self._state = _State(model, front_end, Scorer(model) if model.speakers else None)

    def _change(self, change: Callable[[Model], Model]) -> None:
        with self._changing:
            if (model := change(self.model)) is not self.model:
                self._use(model, self.front_end)

    def _ready(self) -> tuple[FrontEnd, Scorer]:
        """The front end and the scorer of one moment."""
        _, front_end, scorer = self._state
        if scorer is None:
            raise ModelError("Nobody is enrolled yet: start with 'speakerid enroll NAME AUDIO'.")
        return front_end, scorer

    def _enroll(
        self, corpus: Mapping[str, list[Source]], force: bool, workers: Map, progress: Progress
    ) -> list[Enrolment]:
        for name, sources in corpus.items():
            if not sources:
                raise InputError(f"There is no audio for {name!r}: pass a file, folder or samples.")
        with self._changing:
            roster.check_names(corpus, self.speakers)  # Before the long work of reading.
            read = enrolment.read_recordings(self.front_end, corpus, force, workers, progress)
            model, results = enrolment.enroll(self.model, read, force=force, progress=progress)
            self._change(lambda _: model)
        return results


def _blank(
    settings: Settings, features: str | None, encoder: StrPath | None
) -> tuple[Model, FrontEnd]:
    """A model without speakers, and its front end: the chosen one, or the best that can be had."""
    replace(settings, features=features or settings.features)  # Refuses an unknown name.
    name, front_end = new_front_end(features, None if encoder is None else os.fspath(encoder))
    return Model(
        replace(settings, features=name), front_end.settings, CALIBRATIONS[name]
    ), front_end
