"""The team in a model file, read again whenever the file changes."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from numpy.typing import ArrayLike

from speakerid import files
from speakerid.audio import convert, rechunk
from speakerid.errors import SpeakerIdError
from speakerid.features.frontend import open_front_end
from speakerid.recognition import store
from speakerid.recognition.live import LiveStream, Team, same_embeddings
from speakerid.recognition.results import Decision
from speakerid.recognition.scoring import Scorer
from speakerid.units import RATE, STEP

RETRY = 1.0
"""Seconds of audio between attempts to load a model that failed to load."""


class FollowedTeam:
    """Streams audio past whichever team changed last: ``own``, or the one in the file at ``path``.

    While the file cannot be loaded nobody is named, since anyone may have been removed from it,
    and each decision's ``message`` says why.
    """

    def __init__(self, own: Team, path: Path | None, *, utterances: bool = False) -> None:
        self._own, self._path = own, path
        self.front_end = own.front_end
        self.scorer = self._own_scorer = own.scorer
        self._stamp: object = None
        self.failure: str | None = None
        self._waited = 0
        self._live = LiveStream(self, utterances=utterances)
        self.end = self._live.end

    def stream(self, blocks: Iterable[ArrayLike], rate: float) -> Iterator[Decision]:
        """A decision for every step that the blocks complete, as they arrive."""
        for step in rechunk(convert(blocks, rate), STEP):
            self._refresh(len(step))
            for decision in self._live.push(step):
                yield replace(decision, message=self.failure) if self.failure else decision

    def _refresh(self, samples: int) -> None:
        if (scorer := self._own.scorer) is not self._own_scorer:
            self.front_end, self.failure = self._own.front_end, None
            self.scorer = self._own_scorer = scorer
        if self._path is None:
            return
        self._waited += samples if self.failure else 0
        if (stamp := files.stamp(self._path)) != self._stamp or self._waited >= RETRY * RATE:
            self._stamp, self._waited, self.failure = stamp, 0, None
            try:
                self._load(self._path)
            except SpeakerIdError as error:
                self.scorer, self.failure = None, str(error)

    def _load(self, path: Path) -> None:
        model = store.read(path)
        # An open front end serves on: the file may still name the place that its encoder has left.
        for front_end in (self.front_end, self._own.front_end):
            if same_embeddings(front_end.settings, model.front_end):
                break
        else:
            front_end = open_front_end(model.settings.features, model.front_end, None)
            front_end.start()  # A missing encoder shows here, and not in the stream.
        self.front_end, self.scorer = front_end, Scorer(model) if model.speakers else None
