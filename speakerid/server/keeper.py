"""The model that the service answers with, kept equal to its file."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from speakerid import demo, files
from speakerid.audio import Clip
from speakerid.errors import InputError
from speakerid.features.extraction import embed
from speakerid.features.frontend import FrontEnd
from speakerid.recognition import store
from speakerid.recognition.recognizer import Recognizer
from speakerid.recognition.scoring import Scorer


class ModelKeeper:
    """A model file, which need not exist yet. ``features`` is the front end of a new one.

    The methods may wait for the disk, so they are for worker threads.
    """

    def __init__(self, path: Path, features: str | None = None, encoder: str | None = None) -> None:
        self._path, self._features, self._encoder = path, features, encoder
        self._reading = threading.Lock()
        self._loaded = files.stamp(path), self._read()
        team = self.current()
        if features not in (None, team.model.settings.features):
            raise InputError(
                f"{path} has another front end: leave out --features, or change it with "
                f"'speakerid train --features {features}'."
            )
        # A missing encoder shows now, and the first request is as quick as the rest.
        embed(team.front_end, Clip(str(demo.clips(demo.STRANGER)[0])))

    def current(self) -> Recognizer:
        """What the file holds now. It is shared: change it only through ``editing``."""
        if files.stamp(self._path) != self._loaded[0]:
            with self._reading:
                if (stamp := files.stamp(self._path)) != self._loaded[0]:
                    self._loaded = stamp, self._read()
        return self._loaded[1]

    @contextmanager
    def editing(self) -> Iterator[Recognizer]:
        """A private copy under the model's lock. Others see a change only once it is on disk."""
        with store.locked(self._path):
            team = self._read()
            before = team.model
            yield team
            if team.model is not before:
                store.write(self._path, team.model)
                self._loaded = files.stamp(self._path), team

    @property
    def front_end(self) -> FrontEnd:
        """For a ``LiveStream``, as of the last ``current``."""
        return self._loaded[1].front_end

    @property
    def scorer(self) -> Scorer | None:
        """For a ``LiveStream``, as of the last ``current``."""
        return self._loaded[1].scorer

    def _read(self) -> Recognizer:
        if store.exists(self._path):
            return Recognizer.load(self._path, encoder=self._encoder)
        return Recognizer.from_model(self._empty.model)

    @cached_property
    def _empty(self) -> Recognizer:
        return Recognizer(features=self._features, encoder=self._encoder)
