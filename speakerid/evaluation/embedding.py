"""The embeddings of test clips, as recorded or degraded."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

from speakerid.audio import Clip
from speakerid.errors import AudioError
from speakerid.features.extraction import ClipEmbedding, embed_clip
from speakerid.features.frontend import FrontEnd
from speakerid.parallel import Map, attempt_all

if TYPE_CHECKING:
    from speakerid.evaluation.degrade import Degradation

EmbeddingOrError = ClipEmbedding | AudioError


def embed_clips(
    front_end: FrontEnd,
    clips: Sequence[Clip],
    workers: Map,
    degradation: "Degradation | None" = None,
) -> Iterator[EmbeddingOrError]:
    """Each clip's embedding, or why it could not be read; lazily and in order."""
    return attempt_all(partial(_embed, front_end, degradation), clips, workers)


def _embed(front_end: FrontEnd, degradation: "Degradation | None", clip: Clip) -> ClipEmbedding:
    return embed_clip(front_end, degradation(clip) if degradation else clip)
