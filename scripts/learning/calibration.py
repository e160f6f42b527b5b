"""Fit a front end's calibration: python -m scripts.learning.calibration mfcc|neural FILE

Teams are drawn from every set of ``calibration_sets``. A logistic regression gives the weights a
start and a scale. They are then moved to lower the share of members missed and of strangers named
in each cell, where the squares of both count too, so that no cell is given up for the mean.
Put the file in speakerid/data, and its name and SHA-256 in ``CALIBRATIONS``.
"""

import argparse
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import save_file
from scipy.optimize import minimize
from scipy.special import expit

from scripts.learning import calibration_sets, sources
from scripts.learning.calibration_trials import Cell, cells, scenes, speakers_of
from scripts.learning.sets import SpeakerSet, cached
from speakerid.blas import serial_blas
from speakerid.features.extraction import Embedding, embed, mean_embedding
from speakerid.features.frontend import FrontEnd, open_front_end
from speakerid.parallel import thread_map
from speakerid.recognition.calibration import Calibration, Calibrator
from speakerid.recognition.speaker import mean_cosine
from speakerid.units import Floats

SEED = 0
COHORT, COPIES = 4000, 5
RIDGE, SHARES = 2.0, (0.7, 0.3, 1.0)
"""The projection damps a direction by its variance plus ``RIDGE`` times the mean. The variance has
these shares: of a speaker across channels, of all embeddings, and of what short clips add.
Music gets no share: the fit would then trust all music, and strangers would pass in other tunes."""
OWN_REFUSED, OTHERS_TAKEN_FOR_MEMBERS = 0.01, 0.002
"""The shares of mistakes that the two checks at enrolment may make."""


@dataclass(frozen=True)
class Costs:
    """A cell costs ``missed + missed**2 + linear * named + squared * named**2``."""

    linear: float
    squared: float


RECIPES = {"mfcc": (72, Costs(0.0, 150)), "neural": (32, Costs(0.8, 30))}
"""The number of shared channels, and the costs."""


def fit(found: Sequence[Cell], costs: Costs) -> Floats:
    """A weight for each term."""
    parts = [part for cell in found for part in (cell.members, cell.strangers)]
    X, group = np.concatenate(parts), np.repeat(np.arange(len(parts)), [*map(len, parts)])
    sizes = np.maximum([*map(len, parts)], 1)
    weights = np.array([cell.weight for cell in found]) / sum(cell.weight for cell in found)
    # Whitened, and turned so that a positive product is a mistake.
    whitening = np.linalg.inv(np.linalg.cholesky(X.T @ X / len(X) + 1e-7 * np.eye(X.shape[1]))).T
    Z = X @ whitening * np.where(group % 2, 1, -1)[:, None]
    prior = (np.column_stack([weights, 3 * weights]).ravel() / sizes)[group]

    def logistic(w: Floats) -> tuple[float, Floats]:
        return prior @ np.logaddexp(0, Z @ w), (prior * expit(Z @ w)) @ Z

    start = minimize(logistic, np.zeros(X.shape[1]), jac=True, method="L-BFGS-B").x
    scale = np.linalg.norm(start[1:])

    def smoothed_cost(w: Floats) -> tuple[float, Floats]:
        wrong = expit(2 * (Z @ w))
        missed, named = (np.bincount(group, wrong, len(parts)) / sizes).reshape(-1, 2).T
        cost = weights @ (missed + missed**2 + costs.linear * named + costs.squared * named**2)
        slopes = np.column_stack([1 + 2 * missed, costs.linear + 2 * costs.squared * named])
        slope = 2 * (((weights[:, None] * slopes).ravel() / sizes)[group] * wrong * (1 - wrong)) @ Z
        excess = np.linalg.norm(w[1:]) - scale
        slope[1:] += 2 * excess * w[1:] / np.linalg.norm(w[1:])
        return cost + excess**2, slope

    return whitening @ minimize(smoothed_cost, start, jac=True, method="L-BFGS-B").x


def quantile(found: Sequence[Cell], side: str, weights: Floats, share: float) -> float:
    """The log odds below which this share of the cells' members or strangers lies."""
    parts = [(getattr(cell, side) @ weights, cell.weight) for cell in found]
    odds = np.concatenate([part for part, _ in parts])
    masses = np.concatenate([np.full(len(p), weight / max(len(p), 1)) for p, weight in parts])
    return float(np.quantile(odds, share, weights=masses, method="inverted_cdf"))


def with_cohort(calibration: Calibration, vectors: Floats, worded: Floats) -> Calibration:
    """Add the projection and the cohort, from ``cohort_vectors`` and ``worded_vectors``."""
    rows = vectors.reshape(-1, vectors.shape[2])
    within = (vectors - vectors.mean(axis=1, keepdims=True)).reshape(rows.shape)
    plain, words = worded.swapaxes(0, 1)
    parts = (within, rows - rows.mean(axis=0), words - plain)
    scatter = sum(
        share * (part.T @ part) / np.square(part).sum()
        for share, part in zip(SHARES, parts, strict=True)
    )
    variances, axes = np.linalg.eigh(scatter)
    projection = (axes / (variances / variances.mean() + RIDGE)).astype(np.float32)
    calibration = replace(calibration, mean=rows.mean(axis=0), projection=projection)
    chosen = np.random.default_rng(SEED).permutation(np.concatenate([rows, words]))[:COHORT]
    return replace(calibration, cohort=calibration.project(chosen))


def calibrate(
    base: Calibration,
    plain: Mapping[str, SpeakerSet],
    channels: Sequence[tuple[str, SpeakerSet]],
    words: Sequence[tuple[str, SpeakerSet]],
    costs: Costs,
) -> Calibration:
    """The calibration with its constants."""
    speakers = [one for each in plain.values() for one in speakers_of(each.enroll).values()]
    within = [
        mean_cosine(base.project(one.embeddings)) for one in speakers if len(one.sessions) > 1
    ]
    base = replace(base, usual_within=float(np.median(within)))
    probe = next(iter(plain["books"].test.values()))[0][0]
    terms = list(Calibrator(base, speakers[:1]).terms([probe]))
    rng = np.random.default_rng(SEED)
    found = [c for one in scenes(plain, channels, words) for c in cells(base, one, terms, rng)]
    weights = fit(found, costs)
    # People add audio of other days and rooms, so those scenes alone say what must be let in.
    pairs = [cell for cell in found if cell.name[1] == 1 and cell.name[2] != "piece"]
    moved = [cell for cell in pairs if cell.name[0].startswith(("changed", "other"))]
    lenient = fit(
        [replace(c, weight=c.weight * (5 if c in moved else 1)) for c in pairs], Costs(0.1, 0)
    )
    lenient[0] -= quantile(moved, "members", lenient, OWN_REFUSED)
    whole = [cell for cell in found if cell.name[2] == "joined"]
    return replace(
        base,
        weights=dict(zip(terms, weights.tolist(), strict=True)),
        enrolment_weights=dict(zip(terms, lenient.tolist(), strict=True)),
        surely_same=quantile(whole, "strangers", weights, 1 - OTHERS_TAKEN_FOR_MEMBERS),
    )


def tensors_of(calibration: Calibration) -> dict[str, np.ndarray]:
    """What ``load_calibration`` reads."""
    numbers = {"usual_within": calibration.usual_within, "surely_same": calibration.surely_same}
    for group in ("weights", "enrolment_weights"):
        numbers |= {f"{group}.{term}": w for term, w in getattr(calibration, group).items()}
    tensors = {name: np.array([round(number, 2)], np.float32) for name, number in numbers.items()}
    if (cohort := calibration.cohort) is not None:
        tensors["cohort"] = np.round(127 * cohort / np.abs(cohort).max(axis=1)[:, None]).astype(
            "i1"
        )
        tensors["mean"] = calibration.mean
        tensors["projection"] = np.ascontiguousarray(calibration.projection, np.float16)
    return tensors


def embedded_sets(front_end: FrontEnd, count: int) -> tuple[dict, list]:
    """The plain sets and ``count`` sets in shared channels, embedded."""
    rng = np.random.default_rng(SEED)
    audio = calibration_sets.plain_sets()
    plain = {name: calibration_sets.embedded(front_end, one, rng) for name, one in audio.items()}
    through = calibration_sets.channel_sets(audio, rng, count)
    return plain, [(name, calibration_sets.embedded(front_end, one, rng)) for name, one in through]


def more_sets(front_end: FrontEnd, make: Callable[..., Iterable], count: int, seed: int) -> list:
    """``count`` further sets, embedded."""
    rng = np.random.default_rng(seed)
    sets = make(calibration_sets.plain_sets(), rng, count)
    return [(name, calibration_sets.embedded(front_end, one, rng)) for name, one in sets]


def cohort_vectors(front_end: FrontEnd) -> Floats:
    """Shape (speakers, channels, columns)."""
    audio = calibration_sets.cohort_audio(np.random.default_rng(SEED), COPIES)
    return _vectors(thread_map(lambda clips: [embed(front_end, [clip]) for clip in clips], audio))


def worded_vectors(front_end: FrontEnd) -> Floats:
    """Shape (speakers, 2, columns): some speech whole, and the mean of its single words."""

    def embedded(audio: tuple[Floats, list[Floats]]) -> list[Embedding]:
        whole, words = audio
        spoken = [one for word in words if (one := embed(front_end, [word])).speech_seconds]
        return [embed(front_end, [whole]), mean_embedding(spoken)]

    audio = calibration_sets.worded_audio(np.random.default_rng(SEED + 2))
    return _vectors(thread_map(embedded, audio))


def _vectors(found: Iterable[list[Embedding]]) -> Floats:
    spoken = [own for own in found if min(one.speech_seconds for one in own) >= 1]
    return np.array([[one.vector for one in own] for own in spoken])


@serial_blas()
def main(argv: list[str] | None = None) -> None:
    """Embed, fit, and write the file."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("features", choices=RECIPES)
    parser.add_argument("output", type=sources.new_file, help="a new file for the calibration")
    parser.add_argument("--cache", type=Path, help="a folder in which to keep the embeddings")
    options = parser.parse_args(argv)
    name, folder = options.features, options.cache
    encoder = str(sources.DATA / "models" / "campplus.onnx") if name == "neural" else None
    front_end, (count, costs) = open_front_end(name, {}, encoder), RECIPES[name]

    def kept(stem: str, make: Callable[..., Any], *arguments: object) -> Any:
        return cached(folder and folder / f"{stem}.pk", lambda: make(front_end, *arguments))

    plain, channels = kept(f"fit_{name}", embedded_sets, count)
    words = kept(f"words_{name}", more_sets, calibration_sets.word_sets, count // 6, SEED + 1)
    base = Calibration(usual_within=0.0)
    if name == "mfcc":
        base = with_cohort(base, kept("cohort", cohort_vectors), kept("worded", worded_vectors))
        channels += kept("music", more_sets, calibration_sets.music_sets, count // 4, SEED + 3)
    calibration = calibrate(base, plain, channels, words, costs)
    data = (
        "train/, background/, half of librispeech/ and voices/phrase/, six rooms, noise folds 1, 2"
    )
    save_file(
        tensors_of(calibration), options.output, sources.provenance("calibration", data, SEED)
    )
    for term, weight in calibration.weights.items():
        print(f"{term}: {weight:.2f} (enrolment: {calibration.enrolment_weights[term]:.2f})")
    print(
        f"usual_within: {calibration.usual_within:.2f}, surely_same: {calibration.surely_same:.2f}"
    )


if __name__ == "__main__":
    main()
