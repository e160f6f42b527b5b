"""Our two front ends and sherpa-onnx behind one small interface, and the speakers to report on."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np

from scripts.benchmarks.harness import DATA
from scripts.learning.sources import fit_speakers
from speakerid import Recognizer
from speakerid.audio import read
from speakerid.features.extraction import embed_clip, embed_recording, unit
from speakerid.parallel import attempt_all
from speakerid.recognition.enrolment import enroll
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

    def recognizer(self, members: Mapping[str, Sequence[Any]]) -> Recognizer:
        return Recognizer.from_model(enroll(self._empty.model, members)[0])

    def team(self, members: Mapping[str, Sequence[Any]]) -> Namer:
        team = self.recognizer(members)
        return lambda voices, closed: [
            v.speaker for v in team.scorer.judge(voices, closed_set=closed)
        ]


class Sherpa:
    """sherpa-onnx as its examples use it: the mean embedding, and a cosine of 0.6."""

    def __init__(self) -> None:
        import sherpa_onnx

        config = sherpa_onnx.SpeakerEmbeddingExtractorConfig(model=str(ENCODER), num_threads=1)
        self._extractor = sherpa_onnx.SpeakerEmbeddingExtractor(config)

    def embed(self, samples: Floats) -> Floats:
        stream = self._extractor.create_stream()
        stream.accept_waveform(RATE, samples)
        stream.input_finished()
        return np.array(self._extractor.compute(stream), np.float32)

    recording = embed

    def team(self, members: Mapping[str, Sequence[Floats]]) -> Namer:
        names = list(members)
        centres = unit(np.array([np.mean(vectors, axis=0) for vectors in members.values()]))

        def name(voices: Sequence[Floats], closed: bool) -> list[str | None]:
            cosines = unit(np.array(voices)) @ centres.T
            return [names[row.argmax()] if closed or row.max() >= 0.6 else None for row in cosines]

        return name


def reported_speakers(half: str) -> list[str]:
    """The speakers that no threshold was fitted to ("held-out"), or the others ("fit")."""
    fitted = set(fit_speakers())
    return [name for name in librispeech("enroll") if (name in fitted) == (half == "fit")]


def teams_of(size: int, speakers: Sequence[str]) -> list[Sequence[str]]:
    """Whole teams cut from the sorted names; those of one and two come from the first ten."""
    pool = speakers if size == 10 else speakers[:10]
    return [pool[start : start + size] for start in range(0, len(pool) - size + 1, size)]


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
