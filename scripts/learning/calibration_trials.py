"""Teams drawn from embedded sets, and the calibration's terms for each test clip's best match."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from scripts.learning.sets import Clips, SpeakerSet
from speakerid.features.extraction import Embedding, Recording, mean_embedding
from speakerid.recognition.calibration import Calibration, Calibrator
from speakerid.recognition.scoring import LEAST_SPEECH
from speakerid.recognition.speaker import Speaker
from speakerid.units import Floats

SIZES = (1, 4, 10)
LARGE = 25
LENGTHS = {"clip": 1.0, "piece": 0.25, "joined": 0.25}
"""How much each length of test speech counts."""
_STRANGERS = 150


@dataclass(frozen=True)
class Scene:
    """Who enrols what, and who is then heard. If ``odd`` is given, one member enrols that."""

    name: str
    weight: float
    enroll: Clips
    test: Clips
    odd: Clips | None = None


@dataclass(frozen=True, eq=False)
class Cell:
    """One scene at one team size and length of speech: a row of terms for each test clip.

    Members' clips whose best match is someone else are left out.
    """

    name: tuple[str, int, str]
    weight: float
    members: Floats
    strangers: Floats


def scenes(
    plain: Mapping[str, SpeakerSet],
    channels: Sequence[tuple[str, SpeakerSet]],
    words: Sequence[tuple[str, SpeakerSet]],
) -> Iterator[Scene]:
    """Each plain set counts 1, as do all the sets of words, and the shared channels together 5.

    The rest mixes plain sets and channels.
    """
    for name, one in plain.items():
        yield Scene(name, 1, one.enroll, one.test)
    for number, (_, one) in enumerate(words):
        yield Scene(f"words {number}", 1 / len(words), one.enroll, one.test)
    share = 1 / len(channels)
    for number, (name, one) in enumerate(channels):
        clean = plain[name].only(one.names)
        yield Scene(f"shared {number}", 5 * share, one.enroll, one.test)
        yield Scene(f"odd {number}", 2 * share, clean.enroll, one.test, one.enroll)
        yield Scene(f"changed {number}", share, clean.enroll, one.test)
        if number % 2:
            half = {n: len(clean.enroll[n]) // 2 for n in one.names}
            both = {n: [*clean.enroll[n][:at], *one.enroll[n][at:]] for n, at in half.items()}
            yield Scene(f"both {number}", share, both, one.test if number % 4 == 1 else clean.test)


def cells(
    calibration: Calibration, scene: Scene, terms: Sequence[str], rng: Generator
) -> Iterator[Cell]:
    """The scene's cells, each pooled over random teams."""
    whole = speakers_of(scene.enroll)
    brief = speakers_of({name: own[: (len(own) + 2) // 3] for name, own in scene.enroll.items()})
    odd = speakers_of(scene.odd or {})
    names = [name for name in whole if name in brief and (not odd or name in odd)]
    probes, owners, lengths = _probes(scene.test)
    sizes = [size for size in (*SIZES, LARGE) if size < len(names) - 2 and (size > 1 or not odd)]
    for size in sizes:
        rows: list[tuple[Floats, NDArray[np.bool_], NDArray[np.str_]]] = []
        for start in range(0, len(names) * (1 if size == 1 else 2), size):
            team = rng.choice(names, size, replace=False) if size > 1 else [names[start]]
            chosen = brief if rng.random() < 0.2 else whole
            members = [(odd if odd and not at else chosen)[name] for at, name in enumerate(team)]
            inside = np.isin(owners, team)
            outside = rng.permutation(np.flatnonzero(~inside))[:_STRANGERS]
            heard = np.concatenate([np.flatnonzero(inside), outside])
            found = Calibrator(calibration, members).terms([probes[at] for at in heard])
            shape, best = found["similarity"].shape, found["similarity"].argmax(axis=1)
            table = np.stack([np.broadcast_to(found[term], shape) for term in terms], axis=2)
            right = np.array(team)[best] == owners[heard]
            kept = right | ~inside[heard]
            rows.append(
                (table[np.arange(len(best)), best][kept], right[kept], lengths[heard][kept])
            )
        table, right, length = map(np.concatenate, zip(*rows, strict=True))
        for kind, weight in LENGTHS.items():
            parts = (table[(length == kind) & side] for side in (right, ~right))
            yield Cell((scene.name, size, kind), scene.weight * weight / len(sizes), *parts)


def speakers_of(recordings: Mapping[str, Sequence[Recording]]) -> dict[str, Speaker]:
    """Those who have enough speech to enrol."""
    spoken = {name: _spoken(own) for name, own in recordings.items()}
    enough = {n: own for n, own in spoken.items() if sum(r.speech_seconds for r in own) >= 1}
    return {name: Speaker.of(name, own) for name, own in enough.items()}


def _probes(test: Clips) -> tuple[list[Embedding], NDArray[np.str_], NDArray[np.str_]]:
    rows = []
    for name, pairs in test.items():
        clips, pieces = (_spoken([pair[side] for pair in pairs]) for side in (0, 1))
        rows += [(one, name, "clip") for one in clips] + [(one, name, "piece") for one in pieces]
        rows += [(mean_embedding(clips[:4]), name, "joined")] if len(clips) > 1 else []
    probes, owners, lengths = zip(*rows, strict=True)
    return list(probes), np.array(owners), np.array(lengths)


def _spoken(items: Sequence) -> list:
    return [one for one in items if one.speech_seconds >= LEAST_SPEECH]
