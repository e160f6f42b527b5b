"""Learn the backgrounds in speakerid/recognition/data: python -m scripts.learning.acceptance

Teams are drawn from half of the LibriSpeech speakers, in many channels. A logistic regression
finds how to weigh the likenesses. A quantile regression on the strangers alone then sets the bar,
so that they are named at a chosen rate at any team size and any length of speech.
"""

import argparse
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from safetensors.numpy import save
from sklearn.linear_model import LogisticRegression

from scripts.learning.sources import DATA
from scripts.learning.worlds import World, background_vectors, with_long_probes, worlds
from speakerid.features.extraction import WINDOW
from speakerid.features.frontend import FrontEnd, open_front_end
from speakerid.recognition.acceptance import FULL_TEAM, LIKENESSES, Gate
from speakerid.recognition.background import FOLDER, GENERIC, Background, probe
from speakerid.recognition.model import Speaker
from speakerid.units import STEPS_PER_SECOND, Floats

SIZES = (1, 1, 1, 2, 2, 3, 5, 10, 10, 10)
BAR = slice(LIKENESSES, None)
"""The terms that do not depend on the voice that is heard."""


@dataclass(frozen=True)
class Recipe:
    """``shared`` is the share of strangers that teams of ten or more may name in one channel.

    It is a mean, which some rooms far exceed. So ``apart``, the share where all have their own
    room and microphone, can be higher. Smaller teams get these times (size / 10) ** ``caution``.
    ``ridge`` softens the whitening.
    """

    name: str
    copies: int
    steps: int
    casts: int
    random: int
    ridge: float | None
    shared: float
    apart: float
    caution: float


RECIPES = {
    "mfcc": Recipe(
        "mfcc-1", 12, 80, casts=6, random=2, ridge=None, shared=0.025, apart=0.07, caution=0.3
    ),
    "neural": Recipe(
        "campplus-1", 8, 40, casts=2, random=2, ridge=3.0, shared=0.012, apart=0.06, caution=0.4
    ),
}


@dataclass(frozen=True)
class Trials:
    """For many probes of many teams: the nearest member's terms, who really spoke, and the
    rate at which such strangers may be named.
    """

    terms: Floats
    right: NDArray[np.bool_]
    stranger: NDArray[np.bool_]
    size: NDArray[np.intp]
    allowance: Floats


def describe(
    bare: Background, front_end: FrontEnd, vectors: Floats, ridge: float | None
) -> Background:
    """The background with a cohort, from vectors shaped (speakers, channels, columns)."""
    rows = vectors.reshape(-1, vectors.shape[2])
    background = replace(bare, mean=rows.mean(axis=0), probe=probe(front_end))
    if ridge is not None:
        variances, axes = _within_speakers(vectors)
        whitening = axes / np.sqrt(variances / variances.mean() + ridge)
        background = replace(background, whitening=whitening.astype(np.float32))
    _, axes = _within_speakers(background.project(vectors))
    return replace(background, cohort=background.project(rows), channel=axes[:, -1])


def brief_direction(everywhere: list[World]) -> Floats:
    """The main direction in which the vectors of single words lie from those of whole windows."""
    shifts = [
        np.concatenate([rows for rows, _ in world.words]).mean(axis=0)
        - np.concatenate(world.windows).mean(axis=0)
        for world in everywhere
    ]
    return np.linalg.svd(shifts, full_matrices=False).Vh[0]


def _within_speakers(vectors: Floats) -> tuple[np.ndarray, np.ndarray]:
    """The variances, ascending, and the axes of how a speaker's vector moves between channels."""
    moves = vectors - vectors.mean(axis=1, keepdims=True)
    return np.linalg.eigh(np.cov(np.concatenate(moves).T))


def enrolled(world: World, windows: int | None = None) -> list[Speaker]:
    """The world's speakers, from their first windows or from all."""
    kept = [vectors[:windows].astype(np.float16) for vectors in world.windows]
    return [Speaker("", rows, (), len(rows) * WINDOW / STEPS_PER_SECOND) for rows in kept]


def enrolled_by_words(world: World) -> list[Speaker]:
    """The world's speakers, from many short clips. Of their recordings, only the number counts."""
    return [
        Speaker("", rows.astype(np.float16), (None,) * len(rows), seconds)
        for rows, seconds in world.words
    ]


def settings(everywhere: list[World], rng: Generator) -> Iterator[tuple[list[Speaker], World]]:
    """Speakers and where they are heard: mostly where they enrolled; at times in other ways."""
    for world in everywhere:
        others = [other for other in everywhere if other.cast == world.cast and other is not world]
        yield from [(enrolled(world), world)] * 4
        yield enrolled(world, int(rng.integers(1, 6))), world
        yield enrolled_by_words(world), world
        elsewhere = others[rng.integers(len(others))]
        yield enrolled(world), elsewhere
        both = list(map(np.concatenate, zip(world.windows, elsewhere.windows, strict=True)))
        yield enrolled(replace(world, windows=both)), world


def draw_trials(background: Background, everywhere: list[World], recipe: Recipe) -> Trials:
    rng = np.random.default_rng(2)
    parts = []
    for speakers, world in settings(everywhere, rng):
        for size in SIZES:
            team = rng.permutation(len(speakers))[:size]
            some = np.flatnonzero(rng.random(len(world.probes)) < 0.3)
            gate = Gate(background, [speakers[index] for index in team])
            gate.stretch = 1.0  # It is there for other encoders than the one at hand.
            terms = gate.terms(world.probes[some], world.seconds[some])
            nearest, owners = terms[..., 0].argmax(axis=1), world.owners[some]
            best = terms[np.arange(len(some)), nearest]
            # Members can afford a higher bar on much speech, and a stream can wait for more.
            seconds = world.seconds[some]
            rate = np.minimum(3 / seconds, seconds / 1.5).clip(0, 1)
            rate *= recipe.apart if world.name == "original" else recipe.shared
            rate *= (size / FULL_TEAM) ** recipe.caution
            right, stranger = team[nearest] == owners, ~np.isin(owners, team)
            parts.append((best, right, stranger, np.full(len(some), size), rate))
    return Trials(*map(np.concatenate, zip(*parts, strict=True)))


def fit_weights(trials: Trials) -> Floats:
    logistic = LogisticRegression(C=100, solver="newton-cholesky", fit_intercept=False)
    weights = logistic.fit(trials.terms.astype(float), trials.right).coef_[0]
    strangers = trials.terms[trials.stranger].astype(float)
    rates = trials.allowance[trials.stranger]
    weights[BAR] -= quantile_fit(strangers[:, BAR], strangers @ weights, 1 - rates)
    # There are too few speakers to draw larger teams from, so the last term is not fitted: it
    # counts standard deviations of a stranger's odds.
    full = trials.size[trials.stranger] == FULL_TEAM
    weights[-1] = -np.std(strangers[full] @ weights)
    return weights.astype(np.float32)


def quantile_fit(columns: np.ndarray, values: np.ndarray, quantiles: np.ndarray) -> np.ndarray:
    """Reweighted least squares, because each row has its own quantile and there are a million."""
    weights = np.ones(len(values))
    for _ in range(80):
        weighted = columns.T * weights
        fit = np.linalg.lstsq(weighted @ columns, weighted @ values)[0]
        misses = values - columns @ fit
        weights = np.where(misses > 0, quantiles, 1 - quantiles) / np.maximum(abs(misses), 0.02)
    return fit


def eight_bits(directions: Floats) -> NDArray[np.int8]:
    return np.round(127 * directions / abs(directions).max(axis=1, keepdims=True)).astype(np.int8)


def ship(name: str, background: Background, everywhere: list[World], recipe: Recipe) -> None:
    """Fit the weights, and write the file."""
    weights = fit_weights(draw_trials(background, everywhere, recipe))
    print(name, weights.round(2))
    tensors = {
        key: eight_bits(tensor) if key == "cohort" else np.ascontiguousarray(tensor, np.float32)
        for key, tensor in asdict(replace(background, weights=weights)).items()
        if tensor is not None
    }
    (FOLDER / f"{name}.safetensors").write_bytes(save(tensors))


def learn(features: str, front_end: FrontEnd, vectors: Floats, everywhere: list[World]) -> None:
    recipe, everywhere = RECIPES[features], list(map(with_long_probes, everywhere))
    usual = np.mean([speaker.scatter for world in everywhere for speaker in enrolled(world)])
    bare = Background(np.empty(0, np.float32), np.array([usual], np.float32))
    ship(
        recipe.name,
        describe(
            replace(bare, brief=brief_direction(everywhere)), front_end, vectors, recipe.ridge
        ),
        everywhere,
        recipe,
    )
    if features == "neural":
        ship(GENERIC, bare, everywhere, recipe)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("features", choices=RECIPES)
    features = parser.parse_args().features
    recipe = RECIPES[features]
    encoder = str(DATA / "models" / "campplus.onnx") if features == "neural" else None
    front_end = open_front_end(features, {}, encoder)
    vectors = background_vectors(front_end, np.random.default_rng(0), recipe.copies, recipe.steps)
    everywhere = list(worlds(front_end, np.random.default_rng(1), recipe.casts, recipe.random))
    learn(features, front_end, vectors, everywhere)


if __name__ == "__main__":
    main()
