"""The one path from samples to embeddings: analyse each step, keep the speech, embed it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from speakerid.audio import Clip, decode, rechunk
from speakerid.audio.offset import DCBlocker
from speakerid.blas import serial_blas
from speakerid.features.fingerprint import Fingerprint, Fingerprinter
from speakerid.features.frontend import FrontEnd
from speakerid.features.mfcc import COEFFICIENTS, FRAMES_PER_STEP, Cepstra
from speakerid.features.vad import VAD
from speakerid.units import STEP, STEPS_PER_SECOND, Floats

Source = Clip | Iterable[Floats]

BATCH = 50
"""Steps of a recording that are analysed at once."""
LEAD, TAIL = 2, 1
"""Steps before and after detected speech that count as speech: echo blurs where it begins."""
SPAN = 40
"""Steps of speech in each of the windows whose mean is a long clip's embedding."""
WINDOW = 20
"""Steps of speech in an enrolment window."""
MOST_WINDOWS = 128
"""Enrolment windows kept of one recording, spread over all of it."""
ACOUSTICS = 2 * COEFFICIENTS
"""The mean of each MFCC over some speech, then of its square: they describe the channel."""

_SILENT = -30.0


class Steps(NamedTuple):
    """Steps of 0.1 s of one stream, a row for each.

    ``cepstra`` has the shape (n, 10, 13), ``features`` is what the front end embeds, and
    ``speech`` says which steps are speech.
    """

    cepstra: Floats
    features: Floats
    speech: NDArray[np.bool_]

    @classmethod
    def join(cls, parts: Iterable["Steps"]) -> "Steps":
        """These steps end to end."""
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    @property
    def size(self) -> int:
        """The number of steps."""
        return len(self.speech)

    def take(self, which: slice | NDArray[np.bool_] | NDArray[np.intp]) -> "Steps":
        """Some of the steps."""
        return Steps(self.cepstra[which], self.features[which], self.speech[which])

    @property
    def audible(self) -> NDArray[np.bool_]:
        """Which steps are more than digital silence, whose logarithms would swamp a window."""
        return np.asarray(self.cepstra[:, :, 0].min(axis=1) > _SILENT)

    @property
    def acoustics(self) -> Floats:
        """The ``ACOUSTICS`` of these steps."""
        frames = self.cepstra.reshape(-1, COEFFICIENTS)
        sums = np.concatenate([frames.sum(axis=0), np.einsum("ij,ij->j", frames, frames)])
        return np.asarray(sums / np.float32(len(frames)))


@dataclass(frozen=True, eq=False)
class Embedding:
    """Some speech as one unit vector, with what the calibration needs to know of that speech.

    Without any speech, ``vector`` and ``acoustics`` are empty.
    """

    vector: Floats
    speech_seconds: float
    acoustics: Floats


@dataclass(frozen=True, eq=False)
class ClipEmbedding(Embedding):
    """The embedding of a whole clip, and the fingerprint that tells whether it was enrolled."""

    fingerprint: Fingerprint


@dataclass(frozen=True, eq=False)
class Recording:
    """A clip to enrol: a unit vector for each window of its speech, in order of time.

    ``clip`` is None for audio that came from no file. A speaker from a model of format 1 is one
    recording, with the fingerprints of all their clips and ``acoustics`` of zero.
    """

    embeddings: NDArray[np.float16]
    speech_seconds: float
    acoustics: Floats
    fingerprints: tuple[Fingerprint, ...]
    clip: Clip | None

    @property
    def fingerprint(self) -> Fingerprint:
        """The fingerprint of a recording that is one clip."""
        return self.fingerprints[0]


_NOTHING = np.empty(0, np.float32)


class Extractor:
    """Analyses one stream. Without a front end, the features are empty."""

    def __init__(self, front_end: FrontEnd | None) -> None:
        self._dc = DCBlocker()
        self._cepstra = Cepstra()
        self._vad = VAD()
        self._features = front_end and front_end.start()
        self._flags = np.zeros(TAIL + 1, bool)
        self._held: Steps | None = None

    def analyse(self, samples: Floats) -> Steps:
        """The next whole steps, with the VAD's own flags and no delay."""
        samples = self._dc.push(samples)
        cepstra = self._cepstra.push(samples)
        flags = self._vad.push(samples, cepstra)
        features = (
            self._features.push(samples, cepstra)
            if self._features
            else np.empty((len(flags), 0), np.float32)
        )
        return Steps(cepstra.reshape(-1, FRAMES_PER_STEP, COEFFICIENTS), features, flags)

    def push(self, samples: Floats) -> Steps:
        """Analyse whole steps, and return those that are settled; speech includes its margins.

        Only two flags in a row get margins, or a cough would be padded into enough to score.
        The last few steps are held back while speech that follows could still claim them.
        """
        steps = self.analyse(samples)
        if self._held is not None:
            steps = Steps.join([self._held, steps])
        flags = np.concatenate([self._flags, steps.speech, np.zeros(LEAD + 1, bool)])
        near = np.convolve(flags[1:] & flags[:-1], np.ones(LEAD + 2 + TAIL, bool), "valid")
        settled = max(steps.size - LEAD - 1, *(np.flatnonzero(near)[-1:] + 1).tolist(), 0)
        self._flags = flags[settled : settled + TAIL + 1]
        self._held = steps.take(slice(settled, None)) if settled < steps.size else None
        return steps._replace(speech=steps.speech | (near & steps.audible)).take(slice(settled))

    def finish(self) -> Iterator[Steps]:
        """The steps that are still held back."""
        if self._held is not None:
            yield self._held


def whole_steps(blocks: Iterable[Floats], batch: int = BATCH) -> Iterator[Floats]:
    """The samples, ``batch`` steps at a time. A last part-step is dropped or mirrored to a whole.

    Matrix products round differently at different sizes, so fixed batches are what makes the
    results independent of how the audio arrived.
    """
    for block in rechunk(blocks, batch * STEP):
        extra = len(block) % STEP
        if extra >= STEP // 2:
            yield np.pad(block, (0, STEP - extra), "reflect")
        elif len(block) >= STEP:
            yield block[: len(block) - extra]


def extract(front_end: FrontEnd | None, source: Source) -> Iterator[Steps]:
    """Every step of a recording in order, a batch at a time."""
    extractor = Extractor(front_end)
    yield from map(extractor.push, whole_steps(blocks_of(source)))
    yield from extractor.finish()


def embed_windows(front_end: FrontEnd, windows: Sequence[Steps]) -> list[Embedding]:
    """An embedding for each window, which is one or more steps of speech."""
    vectors = front_end.embed([window.features for window in windows])
    return [
        Embedding(vector, window.size / STEPS_PER_SECOND, window.acoustics)
        for vector, window in zip(vectors, windows, strict=True)
    ]


def mean_embedding(embeddings: Iterable[Embedding]) -> Embedding:
    """One embedding for all this speech, each part weighted by its length."""
    vector = acoustics = _NOTHING
    seconds = 0.0
    for one in embeddings:
        vector = one.speech_seconds * one.vector + (vector if seconds else 0)
        acoustics = one.speech_seconds * one.acoustics + (acoustics if seconds else 0)
        seconds += one.speech_seconds
    return Embedding(unit(vector), round(seconds, 1), acoustics / (seconds or 1))


@serial_blas()
def embed_spans(front_end: FrontEnd, source: Source) -> list[Embedding]:
    """An embedding for each ``SPAN`` of a clip's speech."""
    return [embed_windows(front_end, [span])[0] for span in _windows(front_end, source, SPAN)]


def embed(front_end: FrontEnd, source: Source) -> Embedding:
    """The embedding of a clip of any length."""
    return mean_embedding(embed_spans(front_end, source))


def embed_clip(front_end: FrontEnd, source: Source) -> ClipEmbedding:
    """``embed`` with the clip's fingerprint, which costs a tenth more."""
    fingerprinter, blocks = _fingerprinted(source)
    one = embed(front_end, blocks)
    return ClipEmbedding(one.vector, one.speech_seconds, one.acoustics, fingerprinter.finish())


@serial_blas()
def embed_recording(front_end: FrontEnd, source: Source) -> Recording:
    """Embed a clip's speech in windows of ``WINDOW``; of a long clip, only every so many."""
    fingerprinter, blocks = _fingerprinted(source)
    kept: list[Steps] = []
    steps, stride = 0, 1
    for number, window in enumerate(_windows(front_end, blocks, WINDOW)):
        steps += window.size
        if number % stride == 0:
            kept.append(Steps.join([window]))  # A copy: a view would keep its whole batch.
        if len(kept) > MOST_WINDOWS:
            kept, stride = kept[::2], 2 * stride
    embeddings = embed_windows(front_end, kept) if kept else []
    return Recording(
        np.array([one.vector for one in embeddings], np.float16),
        steps / STEPS_PER_SECOND,
        mean_embedding(embeddings).acoustics,
        (fingerprinter.finish(),),
        source if isinstance(source, Clip) else None,
    )


def blocks_of(source: Source) -> Iterable[Floats]:
    """A source's samples, which for a file are decoded as they are read."""
    return decode(source) if isinstance(source, Clip) else source


def read_ahead(source: Source) -> Iterable[Floats]:
    """The same samples, of which the first few seconds are decoded now."""
    blocks = iter(blocks_of(source))
    return chain(list(islice(blocks, 2)), blocks)


def unit(vectors: Floats) -> Floats:
    """The vectors, along the last axis, scaled to length 1; a zero vector stays as it is."""
    lengths = np.sqrt(np.vecdot(vectors, vectors))[..., None]
    return np.asarray(vectors / (lengths + np.float32(1e-12)))


def _fingerprinted(source: Source) -> tuple[Fingerprinter, Iterator[Floats]]:
    """A fingerprinter, and the source's blocks, which feed it as they are read."""
    fingerprinter = Fingerprinter(source if isinstance(source, Clip) else None)
    return fingerprinter, map(fingerprinter.add, rechunk(blocks_of(source), BATCH * STEP))


def _windows(front_end: FrontEnd, source: Source, size: int) -> Iterator[Steps]:
    """The speech in windows of ``size`` steps; the last takes what is left, so it is never tiny."""
    pending: Steps | None = None
    for steps in extract(front_end, source):
        speech = steps.take(steps.speech)
        pending = speech if pending is None else Steps.join([pending, speech])
        while pending.size >= size + size // 2:
            yield pending.take(slice(size))
            pending = pending.take(slice(size, None))
    if pending is not None and pending.size:
        yield pending
