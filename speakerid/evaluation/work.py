"""Where the per-file work of an evaluation runs, and how it reports progress."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Protocol, TypeVar

from speakerid.audio import Clip
from speakerid.errors import AudioError
from speakerid.features.extraction import ClipEmbedding, embed_clip
from speakerid.features.frontend import FrontEnd
from speakerid.parallel import attempt_all

if TYPE_CHECKING:
    from speakerid.evaluation.degrade import Degradation

Result = TypeVar("Result")
Heard = ClipEmbedding | AudioError


class Map(Protocol):
    """Does the work for each clip, and gives the results or errors lazily and in order."""

    def __call__(
        self, work: Callable[[Clip], Result], clips: Sequence[Clip], /
    ) -> Iterator[Result | AudioError]: ...


@dataclass(frozen=True)
class Workers:
    """By default, every core of this machine. ``progress`` is told the clips done and in all."""

    map: Map = attempt_all
    progress: Callable[[int, int | None], None] = lambda done, total: None

    def each(
        self, work: Callable[[Clip], Result], clips: Sequence[Clip]
    ) -> Iterator[Result | AudioError]:
        for done, result in enumerate(self.map(work, clips), 1):
            self.progress(done, len(clips))
            yield result

    def embed(
        self, front_end: FrontEnd, clips: Sequence[Clip], degradation: "Degradation | None" = None
    ) -> Iterator[Heard]:
        return self.each(partial(_hear, front_end, degradation), clips)


LOCAL = Workers()


def _hear(front_end: FrontEnd, degradation: "Degradation | None", clip: Clip) -> ClipEmbedding:
    return embed_clip(front_end, degradation(clip) if degradation else clip)
