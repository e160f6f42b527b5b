"""Audio in which one voice is expected, and what becomes of it if it holds several."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from speakerid.audio import Clip, MemoryClip
from speakerid.diarization.clips import joined
from speakerid.diarization.several import main_voice
from speakerid.errors import WrongVoiceError
from speakerid.features.extraction import (
    SPAN,
    WINDOW,
    Embedding,
    Recording,
    Source,
    blocks_of,
    embed_recording,
    embed_spans,
    mean_embedding,
    read_ahead,
)
from speakerid.features.frontend import FrontEnd
from speakerid.recognition.results import Verdict
from speakerid.recognition.scoring import Scorer
from speakerid.recognition.voice_check import FORCE
from speakerid.units import Floats

DOMINANT = 0.75
"""The share of the speech from which one of several voices is taken to be the one that is meant."""

_TO_IDENTIFY = "There are several voices, judged as one: use 'speakerid diarize' to name each."
_TO_VERIFY = "There are several voices, judged as one: use 'speakerid find' to look among them."


@dataclass(frozen=True, eq=False)
class MainRecording(Recording):
    """The dominant voice of a clip that holds several, and its ``share`` of the speech."""

    share: float


def judge_clip(
    front_end: FrontEnd, scorer: Scorer, source: Source, closed_set: bool, only: int | None
) -> Verdict:
    """The verdict on all of a clip's speech. ``identify_all`` runs the same three stages."""
    return judge_embedded(scorer, closed_set, only, [embed_opened(front_end, open_clip(source))])[0]


def open_clip(source: Source) -> tuple[Source, Iterable[Floats]]:
    """The source, to be read again if need be, and its samples, of which the first are decoded."""
    return (source := _repeatable(source)), read_ahead(source)


def embed_opened(
    front_end: FrontEnd, opened: tuple[Source, Iterable[Floats]]
) -> tuple[Embedding, bool]:
    """The clip's embedding, and whether it surely holds several voices."""
    source, blocks = opened
    spans = embed_spans(front_end, blocks)
    main = main_voice(front_end, source, np.array([span.vector for span in spans]), SPAN)
    return mean_embedding(spans), main is not None


def judge_embedded(
    scorer: Scorer, closed_set: bool, only: int | None, embedded: list[tuple[Embedding, bool]]
) -> list[Verdict]:
    """Each clip's verdict, which says what to use instead if there are several voices."""
    verdicts = scorer.judge([embedding for embedding, _ in embedded], closed_set, only)
    message = _TO_IDENTIFY if only is None else _TO_VERIFY
    return [
        replace(verdict, several_voices=True, message=message) if several else verdict
        for verdict, (_, several) in zip(verdicts, embedded, strict=True)
    ]


def read_recording(front_end: FrontEnd, force: bool, source: Source) -> Recording | WrongVoiceError:
    """A clip to enrol, or its dominant voice. Several without one are refused, unless forced."""
    whole = embed_recording(front_end, source := _repeatable(source))
    if (main := main_voice(front_end, source, whole.embeddings, WINDOW)) is None:
        return whole
    if main.share >= DOMINANT and main.clean:
        own = embed_recording(front_end, joined(blocks_of(source), main.clean))
        parts = own.embeddings, own.speech_seconds, own.acoustics
        return MainRecording(*parts, whole.fingerprints, whole.clip, round(main.share, 2))
    if force:
        return whole
    return WrongVoiceError(
        f"{whole.clip.path if whole.clip else 'The audio'} holds several voices, and none is "
        "clearly the main one: run 'speakerid diarize AUDIO --split voices' and enrol one of its "
        f"folders, or, if it is all one person, {FORCE}."
    )


def _repeatable(source: Source) -> Source:
    """A source that can be read a second time."""
    return source if isinstance(source, Clip | MemoryClip) else list(source)
