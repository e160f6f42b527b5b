"""Our two front ends and sherpa-onnx behind one small interface."""

import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from scripts.benchmarks.harness import DATA, sherpa_encoder
from speakerid import Recognizer
from speakerid.audio import read
from speakerid.features.extraction import embed_clip, embed_recording, unit
from speakerid.parallel import attempt_all
from speakerid.recognition.enrolment import enroll
from speakerid.recognition.scoring import Scorer, unscored
from speakerid.units import RATE, Floats

ENCODER = DATA / "models" / "campplus.onnx"

Namer = Callable[[Sequence[Any], bool], list[str | None]]
"""A team: the name or None for each heard clip, in an open or a closed set."""


class Ours:
    """speakerid with default settings and the given front end."""

    def __init__(self, features: str) -> None:
        self._empty = Recognizer(features=features, encoder=ENCODER if features != "mfcc" else None)

    def recording(self, samples: Floats) -> Any:
        return embed_recording(self._empty.front_end, [samples])

    def embed(self, samples: Floats) -> Any:
        return embed_clip(self._empty.front_end, [samples])

    def recognizer(self, members: Mapping[str, Sequence[Any]], **settings: str) -> Recognizer:
        model = self._empty.model
        model = replace(model, settings=model.settings.changed(settings))
        return Recognizer.from_model(enroll(model, members)[0])

    def team(self, members: Mapping[str, Sequence[Any]], **settings: str) -> Namer:
        return self.namer(self.recognizer(members, **settings).scorer)

    @staticmethod
    def namer(scorer: Scorer) -> Namer:
        return lambda clips, closed: [verdict.speaker for verdict in scorer.judge(clips, closed)]

    def nearest_centroid(self, members: Mapping[str, Sequence[Any]]) -> Namer:
        """A closed set without the SVMs: the cosine with the mean of all of a speaker's windows."""
        speakers = self.recognizer(members).model.speakers
        centroids = unit(np.array([one.embeddings.mean(axis=0) for one in speakers]))
        return lambda clips, _: [
            None
            if unscored(one.speech_seconds) is not None
            else speakers[(centroids @ one.vector).argmax()].name
            for one in clips
        ]


class Sherpa:
    """sherpa-onnx as its examples use it: the mean embedding, and a cosine of 0.6."""

    def __init__(self) -> None:
        import sherpa_onnx

        with tempfile.TemporaryDirectory() as folder:
            path = sherpa_encoder(Path(folder))
            config = sherpa_onnx.SpeakerEmbeddingExtractorConfig(model=str(path), num_threads=1)
            self._extractor = sherpa_onnx.SpeakerEmbeddingExtractor(config)

    def embed(self, samples: Floats) -> Floats:
        stream = self._extractor.create_stream()
        stream.accept_waveform(RATE, samples)
        stream.input_finished()
        return np.array(self._extractor.compute(stream), np.float32)

    recording = embed

    def team(self, members: Mapping[str, Sequence[Floats]]) -> Namer:
        names = list(members)
        centres = unit(np.array([unit(np.array(own)).mean(axis=0) for own in members.values()]))

        def name(voices: Sequence[Floats], closed: bool) -> list[str | None]:
            if not voices:
                return []
            cosines = unit(np.array(voices)) @ centres.T
            return [names[row.argmax()] if closed or row.max() >= 0.6 else None for row in cosines]

        return name


@cache
def librispeech(part: str) -> dict[str, list[Floats]]:
    """Each speaker's clips in ``enroll``, ``same-chapter`` or ``other-chapter``, sorted by name."""
    folders = sorted((DATA / "librispeech" / part).glob("*/"), key=lambda folder: folder.name)
    return {f.name: [read(path) for path in sorted(f.glob("*.flac"))] for f in folders}


def for_each_clip(
    work: Callable[[Floats], Any], clips: Mapping[str, Sequence[Floats]], names: Iterable[str]
) -> dict[str, list[Any]]:
    """The work's result on every clip of these speakers, on every core."""
    chosen = {name: clips[name] for name in names if name in clips}
    results = iter(list(attempt_all(work, [clip for group in chosen.values() for clip in group])))
    return {name: [next(results) for _ in group] for name, group in chosen.items()}
